//! A librdkafka producer that writes at a steady rate, and times each write.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientConfig, ClientContext};

pub const TOPIC: &str = "bench";
pub const PARTITIONS: i32 = 6;
const INTERVAL: Duration = Duration::from_millis(5);
const RECORD: [u8; 1024] = [b'x'; 1024];

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub acknowledged: u64,
    pub failed: u64,
    pub slowest: Duration,
}

#[derive(Default)]
struct Shared {
    tally: Tally,
    is_stopped: bool,
}

struct Timing(Arc<Mutex<Shared>>);

impl ClientContext for Timing {}

impl ProducerContext for Timing {
    type DeliveryOpaque = Box<Instant>;

    fn delivery(&self, result: &DeliveryResult<'_>, due: Box<Instant>) {
        let tally = &mut self.0.lock().tally;
        tally.slowest = tally.slowest.max(due.elapsed());
        *if result.is_ok() { &mut tally.acknowledged } else { &mut tally.failed } += 1;
    }
}

pub struct Writer {
    shared: Arc<Mutex<Shared>>,
    thread: JoinHandle<Result<()>>,
}

impl Writer {
    pub fn start(bootstrap: &str) -> Result<Self> {
        let shared = Arc::<Mutex<Shared>>::default();
        let producer: ThreadedProducer<Timing> = ClientConfig::new()
            .set("bootstrap.servers", bootstrap)
            .set("acks", "all")
            .set("enable.idempotence", "true")
            .set("linger.ms", "0")
            .set("delivery.timeout.ms", "30000")
            .set("retry.backoff.ms", "50")
            .set("retry.backoff.max.ms", "100")
            .set("reconnect.backoff.ms", "50")
            .set("reconnect.backoff.max.ms", "100")
            .set("topic.metadata.refresh.fast.interval.ms", "50")
            // A silent broker closes no connection, so only these tell the client to look elsewhere.
            .set("socket.timeout.ms", "1000")
            .set("socket.connection.setup.timeout.ms", "1000")
            .set("topic.metadata.refresh.interval.ms", "100")
            .set("metadata.max.age.ms", "60000")
            .create_with_context(Timing(shared.clone()))?;
        let state = shared.clone();
        let thread = thread::spawn(move || {
            // Timed from when it was due, so that a stall of this thread counts too.
            let mut due = Instant::now();
            for partition in (0..PARTITIONS).cycle().take_while(|_| !state.lock().is_stopped) {
                let record = BaseRecord::<(), _, _>::with_opaque_to(TOPIC, Box::new(due));
                producer.send(record.partition(partition).payload(&RECORD)).map_err(|(e, _)| e)?;
                due += INTERVAL;
                thread::sleep(due.saturating_duration_since(Instant::now()));
            }
            Ok(producer.flush(Duration::from_secs(60))?)
        });
        Ok(Self { shared, thread })
    }

    /// Forgets the slowest write so far, which is that of the first connection.
    pub fn warmed_up(&self) {
        self.shared.lock().tally.slowest = Duration::ZERO;
    }

    pub fn finish(self) -> Result<Tally> {
        self.shared.lock().is_stopped = true;
        self.thread.join().map_err(|_| anyhow!("the writer panicked"))??;
        Ok(self.shared.lock().tally)
    }
}
