//! Many partitions, most of which are idle.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use klamm_client::{NewTopic, OffsetQuery, TopicDescription};
use klamm_local_tests::{Cluster, Node};
use tokio::time::sleep;

use super::sweep::write_to_all;
use super::{MEMORY, Pair, seconds_to_ready};
use crate::brokers::{self, settled};
use crate::options::Options;
use crate::report::Figures;
use crate::usage::{CpuMeter, cpu_during, open_data_files, resident_mib};
use crate::wait::until;
use crate::writer::{STEADY_RATE, Writer};

const PER_TOPIC: u32 = 100;
/// After this, the files that are still open are reported as they are.
const TIME_TO_CLOSE_FILES: Duration = Duration::from_secs(90);

pub async fn run(options: &Options) -> Result<()> {
    let note = "Topics of 100 partitions with three replicas, and a checkpoint every second. Raw \
                requests write to all partitions, and librdkafka 200 records a second to one.";
    let pair = Pair { title: "Partitions", note, smaller: options.partitions };
    pair.run(options, async |size, figures| measure(size, options.period(), figures).await).await
}

async fn measure(size: u32, period: Duration, figures: &mut Figures) -> Result<()> {
    let settings = brokers::settings().set("log.flush.offset.checkpoint.interval.ms", 1000);
    let cluster = &settings.start().await;
    let files_before = open_data_files(cluster)?;

    let began = Instant::now();
    let topics = create(cluster, size).await?;
    figures.add("Creation, s", began.elapsed().as_secs_f64());
    let began = Instant::now();
    write_to_all(cluster, &topics).await?;
    figures.add("A first write to each, s", began.elapsed().as_secs_f64());

    let began = Instant::now();
    while open_data_files(cluster)? > files_before && began.elapsed() < TIME_TO_CLOSE_FILES {
        sleep(Duration::from_millis(500)).await;
    }
    settled(cluster).await?;
    figures.add("Idle CPU of all three, ms per s", cpu_during(cluster, period).await?);
    figures.add(MEMORY, resident_mib(cluster));
    figures.add("Open data files of a broker, idle", open_data_files(cluster)? as f64);

    let mut writer = Writer::open(&cluster.bootstrap(), &topics[0].name, 1, &[])?;
    let meter = CpuMeter::start(cluster)?;
    let mut latencies = writer.pace(STEADY_RATE, period)?;
    figures.add("Writing to one: CPU of all three, ms per s", meter.ms_per_second()?);
    figures.add("Writing to one: p99, ms", latencies.percentile_ms(99));
    drop(writer);

    let (node, began) = (controller(cluster).await?, Instant::now());
    node.stop().await;
    figures.add("Clean stop, s", began.elapsed().as_secs_f64());
    figures.add("Restart to ready, s", seconds_to_ready(node).await?);
    settled(cluster).await?;

    let (node, began) = (controller(cluster).await?, Instant::now());
    node.kill();
    write_to_all(cluster, &topics).await?;
    figures.add("`kill -9` to a write to each, s", began.elapsed().as_secs_f64());
    Ok(())
}

/// Returns once the leader of every partition serves it.
async fn create(cluster: &Cluster, size: u32) -> Result<Vec<TopicDescription>> {
    let (admin, mut names) = (cluster.admin(), Vec::new());
    for first in (0..size).step_by(PER_TOPIC.try_into()?) {
        let topic = NewTopic {
            name: format!("bench-{first}"),
            partitions: Some(PER_TOPIC.min(size - first).try_into()?),
            replication_factor: None,
            configs: Default::default(),
        };
        admin.create_topic(&topic).await?;
        names.push(topic.name);
    }
    until("the new partitions", async || {
        let topics = admin.describe_topics(&names).await?;
        let partitions = Vec::from_iter(topics.iter().flat_map(|it| it.topic_partitions()));
        let served = admin.list_offsets(&partitions, OffsetQuery::Latest).await?.len();
        ensure!(served == usize::try_from(size)?, "{served} are served");
        Ok(topics)
    })
    .await
}

/// The worst node to lose, and the same case at both sizes.
async fn controller(cluster: &Cluster) -> Result<&Node> {
    until("a controller", async || {
        let mut found = None;
        for node in cluster.nodes() {
            if node.gauge("klamm_active_controller").await == Some(1) {
                found = Some(node);
            }
        }
        found.context("there is none")
    })
    .await
}
