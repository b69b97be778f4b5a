//! How far groups are behind. Only Klamm serves this: see [`Error::is_unsupported`].

use std::collections::BTreeMap;

use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_lag::{
    DescribeLagRequest, DescribedGroup, DescribedPartition, DescribedTopic,
};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::{Admin, Error, GroupState, Lag, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupLag {
    /// `None` if there is no such group.
    pub state: Option<GroupState>,
    pub members: usize,
    pub lag: Lag,
    /// That of the topic with the most lag.
    pub skew_percent: Option<u8>,
    /// In the order of their names.
    pub topics: Vec<TopicLag>,
    /// The topics that were asked about, but do not exist.
    pub missing_topics: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicLag {
    pub name: String,
    pub lag: Lag,
    /// From 0 if all partitions lag alike, to 100 if only one lags. It takes two partitions.
    pub skew_percent: Option<u8>,
    pub partitions: Vec<PartitionLag>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionLag {
    pub index: i32,
    pub committed: Option<i64>,
    pub start_offset: Option<i64>,
    pub end_offset: Option<i64>,
    /// A member's id.
    pub owner: Option<String>,
    /// Whether it has more than twice the mean lag of the topic's other partitions.
    pub is_hot: bool,
    pub lag: Lag,
    /// Why it could not be measured.
    pub error: Option<ErrorCode>,
}

impl Admin {
    /// The group's lag in `also_topics`, and in the partitions that it subscribes to or has
    /// committed offsets in. One whose leader does not answer is unknown.
    pub async fn group_lag(&self, group: &str, also_topics: &[String]) -> Result<GroupLag> {
        self.cluster.retry(|deadline| self.measure_group(group, also_topics, deadline)).await
    }

    /// Like [`Self::group_lag`], but waits out a change of leader: partitions are unknown only if
    /// they stay so until the deadline.
    pub async fn settled_group_lag(&self, group: &str, also_topics: &[String]) -> Result<GroupLag> {
        let partial = &Mutex::new(None);
        let attempt = |deadline| async move {
            let measured = self.measure_group(group, also_topics, deadline).await?;
            if measured.lag.total().is_some() {
                return Ok(measured);
            }
            *partial.lock() = Some(measured);
            Err(Error::Unavailable(format!("some of the lag of group {group} is unknown")))
        };
        self.cluster.retry(attempt).await.or_else(|error| partial.lock().take().ok_or(error))
    }

    /// The lag of every group by its id, without their topics.
    pub async fn lag_of_all_groups(&self) -> Result<BTreeMap<String, GroupLag>> {
        let attempt = |deadline| async move {
            let mut groups = BTreeMap::new();
            for answer in self.call_every_broker(&DescribeLagRequest::default(), deadline).await? {
                answer.check("the lag of the groups", answer.body.error_code, None)?;
                let described = answer.body.groups.iter();
                groups.extend(described.map(|it| (it.group_id.clone(), GroupLag::from_wire(it))));
            }
            Ok(groups)
        };
        self.cluster.retry(attempt).await
    }

    async fn measure_group(
        &self,
        group: &str,
        also_topics: &[String],
        deadline: Instant,
    ) -> Result<GroupLag> {
        let request = DescribeLagRequest {
            group_id: Some(group.to_owned()),
            also_topics: also_topics.into(),
        };
        let answer = self.call_coordinator(group, &request, deadline).await?;
        answer.check(format!("the lag of group {group}"), answer.body.error_code, None)?;
        let measured = GroupLag::from_wire(answer.only(&answer.body.groups)?);
        Ok(GroupLag { missing_topics: answer.body.missing_topics, ..measured })
    }
}

impl GroupLag {
    fn from_wire(group: &DescribedGroup) -> Self {
        Self {
            state: group.group_state.as_deref().map(GroupState::named),
            members: group.member_count.try_into().unwrap_or(0),
            lag: Lag::from(&group.figures),
            skew_percent: group.skew_percent.try_into().ok(),
            topics: group.topics.iter().map(TopicLag::from_wire).collect(),
            missing_topics: Vec::new(),
        }
    }
}

impl TopicLag {
    fn from_wire(topic: &DescribedTopic) -> Self {
        Self {
            name: topic.name.clone(),
            lag: Lag::from(&topic.figures),
            skew_percent: topic.skew_percent.try_into().ok(),
            partitions: topic.partitions.iter().map(PartitionLag::from_wire).collect(),
        }
    }
}

impl PartitionLag {
    fn from_wire(partition: &DescribedPartition) -> Self {
        let known = |offset: i64| (offset >= 0).then_some(offset);
        Self {
            index: partition.index,
            committed: known(partition.committed_offset),
            start_offset: known(partition.start_offset),
            end_offset: known(partition.end_offset),
            owner: partition.owner.clone(),
            is_hot: partition.is_hot,
            lag: Lag::from(&partition.figures),
            error: Some(partition.error_code).filter(|code| !code.is_ok()),
        }
    }
}
