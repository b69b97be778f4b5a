//! Stages a group's offsets, which count once their transaction commits.

use crate::{ApiKey, ErrorCode, LeaderEpoch, ProducerId};

super::declare! {
    pub struct TxnOffsetCommitRequest [
        0..=5, flexible 3.., key ApiKey::TXN_OFFSET_COMMIT => TxnOffsetCommitResponse
    ] {
        transactional_id: String,
        group_id: String,
        producer_id: ProducerId,
        producer_epoch: i16,
        generation_id: i32 [3..] = -1,
        member_id: String [3..],
        group_instance_id: Option<String> [3..],
        topics: Vec<TxnOffsetCommitRequestTopic>,
    }

    pub struct TxnOffsetCommitRequestTopic {
        name: String,
        partitions: Vec<TxnOffsetCommitRequestPartition>,
    }

    pub struct TxnOffsetCommitRequestPartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: LeaderEpoch [2..] = LeaderEpoch::NONE,
        committed_metadata: Option<String> = Some(String::new()),
    }

    pub struct TxnOffsetCommitResponse [0..=5, flexible 3..] {
        throttle_time_ms: i32,
        topics: Vec<TxnOffsetCommitResponseTopic>,
    }

    pub struct TxnOffsetCommitResponseTopic {
        name: String,
        partitions: Vec<TxnOffsetCommitResponsePartition>,
    }

    pub struct TxnOffsetCommitResponsePartition {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
