//! The things that have settings. Version 0 knows only of client metrics.

use super::validate_settings::resource_type::CLIENT_METRICS;
use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct ListConfigResourcesRequest [
        0..=1, flexible 0.., key ApiKey::LIST_CONFIG_RESOURCES => ListConfigResourcesResponse
    ] {
        resource_types: Vec<i8> [1..],
    }

    pub struct ListConfigResourcesResponse [0..=1, flexible 0..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        config_resources: Vec<ConfigResource>,
    }

    pub struct ConfigResource {
        resource_name: String,
        resource_type: i8 [1..] = CLIENT_METRICS,
    }
}
