//! Records as the batches of a partition's log.

use bytes::Bytes;
use klamm_wire::batch::{self, BatchBuilder, Compression};

use super::{Record, RecordError};
use crate::Stored;

pub(crate) const BATCH_OVERHEAD: usize = batch::HEADER_SIZE;

/// The most that a batch adds around a key and a value: four lengths or deltas of five bytes, and
/// a byte each for the attributes, the timestamp delta and the header count.
pub(crate) const RECORD_OVERHEAD: usize = 23;

/// Packs `records` into as few batches as `max_batch_bytes` allows.
pub fn encode_batches(
    records: &[Record],
    unix_ms: i64,
    max_batch_bytes: usize,
) -> Result<Vec<Bytes>, RecordError> {
    let mut batches = Vec::new();
    let mut open = BatchBuilder::new(Compression::None);
    for record in records {
        let (key, value) = record.encode()?;
        let size = RECORD_OVERHEAD + key.len() + value.as_ref().map_or(0, Bytes::len);
        if !open.is_empty() && open.uncompressed_size() + size > max_batch_bytes {
            batches.push(open.build()?);
            open = BatchBuilder::new(Compression::None);
        }
        open.push(unix_ms, Some(&key), value.as_deref(), &[]);
    }
    if !open.is_empty() {
        batches.push(open.build()?);
    }
    Ok(batches)
}

/// Replays the whole batches in `bytes`, and returns the offset after the last, if there is one.
pub fn replay_batches(bytes: &[u8], stored: &mut Stored) -> Result<Option<i64>, RecordError> {
    let mut next_offset = None;
    for batch in batch::batches(bytes) {
        let batch = batch?;
        batch.verify_crc()?;
        if batch.header().is_transactional || batch.header().is_control {
            return Err(RecordError::Transactional);
        }
        for record in &batch.records(batch::MAX_DECOMPRESSED_SIZE)? {
            let record = record?;
            let key = Bytes::copy_from_slice(record.key.unwrap_or_default());
            stored.replay(Record::decode(key, record.value.map(Bytes::copy_from_slice))?);
        }
        next_offset = Some(batch.header().next_offset());
    }
    Ok(next_offset)
}
