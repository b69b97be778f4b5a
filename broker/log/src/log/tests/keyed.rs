//! What the tests of transactions and compaction share. A record is `key=value`, or `key=` for a
//! tombstone.

use std::collections::BTreeSet;

use klamm_wire::Serial;
use klamm_wire::batch::Marker;

use super::*;
use crate::{CompactionConfig, Progress};

pub const DELETE_RETENTION_MS: i64 = 1000;
pub const MEMORY: usize = 1 << 20;

/// About three batches to a segment, and each is closed a millisecond later.
pub fn compacted() -> LogConfig {
    let compaction = CompactionConfig {
        min_dirty_ratio: 0.0,
        delete_retention_ms: DELETE_RETENTION_MS,
        ..CompactionConfig::default()
    };
    LogConfig {
        compaction: Some(compaction),
        retention_ms: None,
        segment_ms: 0,
        ..small_segments()
    }
}

pub fn keyed(mut builder: BatchBuilder, records: &str) -> Vec<u8> {
    for (key, value) in records.split(' ').map(|record| record.split_once('=').unwrap()) {
        builder.push(7, Some(key.as_bytes()), (!value.is_empty()).then_some(value.as_bytes()), &[]);
    }
    builder.build().unwrap().to_vec()
}

pub fn in_transaction(producer: i64, epoch: i16, sequence: i32, records: &str) -> Vec<u8> {
    let builder =
        BatchBuilder::new(Compression::None).producer(ProducerId(producer), epoch, sequence);
    keyed(builder.transactional(), records)
}

pub fn marker(producer: i64, epoch: i16, serial: i64, is_commit: bool) -> Vec<u8> {
    let marker = Marker { is_commit, coordinator_epoch: 1, serial: Serial(serial) };
    marker.to_batch(ProducerId(producer), epoch, 7).unwrap().to_vec()
}

/// The records below the last stable offset, as a `read_committed` client filters them.
pub fn committed_records(log: &mut Log, max_bytes: usize) -> Vec<(i64, String)> {
    let (end, mut offset) = (log.advance_stable_offset(log.end_offset()), log.start_offset());
    let mut records = Vec::new();
    while offset < end {
        let mut plan = log.plan_read(offset, end, max_bytes, true).unwrap();
        log.include_aborts(&mut plan);
        let (bytes, mut aborting) = (plan.read().unwrap(), BTreeSet::new());
        let mut aborted = plan.aborted(&bytes).unwrap().into_iter().peekable();
        for batch in batches(&bytes).map(|batch| batch.unwrap()) {
            let header = batch.header();
            while let Some(begun) = aborted.next_if(|it| it.first_offset <= header.last_offset()) {
                aborting.insert(begun.producer);
            }
            if Marker::of(&batch).is_some_and(|marker| !marker.is_commit) {
                aborting.remove(&header.producer_id);
            }
            let is_aborted = header.is_transactional && aborting.contains(&header.producer_id);
            for record in batch.records(ALL).unwrap().iter().map(|record| record.unwrap()) {
                let text = |bytes: Option<&[u8]>| {
                    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
                };
                if !header.is_control && !is_aborted && record.offset >= offset {
                    records.push((
                        record.offset,
                        format!("{}={}", text(record.key), text(record.value)),
                    ));
                }
            }
            offset = header.next_offset();
        }
    }
    records
}

/// Returns whether a compaction was due.
pub fn try_compact(log: &mut Log, memory: usize, now_ms: i64) -> Result<bool> {
    let stable = log.advance_stable_offset(log.end_offset());
    log.sync(log.end_offset())?;
    let Some(mut job) = log.plan_compaction(stable, memory, now_ms) else { return Ok(false) };
    loop {
        match job.step()? {
            Progress::Working { .. } => {}
            Progress::SegmentFinished => {
                log.adopt_compacted(&mut job)?;
                log.sync(log.end_offset())?;
            }
            Progress::Done => return Ok(true),
        }
    }
}

/// Fetches at most so many times.
pub fn copy(from: &Log, to: &mut Log, fetches: usize) {
    to.note_clean_everywhere(from.clean_everywhere());
    for _ in 0..fetches {
        let bytes = from.plan_read(to.end_offset(), i64::MAX, 150, true).unwrap().read().unwrap();
        if bytes.is_empty() {
            return;
        }
        to.append_as_follower(&bytes, LeaderEpoch(i32::MAX), 0).unwrap();
    }
}

impl Rig {
    pub(super) fn write(&mut self, batches: &[&str]) {
        for records in batches {
            self.append(keyed(BatchBuilder::new(Compression::Lz4), records), 0).unwrap();
        }
    }

    pub(super) fn confirmed(&mut self, batch: Vec<u8>, serial: i64) -> Result<Appended> {
        self.log.append_confirmed(&batch, LeaderEpoch(0), Serial(serial), 0)
    }

    /// A whole transaction of one batch, in an epoch of its own.
    pub(super) fn transact(&mut self, producer: i64, epoch: i16, records: &str, is_commit: bool) {
        self.confirmed(in_transaction(producer, epoch, 0, records), epoch.into()).unwrap();
        self.append(marker(producer, epoch + 1, epoch.into(), is_commit), 0).unwrap();
    }

    pub(super) fn compact(&mut self, now_ms: i64) -> bool {
        try_compact(&mut self.log, MEMORY, now_ms).unwrap()
    }

    pub(super) fn committed(&mut self) -> String {
        let records = committed_records(&mut self.log, ALL);
        assert_eq!(committed_records(&mut self.log, 1), records);
        Vec::from_iter(records.iter().map(|(offset, text)| format!("{offset}:{text}"))).join(" ")
    }
}
