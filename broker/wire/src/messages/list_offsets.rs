//! Finds a partition's offset for a time, or one of its ends.

use crate::{ApiKey, ErrorCode, LeaderEpoch, NodeId};

super::declare! {
    pub struct ListOffsetsRequest [
        1..=11, flexible 6.., key ApiKey::LIST_OFFSETS => ListOffsetsResponse
    ] {
        replica_id: NodeId,
        isolation_level: i8 [2..],
        topics: Vec<ListOffsetsTopic>,
        timeout_ms: i32 [10..],
    }

    pub struct ListOffsetsTopic {
        name: String,
        partitions: Vec<ListOffsetsPartition>,
    }

    pub struct ListOffsetsPartition {
        partition_index: i32,
        current_leader_epoch: LeaderEpoch [4..] = LeaderEpoch::NONE,
        timestamp: i64,
    }

    pub struct ListOffsetsResponse [1..=11, flexible 6..] {
        throttle_time_ms: i32 [2..],
        topics: Vec<ListOffsetsTopicResponse>,
    }

    pub struct ListOffsetsTopicResponse {
        name: String,
        partitions: Vec<ListOffsetsPartitionResponse>,
    }

    pub struct ListOffsetsPartitionResponse {
        partition_index: i32,
        error_code: ErrorCode,
        timestamp: i64 = -1,
        offset: i64 = -1,
        leader_epoch: LeaderEpoch [4..] = LeaderEpoch::NONE,
    }
}
