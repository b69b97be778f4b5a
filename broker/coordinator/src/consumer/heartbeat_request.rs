//! `ConsumerGroupHeartbeat` as it arrives: its checks, and the way to its group.

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::member_epoch::{JOIN, LEAVE, LEAVE_FOR_NOW};
use klamm_wire::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};

use super::persist::can_store;
use crate::admin::NO_SUCH_GROUP;
use crate::classic::{MAX_MEMBER_ID_BYTES, new_member_id};
use crate::group::{Group, Refusal};
use crate::pattern;
use crate::record::MemberProfile;
use crate::{Caller, Context, GroupRequest, MemberId, Operation, Settings, Shard};

/// From this version on, the client makes its own member id.
const OWN_ID_VERSION: i16 = 1;

pub struct ConsumerHeartbeat<'a> {
    pub request: &'a ConsumerGroupHeartbeatRequest,
    pub caller: Caller<'a>,
    /// What a member id is made from, if the client brings none.
    pub random: [u8; 16],
}

impl GroupRequest for ConsumerHeartbeat<'_> {
    type Reply = ConsumerGroupHeartbeatResponse;

    fn group_id(&self) -> &str {
        &self.request.group_id
    }

    fn refusal(&self, error_code: ErrorCode, _version: i16) -> ConsumerGroupHeartbeatResponse {
        ConsumerGroupHeartbeatResponse { error_code, ..Default::default() }
    }
}

impl Operation for ConsumerHeartbeat<'_> {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        version: i16,
    ) -> Result<ConsumerGroupHeartbeatResponse, ErrorCode> {
        Ok(self.serve(shard, context).unwrap_or_else(|Refusal { code, message }| {
            ConsumerGroupHeartbeatResponse { error_message: message, ..self.refusal(code, version) }
        }))
    }

    /// A heartbeat that tells and learns nothing does not wait, so slow replication evicts nobody.
    fn may_skip_commit(&self, reply: &ConsumerGroupHeartbeatResponse) -> bool {
        let request = self.request;
        let tells_nothing = request.member_epoch > JOIN
            && request.rack_id.is_none()
            && request.rebalance_timeout_ms == -1
            && request.subscribed_topic_names.is_none()
            && request.subscribed_topic_regex.is_none()
            && request.server_assignor.is_none()
            && request.topic_partitions.is_none();
        tells_nothing && reply.member_epoch == request.member_epoch && reply.assignment.is_none()
    }
}

