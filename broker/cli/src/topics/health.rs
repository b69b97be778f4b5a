//! The partitions that lack replicas.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use klamm_client::{Admin, ConfigResource, PartitionDescription, TopicDescription};
use klamm_wire::ErrorCode;

const CONCURRENT_LOOKUPS: usize = 8;

pub struct Ailing {
    pub topic: String,
    pub partition: PartitionDescription,
    /// Capped at the number of replicas, as the brokers cap it.
    pub min_isr: usize,
}

pub async fn under_replicated(admin: &Admin, topics: Vec<TopicDescription>) -> Result<Vec<Ailing>> {
    let lookups = stream::iter(topics).map(|topic| under_replicated_in(admin, topic));
    lookups.buffered(CONCURRENT_LOOKUPS).try_concat().await
}

async fn under_replicated_in(admin: &Admin, topic: TopicDescription) -> Result<Vec<Ailing>> {
    let TopicDescription { name, mut partitions, .. } = topic;
    partitions.retain(|partition| partition.isr.len() < partition.replicas.len());
    if partitions.is_empty() {
        return Ok(Vec::new());
    }
    let configs = match admin.describe_configs(&ConfigResource::Topic(name.clone())).await {
        // It was deleted just now.
        Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
            return Ok(Vec::new());
        }
        configs => configs?,
    };
    let setting = configs.into_iter().find(|it| it.name == "min.insync.replicas");
    let min_isr: usize = (setting.and_then(|it| it.value?.parse().ok()))
        .with_context(|| format!("the cluster gives no min.insync.replicas for topic {name}"))?;
    let ailing = |partition: PartitionDescription| Ailing {
        topic: name.clone(),
        min_isr: min_isr.min(partition.replicas.len()),
        partition,
    };
    Ok(partitions.into_iter().map(ailing).collect())
}
