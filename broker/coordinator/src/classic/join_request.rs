//! `JoinGroup` as it arrives: its checks, the member's id, and the way to its group.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse,
};

use super::member::millis;
use crate::group::{Group, identify};
use crate::migration::ClassicMember;
use crate::shard::Shared;
use crate::timers::Timer;
use crate::{Caller, Cause, Context, GroupId, GroupRequest, MemberId, Settings, Shard, Ticket};

const MEMBER_ID_REQUIRED_VERSION: i16 = 4;
const NULLABLE_PROTOCOL_VERSION: i16 = 7;

/// How much of a client's own text goes into a member id or a log line.
const MAX_QUOTED_BYTES: usize = 255;
pub(crate) const MAX_MEMBER_ID_BYTES: usize = MAX_QUOTED_BYTES + 37;

impl GroupRequest for JoinGroupRequest {
    type Reply = JoinGroupResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error_code: ErrorCode, version: i16) -> JoinGroupResponse {
        let is_out =
            [ErrorCode::UNKNOWN_MEMBER_ID, ErrorCode::GROUP_MAX_SIZE_REACHED].contains(&error_code);
        JoinGroupResponse {
            error_code,
            member_id: if is_out { String::new() } else { self.member_id.clone() },
            protocol_name: (version < NULLABLE_PROTOCOL_VERSION).then(String::new),
            ..Default::default()
        }
    }
}

/// One `JoinGroup` on its way through the group.
pub(crate) struct Join<'a> {
    pub ticket: Ticket,
    pub request: &'a JoinGroupRequest,
    pub caller: &'a Caller<'a>,
    /// The id that the member has once it is in.
    pub id: MemberId,
    pub shard_is_full: bool,
}

impl Shard {
    /// The answer comes under `ticket`, in this output or a later one. A new member's id is made
    /// from `random`.
    pub fn join_group(
        &mut self,
        ticket: Ticket,
        request: &JoinGroupRequest,
        caller: &Caller,
        random: [u8; 16],
        context: &Context,
    ) {
        let id = if request.member_id.is_empty() {
            new_member_id(request.group_instance_id.as_deref().unwrap_or(caller.client_id), random)
        } else {
            request.member_id.as_str().into()
        };
        let shard_is_full = self.is_full();
        if let Err(error) =
            self.try_join(&Join { ticket, request, caller, id, shard_is_full }, context)
        {
            self.shared.output.joins.push((ticket, Err(error)));
        }
    }

    fn try_join(&mut self, join: &Join, context: &Context) -> Result<(), ErrorCode> {
        let request = join.request;
        validate(request, &self.shared.settings)?;
        if request.member_id.is_empty() {
            self.ensure_group(&request.group_id, context)?;
        }
        let outcome = self.update(&request.group_id, context, |group, shared| {
            if group.is_empty() {
                group.downgrade(shared, context);
            }
            match group {
                Group::Classic(group) => group.join(join, shared, context),
                Group::Consumer(group) => group.join(join, shared, context),
            }
        });
        outcome.unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))
    }
}

fn validate(request: &JoinGroupRequest, settings: &Settings) -> Result<(), ErrorCode> {
    let sessions = settings.min_session_timeout..=settings.max_session_timeout;
    if request.group_id.is_empty() {
        Err(ErrorCode::INVALID_GROUP_ID)
    } else if request.session_timeout_ms < 0
        || !sessions.contains(&millis(request.session_timeout_ms))
    {
        Err(ErrorCode::INVALID_SESSION_TIMEOUT)
    } else if request.protocol_type.is_empty() || request.protocols.is_empty() {
        Err(ErrorCode::INCONSISTENT_GROUP_PROTOCOL)
    } else if request.protocols.len() > settings.limits.protocols_per_member {
        Err(ErrorCode::INVALID_REQUEST)
    } else {
        Ok(())
    }
}

fn quote(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)]
}

/// Shaped like Kafka's: the client or instance id, then a UUID.
pub(crate) fn new_member_id(prefix: &str, random: [u8; 16]) -> MemberId {
    let hex = format!("{:032x}", u128::from_be_bytes(random));
    [quote(prefix), &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
}

impl Join<'_> {
    pub fn classic_member(&self) -> ClassicMember {
        // Copied, or each member would keep the whole buffer of its request alive.
        let protocols = self.request.protocols.iter().map(|protocol| JoinGroupRequestProtocol {
            name: protocol.name.clone(),
            metadata: Bytes::copy_from_slice(&protocol.metadata),
        });
        ClassicMember {
            instance: self.request.group_instance_id.clone(),
            client_id: self.caller.client_id.to_owned(),
            client_host: self.caller.client_host.to_owned(),
            session_timeout_ms: self.request.session_timeout_ms,
            rebalance_timeout_ms: self.request.rebalance_timeout_ms,
            protocols: protocols.collect(),
            assignment: Bytes::new(),
        }
    }

    /// The member whose place the caller takes: itself, or a static member's last incarnation.
    pub fn predecessor<M>(
        &self,
        members: &BTreeMap<MemberId, M>,
        instances: &BTreeMap<String, MemberId>,
        pending: &BTreeSet<MemberId>,
    ) -> Result<Option<MemberId>, ErrorCode> {
        let instance = self.request.group_instance_id.as_deref();
        if self.request.member_id.is_empty() {
            Ok(instance.and_then(|instance| instances.get(instance)).cloned())
        } else if instance.is_none() && pending.contains(&self.id) {
            Ok(None)
        } else {
            identify(members, instances, &self.id, instance).map(Some)
        }
    }

    pub fn needs_id_first(&self) -> bool {
        self.request.member_id.is_empty()
            && self.request.group_instance_id.is_none()
            && self.caller.version >= MEMBER_ID_REQUIRED_VERSION
    }

    pub fn issue_id(
        &self,
        group: &GroupId,
        pending: &mut BTreeSet<MemberId>,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<(), ErrorCode> {
        if pending.len() >= shared.settings.limits.pending_members_per_group {
            shared.report_limit(group, "pending members per group");
            // Clients retry this one, and the others will have joined or expired by then.
            return Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
        }
        pending.insert(self.id.clone());
        let deadline = context.now + millis(self.request.session_timeout_ms);
        shared.timers.set(Timer::Session(group.clone(), self.id.clone()), deadline);
        let response = JoinGroupResponse {
            member_id: self.id.to_string(),
            ..self.request.refusal(ErrorCode::MEMBER_ID_REQUIRED, self.caller.version)
        };
        shared.output.joins.push((self.ticket, Ok(response)));
        Ok(())
    }

    pub(super) fn cause(&self) -> Cause {
        let reason = self.request.reason.as_deref().filter(|reason| !reason.is_empty());
        Cause::Joined { member: self.id.clone(), reason: reason.map(|r| quote(r).to_owned()) }
    }
}
