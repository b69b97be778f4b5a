//! How long a write takes on brokers that have little to do.

use std::time::Duration;

use anyhow::Result;

use crate::brokers::check_stored;
use crate::chart::Chart;
use crate::disk;
use crate::options::Options;
use crate::report::{Figures, print_comparison};
use crate::throughput::LARGE;
use crate::usage::CpuMeter;
use crate::writer::{STEADY_RATE, Writer};

const P99: &str = "p99, ms";
/// At the measured rate, a JVM would need minutes to compile the path of a write.
const WARM_UP_RATE: u32 = 2000;
const COOL_DOWN: Duration = Duration::from_secs(2);

pub async fn run(options: &Options, chart: &mut Chart) -> Result<()> {
    let mut columns = Vec::new();
    // One cluster at a time, since even an idle one would show in the other's tail.
    for contestant in options.contestants() {
        let (cluster, mut figures) = (contestant.start().await?, Figures::default());
        let topic = cluster.create_topic("bench", LARGE.partitions, &[]).await;
        let mut writer = Writer::open(&cluster.bootstrap(), "bench", LARGE.partitions, &[])?;
        writer.pace(WARM_UP_RATE, options.warm_up())?;
        disk::write_back()?;
        writer.pace(STEADY_RATE, COOL_DOWN)?;
        for _ in 0..options.rounds {
            let meter = CpuMeter::start(&cluster)?;
            let mut latencies = writer.pace(STEADY_RATE, options.period())?;
            let cpu = meter.ms_per_second()?;
            figures.add("p50, ms", latencies.percentile_ms(50));
            figures.add(P99, latencies.percentile_ms(99));
            figures.add("CPU of all three, ms per s", cpu);
        }
        check_stored(&cluster, &topic, writer.sent()).await?;
        columns.push((contestant.name(), figures));
    }
    let note = format!(
        "librdkafka writes {STEADY_RATE} records of 1 KiB a second to six partitions: no linger, \
         idempotent, `acks=all`. From the send to the delivery report."
    );
    print_comparison("Latency", &note, &columns);
    chart.add(&format!("Produce p99 in ms, {STEADY_RATE} records a second"), P99, &columns);
    Ok(())
}
