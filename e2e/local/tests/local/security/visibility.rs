//! A request that is allowed in part, and rights that change under a client.

use klamm_client::NewTopic;
use klamm_local_tests::{Cluster, eventually_eq};
use klamm_wire::acl::Operation::{All, Create, Describe, Read, Write};
use klamm_wire::acl::ResourceType::{Group, Topic};
use klamm_wire::acl::{Acl, PatternType, Permission};
use klamm_wire::messages::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest;
use klamm_wire::messages::create_topics::{CreatableTopic, CreateTopicsRequest};
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_topic_partitions::DescribeTopicPartitionsRequest;
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::{ErrorCode, TopicId};

use super::secured::{start_with_scram, with_scram};
use super::{add_user, allow, log_in, logged, replace_acls};
use crate::protocol::groups::coordinator;
use crate::raw::{Ask, Partition, batch, only};

async fn start(acls: &[Acl]) -> (Cluster, klamm_client::Connection) {
    let cluster = start_with_scram(with_scram(1)).await;
    add_user(&cluster.admin(), "app").await;
    replace_acls(&cluster.admin(), acls).await;
    let connection = log_in(cluster.nodes()[0].listener("SASL"), "app").await;
    (cluster, connection)
}

#[tokio::test]
async fn the_allowed_part_of_a_request_takes_effect_and_the_rest_does_not() {
    let mut own = allow("app", All, Topic, "app-");
    own.pattern.pattern_type = PatternType::Prefixed;
    let mut except = allow("app", Write, Topic, "app-audit");
    except.rule.permission = Permission::Deny;
    let (cluster, mut app) = start(&[own, except, allow("app", Create, Topic, "blind")]).await;
    let topic = |name: &str| CreatableTopic {
        name: name.into(),
        num_partitions: 1,
        replication_factor: 1,
        ..Default::default()
    };
    let create = CreateTopicsRequest {
        topics: ["other", "app-new", "blind"].map(topic).into(),
        ..Default::default()
    };
    let results = app.ask(&create).await.topics;
    let results: Vec<_> =
        results.iter().map(|it| (&*it.name, it.error_code, it.num_partitions)).collect();
    let refused = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
    assert_eq!(
        results,
        [("app-new", ErrorCode::NONE, 1), ("blind", ErrorCode::NONE, -1), ("other", refused, -1)]
    );
    assert_eq!(cluster.admin().describe_topic("other").await.unwrap(), None);

    let (mut log, mut audit) = (
        Partition::create(&cluster, "app-log", &[]).await,
        Partition::create(&cluster, "app-audit", &[]).await,
    );
    let mut both = log.produce_request(batch(&["a"]));
    both.topic_data.extend(audit.produce_request(batch(&["a"])).topic_data);
    let codes = app
        .ask(&both)
        .await
        .responses
        .into_iter()
        .map(|it| only(it.partition_responses).error_code);
    assert_eq!(Vec::from_iter(codes), [ErrorCode::NONE, refused]);
    assert_eq!((log.end_offset().await, audit.end_offset().await), (1, 0));
    logged(
        &cluster.nodes()[0],
        r#""User:app" from 127.0.0.1 lacks Write on Topic "app-audit" for Produce"#,
    )
    .await;
}

#[tokio::test]
async fn listings_and_their_pages_show_only_what_the_caller_may_describe() {
    let (cluster, mut app) =
        start(&[allow("app", Read, Topic, "b"), allow("app", Describe, Topic, "d")]).await;
    for name in ["a", "b", "c", "d", "e"] {
        cluster
            .admin()
            .create_topic(&NewTopic { name: name.into(), ..Default::default() })
            .await
            .unwrap();
    }
    let listing = MetadataRequest {
        topics: None,
        include_topic_authorized_operations: true,
        ..Default::default()
    };
    let topics = app.ask(&listing).await.topics;
    let topics: Vec<_> = topics
        .iter()
        .map(|it| (it.name.as_deref().unwrap(), it.topic_authorized_operations))
        .collect();
    assert_eq!(topics, [("b", Read.bit() | Describe.bit()), ("d", Describe.bit())]);

    let first =
        DescribeTopicPartitionsRequest { response_partition_limit: 1, ..Default::default() };
    let cursor = app.ask(&first).await.next_cursor;
    assert_eq!(cursor.as_ref().unwrap().topic_name, "d");
    let last = app.ask(&DescribeTopicPartitionsRequest { cursor, ..first }).await;
    assert_eq!((only(last.topics).name.unwrap().as_str(), last.next_cursor), ("d", None));
    let described = DescribeClusterRequest {
        include_cluster_authorized_operations: true,
        ..Default::default()
    };
    assert_eq!(app.ask(&described).await.cluster_authorized_operations, 0);
}

#[tokio::test]
async fn a_fetch_session_loses_a_topic_with_the_right_to_read_it() {
    let (cluster, mut app) = start(&[allow("app", Read, Topic, "t")]).await;
    let mut partition = Partition::create(&cluster, "t", &[]).await;
    let session_id =
        app.ask(&FetchRequest { session_epoch: 0, ..partition.fetch_request(0) }).await.session_id;
    replace_acls(&cluster.admin(), &[]).await;
    partition.append(batch(&["secret"])).await;
    let next = app.ask(&FetchRequest { session_id, session_epoch: 1, ..Default::default() }).await;
    let data = only(only(next.responses).partitions);
    assert_eq!(
        (data.error_code, data.records.unwrap().len()),
        (ErrorCode::TOPIC_AUTHORIZATION_FAILED, 0)
    );
}

#[tokio::test]
async fn a_pattern_matches_only_the_topics_that_its_member_may_describe_and_follows_the_acls() {
    let (cluster, mut app) =
        start(&[allow("app", Read, Group, "g"), allow("app", Read, Topic, "t1")]).await;
    let (first, second) =
        (cluster.create_topic("t1", 1, &[]).await.id, cluster.create_topic("t2", 1, &[]).await.id);
    coordinator(&cluster, "g").await;
    let mut beat = ConsumerGroupHeartbeatRequest {
        group_id: "g".into(),
        member_id: "m".into(),
        rebalance_timeout_ms: 60_000,
        subscribed_topic_regex: Some("t.".into()),
        topic_partitions: Some(Vec::new()),
        ..Default::default()
    };
    let mut assigned = async || -> Vec<TopicId> {
        let answer = app.ask(&beat).await;
        beat.member_epoch = answer.member_epoch;
        beat.topic_partitions = Some(answer.assignment.unwrap().topic_partitions);
        beat.topic_partitions.iter().flatten().map(|it| it.topic_id).collect()
    };
    assert_eq!(assigned().await, [first]);
    replace_acls(
        &cluster.admin(),
        &[allow("app", Read, Group, "g"), allow("app", Read, Topic, "t2")],
    )
    .await;
    eventually_eq("the other topic", vec![second], assigned).await;
}
