//! Hands out a classic group's assignments: the second phase of a rebalance.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct SyncGroupRequest [0..=5, flexible 4.., key ApiKey::SYNC_GROUP => SyncGroupResponse] {
        group_id: String,
        generation_id: i32,
        member_id: String,
        group_instance_id: Option<String> [3..],
        protocol_type: Option<String> [5..],
        protocol_name: Option<String> [5..],
        assignments: Vec<SyncGroupRequestAssignment>,
    }

    pub struct SyncGroupRequestAssignment {
        member_id: String,
        assignment: Bytes,
    }

    pub struct SyncGroupResponse [0..=5, flexible 4..] {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
        protocol_type: Option<String> [5..],
        protocol_name: Option<String> [5..],
        assignment: Bytes,
    }
}
