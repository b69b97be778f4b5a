//! Making the log durable, outside its lock.

use std::sync::Arc;

use super::Log;
use crate::checkpoint::{Checkpoint, Offsets};
use crate::error::Result;
use crate::folder::{File, Folder, Name};
use crate::segment::Segment;

/// A sync that has been planned under the log's lock, to be run outside it.
///
/// Appends, reads and retention go on beside it. Another sync, a truncation and a reset fail with
/// [`crate::LogError::Busy`] until it is finished or dropped. Dropping it unrun is harmless.
#[derive(Debug)]
#[must_use]
pub struct SyncJob {
    folder: Arc<Folder>,
    /// A log that cannot sync hands out a job that fails, since no job would mean success.
    work: Result<Work>,
}

/// What [`SyncJob::run`] did, for [`Log::finish_sync`].
#[derive(Debug)]
#[must_use]
pub struct SyncOutcome(Result<Work>);

#[derive(Debug)]
pub(super) struct Work {
    /// Oldest first, each with its handle if the log had one open.
    files: Vec<(Name, Option<File>)>,
    sync_directory: bool,
    sync_parent: bool,
    end_offset: i64,
    checkpoint: Option<Checkpoint>,
    /// The base offsets of the segments to remove once the checkpoint is durable.
    retired: Vec<i64>,
    /// Their files, and those that compaction has replaced.
    obsolete: Vec<Name>,
    _token: Arc<()>,
}

impl Log {
    /// Everything below this offset survives a power loss.
    pub fn synced_offset(&self) -> i64 {
        self.synced_offset
    }

    /// Where the scan would begin if the log were opened now.
    pub fn recovery_point(&self) -> i64 {
        self.checkpointed.recovery_point
    }

    /// Where the log would start if it were opened now.
    pub fn stored_start_offset(&self) -> i64 {
        self.checkpointed.start
    }

    /// The high watermark in the last checkpoint, kept between the log's start and end.
    pub fn stored_high_watermark(&self) -> i64 {
        self.within_log(self.checkpointed.high_watermark)
    }

    /// Plans a sync of data and indexes, a checkpoint, and the removal of deleted segments' files.
    /// Returns `None` if the last checkpoint says all there is to say.
    pub fn begin_sync(&mut self, high_watermark: i64) -> Option<SyncJob> {
        let is_current =
            self.offsets(high_watermark) == self.checkpointed && self.replaced.is_empty();
        if is_current && !self.is_poisoned() {
            return None;
        }
        let work = self.check_can_sync().and_then(|()| {
            let mut work = self.data_and_index_work()?;
            work.checkpoint = Some(self.checkpoint(high_watermark));
            work.retired = self.retired.iter().map(|old| old.summary.base_offset).collect();
            let files = self.retired.iter().map(|old| &old.summary);
            let files = files.flat_map(|it| [it.aborts_name(), it.index_name(), it.name()]);
            work.obsolete = self.replaced.iter().copied().chain(files).collect();
            Ok(work)
        });
        Some(SyncJob { folder: self.folder.clone(), work })
    }

    /// Plans a sync of the batches alone, which is usually one system call.
    /// Returns `None` if they are all durable.
    pub fn begin_data_sync(&mut self) -> Option<SyncJob> {
        if self.synced_offset == self.end_offset && !self.is_poisoned() {
            return None;
        }
        let work = self.check_can_sync().map(|()| self.data_work());
        Some(SyncJob { folder: self.folder.clone(), work })
    }

    /// Takes in the outcome of this log's job, and returns its error if it failed.
    pub fn finish_sync(&mut self, outcome: SyncOutcome) -> Result<()> {
        let work = outcome.0?;
        self.synced_offset = work.end_offset;
        self.directory_synced = true;
        if let Some(checkpoint) = &work.checkpoint {
            self.checkpointed = checkpoint.offsets;
            self.replaced.clear();
        }
        self.retired.retain(|old| work.retired.binary_search(&old.summary.base_offset).is_err());
        let rolled = self.segments.len().saturating_sub(1);
        let synced = self.segments_below(self.synced_offset).min(rolled);
        let still_open = self.segments[..synced].iter_mut().rev();
        still_open.take_while(|old| old.file.is_some()).for_each(|old| old.file = None);
        Ok(())
    }

