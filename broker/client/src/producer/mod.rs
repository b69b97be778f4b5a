//! Writes records to one topic.

mod partitioner;
mod queue;
mod sender;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use klamm_wire::batch::Compression;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::queue::Queued;
use self::sender::Sender;
use crate::cluster::Cluster;
use crate::error::joined;
use crate::retry::after;
use crate::{ClientConfig, Error, Result};

/// The most that a producer holds unacknowledged, and so also the largest record.
pub const PRODUCER_BUFFER_BYTES: u32 = 32 * 1024 * 1024;

/// What a record or a header costs beyond its bytes. It bounds the number of empty ones.
const OVERHEAD_BYTES: usize = 64;

/// Well under the brokers' default limit of 1 MiB.
const DEFAULT_BATCH_BYTES: usize = 512 * 1024;

/// Is told how long each acknowledged record took.
type LatencyObserver = Box<dyn Fn(Duration) + Send + Sync>;

/// Who must have a record before it counts as written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Acks {
    /// Nobody: it counts once it is sent, and may be lost.
    None,
    /// The leader. A retry may write it twice, and a failover may lose it.
    Leader,
    /// Every in-sync replica. Only here is the producer idempotent.
    #[default]
    All,
}

#[derive(Clone, Debug)]
pub struct ProducerConfig {
    pub topic: String,
    pub acks: Acks,
    pub compression: Compression,
    /// The most in one batch, before compression. A larger record goes alone.
    pub batch_bytes: usize,
    /// How long a record may stay unacknowledged before the producer fails.
    pub delivery_timeout: Duration,
}

impl ProducerConfig {
    pub fn new(topic: impl Into<String>) -> Self {
        Self {
            topic: topic.into(),
            acks: Acks::All,
            compression: Compression::None,
            batch_bytes: DEFAULT_BATCH_BYTES,
            delivery_timeout: Duration::from_secs(120),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProducerRecord {
    /// `None` goes by the key's hash, or spreads the records if there is no key.
    pub partition: Option<i32>,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(String, Option<Bytes>)>,
}

impl ProducerRecord {
    /// An upper bound on its encoded size.
    fn size(&self) -> usize {
        let length = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
        let headers =
            self.headers.iter().map(|(name, value)| OVERHEAD_BYTES + name.len() + length(value));
        OVERHEAD_BYTES + length(&self.key) + length(&self.value) + headers.sum::<usize>()
    }
}

/// What the producer and its sending task share.
struct Progress {
    /// One permit for each free byte of the buffer.
    room: Semaphore,
    acknowledged: AtomicU64,
    observe_latency: LatencyObserver,
}

/// Writes records to one topic, in order within each partition.
///
/// A record leaves as soon as its partition's leader has answered the request before it, so
/// batches grow with the load and a lone record does not wait. The first record that cannot be
/// written stops the producer, which leaves no gap in any partition. Dropping the producer
/// abandons what has not been [flushed](Self::flush).
pub struct Producer {
    records: mpsc::UnboundedSender<Queued>,
    progress: Arc<Progress>,
    task: Option<AbortOnDropHandle<Error>>,
    delivery_timeout: Duration,
}

impl Producer {
    /// Finds the topic, which the cluster may create, and takes a producer id if one is needed.
    pub async fn open(client: ClientConfig, config: ProducerConfig) -> Result<Self> {
        Self::open_timed(client, config, |_| ()).await
    }

    /// As [`open`](Self::open), and reports each record's time from being due to being
    /// acknowledged, before a flush can see it. Nothing is sent while `observe_latency` runs.
    pub async fn open_timed(
        client: ClientConfig,
        config: ProducerConfig,
        observe_latency: impl Fn(Duration) + Send + Sync + 'static,
    ) -> Result<Self> {
        let progress = Arc::new(Progress {
            room: Semaphore::new(PRODUCER_BUFFER_BYTES as usize),
            acknowledged: AtomicU64::new(0),
            observe_latency: Box::new(observe_latency),
        });
        let delivery_timeout = config.delivery_timeout;
        let sender = Sender::open(Cluster::new(client), config, Arc::clone(&progress)).await?;
        // `Progress::room` bounds this channel.
        let (records, inbox) = mpsc::unbounded_channel();
        let task = Some(AbortOnDropHandle::new(tokio::spawn(sender.run(inbox))));
        Ok(Self { records, progress, task, delivery_timeout })
    }

    /// Queues a record, and waits only if the buffer is full.
    pub async fn send(&mut self, record: ProducerRecord) -> Result<()> {
        self.send_due(record, Instant::now()).await
    }

    /// As [`send`](Self::send), for a record whose latency counts from `due`.
    pub async fn send_due(&mut self, record: ProducerRecord, due: Instant) -> Result<()> {
        let size = record.size();
        let permits = u32::try_from(size).ok().filter(|size| *size <= PRODUCER_BUFFER_BYTES);
        let permits = permits.ok_or_else(|| {
            Error::Invalid(format!(
                "a record of {size} bytes is over the limit of {PRODUCER_BUFFER_BYTES}"
            ))
        })?;
        if self.progress.room.acquire_many(permits).await.map(|room| room.forget()).is_ok() {
            let expires = after(self.delivery_timeout);
            if self.records.send(Queued { record, timestamp: now_millis(), due, expires }).is_ok() {
                return Ok(());
            }
        }
        Err(self.failed().await)
    }

    /// Waits until every record so far is acknowledged.
    pub async fn flush(&mut self) -> Result<()> {
        if self.progress.room.acquire_many(PRODUCER_BUFFER_BYTES).await.is_ok() {
            return Ok(());
        }
        Err(self.failed().await)
    }

    /// Waits until the producer fails, which it may never do. Safe to cancel.
    pub async fn failed(&mut self) -> Error {
        let Some(task) = &mut self.task else { return Error::Stopped };
        let outcome = task.await;
        self.task = None;
        joined(outcome).unwrap_or_else(|stopped| stopped)
    }

    pub fn acknowledged(&self) -> u64 {
        self.progress.acknowledged.load(Ordering::Relaxed)
    }
}

fn now_millis() -> i64 {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    i64::try_from(since_epoch.as_millis()).unwrap_or(i64::MAX)
}
