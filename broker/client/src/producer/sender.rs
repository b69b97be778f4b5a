//! The task that takes a producer's records to the leaders.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::{
    PartitionProduceData, ProduceRequest, ProduceResponse, TopicProduceData,
};
use klamm_wire::{ErrorCode, NodeId, ProducerId};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Progress;
use super::partitioner::Partitioner;
use super::queue::{BatchFormat, PartitionQueue, Queued};
use crate::cluster::{Cluster, Topics};
use crate::config::wire_millis;
use crate::error::{Answer, joined};
use crate::link::Link;
use crate::metadata::Metadata;
use crate::retry::Trouble;
use crate::routes::{Routes, sleep_until_any};
use crate::{Acks, Error, ProducerConfig, Result, TopicDescription, TopicPartition};

const RECORDS_PER_WAKE: usize = 4096;

pub(super) struct Sender {
    cluster: Cluster,
    config: ProducerConfig,
    format: BatchFormat,
    progress: Arc<Progress>,
    routes: Routes,
    topic: TopicDescription,
    partitioner: Partitioner,
    queues: BTreeMap<i32, PartitionQueue>,
    /// Why each partition's batch is still here, for when it expires.
    setbacks: BTreeMap<i32, Arc<Error>>,
    trouble: Trouble,
    exchanges: JoinSet<Exchange>,
}

/// A request that has run its course.
struct Exchange {
    broker: NodeId,
    link: Link,
    partitions: Vec<i32>,
    /// `None` is all that `Acks::None` gets.
    outcome: Result<Option<Answer<ProduceResponse>>>,
}

impl Sender {
    pub async fn open(
        cluster: Cluster,
        config: ProducerConfig,
        progress: Arc<Progress>,
    ) -> Result<Self> {
        let (metadata, topic) = find_topic(&cluster, &config.topic).await?;
        let identity = match config.acks {
            Acks::All => Some(new_identity(&cluster).await?),
            Acks::Leader | Acks::None => None,
        };
        Ok(Self {
            routes: Routes::new(cluster.clone(), vec![config.topic.clone()], metadata),
            format: BatchFormat { compression: config.compression, identity },
            partitioner: Partitioner::starting_at(rand::random()),
            queues: BTreeMap::new(),
            setbacks: BTreeMap::new(),
            trouble: Trouble::default(),
            exchanges: JoinSet::new(),
            cluster,
            config,
            progress,
            topic,
        })
    }

