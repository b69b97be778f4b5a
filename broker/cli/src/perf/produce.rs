//! `klamm perf produce`.

use anyhow::{Context, Result};
use klamm_client::{Producer, ProducerRecord};
use tokio::time::Instant;

use super::meter::Meter;
use super::pace::{Rate, wait_until};
use super::payload::Payloads;
use super::writing::{WriteArgs, size};
use super::{CommonArgs, reports};
use crate::output::note;
use crate::process::StopSignals;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    write: WriteArgs,
    /// Records a second; latency then counts from when each record was due
    #[arg(long, alias = "throughput", default_value = "unlimited", allow_negative_numbers = true)]
    rate: Rate,
    /// The most in one partition's batch, before compression [default: 512KiB]
    #[arg(long, value_name = "BYTES", value_parser = size)]
    batch_size: Option<usize>,
}

pub async fn run(args: &Args, common: &CommonArgs) -> Result<()> {
    let mut config = args.write.producer_config();
    config.batch_bytes = args.batch_size.unwrap_or(config.batch_bytes);
    let meter = Meter::new()?;
    let observer = {
        let (meter, record_size) = (meter.clone(), args.write.record_size);
        move |latency| meter.count_timed(record_size, latency)
    };
    let mut producer =
        Producer::open_timed(common.client.config("klamm-perf")?, config, observer).await?;
    let mut signals = StopSignals::listen()?;

    let mut sent = 0;
    let work = async {
        let written = async {
            feed(args, &mut producer, &mut sent).await?;
            anyhow::Ok(producer.flush().await?)
        };
        let is_complete = signals.interrupt(written).await.transpose()?.is_some();
        if !is_complete {
            // Leaving those out would leave out the slowest.
            note("waiting for the records in flight; a second signal gives up on them");
            signals.interrupt(producer.flush()).await.context("interrupted")??;
        }
        anyhow::Ok(is_complete)
    };
    let (outcome, reading) = meter.measure(common.report_interval, work).await;

    let is_complete = matches!(outcome, Ok(true));
    reports::summary(&args.write.topic, &reading, is_complete).print(common.client.output)?;
    outcome
        .map(drop)
        .with_context(|| format!("stopped with {} of {sent} records acknowledged", reading.records))
}

async fn feed(args: &Args, producer: &mut Producer, sent: &mut u64) -> Result<()> {
    let mut payloads = Payloads::of_size(args.write.record_size);
    let start = Instant::now();
    loop {
        let value = Some(payloads.generate());
        let now = Instant::now();
        let due = args.rate.due_after(*sent).map_or(now, |offset| start + offset);
        if !args.write.length.allows(*sent, due.max(now) - start) {
            return Ok(());
        }
        wait_until(due).await;
        producer.send_due(ProducerRecord { value, ..Default::default() }, due).await?;
        *sent += 1;
    }
}
