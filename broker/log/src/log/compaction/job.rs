//! One compaction, from learning the keys to the last rewritten segment.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::draft::Draft;
use super::sieve::{Decided, Sieve};
use crate::aborts;
use crate::cleanliness::Leftovers;
use crate::config::LogConfig;
use crate::epochs::Epochs;
use crate::error::{LogError, Result};
use crate::folder::{File, Folder, Name};
use crate::log::Log;
use crate::scan::Scanner;
use crate::segment::{Segment, SegmentView, Summary};

/// About how much one step reads.
const STEP_BYTES: usize = 1 << 20;

/// A compaction that has been planned under the log's lock, to be run outside it.
///
/// After an error the log is as it was, but for the segments that it has adopted.
#[derive(Debug)]
#[must_use]
pub struct Compaction {
    folder: Arc<Folder>,
    config: LogConfig,
    epochs: Epochs,
    start_offset: i64,
    cuts: u64,
    /// Those that have not been replaced yet.
    sources: Vec<SegmentView>,
    aborts: Vec<SegmentView>,
    sieve: Sieve,
    phase: Phase,
    /// Open, so that its blocks are freed here and not by the rename under the log's lock.
    replaced: Option<File>,
    /// What the log does not own yet.
    litter: Vec<Name>,
}

#[derive(Debug)]
enum Phase {
    Learning,
    /// Between two drafts.
    Choosing,
    /// Each with the number of its sources.
    Writing(Box<Draft>, usize),
    Finished(Box<Segment>, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Working {
        written_bytes: usize,
    },
    /// The job waits for [`Log::adopt_compacted`].
    SegmentFinished,
    Done,
}

impl Compaction {
    pub(super) fn new(
        log: &Log,
        sources: Vec<SegmentView>,
        aborts: Vec<SegmentView>,
        sieve: Sieve,
    ) -> Self {
        Self {
            folder: log.folder.clone(),
            config: log.config.clone(),
            epochs: log.epochs.clone(),
            start_offset: log.start_offset,
            cuts: log.cuts,
            sources,
            aborts,
            sieve,
            phase: Phase::Learning,
            replaced: None,
            litter: Vec::new(),
        }
    }

    /// Blocks on the disk. [`LogError::Raced`] means that retention or a truncation came first.
    pub fn step(&mut self) -> Result<Progress> {
        match std::mem::replace(&mut self.phase, Phase::Choosing) {
            Phase::Learning => self.learn(),
            Phase::Choosing => self.begin_draft(),
            Phase::Writing(draft, sources) => self.write(draft, sources),
            finished @ Phase::Finished(..) => {
                self.phase = finished;
                Ok(Progress::SegmentFinished)
            }
        }
    }

    /// Frees the disk of a job that will not go on. Opening the log would do that too.
    pub fn abandon(self) {
        for name in &self.litter {
            _ = self.folder.remove_if_present(*name);
        }
    }

    pub(super) fn take_finished(&mut self, cuts: u64) -> Result<Segment> {
        match std::mem::replace(&mut self.phase, Phase::Choosing) {
            Phase::Finished(segment, sources) if cuts == self.cuts => {
                self.sources.drain(..sources).try_for_each(|it| it.unless_raced(Ok(())))?;
                self.litter.clear();
                Ok(*segment)
            }
            _ => Err(LogError::Raced),
        }
    }

    /// The log's new clean offset and what is left below it, once every source has been replaced.
    pub(super) fn outcome(&self) -> Option<(i64, Leftovers)> {
        self.sources.is_empty().then_some((self.sieve.keys.end_offset, self.sieve.leftovers))
    }

    fn learn(&mut self) -> Result<Progress> {
        let batches = self.read_from(self.sieve.keys.end_offset)?;
        if !batches.is_empty() && batches.iter().all(|batch| self.sieve.learn(batch)) {
            self.phase = Phase::Learning;
        } else {
            self.sources.retain(|view| view.summary.base_offset < self.sieve.keys.end_offset);
        }
        Ok(Progress::Working { written_bytes: 0 })
    }

