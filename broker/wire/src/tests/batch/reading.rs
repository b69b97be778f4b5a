//! Walking, searching and stamping batches.

use super::{NO_LIMIT, at, batch_at, patched, timestamps_of};
use crate::batch::{self, Batch, BatchBuilder, BatchError, BatchHeader, BatchMut, Compression};
use crate::batch::{HEADER_SIZE, Header, TimestampType, TimestampedOffset};
use crate::{LeaderEpoch, ProducerId};

#[test]
fn a_partial_batch_at_the_end_is_left_over() {
    let one = batch_at(Compression::None, &[1, 2]);
    let bytes = one.repeat(3);
    for length in 0..=bytes.len() {
        let mut batches = batch::batches(&bytes[..length]);
        let whole: Vec<_> = batches.by_ref().map(|batch| batch.unwrap().as_bytes()).collect();
        assert_eq!(whole, vec![&one; length / one.len()]);
        assert_eq!(batches.remainder().len(), length % one.len());
    }
}

#[test]
fn a_bad_header_ends_the_walk_with_one_error() {
    let good = batch_at(Compression::None, &[1]);
    let bad = patched(good.clone(), at::LENGTH, &(-12_i32).to_be_bytes());
    let bytes = [&good[..], &bad, &good].concat();
    let errors: Vec<_> = batch::batches(&bytes).map(Result::err).collect();
    assert_eq!(errors, [None, Some(BatchError::InvalidLength(-12))]);
}

#[test]
fn headers_keep_their_order_and_repeated_keys() {
    let headers = [
        Header { key: b"b", value: Some(b"1") },
        Header { key: b"a", value: None },
        Header { key: b"b", value: Some(b"") },
    ];
    let mut builder = BatchBuilder::new(Compression::None);
    builder.push(0, None, None, &headers);
    let size = builder.uncompressed_size();
    let bytes = builder.build().unwrap();
    assert_eq!(bytes.len(), size);
    let records = Batch::parse(&bytes).unwrap().records(0).unwrap();
    assert_eq!(records.iter().next().unwrap().unwrap().headers.collect::<Vec<_>>(), headers);
}

#[test]
fn a_batch_needs_a_record() {
    assert_eq!(BatchBuilder::new(Compression::None).build(), Err(BatchError::InvalidCount(0)));
}

#[test]
fn sequences_wrap_to_zero() {
    for (base, last) in
        [(0, 2), (i32::MAX - 2, i32::MAX), (i32::MAX - 1, 0), (i32::MAX, 1), (-1, -1)]
    {
        let mut builder = BatchBuilder::new(Compression::None).producer(ProducerId(1), 0, base);
        (0..3).for_each(|_| builder.push(0, None, None, &[]));
        let header = BatchHeader::parse(&builder.build().unwrap()[..HEADER_SIZE]).unwrap();
        assert_eq!(header.last_sequence(), last, "from {base}");
    }
}

#[test]
fn offset_and_epoch_are_set_without_a_new_crc() {
    let mut bytes = batch_at(Compression::Gzip, &[1, 2, 3]);
    let crc = BatchHeader::parse(&bytes).unwrap().crc;
    let mut stamped = BatchMut::parse(&mut bytes).unwrap();
    stamped.set_base_offset(100);
    stamped.set_leader_epoch(LeaderEpoch(4));
    let header = *stamped.header();

    let batch = Batch::parse(&bytes).unwrap();
    assert_eq!((batch.header(), batch.verify_crc()), (&header, Ok(())));
    assert_eq!((header.crc, header.leader_epoch, header.next_offset()), (crc, LeaderEpoch(4), 103));
}

#[test]
fn log_append_time_replaces_every_timestamp_and_spares_the_next_batch() {
    let original = batch_at(Compression::Zstd, &[1, 3, 2]);
    let mut bytes = original.repeat(2);
    BatchMut::parse(&mut bytes).unwrap().set_log_append_time(50);

    let batch = Batch::parse(&bytes).unwrap();
    assert_eq!(batch.verify_crc(), Ok(()));
    assert_eq!(batch.header().timestamp_type, TimestampType::LogAppendTime);
    assert_eq!(timestamps_of(&bytes), [50, 50, 50]);
    let first = TimestampedOffset { offset: 0, timestamp: 50 };
    assert_eq!(batch.max_timestamp_record(NO_LIMIT), Ok(Some(first)));
    assert_eq!(bytes[original.len()..], original);
}

#[test]
fn a_search_by_time_finds_the_record_and_not_its_batch() {
    for compression in Compression::ALL {
        let bytes = batch_at(compression, &[20, 10, 40, 30, 40]);
        let bytes = patched(bytes, at::BASE_OFFSET, &100_i64.to_be_bytes());
        let batch = Batch::parse(&bytes).unwrap();
        let found = |offset, timestamp| Ok(Some(TimestampedOffset { offset, timestamp }));
        assert_eq!(batch.first_at_or_after(5, 0, NO_LIMIT), found(100, 20));
        assert_eq!(batch.first_at_or_after(21, 0, NO_LIMIT), found(102, 40));
        assert_eq!(batch.first_at_or_after(40, 0, NO_LIMIT), found(102, 40));
        assert_eq!(batch.first_at_or_after(21, 103, NO_LIMIT), found(103, 30));
        assert_eq!(batch.first_at_or_after(41, 0, NO_LIMIT), Ok(None));
        assert_eq!(batch.max_timestamp_record(NO_LIMIT), found(102, 40));
    }
}
