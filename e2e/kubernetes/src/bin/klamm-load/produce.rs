//! Writes numbered records.

use std::{
    io,
    num::NonZeroU32,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use clap::Args;
use klamm_e2e::{ledger, report::Produced};
use rdkafka::{
    ClientContext,
    config::RDKafkaLogLevel,
    error::KafkaError,
    producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer},
};

use crate::{
    Records,
    client::{
        Bootstrap, PATIENCE, REQUEST_TIMEOUT, SOCKET_TIMEOUT_MS, Verbose, partition_count,
        until_stdin_ends,
    },
    print,
};

/// How librdkafka's debug log words the two `NOT_ENOUGH_REPLICAS` errors. It retries them, and
/// tells of that nowhere else.
const TOO_FEW_IN_SYNC: &str = "in-sync replicas";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    records: Records,
    /// The most records to send in a second.
    #[arg(long)]
    rate: Option<NonZeroU32>,
    /// Send this record only once standard input has ended, so that a fault is sure to come first.
    #[arg(long)]
    hold_at: Option<u64>,
    /// Stop early, once standard input has ended.
    #[arg(long, conflicts_with = "hold_at")]
    while_stdin: bool,
    /// Fail if a broker ever answers that too few replicas are in sync, even if a retry succeeds.
    #[arg(long)]
    strict: bool,
}

#[derive(Default)]
struct Deliveries {
    acknowledged: AtomicU64,
    longest_micros: AtomicU64,
    first_failure: OnceLock<String>,
}

impl Deliveries {
    fn check(&self) -> Result<Produced> {
        if let Some(error) = self.first_failure.get() {
            bail!("a write failed: {error}");
        }
        Ok(Produced {
            acknowledged: self.acknowledged.load(Ordering::SeqCst),
            longest_write: Duration::from_micros(self.longest_micros.load(Ordering::SeqCst)),
        })
    }
}

impl ClientContext for Deliveries {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility == "MSGSET" && message.contains(TOO_FEW_IN_SYNC) {
            _ = self.first_failure.set(message.to_owned());
        }
        Verbose.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        Verbose.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = Box<Instant>;

    fn delivery(&self, result: &DeliveryResult<'_>, sent: Box<Instant>) {
        let micros = u64::try_from(sent.elapsed().as_micros()).unwrap_or(u64::MAX);
        self.longest_micros.fetch_max(micros, Ordering::SeqCst);
        match result {
            Ok(_) => _ = self.acknowledged.fetch_add(1, Ordering::SeqCst),
            Err((error, _)) => _ = self.first_failure.set(error.to_string()),
        }
    }
}

fn send(
    producer: &ThreadedProducer<Deliveries>,
    topic: &str,
    partition: i32,
    value: &str,
) -> Result<()> {
    let record = BaseRecord::<(), _, _>::with_opaque_to(topic, Box::new(Instant::now()));
    Ok(producer.send(record.partition(partition).payload(value)).map_err(|(error, _)| error)?)
}

pub fn try_once(bootstrap: &Bootstrap, topic: &str, partition: i32) -> Result<Option<String>> {
    let producer: ThreadedProducer<Deliveries> = bootstrap
        .config()
        .set("acks", "all")
        .set("retries", "0")
        .set("delivery.timeout.ms", REQUEST_TIMEOUT.as_millis().to_string())
        .create_with_context(Deliveries::default())?;
    send(&producer, topic, partition, "probe")?;
    producer.flush(PATIENCE)?;
    Ok(producer.context().first_failure.get().cloned())
}

/// Prints its progress as it goes, and once more at the end.
pub fn run(bootstrap: &Bootstrap, options: &Options) -> Result<()> {
    let Records { topic, first, end } = &options.records;
    let count = end.saturating_sub(*first);
    let mut config = bootstrap.config();
    if options.strict {
        config.set("debug", "msg").set_log_level(RDKafkaLogLevel::Debug);
    }
    let producer: ThreadedProducer<Deliveries> = config
        .set("acks", "all")
        .set("enable.idempotence", "true")
        .set("delivery.timeout.ms", PATIENCE.as_millis().to_string())
        .set("socket.timeout.ms", SOCKET_TIMEOUT_MS)
        // Room for all of them, so that an outage never blocks the sending.
        .set("queue.buffering.max.messages", count.max(1).to_string())
        .create_with_context(Deliveries::default())?;
    let partitions = u64::try_from(partition_count(producer.client(), topic)?)?;
    let interval = options.rate.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate.get());
    let records_per_report = options.rate.map_or(10_000, |rate| u64::from(rate.get()));

    let input = options.while_stdin.then(until_stdin_ends);
    let (mut due, mut sent) = (Instant::now(), 0);
    for number in options.records.numbers() {
        if input.as_ref().is_some_and(JoinHandle::is_finished) {
            break;
        }
        sent += 1;
        if (number - first) % records_per_report == 0 {
            print(&producer.context().check()?)?;
        }
        if options.hold_at == Some(number) {
            producer.flush(PATIENCE)?;
            print(&producer.context().check()?)?;
            io::copy(&mut io::stdin(), &mut io::sink())?;
            due = Instant::now();
        }
        thread::sleep(due.saturating_duration_since(Instant::now()));
        due += interval;
        let partition = i32::try_from(ledger::partition_of(number, partitions))?;
        send(&producer, topic, partition, &ledger::value_of(number))?;
    }

    producer.flush(PATIENCE)?;
    let produced = producer.context().check()?;
    ensure!(produced.acknowledged == sent, "{produced:?}, of {sent} that were sent");
    print(&produced)
}
