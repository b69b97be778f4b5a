//! What the admin client makes of a reset's target, and of the members in its way.

use std::collections::BTreeMap;

use klamm_client::{Error, ResetTarget, StaticMember, TopicPartition};
use klamm_local_tests::Cluster;
use klamm_wire::ErrorCode;
use klamm_wire::batch::Compression;
use klamm_wire::messages::join_group::JoinGroupRequest;

use super::delete_records::delete_request;
use super::groups::{coordinator, join_request};
use crate::raw::{Ask, Partition, batch_at, now_ms, only};

fn at(topic: &str, offset: i64) -> BTreeMap<TopicPartition, i64> {
    BTreeMap::from([(TopicPartition::new(topic, 0), offset)])
}

#[tokio::test]
async fn a_target_is_found_in_the_log_and_only_an_undo_may_lie_before_it() {
    let (cluster, name) = (Cluster::shared().await, "reset-targets");
    let (admin, now) = (cluster.admin(), now_ms());
    let mut partition = Partition::create(&cluster, name, &[]).await;
    partition.append(batch_at(Compression::None, &[now, now + 10, now + 20, now + 30])).await;
    admin.set_offsets(name, &at(name, 1)).await.unwrap();
    admin.reset_offsets(name, "skip", &at(name, 4)).await.unwrap();
    let deleted = partition.connection.ask(&delete_request(name, 2)).await;
    assert_eq!(only(only(deleted.topics).partitions).low_watermark, 2);

    let topics = [name.to_owned()];
    let given = |offset| ResetTarget::Offsets(at(name, offset));
    for (target, offset) in [
        (ResetTarget::Earliest, 2),
        (ResetTarget::Latest, 4),
        (ResetTarget::Time(now + 25), 3),
        (ResetTarget::Time(now + 31), 4),
        (given(4), 4),
        (given(1), 2),
    ] {
        let planned = admin.plan_reset(name, &topics, &target).await.unwrap();
        assert_eq!(planned, at(name, offset), "{target:?}");
    }
    for (target, words) in [
        (given(0), "runs from 2 to 4"),
        (given(5), "runs from 2 to 4"),
        (ResetTarget::Offsets([(TopicPartition::new(name, 1), 0)].into()), "does not exist"),
        (ResetTarget::Offsets(BTreeMap::new()), "no topic"),
    ] {
        let error = admin.plan_reset(name, &topics, &target).await.unwrap_err();
        assert!(matches!(&error, Error::Invalid(text) if text.contains(words)), "{error}");
    }
    let missing = admin.plan_reset(name, &["reset-nothing".into()], &ResetTarget::Latest).await;
    assert!(matches!(missing, Err(Error::NoSuchTopic(_))), "{missing:?}");
}

#[tokio::test]
async fn a_member_is_removed_for_a_reset_only_by_its_present_member_id() {
    let (cluster, name) = (Cluster::shared().await, "reset-members");
    let admin = cluster.admin();
    cluster.create_topic(name, 1, &[]).await;
    assert_eq!(admin.group_roster(name).await.unwrap(), None);
    let join = JoinGroupRequest {
        group_instance_id: Some("pod-0".into()),
        session_timeout_ms: 600_000,
        rebalance_timeout_ms: 600_000,
        ..join_request(name, "")
    };
    let (_, mut connection) = coordinator(&cluster, name).await;
    let mut start = async || {
        let member_id = connection.ask(&join).await.member_id;
        StaticMember { instance_id: "pod-0".into(), member_id }
    };
    let both = [start().await, start().await];

    assert_eq!(admin.remove_static_members(name, &both[..1]).await.unwrap(), []);
    let roster = admin.group_roster(name).await.unwrap().unwrap();
    assert_eq!(only(roster.members).member_id, both[1].member_id);
    let refusal = admin.reset_offsets(name, "r", &at(name, 0)).await.unwrap_err();
    assert_eq!(refusal.code(), Some(ErrorCode::NON_EMPTY_GROUP));

    assert_eq!(admin.remove_static_members(name, &both).await.unwrap(), both[1..]);
    admin.reset_offsets(name, "r", &at(name, 0)).await.unwrap();
}
