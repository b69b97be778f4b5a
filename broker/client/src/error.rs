//! What can go wrong in a call to a cluster.

use std::io;
use std::time::Duration;

use klamm_wire::{ApiKey, ErrorCode};

use crate::{Address, ConnectionError};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call. Its message is complete: it holds the cause and the broker's address.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot connect to {address}: {cause}")]
    Connect { address: Address, cause: io::Error },
    #[error("{api} to {address} failed: {cause}")]
    Connection { address: Address, api: ApiKey, cause: ConnectionError },
    #[error("{address} did not answer {api} in time")]
    NoAnswer { address: Address, api: ApiKey },
    #[error("{subject}: {}{code} from {address}{}", opening(.message), closing(.message))]
    Refused { address: Address, subject: String, code: ErrorCode, message: Option<String> },
    #[error("{address} sent an unusable answer: {problem}")]
    BadAnswer { address: Address, problem: String },
    /// It may only be too new for the broker that was asked.
    #[error("topic {0} does not exist")]
    NoSuchTopic(String),
    /// Something that the call needs is missing for now, such as a partition's leader.
    #[error("{0}")]
    Unavailable(String),
    /// The call cannot succeed as it was made.
    #[error("{0}")]
    Invalid(String),
    #[error("gave up after {deadline:?}: {last}")]
    DeadlineExceeded { deadline: Duration, last: Box<Error> },
    #[error("the client has stopped")]
    Stopped,
}

fn opening(message: &Option<String>) -> String {
    message.as_ref().map(|text| format!("{} (", text.trim_end_matches('.'))).unwrap_or_default()
}

fn closing(message: &Option<String>) -> &'static str {
    if message.is_some() { ")" } else { "" }
}

impl Error {
    /// The last failure, where the call ran out of time over it.
    pub fn cause(&self) -> &Self {
        match self {
            Self::DeadlineExceeded { last, .. } => last.cause(),
            other => other,
        }
    }

    /// The code with which a broker refused the call, if one did.
    pub fn code(&self) -> Option<ErrorCode> {
        match self.cause() {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    /// Whether no broker could be talked to, as opposed to one saying no.
    pub fn is_unreachable(&self) -> bool {
        match self.cause() {
            Self::Connect { .. } | Self::NoAnswer { .. } => true,
            Self::Connection { cause, .. } => cause.is_transient(),
            _ => false,
        }
    }

    /// Whether the broker does not serve the request, as Apache Kafka does not serve Klamm's own.
    pub fn is_unsupported(&self) -> bool {
        matches!(self.cause(), Self::Connection { cause: ConnectionError::Unsupported { .. }, .. })
    }

    /// Whether the same call may succeed later.
    pub fn is_retriable(&self) -> bool {
        match self.cause() {
            Self::Refused { code, .. } => code.is_retriable(),
            Self::NoSuchTopic(_) | Self::Unavailable(_) => true,
            other => other.is_unreachable(),
        }
    }
}

/// A response, with the broker that sent it so that errors can name it.
pub(crate) struct Answer<T> {
    pub from: Address,
    pub body: T,
}

impl<T> Answer<T> {
    /// Turns an error code in this answer into an error about `subject`.
    pub fn check(
        &self,
        subject: impl std::fmt::Display,
        code: ErrorCode,
        message: Option<&str>,
    ) -> Result<()> {
        if code.is_ok() {
            return Ok(());
        }
        Err(Error::Refused {
            address: self.from.clone(),
            subject: subject.to_string(),
            code,
            message: message.filter(|text| !text.is_empty()).map(str::to_owned),
        })
    }

    /// The one entry of the answer to a request about one thing.
    pub fn only<'a, E>(&self, entries: &'a [E]) -> Result<&'a E> {
        match entries {
            [entry] => Ok(entry),
            _ => Err(self.unusable(format_args!("{} results for one question", entries.len()))),
        }
    }

    pub fn unusable(&self, problem: impl std::fmt::Display) -> Error {
        Error::BadAnswer { address: self.from.clone(), problem: problem.to_string() }
    }
}

/// The outcome of a task that we started and did not cancel.
pub(crate) fn joined<T>(outcome: Result<T, tokio::task::JoinError>) -> Result<T> {
    outcome.map_err(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Error::Stopped,
    })
}
