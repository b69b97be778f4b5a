//! The log itself. Each submodule adds one group of its operations.

mod append;
mod compaction;
mod read;
mod recovery;
mod retention;
mod search;
mod sync;
#[cfg(test)]
mod tests;
mod transactions;
mod truncate;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use klamm_wire::LeaderEpoch;

pub use append::Appended;
pub use compaction::{Compaction, Progress};
pub use read::ReadPlan;
pub use recovery::{CheckpointState, Cut, Recovery};
pub use retention::{Deleted, RetentionOutlook};
pub use search::{SearchPlan, TimestampedOffset};
pub use sync::{SyncJob, SyncOutcome};

use crate::checkpoint::Offsets;
use crate::cleanliness::Cleanliness;
use crate::config::LogConfig;
use crate::epochs::Epochs;
use crate::error::{LogError, Result};
use crate::folder::{Folder, Name};
use crate::producers::{KnownProducer, Producers};
use crate::segment::Segment;

/// One partition's batches, in one directory.
///
/// The owner keeps it under a lock. Reads and syncs are planned under that lock and run outside it.
/// Dropping a log syncs nothing, and makes its outstanding plans fail with [`LogError::Raced`].
#[derive(Debug)]
pub struct Log {
    folder: Arc<Folder>,
    config: LogConfig,
    /// Contiguous, and each with a record at or above the start. So an empty log has none.
    segments: Vec<Segment>,
    /// Below the start. Their files stay until a checkpoint no longer names them.
    retired: Vec<Segment>,
    /// The files that compaction has replaced. They too stay until the next checkpoint.
    replaced: Vec<Name>,
    start_offset: i64,
    end_offset: i64,
    epochs: Epochs,
    producers: Producers,
    /// From the first record to the marker of each transaction whose marker is not committed yet.
    ending: VecDeque<Range<i64>>,
    cleanliness: Cleanliness,
    /// A segment that ends at or below this takes no more batches, since it is being compacted.
    closed_offset: i64,
    /// Counts truncations and the like, each of which ends a compaction.
    cuts: u64,
    synced_offset: i64,
    checkpointed: Offsets,
    /// Whether the directory and its parent have been synced since the log was opened.
    directory_synced: bool,
    /// A sync job holds a clone until it is finished or dropped.
    sync_token: Arc<()>,
    recovery: Recovery,
}

impl Log {
    pub fn config(&self) -> &LogConfig {
        &self.config
    }

    /// Applies from the next append or retention pass on.
    pub fn set_config(&mut self, config: LogConfig) {
        self.config = config;
    }

    /// The first offset that can be read. It may lie inside a batch.
    pub fn start_offset(&self) -> i64 {
        self.start_offset
    }

    /// The offset that the next record gets.
    pub fn end_offset(&self) -> i64 {
        self.end_offset
    }

    /// The size of the batches in all segments.
    pub fn size_bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.summary.bytes()).sum()
    }

    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    pub fn knows_producer(&self, producer: klamm_wire::ProducerId) -> bool {
        self.producers.contains(producer)
    }

    /// By id.
    pub fn producers(&self) -> impl Iterator<Item = KnownProducer> {
        self.producers.iter()
    }

    pub fn producer_count(&self) -> usize {
        self.producers.len()
    }

    /// The epoch of the last batch, even if retention has deleted it.
    pub fn last_epoch(&self) -> Option<LeaderEpoch> {
        self.epochs.last()
    }

    /// The epoch of the record at `offset`, if the log has that record.
    pub fn epoch_at(&self, offset: i64) -> Option<LeaderEpoch> {
        self.epochs.at(offset).filter(|_| offset < self.end_offset)
    }

    /// The log's largest epoch up to `epoch`, and the offset where the next epoch starts,
    /// or the log's end if none follows (KIP-101, KIP-279).
    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> (Option<LeaderEpoch>, i64) {
        let (found, next_start) = self.epochs.end_of(epoch);
        (found, next_start.unwrap_or(self.end_offset))
    }

    /// True once a write or a sync has failed. Nothing works then until the log is opened again.
    pub fn is_poisoned(&self) -> bool {
        self.folder.check_usable().is_err()
    }

    /// Whether every segment is still in the directory at its full length. Blocks on the disk.
    pub fn has_its_files(&self) -> bool {
        self.folder.list().is_ok_and(|files| {
            self.segments.iter().all(|Segment { summary, .. }| {
                files.get(&summary.name()).is_some_and(|&len| len >= summary.end.position)
            })
        })
    }

    /// Closes files and frees index memory. The next append or read opens what it needs.
    ///
    /// A file with unsynced data stays open, since the kernel may forget a write error on a file
    /// that nobody has open.
    pub fn release_files(&mut self) {
        for segment in &mut self.segments {
            segment.index.shrink();
            if segment.summary.end.offset <= self.synced_offset {
                segment.file = None;
            }
        }
    }

    /// Whether it holds the file that appends go to.
    pub fn is_open(&self) -> bool {
        self.segments.last().is_some_and(|last| last.file.is_some())
    }

    /// How many files the log keeps open, apart from its plans and jobs.
    pub fn open_files(&self) -> usize {
        self.retired.iter().chain(&self.segments).filter(|segment| segment.file.is_some()).count()
    }

    /// How many segments end at or below `offset`: the index of the one that holds it.
    fn segments_below(&self, offset: i64) -> usize {
        self.segments.partition_point(|segment| segment.summary.end.offset <= offset)
    }

    fn out_of_range(&self, offset: i64) -> LogError {
        LogError::OffsetOutOfRange { offset, start: self.start_offset, end: self.end_offset }
    }

    fn check_no_sync_runs(&self) -> Result<()> {
        if Arc::strong_count(&self.sync_token) > 1 { Err(LogError::Busy) } else { Ok(()) }
    }
}
