//! Waits until the cluster, or one broker, has provably healed.

use std::collections::BTreeMap;

use klamm_wire::messages::describe_quorum::PartitionData as Quorum;
use klamm_wire::messages::fetch::FetchPartition;
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId};
use tokio::time::sleep;

use crate::clients::{Client, fetch_request};
use crate::clock::{self, ms};
use crate::plan::rack_of;

/// Reads all that `node` holds, and returns once it has served every record known to be committed.
///
/// A broker serves only the replicas that are in service and in sync.
pub async fn audit_replicas(client: &mut Client, node: NodeId) {
    let world = client.world.clone();
    let is_hosted = |id: &PartitionId| client.view.partitions[id].replicas.contains(&node);
    let hosted: Vec<_> = world.ledger.borrow().tracked().into_iter().filter(is_hosted).collect();
    let mut cursors: BTreeMap<_, i64> = hosted.iter().map(|&id| (id, 0)).collect();
    let goal = |&id| (id, world.ledger.borrow_mut().of(id).end());
    let mut goals: BTreeMap<_, i64> = hosted.iter().map(goal).collect();
    while !goals.is_empty() {
        let wanted = |id: &PartitionId| {
            (*id, FetchPartition { fetch_offset: cursors[id], ..FetchPartition::default() })
        };
        let request = fetch_request(goals.keys().map(wanted), rack_of(node), 0);
        let topics = client.call(node, &request).await.unwrap_or_default().responses;
        let mut has_advanced = false;
        for topic in topics {
            for data in topic.partitions {
                let id = PartitionId { topic: topic.topic_id, index: data.partition_index };
                let (asked, mut ledger) = (cursors[&id], world.ledger.borrow_mut());
                let next = match ledger.of(id).fetched(node, (asked, LeaderEpoch::NONE), &data) {
                    Ok(next) => next,
                    Err(violation) => return world.fail(violation),
                };
                has_advanced |= next > asked;
                if data.error_code.is_ok() && next >= goals[&id].max(data.high_watermark) {
                    goals.remove(&id);
                }
                // After an error the replica may come back with other contents.
                let goes_on = data.error_code == ErrorCode::NONE || next > asked;
                cursors.insert(id, if goes_on { next } else { 0 });
            }
        }
        if !has_advanced && !goals.is_empty() {
            sleep(ms(100)).await;
        }
    }
}

/// Returns once `node` shows every partition with a leader and all of its replicas in sync.
pub async fn until_isrs_are_whole(client: &mut Client, node: NodeId) {
    loop {
        let is_fresh = client.refresh_from(node).await;
        let mut partitions = client.view.partitions.values();
        if is_fresh && partitions.all(|it| it.leader.is_some() && it.isr.len() == it.replicas.len())
        {
            return;
        }
        sleep(ms(100)).await;
    }
}

/// Returns once the quorum has all of its voters and learners, each on the disk that it has now.
pub async fn until_voters_are_whole(client: &mut Client) {
    let (world, since) = (client.world.clone(), clock::unix_ms());
    let is_whole = |quorum: Quorum| {
        let members = || quorum.current_voters.iter().chain(&quorum.observers);
        let mut nodes: Vec<_> = members().map(|it| it.replica_id).collect();
        nodes.sort_unstable();
        // A wiped disk's old member never answers again.
        nodes == world.plan.nodes()
            && quorum.current_voters.len() == world.plan.voters()
            && members().all(|it| it.last_fetch_timestamp > since)
            && members().all(|it| it.log_end_offset == quorum.high_watermark)
    };
    // Twice in a row, since the middle of a joint change looks the same for a moment.
    let mut confirmations = 0;
    while confirmations < 2 {
        sleep(ms(150)).await;
        let is_confirmed = client.quorum().await.is_some_and(is_whole);
        confirmations = if is_confirmed { confirmations + 1 } else { 0 };
    }
}
