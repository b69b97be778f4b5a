use klamm_wire::ErrorCode;

use super::*;
use crate::{ReadPlan, SearchPlan, SyncJob, SyncOutcome, TimestampedOffset};

#[test]
fn plans_and_jobs_can_move_to_other_threads() {
    fn on_another_thread<T: Send + 'static, U: Send + 'static>(plan: T, run: fn(T) -> U) -> U {
        std::thread::spawn(move || run(plan)).join().unwrap()
    }
    let mut rig = Rig::with_pairs(1);
    let read: ReadPlan = rig.log.plan_read(0, 2, ALL, true).unwrap();
    assert_eq!(on_another_thread(read, |plan| plan.read()).unwrap(), stamped(pair(), 0, 0));
    let search: SearchPlan = rig.log.plan_max_timestamp(2).unwrap();
    assert_eq!(on_another_thread(search, |plan| plan.find()).unwrap().unwrap().offset, 0);
    let outcome: SyncOutcome = on_another_thread(rig.log.begin_sync(2).unwrap(), SyncJob::run);
    rig.log.finish_sync(outcome).unwrap();
}

#[test]
fn a_cached_read_opens_no_file_and_is_checked_like_any_other() {
    let mut rig = Rig::with_pairs(3);
    let plan = |rig: &Rig, offset| rig.log.plan_read(offset, 6, ALL, true).unwrap();
    let cached = |rig: &Rig| Vec::from_iter([0, 2, 4].map(|it| plan(rig, it).read_cached()));
    let hit = cached(&rig).iter().position(Option::is_some).expect("a batch that is cached");
    let offset = 2 * i64::try_from(hit).unwrap();
    assert_eq!(plan(&rig, offset).read_cached().unwrap(), plan(&rig, offset).read().unwrap());

    let file = rig.disk.mount().open(&Path::new(DIR).join(segment_name(0))).unwrap();
    let last_byte = file.len().unwrap() - 1 - (2 - hit as u64) * PAIR_BYTES;
    file.write_at(last_byte, &[0xff]).unwrap();
    assert_eq!(plan(&rig, offset).read_cached(), None);

    rig = Rig::with_pairs(3);
    rig.sync();
    rig.log.release_files();
    let calls = rig.disk.calls();
    assert_eq!((cached(&rig), rig.disk.calls()), (vec![None; 3], calls));
}

#[test]
fn a_read_returns_whole_batches_within_its_bounds() {
    // (offset, below, max bytes, at least one batch) and the base offsets that come back.
    let cases: [(_, &[i64]); 11] = [
        ((0, 10, ALL, false), &[0, 2, 4]),
        ((3, 10, ALL, false), &[2, 4]),
        ((6, 10, ALL, false), &[6, 8]),
        ((0, 4, ALL, false), &[0, 2]),
        ((0, 3, ALL, true), &[0]),
        ((0, 1, ALL, true), &[]),
        ((4, 2, ALL, true), &[]),
        ((0, 10, 190, false), &[0, 2]),
        ((0, 10, 189, false), &[0]),
        ((0, 10, 94, false), &[]),
        ((10, 99, ALL, true), &[]),
    ];
    for index_interval_bytes in [1, 4096] {
        let mut rig = Rig::new(LogConfig { index_interval_bytes, ..small_segments() });
        rig.append_pairs(5, 0);
        for (asked @ (offset, below, max_bytes, at_least_one), expected) in cases {
            let plan = rig.log.plan_read(offset, below, max_bytes, at_least_one).unwrap();
            assert_eq!(base_offsets(&plan.read().unwrap()), expected, "{asked:?}");
        }
    }
}

#[test]
fn the_first_batch_comes_whole_even_over_the_limit() {
    let rig = Rig::with_pairs(2);
    for max_bytes in [0, 1, 94] {
        let plan = rig.log.plan_read(1, 4, max_bytes, true).unwrap();
        assert_eq!(plan.read().unwrap(), stamped(pair(), 0, 0));
    }
}

#[test]
fn offsets_outside_the_log_are_out_of_range() {
    let mut rig = Rig::with_pairs(2);
    rig.log.advance_start(1).unwrap();
    for offset in [i64::MIN, 0, 5, i64::MAX] {
        assert_eq!(rig.read(offset).unwrap_err().code(), ErrorCode::OFFSET_OUT_OF_RANGE);
    }
}

#[test]
fn planning_does_no_io_and_estimates_across_segments() {
    let rig = Rig::with_pairs(8);
    let calls = rig.disk.calls();
    let cases = [(0, 16, ALL, 760), (4, 14, ALL, 475), (0, 16, 100, 100), (8, 8, ALL, 0)];
    for (offset, below, max_bytes, expected) in cases {
        let plan = rig.log.plan_read(offset, below, max_bytes, true).unwrap();
        assert_eq!(plan.estimated_bytes(), expected, "from {offset}");
    }
    rig.log.plan_max_timestamp(16).unwrap();
    assert_eq!(rig.disk.calls(), calls);
}

#[test]
fn no_flipped_bit_is_ever_served() {
    for distance in PAIR_BYTES + 1..=2 * PAIR_BYTES {
        let rig = Rig::with_pairs(3);
        rig.flip_bit_from_end(&segment_name(0), distance);
        assert_eq!(rig.read(0).unwrap(), [0], "{distance}");
        assert_eq!(damage(rig.read(2)).0, 2, "{distance}");
        assert_eq!(rig.read(4).unwrap(), [4], "{distance}");
    }
}

