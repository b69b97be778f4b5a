use klamm_wire::ErrorCode;

use super::*;

#[test]
fn an_empty_log_has_no_files_and_never_syncs() {
    let mut rig = Rig::new(LogConfig::default());
    assert!(rig.log.begin_sync(0).is_none() && rig.log.begin_data_sync().is_none());
    assert_eq!((rig.names().len(), rig.disk.syncs(), rig.log.open_files()), (0, 0, 0));
}

#[test]
fn appends_rolls_retention_and_planning_never_sync() {
    let mut rig = Rig::with_pairs(100);
    assert!(rig.log.open_files() <= 9);
    rig.log.apply_retention(i64::MAX, 50).unwrap();
    let _job = rig.log.begin_sync(200).unwrap();
    assert_eq!(rig.disk.syncs(), 0);
}

#[test]
fn a_sync_makes_new_files_and_a_new_directory_survive_a_power_loss() {
    for seed in 0..40 {
        let mut rig = Rig::seeded(seed, small_segments());
        rig.append_pairs(7, 0);
        let job = if seed % 2 == 0 { rig.log.begin_sync(4) } else { rig.log.begin_data_sync() };
        rig.log.finish_sync(job.unwrap().run()).unwrap();
        assert_eq!(rig.log.synced_offset(), 14);
        rig.lose_power();
        assert_eq!(rig.range(), (0, 14));
        assert_eq!(rig.log.stored_high_watermark(), if seed % 2 == 0 { 4 } else { 0 });
    }
}

#[test]
fn a_data_sync_of_a_known_segment_is_one_call() {
    let mut rig = Rig::with_pairs(1);
    rig.sync();
    rig.append_pairs(1, 0);
    let calls = rig.disk.calls();
    let job = rig.log.begin_data_sync().unwrap();
    rig.log.finish_sync(job.run()).unwrap();
    assert_eq!(rig.disk.calls() - calls, 1);
    assert_eq!((rig.log.synced_offset(), rig.log.recovery_point()), (4, 2));
}

#[test]
fn a_job_vouches_only_for_what_came_before_it() {
    let mut rig = Rig::with_pairs(2);
    let job = rig.log.begin_sync(99).unwrap();
    rig.append_pairs(3, 0);
    rig.log.finish_sync(job.run()).unwrap();
    assert_eq!((rig.log.synced_offset(), rig.log.stored_high_watermark()), (4, 4));
}

#[test]
fn a_sync_is_due_only_when_something_has_changed() {
    let mut rig = Rig::with_pairs(2);
    rig.log.sync(2).unwrap();
    assert!(rig.log.begin_sync(2).is_none());
    drop(rig.log.begin_sync(4).unwrap());
    rig.log.sync(4).unwrap();
    assert!(rig.log.begin_sync(4).is_none());
    rig.log.advance_start(1).unwrap();
    assert!(rig.log.begin_sync(4).is_some());
}

#[test]
fn nothing_cuts_the_log_beside_a_job() {
    let mut rig = Rig::with_pairs(2);
    let job = rig.log.begin_sync(0).unwrap();
    for refused in [rig.log.truncate_to(0), rig.log.reset_to(0), rig.log.sync(0)] {
        assert!(matches!(refused, Err(LogError::Busy)));
    }
    rig.log.finish_sync(job.run()).unwrap();
    rig.log.truncate_to(0).unwrap();
}

#[test]
fn a_failed_sync_is_never_retried() {
    let mut rig = Rig::with_pairs(2);
    let job = rig.log.begin_sync(0).unwrap();
    rig.disk.fail_after(0);
    drop(job.run());
    let (calls, retry) = (rig.disk.calls(), rig.log.begin_data_sync().unwrap());
    let results = [
        rig.log.finish_sync(retry.run()),
        rig.log.sync(0),
        rig.log.truncate_to(0),
        rig.log.reset_to(0),
        rig.append(pair(), 0).map(drop),
        rig.read(0).map(drop),
    ];
    for result in results {
        assert!(
            matches!(result, Err(LogError::Poisoned { cause }) if cause.contains("cannot sync"))
        );
    }
    assert_eq!((rig.disk.calls(), rig.log.synced_offset()), (calls, 0));
}

#[test]
fn data_that_a_failed_sync_left_in_memory_is_written_again_after_a_restart() {
    let mut rig = Rig::with_pairs(2);
    let job = rig.log.begin_sync(0).unwrap();
    rig.disk.fail_after(0);
    assert!(rig.log.finish_sync(job.run()).is_err());
    rig.crash().unwrap();
    rig.sync();
    rig.lose_power();
    assert_eq!(rig.read(0).unwrap(), [0, 2]);
}

#[test]
fn a_full_disk_poisons_the_log_and_corrupts_nothing() {
    let mut rig = Rig::with_pairs(2);
    rig.disk.set_capacity(Some(rig.disk.used_bytes() + 70));
    assert_eq!(rig.append(pair(), 0).unwrap_err().code(), ErrorCode::KAFKA_STORAGE_ERROR);
    rig.disk.set_capacity(None);
    assert!(matches!(rig.append(pair(), 0), Err(LogError::Poisoned { .. })));
    rig.crash().unwrap();
    assert_eq!((rig.read(0).unwrap(), rig.log.recovery().cut.unwrap().bytes), (vec![0, 2], 70));
}

#[test]
fn an_idle_log_keeps_no_file_open() {
    let mut rig = Rig::with_pairs(4);
    rig.log.release_files();
    assert_eq!(rig.log.open_files(), 2, "both are unsynced");
    rig.sync();
    assert_eq!(rig.log.open_files(), 1);
    rig.log.release_files();
    assert_eq!((rig.read(6).unwrap(), rig.log.open_files()), (vec![6], 0));
    rig.disk.fail_after(0);
    assert!(rig.append(pair(), 0).is_err(), "a failed open is worth a retry");
    assert_eq!(rig.append(pair(), 0).unwrap().base_offset, 8);
}
