//! Taking records off the log's end, atomically.

use std::collections::BTreeSet;

use bytes::Bytes;

use super::Log;
use crate::aborts;
use crate::cleanliness::Cleanliness;
use crate::epochs::Epochs;
use crate::error::{Flaw, LogError, Result};
use crate::folder::Name;
use crate::index::{self, Mark};
use crate::producers::Producers;
use crate::scan::Scanner;
use crate::sealed::{seal, unseal};
use crate::segment::Segment;

const PRODUCERS_VERSION: u16 = 1;

impl Log {
    /// Removes the batch that holds `offset` and all later ones, so the log may end below `offset`.
    /// If nothing is left, it ends at its start, or at `offset` if that is lower.
    ///
    /// Blocks until the result is durable. A crash leaves the log as it was before or after.
    pub fn truncate_to(&mut self, offset: i64) -> Result<()> {
        self.folder.check_usable()?;
        if offset >= self.end_offset {
            return Ok(());
        }
        self.check_can_restart_at(offset)?;
        self.write_out_index()?;

        // Whatever can fail without poisoning the log comes before the first change.
        let holder = self.segments_below(offset);
        let (cut, earlier) = match self.segments.get(holder) {
            Some(segment) => {
                let cut = self.boundary_for(segment, offset)?;
                (Some(cut), self.producers_at(segment, cut.offset.min(offset), cut.position)?)
            }
            None => (None, self.producers.clone()),
        };
        let end_offset = cut.map_or(offset, |cut| cut.offset.min(offset));
        let mut kept = holder;
        if let (Some(segment), Some(cut)) = (self.segments.get_mut(holder), cut)
            && end_offset > segment.summary.base_offset.max(self.start_offset)
        {
            let aborts = aborts::below(&self.folder, &segment.summary, end_offset)?;
            let whole = segment.summary.start..segment.summary.end;
            segment.index = segment.index.truncated(&self.folder, whole, cut)?;
            segment.summary.aborts = aborts;
            segment.summary.end = cut;
            segment.invalidate_views();
            kept += 1;
        }
        self.segments.truncate(kept);
        self.producers.roll_back(end_offset, earlier);
        self.epochs.truncate_to(end_offset);
        self.ending.retain(|offsets| offsets.end <= end_offset);
        self.cleanliness.truncate_to(end_offset);
        self.start_offset = self.start_offset.min(offset);
        self.end_offset = end_offset.max(self.start_offset);
        self.settle()
    }

    /// Drops all records, epochs and producers, and starts again at `offset`.
    ///
    /// Blocks until the result is durable. A crash leaves the log as it was before or after.
    pub fn reset_to(&mut self, offset: i64) -> Result<()> {
        self.reset_with(offset, Producers::default())
    }

    /// What the log remembers of producers from the batches before its start. It may read the disk.
    ///
    /// A replica that starts there can learn this from no batch, and would store a retry twice.
    pub fn producers_before_start(&self) -> Result<Bytes> {
        let (mut producers, mut encoded) = (self.producers.clone(), Vec::new());
        if let Some(segment) = self.segments.first() {
            let first = self.boundary_for(segment, self.start_offset)?;
            let earlier = self.producers_at(segment, first.offset, first.position)?;
            producers.roll_back(first.offset, earlier);
        }
        producers.encode(&mut encoded);
        Ok(seal(PRODUCERS_VERSION, &encoded))
    }

    /// As [`Self::reset_to`], with the [`Self::producers_before_start`] of a log that starts there.
    pub fn inherit_start(&mut self, offset: i64, producers: Bytes) -> Result<()> {
        let payload = unseal(producers, PRODUCERS_VERSION).map_err(|_| Flaw::Malformed);
        let producers = payload.and_then(|(_, mut payload)| Producers::decode(&mut payload));
        self.reset_with(offset, producers.map_err(|flaw| LogError::InvalidBatch { offset, flaw })?)
    }

