//! Writes a record to every partition, with one request to each leader. librdkafka would send one
//! for each partition, and with thousands of them it would be what is measured.

use std::collections::{BTreeMap, BTreeSet};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures::future::join_all;
use klamm_client::TopicDescription;
use klamm_local_tests::{Cluster, Node};
use klamm_wire::batch::{BatchBuilder, Compression};
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use klamm_wire::{NodeId, TopicId};

use crate::brokers::connect;
use crate::wait::until;
use crate::writer::{NOISE, RECORD_BYTES};

type Partitions = BTreeSet<(TopicId, i32)>;

/// Returns once each partition has acknowledged a write with `acks=all`.
pub async fn write_to_all(cluster: &Cluster, topics: &[TopicDescription]) -> Result<()> {
    let mut unwritten = Partitions::new();
    for topic in topics {
        unwritten.extend(topic.partitions.iter().map(|partition| (topic.id, partition.index)));
    }
    let mut batch = BatchBuilder::new(Compression::None);
    let now = UNIX_EPOCH.elapsed()?.as_millis().try_into()?;
    batch.push(now, None, Some(&NOISE[..RECORD_BYTES]), &[]);
    let batch = batch.build()?;
    let live = Vec::from_iter(cluster.nodes().iter().filter(|node| node.is_started()));
    until("every partition to take a write", async || {
        let led = by_leader(live.first().context("no live node")?, &unwritten).await?;
        let writes = live.iter().filter_map(|it| Some(write(it, led.get(&it.id())?, &batch)));
        for written in join_all(writes).await {
            unwritten = &unwritten - &written?;
        }
        ensure!(unwritten.is_empty(), "{} have not", unwritten.len());
        Ok(())
    })
    .await
}

async fn by_leader(node: &Node, wanted: &Partitions) -> Result<BTreeMap<NodeId, Partitions>> {
    let all_topics = MetadataRequest { topics: None, ..Default::default() };
    let mut led = BTreeMap::<_, Partitions>::new();
    for topic in connect(node).await?.call(&all_topics).await?.topics {
        for partition in topic.partitions {
            let key = (topic.topic_id, partition.partition_index);
            if wanted.contains(&key) {
                led.entry(partition.leader_id).or_default().insert(key);
            }
        }
    }
    Ok(led)
}

/// Returns those that acknowledged.
async fn write(leader: &Node, partitions: &Partitions, batch: &Bytes) -> Result<Partitions> {
    let mut topics = BTreeMap::<_, Vec<_>>::new();
    for &(topic, index) in partitions {
        let data = PartitionProduceData { index, records: Some(batch.clone()) };
        topics.entry(topic).or_default().push(data);
    }
    let topic_data = Vec::from_iter(topics.into_iter().map(|(topic_id, partition_data)| {
        TopicProduceData { topic_id, partition_data, ..Default::default() }
    }));
    let request = ProduceRequest { acks: -1, timeout_ms: 30_000, topic_data, ..Default::default() };
    let mut written = Partitions::new();
    for topic in connect(leader).await?.call(&request).await?.responses {
        let acknowledged = topic.partition_responses.iter().filter(|it| it.error_code.is_ok());
        written.extend(acknowledged.map(|partition| (topic.topic_id, partition.index)));
    }
    Ok(written)
}
