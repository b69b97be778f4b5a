//! Our batches against those of `kafka-protocol`, under each codec.

use bytes::{Bytes, BytesMut};
use kafka_protocol::protocol::StrBytes;
use kafka_protocol::records as theirs;
use proptest::prelude::*;

use super::NO_LIMIT;
use crate::batch::{Batch, BatchBuilder, Compression, Header};
use crate::tests::check;
use crate::{LeaderEpoch, ProducerId};

const CODECS: [(Compression, theirs::Compression); 5] = [
    (Compression::None, theirs::Compression::None),
    (Compression::Gzip, theirs::Compression::Gzip),
    (Compression::Snappy, theirs::Compression::Snappy),
    (Compression::Lz4, theirs::Compression::Lz4),
    (Compression::Zstd, theirs::Compression::Zstd),
];

/// Mostly short, and now and then long enough to fill more than one block of a codec.
fn payload() -> impl Strategy<Value = Option<Bytes>> {
    let repeats = prop_oneof![9 => Just(1), 1 => Just(9000)];
    let bytes = (prop::collection::vec(any::<u8>(), 0..20), repeats);
    prop::option::of(bytes.prop_map(|(bytes, repeats)| bytes.repeat(repeats).into()))
}

/// The records of one batch. The first is the oldest, as that is their base timestamp.
fn records() -> impl Strategy<Value = Vec<theirs::Record>> {
    let headers = prop::collection::vec(("[a-zé]{0,5}", payload()), 0..3);
    let contents = prop::collection::vec((0..1_i64 << 30, payload(), payload(), headers), 1..6);
    let producer = (0..i64::MAX, 0..i16::MAX, 0..1_i32 << 30);
    (0..1_i64 << 60, 0..i32::MAX, producer, any::<[bool; 2]>(), contents).prop_map(
        |(base_offset, leader_epoch, producer, [transactional, control], contents)| {
            let record = |(index, (age, key, value, headers)): (i32, (i64, _, _, Vec<_>))| {
                let header = |(key, value)| (StrBytes::from_string(key), value);
                theirs::Record {
                    transactional,
                    control,
                    delete_horizon: false,
                    partition_leader_epoch: leader_epoch,
                    producer_id: producer.0,
                    producer_epoch: producer.1,
                    sequence: producer.2 + index,
                    timestamp_type: theirs::TimestampType::Creation,
                    offset: base_offset + i64::from(index),
                    timestamp: 1_700_000_000_000 + if index == 0 { 0 } else { age },
                    key,
                    value,
                    headers: headers.into_iter().map(header).collect(),
                }
            };
            (0..).zip(contents).map(record).collect()
        },
    )
}

fn headers_of(record: &theirs::Record) -> Vec<Header<'_>> {
    let headers = record.headers.iter();
    headers.map(|(key, value)| Header { key: key.as_bytes(), value: value.as_deref() }).collect()
}

fn build_ours(records: &[theirs::Record], compression: Compression) -> Bytes {
    let first = &records[0];
    let mut builder = BatchBuilder::new(compression)
        .base_offset(first.offset)
        .leader_epoch(LeaderEpoch(first.partition_leader_epoch))
        .producer(ProducerId(first.producer_id), first.producer_epoch, first.sequence);
    if first.transactional {
        builder = builder.transactional();
    }
    if first.control {
        builder = builder.control();
    }
    for record in records {
        let (key, value) = (record.key.as_deref(), record.value.as_deref());
        builder.push(record.timestamp, key, value, &headers_of(record));
    }
    builder.build().unwrap()
}

#[test]
fn they_read_what_we_write() {
    check(48, records(), |records| {
        for (compression, their_compression) in CODECS {
            let mut bytes = build_ours(&records, compression);
            let decoded = theirs::RecordBatchDecoder::decode(&mut bytes).unwrap();
            assert!(bytes.is_empty());
            assert_eq!((decoded.compression, &decoded.records), (their_compression, &records));
        }
    });
}

#[test]
fn we_read_what_they_write() {
    check(48, records(), |records| {
        for (compression, their_compression) in CODECS {
            let mut bytes = BytesMut::new();
            let options =
                theirs::RecordEncodeOptions { version: 2, compression: their_compression };
            theirs::RecordBatchEncoder::encode(&mut bytes, &records, &options).unwrap();

            let batch = Batch::parse(&bytes).unwrap();
            batch.verify_crc().unwrap();
            let (header, last) = (batch.header(), records.last().unwrap());
            assert_eq!((header.compression, header.total_size()), (compression, bytes.len()));
            assert_eq!(
                (header.last_offset(), header.last_sequence()),
                (last.offset, last.sequence)
            );
            let ours = batch.records(NO_LIMIT).unwrap();
            assert_eq!(ours.iter().count(), records.len());
            for (ours, theirs) in ours.iter().map(Result::unwrap).zip(&records) {
                assert_eq!((ours.offset, ours.timestamp), (theirs.offset, theirs.timestamp));
                assert_eq!(
                    (ours.key, ours.value),
                    (theirs.key.as_deref(), theirs.value.as_deref())
                );
                assert_eq!(ours.headers.collect::<Vec<_>>(), headers_of(theirs));
            }
            // This covers every field of the header, and the exact bytes of the records.
            let plain = batch.recompress(Compression::None, NO_LIMIT).unwrap();
            assert_eq!(plain, build_ours(&records, Compression::None));
        }
    });
}
