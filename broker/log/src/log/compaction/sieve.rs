//! What compaction keeps of a batch.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_wire::batch::{Batch, BatchError, BatchHeader, MAX_DECOMPRESSED_SIZE, Record, thinned};

use super::keys::Keys;
use crate::cleanliness::Leftovers;

/// A batch below the last stable offset.
pub(super) struct Decided {
    pub header: BatchHeader,
    pub bytes: Bytes,
    pub is_aborted: bool,
}

#[derive(Debug)]
pub(super) struct Sieve {
    pub keys: Keys,
    /// The last offsets of the batches that stay, if only empty, for their producers' sake.
    pub remembered: BTreeSet<i64>,
    pub clean_everywhere: i64,
    pub now_ms: i64,
    /// For the tombstones and markers that have none yet.
    pub new_horizon_ms: i64,
    pub leftovers: Leftovers,
}

impl Sieve {
    /// Takes in the batch's keys. Returns false once there is no room for more.
    pub fn learn(&mut self, batch: &Decided) -> bool {
        let counts = !batch.header.is_control && !batch.is_aborted;
        let records = Batch::parse(&batch.bytes).ok().filter(|_| counts);
        let records = records.and_then(|batch| batch.records(MAX_DECOMPRESSED_SIZE).ok());
        let start = self.keys.end_offset;
        for record in records.iter().flatten().flatten().filter(|it| it.offset >= start) {
            if record.key.is_some_and(|key| !self.keys.note(key, record.offset)) {
                self.keys.end_offset = record.offset;
                return false;
            }
        }
        self.keys.end_offset = batch.header.next_offset();
        true
    }

    /// What is left of the batch, if anything. One that cannot be decoded stays as it is.
    pub fn sift(&mut self, batch: &Decided) -> Option<Bytes> {
        self.try_sift(batch).unwrap_or_else(|_| Some(batch.bytes.clone()))
    }

    fn try_sift(&mut self, batch: &Decided) -> Result<Option<Bytes>, BatchError> {
        let old = &batch.header;
        let is_remembered = self.remembered.contains(&old.last_offset());
        if old.is_control && is_remembered {
            return Ok(Some(batch.bytes.clone()));
        }
        // Its transaction is decided, so what stays needs no marker any more.
        let header = BatchHeader { is_transactional: old.is_control, ..*old };
        let is_learned = old.last_offset() < self.keys.end_offset;
        let has_expired = is_learned
            && old.last_offset() < self.clean_everywhere
            && old.delete_horizon().is_some_and(|horizon| horizon <= self.now_ms);
        let deletes = |record: &Record| old.is_control || record.value.is_none();
        let stays = |record: &Record| {
            let is_last = |key| old.is_control || !self.keys.has_later(key, record.offset);
            !batch.is_aborted
                && record.key.is_some_and(is_last)
                && !(has_expired && deletes(record))
        };

        // Twice through the records, so that none has to be held.
        let records = Batch::parse(&batch.bytes)?.records(MAX_DECOMPRESSED_SIZE)?;
        let (mut count, mut has_deletes) = (0, false);
        for record in &records {
            if let Some(record) = Some(record?).filter(stays) {
                (count, has_deletes) = (count + 1, has_deletes || deletes(&record));
            }
        }
        let horizon = old.delete_horizon().or(is_learned.then_some(self.new_horizon_ms));
        let horizon = horizon.filter(|_| has_deletes);
        let left = if count == 0 && !is_remembered {
            None
        } else if (count, horizon, &header) == (old.record_count, old.delete_horizon(), old) {
            Some(batch.bytes.clone())
        } else {
            Some(thinned(&header, horizon, records.iter().flatten().filter(stays))?)
        };
        if let Some(horizon) = horizon.filter(|_| is_learned) {
            let due_ms = self.leftovers.due_ms.max(horizon);
            self.leftovers = Leftovers { end_offset: old.next_offset(), due_ms };
        }
        Ok(left)
    }
}
