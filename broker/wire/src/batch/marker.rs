//! The control batch that ends a transaction in one partition.

use bytes::{Buf, Bytes};

use super::{Batch, BatchBuilder, BatchError, Compression, Header};
use crate::{ProducerId, Serial};

const ABORT: i16 = 0;
const COMMIT: i16 = 1;
/// Klamm's own. Clients read no more of a marker than its key.
const SERIAL_HEADER: &[u8] = b"serial";
/// Markers are never compressed, so this bounds only one that is not what it seems.
const MAX_DECOMPRESSED_SIZE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub is_commit: bool,
    pub coordinator_epoch: i32,
    /// `NONE` from an administrator.
    pub serial: Serial,
}

impl Marker {
    pub fn to_batch(
        self,
        producer: ProducerId,
        epoch: i16,
        timestamp: i64,
    ) -> Result<Bytes, BatchError> {
        let version = [0, 0];
        let key = [version, if self.is_commit { COMMIT } else { ABORT }.to_be_bytes()].concat();
        let value = [&version[..], &self.coordinator_epoch.to_be_bytes()].concat();
        let serial = Header { key: SERIAL_HEADER, value: Some(&self.serial.0.to_be_bytes()) };
        let builder = BatchBuilder::new(Compression::None).producer(producer, epoch, -1);
        let mut builder = builder.transactional().control();
        builder.push(timestamp, Some(&key), Some(&value), &[serial]);
        builder.build()
    }

    /// `None` for any other batch.
    pub fn of(batch: &Batch) -> Option<Self> {
        let records = batch.header().is_control.then(|| batch.records(MAX_DECOMPRESSED_SIZE))?;
        let records = records.ok()?;
        let mut record = records.iter().next()?.ok()?;
        let kind = record.key?.get(2..)?.try_get_i16().ok()?;
        let coordinator_epoch = record.value?.get(2..)?.try_get_i32().ok()?;
        let serial = record.headers.find(|header| header.key == SERIAL_HEADER);
        let serial =
            serial.and_then(|it| it.value?.try_get_i64().ok()).map_or(Serial::NONE, Serial);
        let marker = Self { is_commit: kind == COMMIT, coordinator_epoch, serial };
        [ABORT, COMMIT].contains(&kind).then_some(marker)
    }
}
