//! Producers, each of which writes to one partition.

use bytes::Bytes;
use klamm_wire::batch::{BatchBuilder, BatchHeader, Compression};
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use klamm_wire::{LeaderEpoch, NodeId, PartitionId, ProducerId};
use rand::RngExt;

use super::{BROKER_TIMEOUT_MS, Client, rounds};
use crate::clock::{self, ms};
use crate::plan::pick;

const ACKS_ALL: i16 = -1;
const ACKS_LEADER: i16 = 1;

/// Sends each batch with `acks=all`, again and again until it is acknowledged.
pub async fn write_idempotently(mut client: Client, id: PartitionId) {
    let (world, producer) = (client.world.clone(), producer_id(&mut client).await);
    let (pace, mut sequence) = (ms(pick(&mut client.random, &[30, 100, 250])), 0);
    let mut acknowledged_in = LeaderEpoch::NONE;
    for _ in rounds(&world) {
        let builder = BatchBuilder::new(Compression::None).producer(producer, 0, sequence);
        let batch = fill(&mut client, builder);
        let header = BatchHeader::parse(&batch).expect("the batch is whole");
        let (node, offset) = loop {
            // As real clients do (KIP-320): a deposed leader would find a gap in the sequence.
            let epoch = client.view.partitions[&id].epoch;
            if epoch >= acknowledged_in
                && let Some(stored) = send(&mut client, id, &batch, ACKS_ALL).await
            {
                acknowledged_in = epoch;
                break stored;
            }
            client.back_off().await;
        };
        world.check(world.ledger.borrow_mut().of(id).acknowledged(node, &header, offset));
        world.count("acknowledged batches");
        sequence += header.record_count;
        client.idle(pace).await;
    }
}

/// Is promised nothing. It gives leaders that are cut off the tails that they must later drop.
pub async fn write_carelessly(mut client: Client, id: PartitionId) {
    for _ in rounds(&client.world) {
        let batch = fill(&mut client, BatchBuilder::new(Compression::None));
        if send(&mut client, id, &batch, ACKS_LEADER).await.is_none() {
            client.back_off().await;
        }
        client.idle(ms(300)).await;
    }
}

async fn producer_id(client: &mut Client) -> ProducerId {
    let request = InitProducerIdRequest { transactional_id: None, ..Default::default() };
    loop {
        let node = client.any_broker();
        if let Some(response) = client.call(node, &request).await
            && client.accepts(node, "InitProducerId", response.error_code)
        {
            return response.producer_id;
        }
        client.back_off().await;
    }
}

fn fill(client: &mut Client, mut builder: BatchBuilder) -> Bytes {
    for _ in 0..client.random.random_range(1..=3) {
        let mut value = vec![0; client.random.random_range(8..80)];
        client.random.fill(&mut value[..]);
        builder.push(clock::unix_ms(), None, Some(&value), &[]);
    }
    builder.build().expect("the batch has records")
}

/// Who stored the batch, and at which offset.
async fn send(
    client: &mut Client,
    id: PartitionId,
    batch: &Bytes,
    acks: i16,
) -> Option<(NodeId, i64)> {
    let leader = client.view.partitions[&id].leader?;
    let topic = TopicProduceData {
        topic_id: id.topic,
        partition_data: vec![PartitionProduceData {
            index: id.index,
            records: Some(batch.clone()),
        }],
        ..TopicProduceData::default()
    };
    let (topic_data, timeout_ms) = (vec![topic], BROKER_TIMEOUT_MS);
    let request = ProduceRequest { transactional_id: None, acks, timeout_ms, topic_data };
    let answer = client.call(leader, &request).await?.responses.pop()?.partition_responses.pop()?;
    client.accepts(leader, "Produce", answer.error_code).then_some((leader, answer.base_offset))
}
