//! How soon three new nodes take a write.

use std::time::Instant;

use anyhow::{Context, Result};
use klamm_local_tests::Cluster;
use klamm_wire::ErrorCode;
use klamm_wire::messages::create_topics::{CreatableTopic, CreateTopicsRequest};

use crate::brokers::{BROKERS, connect};
use crate::disk;
use crate::options::Options;
use crate::report::{Figures, print_comparison};
use crate::wait::{succeeded, until};
use crate::writer::Writer;

const IMPATIENT: [(&str, &str); 6] = [
    // librdkafka asks for a producer id on a timer of 500 ms, which no setting shortens.
    ("enable.idempotence", "false"),
    ("retry.backoff.ms", "5"),
    ("retry.backoff.max.ms", "10"),
    ("reconnect.backoff.ms", "5"),
    ("reconnect.backoff.max.ms", "10"),
    ("topic.metadata.refresh.interval.ms", "10"),
];

pub async fn run(options: &Options) -> Result<()> {
    let contestants = options.contestants();
    let mut columns = Vec::from_iter(contestants.iter().map(|it| (it.name(), Figures::default())));
    for _ in 0..options.rounds {
        for (contestant, (_, figures)) in contestants.iter().zip(&mut columns) {
            let cluster = contestant.prepare().await?;
            disk::write_back()?;
            let began = Instant::now();
            contestant.launch(&cluster)?;
            until("a first topic", async || create_topic(&cluster).await).await?;
            figures.add("To a topic, s", began.elapsed().as_secs_f64());
            let _closed_later = Writer::open(&cluster.bootstrap(), "bench", 1, &IMPATIENT)?;
            figures.add("To an acknowledged write, s", began.elapsed().as_secs_f64());
        }
    }
    let note = "From the first exec on empty disks, which for Kafka are formatted already. A raw \
                request creates a partition with three replicas, and librdkafka writes to it with \
                `acks=all`.";
    print_comparison("Start", note, &columns);
    Ok(())
}

/// By a raw request, since admin clients back off for longer than a start takes.
async fn create_topic(cluster: &Cluster) -> Result<()> {
    cluster.conclude();
    let topic = CreatableTopic {
        name: "bench".to_owned(),
        num_partitions: 1,
        replication_factor: BROKERS.try_into()?,
        ..Default::default()
    };
    let request =
        CreateTopicsRequest { topics: vec![topic], timeout_ms: 30_000, ..Default::default() };
    let response = connect(&cluster.nodes()[0]).await?.call(&request).await?;
    match response.topics.first().context("an empty response")?.error_code {
        ErrorCode::TOPIC_ALREADY_EXISTS => Ok(()),
        code => succeeded(code),
    }
}
