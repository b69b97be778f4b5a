//! A writer with `acks=all` and a group that reads behind it, for as long as a scenario likes.

use anyhow::{Context, Result, ensure};
use tokio::{io::AsyncWriteExt, process::Child};

use super::{
    KafkaClient,
    client::{RunningProducer, relay_complaints},
};

const GROUP: &str = "readers";
const RECORDS_PER_SECOND: &str = "1000";
/// More than a scenario has time for.
const NO_END: u64 = 10_000_000;

pub struct Load<'a> {
    client: &'a KafkaClient<'a>,
    topic: &'a str,
    first: u64,
    producer: RunningProducer,
    consumer: Child,
}

impl<'a> Load<'a> {
    /// Writes and reads `backlog` records first, so that there is data to move.
    pub async fn start(client: &'a KafkaClient<'a>, topic: &'a str, backlog: u64) -> Result<Self> {
        client.produce(topic, 0..backlog).await?;
        client.consume(GROUP, topic, 0..backlog).await?;
        let command = |verb| client.records_command(verb, topic, &(backlog..NO_END));
        let mut consume = command("consume").args(&["--group", GROUP, "--end-from-stdin"]);
        let mut consumer = consume.spawn()?;
        relay_complaints("consumer", &mut consumer)?;
        let mut produce = command("produce").args(&["--rate", RECORDS_PER_SECOND, "--while-stdin"]);
        let mut producer = RunningProducer::new(produce.spawn()?)?;
        producer.until_acknowledged(1).await?;
        Ok(Self { client, topic, first: backlog, producer, consumer })
    }

    /// Fails unless every write was acknowledged, the group has read each record once and in
    /// order, and a new group finds them all.
    pub async fn finish(mut self) -> Result<()> {
        let end = self.first + self.producer.finish().await?;
        let mut input = self.consumer.stdin.take().context("no standard input")?;
        input.write_all(format!("{end}\n").as_bytes()).await.context("the group has failed")?;
        drop(input);
        ensure!(self.consumer.wait().await?.success(), "the group did not read {end} records");
        println!("{end} records were written and read");
        self.client.consume("newcomers", self.topic, 0..end).await.map(drop)
    }
}
