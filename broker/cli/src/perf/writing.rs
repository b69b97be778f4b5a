//! The arguments of the measurements that write.

use std::time::Duration;

use bytesize::ByteSize;
use clap::value_parser;
use klamm_client::{Acks, PRODUCER_BUFFER_BYTES, ProducerConfig};
use klamm_wire::batch::Compression;

use crate::arguments::duration;
use crate::produce::{acks, compression};

const MAX_SIZE: u64 = PRODUCER_BUFFER_BYTES as u64 / 2;

#[derive(clap::Args)]
pub struct WriteArgs {
    /// The topic to write to; the records stay in it
    #[arg(long, short, value_name = "NAME")]
    pub topic: String,
    #[command(flatten)]
    pub length: Length,
    /// The size of each record's value, such as 100 or 4KiB
    #[arg(long, value_name = "BYTES", default_value = "1KiB", value_parser = size)]
    pub record_size: usize,
    /// Who must have a record: all in-sync replicas, the leader (1) or nobody (0)
    #[arg(long, default_value = "all", allow_negative_numbers = true, value_parser = acks)]
    acks: Acks,
    /// How to compress each batch; random values do not shrink, so this shows only the cost
    #[arg(long, value_name = "CODEC", default_value = "none", value_parser = compression())]
    compression: Compression,
    /// Fail if a record is not delivered within this time
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = duration)]
    pub delivery_timeout: Duration,
}

impl WriteArgs {
    pub fn producer_config(&self) -> ProducerConfig {
        ProducerConfig {
            acks: self.acks,
            compression: self.compression,
            delivery_timeout: self.delivery_timeout,
            ..ProducerConfig::new(&self.topic)
        }
    }
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Length {
    /// Write this many records
    #[arg(long, alias = "num-records", value_name = "COUNT", value_parser = value_parser!(u64).range(1..))]
    records: Option<u64>,
    /// Write for this long
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    duration: Option<Duration>,
}

impl Length {
    /// Whether a run that has written so many records may write another, so long after its start.
    pub fn allows(&self, written: u64, elapsed: Duration) -> bool {
        self.records.is_none_or(|records| written < records)
            && self.duration.is_none_or(|duration| elapsed <= duration)
    }
}

pub fn size(text: &str) -> Result<usize, String> {
    let bytes = text.parse::<ByteSize>().ok().map(|size| size.as_u64());
    let bytes = bytes.filter(|bytes| *bytes <= MAX_SIZE).and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| format!("write bytes, such as 100 or 4KiB, up to {}", ByteSize(MAX_SIZE)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_takes_a_unit_and_has_a_limit() {
        assert_eq!(["0", "100", "4KB", "16MiB"].map(size), [0, 100, 4000, 16 << 20].map(Ok));
        for text in ["", "-1", "big", "17MiB", "99999999EB", "1é"] {
            assert!(size(text).is_err(), "{text}");
        }
    }
}
