//! Registration, sessions, controlled shutdown and producer ids.

use std::time::Duration;

use klamm_metadata::messages::{
    AllocateProducerIdsRequest, BrokerHeartbeatRequest, RegisterBrokerRequest,
};
use klamm_wire::{BrokerEpoch, DirectoryId, ErrorCode, NodeId, Uuid};

use crate::cluster::{After, BROKER, Cluster, MIN_ISR, SESSION, TICK};

#[test]
fn the_first_batch_finalizes_the_feature_level_whatever_it_is() {
    let first_batches: [fn(&mut Cluster); 3] = [
        |cluster| assert_eq!(cluster.tick(), 1),
        |cluster| cluster.register(1, After::Wipe),
        |cluster| assert!(cluster.set((BROKER, ""), MIN_ISR, Some("2")).is_ok()),
    ];
    for first_batch in first_batches {
        let mut cluster = Cluster::new(0, &[]);
        first_batch(&mut cluster);
        assert_eq!((cluster.image.version(), cluster.image.feature_level()), (1, 1));
        assert_eq!(cluster.tick(), 0);
    }
}

#[test]
fn a_registration_gets_the_image_version_as_its_epoch_and_a_retry_gets_the_same() {
    let mut cluster = Cluster::new(2, &[]);
    let request = cluster.registration(3, After::Wipe);
    let epoch = cluster.call(&request).epoch;
    let version = cluster.image.version();
    assert_eq!(u64::try_from(epoch.0), Ok(version));
    assert!(cluster.broker(3).fenced);
    assert_eq!(cluster.call(&request).epoch, epoch);
    assert_eq!(cluster.image.version(), version);
}

#[test]
fn bad_registrations_are_refused_with_a_reason() {
    type Spoil = fn(&mut RegisterBrokerRequest);
    let invalid = ErrorCode::INVALID_REGISTRATION;
    let cases: [(Spoil, ErrorCode, &str); 8] = [
        (|r| r.node = NodeId(-1), invalid, "node.id"),
        (|r| r.incarnation = Uuid::ZERO, invalid, "incarnation"),
        (|r| r.directory = DirectoryId::ZERO, invalid, "directory"),
        (|r| r.endpoints.clear(), invalid, "listeners"),
        (|r| r.endpoints.push(r.endpoints[0].clone()), invalid, "different name"),
        (|r| r.rack = Some("r".repeat(256)), invalid, "255 bytes"),
        (|r| r.max_feature_level = 0, ErrorCode::UNSUPPORTED_VERSION, "level 1"),
        (|r| r.min_feature_level = 2, ErrorCode::UNSUPPORTED_VERSION, "level 1"),
    ];
    for (spoil, code, reason) in cases {
        let mut cluster = Cluster::new(0, &[]);
        let mut request = cluster.registration(1, After::Wipe);
        spoil(&mut request);
        let reply = cluster.call(&request);
        assert_eq!(reply.error_code, code, "{reason}");
        assert!(reply.error_message.unwrap().contains(reason), "{reason}");
        assert_eq!(cluster.image.version(), 0);
    }
}

#[test]
fn a_restart_on_the_same_disk_is_accepted_at_once_and_gives_up_leadership() {
    for after in [After::CleanStop, After::Crash] {
        let (mut cluster, id) = Cluster::with_partition(&[]);
        let old_beat = cluster.beat(1);
        cluster.register(1, after);
        assert_eq!(cluster.state(id), "leader 2, isr [2, 3]");
        assert_eq!(cluster.call(&old_beat).error_code, ErrorCode::STALE_BROKER_EPOCH);
    }
}

#[test]
fn another_disk_under_a_live_node_id_waits_for_the_session_to_end() {
    let mut cluster = Cluster::new(1, &[]);
    let request = cluster.registration(1, After::Wipe);
    cluster.run(SESSION * 2, &[1]);
    assert_eq!(cluster.call(&request).error_code, ErrorCode::DUPLICATE_BROKER_REGISTRATION);
    cluster.run(SESSION, &[]);
    assert_eq!(cluster.call(&request).error_code, ErrorCode::NONE);

    // Not yet unfenced, but alive.
    let rival = cluster.registration(1, After::Wipe);
    assert_eq!(cluster.call(&rival).error_code, ErrorCode::DUPLICATE_BROKER_REGISTRATION);
}

#[test]
fn a_delayed_registration_of_a_dead_process_is_undone_by_registering_again() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    let delayed = cluster.registration(1, After::CleanStop);
    let current = cluster.registration(1, After::Crash);
    cluster.call(&current);
    let beat = cluster.beat(1);
    cluster.call(&delayed);
    assert_eq!(cluster.call(&beat).error_code, ErrorCode::STALE_BROKER_EPOCH);
    assert!(cluster.call(&current).epoch > beat.epoch);
    assert!(!cluster.heartbeat(1).fenced);
    assert_eq!(cluster.alter_isr(id, &[1, 2, 3]), ErrorCode::NONE);
}

#[test]
fn a_broker_is_unfenced_only_once_it_has_seen_why_it_was_fenced() {
    let fencings: [fn(&mut Cluster); 2] =
        [|cluster| cluster.register(1, After::Crash), |cluster| cluster.fence(&[1])];
    for fence in fencings {
        let mut cluster = Cluster::new(1, &[]);
        let image_version = cluster.image.version();
        fence(&mut cluster);
        assert!(cluster.call(&BrokerHeartbeatRequest { image_version, ..cluster.beat(1) }).fenced);
        let reply = cluster.heartbeat(1);
        assert!(!reply.fenced && !cluster.broker(1).fenced);
        assert_eq!(reply.image_version, cluster.image.version());
    }
}

