//! All that clients have been told about each partition. It must add up to one log.

use std::collections::BTreeMap;
use std::fmt;

use klamm_wire::batch::{self, BatchHeader};
use klamm_wire::messages::fetch::PartitionData;
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId, ProducerId};

#[derive(Default)]
pub struct Ledger(BTreeMap<PartitionId, History>);

/// One partition's committed batches, as far as anyone has seen them.
#[derive(Default)]
pub struct History {
    pub name: String,
    /// Whether retention may move its start.
    pub expires: bool,
    /// Whether its replicas may differ, so that only their offsets can be compared here.
    pub is_compacted: bool,
    batches: BTreeMap<i64, Sighting>,
    /// The offset of each idempotent batch, by its producer and first sequence number.
    sequences: BTreeMap<(ProducerId, i32), i64>,
    high_watermarks: BTreeMap<LeaderEpoch, i64>,
}

struct Sighting {
    content: Content,
    /// An acknowledgement does not name it.
    epoch: Option<LeaderEpoch>,
    witness: Witness,
}

/// The checksum covers the records, and nothing that a leader fills in.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Content {
    crc: u32,
    count: i64,
    producer: ProducerId,
    sequence: i32,
}

#[derive(Clone, Copy)]
enum Witness {
    AcknowledgedBy(NodeId),
    ReadFrom(NodeId),
}

/// The high watermarks that had been announced at one time, by leader epoch.
pub struct Floor(BTreeMap<LeaderEpoch, i64>);

impl Ledger {
    pub fn track(&mut self, id: PartitionId, name: String, expires: bool, is_compacted: bool) {
        self.0.insert(id, History { name, expires, is_compacted, ..History::default() });
    }

    pub fn tracked(&self) -> Vec<PartitionId> {
        self.0.keys().copied().collect()
    }

    pub fn of(&mut self, id: PartitionId) -> &mut History {
        self.0.get_mut(&id).expect("the partition is tracked")
    }
}

impl History {
    /// The offset after the last batch that is known to be committed.
    pub fn end(&self) -> i64 {
        let last = self.batches.last_key_value().map(|(base, it)| base + it.content.count);
        self.high_watermarks.values().copied().chain(last).max().unwrap_or(0)
    }

    pub fn acknowledged(
        &mut self,
        node: NodeId,
        sent: &BatchHeader,
        offset: i64,
    ) -> Result<(), String> {
        let witness = Witness::AcknowledgedBy(node);
        self.add(offset, Sighting { content: sent.into(), epoch: None, witness })
    }

    /// Checks a consumer's fetch at `offset`, and returns where the next one starts.
    ///
    /// `epoch` is the leader epoch that the request named.
    pub fn fetched(
        &mut self,
        node: NodeId,
        (offset, epoch): (i64, LeaderEpoch),
        data: &PartitionData,
    ) -> Result<i64, String> {
        let (name, start, limit) = (self.name.clone(), data.log_start_offset, data.high_watermark);
        let fault = |what: String| format!("{name}: broker {node} {what}");
        if start > 0 && !self.expires {
            return Err(fault(format!("has lost all before offset {start}")));
        }
        if data.error_code == ErrorCode::OFFSET_OUT_OF_RANGE {
            return Ok(offset.max(start));
        }
        if !data.error_code.is_ok() {
            return Ok(offset);
        }
        let mut next = offset;
        for batch in batch::batches(data.records.as_deref().unwrap_or_default()) {
            let batch = batch.and_then(|it| it.verify_crc().map(|()| it));
            let header = *batch.map_err(|e| fault(format!("served a bad batch: {e}")))?.header();
            let (first, last) = (header.base_offset, header.last_offset());
            // A consumer is spared the empty batches that an answer would begin with.
            if self.is_compacted && next == offset {
                next = next.max(first);
            }
            if !(first..=last).contains(&next) || (first < next && next != offset) {
                return Err(fault(format!("served offsets {first} to {last} in place of {next}")));
            }
            if last >= limit {
                return Err(fault(format!("served offset {last} at high watermark {limit}")));
            }
            let (epoch, witness) = (Some(header.leader_epoch), Witness::ReadFrom(node));
            if self.is_compacted {
                self.announce(header.leader_epoch, last + 1);
            } else {
                let mut content = Content::from(&header);
                // Their sequences start anew with each epoch, and may be given up.
                if header.is_transactional {
                    content.producer = ProducerId::NONE;
                }
                self.add(first, Sighting { content, epoch, witness })?;
            }
            next = last + 1;
        }
        if epoch != LeaderEpoch::NONE {
            self.announce(epoch, limit);
        }
        Ok(next)
    }

