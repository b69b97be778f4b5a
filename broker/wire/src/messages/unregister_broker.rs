//! Makes the cluster forget a broker.

use crate::{ApiKey, ErrorCode, NodeId};

super::declare! {
    pub struct UnregisterBrokerRequest [
        0..=0, flexible 0.., key ApiKey::UNREGISTER_BROKER => UnregisterBrokerResponse
    ] {
        broker_id: NodeId,
    }

    pub struct UnregisterBrokerResponse [0..=0, flexible 0..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
    }
}
