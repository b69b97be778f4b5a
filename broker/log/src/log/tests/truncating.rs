use super::*;

#[test]
fn a_truncation_removes_whole_batches() {
    // The log's start, the offset asked for, and the range that is left.
    let cases = [
        (0, 99, (0, 16)),
        (0, 15, (0, 14)),
        (0, 8, (0, 8)),
        (0, 7, (0, 6)),
        (0, 0, (0, 0)),
        (9, 10, (9, 10)),
        (9, 9, (9, 9)),
        (9, 7, (7, 7)),
        (9, 2, (2, 2)),
        (16, 3, (3, 3)),
    ];
    for (start, offset, left) in cases {
        let mut rig = Rig::with_pairs(8);
        rig.log.advance_start(start).unwrap();
        rig.sync();
        rig.log.truncate_to(offset).unwrap();
        for _ in 0..2 {
            assert_eq!((rig.range(), rig.log.stored_high_watermark()), (left, left.1));
            assert_eq!(rig.log.last_epoch().is_some(), left.0 < left.1);
            rig.lose_power();
        }
        rig.append_pairs(1, 1);
        assert_eq!(rig.read(left.1).unwrap(), [left.1]);
    }
}

#[test]
fn negative_offsets_are_refused() {
    let mut rig = Rig::with_pairs(1);
    for refused in [rig.log.truncate_to(-1), rig.log.reset_to(-1)] {
        assert!(matches!(refused, Err(LogError::OffsetOutOfRange { .. })));
    }
    assert_eq!(rig.range(), (0, 2));
}

/// Stops `cut` at each of its calls to the disk, in a log whose checkpoint covers what is cut.
fn crash_at_every_step(cut: fn(&mut Log) -> Result<()>, after: (i64, i64)) {
    for step in 0.. {
        let mut finished = false;
        for seed in 0..64 {
            let mut rig = Rig::seeded(seed, small_segments());
            for batch in 0..8 {
                rig.append(produced(1, 0, 2 * batch), batch).unwrap();
            }
            rig.sync();
            rig.disk.halt_after(step);
            finished = cut(&mut rig.log).is_ok();
            if seed % 2 == 0 {
                rig.crash().unwrap()
            } else {
                rig.lose_power()
            }
            if !finished && rig.range() == (0, 16) {
                cut(&mut rig.log).unwrap();
            }
            assert_eq!(rig.range(), after, "step {step}, seed {seed}");

            // New batches of the same size, so that old ones would fit right behind them.
            rig.append_pairs(2, 3);
            let written = read_all(&rig.log);
            rig.lose_power();
            assert!(written.starts_with(&read_all(&rig.log)), "step {step}, seed {seed}");
            assert!(
                rig.log.end_offset() >= after.1 && rig.log.last_epoch() <= Some(LeaderEpoch(3))
            );
            assert!(!rig.append(produced(1, 0, 8), 9).unwrap().duplicate);
        }
        if finished {
            return assert!(step > 8, "the cut took only {step} calls");
        }
    }
}

#[test]
fn a_crash_anywhere_in_a_truncation_below_the_recovery_point_brings_nothing_back() {
    crash_at_every_step(|log| log.truncate_to(8), (0, 8));
}

#[test]
fn a_crash_anywhere_in_a_reset_to_an_old_segments_offset_brings_nothing_back() {
    crash_at_every_step(|log| log.reset_to(6), (6, 6));
}

#[test]
fn truncating_at_a_damaged_batch_repairs_the_log() {
    let mut rig = Rig::new(LogConfig::default());
    for batch in 0..3 {
        rig.append(produced(1, 0, 2 * batch), 0).unwrap();
    }
    let original = read_all(&rig.log);
    rig.edit(&segment_name(0), |bytes| bytes.iter_mut().rev().take(190).for_each(|b| *b = 0));
    assert_eq!(damage(rig.log.truncate_to(4)).0, 2);
    rig.log.truncate_to(damage(rig.read(2)).0).unwrap();
    rig.log.append_as_follower(&original[95..], LeaderEpoch(0), 0).unwrap();
    assert_eq!(read_all(&rig.log), original);
}
