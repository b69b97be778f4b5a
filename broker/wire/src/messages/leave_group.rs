//! Removes members from a classic group.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct LeaveGroupRequest [
        0..=5, flexible 4.., key ApiKey::LEAVE_GROUP => LeaveGroupResponse
    ] {
        group_id: String,
        member_id: String [0..=2],
        members: Vec<MemberIdentity> [3..],
    }

    pub struct MemberIdentity {
        member_id: String,
        group_instance_id: Option<String>,
        reason: Option<String> [5..],
    }

    pub struct LeaveGroupResponse [0..=5, flexible 4..] {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
        members: Vec<MemberResponse> [3..],
    }

    pub struct MemberResponse {
        member_id: String,
        group_instance_id: Option<String> = Some(String::new()),
        error_code: ErrorCode,
    }
}
