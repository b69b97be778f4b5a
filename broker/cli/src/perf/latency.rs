//! `klamm perf latency`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use klamm_client::{
    Admin, ClientConfig, Consumer, OffsetQuery, Producer, ProducerRecord, ReadConfig,
    TopicPartition,
};
use tokio::time::{Instant, sleep};

use super::meter::Meter;
use super::payload::Payloads;
use super::writing::WriteArgs;
use super::{CommonArgs, reports};
use crate::process::StopSignals;
use crate::topics;

/// Its value tells the awaited record from those of other producers, and from duplicates.
const MARK_HEADER: &str = "klamm-perf";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    write: WriteArgs,
}

pub async fn run(Args { write }: &Args, common: &CommonArgs) -> Result<()> {
    let mut circuit = Circuit::open(common.client.config("klamm-perf")?, write).await?;
    let meter = Meter::new()?;
    let mut signals = StopSignals::listen()?;

    let work = signals.interrupt(circuit.time_records(write, &meter));
    let (outcome, reading) = meter.measure(common.report_interval, work).await;
    let is_complete = matches!(outcome, Some(Ok(())));
    reports::summary(&write.topic, &reading, is_complete).print(common.client.output)?;
    outcome.unwrap_or(Ok(())).with_context(|| format!("stopped after {} records", reading.records))
}

/// A producer, and a consumer of what it writes.
struct Circuit {
    producer: Producer,
    consumer: Consumer,
    partitions: Vec<TopicPartition>,
}

impl Circuit {
    async fn open(client: ClientConfig, args: &WriteArgs) -> Result<Self> {
        let producer = Producer::open(client.clone(), args.producer_config()).await?;
        let admin = Admin::new(client.clone());
        let partitions =
            Vec::from_iter(topics::find(&admin, &args.topic).await?.topic_partitions());
        // Left to find the ends in the background, the consumer could skip the first record.
        let ends = admin.list_offsets(&partitions, OffsetQuery::Latest).await?;
        let ends = ends.into_iter().map(|(partition, end)| (partition, end.offset)).collect();
        let consumer =
            Consumer::assign_at(client, ReadConfig::default(), &partitions, &ends).await?;
        Ok(Self { producer, consumer, partitions })
    }

    async fn time_records(&mut self, args: &WriteArgs, meter: &Meter) -> Result<()> {
        let mut payloads = Payloads::of_size(args.record_size);
        let start = Instant::now();
        for (written, partition) in (0..).zip(self.partitions.clone().iter().cycle()) {
            if !args.length.allows(written, start.elapsed()) {
                break;
            }
            let latency = self.time(partition, payloads.generate(), args.delivery_timeout).await?;
            meter.count_timed(args.record_size, latency);
        }
        Ok(())
    }

    async fn time(
        &mut self,
        partition: &TopicPartition,
        value: Bytes,
        patience: Duration,
    ) -> Result<Duration> {
        let mark = Bytes::from(format!("{:016x}", rand::random::<u64>()));
        let record = ProducerRecord {
            partition: Some(partition.partition),
            key: None,
            value: Some(value),
            headers: vec![(MARK_HEADER.to_owned(), Some(mark.clone()))],
        };
        let start = Instant::now();
        self.producer.send(record).await?;
        // The write is watched first, so that a failure of it is reported with its cause.
        let overdue = async {
            self.producer.flush().await?;
            sleep(patience).await;
            bail!("a record was sent to {partition}, but was not read back within {patience:?}")
        };
        tokio::select! {
            arrived = await_mark(&mut self.consumer, &mark) => arrived?,
            failure = overdue => return failure,
        }
        let latency = start.elapsed();
        // The record may overtake its acknowledgement, which the next one would then wait for.
        self.producer.flush().await?;
        Ok(latency)
    }
}

async fn await_mark(consumer: &mut Consumer, mark: &Bytes) -> Result<()> {
    loop {
        let delivery = consumer.receive().await?;
        let mut headers = delivery.records().iter().flat_map(|record| &record.headers);
        if headers.any(|(name, value)| name == MARK_HEADER && value.as_ref() == Some(mark)) {
            return Ok(());
        }
    }
}
