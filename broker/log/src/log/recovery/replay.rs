//! The parts of recovery that read batches.

use klamm_wire::batch::BatchHeader;

use super::survey::Survey;
use crate::aborts::{self, Aborts};
use crate::checkpoint::Offsets;
use crate::epochs::check_follows;
use crate::error::{Flaw, LogError, Result};
use crate::folder::{Name, in_memory};
use crate::index::Index;
use crate::log::Log;
use crate::scan::{Entry, LONG_READ_BYTES, Scanner};
use crate::segment::{Segment, Summary};
use crate::segment_header::SegmentHeader;

impl Log {
    /// A segment that the checkpoint vouches for, with its side files rebuilt if need be.
    pub(super) fn load_segment(&mut self, summary: Summary, marks: u64) -> Result<Segment> {
        let whole = summary.start..summary.end;
        let index = Index::load(&self.folder, summary.index_name(), marks)?
            .filter(|index| index.recent().iter().all(|mark| mark.is_inside(&whole)));
        match index {
            Some(index) if aborts::is_whole(&self.folder, &summary)? => {
                Ok(Segment::new(summary, index, None))
            }
            _ => self.rebuild(summary),
        }
    }

    /// A segment that compaction has put in the place of `old`. It was synced before that.
    pub(super) fn load_rewritten(&mut self, old: &Summary, len: u64) -> Result<Segment> {
        let damaged = |flaw| self.damaged(old.base_offset, old.base_offset, flaw);
        let (header, header_len) =
            SegmentHeader::read(&self.folder.open(old.name())?, len)?.map_err(damaged)?;
        if header.first_offset != old.start.offset {
            return Err(damaged(Flaw::Offset(header.first_offset)));
        }
        let mut summary = Summary::empty(old.base_offset, &header, header_len);
        (summary.end.position, summary.last_append_ms) = (len, old.last_append_ms);
        self.rebuild(summary)
    }

    fn rebuild(&mut self, summary: Summary) -> Result<Segment> {
        // A new file, so that a power loss cannot mix old marks with new ones.
        self.folder.remove_if_present(summary.index_name())?;
        let mut segment = Segment::empty(Summary { aborts: Aborts::NONE, ..summary }, None);
        let file = self.folder.open(summary.name())?;
        let mut producers = Segment::first_producers(&summary, &file)?;
        let mut scanner = Scanner::new(file, summary.start, summary.end.position).with_long_reads();
        while let Some(batch) = scanner.peek()? {
            let entry = Entry::new(batch, &scanner.checked(&batch)?);
            scanner.skip(&batch);
            segment.record(&self.folder, &batch, self.config.index_interval_bytes)?;
            let ended = producers.record(&entry, 0, self.config.max_producers);
            if let Some(ended) = ended.filter(|ended| ended.is_aborted) {
                aborts::push(&self.folder, &mut segment.summary, ended.transaction)?;
            }
        }
        segment.index.write_out(&self.folder)?;
        segment.index.shrink();
        segment.side_files().try_for_each(|name| self.folder.open(name)?.sync())?;
        self.recovery.rebuilt_indexes += 1;
        Ok(segment)
    }

    /// Takes in the batches beyond the log's end, up to the first flaw.
    /// A checkpoint that is left in `survey` is not trusted, but the batches must agree with it.
    /// Returns that flaw, with the base offset of its segment.
    pub(super) fn replay(&mut self, survey: &Survey, now_ms: i64) -> Result<Option<(i64, Flaw)>> {
        let from = self.segments.last().map_or(self.end_offset, |last| last.summary.base_offset);
        for (&base_offset, file) in survey.segments.range(from..) {
            match self.replay_segment(survey, base_offset, file.len, now_ms) {
                Err(LogError::Damaged { flaw, .. }) => return Ok(Some((base_offset, flaw))),
                other => other?,
            }
        }
        Ok(None)
    }

