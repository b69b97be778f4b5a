//! Klamm's own API: asks a broker what it would make of settings, and changes nothing.

use crate::{ApiKey, ErrorCode};

/// Values of [`ValidateSettingsRequest::resource_type`], as in Kafka's config APIs.
pub mod resource_type {
    pub const TOPIC: i8 = 2;
    pub const BROKER: i8 = 4;
    pub const BROKER_LOGGER: i8 = 8;
    pub const CLIENT_METRICS: i8 = 16;
    pub const GROUP: i8 = 32;
}

/// Values of [`SettingResult::verdict`].
pub mod verdict {
    /// Takes effect while the broker runs.
    pub const DYNAMIC: i8 = 0;
    /// Takes effect at the broker's next start.
    pub const NEEDS_RESTART: i8 = 1;
    /// Accepted, but changes nothing.
    pub const NO_EFFECT: i8 = 2;
    pub const INVALID: i8 = 3;
}

super::declare! {
    pub struct ValidateSettingsRequest [
        0..=0, flexible 0.., key ApiKey::VALIDATE_SETTINGS => ValidateSettingsResponse
    ] {
        resource_type: i8,
        settings: Vec<Setting>,
    }

    pub struct Setting {
        name: String,
        value: String,
    }

    pub struct ValidateSettingsResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        results: Vec<SettingResult>,
    }

    pub struct SettingResult {
        name: String,
        verdict: i8,
        message: Option<String>,
    }
}
