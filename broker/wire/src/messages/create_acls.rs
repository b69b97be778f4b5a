//! Adds ACLs.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct CreateAclsRequest [
        1..=3, flexible 2.., key ApiKey::CREATE_ACLS => CreateAclsResponse
    ] {
        creations: Vec<AclCreation>,
    }

    pub struct AclCreation {
        resource_type: i8,
        resource_name: String,
        resource_pattern_type: i8 = 3,
        principal: String,
        host: String,
        operation: i8,
        permission_type: i8,
    }

    pub struct CreateAclsResponse [1..=3, flexible 2..] {
        throttle_time_ms: i32,
        results: Vec<AclCreationResult>,
    }

    pub struct AclCreationResult {
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
    }
}
