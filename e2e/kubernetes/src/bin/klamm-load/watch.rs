//! Watches that no partition falls below min ISR.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use klamm_e2e::report::Watched;
use rdkafka::{
    consumer::{BaseConsumer, Consumer},
    metadata::Metadata,
};

use crate::{
    client::{Bootstrap, PATIENCE},
    print,
};

/// Far shorter than a broker's restart.
const INTERVAL: Duration = Duration::from_millis(100);
/// After this long, another broker may be asked.
const LOOK_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Options {
    #[arg(long)]
    min_in_sync: usize,
    #[arg(required = true)]
    topics: Vec<String>,
}

/// Prints a report after its first look, and another after the look that follows `is_over`.
pub fn run(bootstrap: &Bootstrap, options: &Options, is_over: impl Fn() -> bool) -> Result<()> {
    let client: BaseConsumer = bootstrap.config().create()?;
    let mut watched = Watched { looks: 0, longest_gap: Duration::ZERO };
    let mut last_look = Instant::now();
    loop {
        let is_last = is_over();
        match client.fetch_metadata(None, LOOK_TIMEOUT) {
            Ok(metadata) => {
                check(&metadata, options)?;
                watched.looks += 1;
                watched.longest_gap = watched.longest_gap.max(last_look.elapsed());
                last_look = Instant::now();
                if watched.looks == 1 || is_last {
                    print(&watched)?;
                }
                if is_last {
                    return Ok(());
                }
            }
            Err(error) => ensure!(last_look.elapsed() < PATIENCE, "no broker answers: {error}"),
        }
        // Or the client's complaints would pile up.
        while client.poll(Duration::ZERO).is_some() {}
        thread::sleep(INTERVAL);
    }
}

fn check(metadata: &Metadata, options: &Options) -> Result<()> {
    for name in &options.topics {
        let topic = metadata.topics().iter().find(|topic| topic.name() == name);
        let topic = topic.filter(|topic| !topic.partitions().is_empty());
        for partition in topic.with_context(|| format!("there is no topic {name}"))?.partitions() {
            let (index, in_sync) = (partition.id(), partition.isr());
            ensure!(
                in_sync.len() >= options.min_in_sync,
                "{name}-{index} has only {in_sync:?} in sync"
            );
        }
    }
    Ok(())
}
