//! The records within a batch. They borrow from it, so reading them allocates nothing.

use std::borrow::Cow;

use super::{BatchError, BatchHeader, TimestampType};
use crate::codec::varint;

/// The decompressed records of one batch.
#[derive(Clone, Debug)]
pub struct Records<'a> {
    pub(super) header: BatchHeader,
    pub(super) payload: Cow<'a, [u8]>,
}

impl Records<'_> {
    /// Yields each record. A malformed one, or bytes after the last, end it with an error.
    pub fn iter(&self) -> RecordIter<'_> {
        RecordIter { header: &self.header, rest: &self.payload, index: 0, failed: false }
    }
}

impl<'a> IntoIterator for &'a Records<'_> {
    type Item = Result<Record<'a>, BatchError>;
    type IntoIter = RecordIter<'a>;

    fn into_iter(self) -> RecordIter<'a> {
        self.iter()
    }
}

#[derive(Clone, Debug)]
pub struct Record<'a> {
    pub offset: i64,
    /// The distance from the batch's base offset.
    pub offset_delta: i32,
    /// As a consumer sees it: under `LogAppendTime` it is the batch's.
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
}

/// One header of a record. Keys are meant to be UTF-8, but Kafka stores any bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
}

/// A record's headers, in the order in which they were written. Keys may repeat.
#[derive(Clone, Debug)]
pub struct Headers<'a> {
    /// Whole headers only: they were checked when the record was read.
    rest: &'a [u8],
}

impl<'a> Iterator for Headers<'a> {
    type Item = Header<'a>;

    fn next(&mut self) -> Option<Header<'a>> {
        read_header(&mut self.rest).ok()
    }
}

#[derive(Clone, Debug)]
pub struct RecordIter<'a> {
    header: &'a BatchHeader,
    rest: &'a [u8],
    index: i32,
    failed: bool,
}

impl<'a> RecordIter<'a> {
    #[inline]
    fn try_next(&mut self) -> Result<Option<Record<'a>>, BatchError> {
        let (index, count) = (self.index, self.header.record_count);
        if count < 0 {
            return Err(BatchError::InvalidCount(count));
        }
        if index == count {
            return match self.rest.len() {
                0 => Ok(None),
                extra => Err(BatchError::BytesAfterRecords(extra)),
            };
        }
        self.index += 1;
        match read_record(&mut self.rest, self.header) {
            Ok(record) => Ok(Some(record)),
            Err(reason) => Err(BatchError::MalformedRecord { index, reason }),
        }
    }
}

impl<'a> Iterator for RecordIter<'a> {
    type Item = Result<Record<'a>, BatchError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        let next = self.try_next();
        self.failed = next.is_err();
        next.transpose()
    }
}

#[inline]
fn read_record<'a>(input: &mut &'a [u8], batch: &BatchHeader) -> Result<Record<'a>, &'static str> {
    if input.is_empty() {
        return Err("the batch ends before it");
    }
    let body = &mut read_sized(input).flatten().ok_or("its length does not fit the batch")?;
    let _unused_attributes = body.split_off_first().ok_or("it is empty")?;
    let timestamp_delta = varint::read_i64(body).ok_or("its timestamp delta is invalid")?;
    let offset_delta = varint::read_i32(body).ok_or("its offset delta is invalid")?;
    let key = read_sized(body).ok_or("its key does not fit")?;
    let value = read_sized(body).ok_or("its value does not fit")?;
    let header_count =
        varint::read_i32(body).filter(|&count| count >= 0).ok_or("its header count is invalid")?;
    let headers = Headers { rest: body };
    for _ in 0..header_count {
        read_header(body)?;
    }
    if !body.is_empty() {
        return Err("bytes follow its last header");
    }
    let timestamp = match batch.timestamp_type {
        // Wraps as Java's addition does, so that every client sees the same value.
        TimestampType::CreateTime => batch.base_timestamp.wrapping_add(timestamp_delta),
        TimestampType::LogAppendTime => batch.max_timestamp,
    };
    let offset = batch.base_offset.saturating_add(offset_delta.into());
    Ok(Record { offset, offset_delta, timestamp, key, value, headers })
}

fn read_header<'a>(input: &mut &'a [u8]) -> Result<Header<'a>, &'static str> {
    let key = read_sized(input).ok_or("a header's key does not fit")?;
    let key = key.ok_or("a header's key is null")?;
    let value = read_sized(input).ok_or("a header's value does not fit")?;
    Ok(Header { key, value })
}

/// Reads a length and that many bytes. The outer `None` is bad input, the inner one is null.
#[inline]
fn read_sized<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match varint::read_i32(input)? {
        -1 => Some(None),
        length => input.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}
