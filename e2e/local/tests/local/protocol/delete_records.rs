//! `DeleteRecords`.

use klamm_local_tests::{Cluster, Node, PATIENCE, eventually_eq};
use klamm_wire::ErrorCode;
use klamm_wire::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic,
};

use crate::raw::{Ask, EARLIEST, Partition, batch, only, values};

pub fn delete_request(topic: &str, offset: i64) -> DeleteRecordsRequest {
    let partitions = vec![DeleteRecordsPartition { partition_index: 0, offset }];
    DeleteRecordsRequest {
        topics: vec![DeleteRecordsTopic { name: topic.to_owned(), partitions }],
        timeout_ms: PATIENCE.as_millis().try_into().unwrap(),
    }
}

async fn delete(node: &Node, topic: &str, offset: i64) -> (ErrorCode, i64) {
    let response = node.connect().await.ask(&delete_request(topic, offset)).await;
    let result = only(only(response.topics).partitions);
    (result.error_code, result.low_watermark)
}

#[tokio::test]
async fn every_replica_has_moved_its_start_by_the_time_of_the_answer() {
    let (cluster, topic) = (Cluster::shared().await, "delete-records");
    let mut partition = Partition::create(&cluster, topic, &[]).await;
    partition.append(batch(&["a", "b"])).await;
    partition.append(batch(&["c", "d"])).await;
    let leader = cluster.node(partition.leader);
    assert_eq!(delete(leader, topic, 3).await, (ErrorCode::NONE, 3));

    for node in cluster.nodes() {
        let mut connection = node.connect().await;
        let mut fetch = async |offset| {
            only(only(connection.ask(&partition.fetch_request(offset)).await.responses).partitions)
        };
        assert_eq!(fetch(2).await.error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
        let rest = fetch(3).await;
        assert_eq!((rest.log_start_offset, values(&rest)), (3, vec!["c".into(), "d".into()]));
    }
    assert_eq!(delete(leader, topic, 1).await, (ErrorCode::NONE, 3));
    assert_eq!(delete(leader, topic, -1).await, (ErrorCode::NONE, 4));
    assert_eq!(partition.append(batch(&["e"])).await, 4);
}

#[tokio::test]
async fn what_cannot_be_deleted_is_refused() {
    let (cluster, topic) = (Cluster::shared().await, "delete-records-refused");
    let mut partition = Partition::create(&cluster, topic, &[]).await;
    partition.append(batch(&["a"])).await;
    let compacted =
        Partition::create(&cluster, "delete-compacted", &[("cleanup.policy", "compact")]).await;
    let (leader, follower) = (cluster.node(partition.leader), partition.followers(&cluster)[0]);
    for (node, topic, offset, error_code) in [
        (leader, topic, 2, ErrorCode::OFFSET_OUT_OF_RANGE),
        (leader, topic, -2, ErrorCode::OFFSET_OUT_OF_RANGE),
        (follower, topic, 1, ErrorCode::NOT_LEADER_OR_FOLLOWER),
        (leader, "no-such-topic", 0, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (leader, "__consumer_offsets", 0, ErrorCode::INVALID_TOPIC_EXCEPTION),
        (cluster.node(compacted.leader), &compacted.topic, 0, ErrorCode::POLICY_VIOLATION),
    ] {
        assert_eq!(delete(node, topic, offset).await, (error_code, -1), "{topic} at {offset}");
    }
    assert_eq!(partition.list_offset(EARLIEST).await.offset, 0);
}

/// The wiped broker then starts its log inside a batch, too.
#[tokio::test]
async fn deleted_records_stay_away_after_every_broker_crashes_and_the_leader_loses_its_disk() {
    let (cluster, topic) = (Cluster::builder(3).steady().start().await, "deleted");
    let mut partition = Partition::create(&cluster, topic, &[]).await;
    partition.append(batch(&["a", "b", "c"])).await;
    let leader = cluster.node(partition.leader);
    assert_eq!(delete(leader, topic, 2).await, (ErrorCode::NONE, 2));

    cluster.nodes().iter().for_each(Node::kill);
    leader.wipe();
    for node in cluster.nodes() {
        // A new controller sits out the sessions of the dead processes.
        node.unset("broker.session.timeout.ms");
        node.start();
    }
    cluster.ready().await;
    for node in cluster.nodes() {
        partition.connection = node.connect().await;
        eventually_eq("the start and the end", (ErrorCode::NONE, 2, 3), async || {
            let fetched = partition.fetch(2).await;
            (fetched.error_code, fetched.log_start_offset, fetched.high_watermark)
        })
        .await;
    }
}

#[tokio::test]
async fn a_request_with_no_timeout_succeeds() {
    let (cluster, topic) = (Cluster::shared().await, "delete-records-at-once");
    let mut partition = Partition::create(&cluster, topic, &[]).await;
    partition.append(batch(&["a", "b"])).await;
    let request = DeleteRecordsRequest { timeout_ms: 0, ..delete_request(topic, 1) };
    let result = only(only(partition.connection.ask(&request).await.topics).partitions);
    assert_eq!((result.error_code, result.low_watermark), (ErrorCode::NONE, 1));
}
