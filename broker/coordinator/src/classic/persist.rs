//! A classic group as a record, and back.
//!
//! The record is written whenever a reply is about to reveal a generation, a member id or an
//! assignment. Kafka writes it only once the assignment is known; its next coordinator can then
//! reuse a generation, or fence a static member for the very id that it was just given. A record
//! that has members but no leader stands for a generation whose assignment is still to come.

use klamm_wire::messages::join_group::JoinGroupRequestProtocol;

use super::member::Member;
use super::{ClassicGroup, MAX_MEMBER_ID_BYTES, Phase};
use crate::record::{BATCH_OVERHEAD, GroupMetadataValue, MemberMetadata, RECORD_OVERHEAD, Record};
use crate::shard::Shared;
use crate::{Cause, Context, GroupId, MemberId};

/// The versions, lengths and numbers in a group's key and value, and in each of its members.
const GROUP_FIXED_BYTES: usize = 28;
const MEMBER_FIXED_BYTES: usize = 24;

impl ClassicGroup {
    pub(super) fn persist(&self, shared: &mut Shared, context: &Context) {
        let members = self.members.iter().map(|(id, member)| MemberMetadata {
            member_id: id.to_string(),
            group_instance_id: member.instance.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            rebalance_timeout: member.rebalance_timeout_ms,
            session_timeout: member.session_timeout_ms,
            subscription: member.metadata(self.protocol.as_deref()),
            assignment: member.assignment.clone(),
        });
        let leader = self.leader.as_deref().filter(|_| self.phase == Phase::Stable);
        let value = GroupMetadataValue {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: leader.map(str::to_owned),
            current_state_timestamp: context.unix_ms,
            members: members.collect(),
        };
        shared.write(Record::Group { group: self.id.clone(), value: Some(value) });
    }

    pub fn from_record(id: GroupId, value: &GroupMetadataValue) -> Self {
        let mut group = Self {
            phase: match (value.members.is_empty(), &value.leader) {
                (true, _) => Phase::Empty,
                (false, None) => Phase::Completing,
                (false, Some(_)) => Phase::Stable,
            },
            generation: value.generation,
            protocol_type: value.protocol_type.clone(),
            protocol: value.protocol.clone(),
            leader: value.leader.as_deref().map(MemberId::from),
            ..Self::new(id)
        };
        for stored in &value.members {
            let protocol = JoinGroupRequestProtocol {
                name: value.protocol.clone().unwrap_or_default(),
                metadata: stored.subscription.clone(),
            };
            let member = Member {
                instance: stored.group_instance_id.clone(),
                client_id: stored.client_id.clone(),
                client_host: stored.client_host.clone(),
                session_timeout_ms: stored.session_timeout,
                rebalance_timeout_ms: stored.rebalance_timeout,
                protocols: vec![protocol],
                assignment: stored.assignment.clone(),
                parked: None,
                is_new: false,
                owes_sync: false,
            };
            group.insert_member(stored.member_id.as_str().into(), member);
        }
        group
    }

    /// Starts the timers of a group that was just loaded.
    pub fn resume(&mut self, shared: &mut Shared, context: &Context) {
        for id in self.members.keys() {
            self.start_session(id, shared, context);
        }
        if self.phase == Phase::Completing {
            self.rebalance(Cause::CoordinatorMoved, shared, context);
        } else if self.members.len() > shared.settings.max_group_size {
            self.rebalance(Cause::TooLarge, shared, context);
        }
    }

    /// An upper bound on the batch that would store these members, whichever protocol wins.
    pub(super) fn record_bytes<'a>(
        &self,
        protocol_type: &str,
        members: impl Iterator<Item = (&'a MemberId, &'a Member)>,
    ) -> usize {
        let member_bytes = |(id, member): (&MemberId, &Member)| {
            let protocols = member.protocols.iter().map(|p| p.name.len() + p.metadata.len());
            MEMBER_FIXED_BYTES
                + id.len()
                + member.instance.as_ref().map_or(0, String::len)
                + member.client_id.len()
                + member.client_host.len()
                + protocols.max().unwrap_or(0)
                + member.assignment.len()
        };
        let fixed = BATCH_OVERHEAD + RECORD_OVERHEAD + GROUP_FIXED_BYTES + MAX_MEMBER_ID_BYTES;
        fixed + self.id.len() + protocol_type.len() + members.map(member_bytes).sum::<usize>()
    }
}

/// Deletes the record of a classic group of this id, if there is one.
pub(crate) fn erase(group: &GroupId, shared: &mut Shared) {
    if shared.stored().groups().contains_key(group) {
        shared.write(Record::Group { group: group.clone(), value: None });
    }
}
