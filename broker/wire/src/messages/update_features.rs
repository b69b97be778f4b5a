//! Changes the finalized levels of features (KIP-584).

use crate::{ApiKey, ErrorCode};

/// The feature that says which of Klamm's formats a cluster writes.
pub const KLAMM_VERSION: &str = "klamm.version";

/// Values of [`FeatureUpdateKey::upgrade_type`].
pub mod upgrade_type {
    pub const UPGRADE: i8 = 1;
    pub const SAFE_DOWNGRADE: i8 = 2;
    pub const UNSAFE_DOWNGRADE: i8 = 3;
}

super::declare! {
    pub struct UpdateFeaturesRequest [
        0..=2, flexible 0.., key ApiKey::UPDATE_FEATURES => UpdateFeaturesResponse
    ] {
        timeout_ms: i32 = 60_000,
        feature_updates: Vec<FeatureUpdateKey>,
        validate_only: bool [1..],
    }

    pub struct FeatureUpdateKey {
        feature: String,
        max_version_level: i16,
        allow_downgrade: bool [0..=0],
        upgrade_type: i8 [1..] = upgrade_type::UPGRADE,
    }

    pub struct UpdateFeaturesResponse [0..=2, flexible 0..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
        results: Vec<UpdatableFeatureResult> [0..=1],
    }

    pub struct UpdatableFeatureResult {
        feature: String,
        error_code: ErrorCode,
        error_message: Option<String> = Some(String::new()),
    }
}
