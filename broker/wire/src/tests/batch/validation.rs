//! What a leader accepts from a producer, and what it answers otherwise.

use proptest::prelude::*;
use proptest::sample::Index;

use super::{at, batch_at, patched, timestamps_of, with_payload};
use crate::batch::{Batch, BatchBuilder, BatchError, BatchMut, Compression, HEADER_SIZE, Header};
use crate::batch::{NO_TIMESTAMP, ProduceRules, RecordError, RecordFault, TimestampType, validate};
use crate::tests::{check, peak_memory};
use crate::{ErrorCode, ProducerId};

fn plain() -> Vec<u8> {
    batch_at(Compression::None, &[10, 30, 20])
}

fn refusal(bytes: &[u8]) -> BatchError {
    validate(bytes, &ProduceRules::default()).unwrap_err()
}

/// Accepts timestamps from 90 to 105.
fn narrow_window() -> ProduceRules {
    ProduceRules {
        now_ms: 100,
        timestamp_before_max_ms: 10,
        timestamp_after_max_ms: 5,
        ..ProduceRules::default()
    }
}

#[test]
fn an_unset_max_timestamp_is_recomputed_and_repaired() {
    for compression in Compression::ALL {
        let honest = batch_at(compression, &[10, 30, 20, 30]);
        let mut unset = patched(honest.clone(), at::MAX_TIMESTAMP, &NO_TIMESTAMP.to_be_bytes());
        let checked = validate(&unset, &ProduceRules::default()).unwrap();
        assert_eq!((checked.max_timestamp, checked.max_timestamp_offset_delta), (30, 1));
        BatchMut::parse(&mut unset).unwrap().set_max_timestamp(checked.max_timestamp);
        assert_eq!(unset, honest);
    }
}

#[test]
fn each_bad_header_has_its_error_and_code() {
    use BatchError::*;
    let (invalid, corrupt) = (ErrorCode::INVALID_RECORD, ErrorCode::CORRUPT_MESSAGE);
    let cases: [(usize, &[u8], BatchError, ErrorCode); 13] = [
        (at::MAGIC, &[1], UnsupportedMagic(1), invalid),
        (at::MAGIC, &[3], UnsupportedMagic(3), corrupt),
        (at::LENGTH, &[0, 0, 0, 48], InvalidLength(48), corrupt),
        (at::LENGTH, &[0, 0, 1, 0], Truncated { needed: 268, available: plain().len() }, invalid),
        (at::BASE_OFFSET, &5_i64.to_be_bytes(), NonZeroBaseOffset(5), invalid),
        (at::ATTRIBUTES, &[0, 5], UnknownCompression(5), ErrorCode::UNSUPPORTED_COMPRESSION_TYPE),
        (at::ATTRIBUTES, &[0, 0x20], ControlBatch, invalid),
        (at::ATTRIBUTES, &[0, 0x40], DeleteHorizon, invalid),
        (at::ATTRIBUTES, &[0, 0x10], TransactionWithoutProducer, invalid),
        (at::RECORD_COUNT, &[0; 4], InvalidCount(0), invalid),
        (at::RECORD_COUNT, &i32::MIN.to_be_bytes(), InvalidCount(i32::MIN), invalid),
        (
            at::RECORD_COUNT,
            &[0, 0, 0, 2],
            CountMismatch { count: 2, last_offset_delta: 2 },
            invalid,
        ),
        (
            at::LAST_OFFSET_DELTA,
            &[255; 4],
            CountMismatch { count: 3, last_offset_delta: -1 },
            invalid,
        ),
    ];
    for (position, bytes, expected, code) in cases {
        let error = refusal(&patched(plain(), position, bytes));
        assert_eq!((&error, error.error_code()), (&expected, code));
    }
}

#[test]
fn a_short_message_of_an_old_format_is_named_as_such() {
    let mut legacy = [0; 26];
    legacy[at::LENGTH + 3] = 14;
    assert_eq!(refusal(&legacy), BatchError::UnsupportedMagic(0));
}

#[test]
fn any_flipped_bit_under_the_crc_is_corruption() {
    // The attributes are read first, and have errors of their own.
    for position in (at::CRC..at::ATTRIBUTES).chain(at::LAST_OFFSET_DELTA..plain().len()) {
        let mut bytes = plain();
        bytes[position] ^= 1 << (position % 8);
        assert_eq!(refusal(&bytes).error_code(), ErrorCode::CORRUPT_MESSAGE, "at {position}");
    }
}

