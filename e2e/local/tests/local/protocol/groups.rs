//! The group coordinator.

use klamm_client::Connection;
use klamm_local_tests::{Cluster, eventually};
use klamm_wire::messages::describe_groups::DescribeGroupsRequest;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, TopicId, Uuid};

use crate::raw::{Ask, Partition, ok, only};

/// Not `consumer`, so the members' bytes can be anything.
pub const PROTOCOL_TYPE: &str = "tests";

/// Waits until the group has a coordinator that has loaded, and connects to it.
pub async fn coordinator(cluster: &Cluster, group: &str) -> (NodeId, Connection) {
    let find =
        FindCoordinatorRequest { coordinator_keys: vec![group.into()], ..Default::default() };
    let describe = DescribeGroupsRequest { groups: vec![group.into()], ..Default::default() };
    let mut any = cluster.nodes()[0].connect().await;
    eventually("a coordinator", async || {
        let found = only(any.ask(&find).await.coordinators);
        ok(found.error_code)?;
        let mut connection = cluster.node(found.node_id).connect().await;
        // In this version, a group that does not exist is no error.
        let described = only(connection.ask_at(&describe, 5).await.groups);
        ok(described.error_code).map(|()| (found.node_id, connection))
    })
    .await
}

pub fn join_request(group: &str, member_id: &str) -> JoinGroupRequest {
    JoinGroupRequest {
        group_id: group.into(),
        session_timeout_ms: 120_000,
        rebalance_timeout_ms: 120_000,
        member_id: member_id.into(),
        protocol_type: PROTOCOL_TYPE.into(),
        protocols: vec![JoinGroupRequestProtocol { name: "any".into(), metadata: "wish".into() }],
        ..Default::default()
    }
}

/// From outside the group, as an admin client commits.
pub fn commit_request(group: &str, at: &Partition, offset: i64, note: &str) -> OffsetCommitRequest {
    let partitions = vec![OffsetCommitRequestPartition {
        partition_index: at.index,
        committed_offset: offset,
        committed_leader_epoch: LeaderEpoch(0),
        committed_metadata: Some(note.into()),
    }];
    let topic =
        OffsetCommitRequestTopic { name: at.topic.clone(), topic_id: at.topic_id, partitions };
    OffsetCommitRequest { group_id: group.into(), topics: vec![topic], ..Default::default() }
}

/// With the fields of every version filled in.
pub fn fetch_offset_request(group: &str, at: &Partition) -> OffsetFetchRequest {
    let old = OffsetFetchRequestTopic { name: at.topic.clone(), partition_indexes: vec![at.index] };
    let new = OffsetFetchRequestTopics {
        name: at.topic.clone(),
        topic_id: at.topic_id,
        partition_indexes: vec![at.index],
    };
    OffsetFetchRequest {
        group_id: group.into(),
        topics: Some(vec![old]),
        groups: vec![OffsetFetchRequestGroup {
            group_id: group.into(),
            topics: Some(vec![new]),
            ..Default::default()
        }],
        require_stable: true,
    }
}

#[tokio::test]
async fn a_join_from_version_4_on_is_first_sent_back_with_its_member_id() {
    let (cluster, group) = (Cluster::shared().await, "join-twice");
    let (_, mut connection) = coordinator(&cluster, group).await;
    let first = connection.ask_at(&join_request(group, ""), 4).await;
    assert_eq!((first.error_code, first.generation_id), (ErrorCode::MEMBER_ID_REQUIRED, -1));

    let stranger = connection.ask_at(&join_request(group, "made-up"), 4).await;
    assert_eq!(stranger.error_code, ErrorCode::UNKNOWN_MEMBER_ID);
    let second = connection.ask_at(&join_request(group, &first.member_id), 4).await;
    assert_eq!((second.error_code, second.generation_id), (ErrorCode::NONE, 1));
    assert_eq!((&second.member_id, &second.leader), (&first.member_id, &first.member_id));
    assert_eq!(only(second.members).metadata, "wish");
}

