//! `SyncGroup`: the leader hands in the assignment, and each member collects its part.

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};

use super::member::{Member, Parked};
use super::{ClassicGroup, Phase};
use crate::group::Group;
use crate::shard::Shared;
use crate::{Cause, Context, GroupRequest, Shard, Ticket};

impl GroupRequest for SyncGroupRequest {
    type Reply = SyncGroupResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error: ErrorCode, _version: i16) -> SyncGroupResponse {
        // The Java client takes a loading coordinator for a fatal error here. Rejoining is safe.
        let error_code = if error == ErrorCode::COORDINATOR_LOAD_IN_PROGRESS {
            ErrorCode::REBALANCE_IN_PROGRESS
        } else {
            error
        };
        SyncGroupResponse { error_code, ..Default::default() }
    }
}

impl Shard {
    /// The answer comes under `ticket`, in this output or a later one.
    pub fn sync_group(&mut self, ticket: Ticket, request: &SyncGroupRequest, context: &Context) {
        let result = if request.group_id.is_empty() {
            Err(ErrorCode::INVALID_GROUP_ID)
        } else {
            self.update(&request.group_id, context, |group, shared| match group {
                Group::Classic(group) => group.sync(ticket, request, shared, context),
                Group::Consumer(group) => {
                    let response = group.sync(request, shared, context)?;
                    shared.output.syncs.push((ticket, Ok(response)));
                    Ok(())
                }
            })
            .unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))
        };
        if let Err(error) = result {
            self.shared.output.syncs.push((ticket, Err(error)));
        }
    }
}

impl ClassicGroup {
    fn sync(
        &mut self,
        ticket: Ticket,
        request: &SyncGroupRequest,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<(), ErrorCode> {
        let instance = request.group_instance_id.as_deref();
        let id =
            self.identify_in_generation(&request.member_id, instance, request.generation_id)?;
        if request.protocol_type.as_ref().is_some_and(|claimed| *claimed != self.protocol_type)
            || (request.protocol_name.is_some() && request.protocol_name != self.protocol)
        {
            return Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL);
        }
        if self.is_preparing() {
            return Err(ErrorCode::REBALANCE_IN_PROGRESS);
        }
        let member = self.members.get_mut(&id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        member.owes_sync = false;
        if self.phase == Phase::Stable {
            let assignment = member.assignment.clone();
            shared.output.syncs.push((ticket, Ok(self.sync_response(assignment))));
            self.renew_session(&id, shared, context);
        } else {
            member.park(Parked::Sync(ticket), &mut shared.output);
            if self.is_leader(&id) {
                self.assign(request, shared, context);
            }
        }
        Ok(())
    }

    fn assign(&mut self, request: &SyncGroupRequest, shared: &mut Shared, context: &Context) {
        for part in &request.assignments {
            if let Some(member) = self.members.get_mut(part.member_id.as_str()) {
                member.assignment = Bytes::copy_from_slice(&part.assignment);
            }
        }
        if self.record_bytes(&self.protocol_type, self.members.iter()) > context.max_batch_bytes {
            for member in self.members.values_mut() {
                member.assignment = Bytes::new();
            }
            self.answer_syncs(shared, context, |_, _| Err(ErrorCode::UNKNOWN_SERVER_ERROR));
            self.rebalance(Cause::AssignmentTooLarge, shared, context);
            return;
        }
        self.phase = Phase::Stable;
        self.persist(shared, context);
        self.report_settled(shared);
        self.answer_syncs(shared, context, |group, member| {
            Ok(group.sync_response(member.assignment.clone()))
        });
    }

    pub(super) fn answer_syncs(
        &mut self,
        shared: &mut Shared,
        context: &Context,
        answer: impl Fn(&Self, &Member) -> Result<SyncGroupResponse, ErrorCode>,
    ) {
        for (id, member) in &self.members {
            if let Some(Parked::Sync(ticket)) = member.parked {
                shared.output.syncs.push((ticket, answer(self, member)));
                self.renew_session(id, shared, context);
            }
        }
        for member in self.members.values_mut() {
            member.parked.take_if(|parked| matches!(parked, Parked::Sync(_)));
        }
    }

    fn sync_response(&self, assignment: Bytes) -> SyncGroupResponse {
        SyncGroupResponse {
            protocol_type: Some(self.protocol_type.clone()),
            protocol_name: self.protocol.clone(),
            assignment,
            ..Default::default()
        }
    }
}
