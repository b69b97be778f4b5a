use klamm_wire::ErrorCode;

/// Why a setting was not accepted. Names and values in it are cut to a readable length.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SettingError {
    #[error("{name:?} is not a {resource} setting{}", hint(suggestion.as_deref()))]
    Unknown { resource: &'static str, name: String, suggestion: Option<String> },
    #[error("{name} cannot be {value:?}: expected {expected}")]
    Invalid { name: String, value: String, expected: String },
    #[error("{name} cannot be {value:?}: {reason}")]
    Refused { name: String, value: String, reason: &'static str },
    #[error("{name} cannot be set: {reason}")]
    NotBuilt { name: String, reason: &'static str },
    #[error("the value of {name} is longer than {} bytes", super::validate::MAX_VALUE_BYTES)]
    TooLong { name: String },
    #[error("{name} cannot change while a broker runs: set it in the broker's file and restart")]
    NeedsRestart { name: String },
    #[error("{name} cannot change while a broker runs, and has no effect: {reason}")]
    Inert { name: String, reason: &'static str },
    #[error("{name} cannot be set for one broker: set it for the whole cluster")]
    ClusterWide { name: String },
    #[error("{name} is not a list, so nothing can be appended to it or subtracted from it")]
    NotAList { name: String },
    #[error("{name} needs a value")]
    MissingValue { name: String },
    #[error("{0} is not an operation on a setting")]
    UnknownOperation(i8),
}

impl SettingError {
    pub fn error_code(&self) -> ErrorCode {
        match self {
            Self::NeedsRestart { .. }
            | Self::Inert { .. }
            | Self::MissingValue { .. }
            | Self::UnknownOperation(_) => ErrorCode::INVALID_REQUEST,
            _ => ErrorCode::INVALID_CONFIG,
        }
    }
}

fn hint(suggestion: Option<&str>) -> String {
    suggestion.map(|name| format!("; did you mean {name}?")).unwrap_or_default()
}

/// A user's text, short enough for a message: the protocol's strings end at 32 KiB.
pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
