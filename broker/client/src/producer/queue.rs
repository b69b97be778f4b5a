//! One partition's unacknowledged records. No I/O.
//!
//! One batch is out at a time, and a retry sends the same bytes again. That alone keeps the order,
//! and lets a leader, old or new, recognise a duplicate by its sequence.

use std::collections::VecDeque;

use bytes::Bytes;
use klamm_wire::ProducerId;
use klamm_wire::batch::{BatchBuilder, Compression, Header};
use tokio::time::Instant;

use crate::retry::Backoff;
use crate::{Error, ProducerRecord, Result};

pub(super) struct Queued {
    pub record: ProducerRecord,
    pub timestamp: i64,
    pub due: Instant,
    pub expires: Instant,
}

/// What all of a producer's batches have in common.
#[derive(Clone, Copy)]
pub(super) struct BatchFormat {
    pub compression: Compression,
    /// The id and epoch of an idempotent producer.
    pub identity: Option<(ProducerId, i16)>,
}

struct Batch {
    bytes: Bytes,
    /// How many of the queue's first records it holds.
    records: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Released {
    pub records: usize,
    pub bytes: usize,
}

pub(super) struct PartitionQueue {
    records: VecDeque<Queued>,
    batch: Option<Batch>,
    batch_bytes: usize,
    next_sequence: i32,
    in_flight: bool,
    backoff: Backoff,
    retry_at: Option<Instant>,
}

impl PartitionQueue {
    pub fn new(batch_bytes: usize) -> Self {
        Self {
            records: VecDeque::new(),
            batch: None,
            batch_bytes,
            next_sequence: 0,
            in_flight: false,
            backoff: Backoff::default(),
            retry_at: None,
        }
    }

    pub fn push(&mut self, record: Queued) {
        self.records.push_back(record);
    }

    /// When the oldest record is given up on. While it is in flight, the answer decides.
    pub fn expires(&self) -> Option<Instant> {
        self.records.front().filter(|_| !self.in_flight).map(|oldest| oldest.expires)
    }

    pub fn retry_at(&self) -> Option<Instant> {
        self.retry_at
    }

    pub fn is_ready(&self, now: Instant) -> bool {
        !self.in_flight && !self.records.is_empty() && self.retry_at.is_none_or(|at| at <= now)
    }

    /// The batch to send now. Follow with `acknowledged`, `failed` or `shrink`.
    pub fn send(&mut self, format: BatchFormat) -> Result<Bytes> {
        let batch = match self.batch.take() {
            Some(batch) => batch,
            None => self.build(format)?,
        };
        self.in_flight = true;
        self.retry_at = None;
        Ok(self.batch.insert(batch).bytes.clone())
    }

    /// When each record of the batch that is out was due.
    pub fn due_times(&self) -> impl Iterator<Item = Instant> {
        let records = self.batch.as_ref().map_or(0, |batch| batch.records);
        self.records.iter().take(records).map(|queued| queued.due)
    }

    pub fn acknowledged(&mut self) -> Released {
        let records = self.batch.take().map_or(0, |batch| batch.records);
        let bytes = self.records.drain(..records).map(|queued| queued.record.size()).sum();
        self.next_sequence = advance_sequence(self.next_sequence, records);
        self.in_flight = false;
        self.backoff.reset();
        Released { records, bytes }
    }

    /// The batch may or may not be in the log.
    pub fn failed(&mut self, now: Instant) {
        self.in_flight = false;
        self.retry_at = Some(now + self.backoff.next_pause());
    }

    /// The batch was refused as too large. Returns whether a smaller one is possible.
    pub fn shrink(&mut self) -> bool {
        let records = self.batch.take().map_or(0, |batch| batch.records);
        let bytes: usize =
            self.records.iter().take(records).map(|queued| queued.record.size()).sum();
        self.batch_bytes = bytes / 2;
        self.in_flight = false;
        records > 1
    }

