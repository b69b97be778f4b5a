//! The task that fetches a fixed set of partitions.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchResponse, FetchTopic};
use klamm_wire::messages::list_offsets::ListOffsetsResponse;
use klamm_wire::{ErrorCode, NodeId, TopicId};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::chunk::Chunk;
use super::cursor::Cursor;
use super::ledger::{Offsets, Tenure};
use crate::admin::list_offsets_request;
use crate::cluster::Cluster;
use crate::config::wire_millis;
use crate::error::{Answer, joined};
use crate::link::Link;
use crate::metadata::{Metadata, known_node};
use crate::retry::Trouble;
use crate::routes::{Routes, sleep_until_any};
use crate::{Error, OffsetQuery, OffsetReset, ReadConfig, Result, TopicPartition};

const MAX_WAIT: Duration = Duration::from_millis(500);
const PARTITION_BYTES: i32 = 1024 * 1024;
const RESPONSE_BYTES: i32 = 16 * 1024 * 1024;

/// Keeps one request in flight to each broker, so that a slow one holds up no other.
pub(super) struct Fetcher {
    cluster: Cluster,
    config: ReadConfig,
    routes: Routes,
    cursors: BTreeMap<TopicPartition, Cursor>,
    served: u64,
    exchanges: JoinSet<Exchange>,
    trouble: Trouble,
    tenure: Tenure,
    outbox: mpsc::Sender<(Tenure, Chunk)>,
}

/// A partition as it stood when it was asked about.
struct Asked {
    partition: TopicPartition,
    topic_id: TopicId,
    position: Option<i64>,
    of_leader: bool,
}

/// A request that has run its course.
struct Exchange {
    broker: NodeId,
    link: Link,
    asked: Vec<Asked>,
    outcome: Result<Reply>,
}

enum Reply {
    Offsets(Answer<ListOffsetsResponse>),
    Records(Answer<FetchResponse>),
}

/// What a reply says about one partition.
enum Finding {
    ResetTo(i64),
    ReadFrom(NodeId),
    Batches(Bytes),
}

impl Fetcher {
    /// A partition that is not in `positions` starts where the reset policy says.
    pub fn new(
        cluster: Cluster,
        config: ReadConfig,
        partitions: &[TopicPartition],
        positions: &Offsets,
        tenure: Tenure,
        outbox: mpsc::Sender<(Tenure, Chunk)>,
    ) -> Self {
        let topics: BTreeSet<_> =
            partitions.iter().map(|partition| partition.topic.clone()).collect();
        let cursor = |partition: &TopicPartition| {
            (partition.clone(), Cursor::at(positions.get(partition).copied()))
        };
        Self {
            routes: Routes::new(cluster.clone(), Vec::from_iter(topics), Metadata::default()),
            cursors: partitions.iter().map(cursor).collect(),
            served: 0,
            exchanges: JoinSet::new(),
            trouble: Trouble::default(),
            cluster,
            config,
            tenure,
            outbox,
        }
    }

    /// Ends only with a failure that retrying cannot mend.
    pub async fn run(mut self) -> Error {
        let Err(error) = self.fetch().await;
        error
    }

    async fn fetch(&mut self) -> Result<Infallible> {
        loop {
            let now = Instant::now();
            self.dispatch(now)?;
            let wake =
                self.cursors.values().filter_map(Cursor::retry_at).filter(|at| *at > now).min();
            tokio::select! {
                Some(exchange) = self.exchanges.join_next() => self.conclude(joined(exchange)?).await?,
                refreshed = self.routes.refresh() => match refreshed {
                    Ok(metadata) => self.routes.metadata = metadata,
                    Err(error) if error.is_retriable() => self.trouble.report(&error),
                    Err(error) => return Err(error),
                },
                () = sleep_until_any(wake) => {}
            }
        }
    }

