//! A librdkafka producer of 1 KiB records with `acks=all`, which accounts for each of them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use parking_lot::{Condvar, Mutex};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Statistics};

use crate::report::milliseconds;
use crate::wait::LIMIT;

pub const RECORD_BYTES: usize = 1024;
/// Records a second, wherever latency is measured.
pub const STEADY_RATE: u32 = 200;

/// Longer than a batch, so that none repeats a record.
pub static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut noise = vec![0; 2048 * RECORD_BYTES];
    rand::fill(&mut noise[..]);
    noise
});

pub fn records_in(bytes: u64) -> u64 {
    bytes / RECORD_BYTES as u64
}

/// From each send to its delivery report.
#[derive(Default)]
pub struct Latencies(pub Vec<Duration>);

impl Latencies {
    /// By nearest rank.
    pub fn percentile_ms(&mut self, percent: usize) -> f64 {
        self.0.sort_unstable();
        let rank = (self.0.len() * percent).div_ceil(100).saturating_sub(1);
        self.0.get(rank).copied().map_or(f64::NAN, milliseconds)
    }
}

/// As librdkafka's statistics count them.
#[derive(Clone, Copy, Default)]
pub struct Batches {
    pub count: i64,
    pub bytes: i64,
}

#[derive(Default)]
struct Tally {
    acknowledged: u64,
    /// The count that a thread waits for, so that it is not woken for each record.
    awaited: u64,
    failure: Option<KafkaError>,
    latencies: Option<Latencies>,
    batches: Batches,
    statistics_seen: u64,
}

#[derive(Default)]
struct Ledger {
    tally: Mutex<Tally>,
    changed: Condvar,
}

impl ClientContext for Ledger {
    fn stats(&self, statistics: Statistics) {
        let sizes = || statistics.topics.values().map(|topic| &topic.batchsize);
        let mut tally = self.tally.lock();
        tally.batches.count += sizes().map(|window| window.cnt).sum::<i64>();
        tally.batches.bytes += sizes().map(|window| window.sum).sum::<i64>();
        tally.statistics_seen += 1;
        self.changed.notify_all();
    }
}

impl ProducerContext for Ledger {
    type DeliveryOpaque = Box<Instant>;

    fn delivery(&self, result: &DeliveryResult<'_>, sent: Box<Instant>) {
        let mut tally = self.tally.lock();
        if let Some(latencies) = &mut tally.latencies {
            latencies.0.push(sent.elapsed());
        }
        match result {
            Ok(_) => tally.acknowledged += 1,
            Err((error, _)) => tally.failure = Some(error.clone()),
        }
        if result.is_err() || tally.acknowledged == tally.awaited {
            self.changed.notify_all();
        }
    }
}

/// A thread that blocks on librdkafka's queue, so that a report waits for no polling interval.
struct Poller {
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Poller {
    /// A poll spins through its last millisecond. With the 100 ms of rdkafka's `ThreadedProducer`,
    /// that takes a core for 1% of the time, which is enough to show in a p99.
    const POLL: Duration = Duration::from_secs(1);

    fn start(producer: Arc<BaseProducer<Ledger>>) -> Self {
        let is_stopped = Arc::<AtomicBool>::default();
        let stop = is_stopped.clone();
        let thread = thread::spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                producer.poll(Self::POLL);
            }
        });
        Self { is_stopped, thread: Some(thread) }
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}

pub struct Writer {
    producer: Arc<BaseProducer<Ledger>>,
    _poller: Poller,
    topic: String,
    partitions: i32,
    sent: u64,
}