#[test]
fn a_healthy_cluster_writes_nothing() {
    let (mut cluster, _) = Cluster::with_partition(&[]);
    let version = cluster.image.version();
    cluster.run(SESSION * 5, &[1, 2, 3]);
    assert_eq!(cluster.heartbeat(1).image_version, version);
}

#[test]
fn a_silent_broker_is_fenced_when_its_session_ends() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    cluster.run(SESSION - TICK, &[2, 3]);
    assert!(!cluster.broker(1).fenced);
    cluster.run(TICK, &[2, 3]);
    assert!(cluster.broker(1).fenced);
    assert_eq!(cluster.state(id), "leader 2, isr [2, 3]");
}

#[test]
fn a_broker_that_beats_but_takes_in_no_metadata_is_fenced_until_it_does() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    let stuck = cluster.beat(1);
    cluster.add_topic("unseen", &[&[1]], &[]);
    for half_session in 0..=20 {
        assert_eq!(cluster.call(&stuck).fenced, half_session == 20);
        cluster.run(SESSION / 2, &[2, 3]);
    }
    assert_eq!(cluster.state(id), "leader 2, isr [2, 3]");
    assert!(!cluster.heartbeat(1).fenced);
}

#[test]
fn a_paused_controller_fences_nobody_for_its_own_pause() {
    let mut cluster = Cluster::new(2, &[]);
    cluster.now += Duration::from_secs(60);
    let usurper = cluster.registration(1, After::Wipe);
    assert_eq!(cluster.call(&usurper).error_code, ErrorCode::DUPLICATE_BROKER_REGISTRATION);
    assert_eq!(cluster.tick(), 0);
    cluster.run(SESSION, &[1]);
    assert_eq!((cluster.broker(1).fenced, cluster.broker(2).fenced), (false, true));
}

#[test]
fn a_new_controller_gives_every_unfenced_broker_a_whole_session() {
    let mut cluster = Cluster::new(2, &[]);
    cluster.run(SESSION - TICK, &[]);
    cluster.fail_over(&[]);
    cluster.run(SESSION - TICK, &[]);
    assert!(!cluster.broker(1).fenced);
    cluster.run(TICK, &[2]);
    assert_eq!((cluster.broker(1).fenced, cluster.broker(2).fenced), (true, false));
}

#[test]
fn the_silence_that_deposed_a_controller_counts_for_up_to_half_of_its_session() {
    let mut cluster = Cluster::new(2, &[]);
    cluster.fail_over(&[]);
    cluster.controller.count_silence(NodeId(1), SESSION);
    cluster.run(SESSION / 2 - TICK, &[]);
    assert!(!cluster.broker(1).fenced);
    cluster.run(TICK, &[]);
    assert_eq!((cluster.broker(1).fenced, cluster.broker(2).fenced), (true, false));
}

#[test]
fn proof_of_death_fences_at_once_unless_the_broker_has_spoken_since() {
    let mut cluster = Cluster::new(2, &[]);
    let refused_at = cluster.now;
    cluster.run(TICK, &[2]);
    for node in [1, 2, 99] {
        cluster.controller.suspect(NodeId(node), refused_at);
    }
    cluster.tick();
    assert_eq!((cluster.broker(1).fenced, cluster.broker(2).fenced), (true, false));
}

#[test]
fn a_controlled_shutdown_hands_everything_over_for_good() {
    let mut cluster = Cluster::new(3, &[]);
    let led = cluster.add_topic("led", &[&[1, 3, 2]], &[]);
    let followed = cluster.add_topic("followed", &[&[2, 1, 3]], &[]);
    let alone = cluster.add_topic("alone", &[&[1]], &[]);
    assert!(!cluster.heartbeat(1).may_stop);
    assert!(cluster.stop(1).may_stop);
    assert_eq!(cluster.state(led), "leader 3, isr [3, 2]");
    assert_eq!(cluster.state(followed), "leader 2, isr [2, 3]");
    assert_eq!(cluster.state(alone), "no leader, eligible [1]");

    // A heartbeat that was overtaken by the request to stop does not revive the broker.
    cluster.fence(&[1]);
    assert!(cluster.heartbeat(1).fenced);
    cluster.restart(1, After::CleanStop);
    assert_eq!(cluster.state(alone), "leader 1, isr [1]");
}

#[test]
fn blocks_of_producer_ids_never_overlap_and_need_a_current_epoch() {
    let mut cluster = Cluster::new(1, &[]);
    let request = AllocateProducerIdsRequest { node: NodeId(1), epoch: cluster.broker(1).epoch };
    let first = cluster.call(&request);
    cluster.fail_over(&[]);
    let second = cluster.call(&request);
    assert_eq!((first.first.0, first.count, second.first.0), (0, 1000, 1000));
    let stale = cluster.call(&AllocateProducerIdsRequest { epoch: BrokerEpoch(99), ..request });
    assert_eq!((stale.error_code, stale.count), (ErrorCode::STALE_BROKER_EPOCH, 0));
}
