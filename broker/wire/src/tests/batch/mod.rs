//! Record batches.

mod compression;
mod reading;
mod reference;
mod validation;

use crate::batch::{Batch, BatchBuilder, Compression, HEADER_SIZE, LOG_OVERHEAD};

const NO_LIMIT: usize = usize::MAX;

/// Where header fields lie, so that tests can write what the builder never would.
mod at {
    pub const BASE_OFFSET: usize = 0;
    pub const LENGTH: usize = 8;
    pub const MAGIC: usize = 16;
    pub const CRC: usize = 17;
    pub const ATTRIBUTES: usize = 21;
    pub const LAST_OFFSET_DELTA: usize = 23;
    pub const MAX_TIMESTAMP: usize = 35;
    pub const RECORD_COUNT: usize = 57;
}

/// A batch of one record for each timestamp.
fn batch_at(compression: Compression, timestamps: &[i64]) -> Vec<u8> {
    let mut builder = BatchBuilder::new(compression);
    for &timestamp in timestamps {
        builder.push(timestamp, Some(b"key"), Some(b"value"), &[]);
    }
    builder.build().unwrap().into()
}

/// Overwrites bytes of a batch, and makes its CRC fit them.
fn patched(mut batch: Vec<u8>, position: usize, bytes: &[u8]) -> Vec<u8> {
    batch[position..][..bytes.len()].copy_from_slice(bytes);
    let crc = crc_fast::crc32_iscsi(&batch[at::ATTRIBUTES..]);
    batch[at::CRC..at::ATTRIBUTES].copy_from_slice(&crc.to_be_bytes());
    batch
}

/// The header of `batch` before other bytes, with a length and a CRC that fit them.
fn with_payload(batch: &[u8], payload: &[u8]) -> Vec<u8> {
    let batch = [&batch[..HEADER_SIZE], payload].concat();
    let length = u32::try_from(batch.len() - LOG_OVERHEAD).unwrap();
    patched(batch, at::LENGTH, &length.to_be_bytes())
}

fn timestamps_of(batch: &[u8]) -> Vec<i64> {
    let records = Batch::parse(batch).unwrap().records(NO_LIMIT).unwrap();
    records.iter().map(|record| record.unwrap().timestamp).collect()
}