#[test]
fn damage_on_the_way_to_an_offset_is_reported_where_it_is() {
    for distance in PAIR_BYTES + 1..=2 * PAIR_BYTES - 16 {
        let mut rig = Rig::new(LogConfig::default());
        rig.append_pairs(3, 0);
        rig.flip_bit_from_end(&segment_name(0), distance);
        assert_eq!(damage(rig.read(4)).0, 2, "{distance}");
    }
}

#[test]
fn a_file_that_shrinks_or_vanishes_is_damage() {
    let mut rig = Rig::with_pairs(6);
    rig.sync();
    rig.edit(&segment_name(6), |bytes| bytes.truncate(bytes.len() - 1));
    assert_eq!(rig.read(6).unwrap(), [6]);
    assert_eq!(damage(rig.read(10)), (10, Flaw::Truncated));
    rig.remove(&segment_name(0));
    assert_eq!(damage(rig.read(2)), (0, Flaw::Missing));
}

#[test]
fn a_read_that_races_a_truncation_never_returns_the_new_data() {
    let mut rig = Rig::with_pairs(6);
    let [earlier, cut] = [0, 8].map(|offset| rig.log.plan_read(offset, 12, ALL, true).unwrap());
    let search = rig.log.plan_offset_for_timestamp(0, 12).unwrap();
    rig.log.truncate_to(8).unwrap();
    for _ in 0..2 {
        assert!(matches!(cut.read(), Err(LogError::Raced)));
        rig.append_pairs(2, 0);
    }
    assert_eq!(base_offsets(&earlier.read().unwrap()), [0, 2, 4]);
    rig.log.reset_to(0).unwrap();
    assert!(matches!(earlier.read(), Err(LogError::Raced)));
    assert!(matches!(search.find(), Err(LogError::Raced)));
}

#[test]
fn a_read_that_races_a_deletion_is_no_damage() {
    let mut rig = Rig::with_pairs(6);
    rig.sync();
    let [retired, kept] = [0, 6].map(|offset| rig.log.plan_read(offset, 12, ALL, true).unwrap());
    rig.log.advance_start(6).unwrap();
    rig.sync();
    assert!(matches!(retired.read(), Err(LogError::Raced)));
    assert_eq!(base_offsets(&kept.read().unwrap()), [6, 8, 10]);
    drop(rig);
    assert!(matches!(kept.read(), Err(LogError::Raced)));
}

#[test]
fn a_long_index_is_searched_on_disk_around_damaged_marks() {
    let mut rig = Rig::new(LogConfig { index_interval_bytes: 1, ..LogConfig::default() });
    for timestamp in 0..1_000 {
        rig.append(batch(&[timestamp]), 0).unwrap();
    }
    assert!(rig.log.segments[0].index.recent().len() <= 128);
    rig.edit(&index_name(0), |bytes| bytes[13_900..14_100].fill(0xff));
    for offset in 0..1_000 {
        let calls = rig.disk.calls();
        let read = rig.log.plan_read(offset, 1_000, 1, true).unwrap().read().unwrap();
        assert_eq!(base_offsets(&read), [offset]);
        assert!(rig.disk.calls() - calls < 60);
        let found = rig.log.plan_offset_for_timestamp(offset, 1_000).unwrap().find().unwrap();
        assert_eq!(found.unwrap().offset, offset);
    }
}

/// Offsets 0 to 8, with timestamps out of order, in compressed batches of epochs 0 to 2.
fn with_timestamps() -> Rig {
    let mut rig = Rig::new(LogConfig::default());
    for (epoch, timestamps) in (0..).zip([[10, 90, 20], [30, 50, 50], [40, 70, 60]]) {
        rig.append(build(BatchBuilder::new(Compression::Lz4), &timestamps), epoch).unwrap();
    }
    rig
}

#[test]
fn a_search_by_time_finds_the_first_record_that_is_late_enough() {
    // The log's start, the timestamp, the bound, and the (offset, timestamp, epoch) found.
    let cases = [
        (0, 0, 9, Some((0, 10, 0))),
        (0, 45, 9, Some((1, 90, 0))),
        (0, 91, 9, None),
        (2, 45, 9, Some((4, 50, 1))),
        (2, 51, 9, Some((7, 70, 2))),
        (2, 51, 7, None),
    ];
    for (start, timestamp, below, expected) in cases {
        let mut rig = with_timestamps();
        rig.log.advance_start(start).unwrap();
        let found = rig.log.plan_offset_for_timestamp(timestamp, below).unwrap().find().unwrap();
        assert_eq!(found.map(|f| (f.offset, f.timestamp, f.leader_epoch.0)), expected);
    }
}

#[test]
fn the_max_timestamp_is_a_records_offset_and_not_its_batchs() {
    let cases = [(0, 9, 1, 90, 0), (0, 1, 0, 10, 0), (2, 9, 7, 70, 2), (2, 7, 4, 50, 1)];
    for (start, below, offset, timestamp, epoch) in cases {
        let mut rig = with_timestamps();
        rig.log.advance_start(start).unwrap();
        let expected = TimestampedOffset { offset, timestamp, leader_epoch: LeaderEpoch(epoch) };
        assert_eq!(rig.log.plan_max_timestamp(below).unwrap().find().unwrap(), Some(expected));
    }
    assert_eq!(with_timestamps().log.plan_max_timestamp(0).unwrap().find().unwrap(), None);
}
