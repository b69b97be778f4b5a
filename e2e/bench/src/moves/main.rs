//! How fast partitions move, how well they end up spread, and what producers notice.
//! `make bench-moves` runs it.

mod latency;
mod planning;
mod scale_out;
mod throttle;
mod traffic;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum, value_parser};

const MEGABYTE: u64 = 1_000_000;

#[derive(Parser)]
struct Options {
    /// All of them, if none is named.
    parts: Vec<Part>,
    /// The throttles, in MB/s.
    #[arg(long, value_delimiter = ',', default_value = "4,20,50")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    rates: Vec<u32>,
    /// The throttle from 3 to 6 brokers, in MB/s.
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    scale_out_rate: u32,
    /// The timed writes of each second, from 3 to 6 brokers.
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u32).range(1..))]
    writes: u32,
    /// How long each move is to take at its throttle.
    #[arg(long, default_value_t = 11, value_parser = value_parser!(u64).range(1..=100))]
    seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Part {
    Throttle,
    ScaleOut,
    Planning,
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut options = Options::parse();
    options.rates.sort_unstable();
    let parts = if options.parts.is_empty() { Part::value_variants() } else { &options.parts };
    let (time, in_bytes) =
        (Duration::from_secs(options.seconds), |rate| u64::from(rate) * MEGABYTE);
    for part in parts {
        match part {
            Part::Throttle => {
                throttle::run(options.rates.iter().copied().map(in_bytes), time).await?
            }
            Part::ScaleOut => {
                scale_out::run(in_bytes(options.scale_out_rate), time, options.writes).await?
            }
            Part::Planning => planning::run()?,
        }
        println!();
    }
    Ok(())
}
