//! The idempotent producers that a replica remembers.

use crate::{ApiKey, ErrorCode, ProducerId};

super::declare! {
    pub struct DescribeProducersRequest [
        0..=0, flexible 0.., key ApiKey::DESCRIBE_PRODUCERS => DescribeProducersResponse
    ] {
        topics: Vec<TopicRequest>,
    }

    pub struct TopicRequest {
        name: String,
        partition_indexes: Vec<i32>,
    }

    pub struct DescribeProducersResponse [0..=0, flexible 0..] {
        throttle_time_ms: i32,
        topics: Vec<TopicResponse>,
    }

    pub struct TopicResponse {
        name: String,
        partitions: Vec<PartitionResponse>,
    }

    pub struct PartitionResponse {
        partition_index: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        active_producers: Vec<ProducerState>,
    }

    pub struct ProducerState {
        producer_id: ProducerId,
        producer_epoch: i32,
        last_sequence: i32 = -1,
        last_timestamp: i64 = -1,
        coordinator_epoch: i32,
        current_txn_start_offset: i64 = -1,
    }
}
