//! A writer with `acks=all` and a group that reads behind it, for as long as a scenario likes.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use klamm_crds::{KafkaCluster, Topic};
use klamm_e2e::report::{Consumed, Settled, Watched};
use serde_json::{Value, json};

use super::{
    KafkaClient, Namespace, eventually,
    manifest::{self, CLUSTER},
    running::{Running, RunningProducer},
};

const GROUP: &str = "readers";
/// More than a scenario has time for.
const NO_END: u64 = 10_000_000;

pub struct Load<'a> {
    client: &'a KafkaClient<'a>,
    topic: &'a str,
    first: u64,
    producer: RunningProducer,
    consumer: Running,
}

impl<'a> Load<'a> {
    /// Writes and reads `backlog` records first, so that there is data to move.
    pub async fn start(client: &'a KafkaClient<'a>, topic: &'a str, backlog: u64) -> Result<Self> {
        client.produce(topic, 0..backlog).await?;
        client.consume(GROUP, topic, 0..backlog).await?;
        let consumer = start_group(client, topic, backlog, &[])?;
        let producer = start_writer(client, topic, backlog, &["--rate", "1000"]).await?;
        Ok(Self { client, topic, first: backlog, producer, consumer })
    }

    /// Fails unless every write was acknowledged, the group has read each record once and in
    /// order, and a new group finds them all.
    pub async fn finish(self) -> Result<()> {
        self.longest_write().await.map(drop)
    }

    async fn longest_write(mut self) -> Result<Duration> {
        let produced = self.producer.finish().await?;
        let end = self.first + produced.acknowledged;
        self.consumer.tell(&end.to_string()).await?;
        self.consumer.finish::<Consumed>().await?;
        println!("{end} records were written and read");
        self.client.consume("newcomers", self.topic, 0..end).await?;
        Ok(produced.longest_write)
    }
}

fn start_group(
    client: &KafkaClient<'_>,
    topic: &str,
    first: u64,
    flags: &[&str],
) -> Result<Running> {
    let consume = client.records_command("consume", topic, &(first..NO_END));
    Running::start("consumer", consume.args(&["--group", GROUP, "--end-from-stdin"]).args(flags))
}

pub(super) async fn start_writer(
    client: &KafkaClient<'_>,
    topic: &str,
    first: u64,
    flags: &[&str],
) -> Result<RunningProducer> {
    let produce = client.records_command("produce", topic, &(first..NO_END));
    let mut producer = RunningProducer::start(produce.args(&["--while-stdin"]).args(flags))?;
    producer.until_acknowledged(1).await?;
    Ok(producer)
}

/// A load that proves that clients notice nothing. Its group has static members.
///
/// A scenario with one runs alone: a broker that is starved of processor time beside one that
/// restarts would be a second failure.
pub struct WatchedLoad<'a> {
    load: Load<'a>,
    watch: Running,
}

impl<'a> WatchedLoad<'a> {
    pub const TOPIC: &'static str = "numbers";
    pub const RECORDS_PER_SECOND: i64 = 200;

    /// Makes a cluster of three brokers or more with the load's topic, and returns its client.
    pub async fn prepare(namespace: &'a Namespace, spec: Value) -> Result<KafkaClient<'a>> {
        namespace.apply(manifest::cluster(spec)).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        // Only then does every broker get its share.
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        let spec = json!({"partitions": 6, "replicationFactor": 3, "minInSyncReplicas": 2});
        namespace.apply(manifest::topic(Self::TOPIC, spec)).await?;
        namespace.ready::<Topic>(Self::TOPIC).await?;
        Ok(client)
    }

    /// Writes `backlog` records at once first, so that there is data to copy.
    pub async fn start(client: &'a KafkaClient<'a>, backlog: u64) -> Result<Self> {
        let (topic, offsets) = (Self::TOPIC, "__consumer_offsets");
        let mut consumer = start_group(client, topic, 0, &["--static-members"])?;
        consumer.report::<Settled>().await?;
        client.produce(topic, 0..backlog).await?;
        client.in_sync(topic).await?;
        client.in_sync(offsets).await?;
        let watch = client.command(&["watch", "--min-in-sync", "2", topic, offsets]);
        let mut watch = Running::start("watch", watch)?;
        watch.report::<Watched>().await?;
        let flags = ["--rate", &Self::RECORDS_PER_SECOND.to_string(), "--strict"];
        let producer = start_writer(client, topic, backlog, &flags).await?;
        Ok(Self { load: Load { client, topic, first: backlog, producer, consumer }, watch })
    }

    /// Waits until the group has committed this many more seconds' worth of records in all, and
    /// some in every partition.
    pub async fn goes_on_for(&self, seconds: i64) -> Result<()> {
        let committed = async || {
            let offsets = self.load.client.committed(GROUP, Self::TOPIC).await?;
            offsets.into_iter().collect::<Option<Vec<i64>>>().context("a partition has no commit")
        };
        let before = eventually("the group has committed", &committed).await?;
        eventually("the load has gone on", async || {
            let now = committed().await?;
            let gains = || now.iter().zip(&before).map(|(now, before)| now - before);
            let is_enough = gains().sum::<i64>() >= seconds * Self::RECORDS_PER_SECOND;
            ensure!(is_enough && gains().all(|gain| gain > 0), "from {before:?} to {now:?}");
            Ok(())
        })
        .await
    }

    /// As [`Load::finish`]. It also fails if the group has rebalanced, a partition was seen below
    /// min ISR, or a write had to be repeated for that reason. Returns the longest write.
    pub async fn finish(self) -> Result<Duration> {
        let Watched { looks, longest_gap } = self.watch.finish().await?;
        println!(
            "no partition was below min ISR in {looks} looks, at most {longest_gap:.2?} apart"
        );
        let longest_write = self.load.longest_write().await?;
        println!("the longest write took {longest_write:.2?}");
        Ok(longest_write)
    }
}
