//! Waits until the cluster, or one broker, has provably healed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use klamm_wire::messages::describe_quorum::PartitionData as Quorum;
use klamm_wire::messages::fetch::FetchPartition;
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId};
use tokio::time::sleep;

use crate::clients::{Client, fetch_request};
use crate::clock::{self, ms};
use crate::plan::{PARTITIONS_DIR, rack_of};
use crate::world::World;

/// How many sound copies the fault budget needs of each record before it takes another.
const SOUND_COPIES: usize = 2;

/// Reads all that one broker holds of some partitions.
///
/// A broker serves only the replicas that are in service and in sync.
struct Audit {
    node: NodeId,
    /// The partitions in which it has yet to serve every record known to be committed.
    lacking: BTreeMap<PartitionId, Range<i64>>,
}

impl Audit {
    fn new(world: &World, node: NodeId) -> Self {
        let mut ledger = world.ledger.borrow_mut();
        let lacking = ledger.tracked().into_iter().map(|id| (id, 0..ledger.of(id).end())).collect();
        Self { node, lacking }
    }

    /// Reads on for as long as that gets anywhere.
    async fn read(&mut self, client: &mut Client) {
        while !self.lacking.is_empty() && self.fetch(client).await {}
    }

    async fn fetch(&mut self, client: &mut Client) -> bool {
        let (world, node) = (client.world.clone(), self.node);
        let wanted = |(id, left): (&PartitionId, &Range<i64>)| {
            (*id, FetchPartition { fetch_offset: left.start, ..FetchPartition::default() })
        };
        let request = fetch_request(self.lacking.iter().map(wanted), rack_of(node), 0);
        let mut has_advanced = false;
        for topic in client.call(node, &request).await.unwrap_or_default().responses {
            for data in topic.partitions {
                let id = PartitionId { topic: topic.topic_id, index: data.partition_index };
                let Range { start: asked, end: goal } = self.lacking[&id];
                let next = world.ledger.borrow_mut().of(id).fetched(
                    node,
                    (asked, LeaderEpoch::NONE),
                    &data,
                );
                let Ok(next) = next.map_err(|violation| world.fail(violation)) else {
                    return false;
                };
                has_advanced |= next > asked;
                // After an error the replica may come back with other contents.
                let goes_on = data.error_code == ErrorCode::NONE || next > asked;
                self.lacking.insert(id, if goes_on { next } else { 0 }..goal);
                if data.error_code.is_ok() && next >= goal.max(data.high_watermark) {
                    self.lacking.remove(&id);
                }
            }
        }
        has_advanced
    }

    /// Whether all that the broker lacks is what it says it has no replica of.
    async fn is_complete(&mut self, client: &mut Client) -> bool {
        self.read(client).await;
        client.refresh_from(self.node).await
            && self
                .lacking
                .keys()
                .all(|id| !client.view.partitions[id].replicas.contains(&self.node))
    }
}

/// Returns once `node` has served every committed record of the partitions that it holds.
pub async fn audit_replicas(client: &mut Client, node: NodeId) {
    let mut audit = Audit::new(&client.world, node);
    while !audit.is_complete(client).await {
        sleep(ms(100)).await;
    }
}

/// As [`audit_replicas`], and a partition that `node` does not hold must be whole without it.
///
/// It may have been moved away with its damage unmended. Files that are left of it could be taken
/// into service again.
pub async fn until_damage_is_undone(client: &mut Client, node: NodeId) {
    let world = client.world.clone();
    let (mut own, mut others) = (Audit::new(&world, node), world.plan.nodes());
    others.retain(|other| *other != node);
    let mut others: Vec<_> = others.into_iter().map(|it| Audit::new(&world, it)).collect();
    loop {
        if own.is_complete(client).await
            && directories(&world, node)
                .is_some_and(|found| own.lacking.keys().all(|id| !found.contains(&directory(*id))))
        {
            let is_whole = |others: &[Audit], id| {
                others.iter().filter(|it| !it.lacking.contains_key(id)).count() >= SOUND_COPIES
            };
            for next in 0..=others.len() {
                if own.lacking.keys().all(|id| is_whole(&others, id)) {
                    return;
                }
                if let Some(other) = others.get_mut(next) {
                    other.read(client).await;
                }
            }
        }
        sleep(ms(100)).await;
    }
}

/// Returns once the disk of `node` has nothing but the replicas that are assigned to it.
pub async fn until_no_strays(client: &mut Client, node: NodeId) {
    loop {
        let is_fresh = client.refresh_from(node).await;
        let own = client.view.partitions.iter().filter(|(_, it)| it.replicas.contains(&node));
        let own = own.map(|(id, _)| directory(*id)).collect();
        if is_fresh && directories(&client.world, node).is_some_and(|it| it.is_subset(&own)) {
            return;
        }
        sleep(ms(100)).await;
    }
}

fn directories(world: &World, node: NodeId) -> Option<BTreeSet<String>> {
    let entries = world.machine(node).disk.mount().list(Path::new(PARTITIONS_DIR)).ok()?;
    Some(entries.into_iter().map(|entry| entry.name).collect())
}

fn directory(id: PartitionId) -> String {
    format!("{}-{}", id.topic, id.index)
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
