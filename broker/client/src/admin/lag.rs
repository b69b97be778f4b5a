//! How far a group is behind.

use std::collections::BTreeSet;

use crate::{
    Admin, Error, GroupDescription, OffsetQuery, Result, TopicDescription, TopicPartition,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupLag {
    /// `None` if there is no classic group of that name.
    pub group: Option<GroupDescription>,
    /// Every partition of every topic that counts, in order.
    pub partitions: Vec<PartitionLag>,
    /// The topics that would count, but do not exist.
    pub missing_topics: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionLag {
    pub partition: TopicPartition,
    pub committed: Option<i64>,
    pub end_offset: i64,
    /// Offsets from the commit to the end. With no commit, from the start of the log.
    pub lag: u64,
}

impl GroupLag {
    pub fn total(&self) -> u64 {
        self.partitions.iter().fold(0, |total, partition| total.saturating_add(partition.lag))
    }
}

impl Admin {
    /// The group's lag in `also_topics` and in its own topics: those that it subscribes to or has
    /// committed offsets in. Fails while one of their partitions has no leader, since a sum
    /// without it would look better than it is.
    pub async fn group_lag(&self, group: &str, also_topics: &[String]) -> Result<GroupLag> {
        let description = self.describe_group(group).await?;
        // Commits are read before ends, so that a commit never seems to be past its end.
        let commits = self.committed_offsets(group).await?;

        let mut names: BTreeSet<_> = also_topics.iter().cloned().collect();
        names.extend(description.iter().flat_map(GroupDescription::topics));
        names.extend(commits.keys().map(|partition| partition.topic.clone()));
        let topics = self.describe_topics(&Vec::from_iter(names.iter().cloned())).await?;
        for topic in &topics {
            names.remove(&topic.name);
        }

        let all: Vec<_> = topics.iter().flat_map(TopicDescription::topic_partitions).collect();
        let uncommitted: Vec<_> =
            all.iter().filter(|partition| !commits.contains_key(partition)).cloned().collect();
        let starts = self.list_offsets(&uncommitted, OffsetQuery::Earliest).await?;
        let ends = self.list_offsets(&all, OffsetQuery::Latest).await?;

        let measure = |partition: TopicPartition| {
            let committed = commits.get(&partition).copied();
            let from = committed.or_else(|| Some(starts.get(&partition)?.offset));
            let (Some(from), Some(end)) = (from, ends.get(&partition)) else {
                return Err(Error::Unavailable(format!(
                    "the leader of {partition} gave no offset"
                )));
            };
            let lag = behind(from, end.offset);
            Ok(PartitionLag { partition, committed, end_offset: end.offset, lag })
        };
        Ok(GroupLag {
            group: description,
            partitions: all.into_iter().map(measure).collect::<Result<_>>()?,
            missing_topics: names.into_iter().collect(),
        })
    }
}

/// A client may commit any offset, even one past the end.
fn behind(position: i64, end: i64) -> u64 {
    u64::try_from(end.saturating_sub(position)).unwrap_or(0)
}