#[test]
fn a_partition_takes_exactly_one_batch() {
    assert_eq!(refusal(&[]).error_code(), ErrorCode::INVALID_RECORD);
    assert_eq!(refusal(&plain().repeat(2)), BatchError::BytesAfterBatch(plain().len()));
    assert_eq!(refusal(&[plain(), vec![0]].concat()), BatchError::BytesAfterBatch(1));
}

#[test]
fn size_and_zstd_follow_the_rules() {
    let bytes = batch_at(Compression::Zstd, &[1]);
    let code = |rules| validate(&bytes, &rules).err().map(|error| error.error_code());
    let rules = ProduceRules { max_batch_size: bytes.len(), ..ProduceRules::default() };
    assert_eq!(code(rules), None);
    let too_large = Some(ErrorCode::MESSAGE_TOO_LARGE);
    assert_eq!(code(ProduceRules { max_batch_size: bytes.len() - 1, ..rules }), too_large);
    assert_eq!(code(ProduceRules { max_decompressed_size: 1, ..rules }), too_large);
    let unsupported = Some(ErrorCode::UNSUPPORTED_COMPRESSION_TYPE);
    assert_eq!(code(ProduceRules { allow_zstd: false, ..rules }), unsupported);
}

#[test]
fn an_idempotent_batch_needs_a_sequence() {
    let mut builder = BatchBuilder::new(Compression::None).producer(ProducerId(0), 0, -1);
    builder.push(0, None, None, &[]);
    assert_eq!(refusal(&builder.build().unwrap()), BatchError::NegativeSequence(-1));
}

#[test]
fn the_records_must_be_as_many_as_the_header_counts() {
    let records = |count| batch_at(Compression::None, &vec![10; count]).split_off(HEADER_SIZE);
    let missing = BatchError::MalformedRecord { index: 2, reason: "the batch ends before it" };
    assert_eq!(refusal(&with_payload(&plain(), &records(2))), missing);
    let extra = BatchError::BytesAfterRecords(records(1).len());
    assert_eq!(refusal(&with_payload(&plain(), &records(4))), extra);
}

#[test]
fn a_malformed_record_is_refused_with_the_reason() {
    // Length, attributes, timestamp, offset, key, value, headers. In zigzag, 1 is -1 and 2 is 1.
    let cases: [(&[u8], &str); 8] = [
        (&[14, 0, 0, 0, 1, 1, 0], "its length does not fit the batch"),
        (&[1], "its length does not fit the batch"),
        (&[0], "it is empty"),
        (&[12, 0, 0, 0, 6, 1, 0], "its key does not fit"),
        (&[12, 0, 0, 0, 1, 3, 0], "its value does not fit"),
        (&[12, 0, 0, 0, 1, 1, 1], "its header count is invalid"),
        (&[16, 0, 0, 0, 1, 1, 2, 1, 1], "a header's key is null"),
        (&[14, 0, 0, 0, 1, 1, 0, 0], "bytes follow its last header"),
    ];
    for (record, reason) in cases {
        let bytes = with_payload(&batch_at(Compression::None, &[0]), record);
        assert_eq!(refusal(&bytes), BatchError::MalformedRecord { index: 0, reason });
    }
}

#[test]
fn offset_deltas_must_be_consecutive() {
    let records = [0, 2, 2].map(|delta| [12, 0, 0, 2 * delta, 1, 1, 0]).concat();
    let error = refusal(&with_payload(&plain(), &records));
    let expected = RecordError { index: 1, fault: RecordFault::OffsetOutOfPlace(2) };
    assert_eq!(error.record_errors(), [expected]);
    assert_eq!(error.error_code(), ErrorCode::INVALID_RECORD);
}

#[test]
fn a_compacted_topic_refuses_keyless_records_by_index() {
    let mut builder = BatchBuilder::new(Compression::Snappy);
    for key in [Some(&b"k"[..]), None, Some(b""), None] {
        builder.push(0, key, None, &[]);
    }
    let bytes = builder.build().unwrap();
    assert!(validate(&bytes, &ProduceRules::default()).is_ok());
    let rules = ProduceRules { require_keys: true, ..ProduceRules::default() };
    let error = validate(&bytes, &rules).unwrap_err();
    let expected = [1, 3].map(|index| RecordError { index, fault: RecordFault::MissingKey });
    assert_eq!(error.record_errors(), expected);
    assert_eq!(error.error_code(), ErrorCode::INVALID_RECORD);
    assert!(error.to_string().starts_with("2 of the batch's records were refused; record 1: "));
}

