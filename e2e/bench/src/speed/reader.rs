//! librdkafka consumers, each of which joins a group.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::wait::LIMIT;

/// With a new group, which starts at the start of the log.
pub fn config(bootstrap: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config
        .set("bootstrap.servers", bootstrap)
        .set("group.id", format!("bench-{:x}", rand::random::<u64>()))
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.commit", "false")
        // By default, it stops fetching for a second whenever its queue is full.
        .set("fetch.queue.backoff.ms", "5");
    config
}

pub fn subscribe(config: &ClientConfig, topic: &str) -> Result<BaseConsumer> {
    let consumer: BaseConsumer = config.create()?;
    consumer.subscribe(&[topic])?;
    Ok(consumer)
}

pub fn read(consumer: &BaseConsumer, records: u64) -> Result<()> {
    let began = Instant::now();
    let mut left = records;
    while left > 0 {
        // A rebalance ends a poll early, with nothing.
        match consumer.poll(LIMIT) {
            Some(record) => left -= record.map(|_| 1).context("a read failed")?,
            None => ensure!(began.elapsed() < LIMIT, "{left} records never came"),
        }
    }
    Ok(())
}
