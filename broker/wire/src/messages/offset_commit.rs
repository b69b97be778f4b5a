//! Stores a group's offsets.

use crate::{ApiKey, ErrorCode, LeaderEpoch, TopicId};

super::declare! {
    pub struct OffsetCommitRequest [
        2..=10, flexible 8.., key ApiKey::OFFSET_COMMIT => OffsetCommitResponse
    ] {
        group_id: String,
        generation_id_or_member_epoch: i32 = -1,
        member_id: String,
        group_instance_id: Option<String> [7..],
        retention_time_ms: i64 [2..=4] = -1,
        topics: Vec<OffsetCommitRequestTopic>,
    }

    pub struct OffsetCommitRequestTopic {
        name: String [2..=9],
        topic_id: TopicId [10..],
        partitions: Vec<OffsetCommitRequestPartition>,
    }

    pub struct OffsetCommitRequestPartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: LeaderEpoch [6..] = LeaderEpoch::NONE,
        committed_metadata: Option<String> = Some(String::new()),
    }

    pub struct OffsetCommitResponse [2..=10, flexible 8..] {
        throttle_time_ms: i32 [3..],
        topics: Vec<OffsetCommitResponseTopic>,
    }

    pub struct OffsetCommitResponseTopic {
        name: String [2..=9],
        topic_id: TopicId [10..],
        partitions: Vec<OffsetCommitResponsePartition>,
    }

    pub struct OffsetCommitResponsePartition {
        partition_index: i32,
        error_code: ErrorCode,
    }
}
