//! What brokers take while nobody uses them.

use anyhow::Result;
use tokio::time::sleep;

use crate::chart::Chart;
use crate::options::Options;
use crate::report::{Figures, print_comparison};
use crate::throughput::LARGE;
use crate::usage::{anonymous_mib, cpu_during, resident_mib};
use crate::writer::Writer;

const MEMORY: &str = "RSS of the largest broker, MiB";

pub async fn run(options: &Options, chart: &mut Chart) -> Result<()> {
    let mut columns = Vec::new();
    for contestant in options.contestants() {
        let (cluster, mut figures) = (contestant.start().await?, Figures::default());
        cluster.create_topic("bench", LARGE.partitions, &[]).await;
        Writer::open(&cluster.bootstrap(), "bench", LARGE.partitions, &[])?;
        // A JVM is still compiling what its start ran.
        sleep(options.period()).await;
        let cpu = cpu_during(&cluster, options.period()).await?;
        figures.add(MEMORY, resident_mib(&cluster));
        figures.add("Anonymous RSS of the largest broker, MiB", anonymous_mib(&cluster));
        figures.add("CPU of all three, ms per s", cpu);
        columns.push((contestant.name(), figures));
    }
    let note = "A new cluster with no client, and one record in each of six partitions.";
    print_comparison("Idle", note, &columns);
    chart.add("Idle MiB per broker", MEMORY, &columns);
    Ok(())
}