impl ConsumerHeartbeat<'_> {
    fn serve(
        &self,
        shard: &mut Shard,
        context: &Context,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        let (request, shard_is_full) = (self.request, shard.is_full());
        self.validate(&shard.shared.settings)?;
        if request.member_epoch == JOIN {
            // A join that is refused creates and upgrades nothing.
            self.check_size(&self.profile(None)?, context)?;
            shard.ensure_group(&request.group_id, context)?;
        }
        let outcome = shard.update(&request.group_id, context, |group, shared| {
            let parked = match request.member_epoch {
                JOIN => group.upgrade(shared, context, |new, shared| {
                    new.place_for(self, shard_is_full, shared).map(drop)
                })?,
                _ => Vec::new(),
            };
            let Group::Consumer(group) = group else {
                // It was a member once, or it would not have an epoch, and can be one again.
                let message = "The group has gone over to the classic protocol.";
                return Err(Refusal::new(ErrorCode::UNKNOWN_MEMBER_ID, message));
            };
            let response = match request.member_epoch {
                LEAVE | LEAVE_FOR_NOW => group.heartbeat_to_leave(request, shared, context),
                _ => group.heartbeat(self, shard_is_full, shared, context),
            };
            for (id, ticket) in parked {
                group.answer_join(&id, ticket, shared, context);
            }
            response
        });
        outcome.unwrap_or_else(|| Err(Refusal::new(ErrorCode::UNKNOWN_MEMBER_ID, NO_SUCH_GROUP)))
    }

    fn validate(&self, settings: &Settings) -> Result<(), Refusal> {
        let request = self.request;
        let is_joining = request.member_epoch == JOIN;
        let may_lack_id = is_joining && self.caller.version < OWN_ID_VERSION;
        let is_blank = |text: &Option<String>| text.as_ref().is_some_and(|it| it.trim().is_empty());
        let has_subscription =
            request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some();
        let owns_nothing = request.topic_partitions.as_ref().is_some_and(Vec::is_empty);
        let faults = [
            (request.group_id.trim().is_empty(), "The group id is empty."),
            (request.member_id.trim().is_empty() && !may_lack_id, "The member id is empty."),
            (request.member_id.len() > MAX_MEMBER_ID_BYTES, "The member id is too long."),
            (is_blank(&request.instance_id), "The instance id is empty."),
            (is_blank(&request.rack_id), "The rack id is empty."),
            (request.member_epoch < LEAVE_FOR_NOW, "The member epoch is below -2."),
            (
                request.member_epoch == LEAVE_FOR_NOW && request.instance_id.is_none(),
                "Only a member with an instance id can leave with epoch -2.",
            ),
            (is_joining && request.rebalance_timeout_ms < 0, "To join, give a rebalance timeout."),
            (is_joining && !owns_nothing, "To join, give an empty list of owned partitions."),
            (is_joining && !has_subscription, "To join, give topic names or a regular expression."),
        ];
        if let Some((_, message)) = faults.into_iter().find(|(is_fault, _)| *is_fault) {
            return Err(Refusal::new(ErrorCode::INVALID_REQUEST, message));
        }
        let assignors = || settings.consumer.assignors.iter().map(|assignor| assignor.name());
        if request.server_assignor.as_ref().is_some_and(|wish| assignors().all(|it| it != wish)) {
            let message =
                format!("This broker's assignors are {}.", Vec::from_iter(assignors()).join(", "));
            return Err(Refusal::new(ErrorCode::UNSUPPORTED_ASSIGNOR, message));
        }
        Ok(())
    }

    pub(super) fn member_id(&self) -> MemberId {
        match self.request.member_id.as_str() {
            "" => new_member_id(self.caller.client_id, self.random),
            id => id.into(),
        }
    }

    pub(super) fn check_size(
        &self,
        profile: &MemberProfile,
        context: &Context,
    ) -> Result<(), Refusal> {
        if can_store(&self.group_id().into(), &self.member_id(), profile, context) {
            return Ok(());
        }
        let message = "The subscription exceeds max.message.bytes of __consumer_offsets.";
        Err(Refusal::new(ErrorCode::INVALID_REQUEST, message))
    }

    /// What the member will have said of itself, counting what this request leaves as it was.
    pub(super) fn profile(&self, old: Option<&MemberProfile>) -> Result<MemberProfile, Refusal> {
        let (request, mut profile) = (self.request, old.cloned().unwrap_or_default());
        let replace = |field: &mut Option<String>, new: &Option<String>| {
            if new.is_some() {
                field.clone_from(new);
            }
        };
        replace(&mut profile.instance_id, &request.instance_id);
        replace(&mut profile.rack_id, &request.rack_id);
        replace(&mut profile.server_assignor, &request.server_assignor);
        if request.rebalance_timeout_ms >= 0 {
            profile.rebalance_timeout_ms = request.rebalance_timeout_ms;
        }
        if let Some(names) = &request.subscribed_topic_names {
            profile.subscribe_to(names.clone());
        }
        if let Some(regex) = &request.subscribed_topic_regex
            && profile.subscribed_topic_regex.as_ref() != Some(regex)
        {
            pattern::compile(regex).map_err(|error| {
                // The crate's message quotes the whole pattern before it gives the reason.
                let error = error.to_string();
                let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                let message = format!("The regular expression is not valid: {reason}");
                Refusal::new(ErrorCode::INVALID_REGULAR_EXPRESSION, message)
            })?;
            profile.subscribed_topic_regex = Some(regex.clone()).filter(|it| !it.is_empty());
        }
        self.caller.client_id.clone_into(&mut profile.client_id);
        self.caller.client_host.clone_into(&mut profile.client_host);
        let has_pattern = profile.subscribed_topic_regex.is_some();
        (if has_pattern { self.caller.principal } else { "" }).clone_into(&mut profile.principal);
        Ok(profile)
    }
}