    fn dispatch(&mut self, now: Instant) -> Result<()> {
        for (broker, mut asked) in self.plan(now) {
            let mut link = self.routes.lend(broker).ok_or(Error::Stopped)?;
            let deadline = self.cluster.request_deadline() + MAX_WAIT;
            // Resets take a turn of their own. They are rare and are answered at once.
            let resets = asked.iter().any(|asked| asked.position.is_none());
            asked.retain(|asked| asked.position.is_none() == resets);
            asked.iter().for_each(|asked| self.cursor(&asked.partition).sent());
            if resets {
                let partitions = asked.iter().map(|asked| &asked.partition);
                let request =
                    list_offsets_request(&self.routes.metadata, partitions, self.reset_query());
                self.exchanges.spawn(async move {
                    let outcome = link.call(&request, deadline).await.map(Reply::Offsets);
                    Exchange { broker, link, asked, outcome }
                });
            } else {
                let request = self.fetch_request(&asked);
                self.exchanges.spawn(async move {
                    let outcome = link.call(&request, deadline).await.map(Reply::Records);
                    Exchange { broker, link, asked, outcome }
                });
            }
        }
        Ok(())
    }

    /// The partitions that each idle broker could be asked about now. Those that have waited
    /// longest come first, since a full response leaves out the last.
    fn plan(&mut self, now: Instant) -> BTreeMap<NodeId, Vec<Asked>> {
        let mut ready: Vec<_> =
            self.cursors.iter_mut().filter(|(_, cursor)| cursor.is_ready(now)).collect();
        ready.sort_by_key(|(_, cursor)| cursor.served);
        let mut plan = BTreeMap::<NodeId, Vec<Asked>>::new();
        for (partition, cursor) in ready {
            let metadata = &self.routes.metadata;
            let (Some(topic), Some(leader)) =
                (metadata.topics.get(&partition.topic), metadata.leader(partition))
            else {
                // With no brokers there has been no metadata yet, and nothing is known to be wrong.
                if !metadata.brokers.is_empty() {
                    self.trouble.report(&metadata.why_no_leader(partition));
                }
                self.routes.mark_stale();
                continue;
            };
            cursor.follow_topic(topic.id);
            let broker = cursor.replica(now).unwrap_or(leader);
            if !metadata.brokers.contains_key(&broker) {
                cursor.failed(now);
                self.routes.mark_stale();
            } else if !self.routes.is_busy(broker) {
                plan.entry(broker).or_default().push(Asked {
                    partition: partition.clone(),
                    topic_id: topic.id,
                    position: cursor.position,
                    of_leader: broker == leader,
                });
            }
        }
        plan
    }

    fn reset_query(&self) -> OffsetQuery {
        match self.config.reset {
            OffsetReset::Earliest => OffsetQuery::Earliest,
            OffsetReset::Latest => OffsetQuery::Latest,
        }
    }

    fn fetch_request(&self, asked: &[Asked]) -> FetchRequest {
        let mut topics: Vec<FetchTopic> = Vec::new();
        for asked in asked {
            let entry = FetchPartition {
                partition: asked.partition.partition,
                current_leader_epoch: self.routes.metadata.leader_epoch(&asked.partition),
                fetch_offset: asked.position.unwrap_or_default(),
                partition_max_bytes: PARTITION_BYTES,
                ..Default::default()
            };
            match topics.iter_mut().find(|topic| topic.topic_id == asked.topic_id) {
                Some(topic) => topic.partitions.push(entry),
                None => topics.push(FetchTopic {
                    topic_id: asked.topic_id,
                    partitions: vec![entry],
                    ..Default::default()
                }),
            }
        }
        FetchRequest {
            max_wait_ms: wire_millis(MAX_WAIT),
            min_bytes: 1,
            max_bytes: RESPONSE_BYTES,
            topics,
            rack_id: self.config.rack.clone().unwrap_or_default(),
            ..Default::default()
        }
    }

