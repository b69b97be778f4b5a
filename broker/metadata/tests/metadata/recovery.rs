//! Partitions that have no eligible replica left.

use klamm_metadata::messages::{BrokerHeartbeatRequest, LogEnd};
use klamm_wire::{LeaderEpoch, PartitionId};

use crate::cluster::{After, Cluster, MIN_ISR};

const WAITING: &str = "no leader, last known [2, 3]";

/// Broker 1 leaves the ISR, and then the other two lose power.
fn after_power_loss() -> (Cluster, PartitionId) {
    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
    for node in 1..=3 {
        cluster.restart(node, After::Crash);
    }
    assert_eq!(cluster.state(id), WAITING);
    assert!(cluster.partition(id).awaits_log_ends());
    (cluster, id)
}

#[test]
fn the_highest_epoch_and_then_the_highest_offset_wins_once_all_have_reported() {
    for (second, third, state) in [
        ((4, 90), (4, 100), "leader 3, isr [3], last known [2]"),
        ((5, 90), (4, 100), "leader 2, isr [2], last known [3]"),
        ((4, 100), (4, 100), "leader 2, isr [2], last known [3]"),
        ((-1, 0), (0, 1), "leader 3, isr [3], last known [2]"),
        // Retention has emptied the first.
        ((-1, 18), (4, 11), "leader 2, isr [2], last known [3]"),
        ((-1, 18), (4, 20), "leader 3, isr [3], last known [2]"),
        // Only damage gives a log an epoch that nobody has led in.
        ((1 << 20, 91), (4, 100), "leader 3, isr [3], last known [2]"),
    ] {
        let (mut cluster, id) = after_power_loss();
        // Each repair raises the leader epoch.
        for _ in 0..10 {
            cluster.fail_replica(1, id);
            cluster.repair_replicas(1);
        }
        // A replica that left a full ISR may have a longer log, with records that never committed.
        cluster.report(1, id, 9, 999);
        cluster.report(2, id, second.0, second.1);
        assert_eq!(cluster.state(id), WAITING);
        cluster.report(3, id, third.0, third.1);
        assert_eq!(cluster.state(id), state);
    }
}

#[test]
fn a_damaged_log_is_passed_over_if_another_has_all_that_it_knew_to_be_committed() {
    for (intact_end, state) in [(80, "leader 3, isr [3], last known [2]"), (79, WAITING)] {
        let (mut cluster, id) = after_power_loss();
        cluster.report(3, id, 0, intact_end);
        cluster.fail_replica(2, id);
        assert_eq!(cluster.state(id), WAITING, "a failure may pass");
        cluster.report_damage(2, id, 80);
        assert_eq!(cluster.state(id), state);
    }
}

#[test]
fn logs_that_are_all_damaged_elect_nobody() {
    let (mut cluster, id) = after_power_loss();
    cluster.report(1, id, 0, 100);
    cluster.report_damage(2, id, 0);
    cluster.report_damage(3, id, 0);
    assert_eq!(cluster.state(id), WAITING);
}

#[test]
fn a_report_does_not_outlive_its_registration() {
    let (mut cluster, id) = after_power_loss();
    cluster.report(2, id, 0, 100);
    cluster.restart(2, After::Crash);
    cluster.report(3, id, 0, 90);
    assert_eq!(cluster.state(id), WAITING);
    cluster.report(2, id, -1, 0);
    assert_eq!(cluster.state(id), "leader 3, isr [3], last known [2]");
}

#[test]
fn a_report_from_an_older_leader_epoch_does_not_count() {
    let (mut cluster, id) = after_power_loss();
    let leader_epoch = LeaderEpoch(cluster.partition(id).leader_epoch.0 - 1);
    let old =
        LogEnd { id, leader_epoch, last_epoch: LeaderEpoch(0), end_offset: 5, is_damaged: false };
    cluster.report(3, id, 0, 90);
    cluster.call(&BrokerHeartbeatRequest { log_ends: vec![old], ..cluster.beat(2) });
    assert_eq!(cluster.state(id), WAITING);
}

#[test]
fn a_shorter_log_is_not_elected_while_the_best_is_away_or_unreadable() {
    let (mut cluster, id) = after_power_loss();
    cluster.report(2, id, 0, 100);
    cluster.fence(&[2]);
    cluster.report(3, id, 0, 90);
    assert_eq!(cluster.state(id), WAITING);
    cluster.fail_replica(2, id);
    cluster.report(2, id, -1, 0);
    assert_eq!(cluster.state(id), WAITING);
    cluster.restart(2, After::Crash);
    cluster.report(2, id, 0, 100);
    assert_eq!(cluster.state(id), "leader 2, isr [2], last known [3]");
}

#[test]
fn a_new_controller_gathers_the_reports_again() {
    let (mut cluster, id) = after_power_loss();
    cluster.report(2, id, 0, 100);
    cluster.fail_over(&[]);
    cluster.report(3, id, 0, 90);
    assert_eq!(cluster.state(id), WAITING);
    cluster.report(2, id, 0, 100);
    assert_eq!(cluster.state(id), "leader 2, isr [2], last known [3]");
}

#[test]
fn a_wiped_last_replica_does_not_erase_the_other_copies() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    cluster.alter_isr(id, &[1]);
    cluster.restart(1, After::Wipe);
    cluster.report(1, id, -1, 0);
    cluster.report(2, id, 0, 80);
    assert_eq!(cluster.state(id), "no leader, last known [1, 2, 3]");
    cluster.report(3, id, 0, 90);
    assert_eq!(cluster.state(id), "leader 3, isr [3]");
}

#[test]
fn two_wiped_replicas_do_not_erase_the_third() {
    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
    cluster.restart(1, After::Crash);
    cluster.restart(2, After::Wipe);
    cluster.restart(3, After::Wipe);
    cluster.report(2, id, -1, 0);
    cluster.report(3, id, -1, 0);
    assert_eq!(cluster.state(id), "no leader, last known [1, 2, 3]");
    cluster.report(1, id, 0, 1000);
    assert_eq!(cluster.state(id), "leader 1, isr [1], last known [2, 3]");
}

#[test]
fn a_sole_replica_comes_back_as_leader_in_a_new_epoch() {
    for after in [After::CleanStop, After::Crash, After::Wipe] {
        let mut cluster = Cluster::new(1, &[]);
        let id = cluster.add_topic("t", &[&[1]], &[]);
        cluster.register(1, after);
        assert_eq!(cluster.partition(id).leader, None);
        assert!(!cluster.partition(id).awaits_log_ends());
        cluster.heartbeat(1);
        assert_eq!(cluster.state(id), "leader 1, isr [1]");
        assert_eq!(cluster.partition(id).leader_epoch, LeaderEpoch(2));
    }
}
