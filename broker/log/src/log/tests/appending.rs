use klamm_wire::ErrorCode;

use super::*;

#[test]
fn a_leader_assigns_offsets_and_epochs_and_stores_the_rest_as_it_came() {
    let mut rig = Rig::new(LogConfig::default());
    let compressed = build(BatchBuilder::new(Compression::Zstd), &[5, 9, 7]);
    rig.append(pair(), 1).unwrap();
    let appended = rig.append(compressed.clone(), 4).unwrap();
    assert_eq!(
        appended,
        Appended { base_offset: 2, last_offset: 4, duplicate: false, timestamp: 9 }
    );
    assert_eq!(read_all(&rig.log), [stamped(pair(), 0, 1), stamped(compressed, 2, 4)].concat());
}

#[test]
fn a_leader_refuses_what_is_not_one_batch_or_goes_back_in_epoch() {
    let mut rig = Rig::new(LogConfig::default());
    assert_eq!(rig.append(pair(), -1).unwrap_err().code(), ErrorCode::FENCED_LEADER_EPOCH);
    rig.append(pair(), 3).unwrap();
    assert_eq!(rig.append(pair(), 2).unwrap_err().code(), ErrorCode::FENCED_LEADER_EPOCH);
    for bytes in [Vec::new(), pair()[..70].to_vec(), [pair(), pair()].concat()] {
        assert_eq!(rig.append(bytes, 3).unwrap_err().code(), ErrorCode::CORRUPT_MESSAGE);
    }
    assert_eq!((rig.range(), rig.log.is_poisoned()), ((0, 2), false));
}

#[test]
fn offsets_do_not_overflow() {
    let mut rig = Rig::new(LogConfig::default());
    rig.log.reset_to(i64::MAX - 3).unwrap();
    rig.append(pair(), 0).unwrap();
    assert_eq!(rig.append(pair(), 0).unwrap_err().code(), ErrorCode::CORRUPT_MESSAGE);
    rig.crash().unwrap();
    assert_eq!(rig.read(i64::MAX - 2).unwrap(), [i64::MAX - 3]);
}

#[test]
fn segments_roll_by_size_and_an_oversized_batch_gets_its_own() {
    let mut rig = Rig::with_pairs(4);
    assert_eq!((rig.log.segment_count(), rig.log.size_bytes()), (2, 4 * PAIR_BYTES));
    rig.append(batch(&[1; 40]), 0).unwrap();
    rig.append(pair(), 0).unwrap();
    assert_eq!([6, 8, 48].map(|offset| rig.read(offset).unwrap()), [[6], [8], [48]]);
}

#[test]
fn segments_roll_by_the_brokers_clock_across_a_restart() {
    let mut rig = Rig::new(LogConfig { segment_ms: 100, ..LogConfig::default() });
    for (now_ms, timestamp, segments) in [(1_000, 0, 1), (1_100, i64::MAX, 1), (1_101, 0, 2)] {
        rig.log.append_as_leader(&batch(&[timestamp]), LeaderEpoch(0), now_ms).unwrap();
        assert_eq!(rig.log.segment_count(), segments);
        rig.crash().unwrap();
    }
}

#[test]
fn epochs_end_where_the_next_begins() {
    let mut rig = Rig::new(small_segments());
    assert_eq!((rig.log.last_epoch(), rig.log.end_of_epoch(LeaderEpoch(3))), (None, (None, 0)));
    for epoch in [2, 2, 5, 6] {
        rig.append(pair(), epoch).unwrap();
    }
    let ends = [(1, None, 0), (2, Some(2), 4), (4, Some(2), 4), (5, Some(5), 6), (9, Some(6), 8)];
    for (asked, found, end) in ends {
        assert_eq!(rig.log.end_of_epoch(LeaderEpoch(asked)), (found.map(LeaderEpoch), end));
    }
    for (offset, epoch) in [(-1, None), (3, Some(2)), (4, Some(5)), (7, Some(6)), (8, None)] {
        assert_eq!(rig.log.epoch_at(offset), epoch.map(LeaderEpoch));
    }
    rig.log.advance_start(5).unwrap();
    assert_eq!((rig.log.epoch_at(4), rig.log.end_of_epoch(LeaderEpoch(2))), (None, (None, 5)));
}

#[test]
fn a_follower_copies_whole_batches_and_rolls_where_the_leader_did() {
    let leader = Rig::with_pairs(8);
    let (mut follower, fetched) = (Rig::new(small_segments()), read_all(&leader.log));
    let mut copied = 0;
    for fetched_up_to in [30, 70, 200, fetched.len() - 1, fetched.len()] {
        let response = &fetched[copied..fetched_up_to];
        copied += follower.log.append_as_follower(response, LeaderEpoch(0), 0).unwrap();
        assert_eq!(copied as u64, fetched_up_to as u64 / PAIR_BYTES * PAIR_BYTES);
    }
    assert_eq!(follower.snapshot(), leader.snapshot());
}

#[test]
fn a_follower_refuses_a_response_with_one_bad_batch() {
    let mut flipped = stamped(pair(), 4, 3);
    flipped[70] ^= 1;
    let cases = [
        (flipped, Flaw::Checksum),
        (stamped(pair(), 5, 3), Flaw::Offset(5)),
        (stamped(pair(), 3, 3), Flaw::Offset(3)),
        (stamped(pair(), 4, 2), Flaw::Epoch(LeaderEpoch(2))),
        (stamped(pair(), -4, 3), Flaw::Malformed),
        (vec![0; 100], Flaw::Malformed),
    ];
    for (bad, expected) in cases {
        let mut rig = Rig::with_pairs(1);
        let response = [stamped(pair(), 2, 3), bad].concat();
        let error = rig.log.append_as_follower(&response, LeaderEpoch(3), 0).unwrap_err();
        assert!(matches!(error, LogError::InvalidBatch { offset: 4, flaw } if flaw == expected));
        assert_eq!(rig.range(), (0, 2));
    }
}

#[test]
fn a_follower_refuses_batches_from_an_epoch_above_its_fetch() {
    let mut rig = Rig::with_pairs(1);
    let refused = rig.log.append_as_follower(&stamped(pair(), 2, 4), LeaderEpoch(3), 0);
    assert!(matches!(refused, Err(LogError::EpochAboveFetch { found: LeaderEpoch(4), .. })));
    assert_eq!(rig.range(), (0, 2));
}

#[test]
fn an_empty_follower_accepts_the_batch_that_straddles_its_start() {
    let mut rig = Rig::new(small_segments());
    rig.log.reset_to(11).unwrap();
    for outside in [9, 12] {
        assert!(
            rig.log.append_as_follower(&stamped(pair(), outside, 2), LeaderEpoch(2), 0).is_err()
        );
    }
    rig.log.append_as_follower(&stamped(pair(), 10, 2), LeaderEpoch(2), 0).unwrap();
    for _ in 0..2 {
        rig.crash().unwrap();
        assert_eq!((rig.range(), rig.read(11).unwrap()), ((11, 12), vec![10]));
        assert_eq!((rig.log.epoch_at(10), rig.log.epoch_at(11)), (None, Some(LeaderEpoch(2))));
        rig.sync();
    }
}

#[test]
fn a_straddling_batch_tells_recovery_that_the_start_had_moved() {
    let mut rig = Rig::with_pairs(2);
    rig.log.advance_start(4).unwrap();
    rig.log.append_as_follower(&stamped(pair(), 3, 2), LeaderEpoch(2), 0).unwrap();
    rig.crash().unwrap();
    assert_eq!((rig.range(), rig.read(4).unwrap()), ((4, 5), vec![3]));
}
