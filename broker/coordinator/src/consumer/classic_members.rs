//! Members that speak the classic protocol in a consumer group, while it migrates.
//!
//! Each is led through a rebalance of its own, as a follower: a heartbeat tells it to join, the
//! join says what it still owns, and the sync hands it its assignment. Its generation is its epoch.

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_protocol::PROTOCOL_TYPE;
use klamm_wire::messages::join_group::JoinGroupResponse;
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use super::ConsumerGroup;
use super::member::Member;
use super::persist::can_store;
use crate::classic::Join;
use crate::shard::Shared;
use crate::{Context, MemberId, Ticket};

impl ConsumerGroup {
    /// On success the ticket is answered. On an error it is the caller's to answer.
    pub fn join(
        &mut self,
        join: &Join,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<(), ErrorCode> {
        let current = join.predecessor(&self.members, &self.instances, &self.pending)?;
        let known = current.as_ref().and_then(|id| self.members.get(id));
        if known.is_some_and(|member| !member.is_classic()) && !join.request.member_id.is_empty() {
            return Err(ErrorCode::UNKNOWN_MEMBER_ID);
        }
        let policy = &shared.settings.consumer;
        let may_mix = policy.may_upgrade || policy.may_downgrade;
        let is_welcome = may_mix || known.is_some_and(Member::is_classic);
        let profile = join.classic_member().profile();
        let profile =
            profile.filter(|_| is_welcome && self.shares_a_protocol(join, current.as_ref()));
        let mut profile = profile.ok_or(ErrorCode::INCONSISTENT_GROUP_PROTOCOL)?;
        if let Some(known) = known {
            profile.instance_id.clone_from(&known.profile.instance_id);
        }
        let needs_a_seat = join.shard_is_full && join.request.member_id.is_empty();
        if current.is_none() && self.limit_in_the_way(needs_a_seat, shared).is_some() {
            return Err(ErrorCode::GROUP_MAX_SIZE_REACHED);
        }
        if !can_store(&self.id, &join.id, &profile, context) {
            shared.report_limit(&self.id, "max.message.bytes of the offsets topic");
            return Err(ErrorCode::GROUP_MAX_SIZE_REACHED);
        }
        if join.needs_id_first() {
            return join.issue_id(&self.id, &mut self.pending, shared, context);
        }
        self.enrol(&join.id, current.as_ref(), profile, shared, context);
        self.answer_join(&join.id, join.ticket, shared, context);
        Ok(())
    }

    /// The classic members must have a protocol in common, for the day that they are alone.
    fn shares_a_protocol(&self, join: &Join, current: Option<&MemberId>) -> bool {
        let others =
            || self.members.iter().filter(|(id, it)| Some(*id) != current && it.is_classic());
        join.request.protocol_type == PROTOCOL_TYPE
            && join.request.protocols.iter().any(|protocol| {
                others()
                    .all(|(_, other)| other.protocols().iter().any(|it| it.name == protocol.name))
            })
    }

    pub(super) fn answer_join(
        &mut self,
        id: &MemberId,
        ticket: Ticket,
        shared: &mut Shared,
        context: &Context,
    ) {
        let owned = self.members.get(id).map(|member| member.claims(context.topics));
        self.reconcile(id, owned.as_ref(), shared, context);
        // One whose join was parked may have been replaced by the member that upgraded the group.
        let member = self.members.get(id).ok_or(ErrorCode::FENCED_INSTANCE_ID);
        let response = member.map(|member| {
            shared.timers.set(self.overdue_timer(id), context.now + member.rebalance_timeout());
            JoinGroupResponse {
                generation_id: member.epoch,
                protocol_type: Some(PROTOCOL_TYPE.to_owned()),
                protocol_name: member.protocols().first().map(|it| it.name.clone()),
                member_id: id.to_string(),
                ..Default::default()
            }
        });
        shared.output.joins.push((ticket, response));
    }

    pub fn sync(
        &mut self,
        request: &SyncGroupRequest,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<SyncGroupResponse, ErrorCode> {
        let instance = request.group_instance_id.as_deref();
        let (id, member) =
            self.classic_member(&request.member_id, instance, request.generation_id)?;
        let mut names = member.protocols().iter().map(|protocol| &protocol.name);
        let name = names.find(|name| request.protocol_name.as_ref().is_none_or(|it| it == *name));
        if name.is_none() || request.protocol_type.as_ref().is_some_and(|it| it != PROTOCOL_TYPE) {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        self.renew_session(&id, shared, context);
        // One that has partitions to give up needs this assignment to learn which.
        if member.epoch != self.target_epoch && member.revoking.is_empty() {
            return Err(self.ask_to_rejoin(&id, member, shared, context));
        }
        shared.timers.cancel(self.overdue_timer(&id));
        Ok(SyncGroupResponse {
            protocol_type: Some(PROTOCOL_TYPE.to_owned()),
            protocol_name: name.cloned(),
            assignment: member.classic_assignment(context.topics),
            ..Default::default()
        })
    }

    /// Returns the code for the reply.
    pub fn classic_heartbeat(
        &mut self,
        member_id: &str,
        instance: Option<&str>,
        generation: i32,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<ErrorCode, ErrorCode> {
        self.retarget_if_due(shared, context);
        let (id, member) = self.classic_member(member_id, instance, generation)?;
        self.renew_session(&id, shared, context);
        // An eager member stops all that it reads to rejoin, so it waits until all is free.
        let mut missing = member.target.iter().filter(|it| !member.assigned.contains_key(it));
        let must_wait = member.epoch == self.target_epoch
            && member.awaits_release
            && missing.any(|partition| self.held.contains(partition));
        if member.is_settled(self.target_epoch) || must_wait {
            return Ok(ErrorCode::NONE);
        }
        Ok(self.ask_to_rejoin(&id, member, shared, context))
    }

    fn ask_to_rejoin(
        &self,
        id: &MemberId,
        member: &Member,
        shared: &mut Shared,
        context: &Context,
    ) -> ErrorCode {
        if !shared.timers.is_set(&self.overdue_timer(id)) {
            shared.timers.set(self.overdue_timer(id), context.now + member.rebalance_timeout());
        }
        ErrorCode::REBALANCE_IN_PROGRESS
    }

    fn classic_member(
        &self,
        member_id: &str,
        instance: Option<&str>,
        generation: i32,
    ) -> Result<(MemberId, &Member), ErrorCode> {
        let id = self.identify(member_id, instance)?;
        let member = self.members.get(&id).filter(|member| member.is_classic());
        match member.ok_or(ErrorCode::UNKNOWN_MEMBER_ID)? {
            member if member.epoch == generation => Ok((id, member)),
            _ => Err(ErrorCode::ILLEGAL_GENERATION),
        }
    }
}
