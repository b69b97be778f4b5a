//! Replaces all the overrides of a topic or a broker.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct AlterConfigsRequest [
        0..=2, flexible 2.., key ApiKey::ALTER_CONFIGS => AlterConfigsResponse
    ] {
        resources: Vec<AlterConfigsResource>,
        validate_only: bool,
    }

    pub struct AlterConfigsResource {
        resource_type: i8,
        resource_name: String,
        configs: Vec<AlterableConfig>,
    }

    pub struct AlterableConfig {
        name: String,
        value: Option<String> = Some(String::new()),
    }

    pub struct AlterConfigsResponse [0..=2, flexible 2..] {
        throttle_time_ms: i32,
        responses: Vec<AlterConfigsResourceResponse>,
    }

    pub struct AlterConfigsResourceResponse {
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        resource_type: i8,
        resource_name: String,
    }
}
