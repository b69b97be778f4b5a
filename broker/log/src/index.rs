//! A segment's sparse index, by offset and by time at once.
//!
//! Only the newest marks are in memory. The rest are searched on disk.

use std::ops::Range;

use bytes::{Buf, BufMut};
use crc_fast::crc32_iscsi as crc32c;

use crate::error::Result;
use crate::folder::{File, Folder, Name, in_memory};
use crate::sealed::{self, seal};

const VERSION: u16 = 1;
const HEADER_BYTES: usize = sealed::OVERHEAD;
const MARK_BYTES: usize = 28;
/// How many marks are written at once, and stay in memory afterwards for readers at the log's end.
const RECENT_MARKS: usize = 64;

/// A boundary between two batches. All three fields only grow along a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    pub offset: i64,
    pub position: u64,
    /// The largest timestamp in the segment before this point.
    pub max_timestamp: i64,
}

impl Mark {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_i64(self.offset);
        out.put_u64(self.position);
        out.put_i64(self.max_timestamp);
    }

    pub fn decode(input: &mut impl Buf) -> Result<Self, bytes::TryGetError> {
        Ok(Self {
            offset: input.try_get_i64()?,
            position: input.try_get_u64()?,
            max_timestamp: input.try_get_i64()?,
        })
    }

    /// One that lies elsewhere is another segment's or is wrong, whatever its checksum says.
    pub fn is_inside(&self, Range { start, end }: &Range<Mark>) -> bool {
        (start.offset < self.offset && self.offset < end.offset)
            && (start.position < self.position && self.position < end.position)
    }

    fn from_entry(entry: &[u8]) -> Option<Self> {
        let (mut fields, crc) = entry.split_last_chunk()?;
        (crc32c(fields) == u32::from_be_bytes(*crc)).then(|| Self::decode(&mut fields).ok())?
    }
}

/// The length of an index file that holds `marks` marks.
pub(crate) fn file_len(marks: u64) -> u64 {
    marks.saturating_mul(MARK_BYTES as u64).saturating_add(HEADER_BYTES as u64)
}

pub(crate) fn check_header(file: &File) -> Result<bool> {
    file.has_header(VERSION)
}

#[derive(Clone, Debug)]
pub(crate) struct Index {
    name: Name,
    /// How many marks come before `recent`. They are all in the file.
    older: u64,
    recent: Vec<Mark>,
    /// How many of the last marks are not in the file yet.
    unwritten: usize,
}

impl Index {
    /// An index with no marks, which has no file.
    pub fn new(name: Name) -> Self {
        Self { name, older: 0, recent: Vec::new(), unwritten: 0 }
    }

    /// Adopts the first `len` marks of a file, unless the last of them are missing or damaged.
    pub fn load(folder: &Folder, name: Name, len: u64) -> Result<Option<Self>> {
        let mut index = Self::new(name);
        if len == 0 {
            return Ok(Some(index));
        }
        let Some(file) = folder.open_if_present(index.name)? else { return Ok(None) };
        let sampled = in_memory(len).min(RECENT_MARKS);
        index.older = len - sampled as u64;
        let entries = file.read(file_len(index.older), sampled * MARK_BYTES)?;
        let marks = entries.and_then(|all| all.chunks(MARK_BYTES).map(Mark::from_entry).collect());
        let (true, Some(marks)) = (check_header(&file)?, marks) else { return Ok(None) };
        index.recent = marks;
        index.shrink();
        Ok(Some(index))
    }

    pub fn len(&self) -> u64 {
        self.older + self.recent.len() as u64
    }

    /// The newest marks: at least the last, if there is one.
    pub fn recent(&self) -> &[Mark] {
        &self.recent
    }

    pub fn push(&mut self, folder: &Folder, mark: Mark) -> Result<()> {
        self.recent.push(mark);
        self.unwritten += 1;
        if self.unwritten >= RECENT_MARKS { self.write_out(folder) } else { Ok(()) }
    }

    pub fn write_out(&mut self, folder: &Folder) -> Result<()> {
        if self.unwritten == 0 {
            return Ok(());
        }
        let written = self.len() - self.unwritten as u64;
        let (file, position, mut bytes) = match written {
            0 => (folder.create_file(self.name)?, 0, seal(VERSION, &[]).to_vec()),
            _ => (folder.open(self.name)?, file_len(written), Vec::new()),
        };
        for mark in &self.recent[self.recent.len() - self.unwritten..] {
            let start = bytes.len();
            mark.encode(&mut bytes);
            bytes.put_u32(crc32c(&bytes[start..]));
        }
        file.write(position, &bytes)?;
        self.unwritten = 0;
        self.keep_in_memory(RECENT_MARKS);
        Ok(())
    }

    /// Frees all the memory that it can without writing.
    pub fn shrink(&mut self) {
        self.keep_in_memory(self.unwritten.max(1));
        self.recent.shrink_to_fit();
    }

    fn keep_in_memory(&mut self, marks: usize) {
        let excess = self.recent.len().saturating_sub(marks);
        self.recent.drain(..excess);
        self.older += excess as u64;
    }

    /// A cheap copy, for searching only, that ends with the last recent mark up to `offset`.
    pub fn up_to(&self, offset: i64) -> Self {
        let within = self.recent.partition_point(|mark| mark.offset <= offset);
        let skipped = within.saturating_sub(1);
        let recent = self.recent[skipped..within].to_vec();
        Self { name: self.name, older: self.older + skipped as u64, recent, unwritten: 0 }
    }

    /// The index without its marks from `cut` on. All marks must have been written out.
    pub fn truncated(&self, folder: &Folder, segment: Range<Mark>, cut: Mark) -> Result<Self> {
        let kept = segment.start..cut;
        let last = self.search(folder, segment, |mark| mark.is_inside(&kept))?;
        let (older, recent) = last.map_or((0, Vec::new()), |(number, mark)| (number, vec![mark]));
        Ok(Self { name: self.name, older, recent, unwritten: 0 })
    }

    /// The last intact mark that is `early_enough`, with its number.
    pub fn search(
        &self,
        folder: &Folder,
        segment: Range<Mark>,
        early_enough: impl Fn(&Mark) -> bool,
    ) -> Result<Option<(u64, Mark)>> {
        if let Some(last) = self.recent.partition_point(&early_enough).checked_sub(1) {
            return Ok(Some((self.older + last as u64, self.recent[last])));
        }
        let file = if self.older > 0 { folder.open_if_present(self.name)? } else { None };
        let Some(file) = file else { return Ok(None) };
        let (mut low, mut high, mut best) = (0, self.older, None);
        while low < high {
            let middle = low.midpoint(high);
            match last_intact(&file, &segment, low, middle)? {
                Some((number, mark)) if !early_enough(&mark) => high = number,
                found => (low, best) = (middle + 1, found.or(best)),
            }
        }
        Ok(best)
    }
}

/// Steps over damaged marks: they cost a longer scan, never a wrong answer.
fn last_intact(
    file: &File,
    segment: &Range<Mark>,
    first: u64,
    last: u64,
) -> Result<Option<(u64, Mark)>> {
    for number in (first..=last).rev() {
        let entry = file.read(file_len(number), MARK_BYTES)?;
        if let Some(mark) = entry.and_then(|entry| Mark::from_entry(&entry))
            && mark.is_inside(segment)
        {
            return Ok(Some((number, mark)));
        }
    }
    Ok(None)
}