#[test]
fn timestamps_must_lie_within_the_bounds() {
    let timestamps = [89, 90, 105, 106, NO_TIMESTAMP, i64::MIN, i64::MAX];
    let error = validate(&batch_at(Compression::None, &timestamps), &narrow_window()).unwrap_err();
    let refused: Vec<_> = error.record_errors().iter().map(|error| error.index).collect();
    assert_eq!((refused, error.error_code()), (vec![0, 3, 5, 6], ErrorCode::INVALID_TIMESTAMP));
    let fault = RecordFault::TimestampOutOfRange { timestamp: 89, earliest: 90, latest: 105 };
    assert_eq!(error.record_errors()[0].fault, fault);
}

#[test]
fn log_append_time_ignores_the_producers_clock() {
    let rules = ProduceRules { timestamp_type: TimestampType::LogAppendTime, ..narrow_window() };
    let checked = validate(&plain(), &rules).unwrap();
    assert_eq!((checked.max_timestamp, checked.max_timestamp_offset_delta), (100, 0));
}

#[test]
fn a_client_cannot_stamp_log_append_time_itself() {
    let mut bytes = plain();
    BatchMut::parse(&mut bytes).unwrap().set_log_append_time(100);
    let rules = ProduceRules { timestamp_type: TimestampType::LogAppendTime, ..narrow_window() };
    let error = validate(&bytes, &rules).unwrap_err();
    assert_eq!(error.record_errors()[0].fault, RecordFault::LogAppendTimeFromClient);
    assert_eq!(error.error_code(), ErrorCode::INVALID_TIMESTAMP);

    // Under CreateTime the flag is dropped, so the bounds apply to the timestamps behind it.
    assert_eq!(validate(&bytes, &narrow_window()).unwrap_err().record_errors().len(), 3);
    let checked = validate(&bytes, &ProduceRules::default()).unwrap();
    BatchMut::parse(&mut bytes).unwrap().set_max_timestamp(checked.max_timestamp);
    assert_eq!(timestamps_of(&bytes), [10, 30, 20]);
}

#[test]
fn the_list_of_refused_records_is_capped() {
    let mut builder = BatchBuilder::new(Compression::None);
    (0..5000).for_each(|_| builder.push(100, None, None, &[]));
    builder.push(0, Some(b"too old"), None, &[]);
    let rules = ProduceRules { require_keys: true, ..narrow_window() };
    let error = validate(&builder.build().unwrap(), &rules).unwrap_err();
    assert!(matches!(error, BatchError::RecordsRefused { count: 5001, .. }));
    assert_eq!(error.record_errors().len(), 1000);
    assert_eq!(error.error_code(), ErrorCode::INVALID_TIMESTAMP);
}

#[test]
fn validating_an_uncompressed_batch_allocates_nothing() {
    let mut builder = BatchBuilder::new(Compression::None);
    let headers = [Header { key: b"h", value: Some(b"v") }];
    (0..1000).for_each(|n| builder.push(n, Some(b"key"), Some(b"value"), &headers));
    let bytes = builder.build().unwrap();
    assert_eq!(peak_memory(|| assert!(validate(&bytes, &ProduceRules::default()).is_ok())), 0);
}

#[test]
fn damage_behind_a_good_crc_never_panics_and_what_passes_can_be_read() {
    let limit = 1 << 16;
    let rules = ProduceRules { max_decompressed_size: limit, ..ProduceRules::default() };
    let damage = prop::collection::vec((any::<Index>(), any::<u8>()), 0..4);
    let payload = prop::option::weighted(0.2, prop::collection::vec(any::<u8>(), 0..40));
    let originals = Compression::ALL.map(|compression| batch_at(compression, &[10, 30, 20]));
    check(4000, (0..originals.len(), payload, damage), |(codec, payload, damage)| {
        let mut bytes = originals[codec].clone();
        if let Some(payload) = payload {
            bytes = with_payload(&bytes, &payload);
        }
        for (position, byte) in damage {
            let position = position.index(bytes.len());
            bytes = patched(bytes, position, &[byte]);
        }
        let mut verdict = None;
        let memory = peak_memory(|| verdict = validate(&bytes, &rules).ok());
        assert!(memory < 1 << 20, "{memory}");
        let readable = Batch::parse(&bytes).and_then(|batch| {
            batch.first_at_or_after(i64::MIN, i64::MAX, limit)?;
            batch.max_timestamp_record(limit)
        });
        if let Some(checked) = verdict {
            assert!(readable.is_ok());
            BatchMut::parse(&mut bytes).unwrap().set_max_timestamp(checked.max_timestamp);
            let newest = timestamps_of(&bytes).into_iter().fold(NO_TIMESTAMP, i64::max);
            assert_eq!(checked.max_timestamp, newest);
        }
    });
}
