//! A classic group as the admin APIs show it.

use klamm_wire::PartitionId;
use klamm_wire::messages::consumer_protocol::PROTOCOL_TYPE;
use klamm_wire::messages::describe_groups::{DescribedGroup, DescribedGroupMember};
use klamm_wire::messages::describe_members::DescribedMember;

use super::{ClassicGroup, Phase};
use crate::attendance::Attendance;
use crate::consumer::{assigned_in, by_name, rack_in};
use crate::{Context, MemberId, Topics};

impl ClassicGroup {
    pub fn state_name(&self) -> &'static str {
        match self.phase {
            Phase::Empty => "Empty",
            Phase::Gathering { .. } | Phase::Preparing => "PreparingRebalance",
            Phase::Completing => "CompletingRebalance",
            Phase::Stable => "Stable",
        }
    }

    pub fn protocol_type(&self) -> &str {
        &self.protocol_type
    }

    pub fn generation(&self) -> i32 {
        self.generation
    }

    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    pub fn owners(&self, topics: &dyn Topics) -> Vec<(PartitionId, MemberId)> {
        let consumers = self.members.iter().filter(|_| self.protocol_type == PROTOCOL_TYPE);
        let owned = consumers.flat_map(|(id, member)| {
            assigned_in(&member.assignment, topics).into_iter().map(|it| (it, id.clone()))
        });
        owned.collect()
    }

    pub fn described_members(
        &self,
        attendance: &Attendance,
        context: &Context,
    ) -> Vec<DescribedMember> {
        let members = self.members.iter().map(|(id, member)| {
            let mut described = DescribedMember {
                instance_id: member.instance.clone(),
                client_id: member.client_id.clone(),
                client_host: member.client_host.clone(),
                session_timeout_ms: member.session_timeout_ms.into(),
                is_classic: true,
                ..attendance.described(&self.id, id, context.now)
            };
            if member.is_waiting() {
                (described.silent_for_ms, described.was_heard) = (0, true);
            }
            if self.protocol_type == PROTOCOL_TYPE {
                let assigned = assigned_in(&member.assignment, context.topics);
                described.assignment = by_name(&assigned, context.topics);
                described.rack = member.protocols.first().and_then(|it| rack_in(&it.metadata));
            }
            described
        });
        members.collect()
    }

    pub fn described(&self) -> DescribedGroup {
        // The protocol, and so which metadata counts, is open until the group is stable.
        let protocol = self.protocol.as_deref().filter(|_| self.phase == Phase::Stable);
        let members = self.members.iter().map(|(id, member)| DescribedGroupMember {
            member_id: id.to_string(),
            group_instance_id: member.instance.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            member_metadata: member.metadata(protocol),
            member_assignment: member.assignment.clone(),
        });
        DescribedGroup {
            group_id: self.id.to_string(),
            group_state: self.state_name().to_owned(),
            protocol_type: self.protocol_type.clone(),
            protocol_data: protocol.unwrap_or_default().to_owned(),
            members: members.collect(),
            ..Default::default()
        }
    }
}
