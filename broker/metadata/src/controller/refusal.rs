//! Why a request, or one item of it, was refused.

use std::collections::BTreeSet;

use klamm_wire::ErrorCode;

use super::limits::{MAX_CHANGES_PER_REQUEST, MAX_NAME_BYTES, MAX_SETTING_BYTES_PER_REQUEST};
use crate::settings::SettingError;

/// Messages quote the request, and have to fit a protocol string whatever it held.
const MAX_MESSAGE_BYTES: usize = 2048;

#[derive(Debug, Clone)]
pub(super) struct Refusal {
    pub code: ErrorCode,
    pub message: String,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        Self { code, message }
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::INVALID_REQUEST, message)
    }

    pub fn unknown_topic(name: &str) -> Self {
        Self::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, format!("Topic '{name}' does not exist."))
    }

    /// Refuses a request that holds more than `limit` of `what`.
    pub fn unless_within(count: usize, limit: usize, what: &str) -> Result<(), Self> {
        if count <= limit {
            return Ok(());
        }
        let message = format!("One request may hold {limit} {what}, not {count}. Split it up.");
        Err(Self::new(ErrorCode::POLICY_VIOLATION, message))
    }

    /// Refuses one more of `what` in a cluster that has `count`.
    pub fn unless_below(count: usize, limit: usize, what: &str) -> Result<(), Self> {
        if count < limit {
            return Ok(());
        }
        let message = format!("The cluster has {limit} {what}, which is the limit. Delete some.");
        Err(Self::new(ErrorCode::POLICY_VIOLATION, message))
    }

    pub fn unless_named(name: &str, what: &str) -> Result<(), Self> {
        if (1..=MAX_NAME_BYTES).contains(&name.len()) {
            return Ok(());
        }
        Err(Self::invalid_request(format!("The {what} must have 1 to {MAX_NAME_BYTES} bytes.")))
    }

    /// Refuses a request whose settings, given as names and values, are too many or too large.
    pub fn unless_few_settings<'a>(
        settings: impl Iterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<(), Self> {
        let sizes = settings.map(|(name, value)| name.len() + value.map_or(0, str::len));
        let (count, bytes) = sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size));
        Self::unless_within(count, MAX_CHANGES_PER_REQUEST, "settings")?;
        Self::unless_within(bytes, MAX_SETTING_BYTES_PER_REQUEST, "bytes of settings")
    }
}

impl From<SettingError> for Refusal {
    fn from(error: SettingError) -> Self {
        Self::new(error.error_code(), error.to_string())
    }
}

/// The error code and message of a response.
pub(super) fn code_and_message(outcome: Result<(), Refusal>) -> (ErrorCode, Option<String>) {
    match outcome {
        Ok(()) => (ErrorCode::NONE, None),
        Err(refusal) => (refusal.code, Some(refusal.message)),
    }
}

/// The keys that occur more than once.
pub(super) fn repeated<K: Ord>(keys: impl IntoIterator<Item = K>) -> BTreeSet<K> {
    let mut seen = BTreeSet::new();
    keys.into_iter().filter_map(|key| seen.replace(key)).collect()
}
