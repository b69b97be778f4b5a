//! Sets and removes quotas.

use super::describe_client_quotas::EntityData;
use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct AlterClientQuotasRequest [
        0..=1, flexible 1.., key ApiKey::ALTER_CLIENT_QUOTAS => AlterClientQuotasResponse
    ] {
        entries: Vec<EntryData>,
        validate_only: bool,
    }

    pub struct EntryData {
        entity: Vec<EntityData>,
        ops: Vec<OpData>,
    }

    pub struct OpData {
        key: String,
        value: f64,
        remove: bool,
    }

    pub struct AlterClientQuotasResponse [0..=1, flexible 1..] {
        throttle_time_ms: i32,
        entries: Vec<EntryResult>,
    }

    pub struct EntryResult {
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        entity: Vec<EntityData>,
    }
}
