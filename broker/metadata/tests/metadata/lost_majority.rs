//! A quorum that was rebuilt from one survivor's image.

use klamm_metadata::messages::{AllocateProducerIdsRequest, BrokerHeartbeatRequest};
use klamm_metadata::record::{self, ProducerIdsRecord};
use klamm_metadata::recovery::first_batch;
use klamm_metadata::{Image, Record};
use klamm_wire::{ErrorCode, NodeId, ProducerId};

use crate::cluster::{After, Cluster, MIN_ISR, SESSION, UNCLEAN};

const WAITING: &str = "no leader, last known [1, 2, 3]";

/// Goes on from `survivor`, by way of the stored forms.
fn recover(cluster: &mut Cluster, mut survivor: Image) {
    let batch = record::encode_batch(&first_batch(&survivor).unwrap()).unwrap();
    survivor.apply(&record::decode_batch(batch).unwrap());
    cluster.image = Image::decode(survivor.encode().unwrap()).unwrap();
    assert_eq!(cluster.image, survivor);
    cluster.fail_over(&[]);
}

fn allocate(cluster: &mut Cluster) -> ProducerId {
    let (node, epoch) = (NodeId(3), cluster.broker(3).epoch);
    cluster.call(&AllocateProducerIdsRequest { node, epoch }).first
}

#[test]
fn no_epoch_or_producer_id_of_the_lost_decisions_is_used_again() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    let stale = cluster.image.clone();
    let mut lost_producer = ProducerId::NONE;
    for _ in 0..50 {
        cluster.restart(1, After::CleanStop);
        cluster.restart(2, After::CleanStop);
        cluster.restart(3, After::CleanStop);
        lost_producer = allocate(&mut cluster);
    }
    let (lost, lost_beat) = (cluster.partition(id).clone(), cluster.beat(3));
    recover(&mut cluster, stale);

    assert!(cluster.partition(id).leader_epoch > lost.leader_epoch);
    assert!(cluster.partition(id).partition_epoch > lost.partition_epoch);
    assert!(cluster.image.brokers().all(|broker| broker.fenced));
    assert_eq!(cluster.call(&lost_beat).error_code, ErrorCode::STALE_BROKER_EPOCH);
    cluster.register(3, After::Wipe);
    assert!(cluster.broker(3).epoch > lost_beat.epoch);
    assert!(allocate(&mut cluster) > lost_producer);
    // However long its old log was, a broker stays fenced until it has the recovered one.
    let image_version = lost_beat.image_version;
    assert!(cluster.call(&BrokerHeartbeatRequest { image_version, ..cluster.beat(3) }).fenced);
}

#[test]
fn the_best_log_leads_though_the_survivor_knew_neither_its_disk_nor_that_it_was_in_sync() {
    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "2")]);
    cluster.alter_isr(id, &[1, 3]);
    let stale = cluster.image.clone();
    recover(&mut cluster, stale);
    for (node, last_epoch, end) in [(3, 0, 90), (1, -1, 0), (2, 4, 80)] {
        assert_eq!(cluster.state(id), WAITING);
        cluster.restart(node, After::Wipe);
        cluster.report(node, id, last_epoch, end);
    }
    assert_eq!(cluster.state(id), "leader 2, isr [2], last known [1, 3]");
}

#[test]
fn a_topic_that_allows_unclean_elections_does_not_elect_an_empty_replacement() {
    let (mut cluster, id) = Cluster::with_partition(&[(UNCLEAN, "true")]);
    let survivor = cluster.image.clone();
    recover(&mut cluster, survivor);
    for node in [1, 2] {
        cluster.restart(node, After::Wipe);
        cluster.report(node, id, -1, 0);
    }
    cluster.run(SESSION * 10, &[1, 2]);
    assert_eq!(cluster.state(id), WAITING);
    // A repair raises the leader epoch, and is no election.
    cluster.fail_replica(2, id);
    cluster.repair_replicas(2);
    assert_eq!(cluster.state(id), WAITING);
    cluster.report(1, id, -1, 0);
    cluster.report(2, id, -1, 0);
    cluster.restart(3, After::Wipe);
    cluster.report_damage(3, id, 0);
    assert_eq!(cluster.state(id), WAITING);
    cluster.repair_replicas(3);
    for (node, last_epoch, end) in [(1, -1, 0), (2, -1, 0), (3, 0, 100)] {
        cluster.report(node, id, last_epoch, end);
    }
    assert_eq!(cluster.state(id), "leader 3, isr [3]");

    cluster.fence(&[3]);
    assert_eq!(cluster.state(id), "leader 1, isr [1]");
}

#[test]
fn a_sole_replica_leads_as_soon_as_its_broker_is_back() {
    let mut cluster = Cluster::new(3, &[]);
    let id = cluster.add_topic("t", &[&[3]], &[]);
    let survivor = cluster.image.clone();
    recover(&mut cluster, survivor);
    assert_eq!(cluster.state(id), "no leader, last known [3]");
    cluster.restart(3, After::Wipe);
    assert_eq!(cluster.state(id), "leader 3, isr [3]");
}

#[test]
fn a_counter_that_cannot_jump_is_an_error() {
    let mut image = Image::default();
    image.apply(&[Record::from(ProducerIdsRecord { next: i64::MAX - 1 })]);
    assert!(first_batch(&image).unwrap_err().to_string().contains("producer id"));
}
