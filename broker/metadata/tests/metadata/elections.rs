//! Elections from the ISR and the eligible replicas, and on request.

use std::time::Duration;

use klamm_metadata::limits::MAX_ELECTIONS_PER_TICK;
use klamm_wire::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};
use klamm_wire::{ErrorCode, LeaderEpoch};

use crate::cluster::{After, BROKER, Cluster, MIN_ISR, TICK, TOPIC, UNCLEAN};

const PREFERRED_ELECTION: i8 = 0;
const UNCLEAN_ELECTION: i8 = 1;
const INTERVAL: &str = "leader.imbalance.check.interval.seconds";

fn elect(cluster: &mut Cluster, election_type: i8, topic: &str, index: i32) -> ErrorCode {
    let topic_partitions =
        Some(vec![TopicPartitions { topic: topic.into(), partitions: vec![index] }]);
    let request = ElectLeadersRequest { election_type, topic_partitions, ..Default::default() };
    cluster.call(&request).replica_election_results[0].partition_result[0].error_code
}

#[test]
fn the_leader_epoch_rises_with_the_leader_and_only_then() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    for (node, state, epoch) in [
        (3, "leader 1, isr [1, 2]", 0),
        (1, "leader 2, isr [2]", 1),
        (2, "no leader, eligible [2]", 2),
    ] {
        cluster.fence(&[node]);
        assert_eq!(cluster.state(id), state);
        assert_eq!(cluster.partition(id).leader_epoch, LeaderEpoch(epoch));
    }
}

#[test]
fn the_last_replica_standing_loses_its_tail_and_an_eligible_one_takes_over() {
    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
    cluster.fence(&[3]);
    cluster.fence(&[2]);
    assert_eq!(cluster.state(id), "leader 1, isr [1], eligible [2]");
    cluster.restart(1, After::Crash);
    cluster.heartbeat(3);
    assert_eq!(cluster.state(id), "no leader, eligible [2], last known [1]");
    assert!(!cluster.partition(id).awaits_log_ends());
    cluster.restart(2, After::CleanStop);
    assert_eq!(cluster.state(id), "leader 2, isr [2], last known [1]");
    cluster.alter_isr(id, &[2, 3]);
    assert_eq!(cluster.state(id), "leader 2, isr [2, 3]");
}

#[test]
fn followers_that_the_leader_drops_below_min_isr_stay_eligible() {
    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
    cluster.alter_isr(id, &[1]);
    assert_eq!(cluster.state(id), "leader 1, isr [1], eligible [2, 3]");
    cluster.fence(&[1]);
    assert_eq!(cluster.state(id), "leader 2, isr [2], eligible [1, 3]");
}

#[test]
fn brokers_that_fall_silent_together_all_stay_eligible() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    cluster.fence(&[1, 2, 3]);
    cluster.heartbeat(3);
    assert_eq!(cluster.state(id), "leader 3, isr [3]");
}

#[test]
fn only_a_clean_stop_of_the_last_registration_keeps_a_replica_eligible() {
    for (after, state) in [
        (After::CleanStop, "leader 1, isr [1], eligible [2, 3]"),
        (After::Crash, "leader 1, isr [1], eligible [3], last known [2]"),
        (After::Wipe, "leader 1, isr [1], eligible [3]"),
    ] {
        let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
        cluster.alter_isr(id, &[1]);
        cluster.restart(2, after);
        assert_eq!(cluster.state(id), state);
    }

    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "3")]);
    let old_marker = cluster.registration(2, After::CleanStop);
    cluster.restart(2, After::CleanStop);
    cluster.call(&old_marker);
    assert_eq!(cluster.state(id), "leader 1, isr [1, 3], last known [2]");
}

#[test]
fn a_failed_replica_gives_up_one_partition_and_is_not_elected_again() {
    let (mut cluster, id) = Cluster::with_partition(&[(UNCLEAN, "true")]);
    let other = cluster.add_topic("other", &[&[1, 2, 3]], &[]);
    cluster.fail_replica(1, id);
    assert_eq!(cluster.state(id), "leader 2, isr [2, 3]");
    assert_eq!(cluster.state(other), "leader 1, isr [1, 2, 3]");

    let version = cluster.image.version();
    cluster.fail_replica(1, id);
    assert_eq!(cluster.image.version(), version);
    cluster.fence(&[2, 3]);
    assert_eq!(cluster.state(id), "no leader, eligible [2, 3]");
}

