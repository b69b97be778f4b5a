//! What a partition remembers of its idempotent producers (KIP-98, KIP-360).

use std::collections::BTreeMap;

use bytes::{Buf, BufMut, Bytes};
use klamm_wire::ProducerId;
use klamm_wire::batch::BatchHeader;

use crate::error::{Flaw, LogError, Result};

/// As many as a producer may have in flight.
const REMEMBERED_BATCHES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoredBatch {
    first_sequence: i32,
    last_sequence: i32,
    pub base_offset: i64,
    pub last_offset: i64,
    pub timestamp: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Producer {
    epoch: i16,
    last_seen_ms: i64,
    /// Oldest first, and all of `epoch`.
    batches: Vec<StoredBatch>,
}

/// A producer, and its last batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownProducer {
    pub id: ProducerId,
    pub epoch: i16,
    pub last_sequence: i32,
    pub last_timestamp: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Producers {
    by_id: BTreeMap<ProducerId, Producer>,
    /// Ordered by offset and not by time, so that all replicas forget the same producer.
    by_last_offset: BTreeMap<i64, ProducerId>,
}

impl Producers {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn contains(&self, producer: ProducerId) -> bool {
        self.by_id.contains_key(&producer)
    }

    pub fn iter(&self) -> impl Iterator<Item = KnownProducer> {
        self.by_id.iter().filter_map(|(&id, Producer { epoch, batches, .. })| {
            let &StoredBatch { last_sequence, timestamp, .. } = batches.last()?;
            Some(KnownProducer { id, epoch: *epoch, last_sequence, last_timestamp: timestamp })
        })
    }

    /// Decides on a client's batch. Returns the original if it is a duplicate.
    pub fn check(&self, batch: &BatchHeader) -> Result<Option<StoredBatch>> {
        let producer = batch.producer_id;
        // An unknown producer may just have been forgotten, so any sequence is accepted.
        let Some(known) = self.by_id.get(&producer) else { return Ok(None) };
        if batch.producer_epoch < known.epoch {
            let (found, current) = (batch.producer_epoch, known.epoch);
            return Err(LogError::StaleProducerEpoch { producer, found, current });
        }
        let recent = if batch.producer_epoch == known.epoch { &known.batches[..] } else { &[] };
        let sequences = (batch.base_sequence, batch.last_sequence());
        let original =
            recent.iter().find(|old| (old.first_sequence, old.last_sequence) == sequences);
        let expected =
            recent.last().and_then(|last| last.last_sequence.checked_add(1)).unwrap_or(0);
        if original.is_none() && batch.base_sequence != expected {
            let found = batch.base_sequence;
            return Err(LogError::OutOfOrderSequence { producer, found, expected });
        }
        Ok(original.copied())
    }

    /// Notes a batch that is in the log.
    pub fn record(&mut self, batch: &BatchHeader, now_ms: i64, max_producers: usize) {
        if !batch.has_producer_id() {
            return;
        }
        let known = self.remove(batch.producer_id);
        let same_epoch = known.filter(|known| known.epoch == batch.producer_epoch);
        let mut batches = same_epoch.map(|known| known.batches).unwrap_or_default();
        if batches.len() >= REMEMBERED_BATCHES {
            batches.remove(0);
        }
        batches.push(StoredBatch {
            first_sequence: batch.base_sequence,
            last_sequence: batch.last_sequence(),
            base_offset: batch.base_offset,
            last_offset: batch.last_offset(),
            timestamp: batch.max_timestamp,
        });
        let producer = Producer { epoch: batch.producer_epoch, last_seen_ms: now_ms, batches };
        self.insert(batch.producer_id, producer);
        while self.by_id.len() > max_producers
            && let Some((_, longest_silent)) = self.by_last_offset.pop_first()
        {
            self.by_id.remove(&longest_silent);
        }
    }

    pub fn expire(&mut self, now_ms: i64, expiration_ms: i64) {
        self.by_id.retain(|_, known| now_ms.saturating_sub(known.last_seen_ms) < expiration_ms);
        self.by_last_offset.retain(|_, id| self.by_id.contains_key(id));
    }

    pub fn any_wrote_from(&self, offset: i64) -> bool {
        self.by_last_offset.range(offset..).next().is_some()
    }

    /// Takes the producers that wrote at or above `end_offset` back to their state in `earlier`.
    /// The others stay as they are, so that nobody who has expired comes back.
    pub fn roll_back(&mut self, end_offset: i64, mut earlier: Producers) {
        for id in self.by_last_offset.split_off(&end_offset).into_values() {
            if let (Some(now), Some(mut then)) = (self.by_id.remove(&id), earlier.remove(id)) {
                then.batches.retain(|batch| batch.last_offset < end_offset);
                self.insert(id, Producer { last_seen_ms: now.last_seen_ms, ..then });
            }
        }
    }

    /// A producer with no batch is not kept.
    fn insert(&mut self, id: ProducerId, producer: Producer) {
        if let Some(last) = producer.batches.last() {
            self.by_last_offset.insert(last.last_offset, id);
            self.by_id.insert(id, producer);
        }
    }

    fn remove(&mut self, id: ProducerId) -> Option<Producer> {
        let producer = self.by_id.remove(&id)?;
        self.by_last_offset.remove(&producer.batches.last()?.last_offset);
        Some(producer)
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_u64(self.by_id.len() as u64);
        for (id, producer) in &self.by_id {
            out.put_i64(id.0);
            out.put_i16(producer.epoch);
            out.put_i64(producer.last_seen_ms);
            out.put_u64(producer.batches.len() as u64);
            for batch in &producer.batches {
                out.put_i32(batch.first_sequence);
                out.put_i32(batch.last_sequence);
                out.put_i64(batch.base_offset);
                out.put_i64(batch.last_offset);
                out.put_i64(batch.timestamp);
            }
        }
    }

    pub fn decode(input: &mut Bytes) -> Result<Self, Flaw> {
        let mut producers = Self::default();
        for _ in 0..input.try_get_u64()? {
            let id = ProducerId(input.try_get_i64()?);
            let (epoch, last_seen_ms) = (input.try_get_i16()?, input.try_get_i64()?);
            let mut batches = Vec::new();
            for _ in 0..input.try_get_u64()? {
                batches.push(StoredBatch {
                    first_sequence: input.try_get_i32()?,
                    last_sequence: input.try_get_i32()?,
                    base_offset: input.try_get_i64()?,
                    last_offset: input.try_get_i64()?,
                    timestamp: input.try_get_i64()?,
                });
            }
            producers.insert(id, Producer { epoch, last_seen_ms, batches });
        }
        Ok(producers)
    }
}
