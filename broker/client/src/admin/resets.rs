//! Resets of a group's offsets that run once for each id. Only Klamm serves these.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::messages::resets::{
    DescribeResetsRequest, DescribedReset, ResetOffsetsRequest, WantedOffset, WantedTopic,
};

use crate::metadata::by_topic;
use crate::{Admin, Error, LogSpan, Result, TopicPartition};

type Offsets = BTreeMap<TopicPartition, i64>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResetTarget {
    Earliest,
    Latest,
    /// The first record at or after this time, in milliseconds since the epoch, or else the end.
    Time(i64),
    Offsets(BTreeMap<TopicPartition, i64>),
}

/// What the coordinator keeps of a reset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResetRecord {
    pub id: String,
    /// Since the epoch, by the coordinator's clock.
    pub time_ms: i64,
    /// Only a group's newest resets keep theirs.
    pub offsets: Option<BTreeMap<TopicPartition, OffsetChange>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffsetChange {
    pub previous: Option<i64>,
    pub new: i64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResetOutcome {
    pub record: ResetRecord,
    /// The id was used before, if only by an attempt of this call whose answer was lost.
    pub is_repeat: bool,
}

impl Admin {
    /// Changes nothing. `None` if the group has not used the id.
    pub async fn find_reset(&self, group: &str, id: &str) -> Result<Option<ResetRecord>> {
        Ok(self.describe_resets(group, Some(id)).await?.pop())
    }

    /// The offsets that `target` stands for now, in every partition of `topics`, or in just those
    /// that [`ResetTarget::Offsets`] gives. Changes nothing.
    ///
    /// A given offset must be in the log. But where it undoes one of the group's resets, and its
    /// record has been deleted since, the start of the log takes its place.
    pub async fn plan_reset(
        &self,
        group: &str,
        topics: &[String],
        target: &ResetTarget,
    ) -> Result<BTreeMap<TopicPartition, i64>> {
        let (time, pick): (_, fn(LogSpan) -> i64) = match target {
            ResetTarget::Earliest => (None, |span| span.start),
            ResetTarget::Latest => (None, |span| span.end),
            ResetTarget::Time(time) => (Some(*time), |span| span.at_time),
            ResetTarget::Offsets(given) => return self.fit_offsets(group, given).await,
        };
        let partitions = self.partitions_to_reset(topics.iter().collect()).await?;
        let spans = self.log_spans(&Vec::from_iter(partitions), time).await?;
        Ok(spans.into_iter().map(|(partition, span)| (partition, pick(span))).collect())
    }

    /// Commits `offsets` and records the id, both or neither, and creates the group if need be.
    /// Fails with `NON_EMPTY_GROUP` while it has members. An id that the group has used changes
    /// nothing, and returns its record in any case.
    pub async fn reset_offsets(
        &self,
        group: &str,
        id: &str,
        offsets: &BTreeMap<TopicPartition, i64>,
    ) -> Result<ResetOutcome> {
        let entries =
            offsets.iter().map(|(it, &offset)| (it, WantedOffset { index: it.partition, offset }));
        let topics = by_topic(entries)
            .into_iter()
            .map(|(name, partitions)| WantedTopic { name, partitions });
        let request = &ResetOffsetsRequest {
            group_id: group.to_owned(),
            reset_id: id.to_owned(),
            topics: topics.collect(),
        };
        let attempt = |deadline| async move {
            let answer = self.call_coordinator(group, request, deadline).await?;
            let body = &answer.body;
            answer.check(
                format!("group {group}"),
                body.error_code,
                body.error_message.as_deref(),
            )?;
            Ok(ResetOutcome {
                record: ResetRecord::from_wire(&body.reset),
                is_repeat: body.is_repeat,
            })
        };
        self.cluster.retry(attempt).await
    }

    /// With no `id`, those that still have their offsets.
    async fn describe_resets(&self, group: &str, id: Option<&str>) -> Result<Vec<ResetRecord>> {
        let request =
            &DescribeResetsRequest { group_id: group.to_owned(), reset_id: id.map(str::to_owned) };
        let attempt = |deadline| async move {
            let answer = self.call_coordinator(group, request, deadline).await?;
            let body = &answer.body;
            answer.check(
                format!("group {group}"),
                body.error_code,
                body.error_message.as_deref(),
            )?;
            Ok(body.resets.iter().map(ResetRecord::from_wire).collect())
        };
        self.cluster.retry(attempt).await
    }

    async fn partitions_to_reset(
        &self,
        topics: BTreeSet<&String>,
    ) -> Result<BTreeSet<TopicPartition>> {
        if topics.is_empty() {
            return Err(Error::Invalid("the reset names no topic".to_owned()));
        }
        let names: Vec<_> = topics.into_iter().cloned().collect();
        let found = self.describe_topics(&names).await?;
        match names.into_iter().find(|name| found.iter().all(|topic| topic.name != *name)) {
            Some(missing) => Err(Error::NoSuchTopic(missing)),
            None => Ok(found.iter().flat_map(|topic| topic.topic_partitions()).collect()),
        }
    }

    async fn fit_offsets(&self, group: &str, given: &Offsets) -> Result<Offsets> {
        let known = self.partitions_to_reset(given.keys().map(|it| &it.topic).collect()).await?;
        if let Some(unknown) = given.keys().find(|partition| !known.contains(partition)) {
            return Err(Error::Invalid(format!("{unknown} does not exist")));
        }
        let spans = self.log_spans(&Vec::from_iter(given.keys().cloned()), None).await?;
        let earlier = self.describe_resets(group, None).await?;
        let fit = |((partition, LogSpan { start, end, .. }), &offset): (
            (TopicPartition, _),
            &i64,
        )| {
            let is_undo = || earlier.iter().any(|it| it.previous(&partition) == Some(offset));
            if offset > end || (offset < start && !is_undo()) {
                return Err(Error::Invalid(format!(
                    "offset {offset} is outside {partition}, whose log runs from {start} to {end}"
                )));
            }
            Ok((partition, offset.max(start)))
        };
        spans.into_iter().zip(given.values()).map(fit).collect()
    }
}

impl ResetRecord {
    fn from_wire(reset: &DescribedReset) -> Self {
        let mut offsets = BTreeMap::new();
        for topic in &reset.topics {
            for changed in &topic.partitions {
                let previous = Some(changed.previous_offset).filter(|offset| *offset >= 0);
                let change = OffsetChange { previous, new: changed.new_offset };
                offsets.insert(TopicPartition::new(&topic.name, changed.index), change);
            }
        }
        let offsets = Some(offsets).filter(|offsets| !offsets.is_empty());
        Self { id: reset.reset_id.clone(), time_ms: reset.timestamp, offsets }
    }

    fn previous(&self, partition: &TopicPartition) -> Option<i64> {
        self.offsets.as_ref()?.get(partition)?.previous
    }
}
