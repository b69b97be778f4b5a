//! One producer in one partition, and the rules for what it may write next.

use bytes::{Buf, BufMut, Bytes};
use klamm_wire::batch::{BatchHeader, Marker};
use klamm_wire::{ProducerId, Serial};

use crate::error::{Flaw, LogError, Result};
use crate::scan::Entry;

/// As many as a producer may have in flight.
const REMEMBERED_BATCHES: usize = 5;
const ABSENT: i64 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StoredBatch {
    pub first_sequence: i32,
    pub last_sequence: i32,
    pub base_offset: i64,
    pub last_offset: i64,
    pub timestamp: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StoredMarker {
    pub offset: i64,
    pub timestamp: i64,
    pub coordinator_epoch: i32,
    /// Of the last transaction that a coordinator has ended here.
    pub serial: Serial,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Producer {
    pub epoch: i16,
    pub last_seen_ms: i64,
    /// Oldest first, and all of `epoch`.
    pub batches: Vec<StoredBatch>,
    pub marker: Option<StoredMarker>,
    /// The first offset of its open transaction.
    pub open_since: Option<i64>,
}

impl Producer {
    /// Of its batches and its marker.
    pub fn last_offsets(&self) -> impl Iterator<Item = i64> {
        self.batches.iter().map(|it| it.last_offset).chain(self.marker.map(|it| it.offset))
    }

    fn check_epoch(&self, producer: ProducerId, found: i16) -> Result<()> {
        if found < self.epoch {
            return Err(LogError::StaleProducerEpoch { producer, found, current: self.epoch });
        }
        Ok(())
    }

    /// Returns the original if the batch is a duplicate.
    pub fn check_sequence(&self, batch: &BatchHeader) -> Result<Option<StoredBatch>> {
        self.check_epoch(batch.producer_id, batch.producer_epoch)?;
        // Offsets that a group's coordinator stages in the producer's name.
        if batch.base_sequence < 0 {
            return Ok(None);
        }
        let recent = if batch.producer_epoch == self.epoch { &self.batches[..] } else { &[] };
        let sequences = (batch.base_sequence, batch.last_sequence());
        let original =
            recent.iter().find(|old| (old.first_sequence, old.last_sequence) == sequences);
        let expected =
            recent.last().and_then(|last| last.last_sequence.checked_add(1)).unwrap_or(0);
        if original.is_none() && batch.base_sequence != expected {
            let (producer, found) = (batch.producer_id, batch.base_sequence);
            return Err(LogError::OutOfOrderSequence { producer, found, expected });
        }
        Ok(original.copied())
    }

    /// A write that comes after its marker would open a transaction that nobody ends (KIP-890).
    pub fn check_transaction(&self, id: ProducerId, epoch: i16, confirmed: Serial) -> Result<()> {
        self.check_epoch(id, epoch)?;
        if confirmed == Serial::NONE {
            let goes_on = self.open_since.is_some() && epoch == self.epoch;
            return if goes_on { Ok(()) } else { Err(LogError::Unconfirmed(id)) };
        }
        match self.marker {
            Some(last) if last.serial >= confirmed => Err(LogError::TransactionEnded(id)),
            _ => Ok(()),
        }
    }

    /// Returns the last marker if this one is no news. A copy that comes late must not end the
    /// next transaction.
    pub fn check_marker(&self, batch: &BatchHeader, marker: Marker) -> Result<Option<StoredBatch>> {
        let (producer, found) = (batch.producer_id, marker.coordinator_epoch);
        let is_numbered = marker.serial != Serial::NONE;
        match self.marker {
            Some(StoredMarker { offset, timestamp, serial, .. })
                if is_numbered && marker.serial <= serial =>
            {
                let (base_offset, last_offset) = (offset, offset);
                let (first_sequence, last_sequence) = (-1, -1);
                Ok(Some(StoredBatch {
                    first_sequence,
                    last_sequence,
                    base_offset,
                    last_offset,
                    timestamp,
                }))
            }
            Some(last) if !is_numbered && found < last.coordinator_epoch => {
                Err(LogError::StaleCoordinator { producer, found, current: last.coordinator_epoch })
            }
            _ => self.check_epoch(producer, batch.producer_epoch).map(|()| None),
        }
    }

    /// Returns the first offset of the transaction that the entry ends, if any.
    pub fn record(&mut self, Entry { header, marker }: &Entry, now_ms: i64) -> Option<i64> {
        if self.epoch != header.producer_epoch {
            self.batches.clear();
        }
        (self.epoch, self.last_seen_ms) = (header.producer_epoch, now_ms);
        if let Some(marker) = marker {
            self.marker = Some(StoredMarker {
                offset: header.last_offset(),
                timestamp: header.max_timestamp,
                coordinator_epoch: marker.coordinator_epoch,
                serial: self.marker.map_or(marker.serial, |last| last.serial.max(marker.serial)),
            });
            return self.open_since.take();
        }
        if header.is_transactional {
            self.open_since.get_or_insert(header.base_offset);
        }
        if self.batches.len() >= REMEMBERED_BATCHES {
            self.batches.remove(0);
        }
        self.batches.push(StoredBatch {
            first_sequence: header.base_sequence,
            last_sequence: header.last_sequence(),
            base_offset: header.base_offset,
            last_offset: header.last_offset(),
            timestamp: header.max_timestamp,
        });
        None
    }

    pub fn forget_from(&mut self, end_offset: i64) {
        self.batches.retain(|batch| batch.last_offset < end_offset);
        self.marker.take_if(|marker| marker.offset >= end_offset);
        self.open_since.take_if(|first| *first >= end_offset);
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_i16(self.epoch);
        out.put_i64(self.last_seen_ms);
        out.put_i64(self.open_since.unwrap_or(ABSENT));
        out.put_i64(self.marker.map_or(ABSENT, |marker| marker.offset));
        if let Some(marker) = self.marker {
            out.put_i64(marker.timestamp);
            out.put_i32(marker.coordinator_epoch);
            out.put_i64(marker.serial.0);
        }
        out.put_u64(self.batches.len() as u64);
        for batch in &self.batches {
            out.put_i32(batch.first_sequence);
            out.put_i32(batch.last_sequence);
            out.put_i64(batch.base_offset);
            out.put_i64(batch.last_offset);
            out.put_i64(batch.timestamp);
        }
    }

    pub fn decode(input: &mut Bytes) -> Result<Self, Flaw> {
        let (epoch, last_seen_ms) = (input.try_get_i16()?, input.try_get_i64()?);
        let open_since = Some(input.try_get_i64()?).filter(|first| *first != ABSENT);
        let marker = match input.try_get_i64()? {
            ABSENT => None,
            offset => Some(StoredMarker {
                offset,
                timestamp: input.try_get_i64()?,
                coordinator_epoch: input.try_get_i32()?,
                serial: Serial(input.try_get_i64()?),
            }),
        };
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
        Ok(Self { epoch, last_seen_ms, batches, marker, open_since })
    }
}
