//! Changing a group from outside: its offsets, its members, and whether it exists.

use std::collections::BTreeMap;

use klamm_wire::ErrorCode;
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::leave_group::{LeaveGroupRequest, MemberIdentity};
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};

use crate::metadata::by_topic;
use crate::{Admin, Error, Result, TopicPartition};

/// One process of a static member: its successor has the same instance id and another member id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StaticMember {
    pub instance_id: String,
    pub member_id: String,
}

impl Admin {
    /// Commits offsets for a group, and creates it if need be. Fails with `UNKNOWN_MEMBER_ID`
    /// while the group has members.
    pub async fn set_offsets(
        &self,
        group: &str,
        offsets: &BTreeMap<TopicPartition, i64>,
    ) -> Result<()> {
        let entries = offsets.iter().map(|(partition, &committed_offset)| {
            let entry = OffsetCommitRequestPartition {
                partition_index: partition.partition,
                committed_offset,
                ..Default::default()
            };
            (partition, entry)
        });
        let topics = by_topic(entries).into_iter().map(|(name, partitions)| {
            OffsetCommitRequestTopic { name, partitions, ..Default::default() }
        });
        let request = &OffsetCommitRequest {
            group_id: group.to_owned(),
            topics: topics.collect(),
            ..Default::default()
        };
        let attempt = |deadline| async move {
            let answer = self.call_coordinator(group, request, deadline).await?;
            for topic in &answer.body.topics {
                for result in &topic.partitions {
                    let partition = TopicPartition::new(&topic.name, result.partition_index);
                    answer.check(partition, result.error_code, None)?;
                }
            }
            Ok(())
        };
        self.cluster.retry(attempt).await
    }

    /// Fails with `GROUP_SUBSCRIBED_TO_TOPIC` while a member reads one of the topics. The offsets
    /// in the other topics are then deleted all the same.
    pub async fn delete_offsets(&self, group: &str, partitions: &[TopicPartition]) -> Result<()> {
        let entries = (partitions.iter())
            .map(|it| (it, OffsetDeleteRequestPartition { partition_index: it.partition }));
        let topics = (by_topic(entries).into_iter())
            .map(|(name, partitions)| OffsetDeleteRequestTopic { name, partitions });
        let request = &OffsetDeleteRequest { group_id: group.to_owned(), topics: topics.collect() };
        let attempt = |deadline| async move {
            let answer = self.call_coordinator(group, request, deadline).await?;
            answer.check(format!("group {group}"), answer.body.error_code, None)?;
            for topic in &answer.body.topics {
                for result in &topic.partitions {
                    answer.check(format!("topic {}", topic.name), result.error_code, None)?;
                }
            }
            Ok(())
        };
        self.cluster.retry(attempt).await
    }

    /// Deletes a group with its offsets, and returns whether it was there. Fails with
    /// `NON_EMPTY_GROUP` while it has members.
    pub async fn delete_group(&self, group: &str) -> Result<bool> {
        let request = &DeleteGroupsRequest { groups_names: vec![group.to_owned()] };
        let attempt = |deadline| async move {
            let answer = self.call_coordinator(group, request, deadline).await?;
            match answer.only(&answer.body.results)?.error_code {
                ErrorCode::GROUP_ID_NOT_FOUND => Ok(false),
                code => answer.check(format!("group {group}"), code, None).map(|()| true),
            }
        };
        self.cluster.retry(attempt).await
    }

    /// Ends a static member's session, and returns whether it had one.
    pub async fn remove_static_member(&self, group: &str, instance_id: &str) -> Result<bool> {
        // No member id stands for whichever has the instance id.
        let member = StaticMember { instance_id: instance_id.to_owned(), member_id: String::new() };
        Ok(!self.leave_for(group, &[member]).await?.is_empty())
    }

    /// Ends the session of each member that has not been replaced, all in one rebalance. Returns
    /// those that it removed.
    pub async fn remove_static_members(
        &self,
        group: &str,
        members: &[StaticMember],
    ) -> Result<Vec<StaticMember>> {
        match members.iter().find(|member| member.member_id.is_empty()) {
            Some(StaticMember { instance_id, .. }) => {
                Err(Error::Invalid(format!("no member id is given for instance {instance_id}")))
            }
            None if members.is_empty() => Ok(Vec::new()),
            None => self.leave_for(group, members).await,
        }
    }

    async fn leave_for(&self, group: &str, members: &[StaticMember]) -> Result<Vec<StaticMember>> {
        let identities = members.iter().map(|member| MemberIdentity {
            member_id: member.member_id.clone(),
            group_instance_id: Some(member.instance_id.clone()),
            reason: Some("an administrator removed it".to_owned()),
        });
        let request = &LeaveGroupRequest {
            group_id: group.to_owned(),
            members: identities.collect(),
            ..Default::default()
        };
        let attempt = |deadline| async move {
            let answer = self.call_coordinator(group, request, deadline).await?;
            let is_removed = |code| match code {
                ErrorCode::UNKNOWN_MEMBER_ID
                | ErrorCode::FENCED_INSTANCE_ID
                | ErrorCode::GROUP_ID_NOT_FOUND => Ok(false),
                code => answer.check(format!("group {group}"), code, None).map(|()| true),
            };
            let mut removed = Vec::new();
            if !is_removed(answer.body.error_code)? {
                return Ok(removed);
            }
            if answer.body.members.len() != members.len() {
                return Err(answer.unusable("not one result for each member"));
            }
            for (member, result) in members.iter().zip(&answer.body.members) {
                if is_removed(result.error_code)? {
                    removed.push(member.clone());
                }
            }
            Ok(removed)
        };
        self.cluster.retry(attempt).await
    }
}