#[test]
fn a_repaired_replica_starts_over_in_a_new_leader_epoch() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    cluster.fail_replica(3, id);
    let epoch = cluster.partition(id).leader_epoch;
    cluster.repair_replicas(3);
    assert_eq!(cluster.state(id), "leader 1, isr [1, 2]");
    assert_eq!(cluster.partition(id).leader_epoch.0, epoch.0 + 1);
    assert!(cluster.broker(3).can_serve(id));
}

#[test]
fn min_isr_comes_from_topic_cluster_and_controllers_file_capped_at_the_replicas() {
    let mut cluster = Cluster::new(3, &[(MIN_ISR, "2")]);
    let id = cluster.add_topic("t", &[&[1, 2, 3]], &[]);
    let single = cluster.add_topic("single", &[&[1]], &[]);
    assert_eq!((cluster.image.min_isr(id), cluster.image.min_isr(single)), (2, 1));
    assert!(cluster.image.cluster_overrides().is_empty());
    for (resource, value, expected) in [
        ((BROKER, ""), Some("5"), 3),
        ((TOPIC, "t"), Some(" 1 "), 1),
        ((TOPIC, "t"), None, 3),
        ((BROKER, ""), None, 2),
    ] {
        assert_eq!(cluster.set(resource, MIN_ISR, value), ErrorCode::NONE);
        assert_eq!(cluster.image.min_isr(id), expected);
    }
    assert_eq!(cluster.set((BROKER, "1"), MIN_ISR, Some("1")), ErrorCode::INVALID_CONFIG);
}

#[test]
fn lowering_min_isr_ends_eligibility_in_the_same_batch() {
    let lowerings: [fn(&mut Cluster); 3] = [
        |cluster| assert!(cluster.set((TOPIC, "t"), MIN_ISR, Some("1")).is_ok()),
        |cluster| assert!(cluster.set((BROKER, ""), MIN_ISR, Some("1")).is_ok()),
        |cluster| {
            cluster.fail_over(&[]);
            cluster.tick();
        },
    ];
    for lower in lowerings {
        let mut cluster = Cluster::new(3, &[(MIN_ISR, "2")]);
        let id = cluster.add_topic("t", &[&[1, 2, 3]], &[]);
        cluster.alter_isr(id, &[1]);
        let before = cluster.image.clone();
        lower(&mut cluster);
        assert_eq!(cluster.state(id), "leader 1, isr [1]");
        assert_eq!(cluster.image.version(), before.version() + 1);
        assert_eq!(cluster.image.changed_partitions(&before), [id]);
    }
}

#[test]
fn a_leader_that_has_not_seen_a_higher_min_isr_cannot_shrink() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    let unaware = cluster.isr_request(id, &[1]);
    cluster.set((BROKER, ""), MIN_ISR, Some("2"));
    assert_eq!(cluster.call(&unaware).partitions[0].error_code, ErrorCode::INVALID_UPDATE_VERSION);
}

#[test]
fn a_replica_that_fell_behind_leads_only_when_that_is_allowed() {
    let permissions: [fn(&mut Cluster); 4] = [
        |cluster| assert!(cluster.set((TOPIC, "t"), UNCLEAN, Some("true")).is_ok()),
        |cluster| assert!(cluster.set((BROKER, ""), UNCLEAN, Some("true")).is_ok()),
        |cluster| assert!(elect(cluster, UNCLEAN_ELECTION, "t", 0).is_ok()),
        |cluster| {
            cluster.fail_over(&[(UNCLEAN, "true"), (INTERVAL, "1")]);
            cluster.run(Duration::from_secs(1), &[3]);
        },
    ];
    for permit in permissions {
        let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
        cluster.alter_isr(id, &[1, 2]);
        cluster.run(Duration::from_secs(20), &[3]);
        assert_eq!(cluster.state(id), "no leader, eligible [1, 2]");
        permit(&mut cluster);
        assert_eq!(cluster.state(id), "leader 3, isr [3]");
    }
}

