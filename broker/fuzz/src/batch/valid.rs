//! What must hold for a batch that the validator has accepted: a log keeps it for good.

use klamm_wire::LeaderEpoch;
use klamm_wire::batch::{self, Batch, BatchMut, Compression, MAX_DECOMPRESSED_SIZE, NO_TIMESTAMP};
use klamm_wire::batch::{ProduceRules, TimestampType, Validated};

const BASE_OFFSET: i64 = 1 << 40;

#[derive(Clone, Debug, PartialEq)]
struct Record {
    offset: i64,
    timestamp: i64,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<(Vec<u8>, Option<Vec<u8>>)>,
}

pub fn check(sent: &[u8], rules: &ProduceRules, validated: &Validated, codec: Compression) {
    assert!(sent.len() <= rules.max_batch_size);
    assert!(rules.allow_zstd || validated.header.compression != Compression::Zstd);
    assert!(!validated.header.is_control, "a client has written a marker");

    let stored = stamp(sent, rules, validated);
    let records = read(&stored);
    let batch = Batch::parse(&stored).expect("it was just read");
    let offsets = records.iter().map(|record| record.offset);
    assert!(offsets.eq(BASE_OFFSET..batch.header().next_offset()), "the offsets have a gap");
    assert!(!rules.require_keys || records.iter().all(|record| record.key.is_some()));
    check_timestamps(&batch, &records, rules, validated);

    let recompressed = batch.recompress(codec, rules.max_decompressed_size);
    assert_eq!(read(&recompressed.expect("a valid batch can be recompressed")), records);
    check_thinning(&batch, &records);
}

/// As a leader does.
fn stamp(sent: &[u8], rules: &ProduceRules, validated: &Validated) -> Vec<u8> {
    let mut stored = sent.to_vec();
    let mut batch = BatchMut::parse(&mut stored).expect("a valid batch parses");
    match rules.timestamp_type {
        TimestampType::CreateTime => batch.set_max_timestamp(validated.max_timestamp),
        TimestampType::LogAppendTime => batch.set_log_append_time(validated.max_timestamp),
    }
    batch.set_base_offset(BASE_OFFSET);
    batch.set_leader_epoch(LeaderEpoch(1));
    stored
}

fn read(bytes: &[u8]) -> Vec<Record> {
    let batch = Batch::parse(bytes).expect("a stored batch parses");
    batch.verify_crc().expect("a stored batch has its CRC");
    let records = batch.records(MAX_DECOMPRESSED_SIZE).expect("a stored batch decompresses");
    let owned = |bytes: Option<&[u8]>| bytes.map(<[u8]>::to_vec);
    let records = records.iter().map(|record| record.expect("a stored record can be read"));
    records
        .map(|record| Record {
            offset: record.offset,
            timestamp: record.timestamp,
            key: owned(record.key),
            value: owned(record.value),
            headers: record.headers.map(|it| (it.key.to_vec(), owned(it.value))).collect(),
        })
        .collect()
}

fn check_timestamps(batch: &Batch, all: &[Record], rules: &ProduceRules, validated: &Validated) {
    let earliest = rules.now_ms.saturating_sub(rules.timestamp_before_max_ms);
    let allowed = earliest..=rules.now_ms.saturating_add(rules.timestamp_after_max_ms);
    let timestamps = all.iter().map(|record| record.timestamp);
    assert!(timestamps.clone().all(|it| it == NO_TIMESTAMP || allowed.contains(&it)));

    let newest = timestamps.fold(NO_TIMESTAMP, i64::max);
    assert_eq!(batch.header().max_timestamp, newest);
    if newest > NO_TIMESTAMP {
        let found = batch.first_at_or_after(newest, 0, rules.max_decompressed_size);
        let offset = BASE_OFFSET + i64::from(validated.max_timestamp_offset_delta);
        assert_eq!(found.expect("a valid batch can be searched").map(|it| it.offset), Some(offset));
    }
}

/// Compaction keeps every second record, and gives the batch a delete horizon.
fn check_thinning(batch: &Batch, all: &[Record]) {
    let records = batch.records(MAX_DECOMPRESSED_SIZE).expect("it was just read");
    let kept = records.iter().flatten().step_by(2);
    let thinned = batch::thinned(batch.header(), Some(5_000), kept).expect("it can be thinned");
    assert_eq!(read(&thinned), Vec::from_iter(all.iter().step_by(2).cloned()));
    let (old, new) = (batch.header(), *Batch::parse(&thinned).expect("it was just read").header());
    assert_eq!((new.next_offset(), new.last_sequence()), (old.next_offset(), old.last_sequence()));
}
