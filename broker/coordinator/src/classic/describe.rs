//! A classic group as the admin APIs show it.

use klamm_wire::PartitionId;
use klamm_wire::messages::consumer_protocol::PROTOCOL_TYPE;
use klamm_wire::messages::describe_groups::{DescribedGroup, DescribedGroupMember};

use super::{ClassicGroup, Phase};
use crate::consumer::assigned_in;
use crate::{MemberId, Topics};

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
