//! Adds partitions to topics.

use crate::{ApiKey, ErrorCode, NodeId};

super::declare! {
    pub struct CreatePartitionsRequest [
        0..=3, flexible 2.., key ApiKey::CREATE_PARTITIONS => CreatePartitionsResponse
    ] {
        topics: Vec<CreatePartitionsTopic>,
        timeout_ms: i32,
        validate_only: bool,
    }

    pub struct CreatePartitionsTopic {
        name: String,
        count: i32,
        assignments: Option<Vec<CreatePartitionsAssignment>> = Some(Vec::new()),
    }

    pub struct CreatePartitionsAssignment {
        broker_ids: Vec<NodeId>,
    }

    pub struct CreatePartitionsResponse [0..=3, flexible 2..] {
        throttle_time_ms: i32,
        results: Vec<CreatePartitionsTopicResult>,
    }

    pub struct CreatePartitionsTopicResult {
        name: String,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
