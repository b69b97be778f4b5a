//! What every client can do in a classic group.

use klamm_client::{GroupState, TopicPartition};
use klamm_local_tests::{Cluster, eventually, eventually_eq};

use crate::clients::driver::{Client, Driver};
use crate::clients::record::{contents, numbered, to_batch};
use crate::raw::Partition;

test_each!(a_new_consumer_resumes_at_the_commit);
async fn a_new_consumer_resumes_at_the_commit(client: Client) {
    let (cluster, name) = (Cluster::shared().await, format!("resume-{}", client.name()));
    let written = numbered("key", 10);
    Partition::create(&cluster, &name, &[]).await.append(to_batch(&written)).await;
    let consumer = client.on(&cluster, &name);

    assert_eq!(contents(&consumer.consume(&name, 4).await), written[..4]);
    // kcat can neither write nor show a commit's metadata.
    if client != Client::Kcat {
        assert_eq!(consumer.committed(&name).await, "4\tnext is 4");
    }
    assert_eq!(contents(&consumer.consume(&name, 6).await), written[4..]);
}

/// Waits until a stable group has `count` members that all hold something. Returns each one's id
/// and first partition.
async fn settled(cluster: &Cluster, group: &str, count: usize) -> Vec<(String, i32)> {
    let admin = cluster.admin();
    eventually(&format!("{count} members with partitions"), async || {
        let group = admin.describe_group(group).await.unwrap().ok_or("no group".to_owned())?;
        let shares: Vec<_> = (group.members.iter())
            .filter_map(|it| Some((it.member_id.clone(), it.assignment.first()?.partition)))
            .collect();
        let is_settled = group.state == GroupState::Stable && shares.len() == count;
        is_settled.then_some(shares).ok_or_else(|| format!("{group:?}"))
    })
    .await
}

async fn await_commit(cluster: &Cluster, partition: &Partition, offset: i64) {
    let (admin, key) = (cluster.admin(), TopicPartition::new(&partition.topic, partition.index));
    eventually_eq("a commit", Some(offset), async || {
        admin.committed_offsets(&partition.topic).await.unwrap().get(&key).copied()
    })
    .await;
}

#[derive(PartialEq)]
enum Exit {
    Leaves,
    IsKilled,
}

/// `stayer` leads the group, and so assigns for both. The group is named like the topic.
async fn share_then_take_over(name: &str, stayer: Driver, goer: Driver, exit: Exit) {
    let cluster = Cluster::shared().await;
    let topic = cluster.create_topic(name, 2, &[]).await;
    let stayer = stayer.join(name, 15).await;
    let (stayer_id, _) = settled(&cluster, name, 1).await.remove(0);
    let goer = goer.join(name, if exit == Exit::Leaves { 5 } else { 6 }).await;
    let shares = settled(&cluster, name, 2).await;
    let (_, index) = shares.into_iter().find(|(id, _)| *id == stayer_id).unwrap();
    let mut kept = Partition::open(&cluster, &topic, index).await;
    let mut moved = Partition::open(&cluster, &topic, 1 - index).await;
    let (for_kept, for_moved) = (numbered("kept", 10), numbered("moved", 10));

    kept.append(to_batch(&for_kept[..5])).await;
    await_commit(&cluster, &kept, 5).await;
    moved.append(to_batch(&for_moved[..5])).await;
    await_commit(&cluster, &moved, 5).await;
    match exit {
        Exit::Leaves => assert_eq!(contents(&goer.records().await), for_moved[..5]),
        Exit::IsKilled => drop(goer),
    }

    assert_eq!(settled(&cluster, name, 1).await[0].0, stayer_id);
    kept.append(to_batch(&for_kept[5..])).await;
    moved.append(to_batch(&for_moved[5..])).await;
    let mut read = contents(&stayer.records().await);
    read.sort();
    assert_eq!(read, [&for_kept[..], &for_moved[5..]].concat());
}

async fn take_over_from_a_leaver(stayer: Client, leaver: Client) {
    let cluster = Cluster::shared().await;
    let name = format!("takeover-{}-{}", stayer.name(), leaver.name());
    let (stayer, leaver) = (stayer.on(&cluster, &name), leaver.on(&cluster, &name));
    share_then_take_over(&name, stayer, leaver, Exit::Leaves).await;
}

test_each!(two_members_share_a_topic_and_one_takes_over);
async fn two_members_share_a_topic_and_one_takes_over(client: Client) {
    take_over_from_a_leaver(client, client).await;
}

#[tokio::test]
async fn java_leads_a_group_with_klamm_consume_in_it() {
    take_over_from_a_leaver(Client::Java, Client::Klamm).await;
}

#[tokio::test]
async fn klamm_consume_leads_a_group_with_java_in_it() {
    take_over_from_a_leaver(Client::Klamm, Client::Java).await;
}

#[tokio::test]
async fn a_killed_members_partition_moves_when_its_session_ends() {
    let (cluster, name) = (Cluster::shared().await, "takeover-killed");
    let member = Client::Librdkafka.on(&cluster, name);
    let victim = member.clone().set("session.timeout.ms", 6000);
    share_then_take_over(name, member, victim, Exit::IsKilled).await;
}
