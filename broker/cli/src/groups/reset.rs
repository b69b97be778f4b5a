//! `klamm groups reset-offsets`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use clap::{ArgGroup, value_parser};
use jiff::Timestamp;
use klamm_client::{Admin, LogSpan, ResetRecord, TopicPartition};
use klamm_wire::ErrorCode;

use super::{Name, Selection, reports};
use crate::advice::{Advised, STOP_THE_MEMBERS};
use crate::arguments::duration;
use crate::output::Report;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("scope").required(true)))]
pub struct Reset {
    #[command(flatten)]
    group: Name,
    /// A topic, or some of its partitions; may be repeated
    #[arg(long, short, group = "scope", value_name = "NAME[:0,1,...]")]
    topic: Vec<Selection>,
    /// Every partition that the group has an offset in
    #[arg(long, group = "scope")]
    all_topics: bool,
    #[command(flatten)]
    target: Target,
    /// Run only if the group has had no reset with this id, and record it
    #[arg(long)]
    id: Option<String>,
    /// Make the change. Without this it is only shown
    #[arg(long)]
    execute: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// To the oldest record
    #[arg(long)]
    to_earliest: bool,
    /// To the end, past all that is unread
    #[arg(long)]
    to_latest: bool,
    /// To the first record at or after a time, such as 2026-05-01T09:30:00Z
    #[arg(long, value_name = "TIME", value_parser = time)]
    to_datetime: Option<Timestamp>,
    /// To the first record of the last 30m, 24h or the like
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    by_duration: Option<Duration>,
    /// To this offset
    #[arg(long, value_name = "OFFSET", value_parser = value_parser!(i64).range(0..))]
    to_offset: Option<i64>,
    /// Forward by this many offsets, or back if it is negative
    #[arg(long, value_name = "COUNT", allow_negative_numbers = true)]
    shift_by: Option<i64>,
}

/// One partition's part in a reset.
pub struct Move {
    pub partition: TopicPartition,
    pub from: Option<i64>,
    pub to: i64,
    pub end: i64,
    /// Whether the offset that was asked for lies outside the log.
    pub is_clamped: bool,
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let advice = "write a time with its zone, as in 2026-05-01T09:30:00Z or 2026-05-01T11:30+02:00";
    text.parse().map_err(|_| advice)
}

impl Reset {
    pub async fn run(self, admin: &Admin) -> Result<Report> {
        let group = self.group.get();
        if let Some(id) = &self.id
            && let Some(earlier) = admin.find_reset(group, id).await?
        {
            return Ok(reports::earlier_reset(group, &earlier));
        }
        let description = admin.describe_group(group).await?;
        if description.as_ref().is_some_and(|it| !it.members.is_empty()) {
            return Err(is_active(group).into());
        }
        let committed = admin.committed_offsets(group).await?;
        let partitions = self.partitions(admin, &committed).await?;
        let moves = self.target.plan(admin, partitions, &committed).await?;
        if self.execute {
            match self.commit(admin, &moves).await {
                // A member has joined meanwhile.
                Err(error)
                    if matches!(
                        error.code(),
                        Some(ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::NON_EMPTY_GROUP)
                    ) =>
                {
                    return Err(is_active(group).into());
                }
                Err(error) => return Err(error.into()),
                Ok(Some(earlier)) => return Ok(reports::earlier_reset(group, &earlier)),
                Ok(None) => {}
            }
        }
        Ok(reports::reset(group, &moves, description.is_none(), self.execute))
    }

    /// Returns the reset that has taken the id meanwhile, if one has.
    async fn commit(
        &self,
        admin: &Admin,
        moves: &[Move],
    ) -> klamm_client::Result<Option<ResetRecord>> {
        let group = self.group.get();
        let offsets = moves.iter().map(|it| (it.partition.clone(), it.to)).collect();
        let Some(id) = &self.id else {
            return admin.set_offsets(group, &offsets).await.map(|()| None);
        };
        let outcome = admin.reset_offsets(group, id, &offsets).await?;
        Ok(outcome.is_repeat.then_some(outcome.record))
    }

    async fn partitions(
        &self,
        admin: &Admin,
        committed: &BTreeMap<TopicPartition, i64>,
    ) -> Result<Vec<TopicPartition>> {
        let mut partitions = BTreeSet::new();
        for selection in &self.topic {
            partitions.extend(selection.find(admin).await?);
        }
        if self.all_topics {
            // Offsets can outlive their topic for a while.
            let names = BTreeSet::from_iter(committed.keys().map(|it| it.topic.clone()));
            for topic in admin.describe_topics(&Vec::from_iter(names)).await? {
                partitions.extend(topic.topic_partitions().filter(|it| committed.contains_key(it)));
            }
        }
        if partitions.is_empty() {
            let problem = format!("group {} has no offsets", self.group.get());
            let hint = "check its id with `klamm groups list`, or name a topic with --topic";
            return Err(Advised { problem, hint }.into());
        }
        Ok(partitions.into_iter().collect())
    }
}

fn is_active(group: &str) -> Advised {
    let problem = format!("group {group} has members, whose next commits would undo a reset");
    Advised { problem, hint: STOP_THE_MEMBERS }
}

impl Target {
    async fn plan(
        &self,
        admin: &Admin,
        partitions: Vec<TopicPartition>,
        committed: &BTreeMap<TopicPartition, i64>,
    ) -> Result<Vec<Move>> {
        let spans = admin.log_spans(&partitions, self.unix_ms()).await?;
        let plan = |(partition, LogSpan { start, end, at_time }): (TopicPartition, LogSpan)| {
            let from = committed.get(&partition).copied();
            let wanted = match self.shift_by {
                Some(shift) => from.ok_or_else(|| no_commit(&partition))?.saturating_add(shift),
                None if self.to_earliest => start,
                None => self.to_offset.unwrap_or(at_time),
            };
            let to = wanted.min(end).max(start);
            Ok(Move { partition, from, to, end, is_clamped: to != wanted })
        };
        spans.into_iter().map(plan).collect()
    }

    fn unix_ms(&self) -> Option<i64> {
        let ago = |duration: Duration| {
            let millis = i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
            Timestamp::now().as_millisecond().saturating_sub(millis)
        };
        self.to_datetime.map(Timestamp::as_millisecond).or(self.by_duration.map(ago))
    }
}

fn no_commit(partition: &TopicPartition) -> Advised {
    Advised {
        problem: format!("the group has no offset to shift in {partition}"),
        hint: "choose the partitions with --topic NAME:0,1 or with --all-topics",
    }
}
