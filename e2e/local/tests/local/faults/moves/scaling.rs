//! Clusters grow and shrink.

use std::collections::BTreeSet;

use klamm_client::TopicDescription;
use klamm_local_tests::{Cluster, Node, Role, eventually, eventually_eq};
use klamm_wire::NodeId;
use serde_json::{Value, json};

use super::{all_know, fails_saying, klamm, settled, start, started, status_where};
use crate::faults::controller;
use crate::faults::ledger::Ledger;

/// Clients know all the addresses from the start, as they would through a Service.
async fn growable(first: i32, later: i32) -> Cluster {
    let builder = Cluster::builder(first).steady().set("min.insync.replicas", 2);
    let mut cluster = builder.set("leader.imbalance.check.interval.seconds", 1).start().await;
    for _ in 0..later {
        cluster.add_node(Role::BrokerAndController);
    }
    cluster
}

async fn start_the_rest(cluster: &Cluster) {
    cluster.nodes().iter().filter(|node| !node.is_started()).for_each(Node::start);
    cluster.ready().await;
}

async fn finish_unthrottled(cluster: &Cluster) -> Vec<TopicDescription> {
    klamm(cluster, "reassign throttle unlimited").await;
    let status = klamm(cluster, "reassign status --wait").await;
    assert_eq!((&status["active"], &status["rebalance"]), (&json!(false), &Value::Null));
    settled(cluster).await
}

async fn voters(cluster: &Cluster) -> Vec<i32> {
    let quorum = cluster.admin().describe_quorum().await.unwrap();
    quorum.voters.iter().map(|voter| voter.id.0).collect()
}

async fn retire(cluster: &Cluster, node: &Node) {
    node.stop().await;
    eventually("the stopped broker to be unregistered", async || {
        let unregister = start(cluster, &format!("cluster unregister {}", node.id()));
        let (status, said) = unregister.outcome().await;
        if status.success() { Ok(()) } else { Err(said) }
    })
    .await;
}

/// Over the started brokers.
fn assert_even_in_three_racks(cluster: &Cluster, topics: &[TopicDescription]) {
    let partitions: Vec<_> = topics.iter().flat_map(|topic| &topic.partitions).collect();
    for partition in &partitions {
        let racks = partition.replicas.iter().map(|id| cluster.node(*id).rack());
        let racks = racks.collect::<BTreeSet<_>>().len();
        assert_eq!((partition.replicas.len(), racks), (3, 3), "{partition:?}");
    }
    let replicas: Vec<_> = partitions.iter().flat_map(|it| it.replicas.clone()).collect();
    let leaders: Vec<_> = partitions.iter().filter_map(|it| it.leader).collect();
    for held in [replicas, leaders] {
        let count = |node: &Node| held.iter().filter(|id| **id == node.id()).count();
        let counts: Vec<_> = started(cluster).map(count).collect();
        assert!(counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1, "{counts:?}");
    }
}

#[tokio::test]
async fn three_brokers_grow_to_six_across_a_controller_failover_and_shrink_to_three_others() {
    let cluster = growable(3, 3).await;
    let mut ledger = Ledger::start_bulky(&cluster, 8).await;
    start_the_rest(&cluster).await;

    klamm(&cluster, "reassign execute --throttle 1Ki --no-wait").await;
    all_know(&cluster, true).await;
    let victim = controller(&cluster).await;
    victim.kill();
    ledger.advances().await;
    let status = status_where(&cluster, "moves to go on", |it| it["moving"] != json!([])).await;
    let intent = json!({ "balance": true, "throttle": 1024, "replication_factors": {} });
    assert_eq!(status["rebalance"], intent);
    start_the_rest(&cluster).await;
    assert_even_in_three_racks(&cluster, &finish_unthrottled(&cluster).await);
    ledger.advances().await;

    fails_saying(start(&cluster, "reassign execute --drain 1,2,3,4"), "Topic 'ledger'").await;
    fails_saying(start(&cluster, "cluster unregister 1"), "Drain it first").await;
    klamm(&cluster, "reassign execute --drain 1,2,3 --throttle unlimited").await;
    assert!(voters(&cluster).await.iter().all(|id| *id > 3));
    eventually_eq("the new voters", vec![4, 5, 6], async || voters(&cluster).await).await;
    settled(&cluster).await;
    let shown = klamm(&cluster, "cluster").await;
    let draining = shown["brokers"].as_array().unwrap().iter().map(|it| it["draining"] == true);
    assert_eq!(Vec::from_iter(draining), [true, true, true, false, false, false]);
    fails_saying(start(&cluster, "cluster unregister 1"), "Stop it first").await;
    for node in &cluster.nodes()[..3] {
        retire(&cluster, node).await;
    }

    assert_even_in_three_racks(&cluster, &settled(&cluster).await);
    let brokers = cluster.admin().describe_rebalance().await.unwrap().brokers;
    assert_eq!(Vec::from_iter(brokers.iter().map(|it| it.id.0)), [4, 5, 6]);
    ledger.finish_and_verify(&cluster).await;
}

#[tokio::test]
async fn one_broker_grows_to_three_shrinks_to_another_and_returns_on_its_old_disk() {
    const SET_FACTOR: &str =
        "reassign execute --topic ledger,__consumer_offsets --replication-factor";
    let cluster = growable(1, 2).await;
    let mut ledger = Ledger::start_bulky(&cluster, 2).await;
    start_the_rest(&cluster).await;
    eventually_eq("three voters", vec![1, 2, 3], async || voters(&cluster).await).await;

    // Replicas that are being added do not raise the minimum ISR, here from 1 to 2.
    klamm(&cluster, &format!("{SET_FACTOR} 3 --throttle 1Ki --no-wait")).await;
    let is_ledgers = |it: &Value| it["topic"] == "ledger";
    status_where(&cluster, "the ledger to move", |status| {
        status["moving"].as_array().unwrap().iter().any(is_ledgers)
    })
    .await;
    all_know(&cluster, true).await;
    ledger.advances().await;
    let described = klamm(&cluster, "topics describe ledger").await;
    let mut partitions = described["partitions"].as_array().unwrap().iter();
    let moving = partitions.find(|it| it["adding"] != json!([])).expect("a moving partition");
    assert_eq!((&moving["replicas"], &moving["isr"]), (&json!([1]), &json!([1])));
    assert_eq!(described["replication_factor"], 1);
    for condition in ["--under-replicated", "--under-min-isr"] {
        assert_eq!(
            klamm(&cluster, &format!("topics describe ledger {condition}")).await,
            json!([])
        );
    }
    fails_saying(start(&cluster, "reassign execute --throttle 1G"), "running already").await;
    klamm(&cluster, "reassign execute --balance --no-wait").await;
    assert_even_in_three_racks(&cluster, &finish_unthrottled(&cluster).await);
    ledger.advances().await;

    klamm(&cluster, &format!("{SET_FACTOR} 1 --drain 1,3")).await;
    assert_eq!(voters(&cluster).await, [2]);
    let founder = cluster.node(NodeId(1));
    retire(&cluster, founder).await;
    retire(&cluster, cluster.node(NodeId(3))).await;
    ledger.advances().await;

    // Its settings still name it as the only voter.
    founder.start();
    cluster.ready().await;
    klamm(&cluster, &format!("{SET_FACTOR} 2")).await;
    let topics = settled(&cluster).await;
    assert_eq!(Vec::from_iter(topics.iter().map(TopicDescription::replication_factor)), [2, 2]);
    ledger.finish_and_verify(&cluster).await;
}
