use super::keyed::*;
use super::*;
use crate::{CompactionConfig, Progress};

const LATER: i64 = 2 * DELETE_RETENTION_MS;

fn rig() -> Rig {
    Rig::new(compacted())
}

fn with(change: impl FnOnce(&mut CompactionConfig)) -> Rig {
    let mut config = LogConfig { segment_ms: i64::MAX, ..compacted() };
    change(config.compaction.as_mut().unwrap());
    Rig::new(config)
}

fn markers(rig: &Rig) -> usize {
    batches(&read_all(&rig.log)).filter(|it| it.as_ref().unwrap().header().is_control).count()
}

#[test]
fn the_last_record_of_each_key_stays_at_its_offset_with_its_timestamp_and_epoch() {
    let mut rig = rig();
    rig.write(&["a=1 b=1", "a=2", "c=1", "c=2"]);
    rig.append(keyed(BatchBuilder::new(Compression::None), "c=3"), 3).unwrap();
    rig.append(keyed(BatchBuilder::new(Compression::None), "c=4 d="), 5).unwrap();
    assert!(rig.compact(1) && !rig.compact(1));
    rig.remove("checkpoint");
    rig.crash().unwrap();
    assert_eq!(rig.committed(), "1:b=1 2:a=2 6:c=4 7:d=");
    assert_eq!(rig.log.end_of_epoch(LeaderEpoch(3)), (Some(LeaderEpoch(3)), 6));
    let found = rig.log.plan_record_at(3, 8).unwrap().find().unwrap().unwrap();
    assert_eq!((found.offset, found.timestamp), (6, 7));
}

#[test]
fn a_tombstone_stays_for_its_time_and_until_every_replica_has_compacted_past_it() {
    let mut rig = rig();
    rig.write(&["a=1", "b=1", "a="]);
    rig.compact(1);
    assert!(!rig.compact(LATER));
    rig.log.note_clean_everywhere(3);
    assert!(!rig.compact(DELETE_RETENTION_MS));
    rig.write(&["b=2"]);
    rig.compact(DELETE_RETENTION_MS);
    assert_eq!(rig.committed(), "2:a= 3:b=2");
    rig.crash().unwrap();
    assert!(rig.compact(LATER) && !rig.compact(LATER));
    assert_eq!(rig.committed(), "3:b=2");
}

#[test]
fn compaction_stops_at_an_open_transaction_and_its_records_replace_nothing() {
    let mut rig = rig();
    rig.write(&["a=1", "a=2", "b=1"]);
    rig.confirmed(in_transaction(1, 0, 0, "a=3"), 0).unwrap();
    rig.write(&["b=2", "b=3", "b=4"]);
    rig.compact(1);
    assert_eq!(rig.committed(), "1:a=2 2:b=1");
    rig.append(marker(1, 0, 0, false), 0).unwrap();
    rig.compact(1);
    assert_eq!(rig.committed(), "1:a=2 6:b=4");
}

#[test]
fn a_marker_is_no_key_and_outlives_its_transactional_records() {
    let mut rig = rig();
    rig.transact(1, 0, "a=1 b=1", true);
    rig.transact(1, 1, "a=2", false);
    rig.transact(1, 2, "b=3", true);
    rig.compact(1);
    assert_eq!((rig.committed(), markers(&rig)), ("0:a=1 5:b=3".into(), 3));
    rig.log.note_clean_everywhere(7);
    rig.compact(LATER);
    assert_eq!(markers(&rig), 1);

    let mut fresh = self::rig();
    copy(&rig.log, &mut fresh.log, ALL);
    assert_eq!(fresh.committed(), "0:a=1 5:b=3");
    assert!(fresh.log.producers().eq(rig.log.producers()));
}

#[test]
fn an_abort_whose_records_are_not_all_compacted_is_still_reported() {
    let mut rig = Rig::new(LogConfig { segment_ms: i64::MAX, ..compacted() });
    rig.confirmed(in_transaction(1, 0, 0, "a=1"), 0).unwrap();
    (1..5).for_each(|sequence| _ = rig.append(in_transaction(1, 0, sequence, "a=2"), 0).unwrap());
    rig.append(marker(1, 0, 0, false), 0).unwrap();
    assert!(rig.compact(1));
    assert_eq!(rig.committed(), "");
}