    fn build(&self, format: BatchFormat) -> Result<Batch> {
        let mut size = 0;
        let fitting = self.records.iter().take_while(|queued| {
            size += queued.record.size();
            size <= self.batch_bytes
        });
        let records = fitting.count().max(1);
        let bytes = encode(self.records.iter().take(records), format, self.next_sequence)?;
        Ok(Batch { bytes, records })
    }
}

fn encode<'a>(
    records: impl Iterator<Item = &'a Queued>,
    format: BatchFormat,
    sequence: i32,
) -> Result<Bytes> {
    let mut builder = BatchBuilder::new(format.compression);
    if let Some((id, epoch)) = format.identity {
        builder = builder.producer(id, epoch, sequence);
    }
    for Queued { record, timestamp, .. } in records {
        let headers = record.headers.iter();
        let headers =
            headers.map(|(name, value)| Header { key: name.as_bytes(), value: value.as_deref() });
        builder.push(
            *timestamp,
            record.key.as_deref(),
            record.value.as_deref(),
            &Vec::from_iter(headers),
        );
    }
    builder.build().map_err(|error| Error::Invalid(format!("cannot build a batch: {error}")))
}

/// Sequences wrap from `i32::MAX` to 0.
fn advance_sequence(sequence: i32, records: usize) -> i32 {
    sequence.wrapping_add(i32::try_from(records).unwrap_or(i32::MAX)) & i32::MAX
}

#[cfg(test)]
mod tests {
    use klamm_wire::batch::BatchHeader;

    use super::*;

    const BATCH_BYTES: usize = 4096;
    const FORMAT: BatchFormat =
        BatchFormat { compression: Compression::None, identity: Some((ProducerId(7), 0)) };

    fn push(queue: &mut PartitionQueue, count: usize, bytes: usize) {
        for _ in 0..count {
            let record =
                ProducerRecord { value: Some(vec![0; bytes].into()), ..Default::default() };
            let now = Instant::now();
            queue.push(Queued { record, timestamp: 1, due: now, expires: now });
        }
    }

    /// The first and last sequence of the next batch.
    fn send(queue: &mut PartitionQueue) -> (i32, i32) {
        let header = BatchHeader::parse(&queue.send(FORMAT).unwrap()).unwrap();
        (header.base_sequence, header.last_sequence())
    }

    #[test]
    fn a_retry_sends_the_same_batch_though_more_records_have_come() {
        let (mut queue, now) = (PartitionQueue::new(BATCH_BYTES), Instant::now());
        push(&mut queue, 2, 10);
        let first = queue.send(FORMAT).unwrap();
        push(&mut queue, 3, 10);
        assert!(!queue.is_ready(now));

        queue.failed(now);
        assert!(!queue.is_ready(now) && queue.is_ready(queue.retry_at().unwrap()));
        assert_eq!(queue.send(FORMAT).unwrap(), first);
        assert_eq!(queue.acknowledged().records, 2);
        assert_eq!(send(&mut queue), (2, 4));
    }

    #[test]
    fn a_batch_that_is_too_large_is_halved_down_to_one_record() {
        let mut queue = PartitionQueue::new(BATCH_BYTES);
        push(&mut queue, 4, 100);
        assert_eq!(send(&mut queue), (0, 3));
        assert!(queue.shrink());
        assert_eq!(send(&mut queue), (0, 1));
        assert!(queue.shrink());
        assert_eq!(send(&mut queue), (0, 0));
        assert!(!queue.shrink());
    }

    #[test]
    fn a_record_larger_than_a_batch_goes_alone() {
        let mut queue = PartitionQueue::new(BATCH_BYTES);
        push(&mut queue, 2, BATCH_BYTES);
        assert_eq!(send(&mut queue), (0, 0));
    }

    #[test]
    fn a_record_in_flight_does_not_expire() {
        let mut queue = PartitionQueue::new(BATCH_BYTES);
        push(&mut queue, 1, 1);
        assert!(queue.expires().is_some());
        send(&mut queue);
        assert_eq!(queue.expires(), None);
    }

    #[test]
    fn sequences_wrap_to_zero() {
        assert_eq!(advance_sequence(i32::MAX, 1), 0);
        assert_eq!(advance_sequence(i32::MAX - 1, 5), 3);
    }
}