impl Writer {
    /// Idempotent and with no linger, unless `settings` differ. It has written a record to each of
    /// the first `partitions`, so it has its connections and its producer id.
    pub fn open(
        bootstrap: &str,
        topic: &str,
        partitions: i32,
        settings: &[(&str, &str)],
    ) -> Result<Self> {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", bootstrap)
            .set("acks", "all")
            .set("enable.idempotence", "true")
            .set("linger.ms", "0")
            .set("socket.nagle.disable", "true");
        for &(name, value) in settings {
            config.set(name, value);
        }
        let producer = Arc::new(config.create_with_context(Ledger::default())?);
        let _poller = Poller::start(Arc::clone(&producer));
        let mut writer = Self { producer, _poller, topic: topic.to_owned(), partitions, sent: 0 };
        writer.flood(partitions.try_into()?)?;
        Ok(writer)
    }

    /// One that fills batches of up to `batch_bytes`.
    pub fn batching(
        bootstrap: &str,
        topic: &str,
        partitions: i32,
        batch_bytes: usize,
    ) -> Result<Self> {
        let settings = [
            ("batch.size", &*batch_bytes.to_string()),
            ("linger.ms", "50"),
            ("queue.buffering.max.kbytes", "65536"),
            ("statistics.interval.ms", "200"),
        ];
        Self::open(bootstrap, topic, partitions, &settings)
    }

    pub fn sent(&self) -> u64 {
        self.sent
    }

    /// Writes as fast as it can, and waits for every acknowledgement.
    pub fn flood(&mut self, records: u64) -> Result<()> {
        (0..records).try_for_each(|_| self.send())?;
        self.await_acknowledgements()
    }

    /// Sends on schedule, whether or not earlier records have been acknowledged.
    pub fn pace_while(&mut self, rate: u32, goes_on: impl Fn() -> bool) -> Result<Latencies> {
        self.producer.context().tally.lock().latencies = Some(Latencies::default());
        let mut due = Instant::now();
        while goes_on() {
            self.send()?;
            due += Duration::from_secs(1) / rate;
            thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        self.await_acknowledgements()?;
        Ok(self.producer.context().tally.lock().latencies.take().unwrap_or_default())
    }

    pub fn pace(&mut self, rate: u32, period: Duration) -> Result<Latencies> {
        let began = Instant::now();
        self.pace_while(rate, || began.elapsed() < period)
    }

    /// All that a [batching](Self::batching) writer has sent so far.
    pub fn batches(&self) -> Result<Batches> {
        let ledger = self.producer.context();
        let mut tally = ledger.tally.lock();
        // The next one may have been taken before this call.
        let fresh = tally.statistics_seen + 2;
        ledger.changed.wait_while_for(&mut tally, |it| it.statistics_seen < fresh, LIMIT);
        ensure!(tally.statistics_seen >= fresh, "librdkafka gave no statistics");
        Ok(tally.batches)
    }

    /// To each partition in turn.
    fn send(&mut self) -> Result<()> {
        let number = usize::try_from(self.sent)?;
        let payload = &NOISE[number * RECORD_BYTES % NOISE.len()..][..RECORD_BYTES];
        let partition = i32::try_from(self.sent % u64::try_from(self.partitions)?)?;
        let record = BaseRecord::<(), _, _>::with_opaque_to(&self.topic, Box::new(Instant::now()));
        let mut record = record.partition(partition).payload(payload);
        while let Err((error, returned)) = self.producer.send(record) {
            ensure!(error.rdkafka_error_code() == Some(RDKafkaErrorCode::QueueFull), error);
            self.check_failures()?;
            record = returned;
            thread::sleep(Duration::from_millis(2));
        }
        self.sent += 1;
        Ok(())
    }

    fn await_acknowledgements(&self) -> Result<()> {
        let ledger = self.producer.context();
        let mut tally = ledger.tally.lock();
        tally.awaited = self.sent;
        let is_open = |it: &mut Tally| it.acknowledged < self.sent && it.failure.is_none();
        let waited = ledger.changed.wait_while_for(&mut tally, is_open, LIMIT);
        drop(tally);
        ensure!(!waited.timed_out(), "some writes were never acknowledged");
        self.check_failures()
    }

    fn check_failures(&self) -> Result<()> {
        match &self.producer.context().tally.lock().failure {
            Some(error) => bail!("a write failed: {error}"),
            None => Ok(()),
        }
    }
}
