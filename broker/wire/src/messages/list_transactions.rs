//! The transactional ids that one broker coordinates (KIP-664).

use crate::{ApiKey, ErrorCode, ProducerId};

super::declare! {
    pub struct ListTransactionsRequest [
        0..=2, flexible 0.., key ApiKey::LIST_TRANSACTIONS => ListTransactionsResponse
    ] {
        state_filters: Vec<String>,
        producer_id_filters: Vec<ProducerId>,
        duration_filter: i64 [1..] = -1,
        transactional_id_pattern: Option<String> [2..],
    }

    pub struct ListTransactionsResponse [0..=2, flexible 0..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        unknown_state_filters: Vec<String>,
        transaction_states: Vec<TransactionState>,
    }

    pub struct TransactionState {
        transactional_id: String,
        producer_id: ProducerId,
        transaction_state: String,
    }
}
