//! Deletes empty groups and their offsets.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct DeleteGroupsRequest [
        0..=2, flexible 2.., key ApiKey::DELETE_GROUPS => DeleteGroupsResponse
    ] {
        groups_names: Vec<String>,
    }

    pub struct DeleteGroupsResponse [0..=2, flexible 2..] {
        throttle_time_ms: i32,
        results: Vec<DeletableGroupResult>,
    }

    pub struct DeletableGroupResult {
        group_id: String,
        error_code: ErrorCode,
    }
}
