//! Klamm's own API.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct MeasurePartitionsRequest [0..=0, flexible 0.., key ApiKey::MEASURE_PARTITIONS => MeasurePartitionsResponse] {
        groups: Vec<String>,
    }

    pub struct MeasurePartitionsResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
    }
}
