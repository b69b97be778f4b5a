//! The segment that compaction writes.

use std::sync::Arc;

use klamm_wire::LeaderEpoch;
use klamm_wire::batch::{BatchHeader, filler};

use crate::error::{Flaw, LogError, Result};
use crate::folder::{File, Folder, Name};
use crate::scan::parse_header;
use crate::segment::{Segment, SegmentView, Summary};
use crate::segment_header::SegmentHeader;

#[derive(Debug)]
pub(super) struct Draft {
    folder: Arc<Folder>,
    file: File,
    segment: Segment,
    index_interval: u64,
    /// The end of the segment, which the file lacks.
    unwritten: Vec<u8>,
    /// The offsets after the segment's end that have lost their batches: the delta of the last.
    gap: Option<(i32, LeaderEpoch)>,
}

impl Draft {
    /// `replaced` is the file of `first`.
    pub fn begin(
        folder: &Arc<Folder>,
        first: &SegmentView,
        replaced: &File,
        index_interval: u64,
    ) -> Result<Self> {
        let old = &first.summary;
        let mut producers = first.unless_raced(Segment::first_producers(old, replaced))?;
        producers.close_transactions();
        let generation = old.generation.checked_add(1).ok_or_else(|| LogError::Damaged {
            path: replaced.path().to_owned(),
            offset: old.base_offset,
            flaw: Flaw::Malformed,
        })?;
        let header = SegmentHeader {
            first_offset: old.start.offset,
            created_ms: old.created_ms,
            generation,
            origin_was_synced: true,
            producers,
        };
        let unwritten = header.encode().to_vec();
        let summary = Summary::empty(old.base_offset, &header, unwritten.len() as u64);
        let (file, segment) = (folder.create_file(Name::Draft)?, Segment::empty(summary, None));
        Ok(Self { folder: folder.clone(), file, segment, index_interval, unwritten, gap: None })
    }

    pub fn index_name(&self) -> Name {
        self.segment.summary.index_name()
    }

    /// Where the next batch of the sources starts.
    pub fn next_offset(&self) -> i64 {
        self.segment.summary.end.offset + self.gap.map_or(0, |(delta, _)| i64::from(delta) + 1)
    }

    pub fn keep(&mut self, batch: &[u8]) -> Result<()> {
        self.fill_gap()?;
        let header = parse_header(batch).map_err(|flaw| self.invalid(flaw))?;
        self.unwritten.extend_from_slice(batch);
        self.segment.record(&self.folder, &header, self.index_interval)
    }

    /// A gap stays within one leader epoch, so that a copy of the log has the same history.
    pub fn skip(&mut self, batch: &BatchHeader) -> Result<()> {
        let joined = self.gap.filter(|(_, epoch)| *epoch == batch.leader_epoch);
        let joined = joined.and_then(|(delta, _)| delta.checked_add(batch.last_offset_delta));
        let joined = joined.and_then(|delta| delta.checked_add(1)).filter(|it| *it < i32::MAX);
        if joined.is_none() {
            self.fill_gap()?;
        }
        self.gap = Some((joined.unwrap_or(batch.last_offset_delta), batch.leader_epoch));
        Ok(())
    }

    pub fn write_out(&mut self) -> Result<()> {
        let position = self.segment.summary.end.position - self.unwritten.len() as u64;
        self.file.write(position, &std::mem::take(&mut self.unwritten))
    }

    /// Makes the files' contents durable.
    pub fn finish(mut self, last_append_ms: i64) -> Result<Segment> {
        self.fill_gap()?;
        self.write_out()?;
        self.file.sync()?;
        self.segment.index.write_out(&self.folder)?;
        self.segment.index.shrink();
        self.segment.side_files().try_for_each(|name| self.folder.open(name)?.sync())?;
        self.segment.summary.last_append_ms = last_append_ms;
        Ok(self.segment)
    }

    fn fill_gap(&mut self) -> Result<()> {
        let Some((delta, epoch)) = self.gap.take() else { return Ok(()) };
        let batch = filler(self.segment.summary.end.offset, delta, epoch)
            .map_err(|_| self.invalid(Flaw::Malformed))?;
        self.keep(&batch)
    }

    fn invalid(&self, flaw: Flaw) -> LogError {
        LogError::InvalidBatch { offset: self.segment.summary.end.offset, flaw }
    }
}