    fn reset_with(&mut self, offset: i64, producers: Producers) -> Result<()> {
        self.check_can_restart_at(offset)?;
        self.segments.clear();
        self.epochs = Epochs::default();
        self.producers = producers;
        self.ending.clear();
        self.cleanliness = Cleanliness::default();
        (self.start_offset, self.end_offset) = (offset, offset);
        self.settle()
    }

    fn check_can_restart_at(&self, offset: i64) -> Result<()> {
        self.check_can_sync()?;
        if offset < 0 { Err(self.out_of_range(offset)) } else { Ok(()) }
    }

    /// Where the batch that holds `offset` starts.
    pub(super) fn boundary_for(&self, segment: &Segment, offset: i64) -> Result<Mark> {
        segment.view(&self.folder, segment.index.up_to(offset)).scan(
            |mark| mark.offset <= offset,
            |mut scanner| scanner.seek(offset).map(|()| scanner.at()),
        )
    }

    /// Replays a segment up to `position`, unless no producer has written at or above `offset`.
    fn producers_at(&self, segment: &Segment, offset: i64, position: u64) -> Result<Producers> {
        if !self.producers.any_wrote_from(offset) {
            return Ok(Producers::default());
        }
        let (file, summary) = (segment.open(&self.folder)?, &segment.summary);
        let mut producers = Segment::first_producers(summary, &file)?;
        let mut scanner = Scanner::new(file, summary.start, position);
        while let Some(batch) = scanner.peek()? {
            let entry = scanner.entry(batch)?;
            producers.record(&entry, summary.last_append_ms, self.config.max_producers);
            scanner.skip(&batch);
        }
        Ok(producers)
    }

    /// Makes the directory hold exactly what the log holds in memory, durably.
    ///
    /// The new checkpoint is first stored under a name which tells recovery to finish the job.
    /// It takes its usual name only when the surplus is durably gone, so that no old checkpoint,
    /// mark or batch can come back beside the batches that are appended afterwards.
    pub(super) fn settle(&mut self) -> Result<()> {
        let settled = self.try_settle();
        self.folder.poison_on_error(settled)
    }

    fn try_settle(&mut self) -> Result<()> {
        self.retired.clear();
        self.replaced.clear();
        (self.cuts, self.closed_offset) = (self.cuts + 1, 0);
        self.data_and_index_work()?.run(&self.folder)?;
        let checkpoint = self.checkpoint(self.checkpointed.high_watermark);
        self.folder.write_atomically(Name::Cut, &checkpoint.encode())?;

        if checkpoint.first_base_offset() > 0 {
            self.folder.create_file(Name::Trimmed)?;
        }
        for name in self.surplus(self.folder.list()?.into_keys()) {
            self.folder.remove_if_present(name)?;
        }
        if let Some(last) = self.segments.last() {
            let file = last.open(&self.folder)?;
            file.set_len(last.summary.end.position)?;
            file.sync()?;
            if last.index.len() > 0 {
                let index_file = self.folder.open(last.summary.index_name())?;
                index_file.set_len(index::file_len(last.index.len()))?;
            }
            if let count @ 1.. = last.summary.aborts.count {
                self.folder.open(last.summary.aborts_name())?.set_len(aborts::file_len(count))?;
            }
        }
        self.folder.sync()?;

        self.folder.rename(Name::Cut, Name::Checkpoint)?;
        self.folder.sync()?;
        self.checkpointed = checkpoint.offsets;
        self.synced_offset = self.end_offset;
        self.directory_synced = true;
        self.release_files();
        Ok(())
    }

    /// The files of segments among `names` that are no part of the log.
    pub(super) fn surplus(&self, names: impl Iterator<Item = Name>) -> BTreeSet<Name> {
        let is_bookkeeping =
            |name: &Name| matches!(name, Name::Checkpoint | Name::Cut | Name::Trimmed);
        let mut surplus: BTreeSet<_> = names.filter(|name| !is_bookkeeping(name)).collect();
        for segment in &self.segments {
            for name in segment.side_files().chain([segment.summary.name()]) {
                surplus.remove(&name);
            }
        }
        surplus
    }
}
