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
    client::{Bootstrap, PATIENCE, REQUEST_TIMEOUT, Verbose, partition_count},
    print,
};

const RECORDS_PER_REPORT: u64 = 1000;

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
}

#[derive(Default)]
struct Deliveries {
    acknowledged: AtomicU64,
    first_failure: OnceLock<KafkaError>,
}

impl Deliveries {
    fn check(&self) -> Result<Produced> {
        if let Some(error) = self.first_failure.get() {
            bail!("a write failed: {error}");
        }
        Ok(Produced { acknowledged: self.acknowledged.load(Ordering::SeqCst) })
    }
}

impl ClientContext for Deliveries {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        Verbose.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        Verbose.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(_) => _ = self.acknowledged.fetch_add(1, Ordering::SeqCst),
            Err((error, _)) => _ = self.first_failure.set(error.clone()),
        }
    }
}

pub fn try_once(bootstrap: &Bootstrap, topic: &str, partition: i32) -> Result<Option<String>> {
    let producer: ThreadedProducer<Deliveries> = bootstrap
        .config()
        .set("acks", "all")
        .set("retries", "0")
        .set("delivery.timeout.ms", REQUEST_TIMEOUT.as_millis().to_string())
        .create_with_context(Deliveries::default())?;
    let record = BaseRecord::<(), _>::to(topic).partition(partition).payload("probe");
    producer.send(record).map_err(|(error, _)| error)?;
    producer.flush(PATIENCE)?;
    Ok(producer.context().first_failure.get().map(KafkaError::to_string))
}

/// Prints its progress as it goes, and once more at the end.
pub fn run(bootstrap: &Bootstrap, options: &Options) -> Result<()> {
    let Records { topic, first, end } = &options.records;
    let count = end.saturating_sub(*first);
    let producer: ThreadedProducer<Deliveries> = bootstrap
        .config()
        .set("acks", "all")
        .set("enable.idempotence", "true")
        .set("delivery.timeout.ms", PATIENCE.as_millis().to_string())
        // A dead node closes no connection, and the default would wait a minute for it.
        .set("socket.timeout.ms", "5000")
        // Room for all of them, so that an outage never blocks the sending.
        .set("queue.buffering.max.messages", count.max(1).to_string())
        .create_with_context(Deliveries::default())?;
    let partitions = u64::try_from(partition_count(producer.client(), topic)?)?;
    let interval = options.rate.map_or(Duration::ZERO, |rate| Duration::from_secs(1) / rate.get());

    let input =
        options.while_stdin.then(|| thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink())));
    let (mut due, mut sent) = (Instant::now(), 0);
    for number in options.records.numbers() {
        if input.as_ref().is_some_and(JoinHandle::is_finished) {
            break;
        }
        sent += 1;
        if number % RECORDS_PER_REPORT == 0 {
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
        let value = ledger::value_of(number);
        let partition = i32::try_from(ledger::partition_of(number, partitions))?;
        let record = BaseRecord::<(), _>::to(topic).partition(partition).payload(&value);
        producer.send(record).map_err(|(error, _)| error)?;
    }

    producer.flush(PATIENCE)?;
    let produced = producer.context().check()?;
    ensure!(produced.acknowledged == sent, "{produced:?}, of {sent} that were sent");
    print(&produced)
}
