//! Moves the start of partitions' logs.

use crate::{ApiKey, ErrorCode};

/// As an offset, stands for the partition's high watermark.
pub const HIGH_WATERMARK: i64 = -1;

super::declare! {
    pub struct DeleteRecordsRequest [
        0..=2, flexible 2.., key ApiKey::DELETE_RECORDS => DeleteRecordsResponse
    ] {
        topics: Vec<DeleteRecordsTopic>,
        timeout_ms: i32,
    }

    pub struct DeleteRecordsTopic {
        name: String,
        partitions: Vec<DeleteRecordsPartition>,
    }

    pub struct DeleteRecordsPartition {
        partition_index: i32,
        offset: i64,
    }

    pub struct DeleteRecordsResponse [0..=2, flexible 2..] {
        throttle_time_ms: i32,
        topics: Vec<DeleteRecordsTopicResult>,
    }

    pub struct DeleteRecordsTopicResult {
        name: String,
        partitions: Vec<DeleteRecordsPartitionResult>,
    }

    pub struct DeleteRecordsPartitionResult {
        partition_index: i32,
        low_watermark: i64,
        error_code: ErrorCode,
    }
}
