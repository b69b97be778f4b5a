//! Commits offsets, and at the end finds them all again.

use std::collections::BTreeMap;

use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};
use klamm_wire::{NodeId, PartitionId};
use rand::RngExt;

use super::{Client, rounds};
use crate::clock::ms;

/// The last acknowledged offset of each group.
pub type Commits = BTreeMap<String, i64>;

/// Most commits go to a new group, so that a lost one is not covered by the next.
pub async fn commit_offsets(mut client: Client, id: PartitionId) -> Commits {
    let (mut commits, mut group, mut coordinator) = (Commits::new(), 0, None);
    for round in rounds(&client.world) {
        let (name, offset) = (format!("group-{group}"), i64::from(round));
        let mut is_retried = false;
        loop {
            if coordinator.is_none() {
                coordinator = find_coordinator(&mut client).await;
            }
            if let Some(node) = coordinator
                && commit(&mut client, node, &name, id, offset).await.is_some()
            {
                break;
            }
            (coordinator, is_retried) = (None, true);
            client.idle(ms(100)).await;
        }
        commits.insert(name, offset);
        client.world.count("acknowledged commits");
        // An abandoned attempt may still arrive, and would rightly replace a later commit.
        if is_retried || client.random.random_bool(0.7) {
            group += 1;
        }
        client.idle(ms(200)).await;
    }
    commits
}

pub const GROUPS: i8 = 0;
pub const TRANSACTIONS: i8 = 1;

pub async fn find_coordinator(client: &mut Client) -> Option<NodeId> {
    find_coordinator_of(client, GROUPS).await
}

/// Each internal topic has one partition, so all keys of a type have the same coordinator.
pub async fn find_coordinator_of(client: &mut Client, key_type: i8) -> Option<NodeId> {
    let coordinator_keys = vec!["any".to_owned()];
    let request = FindCoordinatorRequest { key_type, coordinator_keys, ..Default::default() };
    let node = client.any_broker();
    let found = client.call(node, &request).await?.coordinators.pop()?;
    client.accepts(node, "FindCoordinator", found.error_code).then_some(found.node_id)
}

pub async fn commit(
    client: &mut Client,
    node: NodeId,
    group: &str,
    id: PartitionId,
    offset: i64,
) -> Option<()> {
    let partitions = vec![OffsetCommitRequestPartition {
        partition_index: id.index,
        committed_offset: offset,
        ..Default::default()
    }];
    let topic = OffsetCommitRequestTopic { topic_id: id.topic, partitions, ..Default::default() };
    let request =
        OffsetCommitRequest { group_id: group.into(), topics: vec![topic], ..Default::default() };
    let answer = client.call(node, &request).await?.topics.pop()?.partitions.pop()?;
    client.accepts(node, "OffsetCommit", answer.error_code).then_some(())
}

pub async fn check_commits(client: &mut Client, commits: &Commits) {
    let found = loop {
        match fetch_offsets(client, commits).await {
            Some(found) => break found,
            None => client.idle(ms(100)).await,
        }
    };
    for (group, offset) in commits.iter().filter(|(group, it)| found.get(*group) != Some(it)) {
        let found = found.get(group);
        client.world.fail(format!("{group} committed offset {offset}, but has {found:?}"));
    }
}

async fn fetch_offsets(client: &mut Client, commits: &Commits) -> Option<Commits> {
    let node = find_coordinator(client).await?;
    let ask = |group: &String| OffsetFetchRequestGroup {
        group_id: group.clone(),
        topics: None,
        ..Default::default()
    };
    let groups = commits.keys().map(ask).collect();
    let request = OffsetFetchRequest { groups, require_stable: true, ..Default::default() };
    let mut found = Commits::new();
    for group in client.call(node, &request).await?.groups {
        client.accepts(node, "OffsetFetch", group.error_code).then_some(())?;
        let offsets = group.topics.iter().flat_map(|topic| &topic.partitions);
        for offset in offsets {
            client.accepts(node, "OffsetFetch", offset.error_code).then_some(())?;
            found.insert(group.group_id.clone(), offset.committed_offset);
        }
    }
    Some(found)
}
