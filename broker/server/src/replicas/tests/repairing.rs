use std::time::Duration;

use klamm_metadata::record::{BrokerRecord, FailedReplicasRecord};

use super::*;

impl Stage {
    /// A leader with three committed and synced records.
    async fn with_records() -> Self {
        let stage = Self::led_by(ME).await;
        for _ in 0..3 {
            stage.append(record());
        }
        stage.hear_fetch(0, 3);
        stage.partition().update(|state| state.log.sync(3)).unwrap();
        stage
    }

    /// Whether it is damaged, and its offset, for each log end that a heartbeat would carry.
    fn reports(&self) -> Vec<(bool, i64)> {
        self.replicas.log_ends().iter().map(|it| (it.is_damaged, it.end_offset)).collect()
    }

    /// Returns where the log ends, if one more attempt has brought it back.
    fn repair(&mut self) -> Option<i64> {
        self.replicas.try_repair(&self.image, ID, false);
        self.commit(&[]);
        self.replicas.failed().is_empty().then(|| self.partition().status().log_end)
    }
}

#[tokio::test]
async fn a_read_that_fails_once_costs_no_record() {
    let mut stage = Stage::with_records().await;
    stage.disk.fail_after(0);
    assert_eq!(stage.consume(), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    stage.elect(OTHER, &[OTHER]);
    assert_eq!(stage.repair(), Some(3));
}

#[tokio::test]
async fn a_replica_on_bad_sectors_is_dropped_but_only_once_enough_others_are_in_sync() {
    let mut stage = Stage::with_records().await;
    stage.disk.spoil(&stage.segment(0)).unwrap();
    assert_eq!(stage.consume(), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    stage.elect(NodeId::NONE, &[]);
    assert_eq!([stage.repair(), stage.repair(), stage.repair()], [None; 3]);
    assert_eq!(stage.reports(), []);
    stage.replicas.try_repair(&stage.image, ID, true);
    assert_eq!(stage.reports(), [(true, 3)]);
    stage.set("min.insync.replicas", "2");
    stage.elect(OTHER, &[OTHER]);
    assert_eq!(stage.repair(), None);
    stage.elect(OTHER, &[OTHER, THIRD]);
    assert_eq!(stage.repair(), Some(0));
    stage.follow(fetched(0, 0..3, 3)).await;
    assert_eq!(stage.partition().status().log_end, 3);
}

#[tokio::test]
async fn two_replicas_on_bad_sectors_do_not_wait_for_each_other() {
    let mut stage = Stage::with_records().await;
    stage.disk.spoil(&stage.segment(0)).unwrap();
    assert!(stage.consume().is_err());
    stage.set("min.insync.replicas", "3");
    stage.elect(OTHER, &[OTHER]);
    assert_eq!([stage.repair(), stage.repair()], [None; 2]);
    stage.commit(&[
        BrokerRecord { node: THIRD, ..BrokerRecord::default() }.into(),
        FailedReplicasRecord { node: THIRD, partitions: vec![ID] }.into(),
    ]);
    assert_eq!(stage.repair(), Some(0));
}

#[tokio::test]
async fn the_only_copy_is_cut_at_its_damage_only_if_the_topic_accepts_a_loss() {
    let mut stage = Stage::with_records().await;
    let segment = stage.disk.mount().open(&stage.segment(0)).unwrap();
    segment.set_len(segment.len().unwrap() - 1).unwrap();
    stage.disk.fail_after(0);
    assert_eq!(stage.consume(), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    stage.elect(NodeId::NONE, &[]);
    assert_eq!(stage.reports(), []);
    assert_eq!([stage.repair(), stage.repair()], [None; 2]);
    assert_eq!(stage.reports(), [(true, 3)]);
    stage.set("unclean.leader.election.enable", "true");
    assert_eq!(stage.repair(), Some(2));
    assert_eq!(stage.reports(), [(false, 2)]);
}

#[tokio::test]
async fn the_last_replica_in_sync_gives_way_only_for_damage_that_blocks_commits() {
    for (is_committed, reports) in [(true, vec![]), (false, vec![(true, 3)])] {
        let mut stage = Stage::with_records().await;
        stage.append(record());
        stage.set("min.insync.replicas", if is_committed { "1" } else { "2" });
        stage.elect(ME, &[ME]);
        let segment = stage.disk.mount().open(&stage.segment(0)).unwrap();
        segment.write_at(segment.len().unwrap() - 2, b"!").unwrap();
        let (partition, follower) =
            (stage.partition(), Fetcher::Follower { node: OTHER, epoch: BrokerEpoch(1) });
        let answer = partition.plan_fetch(&at(3), follower, usize::MAX, true, &stage.image);
        assert!(partition.read(&answer.unwrap().plan.unwrap()).is_err());
        assert_eq!(partition.status().is_leader, is_committed);
        if !is_committed {
            stage.elect(NodeId::NONE, &[]);
            assert_eq!(stage.repair(), None);
        }
        assert_eq!(stage.reports(), reports);
        stage.elect(OTHER, &[OTHER]);
        assert_eq!(stage.repair(), Some(if is_committed { 4 } else { 3 }));
    }
}

#[tokio::test]
async fn a_late_failure_of_the_old_log_leaves_the_repaired_replica_in_service() {
    let mut stage = Stage::with_records().await;
    let old = stage.partition();
    let slow = old.plan_fetch(&at(0), IN_MY_RACK, usize::MAX, true, &stage.image).unwrap();
    stage.disk.fail_after(0);
    assert!(stage.consume().is_err());
    stage.elect(OTHER, &[OTHER]);
    assert_eq!(stage.repair(), Some(3));
    stage.disk.fail_after(0);
    assert_eq!(old.read(&slow.plan.unwrap()), Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    assert_eq!(stage.replicas.failed(), []);
}

#[tokio::test(start_paused = true)]
async fn a_failed_replica_does_not_hold_up_the_checkpoints_of_others() {
    let stage = Stage::with_records().await;
    tokio::time::advance(Duration::from_hours(1)).await;
    assert!(stage.partition().checkpoint_is_due());
    stage.disk.fail_after(0);
    assert!(stage.consume().is_err());
    assert!(!stage.partition().checkpoint_is_due());
}

#[tokio::test]
async fn a_failed_replica_does_not_hold_up_the_fetches_of_others() {
    let mut stage = Stage::led_by(OTHER).await;
    stage.set("flush.messages", "1");
    stage.follow(fetched(0, 0..1, 1)).await;
    assert!(stage.partition().flush_is_due());
    stage.disk.fail_after(0);
    assert!(stage.consume().is_err());
    assert!(!stage.partition().flush_is_due());
}

#[tokio::test]
async fn a_stop_is_not_clean_if_a_log_was_removed_under_the_broker() {
    let stage = Stage::with_records().await;
    assert!(stage.replicas.close().await);
    stage.disk.mount().remove_dir(&stage.replicas.dir_of(ID)).unwrap();
    assert!(!stage.replicas.close().await);
}
