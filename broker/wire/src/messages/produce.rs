//! Appends record batches to partitions.
//!
//! Kafka 4 has dropped versions 0 to 2 but still advertises them, since librdkafka compresses only
//! when it sees version 0 (KAFKA-18659). They are declared so that they can be refused properly.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode, LeaderEpoch, NodeId, TopicId};

super::declare! {
    pub struct ProduceRequest [0..=13, flexible 9.., key ApiKey::PRODUCE => ProduceResponse] {
        transactional_id: Option<String> [3..],
        acks: i16,
        timeout_ms: i32,
        topic_data: Vec<TopicProduceData>,
    }

    pub struct TopicProduceData {
        name: String [0..=12],
        topic_id: TopicId [13..],
        partition_data: Vec<PartitionProduceData>,
    }

    pub struct PartitionProduceData {
        index: i32,
        records: Option<Bytes> = Some(Bytes::new()),
    }

    pub struct ProduceResponse [0..=13, flexible 9..] {
        responses: Vec<TopicProduceResponse>,
        throttle_time_ms: i32 [1..],
        node_endpoints: Vec<NodeEndpoint> [10.., tag 0],
    }

    pub struct TopicProduceResponse {
        name: String [0..=12],
        topic_id: TopicId [13..],
        partition_responses: Vec<PartitionProduceResponse>,
    }

    pub struct PartitionProduceResponse {
        index: i32,
        error_code: ErrorCode,
        base_offset: i64,
        log_append_time_ms: i64 [2..] = -1,
        log_start_offset: i64 [5..] = -1,
        record_errors: Vec<BatchIndexAndErrorMessage> [8..],
        error_message: Option<String> [8..],
        current_leader: LeaderIdAndEpoch [10.., tag 0],
    }

    pub struct BatchIndexAndErrorMessage {
        batch_index: i32,
        batch_index_error_message: Option<String>,
    }

    pub struct LeaderIdAndEpoch {
        leader_id: NodeId = NodeId::NONE,
        leader_epoch: LeaderEpoch = LeaderEpoch::NONE,
    }

    pub struct NodeEndpoint {
        node_id: NodeId,
        host: String,
        port: i32,
        rack: Option<String>,
    }
}
