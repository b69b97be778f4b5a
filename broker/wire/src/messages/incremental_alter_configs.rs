//! Changes single overrides of a topic or a broker.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct IncrementalAlterConfigsRequest [
        0..=1, flexible 1..,
        key ApiKey::INCREMENTAL_ALTER_CONFIGS => IncrementalAlterConfigsResponse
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
        config_operation: i8,
        value: Option<String> = Some(String::new()),
    }

    pub struct IncrementalAlterConfigsResponse [0..=1, flexible 1..] {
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
