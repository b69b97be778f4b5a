//! Why a batch cannot be read, built or accepted.

use super::Compression;
use crate::ErrorCode;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BatchError {
    #[error("the batch needs {needed} bytes, but only {available} are there")]
    Truncated { needed: usize, available: usize },
    #[error("the batch's length, {0}, is too small for its header")]
    InvalidLength(i32),
    #[error("the batch has format version (magic) {0}, and only version 2 is supported")]
    UnsupportedMagic(i8),
    #[error("the batch is corrupt: its CRC is {stored:#010x}, but its bytes give {computed:#010x}")]
    CrcMismatch { stored: u32, computed: u32 },
    #[error("the batch names compression codec {0}, which does not exist")]
    UnknownCompression(i16),
    #[error("zstd needs version 7 or later of the Produce request")]
    ZstdNotAllowed,
    #[error("the batch has {size} bytes, and the limit is {limit}")]
    TooLarge { size: usize, limit: usize },
    #[error("the batch's records take more than {limit} bytes when decompressed")]
    DecompressedTooLarge { limit: usize },
    #[error("the batch's records are not valid {codec}: {reason}")]
    Decompression { codec: Compression, reason: String },
    #[error("the batch's records could not be compressed with {codec}: {reason}")]
    Compression { codec: Compression, reason: String },
    #[error("record {index} of the batch is malformed: {reason}")]
    MalformedRecord { index: i32, reason: &'static str },
    #[error("{0} bytes follow the last record that the batch counts")]
    BytesAfterRecords(usize),
    #[error("{0} bytes follow the batch, but a partition takes exactly one batch per request")]
    BytesAfterBatch(usize),
    #[error("the batch counts {0} records, but needs at least one")]
    InvalidCount(i32),
    #[error("the batch counts {count} records, but its last offset delta is {last_offset_delta}")]
    CountMismatch { count: i32, last_offset_delta: i32 },
    #[error("a produced batch must have base offset 0, not {0}")]
    NonZeroBaseOffset(i64),
    #[error("clients may not write control batches")]
    ControlBatch,
    #[error("only compaction may give a batch a delete horizon")]
    DeleteHorizon,
    #[error("the batch is transactional, but has no producer id")]
    TransactionWithoutProducer,
    #[error("the batch has a producer id, but the negative sequence number {0}")]
    NegativeSequence(i32),
    #[error("{count} of the batch's records were refused{}", first_of(.errors))]
    RecordsRefused {
        /// The first of the refused records. The list is capped.
        errors: Vec<RecordError>,
        count: usize,
        /// Whether any record, listed or not, was refused for its timestamp.
        any_timestamp: bool,
    },
}

impl BatchError {
    /// What to tell the producer of such a batch.
    ///
    /// Clients retry `CORRUPT_MESSAGE`, so it is kept for damage that may have happened in transit.
    pub fn error_code(&self) -> ErrorCode {
        match self {
            Self::UnsupportedMagic(0 | 1) => ErrorCode::INVALID_RECORD,
            Self::InvalidLength(_) | Self::UnsupportedMagic(_) | Self::CrcMismatch { .. } => {
                ErrorCode::CORRUPT_MESSAGE
            }
            Self::UnknownCompression(_) | Self::ZstdNotAllowed => {
                ErrorCode::UNSUPPORTED_COMPRESSION_TYPE
            }
            Self::TooLarge { .. } | Self::DecompressedTooLarge { .. } => {
                ErrorCode::MESSAGE_TOO_LARGE
            }
            Self::Compression { .. } => ErrorCode::UNKNOWN_SERVER_ERROR,
            Self::RecordsRefused { any_timestamp: true, .. } => ErrorCode::INVALID_TIMESTAMP,
            Self::Truncated { .. }
            | Self::Decompression { .. }
            | Self::MalformedRecord { .. }
            | Self::BytesAfterRecords(_)
            | Self::BytesAfterBatch(_)
            | Self::InvalidCount(_)
            | Self::CountMismatch { .. }
            | Self::NonZeroBaseOffset(_)
            | Self::ControlBatch
            | Self::DeleteHorizon
            | Self::TransactionWithoutProducer
            | Self::NegativeSequence(_)
            | Self::RecordsRefused { .. } => ErrorCode::INVALID_RECORD,
        }
    }

    /// The records to blame, for the `record_errors` of a Produce response (KIP-467).
    pub fn record_errors(&self) -> &[RecordError] {
        match self {
            Self::RecordsRefused { errors, .. } => errors,
            _ => &[],
        }
    }
}

fn first_of(errors: &[RecordError]) -> String {
    errors.first().map(|first| format!("; {first}")).unwrap_or_default()
}

/// A well-formed record that the topic does not accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("record {index}: {fault}")]
pub struct RecordError {
    /// The record's position in its batch, from 0.
    pub index: i32,
    pub fault: RecordFault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordFault {
    #[error("a compacted topic does not accept a record without a key")]
    MissingKey,
    #[error("the offset delta {0} is not the record's position in the batch")]
    OffsetOutOfPlace(i32),
    #[error("the timestamp {timestamp} is outside the accepted range, {earliest} to {latest}")]
    TimestampOutOfRange { timestamp: i64, earliest: i64, latest: i64 },
    #[error("only the broker may set the timestamp type LogAppendTime")]
    LogAppendTimeFromClient,
}
