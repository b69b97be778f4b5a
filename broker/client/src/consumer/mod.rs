//! Reads records, alone or as a member of a classic group.

mod assignor;
mod chunk;
mod cursor;
mod fetcher;
mod ledger;
mod member;
mod session;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::chunk::Chunk;
pub use self::chunk::ConsumerRecord;
use self::fetcher::Fetcher;
use self::ledger::{Ledger, Tenure};
use self::member::Member;
use crate::cluster::{Cluster, Topics};
use crate::error::joined;
use crate::{ClientConfig, Error, Result, TopicPartition};

/// Where to read from when there is no committed offset, or it is no longer in the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OffsetReset {
    Earliest,
    #[default]
    Latest,
}

#[derive(Clone, Debug, Default)]
pub struct ReadConfig {
    pub reset: OffsetReset,
    /// Lets a leader send this consumer to a replica in the same rack (KIP-392).
    pub rack: Option<String>,
}

#[derive(Clone, Debug)]
pub struct GroupConfig {
    pub group_id: String,
    pub topics: Vec<String>,
    /// Makes the member static: it keeps its partitions over a restart (KIP-345).
    pub instance_id: Option<String>,
    /// How long the group waits for a silent member.
    pub session_timeout: Duration,
    /// How long a rebalance waits for this member to finish with a delivery.
    pub rebalance_timeout: Duration,
}

impl GroupConfig {
    /// With the Java client's timeouts.
    pub fn new(group_id: impl Into<String>, topics: Vec<String>) -> Self {
        Self {
            group_id: group_id.into(),
            topics,
            instance_id: None,
            session_timeout: Duration::from_secs(45),
            rebalance_timeout: Duration::from_secs(300),
        }
    }
}

/// Reads records in order within each partition, whether or not their transaction has committed.
///
/// Fetches, heartbeats and commits run in the background, so a slow caller stays in its group. Once
/// it has started, it outlasts any outage. Dropping it without [`close`](Self::close) is a crash
/// as far as the group can tell.
pub struct Consumer {
    chunks: mpsc::Receiver<(Tenure, Chunk)>,
    ledger: watch::Sender<Ledger>,
    stop: CancellationToken,
    task: Option<AbortOnDropHandle<Result<()>>>,
}

impl Consumer {
    /// Joins a group. Its topics need not exist yet. Fails if the cluster cannot be reached.
    pub async fn join(client: ClientConfig, read: ReadConfig, group: GroupConfig) -> Result<Self> {
        let cluster = Cluster::new(client);
        cluster.retry(|deadline| cluster.metadata(Topics::Named(&[]), deadline)).await?;

        let (outbox, chunks) = mpsc::channel(1);
        let (ledger, stop) = (watch::Sender::new(Ledger::default()), CancellationToken::new());
        let member = Member::new(cluster, read, group, ledger.clone(), outbox);
        let task = Some(AbortOnDropHandle::new(tokio::spawn(member.run(stop.clone()))));
        Ok(Self { chunks, ledger, stop, task })
    }

    /// Reads the given partitions with no group. Nothing is committed.
    pub async fn assign(
        client: ClientConfig,
        read: ReadConfig,
        partitions: &[TopicPartition],
    ) -> Result<Self> {
        Self::assign_at(client, read, partitions, &BTreeMap::new()).await
    }