    /// All three steps of a full sync, for an owner that has nothing to do meanwhile.
    pub fn sync(&mut self, high_watermark: i64) -> Result<()> {
        self.begin_sync(high_watermark).map_or(Ok(()), |job| self.finish_sync(job.run()))
    }

    pub(super) fn check_can_sync(&self) -> Result<()> {
        self.folder.check_usable()?;
        self.check_no_sync_runs()
    }

    fn data_work(&self) -> Work {
        // Retired segments count: until the next checkpoint, recovery goes through them.
        let unsynced = (self.retired.iter())
            .filter(|old| old.summary.end.offset > self.synced_offset)
            .chain(&self.segments[self.segments_below(self.synced_offset)..]);
        let has_new_file =
            unsynced.clone().any(|new| new.summary.base_offset >= self.synced_offset);
        Work {
            files: unsynced.map(|segment| (segment.summary.name(), segment.file.clone())).collect(),
            sync_directory: has_new_file || !self.directory_synced,
            sync_parent: !self.directory_synced,
            end_offset: self.end_offset,
            checkpoint: None,
            retired: Vec::new(),
            obsolete: Vec::new(),
            _token: self.sync_token.clone(),
        }
    }

    pub(super) fn data_and_index_work(&mut self) -> Result<Work> {
        self.write_out_index()?;
        let mut work = self.data_work();
        let unchecked = &self.segments[self.segments_below(self.recovery_point())..];
        work.files.extend(unchecked.iter().flat_map(Segment::side_files).map(|name| (name, None)));
        Ok(work)
    }

    /// Only the last segment can have marks that are not in its index file.
    pub(super) fn write_out_index(&mut self) -> Result<()> {
        let Some(last) = self.segments.last_mut() else { return Ok(()) };
        self.folder.poison_on_error(last.index.write_out(&self.folder))
    }

    pub(super) fn checkpoint(&self, high_watermark: i64) -> Checkpoint {
        Checkpoint {
            offsets: self.offsets(high_watermark),
            segments: self.segments.iter().map(|one| (one.summary, one.index.len())).collect(),
            epochs: self.epochs.clone(),
            producers: self.producers.clone(),
        }
    }

    fn offsets(&self, high_watermark: i64) -> Offsets {
        Offsets {
            start: self.start_offset,
            high_watermark: self.within_log(high_watermark),
            recovery_point: self.end_offset,
            cleanliness: self.cleanliness,
        }
    }

    fn within_log(&self, offset: i64) -> i64 {
        offset.min(self.end_offset).max(self.start_offset)
    }
}

impl SyncJob {
    /// Blocks on the disk. A failure poisons the log at once.
    pub fn run(self) -> SyncOutcome {
        SyncOutcome(self.work.and_then(|work| {
            self.folder.check_usable()?;
            self.folder.poison_on_error(work.run(&self.folder)).map(|()| work)
        }))
    }
}

impl Work {
    pub(super) fn run(&self, folder: &Folder) -> Result<()> {
        for (name, file) in &self.files {
            file.clone().map_or_else(|| folder.open(*name), Ok)?.sync()?;
        }
        if self.sync_directory {
            folder.sync()?;
        }
        if self.sync_parent {
            folder.sync_parent()?;
        }
        if let Some(checkpoint) = &self.checkpoint {
            folder.write_atomically(Name::Checkpoint, &checkpoint.encode())?;
        }
        if !self.obsolete.is_empty() {
            folder.create_file(Name::Trimmed)?;
            self.obsolete.iter().try_for_each(|name| folder.remove_if_present(*name))?;
            folder.sync()?;
        }
        Ok(())
    }
}
