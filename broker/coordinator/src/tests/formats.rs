//! The expected bytes are spelt out from Kafka's schemas, field by field.

use bytes::Bytes;
use klamm_wire::batch::{BatchBuilder, Compression};
use klamm_wire::{LeaderEpoch, TopicId, Uuid};

use crate::Stored;
use crate::record::*;

const OFFSET_KEY: &[u8] = b"\0\x01\0\x01g\0\x01t\0\0\0\x03";

fn offset_record(value: OffsetCommitValue) -> Record {
    Record::Offset { group: "g".into(), topic: "t".into(), partition: 3, value: Some(value) }
}

fn replay(key: &[u8], value: &[u8], mut builder: BatchBuilder) -> String {
    builder.push(0, Some(key), Some(value), &[]);
    replay_batches(&builder.build().unwrap(), &mut Stored::default()).unwrap_err().to_string()
}

#[test]
fn an_offset_is_written_as_kafkas_version_4() {
    let record = offset_record(OffsetCommitValue {
        offset: 42,
        leader_epoch: LeaderEpoch(7),
        metadata: "m".into(),
        commit_timestamp: 9,
        topic_id: TopicId(Uuid([0xab; 16])),
        ..Default::default()
    });
    let fields: [&[u8]; 7] = [
        b"\0\x04",
        &42_i64.to_be_bytes(),
        &7_i32.to_be_bytes(),
        b"\x02m",
        &9_i64.to_be_bytes(),
        b"\x01\0\x10", // One tagged field: tag 0, of 16 bytes.
        &[0xab; 16],
    ];
    assert_eq!(record.encode().unwrap(), (OFFSET_KEY.into(), Some(fields.concat().into())));
}

#[test]
fn a_group_is_written_as_kafkas_version_3() {
    let member = MemberMetadata {
        member_id: "m".into(),
        group_instance_id: None,
        client_id: "c".into(),
        client_host: "h".into(),
        rebalance_timeout: 1,
        session_timeout: 2,
        subscription: "s".into(),
        assignment: "a".into(),
    };
    let value = GroupMetadataValue {
        protocol_type: "t".into(),
        generation: 5,
        protocol: Some("p".into()),
        leader: Some("m".into()),
        current_state_timestamp: 9,
        members: vec![member],
    };
    let fields: [&[u8]; 7] = [
        b"\0\x03\0\x01t",
        &5_i32.to_be_bytes(),
        b"\0\x01p\0\x01m",
        &9_i64.to_be_bytes(),
        &1_i32.to_be_bytes(),
        b"\0\x01m\xff\xff\0\x01c\0\x01h",
        b"\0\0\0\x01\0\0\0\x02\0\0\0\x01s\0\0\0\x01a",
    ];
    assert_eq!(
        Record::Group { group: "g".into(), value: Some(value) }.encode().unwrap(),
        (Bytes::from_static(b"\0\x02\0\x01g"), Some(fields.concat().into()))
    );
}

#[test]
fn a_reset_has_a_key_of_its_own_in_a_type_of_klamms() {
    let partitions = vec![ResetPartition { index: 3, previous_offset: -1, new_offset: 42 }];
    let topics = vec![ResetTopic { name: "t".into(), partitions }];
    let value = Some(ResetValue { serial: 5, timestamp: 9, topics });
    let record = Record::Reset { group: "g".into(), id: "r".into(), value };
    let fields: [&[u8]; 8] = [
        b"\0\0",
        &5_i32.to_be_bytes(),
        &9_i64.to_be_bytes(),
        b"\x02\x02t\x02",
        &3_i32.to_be_bytes(),
        &(-1_i64).to_be_bytes(),
        &42_i64.to_be_bytes(),
        b"\0\0\0", // No tagged fields in the partition, the topic or the value.
    ];
    let (key, value) = record.encode().unwrap();
    assert_eq!((&key[..], &value), (&b"\x27\x10\0\x01g\0\x01r"[..], &Some(fields.concat().into())));
    assert_eq!(Record::decode(key, value).unwrap(), record);
}

#[test]
fn kafkas_version_1_offset_is_read_with_its_expiry() {
    let fields: [&[u8]; 5] =
        [b"\0\x01", &42_i64.to_be_bytes(), b"\0\0", &9_i64.to_be_bytes(), &99_i64.to_be_bytes()];
    let value = OffsetCommitValue {
        offset: 42,
        commit_timestamp: 9,
        expire_timestamp: 99,
        ..Default::default()
    };
    assert_eq!(value.expiry(), Some(99));
    let decoded = Record::decode(OFFSET_KEY.into(), Some(fields.concat().into())).unwrap();
    assert_eq!(decoded, offset_record(value));
}

#[test]
fn what_a_newer_release_wrote_is_refused_and_not_skipped() {
    let plain = || BatchBuilder::new(Compression::None);
    assert_eq!(
        replay(b"\0\x04", b"\0\0", plain()),
        "a record of type 4 was written by a newer release"
    );
    assert_eq!(
        replay(OFFSET_KEY, b"\0\x05", plain()),
        "a record of version 5 was written by a newer release"
    );
}

#[test]
fn a_damaged_batch_is_refused() {
    let records = [offset_record(OffsetCommitValue::default())];
    let mut bytes = encode_batches(&records, 0, 1_000).unwrap().concat();
    *bytes.last_mut().unwrap() ^= 1;
    assert!(matches!(replay_batches(&bytes, &mut Stored::default()), Err(RecordError::Batch(_))));
}

#[test]
fn many_records_are_split_into_batches_that_fit() {
    let records = vec![offset_record(OffsetCommitValue::default()); 100];
    let batches = encode_batches(&records, 0, 500).unwrap();
    assert!(batches.iter().all(|batch| batch.len() <= 500));
    let counts = batches.iter().map(|batch| replay_batches(batch, &mut Stored::default()).unwrap());
    assert_eq!(counts.flatten().sum::<i64>(), 100);
}