#[test]
fn an_unclean_topic_still_takes_an_eligible_replica_first() {
    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2"), (UNCLEAN, "true")]);
    cluster.alter_isr(id, &[1, 3]);
    cluster.alter_isr(id, &[1]);
    cluster.fence(&[1]);
    assert_eq!(cluster.state(id), "leader 3, isr [3], eligible [1]");
    cluster.fence(&[3]);
    assert_eq!(cluster.state(id), "leader 2, isr [2]");
}

#[test]
fn elections_on_request_say_why_they_did_not_happen() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    for (election, topic, index, code) in [
        (PREFERRED_ELECTION, "t", 0, ErrorCode::ELECTION_NOT_NEEDED),
        (UNCLEAN_ELECTION, "t", 0, ErrorCode::ELECTION_NOT_NEEDED),
        (PREFERRED_ELECTION, "t", 1, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (PREFERRED_ELECTION, "none", 0, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (7, "t", 0, ErrorCode::INVALID_REQUEST),
    ] {
        assert_eq!(elect(&mut cluster, election, topic, index), code);
    }
    cluster.restart(1, After::Crash);
    let not_in_sync = elect(&mut cluster, PREFERRED_ELECTION, "t", 0);
    assert_eq!(not_in_sync, ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE);
    cluster.alter_isr(id, &[1, 2, 3]);
    assert_eq!(elect(&mut cluster, PREFERRED_ELECTION, "t", 0), ErrorCode::NONE);
    assert_eq!(cluster.state(id), "leader 1, isr [1, 2, 3]");
    cluster.fence(&[1, 2, 3]);
    let all_down = elect(&mut cluster, UNCLEAN_ELECTION, "t", 0);
    assert_eq!(all_down, ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE);
}

#[test]
fn an_election_for_all_partitions_lists_only_those_that_needed_one() {
    let mut cluster = Cluster::new(2, &[]);
    let id = cluster.add_topic("t", &[&[1, 2], &[2, 1]], &[]);
    cluster.restart(1, After::Crash);
    cluster.alter_isr(id, &[1, 2]);
    let reply = cluster.call(&ElectLeadersRequest { topic_partitions: None, ..Default::default() });
    let results = &reply.replica_election_results[0].partition_result;
    let listed: Vec<_> = results.iter().map(|r| (r.partition_id, r.error_code)).collect();
    assert_eq!(listed, [(0, ErrorCode::NONE)]);
}

#[test]
fn leadership_returns_to_the_preferred_replica_unless_that_is_turned_off() {
    for (enabled, leader) in [("true", 1), ("false", 2)] {
        let file = [("auto.leader.rebalance.enable", enabled), (INTERVAL, "1")];
        let mut cluster = Cluster::new(2, &file);
        let id = cluster.add_topic("t", &[&[1, 2]], &[]);
        cluster.restart(1, After::Crash);
        cluster.run(Duration::from_secs(3), &[1, 2]);
        assert_eq!(cluster.state(id), "leader 2, isr [2]");
        cluster.alter_isr(id, &[1, 2]);
        cluster.run(Duration::from_secs(1), &[1, 2]);
        assert_eq!(cluster.state(id), format!("leader {leader}, isr [1, 2]"));
    }
}

#[test]
fn leadership_returns_in_bounded_batches() {
    let mut cluster = Cluster::new(2, &[(INTERVAL, "1")]);
    let first = cluster.add_topic("t", &vec![&[1, 2][..]; MAX_ELECTIONS_PER_TICK + 5], &[]);
    cluster.restart(1, After::Crash);
    let mut request = cluster.isr_request(first, &[1, 2]);
    let all = cluster.image.partitions().map(|(id, _)| cluster.isr_request(id, &[1, 2]));
    request.partitions = all.flat_map(|request| request.partitions).collect();
    cluster.call(&request);
    cluster.now += Duration::from_secs(1);
    for moved in [MAX_ELECTIONS_PER_TICK, 5, 0] {
        assert_eq!(cluster.tick(), moved);
        cluster.now += TICK;
    }
}
