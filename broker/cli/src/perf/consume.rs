//! `klamm perf consume`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use clap::value_parser;
use klamm_client::{
    Admin, Consumer, ConsumerRecord, Delivery, OffsetReset, ReadConfig, TopicPartition,
};
use tokio::time::{Instant, timeout_at};

use super::meter::Meter;
use super::{CommonArgs, reports};
use crate::advice::Advised;
use crate::arguments::duration;
use crate::process::StopSignals;
use crate::topics;

#[derive(clap::Args)]
pub struct Args {
    /// The topic to read
    #[arg(long, short, value_name = "NAME")]
    topic: String,
    /// Read this many records [default: up to where the topic ends now]
    #[arg(
        long,
        aliases = ["num-records", "messages"],
        value_name = "COUNT",
        value_parser = value_parser!(u64).range(1..)
    )]
    records: Option<u64>,
    /// Fail when no record has come for this long
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    timeout: Duration,
}

pub async fn run(args: &Args, common: &CommonArgs) -> Result<()> {
    let client = common.client.config("klamm-perf")?;
    let admin = Admin::new(client.clone());
    let partitions = Vec::from_iter(topics::find(&admin, &args.topic).await?.topic_partitions());
    let remaining = match args.records {
        Some(records) => Remaining::Records(records),
        None => {
            let spans = admin.log_spans(&partitions, None).await?.into_iter();
            let filled = spans.filter(|(_, span)| span.start < span.end);
            Remaining::UpTo(filled.map(|(partition, span)| (partition, span.end)).collect())
        }
    };
    let read = ReadConfig { reset: OffsetReset::Earliest, rack: None };
    let meter = Meter::new()?;
    let mut consumer = Consumer::assign(client, read, &partitions).await?;
    let mut signals = StopSignals::listen()?;

    let work = signals.interrupt(drain(&mut consumer, remaining, args.timeout, &meter));
    let (outcome, reading) = meter.measure(common.report_interval, work).await;
    let is_complete = matches!(outcome, Some(Ok(())));
    reports::summary(&args.topic, &reading, is_complete).print(common.client.output)?;
    outcome.unwrap_or(Ok(()))
}

async fn drain(
    consumer: &mut Consumer,
    mut remaining: Remaining,
    patience: Duration,
    meter: &Meter,
) -> Result<()> {
    let mut deadline = Instant::now() + patience;
    while !remaining.is_done() {
        let Ok(delivery) = timeout_at(deadline, consumer.receive_or_advance()).await else {
            let problem = format!("no record came for {patience:?}, with {}", remaining.describe());
            let hint = "raise --timeout; without --records, it reads only what the topic holds";
            return Err(Advised { problem, hint }.into());
        };
        let delivery = delivery?;
        if let Some(records) = remaining.take(&delivery) {
            meter.count(records.len() as u64, records.iter().map(payload_bytes).sum());
            deadline = Instant::now() + patience;
        }
    }
    Ok(())
}

fn payload_bytes(record: &ConsumerRecord) -> u64 {
    [&record.key, &record.value].into_iter().flatten().map(Bytes::len).sum::<usize>() as u64
}

enum Remaining {
    Records(u64),
    /// The end of each partition that has not been read so far.
    UpTo(BTreeMap<TopicPartition, i64>),
}

impl Remaining {
    fn is_done(&self) -> bool {
        match self {
            Self::Records(count) => *count == 0,
            Self::UpTo(ends) => ends.is_empty(),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Records(count) => format!("{count} records still to read"),
            Self::UpTo(ends) => format!("{} partitions not read to their end", ends.len()),
        }
    }

    /// The records of `delivery` that count, or `None` if its partition was already finished.
    fn take<'a>(&mut self, delivery: &'a Delivery<'_>) -> Option<&'a [ConsumerRecord]> {
        let records = delivery.records();
        let wanted = match self {
            Self::Records(count) => {
                let wanted = records.len().min(usize::try_from(*count).unwrap_or(usize::MAX));
                *count -= wanted as u64;
                wanted
            }
            Self::UpTo(ends) => {
                let end = *ends.get(delivery.partition())?;
                if delivery.next_offset() >= end {
                    ends.remove(delivery.partition());
                }
                records.partition_point(|record| record.offset < end)
            }
        };
        records.get(..wanted)
    }
}
