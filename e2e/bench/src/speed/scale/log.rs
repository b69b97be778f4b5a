//! One long partition.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, ensure};
use klamm_local_tests::{Cluster, Node};
use klamm_wire::NodeId;
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic,
};

use super::groups::create_offsets_topic;
use super::{Pair, seconds_to_ready};
use crate::brokers::{self, check_stored, connect, settled};
use crate::options::{MEGABYTE, Options};
use crate::report::{Figures, Samples, gigabytes, milliseconds};
use crate::throughput::LARGE;
use crate::usage::{forget_peak_resident, peak_resident_mib};
use crate::wait::succeeded;
use crate::writer::{Latencies, RECORD_BYTES, STEADY_RATE, Writer, records_in};
use crate::{disk, reader};

const SEEKS: i64 = 9;

pub async fn run(options: &Options) -> Result<()> {
    let note = "One partition with three replicas, whose leader is killed after the last write. \
                Seeks and reads find none of its pages in memory. librdkafka reads it, and writes \
                200 records a second to it.";
    let pair = Pair { title: "Megabytes of log", note, smaller: options.log_megabytes };
    pair.run(options, async |size, figures| measure(size, options.period(), figures).await).await
}

async fn measure(megabytes: u32, period: Duration, figures: &mut Figures) -> Result<()> {
    let cluster = &brokers::settings().set("group.initial.rebalance.delay.ms", 0).start().await;
    let topic = cluster.create_topic("bench", 1, &[]).await;
    let leader = cluster.node(topic.partitions[0].leader.context("no leader")?);
    create_offsets_topic(cluster).await?;
    let mut filler = Writer::batching(&cluster.bootstrap(), "bench", 1, LARGE.batch_bytes)?;
    let first_ms = unix_ms()?;
    filler.flood(records_in(u64::from(megabytes) * MEGABYTE))?;
    // The last records were stamped well before they were acknowledged.
    let (records, stamps) = (filler.sent(), first_ms..latest_timestamp(leader).await?);
    drop(filler);

    leader.kill();
    figures.add("Restart to ready after `kill -9`, s", seconds_to_ready(leader).await?);
    settled(cluster).await?;
    check_stored(cluster, &topic, records).await?;
    figures.add("A seek by time, ms", median_seek_ms(cluster, leader, stamps).await?);

    let mut writer = Writer::open(&cluster.bootstrap(), "bench", 1, &[])?;
    figures.add("Produce p99 alone, ms", writer.pace(STEADY_RATE, period)?.percentile_ms(99));
    forget_peak_resident(cluster)?;
    let (mut latencies, mut reading, mut bytes) = (Latencies::default(), Duration::ZERO, 0);
    // A short log is read several times, so that both sizes have enough writes for a p99.
    while reading < period {
        disk::evict(cluster)?;
        let began = Instant::now();
        let consumer = reader::subscribe(&reader::config(&cluster.bootstrap()), "bench")?;
        let pass = thread::spawn(move || reader::read(&consumer, records).map(|()| consumer));
        latencies.0.extend(writer.pace_while(STEADY_RATE, || !pass.is_finished())?.0);
        reading += began.elapsed();
        bytes += records * RECORD_BYTES as u64;
        pass.join().map_err(|_| anyhow!("the reader panicked"))??;
    }
    figures.add("Produce p99 beside a read from the start, ms", latencies.percentile_ms(99));
    figures.add("That read, MB/s", gigabytes(bytes) * 1000.0 / reading.as_secs_f64());
    figures.add("Peak RSS of the largest broker meanwhile, MiB", peak_resident_mib(cluster));
    Ok(())
}

async fn median_seek_ms(cluster: &Cluster, leader: &Node, stamps: Range<i64>) -> Result<f64> {
    let mut times = Samples::default();
    for step in 1..=SEEKS {
        let wanted = stamps.start + (stamps.end - stamps.start) * step / (SEEKS + 1);
        disk::evict(cluster)?;
        let (found, took) = seek(leader, wanted).await?;
        ensure!(found >= wanted, "a seek to {wanted} found {found}");
        times.push(milliseconds(took));
    }
    Ok(times.median())
}

async fn latest_timestamp(leader: &Node) -> Result<i64> {
    const MAX_TIMESTAMP: i64 = -3;
    Ok(seek(leader, MAX_TIMESTAMP).await?.0)
}

/// The timestamp that was found, and how long the request alone took.
async fn seek(leader: &Node, timestamp: i64) -> Result<(i64, Duration)> {
    let partitions = vec![ListOffsetsPartition { timestamp, ..Default::default() }];
    let topics = vec![ListOffsetsTopic { name: "bench".to_owned(), partitions }];
    let request = ListOffsetsRequest { replica_id: NodeId::NONE, topics, ..Default::default() };
    let mut connection = connect(leader).await?;
    let began = Instant::now();
    let topics = connection.call(&request).await?.topics;
    let took = began.elapsed();
    let found = topics.first().and_then(|it| it.partitions.first()).context("an empty response")?;
    succeeded(found.error_code)?;
    Ok((found.timestamp, took))
}

fn unix_ms() -> Result<i64> {
    Ok(UNIX_EPOCH.elapsed()?.as_millis().try_into()?)
}
