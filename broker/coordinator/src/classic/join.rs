//! `JoinGroup`: who is let in, and what their arrival sets off.

use std::time::Duration;

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::join_group::{
    JoinGroupRequest, JoinGroupRequestProtocol, JoinGroupResponse, JoinGroupResponseMember,
};

use super::member::{Member, Parked, millis};
use super::{ClassicGroup, Phase};
use crate::shard::Shared;
use crate::{Caller, Cause, Context, GroupRequest, MemberId, Settings, Shard, Ticket};

const MEMBER_ID_REQUIRED_VERSION: i16 = 4;
const NULLABLE_PROTOCOL_VERSION: i16 = 7;
const SKIP_ASSIGNMENT_VERSION: i16 = 9;

/// Clears out members that gave up on their first join, however long the rebalance lasts.
const NEW_MEMBER_TIMEOUT: Duration = Duration::from_mins(5);

/// How much of a client's own text goes into a member id or a log line.
const MAX_QUOTED_BYTES: usize = 255;
pub(super) const MAX_MEMBER_ID_BYTES: usize = MAX_QUOTED_BYTES + 37;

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
struct Join<'a> {
    ticket: Ticket,
    request: &'a JoinGroupRequest,
    caller: &'a Caller<'a>,
    /// The id that the member has once it is in.
    id: MemberId,
    shard_is_full: bool,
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
        let shard_is_full = self.seats >= self.shared.settings.limits.members;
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
        self.update(&request.group_id, |group, shared| group.join(join, shared, context))
            .unwrap_or(Err(ErrorCode::UNKNOWN_MEMBER_ID))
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
fn new_member_id(prefix: &str, random: [u8; 16]) -> MemberId {
    let hex = format!("{:032x}", u128::from_be_bytes(random));
    [quote(prefix), &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").into()
}

impl Join<'_> {
    fn member(&self) -> Member {
        // Copied, or each member would keep the whole buffer of its request alive.
        let protocols = self.request.protocols.iter().map(|protocol| JoinGroupRequestProtocol {
            name: protocol.name.clone(),
            metadata: Bytes::copy_from_slice(&protocol.metadata),
        });
        Member {
            instance: self.request.group_instance_id.clone(),
            client_id: self.caller.client_id.to_owned(),
            client_host: self.caller.client_host.to_owned(),
            session_timeout_ms: self.request.session_timeout_ms,
            rebalance_timeout_ms: self.request.rebalance_timeout_ms,
            protocols: protocols.collect(),
            assignment: Bytes::new(),
            parked: None,
            is_new: true,
            owes_sync: false,
        }
    }

    fn cause(&self) -> Cause {
        let reason = self.request.reason.as_deref().filter(|reason| !reason.is_empty());
        Cause::Joined { member: self.id.clone(), reason: reason.map(|r| quote(r).to_owned()) }
    }
}

impl ClassicGroup {
    /// On success the ticket is answered or parked. On an error it is the caller's to answer.
    fn join(
        &mut self,
        join: &Join,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<(), ErrorCode> {
        let instance = join.request.group_instance_id.as_deref();
        let is_first_request = join.request.member_id.is_empty();
        let is_pending = instance.is_none() && self.pending.contains(&join.id);
        // The member whose place the caller takes: itself, or a static member's last incarnation.
        let current = if is_first_request {
            instance.and_then(|instance| self.instances.get(instance)).cloned()
        } else if is_pending {
            None
        } else {
            Some(self.identify(&join.id, instance)?)
        };
        self.check_protocols(join.request, current.as_ref())?;

        let mut member = join.member();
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

        let needs_id_first =
            instance.is_none() && join.caller.version >= MEMBER_ID_REQUIRED_VERSION;
        match current {
            Some(old_id) if is_first_request => {
                self.replace(&old_id, join, member, shared, context)
            }
            Some(_) => self.rejoin(join, member, shared, context),
            None if is_first_request && needs_id_first => self.issue_id(join, shared, context)?,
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

    fn issue_id(
        &mut self,
        join: &Join,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<(), ErrorCode> {
        if self.pending.len() >= shared.settings.limits.pending_members_per_group {
            shared.report_limit(&self.id, "pending members per group");
            // Clients retry this one, and the others will have joined or expired by then.
            return Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
        }
        self.pending.insert(join.id.clone());
        let deadline = context.now + millis(join.request.session_timeout_ms);
        shared.timers.set(self.session_timer(&join.id), deadline);
        let response = JoinGroupResponse {
            member_id: join.id.to_string(),
            ..join.request.refusal(ErrorCode::MEMBER_ID_REQUIRED, join.caller.version)
        };
        shared.output.joins.push((join.ticket, Ok(response)));
        Ok(())
    }

    fn add(&mut self, join: &Join, member: Member, shared: &mut Shared, context: &Context) {
        self.pending.remove(&join.id);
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
