//! Klamm's own API.

use crate::{ApiKey, ErrorCode};

super::declare! {
    pub struct DescribeLagRequest [0..=0, flexible 0.., key ApiKey::DESCRIBE_LAG => DescribeLagResponse] {
        groups: Vec<String>,
    }

    pub struct DescribeLagResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
    }
}
