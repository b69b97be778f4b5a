//! Consumer groups and their committed offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_groups::{
    DescribeGroupsRequest, DescribedGroup, DescribedGroupMember,
};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};

use crate::consumer_protocol::{self, PROTOCOL_TYPE};
use crate::{Admin, Result, TopicPartition};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupDescription {
    pub group_id: String,
    pub state: GroupState,
    /// `consumer` for consumers; empty for a group that only stores offsets.
    pub protocol_type: String,
    /// The assignor, such as `range`. Empty unless the group is stable.
    pub protocol: String,
    /// In the order of their member ids.
    pub members: Vec<GroupMember>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupState {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Stable,
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupMember {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    /// Like the assignment, this is empty during a rebalance, or if the member is no consumer.
    pub subscription: Vec<String>,
    pub assignment: Vec<TopicPartition>,
}

impl GroupDescription {
    /// The topics that the members subscribe to or hold partitions of.
    pub fn topics(&self) -> BTreeSet<String> {
        let mut topics = BTreeSet::new();
        for member in &self.members {
            topics.extend(member.subscription.iter().cloned());
            topics.extend(member.assignment.iter().map(|partition| partition.topic.clone()));
        }
        topics
    }

    fn from_wire(group: &DescribedGroup) -> Option<Self> {
        let state = match group.group_state.as_str() {
            "Dead" => return None,
            "Empty" => GroupState::Empty,
            "PreparingRebalance" => GroupState::PreparingRebalance,
            "CompletingRebalance" => GroupState::CompletingRebalance,
            "Stable" => GroupState::Stable,
            other => GroupState::Other(other.to_owned()),
        };
        let is_consumer = group.protocol_type == PROTOCOL_TYPE;
        let mut members: Vec<_> = group
            .members
            .iter()
            .map(|member| GroupMember::from_wire(member, is_consumer))
            .collect();
        members.sort_by(|a, b| a.member_id.cmp(&b.member_id));
        Some(Self {
            group_id: group.group_id.clone(),
            state,
            protocol_type: group.protocol_type.clone(),
            protocol: group.protocol_data.clone(),
            members,
        })
    }
}

impl GroupMember {
    /// Brokers do not check these bytes, and one odd client must not hide the rest of its group.
    fn from_wire(member: &DescribedGroupMember, is_consumer: bool) -> Self {
        let subscription = consumer_protocol::decode_subscription(&member.member_metadata);
        let assignment = consumer_protocol::decode_assignment(&member.member_assignment);
        Self {
            member_id: member.member_id.clone(),
            instance_id: member.group_instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            subscription: subscription.ok().filter(|_| is_consumer).unwrap_or_default(),
            assignment: assignment.ok().filter(|_| is_consumer).unwrap_or_default(),
        }
    }
}

impl fmt::Display for GroupState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Stable => "Stable",
            Self::Other(state) => state,
        })
    }
}

impl Admin {
    /// `None` if there is no classic group of that name.
    pub async fn describe_group(&self, group: &str) -> Result<Option<GroupDescription>> {
        let request =
            &DescribeGroupsRequest { groups: vec![group.to_owned()], ..Default::default() };
        let attempt = |deadline| async move {
            let coordinator = self.cluster.coordinator(group, deadline).await?;
            let answer = self.cluster.call(&coordinator, request, deadline).await?;
            let result = answer.only(&answer.body.groups)?;
            if result.error_code == ErrorCode::GROUP_ID_NOT_FOUND {
                return Ok(None);
            }
            answer.check(
                format!("group {group}"),
                result.error_code,
                result.error_message.as_deref(),
            )?;
            Ok(GroupDescription::from_wire(result))
        };
        self.cluster.retry(attempt).await
    }

    /// Every offset that the group has committed: for each partition, the next record to read.
    pub async fn committed_offsets(&self, group: &str) -> Result<BTreeMap<TopicPartition, i64>> {
        let wanted = OffsetFetchRequestGroup {
            group_id: group.to_owned(),
            topics: None,
            ..Default::default()
        };
        let request = &OffsetFetchRequest { groups: vec![wanted], ..Default::default() };
        let attempt = |deadline| async move {
            let coordinator = self.cluster.coordinator(group, deadline).await?;
            let answer = self.cluster.call(&coordinator, request, deadline).await?;
            let result = answer.only(&answer.body.groups)?;
            answer.check(format!("the offsets of group {group}"), result.error_code, None)?;
            let mut offsets = BTreeMap::new();
            for topic in &result.topics {
                for entry in &topic.partitions {
                    let partition = TopicPartition::new(&topic.name, entry.partition_index);
                    answer.check(&partition, entry.error_code, None)?;
                    if entry.committed_offset >= 0 {
                        offsets.insert(partition, entry.committed_offset);
                    }
                }
            }
            Ok(offsets)
        };
        self.cluster.retry(attempt).await
    }
}
