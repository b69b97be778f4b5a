//! Keeps a member in a classic group, and tells it of rebalances.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct HeartbeatRequest [0..=4, flexible 4.., key ApiKey::HEARTBEAT => HeartbeatResponse] {
        group_id: String,
        generation_id: i32,
        member_id: String,
        group_instance_id: Option<String> [3..],
    }

    pub struct HeartbeatResponse [0..=4, flexible 4..] {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode,
    }
}
