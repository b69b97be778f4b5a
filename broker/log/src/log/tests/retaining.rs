use super::*;
use crate::Deleted;

/// Three full segments, whose newest timestamps are given.
fn with_segments(newest: [i64; 3], config: LogConfig) -> Rig {
    let mut rig = Rig::new(config);
    for timestamp in newest.into_iter().flat_map(|timestamp| [timestamp; 3]) {
        rig.log.append_as_leader(&batch(&[timestamp; 2]), LeaderEpoch(3), 500).unwrap();
    }
    rig
}

fn keeping(retention_ms: Option<i64>, retention_bytes: Option<u64>) -> LogConfig {
    LogConfig { retention_ms, retention_bytes, ..small_segments() }
}

#[test]
fn segments_expire_oldest_first() {
    let cases = [
        ([10, 20, 30], 110, 0),
        ([10, 20, 30], 111, 6),
        ([10, 20, 30], 130, 12),
        ([10, 900, 30], 131, 6),
        ([-1, -1, -1], 600, 0),
        ([-1, -1, -1], 601, 18),
    ];
    for (newest, now_ms, start) in cases {
        let mut rig = with_segments(newest, keeping(Some(100), None));
        rig.log.apply_retention(now_ms, 18).unwrap();
        assert_eq!(rig.log.start_offset(), start, "{newest:?} at {now_ms}");
    }
}

#[test]
fn a_segment_goes_when_the_rest_reaches_the_size_limit() {
    let segment = 3 * PAIR_BYTES;
    for (limit, start) in
        [(None, 0), (Some(2 * segment + 1), 0), (Some(2 * segment), 6), (Some(0), 18)]
    {
        let mut rig = with_segments([0; 3], keeping(None, limit));
        rig.log.apply_retention(i64::MAX, 18).unwrap();
        assert_eq!(rig.log.start_offset(), start, "{limit:?}");
    }
}

#[test]
fn retention_stops_at_the_high_watermark() {
    for (high_watermark, start) in [(0, 0), (5, 0), (6, 6), (17, 12)] {
        let mut rig = with_segments([0; 3], small_segments());
        rig.log.set_config(keeping(Some(0), Some(0)));
        rig.log.apply_retention(i64::MAX, high_watermark).unwrap();
        assert_eq!(rig.log.start_offset(), start);
    }
}

#[test]
fn a_quiet_log_expires_whole_and_keeps_its_end_and_epoch() {
    let mut rig = with_segments([10, 20, 30], keeping(Some(100), None));
    let deleted = rig.log.apply_retention(131, 18).unwrap();
    assert_eq!(deleted, Deleted { segments: 3, bytes: 9 * PAIR_BYTES });
    assert!(rig.names().contains(&segment_name(0)), "files stay until the new start is durable");
    rig.sync();
    rig.lose_power();
    assert_eq!(rig.names(), ["checkpoint", "trimmed"]);
    assert_eq!((rig.range(), rig.log.last_epoch()), ((18, 18), Some(LeaderEpoch(3))));
    assert_eq!(rig.append(pair(), 3).unwrap().base_offset, 18);
}

#[test]
fn the_start_only_advances_and_may_fall_inside_a_batch() {
    let mut rig = Rig::with_pairs(6);
    assert_eq!(rig.log.advance_start(7).unwrap().segments, 1);
    assert_eq!(rig.log.advance_start(3).unwrap(), Deleted::default());
    assert!(matches!(rig.log.advance_start(13), Err(LogError::OffsetOutOfRange { .. })));
    rig.sync();
    rig.lose_power();
    assert_eq!((rig.range(), rig.read(7).unwrap()), ((7, 12), vec![6, 8, 10]));
}

#[test]
fn a_data_sync_covers_deleted_segments_that_recovery_still_needs() {
    for seed in 0..20 {
        let mut rig = Rig::seeded(seed, small_segments());
        rig.append_pairs(4, 0);
        rig.log.advance_start(6).unwrap();
        let job = rig.log.begin_data_sync().unwrap();
        rig.log.finish_sync(job.run()).unwrap();
        rig.lose_power();
        assert_eq!(rig.read(6).unwrap(), [6]);
    }
}

#[test]
fn the_outlook_names_the_last_moment_at_which_retention_keeps_a_record() {
    for offset in 0..18 {
        let mut rig = with_segments([10, 900, 30], keeping(Some(100), None));
        let outlook = rig.log.retention_outlook(offset).unwrap();
        assert_eq!(outlook.bytes_left, None);
        let expires_at_ms = outlook.expires_at_ms.unwrap();
        rig.log.apply_retention(expires_at_ms, 18).unwrap();
        assert!(rig.log.start_offset() <= offset);
        rig.log.apply_retention(expires_at_ms + 1, 18).unwrap();
        assert!(rig.log.start_offset() > offset);
    }
}

#[test]
fn the_outlook_counts_the_bytes_until_retention_takes_a_record() {
    for offset in 0..8 {
        let mut rig = Rig::new(keeping(None, Some(4 * PAIR_BYTES)));
        rig.append_pairs(4, 0);
        assert_eq!(rig.log.retention_outlook(8), None);
        let promised = rig.log.retention_outlook(offset).unwrap().bytes_left.unwrap();
        let mut written = 0;
        while rig.log.start_offset() <= offset {
            rig.append_pairs(1, 0);
            written += PAIR_BYTES;
            rig.log.apply_retention(0, rig.log.end_offset()).unwrap();
        }
        assert!(promised.abs_diff(written) < PAIR_BYTES, "{offset}: {promised}, not {written}");
    }
}

#[test]
fn the_record_at_an_offset_is_found_inside_its_batch_and_within_the_log() {
    let mut rig = Rig::new(small_segments());
    for first in (0..16).step_by(2) {
        rig.append(batch(&[100 - first, 99 - first]), 0).unwrap();
    }
    rig.log.advance_start(3).unwrap();
    for offset in -1..18 {
        let found = rig.log.plan_record_at(offset, 15).unwrap().find().unwrap();
        let expected = (offset < 15).then(|| (offset.max(3), 100 - offset.max(3)));
        assert_eq!(found.map(|it| (it.offset, it.timestamp)), expected);
    }
}
