//! Creates topics.

use crate::{ApiKey, ErrorCode, NodeId, TopicId};

super::declare! {
    pub struct CreateTopicsRequest [
        2..=7, flexible 5.., key ApiKey::CREATE_TOPICS => CreateTopicsResponse
    ] {
        topics: Vec<CreatableTopic>,
        timeout_ms: i32 = 60_000,
        validate_only: bool,
    }

    pub struct CreatableTopic {
        name: String,
        num_partitions: i32,
        replication_factor: i16,
        assignments: Vec<CreatableReplicaAssignment>,
        configs: Vec<CreatableTopicConfig>,
    }

    pub struct CreatableReplicaAssignment {
        partition_index: i32,
        broker_ids: Vec<NodeId>,
    }

    pub struct CreatableTopicConfig {
        name: String,
        value: Option<String> = Some(String::new()),
    }

    pub struct CreateTopicsResponse [2..=7, flexible 5..] {
        throttle_time_ms: i32,
        topics: Vec<CreatableTopicResult>,
    }

    pub struct CreatableTopicResult {
        name: String,
        topic_id: TopicId [7..],
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        topic_config_error_code: ErrorCode [5.., tag 0],
        num_partitions: i32 [5..] = -1,
        replication_factor: i16 [5..] = -1,
        configs: Option<Vec<CreatableTopicConfigs>> [5..] = Some(Vec::new()),
    }

    pub struct CreatableTopicConfigs {
        name: String,
        value: Option<String> = Some(String::new()),
        read_only: bool,
        config_source: i8 = -1,
        is_sensitive: bool,
    }
}
