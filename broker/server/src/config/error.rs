use std::path::PathBuf;
use std::{fmt, io};

use klamm_metadata::settings::SettingError;

/// Why a broker cannot start with what it was given. Each message is complete in itself.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read {}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
    #[error("{origin}: {fault}")]
    Syntax { origin: Origin, fault: String },
    #[error("{origin}: {error}")]
    SettingAt { origin: Origin, error: Box<SettingError> },
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("{item:?} in {setting} {fault}")]
    Malformed { setting: &'static str, item: String, fault: &'static str },
    /// Settings that are each valid, but do not work together or leave something out.
    #[error("{0}")]
    Conflict(String),
}

impl ConfigError {
    pub(super) fn conflict(message: impl Into<String>) -> Self {
        Self::Conflict(message.into())
    }
}

/// Where a setting was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File { path: PathBuf, line: usize },
    Variable(String),
    Override,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, line } => write!(f, "{}, line {line}", path.display()),
            Self::Variable(name) => name.escape_debug().fmt(f),
            Self::Override => f.write_str("--override"),
        }
    }
}
