//! The transactions whose abort markers are in one segment, in the order of those markers.
//!
//! They stay on disk, since an application may abort any number.

use std::ops::Range;

use bytes::{Buf, BufMut};
use crc_fast::crc32_iscsi as crc32c;
use klamm_wire::ProducerId;
use klamm_wire::batch::BatchHeader;

use crate::error::{Flaw, LogError, Result};
use crate::folder::{File, Folder, in_memory};
use crate::sealed::{self, seal};
use crate::segment::{SegmentView, Summary};

const VERSION: u16 = 1;
const ENTRY_BYTES: usize = 36;
const ENTRIES_PER_READ: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AbortedTransaction {
    pub producer: ProducerId,
    pub first_offset: i64,
    pub marker_offset: i64,
    /// No transaction that ends later began before this, which lets a search stop.
    pub(crate) later_ones_from: i64,
}

impl AbortedTransaction {
    pub fn holds(&self, batch: &BatchHeader) -> bool {
        batch.is_transactional
            && batch.producer_id == self.producer
            && (self.first_offset..self.marker_offset).contains(&batch.last_offset())
    }

    fn decode(entry: &[u8]) -> Option<Self> {
        let (mut fields, crc) = entry.split_last_chunk()?;
        (crc32c(fields) == u32::from_be_bytes(*crc)).then(|| Self {
            producer: ProducerId(fields.get_i64()),
            first_offset: fields.get_i64(),
            marker_offset: fields.get_i64(),
            later_ones_from: fields.get_i64(),
        })
    }
}

/// What the log knows of the file without opening it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Aborts {
    pub count: u64,
    /// None of them began before this.
    pub from: i64,
}

impl Aborts {
    pub const NONE: Self = Self { count: 0, from: i64::MAX };
}

pub(crate) fn file_len(count: u64) -> u64 {
    count.saturating_mul(ENTRY_BYTES as u64).saturating_add(sealed::OVERHEAD as u64)
}

pub(crate) fn check_header(file: &File) -> Result<bool> {
    file.has_header(VERSION)
}

/// Whether the file is there, with every entry that the summary counts.
pub(crate) fn is_whole(folder: &Folder, summary: &Summary) -> Result<bool> {
    if summary.aborts.count == 0 {
        return Ok(true);
    }
    let Some(file) = folder.open_if_present(summary.aborts_name())? else { return Ok(false) };
    if !check_header(&file)? {
        return Ok(false);
    }
    let (reader, per_read) = (Reader { file, summary }, 16 * ENTRIES_PER_READ);
    let mut firsts = (0..summary.aborts.count).step_by(in_memory(per_read));
    match firsts.try_for_each(|first| reader.read(first, per_read).map(drop)) {
        Err(LogError::Damaged { .. }) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

pub(crate) fn push(folder: &Folder, summary: &mut Summary, new: AbortedTransaction) -> Result<()> {
    let (file, position, mut bytes) = match summary.aborts.count {
        0 => (folder.create_file(summary.aborts_name())?, 0, seal(VERSION, &[]).to_vec()),
        count => (folder.open(summary.aborts_name())?, file_len(count), Vec::new()),
    };
    let start = bytes.len();
    for field in [new.producer.0, new.first_offset, new.marker_offset, new.later_ones_from] {
        bytes.put_i64(field);
    }
    bytes.put_u32(crc32c(&bytes[start..]));
    file.write(position, &bytes)?;
    summary.aborts.count += 1;
    summary.aborts.from = summary.aborts.from.min(new.first_offset);
    Ok(())
}

/// What is left of a segment's aborts without the markers from `offset` on.
pub(crate) fn below(folder: &Folder, summary: &Summary, offset: i64) -> Result<Aborts> {
    let count = match summary.aborts.count {
        0 => 0,
        _ => Reader::open(folder, summary)?.count_below(offset)?,
    };
    Ok(if count == 0 { Aborts::NONE } else { Aborts { count, ..summary.aborts } })
}

/// The aborted transactions that overlap `offsets`, of those that end in `views`.
pub(crate) fn overlapping(
    views: &[SegmentView],
    offsets: &Range<i64>,
) -> Result<Vec<AbortedTransaction>> {
    let mut found = Vec::new();
    let may_have_one = |Summary { aborts, end, .. }: &Summary| {
        aborts.from < offsets.end && end.offset > offsets.start
    };
    for view in views.iter().filter(|view| may_have_one(&view.summary)) {
        let reader = Reader::open(view.folder(), &view.summary);
        if view.unless_raced(reader.and_then(|it| it.collect(offsets, &mut found)))? {
            break;
        }
    }
    Ok(found)
}

struct Reader<'a> {
    file: File,
    summary: &'a Summary,
}

impl<'a> Reader<'a> {
    fn open(folder: &Folder, summary: &'a Summary) -> Result<Self> {
        let (name, offset) = (summary.aborts_name(), summary.base_offset);
        let missing = || LogError::Damaged { path: folder.path(name), offset, flaw: Flaw::Missing };
        Ok(Self { file: folder.open_if_present(name)?.ok_or_else(missing)?, summary })
    }

    /// Unlike a mark, an entry cannot be stepped over: its records would pass for committed.
    fn read(&self, first: u64, most: u64) -> Result<Vec<AbortedTransaction>> {
        let (path, offset) = (self.file.path(), self.summary.base_offset);
        let damaged = |flaw| LogError::Damaged { path: path.to_owned(), offset, flaw };
        let len = in_memory(most.min(self.summary.aborts.count - first)) * ENTRY_BYTES;
        let bytes =
            self.file.read(file_len(first), len)?.ok_or_else(|| damaged(Flaw::Truncated))?;
        let entries = bytes.chunks(ENTRY_BYTES).map(AbortedTransaction::decode);
        entries.collect::<Option<_>>().ok_or_else(|| damaged(Flaw::Checksum))
    }

    fn count_below(&self, marker_offset: i64) -> Result<u64> {
        let (mut low, mut high) = (0, self.summary.aborts.count);
        while low < high {
            let middle = low.midpoint(high);
            match self.read(middle, 1)?.iter().all(|it| it.marker_offset < marker_offset) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        Ok(low)
    }

    /// Returns whether no later segment can have another.
    fn collect(&self, offsets: &Range<i64>, found: &mut Vec<AbortedTransaction>) -> Result<bool> {
        let numbers = self.count_below(offsets.start)?..self.summary.aborts.count;
        for first in numbers.step_by(in_memory(ENTRIES_PER_READ)) {
            for entry in self.read(first, ENTRIES_PER_READ)? {
                found.extend((entry.first_offset < offsets.end).then_some(entry));
                if entry.later_ones_from >= offsets.end {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
