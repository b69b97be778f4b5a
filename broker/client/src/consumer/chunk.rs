//! Turns fetched batches into runs of records. No I/O.

use bytes::{Buf, Bytes};
use klamm_wire::batch::{self, Batch, BatchError, MAX_DECOMPRESSED_SIZE, Record};

use crate::TopicPartition;

/// A chunk ends with the batch that takes it past this, so that a well-compressed response is
/// never unpacked all at once.
const CHUNK_BYTES: usize = 256 * 1024;
/// Tiny records take many times their encoded size. A batch that would take more than this is
/// unpacked again for each part of it.
const PART_BYTES: usize = 64 * 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerRecord {
    pub offset: i64,
    /// In milliseconds since the epoch.
    pub timestamp: i64,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

impl ConsumerRecord {
    fn copied_from(record: Record<'_>) -> Self {
        let copy = Bytes::copy_from_slice;
        Self {
            offset: record.offset,
            timestamp: record.timestamp,
            key: record.key.map(copy),
            value: record.value.map(copy),
            headers: record
                .headers
                .map(|header| (copy(header.key), header.value.map(copy)))
                .collect(),
        }
    }

    fn memory(&self) -> usize {
        let length = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        let headers = self.headers.iter().map(|(name, value)| name.len() + length(value));
        size_of::<Self>() + length(&self.key) + length(&self.value) + headers.sum::<usize>()
    }
}

#[derive(Debug)]
pub(super) struct Chunk {
    pub partition: TopicPartition,
    pub records: Vec<ConsumerRecord>,
    /// Where reading goes on. Markers and compaction can put it well past the last record.
    pub next_offset: i64,
}

impl Chunk {
    pub fn empty(partition: &TopicPartition, next_offset: i64) -> Self {
        Self { partition: partition.clone(), records: Vec::new(), next_offset }
    }

    /// Takes the next chunk from `position` on out of `fetched`, or `None` if no whole batch is
    /// left that reaches so far. The records before a corrupt batch come out before its error.
    pub fn take(
        partition: &TopicPartition,
        position: i64,
        fetched: &mut Bytes,
    ) -> Result<Option<Self>, BatchError> {
        let mut chunk = Self::empty(partition, position);
        let (mut taken, mut memory) = (0, 0);
        for batch in batch::batches(fetched) {
            let (part, size) = match batch.and_then(|batch| {
                Ok((Part::read(&batch, chunk.next_offset, PART_BYTES)?, batch.as_bytes().len()))
            }) {
                Ok(read) => read,
                Err(_) if chunk.next_offset > position => break,
                Err(error) => return Err(error),
            };
            taken += if part.ends_batch { size } else { 0 };
            memory += part.memory;
            chunk.records.extend(part.records);
            chunk.next_offset = chunk.next_offset.max(part.next_offset);
            if memory >= CHUNK_BYTES {
                break;
            }
        }
        fetched.advance(taken);
        Ok(Some(chunk).filter(|chunk| chunk.next_offset > position))
    }
}

/// The records of one batch from some offset on: all of them, unless the batch is enormous.
struct Part {
    records: Vec<ConsumerRecord>,
    memory: usize,
    next_offset: i64,
    ends_batch: bool,
}

impl Part {
    /// A broker sends the whole batch that holds `position`, records before it included.
    fn read(batch: &Batch<'_>, position: i64, max_memory: usize) -> Result<Self, BatchError> {
        batch.verify_crc()?;
        let next_offset = batch.header().next_offset();
        let mut part = Self { records: Vec::new(), memory: 0, next_offset, ends_batch: true };
        if batch.header().is_control {
            return Ok(part);
        }
        for record in &batch.records(MAX_DECOMPRESSED_SIZE)? {
            let record = record?;
            if part.memory >= max_memory {
                return Ok(Self { next_offset: record.offset, ends_batch: false, ..part });
            }
            if record.offset >= position {
                let record = ConsumerRecord::copied_from(record);
                part.memory += record.memory();
                part.records.push(record);
            }
        }
        Ok(part)
    }
}

#[cfg(test)]
mod tests {
    use klamm_wire::batch::{BatchBuilder, Compression};

    use super::*;

    fn batch(builder: BatchBuilder, records: usize, value_bytes: usize) -> Vec<u8> {
        let mut builder = builder;
        for _ in 0..records {
            builder.push(1, None, Some(&vec![0; value_bytes]), &[]);
        }
        builder.build().unwrap().to_vec()
    }

    fn at(offset: i64) -> BatchBuilder {
        BatchBuilder::new(Compression::Lz4).base_offset(offset)
    }

    /// The offsets of the next chunk's records, and the position after it.
    fn take(position: i64, fetched: &mut Bytes) -> Result<Option<(Vec<i64>, i64)>, BatchError> {
        let chunk = Chunk::take(&TopicPartition::new("t", 0), position, fetched)?;
        Ok(chunk.map(|chunk| {
            (chunk.records.iter().map(|record| record.offset).collect(), chunk.next_offset)
        }))
    }

    #[test]
    fn earlier_records_markers_and_a_cut_off_batch_are_left_out() {
        let cut_off = batch(at(5), 1, 1)[..30].to_vec();
        let mut fetched =
            [batch(at(0), 4, 1), batch(at(4).control(), 1, 1), cut_off].concat().into();
        assert_eq!(take(2, &mut fetched).unwrap(), Some((vec![2, 3], 5)));
        assert_eq!(take(5, &mut fetched).unwrap(), None);
    }

    #[test]
    fn a_response_that_unpacks_to_a_lot_comes_out_in_pieces() {
        let mut fetched = [batch(at(0), 1, CHUNK_BYTES), batch(at(1), 1, 1)].concat().into();
        assert_eq!(take(0, &mut fetched).unwrap(), Some((vec![0], 1)));
        assert_eq!(take(1, &mut fetched).unwrap(), Some((vec![1], 2)));
    }

    #[test]
    fn an_enormous_batch_is_read_in_parts() {
        let bytes = batch(at(10), 3, 1);
        let read = |position| {
            let part = Part::read(&Batch::parse(&bytes).unwrap(), position, 1).unwrap();
            (part.records.len(), part.next_offset, part.ends_batch)
        };
        assert_eq!([read(10), read(11), read(12)], [(1, 11, false), (1, 12, false), (1, 13, true)]);
    }

    #[test]
    fn a_corrupt_batch_is_an_error_after_the_good_ones() {
        let mut corrupt = batch(at(1), 1, 1);
        *corrupt.last_mut().unwrap() ^= 1;
        let mut fetched = [batch(at(0), 1, 1), corrupt].concat().into();
        assert_eq!(take(0, &mut fetched).unwrap(), Some((vec![0], 1)));
        assert!(matches!(take(1, &mut fetched), Err(BatchError::CrcMismatch { .. })));
    }
}