    /// As [`assign`](Self::assign), but a partition in `positions` starts at its offset there.
    pub async fn assign_at(
        client: ClientConfig,
        read: ReadConfig,
        partitions: &[TopicPartition],
        positions: &BTreeMap<TopicPartition, i64>,
    ) -> Result<Self> {
        let cluster = Cluster::new(client);
        let topics: BTreeSet<_> =
            partitions.iter().map(|partition| partition.topic.clone()).collect();
        let topics = Vec::from_iter(topics);
        let metadata =
            cluster.retry(|deadline| cluster.metadata(Topics::Named(&topics), deadline)).await?;
        if let Some(missing) =
            partitions.iter().find(|partition| metadata.partition(partition).is_none())
        {
            return Err(metadata.why_no_leader(missing));
        }

        let (outbox, chunks) = mpsc::channel(1);
        let (mut ledger, stop) = (Ledger::default(), CancellationToken::new());
        let fetcher = Fetcher::new(cluster, read, partitions, positions, ledger.open(), outbox);
        let work = stop.clone().run_until_cancelled_owned(fetcher.run());
        let task = tokio::spawn(async { work.await.map_or(Ok(()), Err) });
        let task = Some(AbortOnDropHandle::new(task));
        Ok(Self { chunks, ledger: watch::Sender::new(ledger), stop, task })
    }

    /// Waits for records. Safe to cancel. After an error the consumer has stopped.
    pub async fn receive(&mut self) -> Result<Delivery<'_>> {
        loop {
            let chunk = self.next_chunk().await?;
            if !chunk.records.is_empty() {
                return Ok(self.deliver(chunk));
            }
            // Only the position moved: past a transaction's marker, or by a reset.
            self.deliver(chunk).mark_processed(0);
        }
    }

    /// As [`receive`](Self::receive), but also delivers no records when only a position has moved.
    /// That is how to notice the end of a log whose last entry is a transaction's marker.
    pub async fn receive_or_advance(&mut self) -> Result<Delivery<'_>> {
        let chunk = self.next_chunk().await?;
        Ok(self.deliver(chunk))
    }

    fn deliver(&self, chunk: Chunk) -> Delivery<'_> {
        Delivery { ledger: &self.ledger, chunk, processed: 0 }
    }

    /// The chunk counts as handed out, so it must become a [`Delivery`].
    async fn next_chunk(&mut self) -> Result<Chunk> {
        while let Some((tenure, chunk)) = self.chunks.recv().await {
            if self.ledger.send_if_modified(|ledger| ledger.hand_out(tenure)) {
                return Ok(chunk);
            }
        }
        finish(&mut self.task).await?;
        Err(Error::Stopped)
    }

    /// Commits what was marked, and leaves the group unless the member is static. Fails if that
    /// commit does, since those records will then be delivered again.
    pub async fn close(mut self) -> Result<()> {
        self.stop.cancel();
        finish(&mut self.task).await
    }
}

async fn finish(task: &mut Option<AbortOnDropHandle<Result<()>>>) -> Result<()> {
    let Some(running) = task else { return Ok(()) };
    let outcome = running.await;
    *task = None;
    joined(outcome)?
}

/// Consecutive records of one partition. A rebalance waits until it is dropped.
///
/// Only records that are marked get committed, and none after a record that was left unmarked.
pub struct Delivery<'a> {
    ledger: &'a watch::Sender<Ledger>,
    chunk: Chunk,
    processed: usize,
}

impl Delivery<'_> {
    pub fn partition(&self) -> &TopicPartition {
        &self.chunk.partition
    }

    pub fn records(&self) -> &[ConsumerRecord] {
        &self.chunk.records
    }

    /// Where reading goes on in this partition.
    pub fn next_offset(&self) -> i64 {
        self.chunk.next_offset
    }

    /// Says that the next `count` records are dealt with for good.
    pub fn mark_processed(&mut self, count: usize) {
        self.processed = self.processed.saturating_add(count);
        let unprocessed = self.chunk.records.get(self.processed);
        let position = unprocessed.map_or(self.chunk.next_offset, |record| record.offset);
        self.ledger.send_modify(|ledger| ledger.advance(&self.chunk.partition, position));
    }
}

impl Drop for Delivery<'_> {
    fn drop(&mut self) {
        let is_whole = self.processed >= self.chunk.records.len();
        self.ledger.send_modify(|ledger| ledger.take_back(&self.chunk.partition, is_whole));
    }
}
