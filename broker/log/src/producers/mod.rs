//! What a partition remembers of its producers and their transactions (KIP-98, KIP-360).

mod producer;

use std::collections::{BTreeMap, BTreeSet};

use bytes::{Buf, BufMut, Bytes};
use klamm_wire::{ProducerId, Serial};

use self::producer::{Producer, StoredBatch};
use crate::aborts::AbortedTransaction;
use crate::error::{Flaw, LogError, Result};
use crate::scan::Entry;

/// A producer, and the last that it wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownProducer {
    pub id: ProducerId,
    pub epoch: i16,
    /// -1 if it has no batch in this epoch.
    pub last_sequence: i32,
    pub last_timestamp: i64,
    /// That of its last marker, or -1.
    pub coordinator_epoch: i32,
    /// The first offset of its open transaction.
    pub open_since: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Producers {
    by_id: BTreeMap<ProducerId, Producer>,
    /// Ordered by offset and not by time, so that all replicas forget the same producer.
    by_last_offset: BTreeMap<i64, ProducerId>,
    /// The first offsets of the open transactions.
    open: BTreeSet<i64>,
}

/// A transaction that a marker has ended.
pub(crate) struct Ended {
    pub transaction: AbortedTransaction,
    pub is_aborted: bool,
}

impl Producers {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn contains(&self, producer: ProducerId) -> bool {
        self.by_id.contains_key(&producer)
    }

    pub fn first_open_offset(&self) -> Option<i64> {
        self.open.first().copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = KnownProducer> {
        self.by_id.iter().map(|(&id, Producer { epoch, batches, marker, open_since, .. })| {
            let batch = batches.last().map(|it| (it.last_offset, it.timestamp));
            let last = batch.max(marker.map(|it| (it.offset, it.timestamp)));
            KnownProducer {
                id,
                epoch: *epoch,
                last_sequence: batches.last().map_or(-1, |it| it.last_sequence),
                last_timestamp: last.map_or(-1, |(_, timestamp)| timestamp),
                coordinator_epoch: marker.map_or(-1, |it| it.coordinator_epoch),
                open_since: *open_since,
            }
        })
    }

    /// The last offsets of the batches and markers from which a new replica learns all of this.
    pub fn remembered_offsets(&self) -> BTreeSet<i64> {
        self.by_id.values().flat_map(Producer::last_offsets).collect()
    }

    /// Decides on a leader's batch. Returns the original if it is a duplicate.
    pub fn check(&self, entry: &Entry, confirmed: Serial) -> Result<Option<StoredBatch>> {
        let (batch, id) = (&entry.header, entry.header.producer_id);
        let known = self.by_id.get(&id);
        let original = match (known, entry.marker) {
            (Some(known), Some(marker)) => known.check_marker(batch, marker)?,
            (Some(known), None) => known.check_sequence(batch)?,
            // It may just have been forgotten, so any sequence is accepted.
            (None, _) => None,
        };
        if original.is_some() || entry.marker.is_some() {
            Ok(original)
        } else if batch.is_transactional {
            self.check_transaction(id, batch.producer_epoch, confirmed).map(|()| None)
        } else if known.is_some_and(|known| known.open_since.is_some()) {
            Err(LogError::OutsideTransaction(id))
        } else {
            Ok(None)
        }
    }

    pub fn check_transaction(&self, id: ProducerId, epoch: i16, confirmed: Serial) -> Result<()> {
        self.by_id.get(&id).unwrap_or(&Producer::default()).check_transaction(id, epoch, confirmed)
    }

    /// Notes a batch that is in the log.
    pub fn record(&mut self, entry: &Entry, now_ms: i64, max_producers: usize) -> Option<Ended> {
        let (batch, id) = (&entry.header, entry.header.producer_id);
        if !batch.has_producer_id() || (batch.is_control && entry.marker.is_none()) {
            return None;
        }
        let mut producer = self.remove(id).unwrap_or_default();
        let ended = producer.record(entry, now_ms);
        self.insert(id, producer);
        while self.by_id.len() > max_producers
            && let Some(id) = self.longest_silent()
        {
            self.remove(id);
        }
        let transaction = AbortedTransaction {
            producer: id,
            first_offset: ended?,
            marker_offset: batch.last_offset(),
            later_ones_from: self.first_open_offset().unwrap_or(batch.next_offset()),
        };
        Some(Ended { transaction, is_aborted: !entry.marker?.is_commit })
    }

    /// One with an open transaction is never forgotten. The coordinators bound their number.
    fn longest_silent(&self) -> Option<ProducerId> {
        let is_idle =
            |id: &ProducerId| self.by_id.get(id).is_some_and(|it| it.open_since.is_none());
        self.by_last_offset.values().copied().find(is_idle)
    }

    /// Keeps those whose transaction is open, or would be again if its marker were truncated.
    pub fn expire(&mut self, now_ms: i64, expiration_ms: i64, high_watermark: i64) {
        self.by_id.retain(|_, known| {
            known.open_since.is_some()
                || known.marker.is_some_and(|marker| marker.offset >= high_watermark)
                || now_ms.saturating_sub(known.last_seen_ms) < expiration_ms
        });
        self.by_last_offset.retain(|_, id| self.by_id.contains_key(id));
    }

    /// For the state before a compacted segment, which holds no more records of a transaction.
    pub fn close_transactions(&mut self) {
        self.open.clear();
        self.by_id.values_mut().for_each(|producer| producer.open_since = None);
    }

    pub fn any_wrote_from(&self, offset: i64) -> bool {
        self.by_last_offset.range(offset..).next().is_some()
    }

    /// Takes the producers that wrote at or above `end_offset` back to their state in `earlier`.
    /// The others stay as they are, so that nobody who has expired comes back.
    pub fn roll_back(&mut self, end_offset: i64, mut earlier: Producers) {
        for id in self.by_last_offset.split_off(&end_offset).into_values() {
            if let (Some(now), Some(mut then)) = (self.remove(id), earlier.remove(id)) {
                then.forget_from(end_offset);
                self.insert(id, Producer { last_seen_ms: now.last_seen_ms, ..then });
            }
        }
    }

    /// A producer that has written nothing is not kept.
    fn insert(&mut self, id: ProducerId, producer: Producer) {
        if let Some(last) = producer.last_offsets().max() {
            self.by_last_offset.insert(last, id);
            self.open.extend(producer.open_since);
            self.by_id.insert(id, producer);
        }
    }

    fn remove(&mut self, id: ProducerId) -> Option<Producer> {
        let producer = self.by_id.remove(&id)?;
        self.by_last_offset.remove(&producer.last_offsets().max()?);
        producer.open_since.inspect(|first| _ = self.open.remove(first));
        Some(producer)
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.by_id.len() as u64);
        for (id, producer) in &self.by_id {
            out.put_i64(id.0);
            producer.encode(out);
        }
    }

    pub fn decode(input: &mut Bytes) -> Result<Self, Flaw> {
        let mut producers = Self::default();
        for _ in 0..input.try_get_u64()? {
            producers.insert(ProducerId(input.try_get_i64()?), Producer::decode(input)?);
        }
        Ok(producers)
    }
}
