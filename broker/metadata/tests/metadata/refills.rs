//! A broker that comes back on an empty disk.

use klamm_wire::messages::permits::{AlterPermitsRequest, purpose};

use crate::cluster::{After, Cluster};
use crate::permits::request;

fn discard(cluster: &mut Cluster, node: i32) {
    let request = AlterPermitsRequest { purpose: purpose::DISCARD, ..request(&[node]) };
    assert_eq!(cluster.alter_permits(&request).obstacle, None);
    cluster.restart(node, After::Wipe);
}

#[test]
fn a_refill_outlasts_a_restart_and_ends_once_the_broker_is_in_every_isr() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    let other = cluster.add_topic("other", &[&[1, 3]], &[]);
    cluster.restart(3, After::Crash);
    assert!(!cluster.standing(3).is_refilling);
    cluster.restart(3, After::Wipe);
    cluster.restart(3, After::Crash);
    cluster.alter_isr(id, &[1, 2, 3]);
    cluster.tick();
    assert!(cluster.standing(3).is_refilling);
    cluster.alter_isr(other, &[1, 3]);
    cluster.tick();
    assert!(!cluster.standing(3).is_refilling);
}

#[test]
fn what_was_discarded_comes_back_empty_or_from_the_best_survivor() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    let sole = cluster.add_topic("sole", &[&[1]], &[]);
    cluster.alter_isr(id, &[1]);
    discard(&mut cluster, 1);
    assert_eq!(cluster.state(sole), "leader 1, isr [1]");
    for (node, last_epoch, end) in [(1, -1, 0), (2, 0, 90), (3, 0, 80)] {
        cluster.report(node, id, last_epoch, end);
    }
    assert_eq!(cluster.state(id), "leader 2, isr [2]");
}

#[test]
fn two_dead_disks_of_one_partition_do_not_wait_for_each_other() {
    let (mut cluster, id) = Cluster::six_with(&[4, 5]);
    cluster.fence(&[4, 5]);
    discard(&mut cluster, 4);
    cluster.tick();
    assert!(cluster.standing(4).is_refilling);
    discard(&mut cluster, 5);
    cluster.report(4, id, -1, 0);
    cluster.report(5, id, -1, 0);
    assert_eq!(cluster.state(id), "leader 4, isr [4], last known [5]");
}
