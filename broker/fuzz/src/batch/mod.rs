//! The batch reader and the validator. An input is three bytes of choices, and a batch.

pub mod checksum;
mod valid;

use klamm_wire::ProducerId;
use klamm_wire::batch::{self, Batch, BatchBuilder, BatchError, Compression, Header, Marker};
use klamm_wire::batch::{ProduceRules, TimestampType};

use crate::input::Input;
use crate::memory;

const NOW_MS: i64 = 1_000;
/// An LZ4 frame may ask for blocks of 4 MiB, and the decoder keeps one on each side.
const CODEC_BYTES: usize = 9 << 20;

pub fn run(input: &[u8]) {
    let mut input = Input(input);
    let (rules, codec) = (rules(&mut input), input.pick(&Compression::ALL));
    let mut bytes = input.0.to_vec();
    // A vector that doubles as it grows holds its old and its new buffer for a moment.
    let limit = CODEC_BYTES + 3 * rules.max_decompressed_size;
    memory::within(limit, || read_as_consumer(&bytes, rules.max_decompressed_size));

    checksum::repair_one(&mut bytes);
    match memory::within(limit, || batch::validate(&bytes, &rules)) {
        Ok(validated) => valid::check(&bytes, &rules, &validated, codec),
        Err(error) => {
            assert!(!matches!(error, BatchError::CrcMismatch { .. }), "the CRC was repaired");
            assert!(!error.error_code().is_ok(), "{error} has no error code");
        }
    }
}

fn rules(input: &mut Input) -> ProduceRules {
    let flags = input.byte();
    let is_set = |bit: u8| flags >> bit & 1 == 1;
    ProduceRules {
        now_ms: NOW_MS,
        timestamp_type: if is_set(0) { TimestampType::LogAppendTime } else { Default::default() },
        timestamp_before_max_ms: if is_set(1) { 100 } else { i64::MAX },
        timestamp_after_max_ms: if is_set(2) { 100 } else { i64::MAX },
        require_keys: is_set(3),
        allow_zstd: !is_set(4),
        max_batch_size: if is_set(5) { 200 } else { usize::MAX },
        max_decompressed_size: input.pick(&[128 << 10, 4096, 100, 0]),
    }
}

/// A consumer, a search and a compaction read batches that nothing has validated.
fn read_as_consumer(bytes: &[u8], limit: usize) {
    let mut batches = batch::batches(bytes);
    let mut len = 0;
    for batch in batches.by_ref().flatten() {
        len += batch.header().total_size();
        assert!(Marker::of(&batch).is_none() || batch.header().is_control);
        read_records(&batch, limit);
    }
    assert_eq!(len + batches.remainder().len(), bytes.len(), "bytes were skipped");
}

fn read_records(batch: &Batch, limit: usize) {
    let Ok(records) = batch.records(limit) else { return };
    let (mut count, mut payload_bytes, mut newest) = (0, 0, None);
    for record in &records {
        let Ok(record) = record else { return };
        count += 1;
        payload_bytes +=
            [record.key, record.value].iter().flatten().map(|it| it.len()).sum::<usize>();
        newest = newest.max(Some(record.timestamp));
    }
    assert_eq!(count, batch.header().record_count);
    let is_plain = batch.header().compression == Compression::None;
    assert!(is_plain || payload_bytes <= limit, "{payload_bytes} bytes under a limit of {limit}");
    let found = batch.max_timestamp_record(limit).expect("the records were readable");
    assert_eq!(found.map(|it| it.timestamp), newest);
}

pub fn seeds() -> Vec<Vec<u8>> {
    let marker = Marker { is_commit: true, coordinator_epoch: 1, serial: Default::default() };
    let mut batches = vec![marker.to_batch(ProducerId(1), 0, NOW_MS)];
    for codec in Compression::ALL {
        let plain = BatchBuilder::new(codec);
        let transactional = plain.clone().producer(ProducerId(1), 0, 0).transactional();
        for (mut builder, count) in [(plain.clone(), 1), (transactional, 3), (plain, 20)] {
            for number in 0..count {
                let headers = [Header { key: b"header", value: (number > 0).then_some(b"x") }];
                let value = (number != 1).then_some(&b"value value value value"[..]);
                builder.push(NOW_MS + number % 3, Some(b"key"), value, &headers);
            }
            batches.push(builder.build());
        }
    }
    let mut batches: Vec<_> = batches.into_iter().map(|it| it.expect("a batch").to_vec()).collect();
    batches.extend(batches.iter().find_map(|batch| as_raw_snappy(batch)));
    (0..).zip(batches).map(|(codec, batch)| [vec![0, 0, codec], batch].concat()).collect()
}

/// What librdkafka sends: the one block, without xerial's framing.
fn as_raw_snappy(bytes: &[u8]) -> Option<Vec<u8>> {
    const FRAMING_BYTES: usize = 20;
    Batch::parse(bytes).ok().filter(|it| it.header().compression == Compression::Snappy)?;
    let (header, stored) = bytes.split_at(batch::HEADER_SIZE);
    Some([header, &stored[FRAMING_BYTES..]].concat())
}
