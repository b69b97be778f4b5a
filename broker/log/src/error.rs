//! What can go wrong, and the error code that a client gets for it.

use std::io;
use std::path::{Path, PathBuf};

use klamm_wire::{ErrorCode, LeaderEpoch, ProducerId};
use rustix::io::Errno;

use crate::sealed::UnsealError;

pub(crate) type Result<T, E = LogError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("cannot {action} {}: {error}", path.display())]
    Io { action: &'static str, path: PathBuf, error: io::Error },
    /// A write or a sync has failed. Only reopening the log tells what the disk holds.
    #[error("the log is out of service after an earlier failure: {cause}")]
    Poisoned { cause: String },
    /// Stored data is wrong. Everything that was checked below `offset` is intact.
    #[error("{} is damaged at offset {offset}: {flaw}", path.display())]
    Damaged { path: PathBuf, offset: i64, flaw: Flaw },
    #[error(
        "{} has format version {found}, and this release reads up to {newest_known}",
        path.display()
    )]
    NewerVersion { path: PathBuf, found: u16, newest_known: u16 },
    /// The data of a plan was truncated or deleted before it was read. Plan again.
    #[error("the log was truncated or deleted during the read")]
    Raced,
    #[error("a sync of the log is under way")]
    Busy,
    #[error("offset {offset} is outside the log, which runs from {start} to {end}")]
    OffsetOutOfRange { offset: i64, start: i64, end: i64 },
    #[error("the batch for offset {offset} is refused: {flaw}")]
    InvalidBatch { offset: i64, flaw: Flaw },
    #[error("a batch of leader epoch {found} came in a fetch made under epoch {fetched_under}")]
    EpochAboveFetch { found: LeaderEpoch, fetched_under: LeaderEpoch },
    #[error("producer {producer} has epoch {current}, so epoch {found} is stale")]
    StaleProducerEpoch { producer: ProducerId, found: i16, current: i16 },
    #[error("producer {producer} sent sequence {found} where {expected} is due")]
    OutOfOrderSequence { producer: ProducerId, found: i32, expected: i32 },
    #[error("the coordinator has yet to confirm that producer {0} has a transaction here")]
    Unconfirmed(ProducerId),
    #[error("the transaction of producer {0} has ended")]
    TransactionEnded(ProducerId),
    #[error("producer {0} has an open transaction, and sent a batch outside it")]
    OutsideTransaction(ProducerId),
    #[error("coordinator epoch {current} has written for producer {producer}, so {found} is stale")]
    StaleCoordinator { producer: ProducerId, found: i32, current: i32 },
}

/// What is wrong with a batch or a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it is missing")]
    Missing,
    #[error("it is cut short")]
    Truncated,
    #[error("its checksum does not match")]
    Checksum,
    #[error("it is malformed")]
    Malformed,
    #[error("it starts at offset {0}")]
    Offset(i64),
    #[error("its leader epoch {0} does not fit the log's history")]
    Epoch(LeaderEpoch),
}

// The actions that only read.
pub(crate) const READ: &str = "read";
pub(crate) const OPEN: &str = "open";
pub(crate) const LIST: &str = "list";
/// For a log's directory, which mostly exists.
pub(crate) const ENTER: &str = "find or create";

const BROKEN_MEDIUM: &[Errno] = &[
    Errno::IO,
    Errno::BADMSG,
    #[cfg(target_os = "linux")]
    Errno::UCLEAN,
];

impl LogError {
    /// Whether the disk would not give back a file's bytes, its inode or the directory.
    pub fn is_failed_read(&self) -> bool {
        match self {
            Self::Io { action: READ, .. } => true,
            // Running out of descriptors or of rights says nothing about the disk.
            Self::Io { action: OPEN | LIST | ENTER, error, .. } => {
                Errno::from_io_error(error).is_some_and(|errno| BROKEN_MEDIUM.contains(&errno))
            }
            _ => false,
        }
    }

    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Io { .. }
            | Self::Poisoned { .. }
            | Self::Damaged { .. }
            | Self::NewerVersion { .. }
            | Self::Busy => ErrorCode::KAFKA_STORAGE_ERROR,
            Self::Raced => ErrorCode::NOT_LEADER_OR_FOLLOWER,
            Self::OffsetOutOfRange { .. } => ErrorCode::OFFSET_OUT_OF_RANGE,
            Self::InvalidBatch { flaw: Flaw::Epoch(_), .. } => ErrorCode::FENCED_LEADER_EPOCH,
            Self::InvalidBatch { .. } => ErrorCode::CORRUPT_MESSAGE,
            Self::EpochAboveFetch { .. } => ErrorCode::UNKNOWN_LEADER_EPOCH,
            Self::StaleProducerEpoch { .. } => ErrorCode::INVALID_PRODUCER_EPOCH,
            Self::OutOfOrderSequence { .. } => ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
            Self::Unconfirmed(_) | Self::TransactionEnded(_) | Self::OutsideTransaction(_) => {
                ErrorCode::INVALID_TXN_STATE
            }
            Self::StaleCoordinator { .. } => ErrorCode::TRANSACTION_COORDINATOR_FENCED,
        }
    }
}

impl From<bytes::TryGetError> for Flaw {
    fn from(_: bytes::TryGetError) -> Self {
        Flaw::Malformed
    }
}

/// Splits a newer version, which stops everything, from damage, which recovery can handle.
pub(crate) fn damage_or_refusal<T>(
    unsealed: Result<T, UnsealError>,
    path: &Path,
) -> Result<Result<T, Flaw>> {
    match unsealed {
        Ok(value) => Ok(Ok(value)),
        Err(UnsealError::Truncated) => Ok(Err(Flaw::Truncated)),
        Err(UnsealError::Checksum) => Ok(Err(Flaw::Checksum)),
        Err(UnsealError::NewerVersion { found, newest_known }) => {
            Err(LogError::NewerVersion { path: path.to_owned(), found, newest_known })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_disks_own_refusal_is_a_failed_read() {
        for (action, errno, expected) in [
            (READ, Errno::IO, true),
            (OPEN, Errno::IO, true),
            (LIST, Errno::BADMSG, true),
            (ENTER, Errno::IO, true),
            (ENTER, Errno::NOSPC, false),
            (OPEN, Errno::MFILE, false),
            (LIST, Errno::ACCESS, false),
            ("write", Errno::IO, false),
        ] {
            let error = LogError::Io { action, path: "x".into(), error: errno.into() };
            assert_eq!(error.is_failed_read(), expected, "{error}");
        }
    }
}
