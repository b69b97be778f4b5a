//! What writes cost, beside the bare copies and Apache Kafka, and how costs grow with size.
//! `make bench` runs it.

mod brokers;
mod chart;
mod disk;
mod floor;
mod idle;
mod kafka;
mod latency;
mod options;
mod reader;
mod report;
mod scale;
mod start;
mod throughput;
mod usage;
mod wait;
mod writer;

use std::fs;

use anyhow::{Context, Result};
use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::chart::Chart;
use crate::options::{Options, Scenario};
use crate::throughput::{LARGE, SMALL};

#[tokio::main]
async fn main() -> Result<()> {
    let options = &Options::parse();
    let open_files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: open_files.maximum, ..open_files })?;
    let chart = &mut Chart::default();
    for scenario in options.scenarios() {
        match scenario {
            Scenario::Floor => floor::run(options),
            Scenario::Large => throughput::run(options, &LARGE, chart).await,
            Scenario::Small => throughput::run(options, &SMALL, chart).await,
            Scenario::Idle => idle::run(options, chart).await,
            Scenario::Latency => latency::run(options, chart).await,
            Scenario::Start => start::run(options).await,
            Scenario::Partitions => scale::partitions::run(options).await,
            Scenario::Connections => scale::connections::run(options).await,
            Scenario::Groups => scale::groups::run(options).await,
            Scenario::Members => scale::members::run(options).await,
            Scenario::Log => scale::log::run(options).await,
            Scenario::Readers => scale::readers::run(options).await,
        }
        .with_context(|| format!("the scenario {scenario:?} failed"))?;
        // After each, so that a later failure does not lose it.
        if let Some(path) = &options.chart {
            fs::write(path, chart.svg()).with_context(|| format!("writing {}", path.display()))?;
        }
    }
    Ok(())
}
