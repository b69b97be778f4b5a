//! `ConsumerGroupHeartbeat` in its group: the one request with which a member joins, stays and leaves.

use std::time::Duration;

use klamm_wire::messages::consumer_group_heartbeat::member_epoch::{JOIN, LEAVE_FOR_NOW};
use klamm_wire::messages::consumer_group_heartbeat::{
    Assignment, ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, TopicPartitions,
};
use klamm_wire::{ErrorCode, PartitionId};

use super::member::{Member, by_topic, in_topic};
use super::{ConsumerGroup, ConsumerHeartbeat};
use crate::group::Refusal;
use crate::shard::Shared;
use crate::{Cause, Context, MemberId, Partitions};

/// How soon a member that waits for partitions asks again. It is no less because librdkafka also
/// takes the interval as the timeout of its next heartbeat.
const WAITING_INTERVAL: Duration = Duration::from_secs(1);

impl ConsumerGroup {
    pub(super) fn heartbeat(
        &mut self,
        beat: &ConsumerHeartbeat,
        shard_is_full: bool,
        shared: &mut Shared,
        context: &Context,
    ) -> Result<ConsumerGroupHeartbeatResponse, Refusal> {
        let request = beat.request;
        let (id, current) = if request.member_epoch == JOIN {
            self.place_for(beat, shard_is_full, shared)?
        } else {
            let id = self.identify_by_epoch(request)?;
            (id.clone(), Some(id))
        };
        // A join says everything anew.
        let old = self.members.get(&id).filter(|_| request.member_epoch != JOIN);
        let profile = beat.profile(old.map(|member| &member.profile))?;
        if old.is_some_and(|old| old.profile != profile) {
            beat.check_size(&profile, context)?;
        }
        // Only what it was given counts, which also bounds the set.
        let was_given = |it: &PartitionId| old.is_some_and(|old| old.granted_in(*it).is_some());
        let owned: Option<Partitions> = request
            .topic_partitions
            .is_some()
            .then(|| owned_in(request).filter(was_given).collect());
        // What it owned in an epoch that is over is no guide: the request may be an old one.
        let is_behind = old.is_some_and(|member| member.epoch != request.member_epoch);
        self.enrol(&id, current.as_ref(), profile, shared, context);
        if !is_behind {
            self.reconcile(&id, owned.as_ref(), shared, context);
        }

        // After an error most clients say everything again, but librdkafka does not after a
        // timeout. So an assignment is also repeated until it is confirmed.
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
            assignment: (is_full || is_behind || !member.has_confirmed)
                .then(|| assignment_of(member)),
            ..Default::default()
        })
    }

    /// The id of a member that joins, and that of the member whose place it takes, if any.
    pub(super) fn place_for(
        &self,
        beat: &ConsumerHeartbeat,
        shard_is_full: bool,
        shared: &mut Shared,
    ) -> Result<(MemberId, Option<MemberId>), Refusal> {
        let id = beat.member_id();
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
                shared.attendance.refuse_successor_of(&self.id, old_id);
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
    ) -> Result<MemberId, Refusal> {
        let id = self.identify(&request.member_id, request.instance_id.as_deref())?;
        let member = self.members.get(&id).filter(|member| !member.is_classic());
        let member = member.ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        let has_missed_a_reply = request.member_epoch == member.previous_epoch
            && !member.is_away()
            && owned_in(request).all(|partition| member.assigned.contains_key(&partition));
        if request.member_epoch == member.epoch || has_missed_a_reply {
            return Ok(id);
        }
        let message = format!(
            "The member is in epoch {}, not {}. It must give up its partitions and join again.",
            member.epoch, request.member_epoch
        );
        Err(Refusal::new(ErrorCode::FENCED_MEMBER_EPOCH, message))
    }

    pub(super) fn heartbeat_to_leave(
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

fn owned_in(request: &ConsumerGroupHeartbeatRequest) -> impl Iterator<Item = PartitionId> {
    request.topic_partitions.iter().flatten().flat_map(|it| in_topic(it.topic_id, &it.partitions))
}

fn assignment_of(member: &Member) -> Assignment {
    let topics = by_topic(member.assigned.keys()).into_iter();
    let topics = topics.map(|(topic_id, partitions)| TopicPartitions { topic_id, partitions });
    Assignment { topic_partitions: topics.collect() }
}
