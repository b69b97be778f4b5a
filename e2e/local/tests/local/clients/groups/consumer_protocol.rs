//! What the coordinator does for the members of the consumer protocol (KIP-848).

use klamm_client::TopicPartition;
use klamm_local_tests::{Cluster, PATIENCE, eventually, eventually_eq};
use klamm_wire::messages::create_topics::{
    CreatableReplicaAssignment, CreatableTopic, CreateTopicsRequest,
};
use klamm_wire::{ErrorCode, NodeId};

use super::Protocol::Consumer;
use super::configs::set_for_group;
use super::described::describe;
use super::{Feed, Members};
use crate::clients::driver::Client;
use crate::raw::{Ask, only};

test_both_clients!(a_regex_follows_the_topics);
async fn a_regex_follows_the_topics(name: &str, client: Client) {
    let cluster = Cluster::shared().await;
    let pattern = format!("{name}-[0-9]+");
    let mut members = Members::of(&cluster, name, client).await.that("match", &pattern);
    let first = cluster.create_topic(&format!("{name}-1"), 1, &[]).await;
    // The regex must match all of a name.
    cluster.create_topic(&format!("{name}-1-not"), 1, &[]).await;
    members.start("a", Consumer, "");
    let mut partitions = vec![TopicPartition::new(&first.name, 0)];
    members.settled_on(&partitions).await;

    let mut second = Feed::create(&cluster, &format!("{name}-2"), 2).await;
    second.write().await;
    members.caught_up(&second).await;
    partitions.extend(second.partitions());
    members.settled_on(&partitions).await;

    cluster.admin().delete_topic(first.id).await.unwrap();
    members.settled(&second).await;
    members.journal().assert_orderly();
}

test_both_clients!(a_member_names_the_assignor);
async fn a_member_names_the_assignor(name: &str, client: Client) {
    let (cluster, topics) = (Cluster::shared().await, [format!("{name}-1"), format!("{name}-2")]);
    let mut members =
        Members::of(&cluster, name, client).await.that("subscribe", &topics.join(","));
    let of_both = |indexes: &[i32]| -> Vec<_> {
        let of = |topic| indexes.iter().map(move |&index| TopicPartition::new(topic, index));
        topics.iter().flat_map(of).collect()
    };
    for topic in &topics {
        cluster.create_topic(topic, 3, &[]).await;
    }
    members.start("a", Consumer, "group.remote.assignor=range");
    members.start("b", Consumer, "group.remote.assignor=range");
    let described = members.settled_on(&of_both(&[0, 1, 2])).await;
    assert_eq!(described.assignor, "range");
    // `uniform` would give three to each.
    let shares = described.members.into_iter().map(|(_, held)| Vec::from_iter(held));
    let mut shares: Vec<_> = shares.collect();
    shares.sort();
    assert_eq!(shares, [of_both(&[0, 1]), of_both(&[2])]);

    members.start("c", Consumer, "group.remote.assignor=lottery");
    let failure = members.failure_of("c").await;
    let words = match client {
        Client::Java => "UnsupportedAssignorException",
        _ => "assignor or its version range is not supported",
    };
    assert!(failure.contains(words), "{failure}");
}

test_both_clients!(members_get_the_partitions_in_their_racks);
async fn members_get_the_partitions_in_their_racks(name: &str, client: Client) {
    let cluster = Cluster::shared().await;
    let mut members = Members::of(&cluster, name, client).await;
    // Neither ranges nor turns.
    let homes = [3, 1, 2, 2, 3, 1, 1, 3, 2].map(NodeId);
    create_with_one_replica(&cluster, name, &homes).await;
    let partitions: Vec<_> = (0..9).map(|index| TopicPartition::new(name, index)).collect();
    for node in cluster.nodes() {
        members.start(node.rack(), Consumer, &format!("client.rack={}", node.rack()));
    }

    let described = members.settled_on(&partitions).await;
    assert_eq!(described.assignor, "uniform");
    for (partition, home) in partitions.iter().zip(homes) {
        let rack = cluster.node(home).rack();
        assert!(members.held_by(rack).contains(partition), "{partition} in {rack}: {described:?}");
    }
}

async fn create_with_one_replica(cluster: &Cluster, topic: &str, homes: &[NodeId]) {
    let place = |(partition_index, home): (i32, &NodeId)| CreatableReplicaAssignment {
        partition_index,
        broker_ids: vec![*home],
    };
    let topics = vec![CreatableTopic {
        name: topic.to_owned(),
        num_partitions: -1,
        replication_factor: -1,
        assignments: (0..).zip(homes).map(place).collect(),
        configs: Vec::new(),
    }];
    let timeout_ms = PATIENCE.as_millis().try_into().unwrap();
    let request = CreateTopicsRequest { topics, timeout_ms, validate_only: false };
    let created = only(cluster.nodes()[0].connect().await.ask(&request).await.topics);
    assert_eq!(created.error_code, ErrorCode::NONE, "{created:?}");
    for node in cluster.nodes() {
        let admin = node.admin();
        eventually("the topic", async || admin.describe_topic(topic).await.ok().flatten()).await;
    }
}

test_both_clients!(a_group_has_its_own_session_timeout);
async fn a_group_has_its_own_session_timeout(name: &str, client: Client) {
    let endless = (PATIENCE * 10).as_millis();
    let cluster = Cluster::builder(1)
        .steady()
        .set("group.consumer.min.session.timeout.ms", 1000)
        .set("group.consumer.session.timeout.ms", endless)
        .set("group.consumer.max.session.timeout.ms", endless);
    let cluster = cluster.start().await;
    let feed = Feed::create(&cluster, name, 1).await;
    set_for_group(&cluster, "brief", "consumer.session.timeout.ms", "2000").await;
    for group in ["lasting", "brief"] {
        let mut killed = Members::of(&cluster, group, client).await.that("subscribe", name);
        killed.start("a", Consumer, "");
        killed.settled(&feed).await;
    }

    let size = async |group| describe(&cluster, group, Consumer).await.unwrap().members.len();
    eventually_eq("the shorter session to end", 0, async || size("brief").await).await;
    assert_eq!(size("lasting").await, 1);
}
