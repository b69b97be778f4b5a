//! Offsets in partitions' logs.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use klamm_wire::NodeId;
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsResponse, ListOffsetsTopic,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::cluster::Topics;
use crate::error::Answer;
use crate::metadata::{Metadata, by_topic};
use crate::{Address, Admin, Error, Result, TopicPartition};

/// Which offset of a partition to look up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetQuery {
    /// The start of the log.
    Earliest,
    /// The high watermark: one past the last record that consumers can read.
    Latest,
    /// The first record at or after this time, in milliseconds since the epoch.
    Timestamp(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListedOffset {
    pub offset: i64,
    /// The record's timestamp, for a query by time.
    pub timestamp: Option<i64>,
}

/// The offsets at which a group can stand in one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogSpan {
    pub start: i64,
    /// The high watermark.
    pub end: i64,
    /// The first record at or after the time that was asked about, and otherwise `end`.
    pub at_time: i64,
}

/// `None` is a leader's answer that no record is that recent.
type Answered = BTreeMap<TopicPartition, Option<ListedOffset>>;

impl Admin {
    /// Looks up an offset in each partition, with one request to each leader. A query by time
    /// leaves out the partitions that have no record that recent.
    pub async fn list_offsets(
        &self,
        partitions: &[TopicPartition],
        query: OffsetQuery,
    ) -> Result<BTreeMap<TopicPartition, ListedOffset>> {
        let answered = &Mutex::new(Answered::new());
        let attempt = |deadline| async move {
            let open: Vec<_> = {
                let answered = answered.lock();
                partitions.iter().filter(|partition| !answered.contains_key(partition)).collect()
            };
            self.ask_leaders(&open, query, answered, deadline).await
        };
        self.cluster.retry(attempt).await?;
        let answered = std::mem::take(&mut *answered.lock());
        Ok(answered
            .into_iter()
            .filter_map(|(partition, found)| Some((partition, found?)))
            .collect())
    }

    /// The span of each partition's log, and where `unix_ms` falls in it.
    pub async fn log_spans(
        &self,
        partitions: &[TopicPartition],
        unix_ms: Option<i64>,
    ) -> Result<BTreeMap<TopicPartition, LogSpan>> {
        // The ends come before the search, so that a record written between the two is not skipped.
        let starts = self.list_offsets(partitions, OffsetQuery::Earliest).await?;
        let ends = self.list_offsets(partitions, OffsetQuery::Latest).await?;
        let found = match unix_ms {
            Some(time) => self.list_offsets(partitions, OffsetQuery::Timestamp(time)).await?,
            None => BTreeMap::new(),
        };
        let span = |partition: &TopicPartition| {
            let (start, end) = (starts.get(partition).zip(ends.get(partition)))
                .map(|(start, end)| (start.offset, end.offset))
                .ok_or_else(|| {
                    Error::Unavailable(format!("the leader of {partition} gave no offset"))
                })?;
            let at_time = found.get(partition).map_or(end, |record| record.offset.min(end));
            Ok((partition.clone(), LogSpan { start, end, at_time }))
        };
        partitions.iter().map(span).collect()
    }

    /// Succeeds once every one of `partitions` is in `answered`.
    async fn ask_leaders(
        &self,
        partitions: &[&TopicPartition],
        query: OffsetQuery,
        answered: &Mutex<Answered>,
        deadline: Instant,
    ) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let topics: BTreeSet<_> =
            partitions.iter().map(|partition| partition.topic.clone()).collect();
        let metadata =
            self.cluster.metadata(Topics::Named(&Vec::from_iter(topics)), deadline).await?;

        let mut failures = Vec::new();
        let mut by_leader = BTreeMap::<&Address, BTreeSet<&TopicPartition>>::new();
        for &partition in partitions {
            match metadata.leader(partition).and_then(|leader| metadata.brokers.get(&leader)) {
                Some(leader) => by_leader.entry(leader).or_default().extend([partition]),
                None => failures.push(metadata.why_no_leader(partition)),
            }
        }
        let mut calls = Vec::new();
        for (leader, led) in &by_leader {
            let request = list_offsets_request(&metadata, led.iter().copied(), query);
            calls.push(async move { self.cluster.call(leader, &request, deadline).await });
        }
        let outcomes = join_all(calls).await;
        for (outcome, led) in outcomes.into_iter().zip(by_leader.values()) {
            match outcome {
                Ok(answer) => failures.extend(record(&answer, led, &mut answered.lock())),
                Err(error) => failures.push(error),
            }
        }
        // An error that will not pass goes first, to end the retries.
        failures.into_iter().min_by_key(Error::is_retriable).map_or(Ok(()), Err)
    }
}

pub(crate) fn list_offsets_request<'a>(
    metadata: &Metadata,
    partitions: impl IntoIterator<Item = &'a TopicPartition>,
    query: OffsetQuery,
) -> ListOffsetsRequest {
    let timestamp = match query {
        OffsetQuery::Earliest => -2,
        OffsetQuery::Latest => -1,
        // Negative timestamps have meanings of their own.
        OffsetQuery::Timestamp(millis) => millis.max(0),
    };
    let entries = partitions.into_iter().map(|partition| {
        let entry = ListOffsetsPartition {
            partition_index: partition.partition,
            current_leader_epoch: metadata.leader_epoch(partition),
            timestamp,
        };
        (partition, entry)
    });
    let topics = by_topic(entries).into_iter();
    ListOffsetsRequest {
        replica_id: NodeId::NONE,
        topics: topics.map(|(name, partitions)| ListOffsetsTopic { name, partitions }).collect(),
        ..Default::default()
    }
}

/// Notes what a leader answered, and returns an error for each partition that it did not.
fn record(
    answer: &Answer<ListOffsetsResponse>,
    asked: &BTreeSet<&TopicPartition>,
    answered: &mut Answered,
) -> Vec<Error> {
    let mut failures = Vec::new();
    let mut unmentioned: BTreeSet<_> = asked.iter().copied().cloned().collect();
    for topic in &answer.body.topics {
        for result in &topic.partitions {
            let partition = TopicPartition::new(&topic.name, result.partition_index);
            if !unmentioned.remove(&partition) {
                continue;
            }
            if let Err(error) = answer.check(&partition, result.error_code, None) {
                failures.push(error);
                continue;
            }
            let timestamp = Some(result.timestamp).filter(|timestamp| *timestamp >= 0);
            let found = ListedOffset { offset: result.offset, timestamp };
            answered.insert(partition, Some(found).filter(|found| found.offset >= 0));
        }
    }
    let missing = |partition| answer.unusable(format_args!("no offset for {partition}"));
    failures.extend(unmentioned.into_iter().map(missing));
    failures
}
