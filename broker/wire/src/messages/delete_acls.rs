//! Removes the ACLs that match filters.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct DeleteAclsRequest [
        1..=3, flexible 2.., key ApiKey::DELETE_ACLS => DeleteAclsResponse
    ] {
        filters: Vec<DeleteAclsFilter>,
    }

    pub struct DeleteAclsFilter {
        resource_type_filter: i8,
        resource_name_filter: Option<String> = Some(String::new()),
        pattern_type_filter: i8 = 3,
        principal_filter: Option<String> = Some(String::new()),
        host_filter: Option<String> = Some(String::new()),
        operation: i8,
        permission_type: i8,
    }

    pub struct DeleteAclsResponse [1..=3, flexible 2..] {
        throttle_time_ms: i32,
        filter_results: Vec<DeleteAclsFilterResult>,
    }

    pub struct DeleteAclsFilterResult {
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        matching_acls: Vec<DeleteAclsMatchingAcl>,
    }

    pub struct DeleteAclsMatchingAcl {
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        resource_type: i8,
        resource_name: String,
        pattern_type: i8 = 3,
        principal: String,
        host: String,
        operation: i8,
        permission_type: i8,
    }
}