#[test]
fn a_producers_last_batch_stays_empty_so_that_a_new_replica_knows_its_retry() {
    let mut rig = rig();
    let batch =
        || keyed(BatchBuilder::new(Compression::None).producer(ProducerId(1), 0, 0), "a=1 a=2");
    rig.append(batch(), 0).unwrap();
    rig.write(&["a=3"]);
    rig.compact(1);
    let mut fresh = self::rig();
    copy(&rig.log, &mut fresh.log, ALL);
    assert!(fresh.append(batch(), 0).unwrap().duplicate);
    assert_eq!(fresh.committed(), "2:a=3");
}

#[test]
fn a_follower_goes_on_from_the_middle_of_a_gap_and_one_that_was_not_waited_for_can_tell() {
    let (mut leader, mut follower) = (rig(), rig());
    leader.write(&["a=1"]);
    copy(&leader.log, &mut follower.log, ALL);
    leader.write(&["a=2", "a="]);
    leader.compact(1);
    assert!(follower.log.safe_below() < leader.log.stored_clean_offset());
    copy(&leader.log, &mut follower.log, ALL);
    assert_eq!(follower.committed(), "0:a=1 2:a=");
    follower.compact(1);
    assert_eq!(follower.log.safe_below(), leader.log.stored_clean_offset());
}

#[test]
fn more_keys_than_fit_in_memory_take_more_passes() {
    let mut rig = with(|it| (it.min_dirty_ratio, it.max_lag_ms) = (1.0, 0));
    let all = Vec::from_iter((0..50).map(|key| format!("{key}=x"))).join(" ");
    rig.write(&[&all, &all]);
    let passes = (0..).take_while(|_| try_compact(&mut rig.log, 1000, 1).unwrap()).count();
    let offsets = committed_records(&mut rig.log, ALL).into_iter().map(|(offset, _)| offset);
    assert!(passes >= 9 && offsets.eq(50..100), "{passes}");
}

#[test]
fn the_lags_and_the_dirty_ratio_decide_when_it_runs() {
    let mut young = with(|it| it.min_lag_ms = 100);
    young.write(&["a=1"; 4]);
    assert_eq!([106, 107].map(|now| young.compact(now)), [false, true]);

    let mut rig = with(|it| (it.min_dirty_ratio, it.max_lag_ms) = (0.5, 100));
    (0..13).for_each(|key| rig.write(&[&format!("{key}=1")]));
    assert!(rig.compact(1));
    rig.write(&["0=2", "0=3", "0=4", "0=5"]);
    assert_eq!([100, 101].map(|now| rig.compact(now)), [false, true]);
    assert!(rig.committed().ends_with("12:12=1 16:0=5"));
}

#[test]
fn merging_does_not_keep_old_records_from_expiring() {
    let mut rig =
        Rig::new(LogConfig { retention_ms: Some(100), segment_bytes: 1 << 20, ..compacted() });
    for now in (0..1000).step_by(10) {
        let mut builder = BatchBuilder::new(Compression::None);
        builder.push(now, Some(now.to_string().as_bytes()), Some(b"x"), &[]);
        rig.log.append_as_leader(&builder.build().unwrap(), LeaderEpoch(0), now).unwrap();
        rig.compact(now + 1);
        rig.log.apply_retention(now, i64::MAX).unwrap();
    }
    assert!(rig.log.start_offset() > 85 && rig.log.segment_count() < 8, "{:?}", rig.names());
}

#[test]
fn appends_go_on_beside_it_and_a_truncation_ends_it_with_no_litter() {
    for truncates in [false, true] {
        let mut rig = rig();
        rig.write(&["a=1", "a=2"]);
        rig.sync();
        let mut job = rig.log.plan_compaction(2, MEMORY, 1).unwrap();
        while job.step().unwrap() != Progress::SegmentFinished {
            rig.write(&["b=1"]);
        }
        let old_read = rig.log.plan_read(0, 2, ALL, true).unwrap();
        if truncates {
            rig.log.truncate_to(2).unwrap();
        }
        assert_eq!(rig.log.adopt_compacted(&mut job).is_err(), truncates);
        assert_eq!(matches!(old_read.read(), Err(LogError::Raced)), !truncates);
        job.abandon();
        rig.sync();
        assert!(rig.committed().starts_with(if truncates { "0:a=1" } else { "1:a=2 2:b=1" }));
        assert!(rig.log.surplus(rig.log.folder.list().unwrap().into_keys()).is_empty());
    }
}
