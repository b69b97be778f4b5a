//! Reads the offsets that groups have committed.

use crate::{ApiKey, ErrorCode, LeaderEpoch, TopicId};

super::declare! {
    pub struct OffsetFetchRequest [
        1..=10, flexible 6.., key ApiKey::OFFSET_FETCH => OffsetFetchResponse
    ] {
        group_id: String [1..=7],
        topics: Option<Vec<OffsetFetchRequestTopic>> [1..=7, null 2..=7] = Some(Vec::new()),
        groups: Vec<OffsetFetchRequestGroup> [8..],
        require_stable: bool [7..],
    }

    pub struct OffsetFetchRequestTopic {
        name: String,
        partition_indexes: Vec<i32>,
    }

    pub struct OffsetFetchRequestGroup {
        group_id: String,
        member_id: Option<String> [9..],
        member_epoch: i32 [9..] = -1,
        topics: Option<Vec<OffsetFetchRequestTopics>> = Some(Vec::new()),
    }

    pub struct OffsetFetchRequestTopics {
        name: String [8..=9],
        topic_id: TopicId [10..],
        partition_indexes: Vec<i32>,
    }

    pub struct OffsetFetchResponse [1..=10, flexible 6..] {
        throttle_time_ms: i32 [3..],
        topics: Vec<OffsetFetchResponseTopic> [1..=7],
        error_code: ErrorCode [2..=7],
        groups: Vec<OffsetFetchResponseGroup> [8..],
    }

    pub struct OffsetFetchResponseTopic {
        name: String,
        partitions: Vec<OffsetFetchResponsePartition>,
    }

    pub struct OffsetFetchResponsePartition {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: LeaderEpoch [5..=7] = LeaderEpoch::NONE,
        metadata: Option<String> = Some(String::new()),
        error_code: ErrorCode,
    }

    pub struct OffsetFetchResponseGroup {
        group_id: String,
        topics: Vec<OffsetFetchResponseTopics>,
        error_code: ErrorCode,
    }

    pub struct OffsetFetchResponseTopics {
        name: String [8..=9],
        topic_id: TopicId [10..],
        partitions: Vec<OffsetFetchResponsePartitions>,
    }

    pub struct OffsetFetchResponsePartitions {
        partition_index: i32,
        committed_offset: i64,
        committed_leader_epoch: LeaderEpoch = LeaderEpoch::NONE,
        metadata: Option<String> = Some(String::new()),
        error_code: ErrorCode,
    }
}
