//! Writing batches.

use bytes::Bytes;

use super::{BatchError, BatchHeader, Compression, HEADER_SIZE, Header, LOG_OVERHEAD};
use crate::codec::varint;
use crate::{LeaderEpoch, ProducerId};

const MAX_BATCH_SIZE: usize = i32::MAX as usize;

/// Builds one batch of records with consecutive offsets.
///
/// Unless told otherwise it is what a plain producer sends: base offset 0, no leader epoch and no
/// producer id.
#[derive(Clone, Debug)]
pub struct BatchBuilder {
    header: BatchHeader,
    records: Vec<u8>,
    /// A record's length comes before it, so it is put together here first.
    scratch: Vec<u8>,
}

impl BatchBuilder {
    pub fn new(compression: Compression) -> Self {
        Self::resuming(BatchHeader { compression, ..BatchHeader::BLANK })
    }

    pub(super) fn resuming(header: BatchHeader) -> Self {
        Self { header, records: Vec::new(), scratch: Vec::new() }
    }

    pub fn base_offset(mut self, offset: i64) -> Self {
        self.header.base_offset = offset;
        self
    }

    pub fn leader_epoch(mut self, epoch: LeaderEpoch) -> Self {
        self.header.leader_epoch = epoch;
        self
    }

    pub fn producer(mut self, id: ProducerId, epoch: i16, base_sequence: i32) -> Self {
        self.header.producer_id = id;
        self.header.producer_epoch = epoch;
        self.header.base_sequence = base_sequence;
        self
    }

    pub fn transactional(mut self) -> Self {
        self.header.is_transactional = true;
        self
    }

    pub fn control(mut self) -> Self {
        self.header.is_control = true;
        self
    }

    pub fn push(
        &mut self,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[Header<'_>],
    ) {
        if self.is_empty() {
            self.header.base_timestamp = timestamp;
        }
        self.header.last_offset_delta = self.header.record_count;
        self.push_at(self.header.record_count, timestamp, key, value, headers);
    }

    pub(super) fn push_at(
        &mut self,
        offset_delta: i32,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[Header<'_>],
    ) {
        let batch = &mut self.header;
        batch.max_timestamp = batch.max_timestamp.max(timestamp);
        // A batch is too large to build long before this saturates.
        batch.record_count = batch.record_count.saturating_add(1);

        let record = &mut self.scratch;
        record.clear();
        record.push(0); // Attributes, of which none is defined.
        varint::write_signed(record, timestamp.wrapping_sub(batch.base_timestamp));
        varint::write_signed(record, offset_delta.into());
        write_sized(record, key);
        write_sized(record, value);
        varint::write_signed(record, headers.len() as i64);
        for header in headers {
            write_sized(record, Some(header.key));
            write_sized(record, header.value);
        }
        write_sized(&mut self.records, Some(record));
    }

    pub fn record_count(&self) -> i32 {
        self.header.record_count
    }

    pub fn is_empty(&self) -> bool {
        self.header.record_count == 0
    }

    /// The size of the batch so far, before compression.
    pub fn uncompressed_size(&self) -> usize {
        HEADER_SIZE + self.records.len()
    }

    /// Fails if there is no record, or more than the format can hold.
    pub fn build(self) -> Result<Bytes, BatchError> {
        if self.is_empty() {
            return Err(BatchError::InvalidCount(0));
        }
        self.finish()
    }

    pub(super) fn finish(self) -> Result<Bytes, BatchError> {
        length_field(self.uncompressed_size())?;
        assemble(self.header, &self.records)
    }
}

/// Compresses `records` as `header` says, and puts it before them with the right length and CRC.
pub(super) fn assemble(mut header: BatchHeader, records: &[u8]) -> Result<Bytes, BatchError> {
    let mut batch = vec![0; HEADER_SIZE];
    header.compression.compress(records, &mut batch)?;
    header.batch_length = length_field(batch.len())?;
    header.write_with_crc(&mut batch);
    Ok(batch.into())
}

fn length_field(size: usize) -> Result<u32, BatchError> {
    u32::try_from(size - LOG_OVERHEAD)
        .ok()
        .filter(|_| size <= MAX_BATCH_SIZE)
        .ok_or(BatchError::TooLarge { size, limit: MAX_BATCH_SIZE })
}

fn write_sized(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    varint::write_signed(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.extend_from_slice(bytes.unwrap_or_default());
}
