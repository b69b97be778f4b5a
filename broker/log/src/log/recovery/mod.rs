//! Opening a log, whatever happened to it.

mod replay;
mod survey;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use super::Log;
use crate::checkpoint::{Checkpoint, Offsets};
use crate::cleanliness::Cleanliness;
use crate::config::LogConfig;
use crate::disk::Disk;
use crate::epochs::Epochs;
use crate::error::{Flaw, LogError, Result};
use crate::folder::{Folder, Name};
use crate::producers::Producers;
use survey::{SegmentFile, Survey};

/// What opening a log found and did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recovery {
    pub checkpoint: CheckpointState,
    /// The size of the batches that were read and kept. It is 0 after a full sync.
    pub scanned_bytes: u64,
    pub rebuilt_indexes: usize,
    pub cut: Option<Cut>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CheckpointState {
    Intact,
    /// There is none, as in a log that has never had a full sync.
    #[default]
    Absent,
    /// There was one. The high watermark is gone, and the start is that of the first segment.
    Lost(Flaw),
}

/// The end of the log that recovery removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cut {
    /// Where the log ends now.
    pub offset: i64,
    pub bytes: u64,
    pub flaw: Flaw,
    /// False for a torn tail. True if synced data was damaged, which only [`Log::salvage`] cuts.
    pub was_synced: bool,
}

impl Log {
    /// Opens the log in `dir`, or creates it, and cuts off a torn tail.
    ///
    /// Damage found below the recovery point is [`LogError::Damaged`], and nothing is cut.
    /// The first sync makes `dir` durable in its parent; the parent itself is the caller's to sync.
    pub fn open(
        disk: Arc<dyn Disk>,
        dir: impl Into<PathBuf>,
        config: LogConfig,
        now_ms: i64,
    ) -> Result<Self> {
        let folder = Folder::create(disk, dir.into())?;
        let mut survey = Survey::take(&folder)?;
        let mut log = Self::empty_at(survey.origin(), folder, config, &survey);
        if let Some(checkpoint) = survey.checkpoint.take() {
            log.adopt(checkpoint, &survey)?;
        }
        let is_complete = survey.has_unfinished_cut() && !log.has_lost_checkpoint();
        let flaw = if is_complete { None } else { log.replay(&survey, now_ms)? };
        if let Some((base_offset, flaw)) = flaw {
            // With no recovery point to go by, only the last segment's end passes for torn.
            let is_last = survey.segments.keys().next_back() == Some(&base_offset);
            if log.has_lost_checkpoint() && (!is_last || log.end_offset < base_offset) {
                return Err(log.damaged(base_offset, log.end_offset, flaw));
            }
            log.note_cut(&survey, flaw, false);
        }
        log.finish_recovery(&survey)?;
        Ok(log)
    }

    /// Opens a log that has damage below its recovery point: checks every batch, and cuts the log
    /// at the first bad one. That loses data, unless another replica has it.
    pub fn salvage(
        disk: Arc<dyn Disk>,
        dir: impl Into<PathBuf>,
        config: LogConfig,
        now_ms: i64,
    ) -> Result<Self> {
        let folder = Folder::create(disk, dir.into())?;
        let survey = Survey::take(&folder)?;
        for index in
            survey.listing.keys().filter(|name| matches!(name, Name::Index(..) | Name::Aborts(_)))
        {
            folder.remove_if_present(*index)?;
        }
        let mut log = Self::empty_at(survey.origin(), folder, config, &survey);
        let stored =
            survey.checkpoint.as_ref().map(|checkpoint| checkpoint.offsets).unwrap_or_default();
        let flaw = log.replay(&survey, now_ms)?.map(|(_, flaw)| flaw);
        let is_short = log.end_offset < stored.recovery_point;
        if let Some(flaw) = flaw.or(is_short.then_some(Flaw::Missing)) {
            log.note_cut(&survey, flaw, is_short || log.has_lost_checkpoint());
        }
        if let Some(checkpoint) = &survey.checkpoint
            && log.end_offset == stored.recovery_point
        {
            // It also knows what came before the first segment, of which there may be none.
            (log.epochs, log.producers) = (checkpoint.epochs.clone(), checkpoint.producers.clone());
        }
        if log.end_offset < stored.start {
            (log.end_offset, log.epochs) = (stored.start, Epochs::default());
        }
        log.retire_below(stored.start);
        log.checkpointed.high_watermark = stored.high_watermark;
        log.cleanliness = stored.cleanliness;
        log.cleanliness.clean_offset = stored.cleanliness.clean_offset.min(log.end_offset);
        log.write_back(stored.recovery_point)?;
        log.settle()?;
        log.report();
        Ok(log)
    }

    /// The high watermark in the checkpoint of a log that need not open, if that can be read.
    pub fn high_watermark_in(disk: Arc<dyn Disk>, dir: impl Into<PathBuf>) -> Option<i64> {
        let folder = Folder::create(disk, dir.into()).ok()?;
        let len = *folder.list().ok()?.get(&Name::Checkpoint)?;
        Some(Checkpoint::read(&folder, Name::Checkpoint, len).ok()?.ok()?.offsets.high_watermark)
    }

