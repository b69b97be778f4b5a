//! Walks the batches of a segment file, checking each against the one before.

use bytes::Bytes;
use klamm_wire::batch::{Batch, BatchHeader, HEADER_SIZE, Marker};

use crate::epochs::Epochs;
use crate::error::{Flaw, LogError, Result};
use crate::folder::{File, in_memory};
use crate::index::Mark;

/// Reaches from one mark to the next in one read, at the default index interval.
const SHORT_READ_BYTES: usize = 4096 + HEADER_SIZE;
pub(crate) const LONG_READ_BYTES: usize = 256 * 1024;

/// Parses a batch's header, and makes sure that arithmetic on its offsets cannot overflow.
pub(crate) fn parse_header(bytes: &[u8]) -> Result<BatchHeader, Flaw> {
    let header = BatchHeader::parse(bytes).map_err(|_| Flaw::Malformed)?;
    check_offsets(&header).map(|()| header)
}

pub(crate) fn check_offsets(header: &BatchHeader) -> Result<(), Flaw> {
    let count = i64::from(header.last_offset_delta) + 1;
    let fits = header.base_offset >= 0 && count > 0;
    header.base_offset.checked_add(count).filter(|_| fits).map(drop).ok_or(Flaw::Malformed)
}

pub(crate) fn check_crc(batch: &[u8]) -> Result<(), Flaw> {
    Batch::parse(batch).and_then(|batch| batch.verify_crc()).map_err(|_| Flaw::Checksum)
}

/// All that the log keeps in mind of a batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub header: BatchHeader,
    pub marker: Option<Marker>,
}

impl Entry {
    pub fn new(header: BatchHeader, batch: &[u8]) -> Self {
        let marker = header.is_control.then(|| Marker::of(&Batch::parse(batch).ok()?));
        Self { header, marker: marker.flatten() }
    }
}

impl Mark {
    /// The boundary after the batch that starts at this one.
    pub fn after(&self, batch: &BatchHeader) -> Mark {
        Mark {
            offset: batch.next_offset(),
            position: self.position + batch.total_size() as u64,
            max_timestamp: self.max_timestamp.max(batch.max_timestamp),
        }
    }
}

pub(crate) struct Scanner {
    file: File,
    /// Where the next batch starts.
    at: Mark,
    end_position: u64,
    /// The offset at `end_position`, if the log has promised one to its readers.
    end_offset: Option<i64>,
    /// The bytes from `at` on that have been read already.
    ahead: Bytes,
    read_bytes: usize,
}

impl Scanner {
    pub fn new(file: File, at: Mark, end_position: u64) -> Self {
        let (ahead, read_bytes) = (Bytes::new(), SHORT_READ_BYTES);
        Self { file, at, end_position, end_offset: None, ahead, read_bytes }
    }

    /// Batches that end before `end`'s offset or run past it are damage, whatever their CRCs say.
    /// A reader would otherwise wait for the rest for ever.
    pub fn between(file: File, at: Mark, end: Mark) -> Self {
        Self { end_offset: Some(end.offset), ..Self::new(file, at, end.position) }
    }

    /// For a scan that will check every byte up to the end.
    pub fn with_long_reads(self) -> Self {
        Self { read_bytes: LONG_READ_BYTES, ..self }
    }

    /// For a scan that is sure to want the next `len` bytes.
    pub fn read_at_least(&mut self, len: usize) {
        self.read_bytes = self.read_bytes.max(len);
    }

    pub fn at(&self) -> Mark {
        self.at
    }

    pub fn damaged(&self, flaw: Flaw) -> LogError {
        LogError::Damaged { path: self.file.path().to_owned(), offset: self.at.offset, flaw }
    }

    /// The next `len` bytes, unchecked.
    pub fn bytes(&mut self, len: usize) -> Result<Bytes> {
        if len > self.remaining() {
            return Err(self.damaged(Flaw::Truncated));
        }
        if len > self.ahead.len() {
            let generous = len.max(self.read_bytes).min(self.remaining());
            let bytes = match self.file.read(self.at.position, generous)? {
                Some(bytes) => Some(bytes),
                None => self.file.read(self.at.position, len)?,
            };
            self.ahead = bytes.ok_or_else(|| self.damaged(Flaw::Truncated))?;
        }
        Ok(self.ahead.slice(..len))
    }

    fn remaining(&self) -> usize {
        in_memory(self.end_position.saturating_sub(self.at.position))
    }

    /// The next batch's header, or `None` at the end. The CRC is not checked yet.
    pub fn peek(&mut self) -> Result<Option<BatchHeader>> {
        if self.remaining() == 0 {
            let is_early = self.end_offset.is_some_and(|end| self.at.offset < end);
            return if is_early { Err(self.damaged(Flaw::Truncated)) } else { Ok(None) };
        }
        let header = parse_header(&self.bytes(HEADER_SIZE)?).map_err(|flaw| self.damaged(flaw))?;
        if header.base_offset != self.at.offset {
            return Err(self.damaged(Flaw::Offset(header.base_offset)));
        }
        if header.total_size() > self.remaining() {
            return Err(self.damaged(Flaw::Truncated));
        }
        Ok(Some(header))
    }

    /// Moves to the batch that holds `offset`, without touching one that starts there.
    pub fn seek(&mut self, offset: i64) -> Result<()> {
        while self.at.offset < offset {
            let header = self.peek()?.ok_or_else(|| self.damaged(Flaw::Truncated))?;
            if header.last_offset() >= offset {
                break;
            }
            // Less than one index interval, and it keeps damage from being blamed on a later batch.
            self.checked(&header)?;
            self.skip(&header);
        }
        Ok(())
    }

    /// The batch just peeked at, once its CRC has been checked.
    pub fn checked(&mut self, header: &BatchHeader) -> Result<Bytes> {
        let batch = self.bytes(header.total_size())?;
        check_crc(&batch).map_err(|flaw| self.damaged(flaw))?;
        if self.end_offset.is_some_and(|end| header.next_offset() > end) {
            return Err(self.damaged(Flaw::Malformed));
        }
        Ok(batch)
    }

    /// As [`Self::checked`], and with the leader epoch checked too, which the CRC does not cover.
    pub fn servable(&mut self, header: &BatchHeader, epochs: &Epochs) -> Result<Bytes> {
        if epochs.at(header.last_offset()) != Some(header.leader_epoch) {
            return Err(self.damaged(Flaw::Epoch(header.leader_epoch)));
        }
        self.checked(header)
    }

    /// Of the batch just peeked at. Only a marker is read for it.
    pub fn entry(&mut self, header: BatchHeader) -> Result<Entry> {
        let batch = if header.is_control { self.checked(&header)? } else { Bytes::new() };
        Ok(Entry::new(header, &batch))
    }

    /// Moves past the batch just peeked at.
    pub fn skip(&mut self, header: &BatchHeader) {
        self.ahead = self.ahead.slice(header.total_size().min(self.ahead.len())..);
        self.at = self.at.after(header);
    }
}
