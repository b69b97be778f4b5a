//! The application in the pods of a `ConsumerGroup`'s workload.
//!
//! It learns of its group from the mounted properties file and `KAFKA_TOPICS` alone.

use std::{
    collections::BTreeMap,
    env, fs, mem,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use klamm_e2e::{
    journal::{Event, Partitions, Record},
    report::Settings,
};
use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, ClientContext, Message, Statistics, TopicPartitionList,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance},
    error::KafkaError,
};
use tokio::signal::unix::{SignalKind, signal};

use crate::{
    client::{Bootstrap, Verbose},
    journal::Journal,
    member::heartbeat_generation,
};

const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Options {
    /// The topic in which to write down what happens.
    #[arg(long)]
    journal: String,
    /// How long the work on one record takes.
    #[arg(long, default_value_t = 0)]
    delay_ms: u64,
    /// A NAME=VALUE pair that wins over the file. With no value, it removes the setting.
    #[arg(long)]
    set: Vec<String>,
}

struct App<'a> {
    journal: &'a Journal,
    topic: &'a str,
    /// Read since the last checkpoint.
    records: Mutex<Vec<Record>>,
    generation: Mutex<i32>,
    sources: Mutex<BTreeMap<i32, i32>>,
}

impl App<'_> {
    /// Offsets may be committed only once the journal has their records, so it misses none.
    fn checkpoint(&self, consumer: &BaseConsumer<Self>) -> Result<()> {
        let records = mem::take(&mut *self.records.lock());
        let last: BTreeMap<_, _> = records.iter().map(|it| (it.partition, it.offset)).collect();
        if !records.is_empty() {
            self.journal.note(Event::Read(records));
        }
        self.journal.flush()?;
        for (partition, offset) in last {
            consumer.store_offset(self.topic, partition, offset)?;
        }
        Ok(())
    }

    fn note_if_new<T: Clone + PartialEq>(&self, known: &Mutex<T>, now: T, event: fn(T) -> Event) {
        if mem::replace(&mut *known.lock(), now.clone()) != now {
            self.journal.note(event(now));
        }
    }
}

impl ClientContext for App<'_> {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        // Under the consumer protocol, the others mean joining and leaving.
        if let Some(generation @ 1..) = heartbeat_generation(facility, message) {
            self.note_if_new(&self.generation, generation, Event::Generation);
        }
        Verbose.log(level, facility, message);
    }

    fn stats(&self, statistics: Statistics) {
        let partitions = statistics.topics.get(self.topic).map(|topic| topic.partitions.values());
        let active = partitions.into_iter().flatten().filter(|it| it.fetch_state == "active");
        let sources = active.map(|it| (it.partition, it.broker)).collect();
        self.note_if_new(&self.sources, sources, Event::Fetching);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        Verbose.error(error, reason);
    }
}

impl ConsumerContext for App<'_> {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let numbers = |list: &TopicPartitionList| -> Partitions {
            list.elements().iter().map(|element| element.partition()).collect()
        };
        match rebalance {
            Rebalance::Assign(list) => self.journal.note(Event::Assigned(numbers(list))),
            Rebalance::Revoke(list) => {
                if let Err(error) = self.checkpoint(consumer) {
                    eprintln!("before a revocation: {error:#}");
                }
                self.journal.note(Event::Revoked(numbers(list)));
            }
            Rebalance::Error(error) => eprintln!("{error}"),
        }
    }
}

/// Reads until SIGTERM. Only the journal goes by `bootstrap`.
pub fn run(bootstrap: &Bootstrap, options: &Options) -> Result<()> {
    let sigterm = until_sigterm()?;
    let variable = |name| env::var(name).context(name);
    let (path, topic) = (variable("KAFKA_CONSUMER_PROPERTIES")?, variable("KAFKA_TOPICS")?);
    ensure!(!topic.contains(','), "the journal can tell of one topic only, not {topic}");
    let file = settings(fs::read_to_string(&path).context(path)?.lines())?;
    let config = config(&file, options)?;

    let journal = Journal::open(bootstrap, &options.journal)?;
    journal.note(Event::Started(file));
    // So it precedes whatever the joining sets off in other pods.
    journal.flush()?;
    let consumer: BaseConsumer<App> = config.create_with_context(App {
        journal: &journal,
        topic: &topic,
        records: Mutex::default(),
        generation: Mutex::default(),
        sources: Mutex::default(),
    })?;
    consumer.subscribe(&[&topic])?;
    while !sigterm.is_finished() {
        work(&consumer, Duration::from_millis(options.delay_ms));
        consumer.context().checkpoint(&consumer)?;
        if let Some((code, reason)) = consumer.client().fatal_error() {
            bail!("{code}: {reason}");
        }
    }
    journal.note(Event::Stopping);
    // This commits. Unlike `unsubscribe`, it keeps a static member's place.
    drop(consumer);
    journal.note(Event::Stopped);
    journal.flush()
}

fn work(consumer: &BaseConsumer<App>, delay: Duration) {
    let start = Instant::now();
    while let Some(left) = CHECKPOINT_INTERVAL.checked_sub(start.elapsed()) {
        match consumer.poll(left) {
            Some(Ok(record)) => {
                thread::sleep(delay);
                consumer.context().records.lock().push(Record {
                    partition: record.partition(),
                    offset: record.offset(),
                    timestamp: record.timestamp().to_millis().unwrap_or(-1),
                });
            }
            Some(Err(error)) => eprintln!("{error}"),
            None => {}
        }
    }
}

fn config(file: &Settings, options: &Options) -> Result<ClientConfig> {
    let mut config: ClientConfig = file.clone().into_iter().collect();
    config
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.offset.store", "false")
        .set("auto.commit.interval.ms", "1000")
        .set("statistics.interval.ms", "1000")
        .set("debug", "cgrp")
        .set_log_level(RDKafkaLogLevel::Debug);
    for (name, value) in settings(options.set.iter().map(String::as_str))? {
        match value.is_empty() {
            true => config.remove(&name),
            false => config.set(name, value),
        };
    }
    Ok(config)
}

/// librdkafka reads no files, so its users split the lines, and know nothing of Java's escapes.
fn settings<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Settings> {
    let pair = |line: &str| {
        let (name, value) = line.split_once('=').with_context(|| format!("no = in {line:?}"))?;
        Ok((name.to_owned(), value.to_owned()))
    };
    lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(pair).collect()
}

/// A thread that finishes once the signal has come.
fn until_sigterm() -> Result<JoinHandle<Option<()>>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let mut signals = runtime.block_on(async { signal(SignalKind::terminate()) })?;
    Ok(thread::spawn(move || runtime.block_on(signals.recv())))
}
