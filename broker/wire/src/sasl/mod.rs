//! The tokens of the SASL mechanisms PLAIN (RFC 4616) and SCRAM (RFC 5802, RFC 7677).
//!
//! As in Kafka, names and passwords are taken as UTF-8 with no SASLprep.

mod credential;
pub mod plain;
pub mod scram;

use std::fmt;

pub use self::credential::{Credential, Hash, SALT_BYTES};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mechanism {
    Plain,
    Scram(Hash),
}

impl Mechanism {
    pub const ALL: [Self; 3] = [Self::Plain, Self::Scram(Hash::Sha256), Self::Scram(Hash::Sha512)];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::Scram(Hash::Sha256) => "SCRAM-SHA-256",
            Self::Scram(Hash::Sha512) => "SCRAM-SHA-512",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why an exchange failed. It quotes nothing of a token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SaslError {
    #[error("the SASL token is malformed")]
    Malformed,
    #[error("the SASL token asks for {0}, which is not supported")]
    Unsupported(&'static str),
    #[error("the user name or the password is wrong")]
    WrongCredentials,
    #[error("the broker could not prove that it knows the password")]
    WrongServer,
}

/// Text that is never printed.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

/// A client may name an identity to act as, but only its own.
fn check_identity(acts_as: &str, user: &str) -> Result<(), SaslError> {
    match acts_as {
        _ if user.is_empty() => Err(SaslError::Malformed),
        "" => Ok(()),
        same if same == user => Ok(()),
        _ => Err(SaslError::Unsupported("another user's identity")),
    }
}