    pub fn floor(&self) -> Floor {
        Floor(self.high_watermarks.clone())
    }

    /// Checks a latest offset against what was known before it was asked for.
    ///
    /// Only earlier epochs count: a leader that is cut off cannot know of its successor's writes.
    pub fn latest(&mut self, floor: &Floor, epoch: LeaderEpoch, offset: i64) -> Result<(), String> {
        if let Some((old_epoch, old)) = floor.0.range(..=epoch).find(|(_, old)| **old > offset) {
            return Err(format!(
                "{}: the latest offset went back from {old} in epoch {old_epoch} to {offset} in \
                 epoch {epoch}",
                self.name
            ));
        }
        self.announce(epoch, offset);
        Ok(())
    }

    /// Once every replica has been read, no producer's sequence may have a hole.
    pub fn check_sequences(&self) -> Result<(), String> {
        let mut expected = BTreeMap::new();
        for (&(producer, sequence), offset) in &self.sequences {
            let next = expected.entry(producer).or_insert(0);
            if i64::from(sequence) != *next {
                return Err(format!("{}: producer {producer} lacks sequence {next}", self.name));
            }
            *next += self.batches[offset].content.count;
        }
        Ok(())
    }

    fn announce(&mut self, epoch: LeaderEpoch, high_watermark: i64) {
        let known = self.high_watermarks.entry(epoch).or_default();
        *known = high_watermark.max(*known);
    }

    fn add(&mut self, offset: i64, new: Sighting) -> Result<(), String> {
        let name = &self.name;
        let nearest = self.batches.range_mut(..offset + new.content.count).next_back();
        if let Some((&at, old)) = nearest.filter(|(at, old)| **at + old.content.count > offset) {
            let epochs_differ = old.epoch.zip(new.epoch).is_some_and(|(old, new)| old != new);
            if at != offset || old.content != new.content || epochs_differ {
                return Err(format!(
                    "{name}: two values for one offset: at {at} {old}, but at {offset} {new}"
                ));
            }
            old.epoch = old.epoch.or(new.epoch);
            return Ok(());
        }
        let Content { producer, sequence, .. } = new.content;
        if producer != ProducerId::NONE {
            let earlier = self.sequences.range((producer, 0)..=(producer, sequence)).next_back();
            let later = self.sequences.range((producer, sequence)..=(producer, i32::MAX)).next();
            let clash = earlier.filter(|it| *it.1 > offset).or(later.filter(|it| *it.1 < offset));
            if let Some((&(_, other), at)) = clash {
                let fault = if other == sequence { "stored twice" } else { "out of order" };
                let old = &self.batches[at];
                return Err(format!("{name}: {fault}: at {at} {old}, and at {offset} {new}"));
            }
            self.sequences.insert((producer, sequence), offset);
        }
        self.batches.insert(offset, new);
        Ok(())
    }
}

impl From<&BatchHeader> for Content {
    fn from(header: &BatchHeader) -> Self {
        Self {
            crc: header.crc,
            count: i64::from(header.last_offset_delta) + 1,
            producer: header.producer_id,
            sequence: header.base_sequence,
        }
    }
}

impl fmt::Display for Sighting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Content { crc, count, producer, sequence } = self.content;
        write!(f, "batch {crc:08x} ({count} records, producer {producer}, sequence {sequence}")?;
        if let Some(epoch) = self.epoch {
            write!(f, ", epoch {epoch}")?;
        }
        match self.witness {
            Witness::AcknowledgedBy(node) => write!(f, ") was acknowledged by broker {node}"),
            Witness::ReadFrom(node) => write!(f, ") was read from broker {node}"),
        }
    }
}
