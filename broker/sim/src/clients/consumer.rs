//! Consumers, each of which reads one partition.

use klamm_wire::messages::fetch::FetchPartition;
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic,
};
use klamm_wire::{ErrorCode, NodeId, PartitionId};
use rand::RngExt;

use super::{Client, Placement, fetch_request, rounds};
use crate::clock::ms;

const MAX_WAIT_MS: i32 = 400;
const LATEST: i64 = -1;
const REWINDS: f64 = 0.03;
const OFFSET_QUERIES: f64 = 0.3;

struct Consumer {
    client: Client,
    id: PartitionId,
    rack: String,
    offset: i64,
    /// The follower that the leader has sent it to.
    nearby: Option<NodeId>,
}

/// With an empty `rack` it reads from the leader.
pub async fn read(client: Client, id: PartitionId, rack: String) {
    let mut consumer = Consumer { client, id, rack, offset: 0, nearby: None };
    for _ in rounds(&consumer.client.world) {
        let mut has_failed = false;
        while consumer.fetch().await.is_none() {
            (consumer.nearby, has_failed) = (None, true);
            consumer.client.back_off().await;
        }
        // A new leader is the one most likely to get the latest offset wrong.
        if has_failed || consumer.client.random.random_bool(OFFSET_QUERIES) {
            consumer.check_latest_offset().await;
        }
        if consumer.client.random.random_bool(REWINDS) {
            consumer.offset = consumer.client.random.random_range(0..=consumer.offset);
        }
        consumer.client.idle(ms(200)).await;
    }
}

impl Consumer {
    async fn fetch(&mut self) -> Option<()> {
        let Placement { leader, epoch, .. } = self.client.view.partitions[&self.id];
        let node = self.nearby.or(leader)?;
        let wanted = FetchPartition {
            current_leader_epoch: epoch,
            fetch_offset: self.offset,
            ..FetchPartition::default()
        };
        let request = fetch_request([(self.id, wanted)], self.rack.clone(), MAX_WAIT_MS);
        let data = self.client.call(node, &request).await?.responses.pop()?.partitions.pop()?;
        let world = &self.client.world;
        let next = world.ledger.borrow_mut().of(self.id).fetched(node, (self.offset, epoch), &data);
        let next = next.map_err(|violation| world.fail(violation)).ok()?;
        let has_advanced = next > std::mem::replace(&mut self.offset, next);
        if data.error_code == ErrorCode::OFFSET_OUT_OF_RANGE {
            // A stale replica may be behind this consumer. The audit shows whether all of them are.
            return has_advanced.then_some(());
        }
        if has_advanced {
            world.count(if self.nearby.is_some() {
                "reads from followers"
            } else {
                "reads from leaders"
            });
        }
        if data.preferred_read_replica != NodeId::NONE {
            self.nearby = Some(data.preferred_read_replica);
        }
        self.client.accepts(node, "Fetch", data.error_code).then_some(())
    }

    async fn check_latest_offset(&mut self) -> Option<()> {
        let Placement { topic, leader, .. } = self.client.view.partitions[&self.id].clone();
        let (leader, world) = (leader?, self.client.world.clone());
        let partition = ListOffsetsPartition {
            partition_index: self.id.index,
            timestamp: LATEST,
            ..ListOffsetsPartition::default()
        };
        let request = ListOffsetsRequest {
            replica_id: NodeId::NONE,
            topics: vec![ListOffsetsTopic { name: topic, partitions: vec![partition] }],
            ..ListOffsetsRequest::default()
        };
        let floor = world.ledger.borrow_mut().of(self.id).floor();
        let answer = self.client.call(leader, &request).await?.topics.pop()?.partitions.pop()?;
        self.client.accepts(leader, "ListOffsets", answer.error_code).then(|| {
            let mut ledger = world.ledger.borrow_mut();
            world.check(ledger.of(self.id).latest(&floor, answer.leader_epoch, answer.offset));
        })
    }
}
