//! The changes that a leader makes to a batch.

use bytes::BufMut;

use super::header::LEADER_EPOCH_AT;
use super::{Batch, BatchError, BatchHeader, TimestampType};
use crate::LeaderEpoch;

/// A batch with its offset and leader epoch filled in, and none of its records copied.
#[derive(Debug)]
pub struct Stamped<'a> {
    header: BatchHeader,
    /// Neither the CRC nor anything that it covers.
    head: [u8; STAMPED_BYTES],
    rest: &'a [u8],
}

const STAMPED_BYTES: usize = LEADER_EPOCH_AT + size_of::<i32>();

impl<'a> Stamped<'a> {
    pub fn new(batch: Batch<'a>, base_offset: i64, leader_epoch: LeaderEpoch) -> Self {
        let (old, rest) = batch.as_bytes().split_at(STAMPED_BYTES);
        let mut head = [0; STAMPED_BYTES];
        head.copy_from_slice(old);
        (&mut head[..]).put_i64(base_offset);
        (&mut head[LEADER_EPOCH_AT..]).put_i32(leader_epoch.0);
        Self { header: BatchHeader { base_offset, leader_epoch, ..*batch.header() }, head, rest }
    }

    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    /// Together they are the batch.
    pub fn parts(&self) -> [&[u8]; 2] {
        [&self.head, self.rest]
    }
}

/// One whole batch whose header can be changed.
///
/// Setting a timestamp computes a new CRC, which would hide damage: check the old one first.
#[derive(Debug)]
pub struct BatchMut<'a> {
    header: BatchHeader,
    bytes: &'a mut [u8],
}

impl<'a> BatchMut<'a> {
    /// The batch at the front of `bytes`. Its CRC is not checked.
    pub fn parse(bytes: &'a mut [u8]) -> Result<Self, BatchError> {
        let header = *Batch::parse(bytes)?.header();
        Ok(Self { header, bytes: &mut bytes[..header.total_size()] })
    }

    /// The header, with the changes made so far.
    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    pub fn set_base_offset(&mut self, offset: i64) {
        self.header.base_offset = offset;
        (&mut self.bytes[..]).put_i64(offset);
    }

    pub fn set_leader_epoch(&mut self, epoch: LeaderEpoch) {
        self.header.leader_epoch = epoch;
        (&mut self.bytes[LEADER_EPOCH_AT..]).put_i32(epoch.0);
    }

    /// Marks the batch as `CreateTime`, with the max timestamp that [`validate`](super::validate)
    /// found. It costs nothing when the header already says so.
    pub fn set_max_timestamp(&mut self, timestamp: i64) {
        self.set_timestamp(TimestampType::CreateTime, timestamp);
    }

    /// Marks the batch as `LogAppendTime`, which gives every record this timestamp.
    pub fn set_log_append_time(&mut self, now_ms: i64) {
        self.set_timestamp(TimestampType::LogAppendTime, now_ms);
    }

    fn set_timestamp(&mut self, timestamp_type: TimestampType, max_timestamp: i64) {
        let wanted = BatchHeader { timestamp_type, max_timestamp, ..self.header };
        if wanted != self.header {
            self.header = wanted;
            self.header.write_with_crc(self.bytes);
        }
    }
}
