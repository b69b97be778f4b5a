//! One file of batches, and the view of it that a reader takes out of the lock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use klamm_wire::batch::{BatchHeader, NO_TIMESTAMP};

use crate::aborts::Aborts;
use crate::error::{Flaw, LogError, Result};
use crate::folder::{File, Folder, Name};
use crate::index::{Index, Mark};
use crate::producers::Producers;
use crate::scan::Scanner;
use crate::segment_header::SegmentHeader;

/// All that the log needs to know of a segment without opening it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Summary {
    /// The log's end when the segment was made. It names the files.
    pub base_offset: i64,
    pub start: Mark,
    pub end: Mark,
    pub created_ms: i64,
    pub last_append_ms: i64,
    /// How often compaction has rewritten it.
    pub generation: u64,
    pub aborts: Aborts,
}

impl Summary {
    pub fn empty(base_offset: i64, header: &SegmentHeader, header_len: u64) -> Self {
        let start =
            Mark { offset: header.first_offset, position: header_len, max_timestamp: NO_TIMESTAMP };
        let (created_ms, generation, aborts) = (header.created_ms, header.generation, Aborts::NONE);
        let last_append_ms = created_ms;
        Self { base_offset, start, end: start, created_ms, last_append_ms, generation, aborts }
    }

    pub fn name(&self) -> Name {
        Name::Segment(self.base_offset)
    }

    pub fn index_name(&self) -> Name {
        Name::Index(self.base_offset, self.generation)
    }

    pub fn aborts_name(&self) -> Name {
        Name::Aborts(self.base_offset)
    }

    /// What its age is counted from.
    pub fn newest_ms(&self) -> i64 {
        match self.end.max_timestamp {
            timestamp @ 0.. => timestamp,
            _ => self.last_append_ms,
        }
    }

    /// The size of the batches, without the header.
    pub fn bytes(&self) -> u64 {
        self.end.position - self.start.position
    }
}

#[derive(Debug)]
pub(crate) struct Segment {
    pub summary: Summary,
    pub index: Index,
    /// Open while the segment takes appends or waits for a sync.
    pub file: Option<File>,
    /// Counts the cuts and the deletion, so that a reader can tell that it raced one.
    changes: Arc<AtomicU64>,
}

impl Segment {
    pub fn new(summary: Summary, index: Index, file: Option<File>) -> Self {
        Self { summary, index, file, changes: Arc::default() }
    }

    pub fn empty(summary: Summary, file: Option<File>) -> Self {
        Self::new(Summary { end: summary.start, ..summary }, Index::new(summary.index_name()), file)
    }

    /// The files that it has besides the batches'.
    pub fn side_files(&self) -> impl Iterator<Item = Name> {
        let index = (self.index.len() > 0).then(|| self.summary.index_name());
        index.into_iter().chain((self.summary.aborts.count > 0).then(|| self.summary.aborts_name()))
    }

    pub fn open(&self, folder: &Folder) -> Result<File> {
        self.file.clone().map_or_else(|| folder.open(self.summary.name()), Ok)
    }

    /// Takes note of the batch that follows the last one in the file.
    pub fn record(&mut self, folder: &Folder, batch: &BatchHeader, interval: u64) -> Result<()> {
        let boundary = self.summary.end;
        self.summary.end = boundary.after(batch);
        let last_mark = self.index.recent().last().unwrap_or(&self.summary.start);
        if boundary.position - last_mark.position >= interval.max(1) {
            self.index.push(folder, boundary)?;
        }
        Ok(())
    }

    /// Call before bytes that a view may cover change or go away.
    pub fn invalidate_views(&self) {
        self.changes.fetch_add(1, Ordering::SeqCst);
    }

    /// A view that finds its way with `index`: the segment's own, or a part of it.
    pub fn view(&self, folder: &Arc<Folder>, index: Index) -> SegmentView {
        SegmentView {
            summary: self.summary,
            folder: folder.clone(),
            index,
            file: self.file.clone(),
            changes: self.changes.clone(),
            changes_seen: self.changes.load(Ordering::SeqCst),
        }
    }

    /// The state of the producers before the first batch.
    pub fn first_producers(summary: &Summary, file: &File) -> Result<Producers> {
        let header = SegmentHeader::read(file, summary.start.position)?;
        header.map(|(header, _)| header.producers).map_err(|flaw| LogError::Damaged {
            path: file.path().to_owned(),
            offset: summary.base_offset,
            flaw,
        })
    }

    /// Guesses where an offset lies, from the nearest marks in memory.
    pub fn estimate_position(&self, offset: i64) -> u64 {
        let (before, after) = self.marks_around(offset);
        let covered = u128::from(offset.clamp(before.offset, after.offset).abs_diff(before.offset));
        let span = u128::from(after.offset.abs_diff(before.offset)).max(1);
        let bytes = u128::from(after.position - before.position) * covered / span;
        u64::try_from(bytes).map_or(after.position, |bytes| before.position + bytes)
    }

    /// The nearest boundaries in memory below `offset`, and at or above it.
    pub fn marks_around(&self, offset: i64) -> (Mark, Mark) {
        let recent = self.index.recent();
        let (below, rest) = recent.split_at(recent.partition_point(|mark| mark.offset < offset));
        (*below.last().unwrap_or(&self.summary.start), *rest.first().unwrap_or(&self.summary.end))
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        self.invalidate_views();
    }
}

/// A segment as it was when the view was taken. Later appends do not disturb it.
#[derive(Debug)]
pub(crate) struct SegmentView {
    pub summary: Summary,
    folder: Arc<Folder>,
    index: Index,
    file: Option<File>,
    changes: Arc<AtomicU64>,
    changes_seen: u64,
}

impl SegmentView {
    /// Scans from the last mark that is `early_enough`, and returns what `read` makes of it.
    pub fn scan<T>(
        &self,
        early_enough: impl Fn(&Mark) -> bool,
        read: impl FnOnce(Scanner) -> Result<T>,
    ) -> Result<T> {
        self.unless_raced(self.scanner(early_enough).and_then(read))
    }

    /// The scanner of [`Self::scan`], if it needs no file opened and no index read. Its reads fail
    /// unless they are cached.
    pub fn cached_scanner(&self, early_enough: impl Fn(&Mark) -> bool) -> Option<Scanner> {
        let (Summary { start, end, .. }, recent) = (self.summary, self.index.recent());
        let is_all_in_memory = self.index.len() == recent.len() as u64;
        let from = recent.iter().copied().rfind(early_enough).or(is_all_in_memory.then_some(start));
        Some(Scanner::between(self.file.as_ref()?.cached(), from?, end))
    }

    /// Call after the read: bytes read beside a cut may look damaged, or look fine and be new ones.
    pub fn unless_raced<T>(&self, result: Result<T>) -> Result<T> {
        if self.changes.load(Ordering::SeqCst) == self.changes_seen {
            result
        } else {
            Err(LogError::Raced)
        }
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    fn scanner(&self, early_enough: impl Fn(&Mark) -> bool) -> Result<Scanner> {
        let Summary { base_offset, start, end, .. } = self.summary;
        let name = self.summary.name();
        let file = match &self.file {
            Some(file) => file.clone(),
            None => self.folder.open_if_present(name)?.ok_or_else(|| LogError::Damaged {
                path: self.folder.path(name),
                offset: base_offset,
                flaw: Flaw::Missing,
            })?,
        };
        let from = self.index.search(&self.folder, start..end, early_enough)?;
        Ok(Scanner::between(file, from.map_or(start, |(_, mark)| mark), end))
    }
}
