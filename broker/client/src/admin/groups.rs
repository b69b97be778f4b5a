//! Consumer groups and their committed offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_describe::{self, ConsumerGroupDescribeRequest};
use klamm_wire::messages::describe_groups::{
    DescribeGroupsRequest, DescribedGroup, DescribedGroupMember,
};
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};
use tokio::time::Instant;

use crate::consumer_protocol::{self, PROTOCOL_TYPE};
use crate::{Admin, Result, TopicPartition};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupListing {
    pub group_id: String,
    pub group_type: GroupType,
    pub state: GroupState,
}

/// The protocol by which a group's members get their partitions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupType {
    Classic,
    /// KIP-848.
    Consumer,
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupDescription {
    pub group_id: String,
    pub group_type: GroupType,
    pub state: GroupState,
    /// `consumer` for consumers; empty for a group that only stores offsets.
    pub protocol_type: String,
    /// The assignor, such as `range`. A classic group has none unless it is stable.
    pub protocol: String,
    /// In the order of their member ids.
    pub members: Vec<GroupMember>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupState {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Assigning,
    Reconciling,
    Stable,
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupMember {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    /// Like the assignment, this is empty during a classic rebalance, or if the member is no
    /// consumer.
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

    fn from_consumer_group(group: &consumer_group_describe::DescribedGroup) -> Self {
        let mut members: Vec<_> = group.members.iter().map(GroupMember::from_consumer).collect();
        members.sort_by(|a, b| a.member_id.cmp(&b.member_id));
        Self {
            group_id: group.group_id.clone(),
            group_type: GroupType::Consumer,
            state: GroupState::named(&group.group_state),
            protocol_type: PROTOCOL_TYPE.to_owned(),
            protocol: group.assignor_name.clone(),
            members,
        }
    }

    fn from_classic_group(group: &DescribedGroup) -> Option<Self> {
        // Before version 6, that is how a broker says that there is no such group.
        if group.group_state == "Dead" {
            return None;
        }
        let is_consumer = group.protocol_type == PROTOCOL_TYPE;
        let mut members: Vec<_> = group
            .members
            .iter()
            .map(|member| GroupMember::from_classic(member, is_consumer))
            .collect();
        members.sort_by(|a, b| a.member_id.cmp(&b.member_id));
        Some(Self {
            group_id: group.group_id.clone(),
            group_type: GroupType::Classic,
            state: GroupState::named(&group.group_state),
            protocol_type: group.protocol_type.clone(),
            protocol: group.protocol_data.clone(),
            members,
        })
    }
}

impl GroupMember {
    fn from_consumer(member: &consumer_group_describe::Member) -> Self {
        let held = member.assignment.topic_partitions.iter().flat_map(|topic| {
            topic.partitions.iter().map(|index| TopicPartition::new(&topic.topic_name, *index))
        });
        Self {
            member_id: member.member_id.clone(),
            instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            subscription: member.subscribed_topic_names.clone(),
            assignment: BTreeSet::from_iter(held).into_iter().collect(),
        }
    }

    /// Brokers do not check these bytes, and one odd client must not hide the rest of its group.
    fn from_classic(member: &DescribedGroupMember, is_consumer: bool) -> Self {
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
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
            Self::Other(state) => state,
        })
    }
}

impl GroupState {
    pub(super) fn named(name: &str) -> Self {
        match name {
            "Empty" => Self::Empty,
            "PreparingRebalance" => Self::PreparingRebalance,
            "CompletingRebalance" => Self::CompletingRebalance,
            "Assigning" => Self::Assigning,
            "Reconciling" => Self::Reconciling,
            "Stable" => Self::Stable,
            other => Self::Other(other.to_owned()),
        }
    }
}

impl fmt::Display for GroupType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
            Self::Other(name) => name,
        })
    }
}

impl GroupType {
    pub(super) fn named(name: &str) -> Self {
        match name.to_lowercase().as_str() {
            "" | "classic" => Self::Classic,
            "consumer" => Self::Consumer,
            other => Self::Other(other.to_owned()),
        }
    }
}

impl GroupListing {
    fn from_wire(group: &ListedGroup) -> Self {
        let group_type = GroupType::named(&group.group_type);
        let state = GroupState::named(&group.group_state);
        Self { group_id: group.group_id.clone(), group_type, state }
    }
}

impl Admin {
    /// The groups that the live brokers coordinate, in the order of their ids.
    pub async fn list_groups(&self) -> Result<Vec<GroupListing>> {
        let attempt = |deadline| async move {
            let mut groups = BTreeMap::new();
            for answer in self.call_every_broker(&ListGroupsRequest::default(), deadline).await? {
                answer.check("the groups", answer.body.error_code, None)?;
                let listed = answer.body.groups.iter().map(GroupListing::from_wire);
                groups.extend(listed.map(|group| (group.group_id.clone(), group)));
            }
            Ok(groups.into_values().collect())
        };
        self.cluster.retry(attempt).await
    }

    /// `None` if there is no group of that name, of either type.
    pub async fn describe_group(&self, group: &str) -> Result<Option<GroupDescription>> {
        let attempt = |deadline| async move {
            if let Some(found) = self.describe_consumer_group(group, deadline).await? {
                return Ok(Some(found));
            }
            match self.describe_classic_group(group, deadline).await? {
                // It may have migrated between the two questions.
                None => self.describe_consumer_group(group, deadline).await,
                found => Ok(found),
            }
        };
        self.cluster.retry(attempt).await
    }

    async fn describe_consumer_group(
        &self,
        group: &str,
        deadline: Instant,
    ) -> Result<Option<GroupDescription>> {
        let group_ids = vec![group.to_owned()];
        let request = ConsumerGroupDescribeRequest { group_ids, ..Default::default() };
        let answer = match self.call_coordinator(group, &request, deadline).await {
            Err(error) if error.is_unsupported() => return Ok(None),
            answer => answer?,
        };
        let result = answer.only(&answer.body.groups)?;
        let code = result.error_code;
        if matches!(code, ErrorCode::GROUP_ID_NOT_FOUND | ErrorCode::UNSUPPORTED_VERSION) {
            return Ok(None);
        }
        answer.check(format!("group {group}"), code, result.error_message.as_deref())?;
        Ok(Some(GroupDescription::from_consumer_group(result)))
    }

    async fn describe_classic_group(
        &self,
        group: &str,
        deadline: Instant,
    ) -> Result<Option<GroupDescription>> {
        let request =
            DescribeGroupsRequest { groups: vec![group.to_owned()], ..Default::default() };
        let answer = self.call_coordinator(group, &request, deadline).await?;
        let result = answer.only(&answer.body.groups)?;
        if result.error_code == ErrorCode::GROUP_ID_NOT_FOUND {
            return Ok(None);
        }
        answer.check(
            format!("group {group}"),
            result.error_code,
            result.error_message.as_deref(),
        )?;
        Ok(GroupDescription::from_classic_group(result))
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
            let answer = self.call_coordinator(group, request, deadline).await?;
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