    pub fn recovery(&self) -> &Recovery {
        &self.recovery
    }

    fn empty_at(offset: i64, folder: Folder, config: LogConfig, survey: &Survey) -> Self {
        let cleanliness = Cleanliness::default();
        Self {
            folder: Arc::new(folder),
            config,
            segments: Vec::new(),
            retired: Vec::new(),
            replaced: Vec::new(),
            start_offset: offset,
            end_offset: offset,
            epochs: Epochs::default(),
            producers: Producers::default(),
            ending: VecDeque::new(),
            cleanliness,
            closed_offset: 0,
            cuts: 0,
            synced_offset: offset,
            checkpointed: Offsets {
                start: offset,
                high_watermark: offset,
                recovery_point: offset,
                cleanliness,
            },
            directory_synced: false,
            sync_token: Arc::default(),
            recovery: Recovery { checkpoint: survey.checkpoint_state, ..Recovery::default() },
        }
    }

    fn has_lost_checkpoint(&self) -> bool {
        matches!(self.recovery.checkpoint, CheckpointState::Lost(_))
    }

    /// Takes a checkpoint's word for everything below its recovery point, if the files bear it out.
    fn adopt(&mut self, checkpoint: Checkpoint, survey: &Survey) -> Result<()> {
        let Checkpoint { offsets, segments, epochs, producers } = checkpoint;
        for (summary, marks) in segments {
            let (base_offset, end) = (summary.base_offset, summary.end);
            // A compaction since the checkpoint has merged it into the one before.
            if end.offset <= self.end_offset {
                continue;
            }
            let segment = match survey.segments.get(&base_offset) {
                _ if base_offset != self.end_offset => Err(Flaw::Offset(base_offset)),
                None => Err(Flaw::Missing),
                Some(SegmentFile { flaw: Some(flaw), .. }) => Err(*flaw),
                Some(file) if file.generation != summary.generation => {
                    Ok(self.load_rewritten(&summary, file.len)?)
                }
                Some(file) if file.len < end.position => Err(Flaw::Truncated),
                Some(_) => Ok(self.load_segment(summary, marks)?),
            };
            let segment = segment.map_err(|flaw| self.damaged(base_offset, base_offset, flaw))?;
            self.end_offset = segment.summary.end.offset;
            self.segments.push(segment);
        }
        // A segment that was read anew ends where its batches do, not where the checkpoint says.
        if let Some(last) = self.segments.last()
            && self.end_offset != offsets.recovery_point
        {
            let is_short = self.end_offset < offsets.recovery_point;
            let flaw = if is_short { Flaw::Truncated } else { Flaw::Malformed };
            return Err(self.damaged(last.summary.base_offset, self.end_offset, flaw));
        }
        self.cleanliness = offsets.cleanliness;
        (self.start_offset, self.end_offset) = (offsets.start, offsets.recovery_point);
        (self.synced_offset, self.checkpointed) = (offsets.recovery_point, offsets);
        (self.epochs, self.producers) = (epochs, producers);
        Ok(())
    }

    fn damaged(&self, base_offset: i64, offset: i64, flaw: Flaw) -> LogError {
        let path = self.folder.path(Name::Segment(base_offset));
        LogError::Damaged { path, offset, flaw }
    }

    fn note_cut(&mut self, survey: &Survey, flaw: Flaw, was_synced: bool) {
        let (from, kept) = self.segments.last().map_or((self.end_offset, 0), |last| {
            (last.summary.base_offset, last.summary.end.position)
        });
        let found: u64 = survey.segments.range(from..).map(|(_, file)| file.len).sum();
        let bytes = found.saturating_sub(kept);
        self.recovery.cut = Some(Cut { offset: self.end_offset, bytes, flaw, was_synced });
    }

    fn finish_recovery(&mut self, survey: &Survey) -> Result<()> {
        self.write_back(self.recovery_point())?;
        let is_untidy = self.recovery.cut.is_some()
            || self.recovery.rebuilt_indexes > 0
            || self.has_lost_checkpoint()
            || survey.has_unfinished_cut()
            || !self.surplus(survey.listing.keys().copied()).is_empty();
        if is_untidy {
            self.settle()?;
        }
        self.report();
        Ok(())
    }

    fn report(&self) {
        let dir = self.folder.dir().display();
        if let CheckpointState::Lost(flaw) = self.recovery.checkpoint {
            tracing::warn!(%dir, %flaw, "replaced the log's checkpoint");
        }
        if let count @ 1.. = self.recovery.rebuilt_indexes {
            tracing::info!(%dir, count, "rebuilt indexes");
        }
        match self.recovery.cut {
            Some(Cut { offset, bytes, flaw, was_synced: true }) => {
                tracing::error!(%dir, offset, bytes, %flaw, "cut the log at damaged data");
            }
            Some(Cut { offset, bytes, flaw, was_synced: false }) => {
                tracing::warn!(%dir, offset, bytes, %flaw, "cut the log's torn tail");
            }
            None => {}
        }
    }
}
