//! Reading whole batches in place.

use bytes::Bytes;

use super::builder::assemble;
use super::header::compute_crc;
use super::{BatchError, BatchHeader, Compression, HEADER_SIZE, Records, TimestampType};

/// One whole batch.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    header: BatchHeader,
    bytes: &'a [u8],
}

/// A record that a search by time has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimestampedOffset {
    pub offset: i64,
    pub timestamp: i64,
}

impl<'a> Batch<'a> {
    /// The batch at the front of `bytes`. Its CRC is not checked.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, BatchError> {
        let header = BatchHeader::parse(bytes)?;
        let needed = header.total_size();
        match bytes.get(..needed) {
            Some(bytes) => Ok(Self { header, bytes }),
            None => Err(BatchError::Truncated { needed, available: bytes.len() }),
        }
    }

    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// All of the batch, header included.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn verify_crc(&self) -> Result<(), BatchError> {
        let (stored, computed) = (self.header.crc, compute_crc(self.bytes));
        if stored != computed {
            return Err(BatchError::CrcMismatch { stored, computed });
        }
        Ok(())
    }

    /// The records. Compressed ones may take up to `max_decompressed_size` bytes.
    pub fn records(&self, max_decompressed_size: usize) -> Result<Records<'a>, BatchError> {
        let stored = &self.bytes[HEADER_SIZE..];
        let payload = self.header.compression.decompress(stored, max_decompressed_size)?;
        Ok(Records { header: self.header, payload })
    }

    /// The first record from `min_offset` on whose timestamp is `timestamp` or later.
    ///
    /// A log can start inside a batch; `min_offset` hides the records before that start.
    pub fn first_at_or_after(
        &self,
        timestamp: i64,
        min_offset: i64,
        max_decompressed_size: usize,
    ) -> Result<Option<TimestampedOffset>, BatchError> {
        if self.header.max_timestamp < timestamp {
            return Ok(None);
        }
        for record in &self.records(max_decompressed_size)? {
            let record = record?;
            if record.timestamp >= timestamp && record.offset >= min_offset {
                return Ok(Some(TimestampedOffset {
                    offset: record.offset,
                    timestamp: record.timestamp,
                }));
            }
        }
        Ok(None)
    }

    /// The first of the records that have the batch's highest timestamp (KIP-734).
    pub fn max_timestamp_record(
        &self,
        max_decompressed_size: usize,
    ) -> Result<Option<TimestampedOffset>, BatchError> {
        let mut found: Option<TimestampedOffset> = None;
        for record in &self.records(max_decompressed_size)? {
            let record = record?;
            if found.is_none_or(|found| record.timestamp > found.timestamp) {
                found =
                    Some(TimestampedOffset { offset: record.offset, timestamp: record.timestamp });
            }
            if self.header.timestamp_type == TimestampType::LogAppendTime {
                break;
            }
        }
        Ok(found)
    }

    /// The same batch under another codec. Check the CRC first: the result has a fresh one.
    pub fn recompress(
        &self,
        compression: Compression,
        max_decompressed_size: usize,
    ) -> Result<Bytes, BatchError> {
        let records = self.records(max_decompressed_size)?;
        assemble(BatchHeader { compression, ..self.header }, &records.payload)
    }
}

/// Iterates over the whole batches in `bytes`.
///
/// A partial batch at the end, which a fetch response may have, ends the iteration quietly and
/// stays in [`Batches::remainder`]. A bad header is yielded as an error and ends it too.
pub fn batches(bytes: &[u8]) -> Batches<'_> {
    Batches { rest: bytes, failed: false }
}

#[derive(Clone, Debug)]
pub struct Batches<'a> {
    rest: &'a [u8],
    failed: bool,
}

impl<'a> Batches<'a> {
    /// The bytes after the last batch that was yielded.
    pub fn remainder(&self) -> &'a [u8] {
        self.rest
    }
}

impl<'a> Iterator for Batches<'a> {
    type Item = Result<Batch<'a>, BatchError>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        match Batch::parse(self.rest) {
            Ok(batch) => {
                self.rest = &self.rest[batch.bytes.len()..];
                Some(Ok(batch))
            }
            Err(BatchError::Truncated { .. }) => None,
            Err(error) => {
                self.failed = true;
                Some(Err(error))
            }
        }
    }
}
