//! Starts and cancels moves of partitions (KIP-455).

use crate::{ApiKey, ErrorCode, NodeId};

super::declare! {
    pub struct AlterPartitionReassignmentsRequest [
        0..=1, flexible 0..,
        key ApiKey::ALTER_PARTITION_REASSIGNMENTS => AlterPartitionReassignmentsResponse
    ] {
        timeout_ms: i32 = 60_000,
        allow_replication_factor_change: bool [1..] = true,
        topics: Vec<ReassignableTopic>,
    }

    pub struct ReassignableTopic {
        name: String,
        partitions: Vec<ReassignablePartition>,
    }

    pub struct ReassignablePartition {
        partition_index: i32,
        /// Null cancels the move that is under way.
        replicas: Option<Vec<NodeId>>,
    }

    pub struct AlterPartitionReassignmentsResponse [0..=1, flexible 0..] {
        throttle_time_ms: i32,
        allow_replication_factor_change: bool [1..] = true,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        responses: Vec<ReassignableTopicResponse>,
    }

    pub struct ReassignableTopicResponse {
        name: String,
        partitions: Vec<ReassignablePartitionResponse>,
    }

    pub struct ReassignablePartitionResponse {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
    }
}
