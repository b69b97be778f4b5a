//! Lists the quotas that match a filter.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct DescribeClientQuotasRequest [
        0..=1, flexible 1.., key ApiKey::DESCRIBE_CLIENT_QUOTAS => DescribeClientQuotasResponse
    ] {
        components: Vec<ComponentData>,
        strict: bool,
    }

    pub struct ComponentData {
        entity_type: String,
        match_type: i8,
        /// `match` in Kafka's schema.
        _match: Option<String> = Some(String::new()),
    }

    pub struct DescribeClientQuotasResponse [0..=1, flexible 1..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        entries: Option<Vec<EntryData>> = Some(Vec::new()),
    }

    pub struct EntryData {
        entity: Vec<EntityData>,
        values: Vec<ValueData>,
    }

    pub struct EntityData {
        entity_type: String,
        entity_name: Option<String> = Some(String::new()),
    }

    pub struct ValueData {
        key: String,
        value: f64,
    }
}
