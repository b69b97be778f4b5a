//! A classic group's side of a [migration](crate::migration).

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_protocol::PROTOCOL_TYPE;

use super::member::{Member, Parked};
use super::{ClassicGroup, Phase};
use crate::migration::{ClassicMember, Roster};
use crate::shard::Shared;
use crate::{Cause, Context, GroupId, MemberId, Ticket};

impl ClassicGroup {
    /// `None` if it has members that are not consumers.
    pub fn roster(&self) -> Option<Roster> {
        if !self.is_empty() && self.protocol_type != PROTOCOL_TYPE {
            return None;
        }
        let members = self.members.iter().map(|(id, member)| (id.clone(), member.into()));
        let protocol = self.protocol.clone().or_else(|| self.elect_protocol());
        let (generation, pending) = (self.generation, self.pending.clone());
        Some(Roster { generation, protocol, members: members.collect(), pending })
    }

    /// Ends this group, now that a consumer group has its members. Returns their parked joins.
    pub fn hand_over(&mut self, shared: &mut Shared) -> Vec<(MemberId, Ticket)> {
        shared.timers.cancel(self.phase_timer());
        super::erase(&self.id, shared);
        let mut joins = Vec::new();
        for (id, member) in &mut self.members {
            match member.parked {
                Some(Parked::Join(ticket)) => joins.push((id.clone(), ticket)),
                _ => member.refuse_parked(ErrorCode::REBALANCE_IN_PROGRESS, &mut shared.output),
            }
        }
        joins
    }

    /// Changes nothing. `None` if the members are above a limit of classic groups.
    pub fn from_roster(
        id: GroupId,
        roster: Roster,
        shared: &Shared,
        context: &Context,
    ) -> Option<Self> {
        let mut group = Self {
            phase: if roster.members.is_empty() { Phase::Empty } else { Phase::Stable },
            generation: roster.generation,
            protocol_type: PROTOCOL_TYPE.to_owned(),
            pending: roster.pending,
            ..Self::new(id)
        };
        for (id, member) in roster.members {
            group.insert_member(id, member.into());
        }
        group.protocol = group.elect_protocol();
        let fits = group.members.len() <= shared.settings.max_group_size
            && group.record_bytes(PROTOCOL_TYPE, group.members.iter()) <= context.max_batch_bytes;
        // Members that were loaded from a classic record know only the protocol that was in use.
        let has_protocol = group.is_empty() || group.protocol.is_some();
        (fits && has_protocol).then_some(group)
    }

    /// Stores a group that [`Self::from_roster`] made. It rebalances, since it needs a leader.
    pub fn take_over(&mut self, shared: &mut Shared, context: &Context) {
        self.persist(shared, context);
        if !self.is_empty() {
            self.rebalance(Cause::Migrated, shared, context);
        }
    }
}

impl From<&Member> for ClassicMember {
    fn from(member: &Member) -> Self {
        Self {
            instance: member.instance.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            session_timeout_ms: member.session_timeout_ms,
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            protocols: member.protocols.clone(),
            assignment: member.assignment.clone(),
        }
    }
}

impl From<ClassicMember> for Member {
    fn from(member: ClassicMember) -> Self {
        Self {
            instance: member.instance,
            client_id: member.client_id,
            client_host: member.client_host,
            session_timeout_ms: member.session_timeout_ms,
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            protocols: member.protocols,
            assignment: member.assignment,
            parked: None,
            is_new: false,
            owes_sync: false,
        }
    }
}
