//! The traits that whole messages implement.

use std::fmt;
use std::ops::RangeInclusive;

use bytes::Bytes;

use crate::{ApiKey, DecodeError, EncodeError, Encoder, Field};

/// The versions from `min` to `max`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VersionRange {
    pub min: i16,
    pub max: i16,
}

impl VersionRange {
    pub const fn contains(self, version: i16) -> bool {
        self.min <= version && version <= self.max
    }

    /// The newest version that is in both ranges.
    pub fn highest_shared(self, other: Self) -> Option<i16> {
        let highest = self.max.min(other.max);
        (highest >= self.min.max(other.min)).then_some(highest)
    }

    pub fn iter(self) -> RangeInclusive<i16> {
        self.min..=self.max
    }
}

impl fmt::Display for VersionRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {}", self.min, self.max)
    }
}

/// A versioned struct that stands alone: a request, a response or a stored record.
///
/// Declare one with [`messages!`](crate::messages!).
pub trait Message: Sized + Default {
    const VERSIONS: VersionRange;

    /// Whether `version` has compact lengths and tagged fields (KIP-482).
    fn is_flexible(version: i16) -> bool;

    /// Takes one message from the front of `buf`, and leaves there whatever follows it.
    fn decode(buf: &mut Bytes, version: i16) -> Result<Self, DecodeError>;

    fn encode(&self, out: &mut Encoder, version: i16) -> Result<(), EncodeError>;

    /// The message alone, with no size prefix and no header.
    fn to_bytes(&self, version: i16) -> Result<Bytes, EncodeError> {
        let mut out = Encoder::new();
        self.encode(&mut out, version)?;
        Ok(out.into_bytes())
    }
}

/// A message that is sent under an API key and answered by another.
pub trait Request: Message + Field {
    const KEY: ApiKey;
    type Response: Message;
}
