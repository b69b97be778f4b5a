//! All that readers can get out of a log, and the rules that it obeys.

use std::collections::BTreeMap;

use klamm_log::{Log, LogError};
use klamm_wire::batch::{Batch, MAX_DECOMPRESSED_SIZE, batches};

use crate::batch::checksum::CRC_COVERS_FROM;

const SEARCHED_TIMESTAMPS: [i64; 3] = [0, 100, 250];
/// A few batches, so that reads start at many places in the index.
const READ_BYTES: usize = 250;

#[derive(Debug, PartialEq)]
struct Stored {
    bytes: Vec<u8>,
    /// The offset of the marker that aborts it.
    aborted_at: Option<i64>,
}

#[derive(Debug, PartialEq)]
pub struct Contents {
    start_offset: i64,
    pub end_offset: i64,
    /// By last offset, up to the first damage.
    batches: BTreeMap<i64, Stored>,
    /// Whether the reads met no damage.
    pub is_whole: bool,
    /// The offset that each search by time has found, and the search for the newest record.
    searches: Vec<Option<Option<i64>>>,
}

/// The only error that a read may give is damage.
fn unless_damaged<T>(result: Result<T, LogError>) -> Option<T> {
    match result {
        Err(LogError::Damaged { .. }) => None,
        other => Some(other.expect("a read fails only for damage")),
    }
}

impl Contents {
    pub fn of(log: &Log) -> Self {
        let (start_offset, end_offset) = (log.start_offset(), log.end_offset());
        assert!([0, start_offset, log.stored_high_watermark(), end_offset].is_sorted());
        let plans = SEARCHED_TIMESTAMPS.map(|it| log.plan_offset_for_timestamp(it, end_offset));
        let plans = plans.into_iter().chain([log.plan_max_timestamp(end_offset)]);
        let searches = plans.map(|plan| unless_damaged(plan.and_then(|plan| plan.find())));
        let searches = searches.map(|found| found.map(|found| found.map(|it| it.offset))).collect();
        let batches = BTreeMap::new();
        let mut contents = Self { start_offset, end_offset, batches, is_whole: false, searches };
        contents.is_whole = unless_damaged(contents.read(log)).is_some();
        contents
    }

    fn read(&mut self, log: &Log) -> Result<(), LogError> {
        let mut offset = self.start_offset;
        while offset < self.end_offset {
            let mut plan = log.plan_read(offset, self.end_offset, READ_BYTES, true)?;
            log.include_aborts(&mut plan);
            let bytes = plan.read()?;
            assert!(!bytes.is_empty(), "a consumer would wait at offset {offset} for ever");
            let (aborted, mut whole) = (plan.aborted(&bytes)?, batches(&bytes));
            for batch in whole.by_ref() {
                let batch = batch.expect("a log serves batches");
                batch.verify_crc().expect("a log serves no damaged batch");
                let header = batch.header();
                assert!((header.base_offset..header.next_offset()).contains(&offset), "a gap");
                assert_eq!(log.epoch_at(header.last_offset()), Some(header.leader_epoch));
                let aborted_at = aborted.iter().find(|it| it.holds(header));
                let aborted_at = aborted_at.map(|it| it.marker_offset);
                let bytes = batch.as_bytes().to_vec();
                self.batches.insert(header.last_offset(), Stored { bytes, aborted_at });
                offset = header.next_offset();
            }
            assert_eq!(whole.remainder(), [], "a log serves whole batches");
        }
        Ok(())
    }

    /// Damage may take batches away, but changes none, and commits none that was aborted.
    pub fn check_is_part_of(&self, written: &Self) {
        for (offset, found) in self.batches.range(written.start_offset..) {
            let original = written.batches.get(offset).expect("this batch was written");
            // No checksum covers the leader epoch, so only a checkpoint can vouch for it.
            assert_eq!(found.bytes[CRC_COVERS_FROM..], original.bytes[CRC_COVERS_FROM..]);
            let aborted_at = original.aborted_at.filter(|marker| *marker < self.end_offset);
            assert_eq!(found.aborted_at, aborted_at, "the batch that ends at {offset}");
        }
    }

    /// The index leads a search to the record that a walk through all of them finds.
    pub fn check_searches(&self) {
        if !self.is_whole {
            return;
        }
        let mut all = Vec::new();
        for stored in self.batches.values() {
            let records =
                Batch::parse(&stored.bytes).and_then(|it| it.records(MAX_DECOMPRESSED_SIZE));
            let records = records.expect("a batch that was written decompresses");
            all.extend(records.iter().flatten().map(|record| (record.offset, record.timestamp)));
        }
        all.retain(|(offset, _)| *offset >= self.start_offset);
        let newest = all.iter().map(|(_, timestamp)| *timestamp).max().unwrap_or(0);
        for (wanted, found) in SEARCHED_TIMESTAMPS.into_iter().chain([newest]).zip(&self.searches) {
            let first = all.iter().find(|(_, timestamp)| *timestamp >= wanted).map(|it| it.0);
            assert!(found.is_none_or(|it| it == first), "{wanted} is at {first:?}, not {found:?}");
        }
    }
}
