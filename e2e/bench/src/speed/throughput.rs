//! The CPU and the memory that brokers take to store a volume, written as fast as they allow.

use std::time::Duration;

use anyhow::{Result, ensure};
use klamm_local_tests::Cluster;
use klamm_wire::Uuid;

use crate::brokers::check_stored;
use crate::chart::Chart;
use crate::options::{MEGABYTE, Options};
use crate::report::{Figures, gigabytes, print_comparison};
use crate::usage::{CpuMeter, peak_resident_mib};
use crate::wait::until;
use crate::writer::{RECORD_BYTES, Writer, records_in};
use crate::{disk, floor};

const CPU: &str = "CPU of all three, s per GB";
const PEAK_MEMORY: &str = "Peak RSS of the largest broker, MiB";

pub struct Shape {
    pub name: &'static str,
    pub partitions: i32,
    pub batch_bytes: usize,
}

pub const LARGE: Shape = Shape { name: "1 MB batches", partitions: 6, batch_bytes: 1_000_000 };
pub const SMALL: Shape = Shape { name: "64 KiB batches", partitions: 12, batch_bytes: 64 << 10 };

pub async fn run(options: &Options, shape: &Shape, chart: &mut Chart) -> Result<()> {
    let bytes = options.volume_bytes();
    let (mut clusters, mut columns) = (Vec::new(), Vec::new());
    for contestant in options.contestants() {
        let cluster = contestant.start().await?;
        let mut warmed = Duration::ZERO;
        while warmed < options.warm_up() {
            warmed += round(&cluster, shape, bytes, &mut Figures::default()).await?;
        }
        clusters.push(cluster);
        columns.push((contestant.name(), Figures::default()));
    }
    columns.push(("Floor", Figures::default()));
    for number in 0..=usize::try_from(options.rounds)? {
        // Each round begins with another, so that none always inherits from the same one.
        for turn in number..number + columns.len() {
            let (index, mut discarded) = (turn % columns.len(), Figures::default());
            let figures = if number == 0 { &mut discarded } else { &mut columns[index].1 };
            match clusters.get(index) {
                Some(cluster) => drop(round(cluster, shape, bytes, figures).await?),
                None => floor::round(shape, bytes, figures)?,
            }
        }
    }
    for (cluster, (_, figures)) in clusters.iter().zip(&mut columns) {
        figures.add(PEAK_MEMORY, peak_resident_mib(cluster));
    }
    let note = format!(
        "librdkafka writes {} MB a round to {} partitions: records of 1 KiB, idempotent, \
         `acks=all`, three replicas.",
        bytes / MEGABYTE,
        shape.partitions
    );
    print_comparison(shape.name, &note, &columns);
    chart.add(&format!("CPU seconds per GB, {}", shape.name), CPU, &columns);
    chart.add(&format!("Peak MiB per broker, {}", shape.name), PEAK_MEMORY, &columns);
    Ok(())
}

pub fn add_costs(figures: &mut Figures, bytes: u64, cpu: Duration, took: Duration) {
    figures.add(CPU, cpu.as_secs_f64() / gigabytes(bytes));
    figures.add("Throughput, MB/s", gigabytes(bytes) * 1000.0 / took.as_secs_f64());
}

/// Fills a new topic, and deletes it. Returns how long the writing took.
async fn round(
    cluster: &Cluster,
    shape: &Shape,
    bytes: u64,
    figures: &mut Figures,
) -> Result<Duration> {
    let (name, records) = (format!("bench-{}", Uuid(rand::random())), records_in(bytes));
    let topic = cluster.create_topic(&name, shape.partitions, &[]).await;
    let mut writer =
        Writer::batching(&cluster.bootstrap(), &name, shape.partitions, shape.batch_bytes)?;
    let (before, disk_before) = (writer.batches()?, disk::bytes_used(cluster));
    disk::write_back()?;

    let meter = CpuMeter::start(cluster)?;
    writer.flood(records)?;
    let (cpu, took) = (meter.used()?, meter.elapsed());

    add_costs(figures, records * RECORD_BYTES as u64, cpu, took);
    let after = writer.batches()?;
    let mean_batch = (after.bytes - before.bytes) as f64 / (after.count - before.count) as f64;
    figures.add("Mean batch, KiB", mean_batch / 1024.0);
    check_stored(cluster, &topic, writer.sent()).await?;
    drop(writer);
    cluster.admin().delete_topic(topic.id).await?;
    until("a deleted topic's files to go", async || {
        ensure!(disk::bytes_used(cluster) < disk_before + MEGABYTE, "they are still there");
        Ok(took)
    })
    .await
}
