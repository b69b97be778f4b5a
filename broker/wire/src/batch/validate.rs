//! The checks on a batch that a client has produced.

use super::{Batch, BatchError, BatchHeader, Compression, NO_TIMESTAMP, Record};
use super::{MAX_DECOMPRESSED_SIZE, RecordError, RecordFault, TimestampType};

/// A small compressed batch can hold millions of bad records; the response names only so many.
const MAX_RECORD_ERRORS: usize = 1000;

/// What a topic and a request allow. The default leaves only the format's own rules, and a cap on
/// decompression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProduceRules {
    /// The broker's wall clock, in milliseconds since 1970.
    pub now_ms: i64,
    /// `message.timestamp.type`. The two bounds below apply under `CreateTime` only.
    pub timestamp_type: TimestampType,
    /// `message.timestamp.before.max.ms`.
    pub timestamp_before_max_ms: i64,
    /// `message.timestamp.after.max.ms`.
    pub timestamp_after_max_ms: i64,
    /// Whether the topic is compacted.
    pub require_keys: bool,
    /// Whether the Produce request has version 7 or later (KIP-110).
    pub allow_zstd: bool,
    /// `max.message.bytes`.
    pub max_batch_size: usize,
    pub max_decompressed_size: usize,
}

impl Default for ProduceRules {
    fn default() -> Self {
        Self {
            now_ms: 0,
            timestamp_type: TimestampType::CreateTime,
            timestamp_before_max_ms: i64::MAX,
            timestamp_after_max_ms: i64::MAX,
            require_keys: false,
            allow_zstd: true,
            max_batch_size: usize::MAX,
            max_decompressed_size: MAX_DECOMPRESSED_SIZE,
        }
    }
}

/// What [`validate`] learned of an acceptable batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Validated {
    /// The header as the client sent it.
    pub header: BatchHeader,
    /// The highest timestamp that the records will have in the log: `now_ms` under `LogAppendTime`.
    ///
    /// The header's own cannot be trusted (Sarama leaves it unset), so store this one with
    /// [`BatchMut`](super::BatchMut).
    pub max_timestamp: i64,
    /// The offset delta of the first record that has `max_timestamp`.
    pub max_timestamp_offset_delta: i32,
}

/// Checks that `bytes`, a partition's records in a Produce request, are one acceptable batch.
pub fn validate(bytes: &[u8], rules: &ProduceRules) -> Result<Validated, BatchError> {
    let batch = Batch::parse(bytes)?;
    let header = *batch.header();
    let size = header.total_size();
    if header.compression == Compression::Zstd && !rules.allow_zstd {
        return Err(BatchError::ZstdNotAllowed);
    }
    if bytes.len() > size {
        return Err(BatchError::BytesAfterBatch(bytes.len() - size));
    }
    if size > rules.max_batch_size {
        return Err(BatchError::TooLarge { size, limit: rules.max_batch_size });
    }
    batch.verify_crc()?;
    check_header(&header)?;

    let mut records = batch.records(rules.max_decompressed_size)?;
    // A client's LogAppendTime flag is not kept, so it must not hide the records' own timestamps.
    records.header.timestamp_type = TimestampType::CreateTime;
    let mut refusals = Refusals::default();
    let mut newest = (NO_TIMESTAMP, 0);
    for (index, record) in (0..=i32::MAX).zip(&records) {
        let record = record?;
        if let Some(fault) = find_fault(&header, &record, index, rules) {
            refusals.add(RecordError { index, fault });
        }
        if record.timestamp > newest.0 {
            newest = (record.timestamp, index);
        }
    }
    refusals.into_result()?;

    let (max_timestamp, max_timestamp_offset_delta) = match rules.timestamp_type {
        TimestampType::CreateTime => newest,
        TimestampType::LogAppendTime => (rules.now_ms, 0),
    };
    Ok(Validated { header, max_timestamp, max_timestamp_offset_delta })
}

fn check_header(header: &BatchHeader) -> Result<(), BatchError> {
    let BatchHeader { record_count: count, last_offset_delta, .. } = *header;
    if header.base_offset != 0 {
        Err(BatchError::NonZeroBaseOffset(header.base_offset))
    } else if count <= 0 {
        Err(BatchError::InvalidCount(count))
    } else if count - 1 != last_offset_delta {
        Err(BatchError::CountMismatch { count, last_offset_delta })
    } else if header.is_control {
        Err(BatchError::ControlBatch)
    } else if header.has_delete_horizon {
        Err(BatchError::DeleteHorizon)
    } else if header.is_transactional && !header.has_producer_id() {
        Err(BatchError::TransactionWithoutProducer)
    } else if header.has_producer_id() && header.base_sequence < 0 {
        Err(BatchError::NegativeSequence(header.base_sequence))
    } else {
        Ok(())
    }
}

fn find_fault(
    header: &BatchHeader,
    record: &Record<'_>,
    index: i32,
    rules: &ProduceRules,
) -> Option<RecordFault> {
    let timestamp = record.timestamp;
    if record.offset_delta != index {
        Some(RecordFault::OffsetOutOfPlace(record.offset_delta))
    } else if rules.require_keys && record.key.is_none() {
        Some(RecordFault::MissingKey)
    } else if rules.timestamp_type == TimestampType::CreateTime && timestamp != NO_TIMESTAMP {
        let earliest = rules.now_ms.saturating_sub(rules.timestamp_before_max_ms);
        let latest = rules.now_ms.saturating_add(rules.timestamp_after_max_ms);
        let is_outside = !(earliest..=latest).contains(&timestamp);
        is_outside.then_some(RecordFault::TimestampOutOfRange { timestamp, earliest, latest })
    } else if header.timestamp_type == TimestampType::LogAppendTime {
        Some(RecordFault::LogAppendTimeFromClient)
    } else {
        None
    }
}

#[derive(Default)]
struct Refusals {
    errors: Vec<RecordError>,
    count: usize,
    any_timestamp: bool,
}

impl Refusals {
    fn add(&mut self, error: RecordError) {
        self.count += 1;
        self.any_timestamp |= matches!(
            error.fault,
            RecordFault::TimestampOutOfRange { .. } | RecordFault::LogAppendTimeFromClient
        );
        if self.errors.len() < MAX_RECORD_ERRORS {
            self.errors.push(error);
        }
    }

    fn into_result(self) -> Result<(), BatchError> {
        let Self { errors, count, any_timestamp } = self;
        match count {
            0 => Ok(()),
            _ => Err(BatchError::RecordsRefused { errors, count, any_timestamp }),
        }
    }
}
