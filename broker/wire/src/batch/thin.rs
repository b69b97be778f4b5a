//! What compaction makes of batches.

use bytes::Bytes;

use super::builder::assemble;
use super::{BatchBuilder, BatchError, BatchHeader, Compression, NO_TIMESTAMP, Record};
use crate::LeaderEpoch;

/// A batch with the offsets and the producer of `header`, but only these of its records.
///
/// `delete_horizon` is the time from which its tombstones may go (KIP-534).
pub fn thinned<'a>(
    header: &BatchHeader,
    delete_horizon: Option<i64>,
    records: impl IntoIterator<Item = Record<'a>>,
) -> Result<Bytes, BatchError> {
    let mut records = records.into_iter().peekable();
    let first_timestamp = records.peek().map(|record| record.timestamp);
    let mut builder = BatchBuilder::resuming(BatchHeader {
        compression: first_timestamp.map_or(Compression::None, |_| header.compression),
        has_delete_horizon: delete_horizon.is_some(),
        base_timestamp: delete_horizon.or(first_timestamp).unwrap_or(NO_TIMESTAMP),
        max_timestamp: NO_TIMESTAMP,
        record_count: 0,
        ..*header
    });
    for Record { offset_delta, timestamp, key, value, headers, .. } in records {
        builder.push_at(offset_delta, timestamp, key, value, &Vec::from_iter(headers));
    }
    builder.finish()
}

/// A batch with no records and no producer, which stands for offsets whose records are gone.
/// Clients skip it, and a log has no gap to tell from damage.
pub fn filler(
    base_offset: i64,
    last_offset_delta: i32,
    leader_epoch: LeaderEpoch,
) -> Result<Bytes, BatchError> {
    assemble(
        BatchHeader { base_offset, last_offset_delta, leader_epoch, ..BatchHeader::BLANK },
        &[],
    )
}

impl BatchHeader {
    pub fn is_filler(&self) -> bool {
        self.record_count == 0 && !self.has_producer_id()
    }

    pub fn delete_horizon(&self) -> Option<i64> {
        self.has_delete_horizon.then_some(self.base_timestamp)
    }
}
