//! Why a message could not be decoded or encoded.

use std::fmt;

use crate::VersionRange;

/// Bytes that are not a valid message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", Place(*.field))]
pub struct DecodeError {
    /// The innermost field that was being read, as `Struct.field`.
    pub field: Option<&'static str>,
    pub problem: DecodeProblem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeProblem {
    #[error("needs {needed} bytes, but only {remaining} remain")]
    Truncated { needed: usize, remaining: usize },
    #[error("claims {count} elements, but only {remaining} bytes remain")]
    TooManyElements { count: usize, remaining: usize },
    #[error(
        "the request names more than {} partitions, topics or other items; split it up",
        super::MAX_REQUEST_ITEMS
    )]
    TooManyItems,
    #[error("the length {0} is negative")]
    NegativeLength(i32),
    #[error("null is not allowed in this version")]
    UnexpectedNull,
    #[error("the string is not valid UTF-8")]
    InvalidUtf8,
    #[error("the string has {0} bytes, and the limit is 32767")]
    StringTooLong(usize),
    #[error("a variable-length integer is cut short or too large")]
    InvalidVarint,
    #[error("the message would take far more memory than its size can justify")]
    OverBudget,
    #[error("the frame has {size} bytes, and the limit is {limit}")]
    FrameTooLarge { size: usize, limit: usize },
    #[error("version {version} is not supported, only {supported}")]
    UnsupportedVersion { version: i16, supported: VersionRange },
    #[error("{0}")]
    Invalid(String),
}

impl DecodeError {
    /// For a [`Field`](crate::Field) of another crate that reads a value with no meaning.
    pub fn invalid(reason: impl Into<String>) -> Self {
        DecodeProblem::Invalid(reason.into()).into()
    }

    pub(crate) fn within(mut self, field: &'static str) -> Self {
        self.field.get_or_insert(field);
        self
    }
}

impl From<DecodeProblem> for DecodeError {
    fn from(problem: DecodeProblem) -> Self {
        Self { field: None, problem }
    }
}

/// A value that the protocol cannot carry.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", Place(*.field))]
pub struct EncodeError {
    /// The innermost field that was being written, as `Struct.field`.
    pub field: Option<&'static str>,
    pub problem: EncodeProblem,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EncodeProblem {
    #[error("the length is {length}, and the limit is {limit}")]
    TooLong { length: usize, limit: usize },
    #[error("version {version} is not supported, only {supported}")]
    UnsupportedVersion { version: i16, supported: VersionRange },
}

impl EncodeError {
    pub(crate) fn too_long(length: usize, limit: usize) -> Self {
        EncodeProblem::TooLong { length, limit }.into()
    }

    pub(crate) fn within(mut self, field: &'static str) -> Self {
        self.field.get_or_insert(field);
        self
    }
}

impl From<EncodeProblem> for EncodeError {
    fn from(problem: EncodeProblem) -> Self {
        Self { field: None, problem }
    }
}

struct Place(Option<&'static str>);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.map_or(Ok(()), |field| write!(f, "{field}: "))
    }
}
