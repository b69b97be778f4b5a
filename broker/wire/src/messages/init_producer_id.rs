//! Gives a producer its id and epoch.

use crate::{ApiKey, ErrorCode, ProducerId};

super::declare! {
    pub struct InitProducerIdRequest [
        0..=5, flexible 2.., key ApiKey::INIT_PRODUCER_ID => InitProducerIdResponse
    ] {
        transactional_id: Option<String> = Some(String::new()),
        transaction_timeout_ms: i32,
        producer_id: ProducerId [3..] = ProducerId::NONE,
        producer_epoch: i16 [3..] = -1,
    }

    pub struct InitProducerIdResponse [0..=5, flexible 2..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        producer_id: ProducerId = ProducerId::NONE,
        producer_epoch: i16,
    }
}