#[tokio::test]
async fn an_older_or_a_static_member_joins_in_one_round() {
    let cluster = Cluster::shared().await;
    for (group, version, instance) in [("join-old", 3, None), ("join-static", 9, Some("pod-0"))] {
        let group_instance_id = instance.map(str::to_owned);
        let request = JoinGroupRequest { group_instance_id, ..join_request(group, "") };
        let joined = coordinator(&cluster, group).await.1.ask_at(&request, version).await;
        assert_eq!((joined.error_code, joined.generation_id), (ErrorCode::NONE, 1), "{group}");
    }
}

#[tokio::test]
async fn any_other_broker_says_that_it_is_not_the_coordinator() {
    let (cluster, group) = (Cluster::shared().await, "join-elsewhere");
    let (right, _) = coordinator(&cluster, group).await;
    let wrong = cluster.nodes().iter().find(|node| node.id() != right).unwrap();
    let refused = wrong.connect().await.ask(&join_request(group, "")).await;
    assert_eq!(refused.error_code, ErrorCode::NOT_COORDINATOR);
}

#[tokio::test]
async fn a_commits_metadata_and_leader_epoch_round_trip_up_to_the_limit() {
    let (cluster, group) = (Cluster::shared().await, "commit-metadata");
    let partition = Partition::create(&cluster, group, &[]).await;
    let (_, mut connection) = coordinator(&cluster, group).await;
    let (longest, too_long) = ("x".repeat(4096), "x".repeat(4097));
    for (offset, note, error, stored) in [
        (1, "grüße\0\n", ErrorCode::NONE, (1, "grüße\0\n")),
        (2, "", ErrorCode::NONE, (2, "")),
        (3, &longest, ErrorCode::NONE, (3, &longest)),
        (4, &too_long, ErrorCode::OFFSET_METADATA_TOO_LARGE, (3, &longest)),
    ] {
        let committed = connection.ask(&commit_request(group, &partition, offset, note)).await;
        assert_eq!(only(only(committed.topics).partitions).error_code, error);
        let fetched = connection.ask(&fetch_offset_request(group, &partition)).await;
        let found = only(only(only(fetched.groups).topics).partitions);
        assert_eq!((found.committed_offset, found.metadata.as_deref().unwrap()), stored);
        assert_eq!(found.committed_leader_epoch, LeaderEpoch(0));
    }
}

#[tokio::test]
async fn the_offset_apis_name_topics_by_id_from_version_10() {
    let (cluster, group) = (Cluster::shared().await, "commit-by-id");
    let mut partition = Partition::create(&cluster, group, &[]).await;
    let (_, mut connection) = coordinator(&cluster, group).await;
    for (offset, commit_version, fetch_version) in [(1, 9, 10), (2, 10, 9)] {
        connection.ask_at(&commit_request(group, &partition, offset, ""), commit_version).await;
        let request = fetch_offset_request(group, &partition);
        let topic = only(only(connection.ask_at(&request, fetch_version).await.groups).topics);
        let expected =
            if fetch_version == 10 { ("", partition.topic_id) } else { (group, TopicId::ZERO) };
        assert_eq!((&*topic.name, topic.topic_id), expected);
        assert_eq!(only(topic.partitions).committed_offset, offset);
    }

    partition.topic_id = TopicId(Uuid([7; 16]));
    let committed = connection.ask_at(&commit_request(group, &partition, 3, ""), 10).await;
    assert_eq!(only(only(committed.topics).partitions).error_code, ErrorCode::UNKNOWN_TOPIC_ID);
    let fetched = connection.ask_at(&fetch_offset_request(group, &partition), 10).await;
    let found = only(only(only(fetched.groups).topics).partitions);
    assert_eq!((found.error_code, found.committed_offset), (ErrorCode::UNKNOWN_TOPIC_ID, -1));
}
