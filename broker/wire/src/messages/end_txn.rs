//! Commits or aborts a transaction. From version 5 on, that also raises the epoch (KIP-890).

use crate::{ApiKey, ErrorCode, ProducerId};

super::declare! {
    pub struct EndTxnRequest [0..=5, flexible 3.., key ApiKey::END_TXN => EndTxnResponse] {
        transactional_id: String,
        producer_id: ProducerId,
        producer_epoch: i16,
        committed: bool,
    }

    pub struct EndTxnResponse [0..=5, flexible 3..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        producer_id: ProducerId [5..] = ProducerId::NONE,
        producer_epoch: i16 [5..] = -1,
    }
}