    /// Ends only with the failure that stops the producer.
    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Queued>) -> Error {
        let Err(error) = self.deliver(&mut inbox).await;
        self.progress.room.close();
        error
    }

    async fn deliver(&mut self, inbox: &mut mpsc::UnboundedReceiver<Queued>) -> Result<Infallible> {
        let mut arrived = Vec::new();
        loop {
            let now = Instant::now();
            self.check_expiry(now)?;
            self.dispatch(now)?;
            let moments =
                self.queues.values().flat_map(|queue| [queue.retry_at(), queue.expires()]);
            let wake = moments.flatten().filter(|moment| *moment > now).min();
            tokio::select! {
                count = inbox.recv_many(&mut arrived, RECORDS_PER_WAKE) => {
                    if count == 0 {
                        return Err(Error::Stopped);
                    }
                    for queued in arrived.drain(..) {
                        let partition = self.partitioner.choose(&queued.record, &self.topic)?;
                        self.queue(partition).push(queued);
                    }
                }
                Some(exchange) = self.exchanges.join_next() => self.conclude(joined(exchange)?)?,
                refreshed = self.routes.refresh() => match refreshed {
                    Ok(metadata) => self.adopt(metadata)?,
                    Err(error) if error.is_retriable() => self.trouble.report(&error),
                    Err(error) => return Err(error),
                },
                () = sleep_until_any(wake) => {}
            }
        }
    }

    fn check_expiry(&mut self, now: Instant) -> Result<()> {
        let is_expired = |queue: &PartitionQueue| queue.expires().is_some_and(|at| at <= now);
        let Some((&index, _)) = self.queues.iter().find(|(_, queue)| is_expired(queue)) else {
            return Ok(());
        };
        let setback = self.setbacks.remove(&index);
        self.setbacks.clear();
        let last = setback.and_then(Arc::into_inner).unwrap_or_else(|| {
            Error::Unavailable(format!("{} is taking records too slowly", self.name(index)))
        });
        Err(Error::DeadlineExceeded {
            deadline: self.config.delivery_timeout,
            last: Box::new(last),
        })
    }

    /// Sends each idle leader the next batch of each of its partitions.
    fn dispatch(&mut self, now: Instant) -> Result<()> {
        let mut by_leader = BTreeMap::<NodeId, Vec<PartitionProduceData>>::new();
        for (&index, queue) in self.queues.iter_mut().filter(|(_, queue)| queue.is_ready(now)) {
            let partition = TopicPartition::new(&self.topic.name, index);
            match self.routes.metadata.leader(&partition) {
                Some(leader) if self.routes.is_busy(leader) => {}
                Some(leader) => {
                    let records = Some(queue.send(self.format)?);
                    by_leader
                        .entry(leader)
                        .or_default()
                        .push(PartitionProduceData { index, records });
                }
                None => {
                    queue.failed(now);
                    let why = self.routes.metadata.why_no_leader(&partition);
                    self.trouble.report(&why);
                    self.setbacks.insert(index, Arc::new(why));
                    self.routes.mark_stale();
                }
            }
        }
        for (broker, batches) in by_leader {
            let mut link = self.routes.lend(broker).ok_or(Error::Stopped)?;
            let partitions = batches.iter().map(|batch| batch.index).collect();
            let request = self.request(batches);
            let deadline = self.cluster.request_deadline();
            self.exchanges.spawn(async move {
                let outcome = match request.acks {
                    0 => link.send(&request, deadline).await.map(|()| None),
                    _ => link.call(&request, deadline).await.map(Some),
                };
                Exchange { broker, link, partitions, outcome }
            });
        }
        Ok(())
    }

    fn request(&self, partition_data: Vec<PartitionProduceData>) -> ProduceRequest {
        let (name, topic_id) = (self.topic.name.clone(), self.topic.id);
        ProduceRequest {
            transactional_id: None,
            acks: match self.config.acks {
                Acks::None => 0,
                Acks::Leader => 1,
                Acks::All => -1,
            },
            // The broker gives up first, so that we hear why.
            timeout_ms: wire_millis(self.cluster.config().request_timeout / 10 * 9),
            topic_data: vec![TopicProduceData { name, topic_id, partition_data }],
        }
    }

    fn conclude(&mut self, exchange: Exchange) -> Result<()> {
        self.routes.give_back(exchange.broker, exchange.link);
        let answer = match exchange.outcome {
            Ok(answer) => answer,
            Err(error) => return self.retry_later(&exchange.partitions, error),
        };
        // Successes count even if another partition of the same answer stops the producer.
        let mut verdict = Ok(());
        for index in exchange.partitions {
            let result = answer.as_ref().map_or(Ok(()), |answer| self.result_for(index, answer));
            verdict = verdict.and(self.settle(index, result));
        }
        verdict
    }

    fn result_for(&self, index: i32, answer: &Answer<ProduceResponse>) -> Result<()> {
        let results = &answer.only(&answer.body.responses)?.partition_responses;
        let result = results.iter().find(|result| result.index == index);
        let result = result
            .ok_or_else(|| answer.unusable(format_args!("nothing about {}", self.name(index))))?;
        if result.error_code == ErrorCode::DUPLICATE_SEQUENCE_NUMBER {
            return Ok(());
        }
        let about_record = result
            .record_errors
            .first()
            .and_then(|error| error.batch_index_error_message.as_deref());
        answer.check(
            self.name(index),
            result.error_code,
            about_record.or(result.error_message.as_deref()),
        )
    }

    fn settle(&mut self, index: i32, result: Result<()>) -> Result<()> {
        let Err(error) = result else {
            let now = Instant::now();
            for due in self.queues.get(&index).into_iter().flat_map(PartitionQueue::due_times) {
                (self.progress.observe_latency)(now.saturating_duration_since(due));
            }
            let released = self.queue(index).acknowledged();
            self.setbacks.remove(&index);
            self.progress.acknowledged.fetch_add(released.records as u64, Ordering::Relaxed);
            self.progress.room.add_permits(released.bytes);
            return Ok(());
        };
        match error.code() {
            Some(ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE) => {
                if self.queue(index).shrink() { Ok(()) } else { Err(error) }
            }
            _ => self.retry_later(&[index], error),
        }
    }

    fn retry_later(&mut self, partitions: &[i32], error: Error) -> Result<()> {
        if !error.is_retriable() {
            return Err(error);
        }
        self.trouble.report(&error);
        let (now, error) = (Instant::now(), Arc::new(error));
        for &index in partitions {
            self.queue(index).failed(now);
            self.setbacks.insert(index, Arc::clone(&error));
        }
        self.routes.mark_stale();
        Ok(())
    }

    fn adopt(&mut self, metadata: Metadata) -> Result<()> {
        match metadata.topics.get(&self.topic.name) {
            Some(topic) if topic.id != self.topic.id => {
                let name = &topic.name;
                return Err(Error::Invalid(format!("topic {name} was deleted and created again")));
            }
            // A broker that is behind must not send keys back to their former partitions.
            Some(topic) if topic.partitions.len() >= self.topic.partitions.len() => {
                self.topic = topic.clone();
            }
            _ => {}
        }
        self.routes.metadata = metadata;
        Ok(())
    }

    fn queue(&mut self, index: i32) -> &mut PartitionQueue {
        self.queues.entry(index).or_insert_with(|| PartitionQueue::new(self.config.batch_bytes))
    }

    fn name(&self, index: i32) -> TopicPartition {
        TopicPartition::new(&self.topic.name, index)
    }
}

async fn find_topic(cluster: &Cluster, name: &str) -> Result<(Metadata, TopicDescription)> {
    let attempt = |deadline| async move {
        let metadata = cluster.metadata(Topics::CreatedIfMissing(name), deadline).await?;
        match metadata.topics.get(name).cloned() {
            Some(topic) => Ok((metadata, topic)),
            None => Err(Error::NoSuchTopic(name.to_owned())),
        }
    };
    cluster.retry(attempt).await
}

async fn new_identity(cluster: &Cluster) -> Result<(ProducerId, i16)> {
    let request = &InitProducerIdRequest {
        transactional_id: None,
        transaction_timeout_ms: i32::MAX,
        ..Default::default()
    };
    let attempt = |deadline| async move {
        let answer = cluster.call_any(request, deadline).await?;
        answer.check("a producer id", answer.body.error_code, None)?;
        Ok((answer.body.producer_id, answer.body.producer_epoch))
    };
    cluster.retry(attempt).await
}
