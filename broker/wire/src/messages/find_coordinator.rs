//! Which broker coordinates a group or a transactional id.

use crate::{ApiKey, ErrorCode, NodeId};

super::declare! {
    pub struct FindCoordinatorRequest [
        0..=6, flexible 3.., key ApiKey::FIND_COORDINATOR => FindCoordinatorResponse
    ] {
        key: String [0..=3],
        key_type: i8 [1..],
        coordinator_keys: Vec<String> [4..],
    }

    pub struct FindCoordinatorResponse [0..=6, flexible 3..] {
        throttle_time_ms: i32 [1..],
        error_code: ErrorCode [0..=3],
        error_message: Option<String> [1..=3] = Some(String::new()),
        node_id: NodeId [0..=3],
        host: String [0..=3],
        port: i32 [0..=3],
        coordinators: Vec<Coordinator> [4..],
    }

    pub struct Coordinator {
        key: String,
        node_id: NodeId,
        host: String,
        port: i32,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
    }
}
