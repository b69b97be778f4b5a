//! Groups carry on while their coordinator moves.

use std::collections::BTreeMap;

use klamm_client::{OffsetChange, TopicPartition};
use klamm_local_tests::Cluster;

use crate::clients::driver::Client;
use crate::clients::groups::{Feed, Members, Protocol};
use crate::protocol::groups::coordinator;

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

#[tokio::test]
async fn a_reset_runs_once_across_a_killed_coordinator_and_the_groups_deletion() {
    let cluster = Cluster::builder(3).steady().set("offsets.topic.num.partitions", 1).start().await;
    cluster.create_topic(TOPIC, 1, &[]).await;
    let (admin, partition) = (cluster.admin(), TopicPartition::new(TOPIC, 0));
    let at = |offset| BTreeMap::from([(partition.clone(), offset)]);
    admin.set_offsets("g", &at(9)).await.unwrap();
    let record = admin.reset_offsets("g", "replay", &at(2)).await.unwrap().record;
    let change = OffsetChange { previous: Some(9), new: 2 };
    assert_eq!(record.offsets, Some([(partition.clone(), change)].into()));

    cluster.node(coordinator(&cluster, "g").await.0).kill();
    assert_eq!(admin.committed_offsets("g").await.unwrap(), at(2));
    admin.set_offsets("g", &at(5)).await.unwrap();
    let again = admin.reset_offsets("g", "replay", &at(2)).await.unwrap();
    assert_eq!((again.is_repeat, &again.record), (true, &record));
    assert_eq!(admin.committed_offsets("g").await.unwrap(), at(5));

    admin.delete_group("g").await.unwrap();
    assert_eq!(admin.find_reset("g", "replay").await.unwrap(), Some(record));
    assert_eq!(admin.find_reset("g", "another").await.unwrap(), None);
}
