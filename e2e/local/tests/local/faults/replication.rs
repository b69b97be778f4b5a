//! Nothing acknowledged is lost, and nothing uncommitted is shown.

use klamm_local_tests::{Cluster, Node, eventually_eq};
use klamm_wire::batch::Compression;
use klamm_wire::{ErrorCode, ProducerId};

use super::ledger::Ledger;
use super::{controller, partition_where, reopen};
use crate::raw::{Ask, Partition, batch, builder, only, values};

async fn produce_with_one_ack(partition: &mut Partition, value: &str) {
    let mut request = partition.produce_request(batch(&[value]));
    request.acks = 1;
    let response = partition.connection.ask(&request).await;
    assert_eq!(only(only(response.responses).partition_responses).error_code, ErrorCode::NONE);
}

#[tokio::test]
async fn writes_survive_the_death_of_each_broker_in_turn() {
    let cluster = Cluster::start(3).await;
    let mut ledger = Ledger::start(&cluster).await;
    for node in std::iter::once(controller(&cluster).await).chain(cluster.nodes()) {
        node.kill();
        ledger.advances().await;
        node.start();
        node.ready().await;
    }
    ledger.finish_and_verify(&cluster).await;
}

#[tokio::test]
async fn writes_survive_the_death_of_all_brokers_at_once() {
    let cluster = Cluster::start(3).await;
    let ledger = Ledger::start(&cluster).await;
    cluster.nodes().iter().for_each(Node::kill);
    cluster.nodes().iter().for_each(Node::start);
    cluster.ready().await;
    ledger.finish_and_verify(&cluster).await;
}

#[tokio::test]
async fn a_dead_broker_is_replaced_without_waiting_for_its_session_to_end() {
    let endless = Cluster::builder(3).steady().set("broker.session.timeout.ms", i32::MAX);
    let cluster = endless.start().await;
    let mut ledger = Ledger::start(&cluster).await;
    for is_controller in [false, true] {
        let controller = controller(&cluster).await.id();
        let mut nodes = cluster.nodes().iter();
        let node = nodes.find(|it| (it.id() == controller) == is_controller).unwrap();
        node.kill();
        ledger.advances().await;
        node.start();
        node.ready().await;
    }
    ledger.finish_and_verify(&cluster).await;
}

#[tokio::test]
async fn a_stopping_broker_hands_over_first_and_later_leads_again() {
    let cluster =
        Cluster::builder(3).set("leader.imbalance.check.interval.seconds", 1).start().await;
    let ledger = Ledger::start(&cluster).await;
    for node in cluster.nodes() {
        node.stop().await;
        assert!(!node.log().contains("no handover"));
        node.start();
        node.ready().await;
    }
    for node in cluster.nodes() {
        eventually_eq("its partition back", Some(1), async || {
            node.gauge("klamm_leader_partitions").await
        })
        .await;
    }
    ledger.finish_and_verify(&cluster).await;
}

#[tokio::test]
async fn a_frozen_leader_is_replaced_and_acknowledges_nothing_when_it_thaws() {
    let cluster = Cluster::start(3).await;
    let mut old = Partition::create(&cluster, "t", &[]).await;
    old.append(batch(&["before"])).await;
    let (frozen, witness) = (cluster.node(old.leader), old.followers(&cluster)[0]);
    frozen.pause().await;
    let mut new = reopen(&cluster, witness, "t", |leader| leader != frozen.id()).await;
    new.append(batch(&["after"])).await;

    let (stale, ()) = tokio::join!(old.produce(batch(&["stale"])), async { frozen.resume() });
    assert!(stale.error_code.is_retriable(), "{stale:?}");
    let mut back = reopen(&cluster, witness, "t", |leader| leader == frozen.id()).await;
    assert_eq!(values(&back.fetch(0).await), ["before", "after"]);
}

#[tokio::test]
async fn a_write_that_only_the_dead_leader_had_is_never_shown_and_is_truncated() {
    let cluster = Cluster::start(3).await;
    let mut old = Partition::create(&cluster, "t", &[]).await;
    old.append(batch(&["committed"])).await;
    let (leader, followers) = (cluster.node(old.leader), old.followers(&cluster));
    for follower in &followers {
        follower.pause().await;
    }
    // One fetch may be under way, and it takes no more than a megabyte.
    let filler = "x".repeat(600_000);
    for value in [&filler, &filler, "orphan"] {
        produce_with_one_ack(&mut old, value).await;
    }
    assert_eq!(values(&old.fetch(0).await), ["committed"]);
    leader.kill();
    followers.iter().for_each(|follower| follower.resume());

    let mut new = reopen(&cluster, followers[0], "t", |id| id != leader.id()).await;
    new.append(batch(&["later"])).await;
    let expected = values(&new.fetch(0).await);
    assert!(!expected.contains(&"orphan".to_owned()));
    leader.start();
    let mut back = reopen(&cluster, followers[0], "t", |id| id == leader.id()).await;
    assert!(values(&back.fetch(0).await) == expected, "the old leader kept records of its own");
}

#[tokio::test]
async fn a_new_leader_knows_a_retry_of_its_predecessors_batch() {
    let cluster = Cluster::start(3).await;
    let mut old = Partition::create(&cluster, "t", &[]).await;
    let once = builder(Compression::None, &["once"]).producer(ProducerId(7), 0, 0).build().unwrap();
    old.append(batch(&["first"])).await;
    assert_eq!(old.append(once.clone()).await, 1);
    cluster.node(old.leader).kill();
    let mut new = reopen(&cluster, old.followers(&cluster)[0], "t", |id| id != old.leader).await;
    assert_eq!(new.append(once).await, 1);
    assert_eq!(values(&new.fetch(0).await), ["first", "once"]);
}

#[tokio::test]
async fn with_two_brokers_down_the_third_serves_reads_and_refuses_acks_all() {
    let cluster = Cluster::start(3).await;
    let mut partition = Partition::create(&cluster, "t", &[]).await;
    partition.append(batch(&["kept"])).await;
    let (leader, followers) = (cluster.node(partition.leader), partition.followers(&cluster));
    // Frozen first, so that no quorum is left to record either loss.
    for follower in &followers {
        follower.pause().await;
    }
    followers.iter().for_each(|follower| follower.kill());
    let alarm = async || leader.gauge("klamm_under_min_isr_partitions").await;
    eventually_eq("the alarm", Some(1), alarm).await;
    assert_eq!(
        partition.produce(batch(&["refused"])).await.error_code,
        ErrorCode::NOT_ENOUGH_REPLICAS
    );
    partition.connection = leader.connect().await;
    assert_eq!(values(&partition.fetch(0).await), ["kept"]);
    assert!(leader.is_ready().await);

    leader.stop().await;
    cluster.nodes().iter().for_each(Node::start);
    partition_where(leader, "t", "a whole ISR", |it| it.isr.len() == 3).await;
    assert_eq!(values(&reopen(&cluster, leader, "t", |_| true).await.fetch(0).await), ["kept"]);
}