    fn begin_draft(&mut self) -> Result<Progress> {
        self.replaced = None;
        let Some(first) = self.sources.first() else { return Ok(Progress::Done) };
        let mut bytes = 0;
        let merged = self.sources.iter().take_while(|next| {
            bytes += next.summary.bytes();
            bytes <= self.config.segment_bytes && self.may_share_fate(&first.summary, &next.summary)
        });
        let sources = merged.count().max(1);
        let replaced = first.unless_raced(self.folder.open(first.summary.name()))?;
        let draft = Draft::begin(&self.folder, first, &replaced, self.config.index_interval_bytes)?;
        (self.replaced, self.litter) = (Some(replaced), vec![Name::Draft, draft.index_name()]);
        self.phase = Phase::Writing(Box::new(draft), sources);
        Ok(Progress::Working { written_bytes: 0 })
    }

    /// Retention goes by a segment's newest record. If each compaction added newer ones to the
    /// oldest segment, that would never expire.
    fn may_share_fate(&self, first: &Summary, next: &Summary) -> bool {
        let span = next.last_append_ms.saturating_sub(first.created_ms);
        self.config.retention_ms.is_none_or(|retention| span <= retention / 4)
    }

    fn write(&mut self, mut draft: Box<Draft>, sources: usize) -> Result<Progress> {
        let last = self.sources[sources - 1].summary;
        if draft.next_offset() >= last.end.offset {
            self.phase = Phase::Finished(Box::new(draft.finish(last.last_append_ms)?), sources);
            return Ok(Progress::SegmentFinished);
        }
        let (batches, mut written) = (self.read_from(draft.next_offset())?, 0);
        for batch in &batches {
            match self.sieve.sift(batch) {
                Some(left) => draft.keep(&left).map(|()| written += left.len())?,
                None => draft.skip(&batch.header)?,
            }
        }
        draft.write_out()?;
        self.phase = Phase::Writing(draft, sources);
        Ok(Progress::Working { written_bytes: written })
    }

    /// Some batches of one source, from the one that holds `offset`.
    fn read_from(&self, offset: i64) -> Result<Vec<Decided>> {
        let source = self.sources.iter().find(|view| offset < view.summary.end.offset);
        let Some(source) = source else { return Ok(Vec::new()) };
        let mut batches = source.scan(|mark| mark.offset <= offset, |it| self.scan(it, offset))?;
        let (Some(first), Some(last)) = (batches.first(), batches.last()) else {
            return Ok(batches);
        };
        let offsets = first.header.base_offset..last.header.next_offset();
        // Earlier sources, which may have been replaced, have no marker for these.
        let aborted = aborts::overlapping(&self.aborts, &offsets)?;
        let aborted =
            BTreeMap::from_iter(aborted.iter().map(|it| ((it.producer, it.marker_offset), it)));
        for Decided { header, is_aborted, .. } in &mut batches {
            let next = aborted.range((header.producer_id, header.last_offset())..).next();
            *is_aborted = next.is_some_and(|(_, transaction)| transaction.holds(header));
        }
        Ok(batches)
    }

    fn scan(&self, scanner: Scanner, offset: i64) -> Result<Vec<Decided>> {
        let (mut scanner, mut batches, mut len) = (scanner.with_long_reads(), Vec::new(), 0);
        scanner.seek(offset)?;
        while len < STEP_BYTES
            && let Some(header) = scanner.peek()?
        {
            let bytes = match header.last_offset() >= self.start_offset {
                true => scanner.servable(&header, &self.epochs)?,
                false => scanner.checked(&header)?,
            };
            scanner.skip(&header);
            len += bytes.len();
            batches.push(Decided { header, bytes, is_aborted: false });
        }
        Ok(batches)
    }
}
