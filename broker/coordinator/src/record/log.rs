//! Records as the batches of a partition's log.

use bytes::Bytes;
use klamm_wire::ProducerId;
use klamm_wire::batch::{self, Batch, BatchBuilder, Compression, Marker};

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
    let blank = BatchBuilder::new(Compression::None);
    pack(&blank, records.iter().map(Record::encode), unix_ms, max_batch_bytes)
}

/// The same for records that count only once this producer's transaction commits.
pub fn encode_staged(
    records: &[Record],
    (producer, epoch): (ProducerId, i16),
    unix_ms: i64,
    max_batch_bytes: usize,
) -> Result<Vec<Bytes>, RecordError> {
    let blank = BatchBuilder::new(Compression::None).producer(producer, epoch, -1).transactional();
    pack(&blank, records.iter().map(Record::encode), unix_ms, max_batch_bytes)
}

pub(crate) fn pack(
    blank: &BatchBuilder,
    records: impl Iterator<Item = Result<(Bytes, Option<Bytes>), RecordError>>,
    unix_ms: i64,
    max_batch_bytes: usize,
) -> Result<Vec<Bytes>, RecordError> {
    let (mut batches, mut open) = (Vec::new(), blank.clone());
    for record in records {
        let (key, value) = record?;
        let size = RECORD_OVERHEAD + key.len() + value.as_ref().map_or(0, Bytes::len);
        if !open.is_empty() && open.uncompressed_size() + size > max_batch_bytes {
            batches.push(std::mem::replace(&mut open, blank.clone()).build()?);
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
    for_each_batch(bytes, |batch| {
        let header = batch.header();
        if let Some(marker) = Marker::of(batch) {
            stored.end_transaction(header.producer_id, marker.is_commit);
        }
        for_each_record(batch, |key, value| {
            match Record::decode(key, value)? {
                record if header.is_transactional => stored.stage(header.producer_id, record),
                record => stored.replay(record),
            }
            Ok(())
        })
    })
}

pub(crate) fn for_each_batch(
    bytes: &[u8],
    mut visit: impl FnMut(&Batch) -> Result<(), RecordError>,
) -> Result<Option<i64>, RecordError> {
    let mut next_offset = None;
    for batch in batch::batches(bytes) {
        let batch = batch?;
        batch.verify_crc()?;
        visit(&batch)?;
        next_offset = Some(batch.header().next_offset());
    }
    Ok(next_offset)
}

/// By key and value. A marker is no record.
pub(crate) fn for_each_record(
    batch: &Batch,
    mut visit: impl FnMut(Bytes, Option<Bytes>) -> Result<(), RecordError>,
) -> Result<(), RecordError> {
    if !batch.header().is_control {
        for record in &batch.records(batch::MAX_DECOMPRESSED_SIZE)? {
            let record = record?;
            let key = Bytes::copy_from_slice(record.key.unwrap_or_default());
            visit(key, record.value.map(Bytes::copy_from_slice))?;
        }
    }
    Ok(())
}
