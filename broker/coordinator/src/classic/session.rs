//! How a member stays and how it goes: `Heartbeat`, `LeaveGroup` and session expiry.

use klamm_wire::ErrorCode;
use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use klamm_wire::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse, MemberResponse};

use super::ClassicGroup;
use crate::group::{Group, identify_leaver};
use crate::shard::Shared;
use crate::{Cause, Context, GroupRequest, MemberId, Operation, Shard};

const BATCHED_LEAVE_VERSION: i16 = 3;

impl GroupRequest for HeartbeatRequest {
    type Reply = HeartbeatResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error: ErrorCode, _version: i16) -> HeartbeatResponse {
        // Members carry on while a new coordinator loads: it starts their sessions afresh.
        let is_loading = error == ErrorCode::COORDINATOR_LOAD_IN_PROGRESS;
        let error_code = if is_loading { ErrorCode::NONE } else { error };
        HeartbeatResponse { error_code, ..Default::default() }
    }
}

impl Operation for HeartbeatRequest {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        _version: i16,
    ) -> Result<HeartbeatResponse, ErrorCode> {
        if self.group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        let (id, instance) = (&self.member_id, self.group_instance_id.as_deref());
        let outcome = shard.update(&self.group_id, context, |group, shared| match group {
            Group::Classic(group) => {
                let id = group.identify_in_generation(id, instance, self.generation_id)?;
                group.renew_session(&id, shared, context);
                let must_join = group.is_preparing();
                Ok(if must_join { ErrorCode::REBALANCE_IN_PROGRESS } else { ErrorCode::NONE })
            }
            Group::Consumer(group) => {
                group.classic_heartbeat(id, instance, self.generation_id, shared, context)
            }
        });
        let error_code = outcome.unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))?;
        Ok(HeartbeatResponse { error_code, ..Default::default() })
    }

    /// The member learnt its id and generation from a reply that waited for their record. So slow
    /// replication does not make healthy members give up on their coordinator.
    fn may_skip_commit(&self, _reply: &HeartbeatResponse) -> bool {
        true
    }
}

impl GroupRequest for LeaveGroupRequest {
    type Reply = LeaveGroupResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error_code: ErrorCode, _version: i16) -> LeaveGroupResponse {
        LeaveGroupResponse { error_code, ..Default::default() }
    }
}

impl Operation for LeaveGroupRequest {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        version: i16,
    ) -> Result<LeaveGroupResponse, ErrorCode> {
        if self.group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        let leavers: Vec<_> = if version < BATCHED_LEAVE_VERSION {
            vec![(self.member_id.as_str(), None)]
        } else {
            let members = self.members.iter();
            members.map(|m| (m.member_id.as_str(), m.group_instance_id.as_deref())).collect()
        };
        let errors = shard
            .update(&self.group_id, context, |group, shared| group.leave(&leavers, shared, context))
            .unwrap_or_else(|| vec![ErrorCode::UNKNOWN_MEMBER_ID; leavers.len()]);
        if let ([error], ..BATCHED_LEAVE_VERSION) = (errors.as_slice(), version) {
            return Ok(self.refusal(*error, version));
        }
        let members = self.members.iter().zip(errors).map(|(member, error_code)| MemberResponse {
            member_id: member.member_id.clone(),
            group_instance_id: member.group_instance_id.clone(),
            error_code,
        });
        Ok(LeaveGroupResponse { members: members.collect(), ..Default::default() })
    }
}

impl ClassicGroup {
    pub(super) fn renew_session(&self, id: &MemberId, shared: &mut Shared, context: &Context) {
        if self.start_session(id, shared, context) {
            shared.attendance.hear(&self.id, id, context.now);
        }
    }

    /// Gives it a whole session, though it has not spoken. Returns whether it has a session.
    pub(super) fn start_session(
        &self,
        id: &MemberId,
        shared: &mut Shared,
        context: &Context,
    ) -> bool {
        // A new member's timer bounds its first join instead.
        let Some(member) = self.members.get(id).filter(|member| !member.is_new) else {
            return false;
        };
        shared.timers.set(self.session_timer(id), context.now + member.session_timeout());
        shared.attendance.expect(&self.id, id, context.now);
        true
    }

    pub fn session_expired(&mut self, id: &MemberId, shared: &mut Shared, context: &Context) {
        // The answer to its request renews its session.
        let is_waiting = self.members.get(id).is_some_and(|m| m.is_waiting() && !m.is_new);
        if !is_waiting {
            self.evict(id, Cause::SessionExpired(id.clone()), shared, context);
        }
    }

    /// Removes a member or a pending one, if there is one with this id.
    pub(super) fn evict(
        &mut self,
        id: &MemberId,
        cause: Cause,
        shared: &mut Shared,
        context: &Context,
    ) {
        match self.remove_member(id, ErrorCode::UNKNOWN_MEMBER_ID, shared) {
            Some(_) => self.rebalance(cause, shared, context),
            None => self.complete_join_if_ready(shared, context),
        }
    }

    /// All of `leavers` go in one rebalance.
    pub fn leave(
        &mut self,
        leavers: &[(&str, Option<&str>)],
        shared: &mut Shared,
        context: &Context,
    ) -> Vec<ErrorCode> {
        let mut errors = Vec::with_capacity(leavers.len());
        let mut cause = None;
        for &(member_id, instance) in leavers {
            let Self { members, instances, pending, .. } = &*self;
            match identify_leaver(members, instances, pending, member_id, instance) {
                Ok(id) => {
                    if self.remove_member(&id, ErrorCode::UNKNOWN_MEMBER_ID, shared).is_some() {
                        cause.get_or_insert(Cause::Left(id));
                    }
                    errors.push(ErrorCode::NONE);
                }
                Err(error) => errors.push(error),
            }
        }
        match cause {
            Some(cause) => self.rebalance(cause, shared, context),
            None => self.complete_join_if_ready(shared, context),
        }
        errors
    }
}
