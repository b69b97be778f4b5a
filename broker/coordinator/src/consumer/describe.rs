//! A consumer group as the admin APIs show it.

use klamm_wire::PartitionId;
use klamm_wire::messages::consumer_group_describe::{
    Assignment, DescribedGroup, Member as DescribedMember, TopicPartitions, member_type,
};
use klamm_wire::messages::describe_members;

use super::member::by_topic;
use super::{ConsumerGroup, by_name};
use crate::attendance::{Attendance, whole_millis};
use crate::{Context, MemberId, Settings, Topics};

impl ConsumerGroup {
    pub fn state_name(&self) -> &'static str {
        if self.is_empty() {
            "Empty"
        } else if self.target_epoch != self.epoch {
            "Assigning"
        } else if self.is_settled() {
            "Stable"
        } else {
            "Reconciling"
        }
    }

    pub fn generation(&self) -> i32 {
        self.epoch
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    pub fn owners(&self) -> Vec<(PartitionId, MemberId)> {
        let members = self.members.iter();
        members.flat_map(|(id, member)| member.holdings().map(|it| (it, id.clone()))).collect()
    }

    pub fn described_members(
        &self,
        attendance: &Attendance,
        context: &Context,
    ) -> Vec<describe_members::DescribedMember> {
        let members = self.members.iter().map(|(id, member)| describe_members::DescribedMember {
            instance_id: member.profile.instance_id.clone(),
            client_id: member.profile.client_id.clone(),
            client_host: member.profile.client_host.clone(),
            rack: member.profile.rack_id.clone(),
            assignment: by_name(member.assigned.keys(), context.topics),
            session_timeout_ms: whole_millis(self.session_timeout(member, context)),
            is_classic: member.is_classic(),
            is_away: member.is_away(),
            ..attendance.described(&self.id, id, context.now)
        });
        members.collect()
    }

    pub fn described(&self, settings: &Settings, topics: &dyn Topics) -> DescribedGroup {
        let members = self.members.iter().map(|(id, member)| {
            let profile = member.profile.clone();
            DescribedMember {
                member_id: id.to_string(),
                instance_id: profile.instance_id,
                rack_id: profile.rack_id,
                member_epoch: member.epoch,
                client_id: profile.client_id,
                client_host: profile.client_host,
                subscribed_topic_names: profile.subscribed_topic_names,
                subscribed_topic_regex: profile.subscribed_topic_regex,
                assignment: named(member.assigned.keys(), topics),
                target_assignment: named(&member.target, topics),
                member_type: match member.is_classic() {
                    true => member_type::CLASSIC,
                    false => member_type::CONSUMER,
                },
            }
        });
        DescribedGroup {
            group_id: self.id.to_string(),
            group_state: self.state_name().to_owned(),
            group_epoch: self.epoch,
            assignment_epoch: self.target_epoch,
            assignor_name: self.assignor(settings).name().to_owned(),
            members: members.collect(),
            ..Default::default()
        }
    }
}

fn named<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
    topics: &dyn Topics,
) -> Assignment {
    let named = by_topic(partitions).into_iter().filter_map(|(topic_id, partitions)| {
        let topic_name = topics.by_id(topic_id)?.name.to_owned();
        Some(TopicPartitions { topic_id, topic_name, partitions })
    });
    Assignment { topic_partitions: named.collect() }
}
