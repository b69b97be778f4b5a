//! Where a leader epoch ends in a partition's log.

use crate::{ApiKey, ErrorCode, LeaderEpoch, NodeId};

super::declare! {
    pub struct OffsetForLeaderEpochRequest [
        2..=4, flexible 4.., key ApiKey::OFFSET_FOR_LEADER_EPOCH => OffsetForLeaderEpochResponse
    ] {
        replica_id: NodeId [3..] = NodeId(-2),
        topics: Vec<OffsetForLeaderTopic>,
    }

    pub struct OffsetForLeaderTopic {
        topic: String,
        partitions: Vec<OffsetForLeaderPartition>,
    }

    pub struct OffsetForLeaderPartition {
        partition: i32,
        current_leader_epoch: LeaderEpoch = LeaderEpoch::NONE,
        leader_epoch: LeaderEpoch,
    }

    pub struct OffsetForLeaderEpochResponse [2..=4, flexible 4..] {
        throttle_time_ms: i32,
        topics: Vec<OffsetForLeaderTopicResult>,
    }

    pub struct OffsetForLeaderTopicResult {
        topic: String,
        partitions: Vec<EpochEndOffset>,
    }

    pub struct EpochEndOffset {
        error_code: ErrorCode,
        partition: i32,
        leader_epoch: LeaderEpoch = LeaderEpoch::NONE,
        end_offset: i64 = -1,
    }
}
