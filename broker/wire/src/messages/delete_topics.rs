//! Deletes topics, by name or by id.

use crate::{ApiKey, ErrorCode, TopicId};

super::declare! {
    pub struct DeleteTopicsRequest [
        1..=6, flexible 4.., key ApiKey::DELETE_TOPICS => DeleteTopicsResponse
    ] {
        topics: Vec<DeleteTopicState> [6..],
        topic_names: Vec<String> [1..=5],
        timeout_ms: i32,
    }

    pub struct DeleteTopicState {
        name: Option<String>,
        topic_id: TopicId,
    }

    pub struct DeleteTopicsResponse [1..=6, flexible 4..] {
        throttle_time_ms: i32,
        responses: Vec<DeletableTopicResult>,
    }

    pub struct DeletableTopicResult {
        name: Option<String> [1.., null 6..] = Some(String::new()),
        topic_id: TopicId [6..],
        error_code: ErrorCode,
        error_message: Option<String> [5..],
    }
}
