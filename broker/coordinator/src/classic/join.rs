//! `JoinGroup` in a classic group: who is let in, and what their arrival sets off.

use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupResponse, JoinGroupResponseMember,
};

use super::member::{Member, Parked};
use super::{ClassicGroup, Join, Phase};
use crate::shard::Shared;
use crate::{Cause, Context, MemberId};

const SKIP_ASSIGNMENT_VERSION: i16 = 9;

/// Clears out members that gave up on their first join, however long the rebalance lasts.
const NEW_MEMBER_TIMEOUT: Duration = Duration::from_mins(5);

impl ClassicGroup {
    /// On success the ticket is answered or parked. On an error it is the caller's to answer.
    pub(super) fn join(
        &mut self,
        join: &Join,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<(), ErrorCode> {
        let current = join.predecessor(&self.members, &self.instances, &self.pending)?;
        self.check_protocols(join.request, current.as_ref())?;

        let mut member = Member { is_new: true, ..join.classic_member().into() };
        if let Some(old) = current.as_ref().and_then(|id| self.members.get(id)) {
            member.instance.clone_from(&old.instance);
            member.assignment = old.assignment.clone();
            member.is_new = old.is_new;
            member.owes_sync = old.owes_sync;
        }
        if let Some(limit) = self.limit_in_the_way(join, &member, current.as_ref(), shared, context)
        {
            shared.report_limit(&self.id, limit);
            self.evict(&join.id, Cause::TooLarge, shared, context);
            return Err(ErrorCode::GROUP_MAX_SIZE_REACHED);
        }

        match current {
            Some(old_id) if join.request.member_id.is_empty() => {
                self.replace(&old_id, join, member, shared, context)
            }
            Some(_) => self.rejoin(join, member, shared, context),
            None if join.needs_id_first() => {
                join.issue_id(&self.id, &mut self.pending, shared, context)?
            }
            None => self.add(join, member, shared, context),
        }
        Ok(())
    }

    fn check_protocols(
        &self,
        request: &JoinGroupRequest,
        current: Option<&MemberId>,
    ) -> Result<(), ErrorCode> {
        let others_support = |protocol: &str| {
            self.members.iter().all(|(id, other)| Some(id) == current || other.supports(protocol))
        };
        let fits = self.members.is_empty()
            || request.protocol_type == self.protocol_type
                && request.protocols.iter().any(|protocol| others_support(&protocol.name));
        if fits { Ok(()) } else { Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL) }
    }

    fn limit_in_the_way(
        &self,
        join: &Join,
        member: &Member,
        current: Option<&MemberId>,
        shared: &Shared,
        context: &Context,
    ) -> Option<&'static str> {
        let others = || self.members.iter().filter(|(id, _)| Some(*id) != current);
        // During a rebalance places go to whoever joins first, which also shrinks a group that
        // is above a lowered maximum.
        let taken =
            others().filter(|(_, other)| !self.is_preparing() || other.has_joined()).count();
        let record_bytes =
            self.record_bytes(&join.request.protocol_type, others().chain([(&join.id, member)]));
        if taken >= shared.settings.max_group_size {
            Some("group.max.size")
        } else if join.shard_is_full && current.is_none() && join.request.member_id.is_empty() {
            Some("members per coordinator partition")
        } else if record_bytes > context.max_batch_bytes {
            Some("max.message.bytes of the offsets topic")
        } else {
            None
        }
    }

    fn add(&mut self, join: &Join, member: Member, shared: &mut Shared, context: &Context) {
        self.pending.remove(&join.id);
        shared.attendance.arrive(&self.id, &join.id, None, context.now);
        self.protocol_type.clone_from(&join.request.protocol_type);
        self.leader.get_or_insert_with(|| join.id.clone());
        self.insert_member(join.id.clone(), member);
        if let Phase::Gathering { newcomers, .. } = &mut self.phase {
            *newcomers = true;
        }
        self.park_join(join, shared, context);
    }

    fn rejoin(&mut self, join: &Join, mut member: Member, shared: &mut Shared, context: &Context) {
        let Some(old) = self.members.get_mut(&join.id) else { return };
        let is_unchanged = old.protocols == member.protocols;
        // A stable group's leader rejoins to ask for a new assignment. Anyone else who brings
        // nothing new has only missed the response.
        let has_missed_response = is_unchanged
            && match self.phase {
                Phase::Completing => true,
                Phase::Stable => self.leader.as_ref() != Some(&join.id),
                _ => false,
            };
        if has_missed_response {
            shared.output.joins.push((join.ticket, Ok(self.join_response(&join.id))));
        } else {
            member.parked = old.parked;
            *old = member;
            self.park_join(join, shared, context);
        }
    }

    /// A static member has restarted (KIP-345).
    fn replace(
        &mut self,
        old_id: &MemberId,
        join: &Join,
        member: Member,
        shared: &mut Shared,
        context: &Context,
    ) {
        let was_leader = self.is_leader(old_id);
        if self.members.get(old_id).is_some_and(Member::is_waiting) {
            shared.attendance.hear(&self.id, old_id, context.now);
        }
        shared.attendance.arrive(&self.id, &join.id, Some(old_id), context.now);
        self.remove_member(old_id, ErrorCode::FENCED_INSTANCE_ID, shared);
        self.insert_member(join.id.clone(), member);
        if was_leader {
            self.leader = Some(join.id.clone());
        }
        if self.phase != Phase::Stable || self.elect_protocol() != self.protocol {
            self.park_join(join, shared, context);
            return;
        }
        self.persist(shared, context);
        self.renew_session(&join.id, shared, context);
        let mut response = self.join_response(&join.id);
        if was_leader && join.caller.version >= SKIP_ASSIGNMENT_VERSION {
            response.skip_assignment = true;
        } else if was_leader {
            // An older client that took itself for the leader would assign anew (KIP-814).
            response.leader = old_id.to_string();
            response.members.clear();
        }
        shared.output.joins.push((join.ticket, Ok(response)));
    }

    fn park_join(&mut self, join: &Join, shared: &mut Shared, context: &Context) {
        let timer = self.session_timer(&join.id);
        if let Some(member) = self.members.get_mut(&join.id) {
            member.park(Parked::Join(join.ticket), &mut shared.output);
            if member.is_new {
                shared.timers.set(timer, context.now + NEW_MEMBER_TIMEOUT);
            }
        }
        self.rebalance(join.cause(), shared, context);
    }

    pub(super) fn join_response(&self, member_id: &str) -> JoinGroupResponse {
        let members = self.members.iter().map(|(id, member)| JoinGroupResponseMember {
            member_id: id.to_string(),
            group_instance_id: member.instance.clone(),
            metadata: member.metadata(self.protocol.as_deref()),
        });
        JoinGroupResponse {
            generation_id: self.generation,
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            leader: self.leader.as_deref().unwrap_or_default().to_owned(),
            member_id: member_id.to_owned(),
            members: if self.is_leader(member_id) { members.collect() } else { Vec::new() },
            ..Default::default()
        }
    }
}
