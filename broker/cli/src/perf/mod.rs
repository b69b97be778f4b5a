//! `klamm perf`.

mod consume;
mod latency;
mod meter;
mod pace;
mod payload;
mod produce;
mod reports;
mod writing;

use std::time::Duration;

use anyhow::Result;

use crate::arguments::{ClientArgs, duration};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
struct CommonArgs {
    /// How often to print progress on standard error
    #[arg(long, global = true, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    report_interval: Duration,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write random records, and measure throughput and the time to each acknowledgement
    Produce(produce::Args),
    /// Read a topic from its start, with no group, and measure throughput
    Consume(consume::Args),
    /// Write one record at a time, and measure how long each takes to reach a consumer
    Latency(latency::Args),
}

pub async fn run(Args { action, common }: Args) -> Result<()> {
    match action {
        Action::Produce(args) => produce::run(&args, &common).await,
        Action::Consume(args) => consume::run(&args, &common).await,
        Action::Latency(args) => latency::run(&args, &common).await,
    }
}
