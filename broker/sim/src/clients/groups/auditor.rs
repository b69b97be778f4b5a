//! Reads a group's offsets while its members commit.

use klamm_wire::PartitionId;
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};

use super::Group;
use crate::clients::Client;
use crate::clients::committer::{commit, find_coordinator};
use crate::clock::ms;

pub async fn keep_auditing(client: &mut Client, group: &Group) {
    loop {
        audit(client, group).await;
        client.idle(ms(300)).await;
    }
}

/// Tries again soon, to see a new coordinator's offsets before the members have replaced them.
pub async fn audit(client: &mut Client, group: &Group) {
    while try_audit(client, group).await.is_none() {
        client.idle(ms(30)).await;
    }
    client.world.count("audits of groups' offsets");
}

async fn try_audit(client: &mut Client, group: &Group) -> Option<()> {
    let node = find_coordinator(client).await?;
    let asked = group.history.borrow_mut().now();
    // A deposed coordinator may still answer a fetch, as in Kafka, but it cannot commit.
    commit(client, node, "auditor", *group.partitions.keys().next()?, asked).await?;
    let wanted = OffsetFetchRequestGroup {
        group_id: group.name.clone(),
        topics: None,
        ..Default::default()
    };
    let request = OffsetFetchRequest { groups: vec![wanted], ..Default::default() };
    let answer = client.call(node, &request).await?.groups.pop()?;
    client.accepts(node, "OffsetFetch", answer.error_code).then_some(())?;
    let offset_of = |id: PartitionId| {
        let topic = answer.topics.iter().find(|it| it.topic_id == id.topic)?;
        let found = topic.partitions.iter().find(|it| it.partition_index == id.index)?;
        Some(found.committed_offset)
    };
    for &id in group.partitions.keys() {
        client.world.check(group.history.borrow_mut().of(id).fetched(asked, offset_of(id)));
    }
    Some(())
}