    async fn conclude(&mut self, exchange: Exchange) -> Result<()> {
        let Exchange { broker, link, asked, outcome } = exchange;
        let from = link.address().clone();
        self.routes.give_back(broker, link);
        let reply = match outcome {
            Ok(reply) => reply,
            Err(error) => return self.retry_later(&asked, error),
        };
        for asked in &asked {
            let partition = &asked.partition;
            match reply.finding(asked) {
                Ok(Finding::ResetTo(offset)) => {
                    self.cursor(partition).succeeded();
                    self.hand_over(Chunk::empty(partition, offset)).await?;
                }
                Ok(Finding::ReadFrom(replica)) if replica != broker => {
                    self.cursor(partition).redirected(replica, Instant::now());
                }
                Ok(Finding::ReadFrom(_)) => self.cursor(partition).failed(Instant::now()),
                Ok(Finding::Batches(mut batches)) => {
                    self.cursor(partition).succeeded();
                    let mut position = asked.position.unwrap_or_default();
                    while let Some(chunk) =
                        Chunk::take(partition, position, &mut batches).map_err(|error| {
                            let problem =
                                format!("the batch at offset {position} of {partition}: {error}");
                            Error::BadAnswer { address: from.clone(), problem }
                        })?
                    {
                        position = chunk.next_offset;
                        self.hand_over(chunk).await?;
                    }
                }
                Err(error) if error.code() == Some(ErrorCode::OFFSET_OUT_OF_RANGE) => {
                    if let Some(position) = asked.position.filter(|_| asked.of_leader) {
                        tracing::warn!(
                            "offset {position} is not in {partition}, so the position is reset"
                        );
                    }
                    self.cursor(partition).out_of_range(asked.of_leader, Instant::now());
                }
                Err(error) => self.retry_later(std::slice::from_ref(asked), error)?,
            }
        }
        Ok(())
    }

    /// Waits for as long as the caller is busy, which stops further fetching.
    async fn hand_over(&mut self, chunk: Chunk) -> Result<()> {
        self.served += 1;
        let served = self.served;
        let cursor = self.cursor(&chunk.partition);
        cursor.position = Some(chunk.next_offset);
        cursor.served = served;
        self.outbox.send((self.tenure, chunk)).await.map_err(|_| Error::Stopped)
    }

    fn retry_later(&mut self, asked: &[Asked], error: Error) -> Result<()> {
        if !error.is_retriable() {
            return Err(error);
        }
        self.trouble.report(&error);
        let now = Instant::now();
        asked.iter().for_each(|asked| self.cursor(&asked.partition).failed(now));
        self.routes.mark_stale();
        Ok(())
    }

    fn cursor(&mut self, partition: &TopicPartition) -> &mut Cursor {
        self.cursors.entry(partition.clone()).or_default()
    }
}

impl Reply {
    fn finding(&self, asked: &Asked) -> Result<Finding> {
        let partition = &asked.partition;
        match self {
            Self::Offsets(answer) => {
                let topics =
                    answer.body.topics.iter().filter(|topic| topic.name == partition.topic);
                let mut results = topics.flat_map(|topic| &topic.partitions);
                let result = results.find(|result| result.partition_index == partition.partition);
                let result = result
                    .ok_or_else(|| answer.unusable(format_args!("nothing about {partition}")))?;
                answer.check(partition, result.error_code, None)?;
                if result.offset < 0 {
                    return Err(answer.unusable(format_args!("no offset for {partition}")));
                }
                Ok(Finding::ResetTo(result.offset))
            }
            Self::Records(answer) => {
                answer.check("a fetch", answer.body.error_code, None)?;
                let topics =
                    answer.body.responses.iter().filter(|topic| topic.topic_id == asked.topic_id);
                let mut results = topics.flat_map(|topic| &topic.partitions);
                // A broker that throttles a fetch answers it with no partitions.
                let Some(result) =
                    results.find(|result| result.partition_index == partition.partition)
                else {
                    return Ok(Finding::Batches(Bytes::new()));
                };
                answer.check(partition, result.error_code, None)?;
                Ok(match known_node(result.preferred_read_replica) {
                    Some(replica) => Finding::ReadFrom(replica),
                    None => Finding::Batches(result.records.clone().unwrap_or_default()),
                })
            }
        }
    }
}
