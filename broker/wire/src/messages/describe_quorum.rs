//! The leader, voters and observers of the metadata quorum.
//!
//! Kafka has a `TopicData` and a `PartitionData` on both sides. Here those are the response's, and
//! the request's are `TopicRequest` and `PartitionRequest`.

use crate::{ApiKey, DirectoryId, ErrorCode, LeaderEpoch, NodeId};

super::declare! {
    pub struct DescribeQuorumRequest [
        0..=2, flexible 0.., key ApiKey::DESCRIBE_QUORUM => DescribeQuorumResponse
    ] {
        topics: Vec<TopicRequest>,
    }

    pub struct TopicRequest {
        topic_name: String,
        partitions: Vec<PartitionRequest>,
    }

    pub struct PartitionRequest {
        partition_index: i32,
    }

    pub struct DescribeQuorumResponse [0..=2, flexible 0..] {
        error_code: ErrorCode,
        error_message: Option<String> [2..] = Some(String::new()),
        topics: Vec<TopicData>,
        nodes: Vec<Node> [2..],
    }

    pub struct TopicData {
        topic_name: String,
        partitions: Vec<PartitionData>,
    }

    pub struct PartitionData {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<String> [2..] = Some(String::new()),
        leader_id: NodeId,
        leader_epoch: LeaderEpoch,
        high_watermark: i64,
        current_voters: Vec<ReplicaState>,
        observers: Vec<ReplicaState>,
    }

    pub struct ReplicaState {
        replica_id: NodeId,
        replica_directory_id: DirectoryId [2..],
        log_end_offset: i64,
        last_fetch_timestamp: i64 [1..] = -1,
        last_caught_up_timestamp: i64 [1..] = -1,
    }

    pub struct Node {
        node_id: NodeId,
        listeners: Vec<Listener>,
    }

    pub struct Listener {
        name: String,
        host: String,
        port: u16,
    }
}
