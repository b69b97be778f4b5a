//! What a topic's settings make of a produced batch.

use bytes::Bytes;
use klamm_metadata::settings::TopicSettings;
use klamm_wire::batch::{self, Batch, BatchError, BatchMut, ProduceRules, TimestampType};

/// A batch may hold so many times `max.message.bytes`, or else the fixed amount.
const MAX_COMPRESSION_RATIO: usize = 64;
const ALWAYS_DECOMPRESSED_BYTES: usize = 64 << 20;

/// Checks a batch, and returns it as it is to be stored: untouched, unless the topic asks otherwise.
pub(super) fn prepare(
    mut bytes: Bytes,
    settings: &TopicSettings,
    version: i16,
    now_ms: i64,
) -> Result<Bytes, BatchError> {
    let rules = ProduceRules {
        now_ms,
        timestamp_type: settings.timestamp_type,
        timestamp_before_max_ms: settings.timestamp_before_max_ms,
        timestamp_after_max_ms: settings.timestamp_after_max_ms,
        require_keys: settings.compact,
        allow_zstd: version >= 7,
        max_batch_size: settings.max_message_bytes,
        max_decompressed_size: (settings.max_message_bytes.saturating_mul(MAX_COMPRESSION_RATIO))
            .clamp(ALWAYS_DECOMPRESSED_BYTES, batch::MAX_DECOMPRESSED_SIZE),
    };
    let batch::Validated { header, max_timestamp, .. } = batch::validate(&bytes, &rules)?;
    if let Some(codec) = settings.compression.filter(|&codec| codec != header.compression) {
        bytes = Batch::parse(&bytes)?.recompress(codec, rules.max_decompressed_size)?;
        if bytes.len() > rules.max_batch_size {
            return Err(BatchError::TooLarge { size: bytes.len(), limit: rules.max_batch_size });
        }
    }
    if (header.timestamp_type, header.max_timestamp) == (rules.timestamp_type, max_timestamp) {
        return Ok(bytes);
    }
    let mut copy = Vec::from(bytes);
    match rules.timestamp_type {
        TimestampType::CreateTime => BatchMut::parse(&mut copy)?.set_max_timestamp(max_timestamp),
        TimestampType::LogAppendTime => BatchMut::parse(&mut copy)?.set_log_append_time(now_ms),
    }
    Ok(copy.into())
}
