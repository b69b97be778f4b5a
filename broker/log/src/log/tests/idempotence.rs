use klamm_wire::ErrorCode;

use super::*;

#[derive(Debug, PartialEq)]
enum Verdict {
    New,
    DuplicateOf(i64),
    Refused(ErrorCode),
}
use Verdict::{DuplicateOf, New};
const OUT_OF_ORDER: Verdict = Verdict::Refused(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
const STALE: Verdict = Verdict::Refused(ErrorCode::INVALID_PRODUCER_EPOCH);

/// Sends `(producer, epoch, sequence)` in turn, each as a batch of two records.
#[track_caller]
fn expect<const N: usize>(rig: &mut Rig, steps: [((i64, i16, i32), Verdict); N]) {
    for (sent @ (producer, epoch, sequence), expected) in steps {
        let end = rig.log.end_offset();
        let verdict = match rig.append(produced(producer, epoch, sequence), 0) {
            Ok(appended) if appended.duplicate => DuplicateOf(appended.base_offset),
            Ok(_) => New,
            Err(error) => Verdict::Refused(error.code()),
        };
        assert_eq!(verdict, expected, "{sent:?}");
        assert_eq!(rig.log.end_offset(), if verdict == New { end + 2 } else { end });
    }
}

fn with_sequences(count: i32) -> Rig {
    let mut rig = Rig::new(small_segments());
    (0..count).for_each(|batch| expect(&mut rig, [((1, 0, 2 * batch), New)]));
    rig
}

#[test]
fn the_last_five_batches_are_recognised() {
    let steps = [
        ((1, 0, 0), OUT_OF_ORDER),
        ((1, 0, 2), DuplicateOf(2)),
        ((1, 0, 10), DuplicateOf(10)),
        ((1, 0, 11), OUT_OF_ORDER),
        ((1, 0, 13), OUT_OF_ORDER),
        ((1, 0, 12), New),
    ];
    expect(&mut with_sequences(6), steps);
}

#[test]
fn a_retry_before_any_commit_gets_the_original_offsets_and_timestamp() {
    let mut rig = Rig::with_pairs(1);
    let original = rig.append(produced(1, 0, 0), 0).unwrap();
    let mut retry = produced(1, 0, 0);
    BatchMut::parse(&mut retry).unwrap().set_log_append_time(9_999);
    assert_eq!(rig.append(retry, 1).unwrap(), Appended { duplicate: true, ..original });
}

#[test]
fn sequences_wrap_to_zero() {
    let steps = [
        ((1, 0, i32::MAX - 1), New),
        ((1, 0, 1), OUT_OF_ORDER),
        ((1, 0, 0), New),
        ((2, 0, i32::MAX), New),
        ((2, 0, i32::MAX), DuplicateOf(4)),
        ((2, 0, 0), OUT_OF_ORDER),
        ((2, 0, 1), New),
    ];
    expect(&mut with_sequences(0), steps);
}

#[test]
fn a_new_epoch_starts_at_zero_and_fences_the_old() {
    let steps = [
        ((1, 1, 4), OUT_OF_ORDER),
        ((1, 1, 2), OUT_OF_ORDER),
        ((1, 1, 0), New),
        ((1, 0, 4), STALE),
        ((1, 0, 0), STALE),
        ((1, 1, 2), New),
    ];
    expect(&mut with_sequences(2), steps);
}

#[test]
fn an_unknown_producer_may_start_anywhere() {
    expect(&mut with_sequences(1), [((2, 7, 40), New), ((2, 7, 44), OUT_OF_ORDER)]);
}

#[test]
fn a_follower_that_becomes_leader_knows_the_producers() {
    let mut follower = with_sequences(0);
    let fetched = read_all(&with_sequences(4).log);
    follower.log.append_as_follower(&fetched, LeaderEpoch(0), 0).unwrap();
    expect(&mut follower, [((1, 0, 4), DuplicateOf(4)), ((1, 0, 8), New)]);
}

#[test]
fn producer_state_outlives_its_data() {
    let mut rig = with_sequences(2);
    rig.log.advance_start(4).unwrap();
    rig.sync();
    rig.lose_power();
    expect(&mut rig, [((1, 0, 2), DuplicateOf(2)), ((1, 0, 4), New)]);
    // Once from the segment's header for a truncation, and once for want of a checkpoint.
    rig.log.truncate_to(4).unwrap();
    expect(&mut rig, [((1, 0, 0), DuplicateOf(0)), ((2, 0, 0), New)]);
    rig.remove("checkpoint");
    rig.crash().unwrap();
    expect(&mut rig, [((1, 0, 2), DuplicateOf(2)), ((1, 0, 4), New)]);
}

#[test]
fn producers_expire_by_the_brokers_clock_only() {
    let config = LogConfig { producer_expiration_ms: 100, ..LogConfig::default() };
    let mut rig = Rig::new(config);
    for (producer, timestamp) in [(1, 0), (2, i64::MAX)] {
        let builder = BatchBuilder::new(Compression::None).producer(ProducerId(producer), 0, 0);
        rig.log.append_as_leader(&build(builder, &[timestamp]), LeaderEpoch(0), 5_000).unwrap();
    }
    rig.sync();
    rig.lose_power();
    for (now_ms, producers) in [(5_099, 2), (5_100, 0)] {
        rig.log.apply_retention(now_ms, 0).unwrap();
        assert_eq!(rig.log.producer_count(), producers);
    }
}

#[test]
fn beyond_the_limit_the_longest_silent_producer_is_forgotten() {
    let mut rig = Rig::new(LogConfig { max_producers: 2, ..LogConfig::default() });
    expect(&mut rig, [((1, 0, 0), New), ((2, 0, 0), New), ((1, 0, 2), New), ((3, 0, 0), New)]);
    expect(&mut rig, [((1, 0, 0), DuplicateOf(0)), ((2, 0, 0), New)]);
    assert_eq!(rig.log.producer_count(), 2);
}

#[test]
fn a_truncation_brings_back_batches_and_epochs_that_had_been_displaced() {
    let mut rig = with_sequences(11);
    expect(&mut rig, [((1, 1, 0), New), ((2, 0, 0), New)]);
    rig.sync();
    rig.log.truncate_to(9).unwrap();
    for _ in 0..2 {
        expect(&mut rig, [((1, 0, 0), DuplicateOf(0)), ((1, 0, 10), OUT_OF_ORDER)]);
        assert_eq!(rig.log.producer_count(), 1);
        rig.lose_power();
    }
    expect(&mut rig, [((1, 0, 8), New)]);
}

#[test]
fn a_replica_that_starts_after_a_batch_still_recognises_its_retry() {
    for start in [6, 8] {
        let mut leader = with_sequences(5);
        leader.log.advance_start(start).unwrap();
        let mut follower = Rig::new(small_segments());
        follower.log.inherit_start(start, leader.log.producers_before_start().unwrap()).unwrap();
        follower.disk.lose_power();
        follower.log = Log::open(follower.disk.mount(), DIR, small_segments(), 0).unwrap();
        let next = i32::try_from(start).unwrap();
        expect(&mut follower, [((1, 0, 4), DuplicateOf(4)), ((1, 0, next), New)]);
    }
}
