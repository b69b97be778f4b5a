//! Adds a group's partition of `__consumer_offsets` to a transaction.

use crate::{ApiKey, ErrorCode, ProducerId};

super::declare! {
    pub struct AddOffsetsToTxnRequest [
        0..=4, flexible 3.., key ApiKey::ADD_OFFSETS_TO_TXN => AddOffsetsToTxnResponse
    ] {
        transactional_id: String,
        producer_id: ProducerId,
        producer_epoch: i16,
        group_id: String,
    }

    pub struct AddOffsetsToTxnResponse [0..=4, flexible 3..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
    }
}
