//! Makes damaged batches pass for whole, so that the checks behind the CRC are reached.

use klamm_wire::batch::{BatchHeader, HEADER_SIZE, LOG_OVERHEAD};

const LENGTH_AT: usize = 8;
const CRC_AT: usize = 17;
pub const CRC_COVERS_FROM: usize = 21;

/// Gives `batch` the length and the CRC that make it one batch.
pub fn repair_one(batch: &mut [u8]) {
    if let (HEADER_SIZE.., Ok(len)) = (batch.len(), u32::try_from(batch.len())) {
        let counted = len - u32::try_from(LOG_OVERHEAD).expect("it is 12");
        batch[LENGTH_AT..LOG_OVERHEAD].copy_from_slice(&counted.to_be_bytes());
        let crc = crc_fast::crc32_iscsi(&batch[CRC_COVERS_FROM..]);
        batch[CRC_AT..CRC_COVERS_FROM].copy_from_slice(&crc.to_be_bytes());
    }
}

/// Repairs each batch of a run, as far as their lengths lead.
pub fn repair_all(mut rest: &mut [u8]) {
    while let Ok(header) = BatchHeader::parse(rest)
        && let Some(batch) = rest.split_off_mut(..header.total_size())
    {
        repair_one(batch);
    }
}
