//! A log as a plain list of batches, and its comparison with the real one.

use klamm_wire::Serial;
use klamm_wire::batch::BatchHeader;
use rand::RngExt;

use super::super::*;
use super::Random;

#[derive(Clone, Debug)]
pub struct Entry {
    pub header: BatchHeader,
    pub bytes: Vec<u8>,
    pub timestamps: Vec<i64>,
}

#[derive(Clone, Debug, Default)]
pub struct Reference {
    /// Also those below the start, which producers and a crash can bring to light.
    pub entries: Vec<Entry>,
    pub start: i64,
    pub end: i64,
    /// What a crash cannot take back.
    pub durable_start: i64,
    pub durable_end: i64,
    /// Set by a truncation below the start, which cannot bring back all producer state.
    pub has_partial_producers: bool,
}

impl Reference {
    pub fn empty_at(offset: i64) -> Self {
        let (start, end) = (offset, offset);
        Self { start, end, durable_start: start, durable_end: end, ..Self::default() }
    }

    pub fn push(&mut self, entry: Entry) {
        self.end = entry.header.next_offset();
        self.entries.push(entry);
    }

    pub fn truncate_to(&mut self, offset: i64) {
        if offset < self.end {
            self.has_partial_producers |= offset < self.start;
            self.entries.retain(|entry| entry.header.last_offset() < offset);
            self.start = self.start.min(offset);
            self.end = self.live().last().map_or(self.start, |last| last.header.next_offset());
            (self.durable_start, self.durable_end) = (self.start, self.end);
        }
    }

    /// This reference as a crash may have left it, if `log` is such a remnant.
    pub fn remnant(&self, log: &Log) -> Option<Self> {
        let (start, end) = (log.start_offset(), log.end_offset());
        let mut remnant = Self { start, end, durable_start: self.durable_start, ..self.clone() };
        remnant.entries.retain(|entry| entry.header.last_offset() < end);
        let is_possible = (self.durable_start..=self.start).contains(&start)
            && (self.durable_end..=self.end).contains(&end);
        let bytes: Vec<_> = remnant.live().flat_map(|entry| entry.bytes.clone()).collect();
        (is_possible && bytes == read_all(log)).then_some(remnant)
    }

    pub fn live(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.header.last_offset() >= self.start)
    }

    /// A producer's batches, newest first.
    pub fn batches_of(&self, producer: i64) -> impl Iterator<Item = &BatchHeader> {
        let headers = self.entries.iter().rev().map(|entry| &entry.header);
        headers.filter(move |header| header.producer_id.0 == producer)
    }

    pub fn compare(&self, log: &Log, random: &mut Random) {
        assert_eq!((log.start_offset(), log.end_offset()), (self.start, self.end));
        assert!((self.start..=self.end).contains(&log.stored_high_watermark()));
        self.compare_epochs(log);
        self.compare_read(log, random);
        self.compare_searches(log, random);
        if !self.has_partial_producers {
            (0..super::PRODUCERS).for_each(|producer| self.compare_producer(log, producer));
        }
    }

    fn compare_epochs(&self, log: &Log) {
        let epochs = || self.live().map(|entry| entry.header.leader_epoch);
        let Some(last) = epochs().last() else { return };
        assert_eq!(log.last_epoch(), Some(last));
        for entry in self.live() {
            assert_eq!(log.epoch_at(entry.header.last_offset()), Some(entry.header.leader_epoch));
        }
        for asked in (0..=last.0 + 1).map(LeaderEpoch) {
            let next = self.live().find(|entry| entry.header.leader_epoch > asked);
            let end = next.map_or(self.end, |next| next.header.base_offset.max(self.start));
            assert_eq!(log.end_of_epoch(asked), (epochs().filter(|e| *e <= asked).last(), end));
        }
    }

    fn compare_read(&self, log: &Log, random: &mut Random) {
        let [offset, below] = [(); 2].map(|()| random.random_range(self.start..=self.end));
        let (max_bytes, at_least_one) = (random.random_range(0..600), random.random());
        let mut expected = Vec::new();
        for entry in self.live().filter(|e| (offset..below).contains(&e.header.last_offset())) {
            let is_owed = at_least_one && expected.is_empty();
            if expected.len() + entry.bytes.len() > max_bytes && !is_owed {
                break;
            }
            expected.extend(&entry.bytes);
        }
        let plan = log.plan_read(offset, below, max_bytes, at_least_one).unwrap();
        let read = plan.read().unwrap();
        assert!(plan.read_cached().is_none_or(|cached| cached == read));
        assert!(expected.starts_with(&read) && expected.is_empty() == read.is_empty());
        assert!(read.is_empty() || plan.estimated_bytes() > 0);
        if let Some(next) = base_offsets(&expected[read.len()..]).first() {
            let ends_segment = log.segments.iter().any(|one| one.summary.end.offset == *next);
            assert!(ends_segment, "the read stopped early, at {next}");
        }
    }

    fn compare_searches(&self, log: &Log, random: &mut Random) {
        let below = random.random_range(self.start..=self.end);
        let records: Vec<_> = (self.live())
            .flat_map(|entry| {
                let records = (entry.header.base_offset..).zip(&entry.timestamps);
                records.map(|(offset, timestamp)| (offset, *timestamp, entry.header.leader_epoch))
            })
            .filter(|record| (self.start..below).contains(&record.0))
            .collect();
        let max = records.iter().map(|record| record.1).max().unwrap_or(0);
        let wanted = max - random.random_range(-5..100);
        let plans = [log.plan_offset_for_timestamp(wanted, below), log.plan_max_timestamp(below)];
        for (plan, timestamp) in plans.into_iter().zip([wanted, max]) {
            let found = plan.unwrap().find().unwrap();
            let expected = records.iter().copied().find(|record| record.1 >= timestamp);
            assert_eq!(found.map(|f| (f.offset, f.timestamp, f.leader_epoch)), expected);
        }
    }

    fn compare_producer(&self, log: &Log, producer: i64) {
        let check = |header: &BatchHeader| {
            log.producers.check(&crate::scan::Entry::new(*header, &[]), Serial::NONE)
        };
        let Some(last) = self.batches_of(producer).next() else {
            let stranger = BatchHeader::parse(&produced(producer, 0, 999_999)).unwrap();
            return assert_eq!(check(&stranger).unwrap(), None);
        };
        let next = BatchHeader { base_sequence: last.last_sequence() + 1, ..*last };
        assert_eq!(check(&next).unwrap(), None);
        for (age, old) in self.batches_of(producer).take(7).enumerate() {
            let verdict = check(old).ok().map(|seen| seen.map(|s| s.base_offset));
            let is_remembered = age < 5 && old.producer_epoch == last.producer_epoch;
            assert_eq!(verdict, is_remembered.then_some(Some(old.base_offset)));
        }
    }
}
