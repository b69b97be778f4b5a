//! `ConsumerGroupHeartbeat`: the one request with which a member joins, stays and leaves.

use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::member_epoch::{JOIN, LEAVE, LEAVE_FOR_NOW};
use klamm_wire::messages::consumer_group_heartbeat::{
    Assignment, ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};

use super::member::{Member, by_topic, in_topic};
use super::{ConsumerGroup, pattern};
use crate::admin::NO_SUCH_GROUP;
use crate::classic::{MAX_MEMBER_ID_BYTES, new_member_id};
use crate::group::{Group, Refusal};
use crate::record::MemberProfile;
use crate::shard::Shared;
use crate::{
    Caller, Cause, Context, GroupRequest, MemberId, Operation, Partitions, Settings, Shard,
};

/// From this version on, the client makes its own member id.
const OWN_ID_VERSION: i16 = 1;

/// How soon a member that waits for partitions asks again. It is no less because librdkafka also
/// takes the interval as the timeout of its next heartbeat.
const WAITING_INTERVAL: Duration = Duration::from_secs(1);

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
            // A join that is refused for what it says creates and upgrades nothing.
            self.profile(None)?;
            shard.ensure_group(&request.group_id, context)?;
        }
        let outcome = shard.update(&request.group_id, context, |group, shared| {
            let parked = match request.member_epoch {
                JOIN => group.upgrade(shared, context)?,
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
        outcome.unwrap_or_else(|| Err(Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, NO_SUCH_GROUP)))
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

    /// What the member will have said of itself, counting what this request leaves as it was.
    fn profile(&self, old: Option<&MemberProfile>) -> Result<MemberProfile, Refusal> {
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
        Ok(profile)
    }
}

impl ConsumerGroup {
    fn heartbeat(
        &mut self,
        beat: &ConsumerHeartbeat,
        shard_is_full: bool,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        let request = beat.request;
        let owned: Option<Partitions> = request.topic_partitions.as_ref().map(|topics| {
            topics.iter().flat_map(|topic| in_topic(topic.topic_id, &topic.partitions)).collect()
        });
        let (id, current) = if request.member_epoch == JOIN {
            self.place_for(beat, shard_is_full, shared)?
        } else {
            let id = self.identify_by_epoch(request, owned.as_ref())?;
            (id.clone(), Some(id))
        };
        // A join says everything anew.
        let old = self.members.get(&id).filter(|_| request.member_epoch != JOIN);
        let profile = beat.profile(old.map(|member| &member.profile))?;
        if old.is_none_or(|old| old.profile != profile) && !self.can_store(&id, &profile, context) {
            let message = "The subscription exceeds max.message.bytes of __consumer_offsets.";
            return Err(Refusal::new(ErrorCode::INVALID_REQUEST, message));
        }
        // What it owned in an epoch that is over is no guide: the request may be an old one.
        let is_behind = old.is_some_and(|member| member.epoch != request.member_epoch);
        self.enrol(&id, current.as_ref(), profile, shared, context);
        let has_changed = !is_behind && self.reconcile(&id, owned.as_ref(), shared, context);

        // Clients say everything again after an error, when a reply may have been lost.
        let is_full = request.rebalance_timeout_ms >= 0 && owned.is_some();
        let member = self.members.get(&id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        let mut interval = context.configs.timing(&self.id).heartbeat_interval;
        if member.awaits_release || member.epoch != self.epoch {
            interval = interval.min(WAITING_INTERVAL);
        }
        Ok(ConsumerGroupHeartbeatResponse {
            member_id: Some(id.to_string()),
            member_epoch: member.epoch,
            heartbeat_interval_ms: interval.as_millis().try_into().unwrap_or(i32::MAX),
            assignment: (is_full || is_behind || has_changed).then(|| assignment_of(member)),
            ..Default::default()
        })
    }

    /// The id of a member that joins, and that of the member whose place it takes, if any.
    fn place_for(
        &self,
        beat: &ConsumerHeartbeat,
        shard_is_full: bool,
        shared: &mut Shared,
    ) -> Result<(MemberId, Option<MemberId>), Refusal> {
        let id = match beat.request.member_id.as_str() {
            "" => new_member_id(beat.caller.client_id, beat.random),
            id => id.into(),
        };
        let instance = &beat.request.instance_id;
        if let Some(known) = self.members.get(&id) {
            // It was fenced, or missed the reply to its join.
            if known.is_classic() || known.profile.instance_id != *instance {
                let message = "The member id is in use by another kind of member.";
                return Err(Refusal::new(ErrorCode::INVALID_REQUEST, message));
            }
            return Ok((id, None));
        }
        let holder = instance.as_ref().and_then(|instance| self.instances.get(instance));
        match holder.and_then(|holder| self.members.get_key_value(holder)) {
            // A classic static member stops without a word.
            Some((old_id, old)) if old.is_away() || old.is_classic() => {
                Ok((id, Some(old_id.clone())))
            }
            Some((old_id, _)) => {
                let message = format!(
                    "Member {old_id} has this instance id until it leaves or its session expires."
                );
                Err(Refusal::new(ErrorCode::UNRELEASED_INSTANCE_ID, message))
            }
            None => match self.limit_in_the_way(shard_is_full, shared) {
                Some(limit) => {
                    let message = format!("The group is at the limit of {limit}.");
                    Err(Refusal::new(ErrorCode::GROUP_MAX_SIZE_REACHED, message))
                }
                None => Ok((id, None)),
            },
        }
    }

    fn identify_by_epoch(
        &self,
        request: &ConsumerGroupHeartbeatRequest,
        owned: Option<&Partitions>,
    ) -> Result<MemberId, Refusal> {
        let id = self.identify(&request.member_id, request.instance_id.as_deref())?;
        let member = self.members.get(&id).filter(|member| !member.is_classic());
        let member = member.ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        let has_missed_a_reply = request.member_epoch == member.previous_epoch
            && !member.is_away()
            && owned.into_iter().flatten().all(|partition| member.assigned.contains_key(partition));
        if request.member_epoch == member.epoch || has_missed_a_reply {
            return Ok(id);
        }
        let message = format!(
            "The member is in epoch {}, not {}. It must give up its partitions and join again.",
            member.epoch, request.member_epoch
        );
        Err(Refusal::new(ErrorCode::FENCED_MEMBER_EPOCH, message))
    }

    fn heartbeat_to_leave(
        &mut self,
        request: &ConsumerGroupHeartbeatRequest,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        let id = self.identify(&request.member_id, request.instance_id.as_deref())?;
        if self.members.get(&id).is_some_and(Member::is_classic) {
            return Err(ErrorCode::UNKNOWN_MEMBER_ID.into());
        }
        match request.member_epoch {
            LEAVE_FOR_NOW => self.leave_for_now(&id, shared, context),
            _ => self.evict(std::slice::from_ref(&id), Cause::Left(id.clone()), shared, context),
        }
        Ok(ConsumerGroupHeartbeatResponse {
            member_id: Some(id.to_string()),
            member_epoch: request.member_epoch,
            ..Default::default()
        })
    }
}

fn assignment_of(member: &Member) -> Assignment {
    let topics = by_topic(member.assigned.keys()).into_iter();
    let topics = topics.map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions });
    Assignment { topic_partitions: topics.collect() }
}
