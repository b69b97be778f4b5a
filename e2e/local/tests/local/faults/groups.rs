//! Groups carry on while their coordinator moves.

use klamm_local_tests::Cluster;

use crate::clients::driver::Client;
use crate::clients::groups::{Feed, Members, Protocol};

const TOPIC: &str = "t";

/// Two members each, of both clients under both protocols. The classic ones are eager, so any
/// rebalance would take all their partitions.
async fn start_groups(cluster: &Cluster) -> Vec<(String, Members<'_>)> {
    let mut groups = Vec::new();
    for client in [Client::Java, Client::Librdkafka] {
        for protocol in [Protocol::Classic, Protocol::Consumer] {
            let name = format!("{}-{protocol:?}", client.name());
            let mut members = Members::of(cluster, &name, client).await.that("subscribe", TOPIC);
            members.start("dynamic", protocol, "");
            members.start("static", protocol, "group.instance.id=static");
            groups.push((name, members));
        }
    }
    groups
}

#[tokio::test]
async fn broker_restarts_and_a_killed_coordinator_cause_no_rebalance_and_lose_no_commit() {
    // With one partition, the groups have the same coordinator.
    let cluster = Cluster::builder(3).steady().set("offsets.topic.num.partitions", 1).start().await;
    let mut feed = Feed::create(&cluster, TOPIC, 4).await;
    let groups = start_groups(&cluster).await;
    let mut at_start = Vec::new();
    for (_, members) in &groups {
        at_start.push((members.settled(&feed).await, members.journal()));
    }
    // Partition 0 is quiet during each fault, so that no later commit hides a lost one.
    let busy = &feed.partitions()[1..];

    for restarted in cluster.nodes().iter().map(Some).chain([None]) {
        feed.write().await;
        for (_, members) in &groups {
            members.caught_up(&feed).await;
        }
        let node = restarted.unwrap_or(cluster.node(groups[0].1.coordinator().await));
        feed.write_to(busy).await;
        match restarted {
            Some(_) => node.stop().await,
            None => node.kill(),
        }
        feed.write_to(busy).await;
        for (name, members) in &groups {
            members.caught_up(&feed).await;
            let committed = cluster.admin().committed_offsets(name).await.unwrap();
            assert_eq!(&committed, feed.ends(), "{name}");
        }
        node.start();
        cluster.ready().await;
    }

    feed.write().await;
    for ((name, members), (described, journal)) in groups.iter().zip(&at_start) {
        members.caught_up(&feed).await;
        assert_eq!(&members.settled(&feed).await, described, "{name}");
        assert_eq!(members.journal().since(journal).changes().count(), 0, "{name}");
        members.journal().assert_orderly();
    }
}
