//! The fixed header at the front of every batch.

use bytes::{Buf, BufMut};

use super::{BatchError, Compression};
use crate::{LeaderEpoch, ProducerId};

/// The bytes before the first record.
pub const HEADER_SIZE: usize = 61;
/// The bytes that a batch's length does not count: the base offset and the length itself.
pub const LOG_OVERHEAD: usize = 12;
/// The only format version that Kafka 4 accepts.
pub const MAGIC: i8 = 2;
/// The timestamp of a record that has none.
pub const NO_TIMESTAMP: i64 = -1;

pub(super) const LEADER_EPOCH_AT: usize = 12;
const MAGIC_AT: usize = 16;
const CRC_AT: usize = 17;
/// The CRC covers everything from here on, so offsets and epochs can be set without it changing.
const ATTRIBUTES_AT: usize = 21;

const COMPRESSION_MASK: i16 = 0x07;
const LOG_APPEND_TIME: i16 = 0x08;
const TRANSACTIONAL: i16 = 0x10;
const CONTROL: i16 = 0x20;
const DELETE_HORIZON: i16 = 0x40;

/// Whose clock a batch's timestamps come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TimestampType {
    /// The producer's. Each record has its own timestamp.
    #[default]
    CreateTime,
    /// The leader's. The batch's max timestamp stands for every record.
    LogAppendTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchHeader {
    pub base_offset: i64,
    /// The number of bytes after this field. See [`Self::total_size`].
    pub batch_length: u32,
    pub leader_epoch: LeaderEpoch,
    pub crc: u32,
    pub compression: Compression,
    pub timestamp_type: TimestampType,
    pub is_transactional: bool,
    pub is_control: bool,
    /// Whether `base_timestamp` is the time from which tombstones may be removed (KIP-534).
    pub has_delete_horizon: bool,
    pub last_offset_delta: i32,
    pub base_timestamp: i64,
    pub max_timestamp: i64,
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    pub base_sequence: i32,
    pub record_count: i32,
}

impl BatchHeader {
    pub(super) const BLANK: Self = Self {
        base_offset: 0,
        batch_length: 0,
        leader_epoch: LeaderEpoch::NONE,
        crc: 0,
        compression: Compression::None,
        timestamp_type: TimestampType::CreateTime,
        is_transactional: false,
        is_control: false,
        has_delete_horizon: false,
        last_offset_delta: -1,
        base_timestamp: NO_TIMESTAMP,
        max_timestamp: NO_TIMESTAMP,
        producer_id: ProducerId::NONE,
        producer_epoch: -1,
        base_sequence: -1,
        record_count: 0,
    };

    /// Reads the first [`HEADER_SIZE`] bytes. It needs no records, and checks no CRC.
    pub fn parse(bytes: &[u8]) -> Result<Self, BatchError> {
        // Older formats have their magic in the same place, and can be shorter than this header.
        if let Some(magic) = bytes.get(MAGIC_AT).map(|magic| magic.cast_signed())
            && magic != MAGIC
        {
            return Err(BatchError::UnsupportedMagic(magic));
        }
        let mut input = bytes
            .get(..HEADER_SIZE)
            .ok_or(BatchError::Truncated { needed: HEADER_SIZE, available: bytes.len() })?;
        let base_offset = input.get_i64();
        let length = input.get_i32();
        let batch_length = u32::try_from(length)
            .ok()
            .filter(|&length| length as usize >= HEADER_SIZE - LOG_OVERHEAD)
            .ok_or(BatchError::InvalidLength(length))?;
        let leader_epoch = LeaderEpoch(input.get_i32());
        input.advance(size_of_val(&MAGIC));
        let crc = input.get_u32();
        let attributes = input.get_i16();
        Ok(Self {
            base_offset,
            batch_length,
            leader_epoch,
            crc,
            compression: Compression::from_id(attributes & COMPRESSION_MASK)?,
            timestamp_type: match attributes & LOG_APPEND_TIME {
                0 => TimestampType::CreateTime,
                _ => TimestampType::LogAppendTime,
            },
            is_transactional: attributes & TRANSACTIONAL != 0,
            is_control: attributes & CONTROL != 0,
            has_delete_horizon: attributes & DELETE_HORIZON != 0,
            last_offset_delta: input.get_i32(),
            base_timestamp: input.get_i64(),
            max_timestamp: input.get_i64(),
            producer_id: ProducerId(input.get_i64()),
            producer_epoch: input.get_i16(),
            base_sequence: input.get_i32(),
            record_count: input.get_i32(),
        })
    }

    /// The size of the whole batch, header included.
    pub fn total_size(&self) -> usize {
        LOG_OVERHEAD + self.batch_length as usize
    }

    pub fn last_offset(&self) -> i64 {
        self.base_offset.saturating_add(self.last_offset_delta.into())
    }

    /// The offset at which the following batch starts.
    pub fn next_offset(&self) -> i64 {
        self.last_offset().saturating_add(1)
    }

    pub fn has_producer_id(&self) -> bool {
        self.producer_id.0 >= 0
    }

    /// The last record's sequence number, or -1 without sequences. After `i32::MAX` comes 0.
    pub fn last_sequence(&self) -> i32 {
        if self.base_sequence < 0 {
            return -1;
        }
        self.base_sequence.wrapping_add(self.last_offset_delta) & i32::MAX
    }

    /// Writes this header over the front of `batch`, with the CRC that the result needs.
    pub(super) fn write_with_crc(&mut self, batch: &mut [u8]) {
        let mut out = &mut batch[..HEADER_SIZE];
        out.put_i64(self.base_offset);
        out.put_u32(self.batch_length);
        out.put_i32(self.leader_epoch.0);
        out.put_i8(MAGIC);
        out.put_u32(0);
        out.put_i16(self.attributes());
        out.put_i32(self.last_offset_delta);
        out.put_i64(self.base_timestamp);
        out.put_i64(self.max_timestamp);
        out.put_i64(self.producer_id.0);
        out.put_i16(self.producer_epoch);
        out.put_i32(self.base_sequence);
        out.put_i32(self.record_count);
        self.crc = compute_crc(batch);
        batch[CRC_AT..ATTRIBUTES_AT].copy_from_slice(&self.crc.to_be_bytes());
    }

    fn attributes(&self) -> i16 {
        let flag = |is_set, bit| if is_set { bit } else { 0 };
        self.compression as i16
            | flag(self.timestamp_type == TimestampType::LogAppendTime, LOG_APPEND_TIME)
            | flag(self.is_transactional, TRANSACTIONAL)
            | flag(self.is_control, CONTROL)
            | flag(self.has_delete_horizon, DELETE_HORIZON)
    }
}

/// The CRC-32C of a whole batch.
pub(super) fn compute_crc(batch: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(&batch[ATTRIBUTES_AT..])
}