    fn replay_segment(
        &mut self,
        survey: &Survey,
        base_offset: i64,
        len: u64,
        now_ms: i64,
    ) -> Result<()> {
        let cut = survey.checkpoint.as_ref().filter(|_| survey.has_unfinished_cut());
        let limit = cut.map_or(i64::MAX, |cut| cut.offsets.recovery_point);
        let last = self.segments.last().map(|last| last.summary);
        let known_end = last.filter(|last| last.base_offset == base_offset).map(|last| last.end);
        let was_merged = last.is_some_and(|last| last.generation > 0)
            && known_end.is_none()
            && base_offset < self.end_offset;
        if self.end_offset >= limit
            || was_merged
            || known_end.is_some_and(|end| end.position == len)
        {
            return Ok(());
        }
        let mut scanner = match known_end {
            Some(end) => Scanner::new(self.folder.open(Name::Segment(base_offset))?, end, len),
            None => self.enter_segment(survey, base_offset, len)?,
        }
        .with_long_reads();
        while self.end_offset < limit
            && let Some(batch) = self.next_intact(survey, &mut scanner)?
        {
            self.record(&scanner.entry(batch)?, now_ms)?;
            // They could be any number. An outcome that is in the log stands, committed or not.
            self.ending.clear();
            self.recovery.scanned_bytes += batch.total_size() as u64;
            scanner.skip(&batch);
        }
        Ok(())
    }

    /// Adds a segment to the log, if it follows on and its header and first batch are intact.
    fn enter_segment(&mut self, survey: &Survey, base_offset: i64, len: u64) -> Result<Scanner> {
        let damaged = |flaw| self.damaged(base_offset, self.end_offset, flaw);
        if base_offset != self.end_offset {
            return Err(damaged(Flaw::Offset(base_offset)));
        }
        let file = self.folder.open(Name::Segment(base_offset))?;
        let (header, header_len) = SegmentHeader::read(&file, len)?.map_err(damaged)?;
        let summary = Summary::empty(base_offset, &header, header_len);
        let mut scanner = Scanner::new(file, summary.start, len);
        let first =
            self.next_intact(survey, &mut scanner)?.ok_or_else(|| damaged(Flaw::Truncated))?;
        if !(first.base_offset..=first.last_offset()).contains(&base_offset) {
            return Err(damaged(Flaw::Offset(first.base_offset)));
        }
        if first.base_offset < base_offset {
            // Only an empty log takes such a batch, so the start had moved up to here.
            self.retire_below(base_offset);
        }
        // The header also knows the producers whose batches are gone, and which have expired.
        self.producers = header.producers;
        self.push_segment(Segment::empty(summary, None))?;
        Ok(scanner)
    }

    fn next_intact(&self, survey: &Survey, scanner: &mut Scanner) -> Result<Option<BatchHeader>> {
        let Some(batch) = scanner.peek()? else { return Ok(None) };
        let knowing = survey.checkpoint.as_ref().filter(|checkpoint| {
            let Offsets { start, recovery_point, .. } = checkpoint.offsets;
            (start..recovery_point).contains(&batch.last_offset())
        });
        match knowing {
            Some(checkpoint) => scanner.servable(&batch, &checkpoint.epochs)?,
            None => scanner.checked(&batch)?,
        };
        check_follows(self.epochs.last(), batch.leader_epoch).map_err(|f| scanner.damaged(f))?;
        Ok(Some(batch))
    }

    /// Writes everything from `recovery_point` on once more.
    ///
    /// After a failed sync, Linux keeps the data readable but never writes it. Without this, the
    /// next sync would succeed and vouch for data that is only in memory.
    pub(super) fn write_back(&self, recovery_point: i64) -> Result<()> {
        // Nothing tells where the unsynced part begins, and the whole log is too much to write.
        if self.has_lost_checkpoint() {
            return Ok(());
        }
        for segment in &self.segments[self.segments_below(recovery_point)..] {
            let (file, summary) = (segment.open(&self.folder)?, &segment.summary);
            let is_new = summary.base_offset >= recovery_point;
            let from =
                if is_new { 0 } else { self.boundary_for(segment, recovery_point)?.position };
            for position in (from..summary.end.position).step_by(LONG_READ_BYTES) {
                let len = in_memory(summary.end.position - position).min(LONG_READ_BYTES);
                let bytes = file.read(position, len)?.ok_or_else(|| {
                    self.damaged(summary.base_offset, summary.base_offset, Flaw::Truncated)
                })?;
                file.write(position, &bytes)?;
            }
        }
        Ok(())
    }
}
