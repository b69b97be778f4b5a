//! A classic group as the admin APIs show it.

use klamm_wire::messages::describe_groups::{DescribedGroup, DescribedGroupMember};
use klamm_wire::messages::list_groups::ListedGroup;

use super::{ClassicGroup, GROUP_TYPE, Phase};

impl ClassicGroup {
    pub fn state_name(&self) -> &'static str {
        match self.phase {
            Phase::Empty => "Empty",
            Phase::Gathering { .. } | Phase::Preparing => "PreparingRebalance",
            Phase::Completing => "CompletingRebalance",
            Phase::Stable => "Stable",
        }
    }

    pub fn listed(&self) -> ListedGroup {
        ListedGroup {
            group_id: self.id.to_string(),
            protocol_type: self.protocol_type.clone(),
            group_state: self.state_name().to_owned(),
            group_type: GROUP_TYPE.to_owned(),
        }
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
