//! How a member of either protocol comes, stays and goes.

use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::consumer_group_heartbeat::member_epoch;

use super::ConsumerGroup;
use super::member::Member;
use crate::classic::millis;
use crate::record::MemberProfile;
use crate::shard::Shared;
use crate::timers::Timer;
use crate::{Cause, Context, MemberId};

impl ConsumerGroup {
    pub(super) fn session_timer(&self, id: &MemberId) -> Timer {
        Timer::Session(self.id.clone(), id.clone())
    }

    pub(super) fn overdue_timer(&self, id: &MemberId) -> Timer {
        Timer::Overdue(self.id.clone(), id.clone())
    }

    /// Why there is no room for one more member, if there is none.
    pub(super) fn limit_in_the_way(
        &self,
        shard_is_full: bool,
        shared: &mut Shared,
    ) -> Option<&'static str> {
        let limit = if self.members.len() >= shared.settings.consumer.max_size {
            "group.consumer.max.size"
        } else if shard_is_full {
            "members per coordinator partition"
        } else {
            return None;
        };
        shared.report_limit(&self.id, limit);
        Some(limit)
    }

    /// Adds a member, or updates it. One that `replaces` another takes over all that it had.
    pub(super) fn enrol(
        &mut self,
        id: &MemberId,
        replaces: Option<&MemberId>,
        profile: MemberProfile,
        shared: &mut Shared,
        context: &Context,
    ) {
        self.pending.remove(id);
        if !self.members.contains_key(id) {
            shared.attendance.arrive(&self.id, id, replaces, context.now);
        }
        let old_id = replaces.unwrap_or(id);
        let is_unchanged =
            old_id == id && self.members.get(id).is_some_and(|it| it.profile == profile);
        if !is_unchanged {
            let old = self.take_member(old_id);
            let cause = match &old {
                None => Some(Cause::Joined { member: id.clone(), reason: None }),
                Some(old) if wishes(&old.profile) == wishes(&profile) => None,
                Some(_) => Some(Cause::SubscriptionChanged(id.clone())),
            };
            let mut member = Member { profile, ..old.unwrap_or_default() };
            if old_id != id {
                member.epoch = member_epoch::JOIN;
            }
            self.insert_member(id.clone(), member);
            if let Some(cause) = cause {
                self.advance(cause, shared, context);
                self.trim_target(id, context);
            }
            if old_id != id {
                self.forget(old_id, shared);
            }
            self.save_member(id, shared);
        }
        self.renew_session(id, shared, context);
    }

    pub(super) fn renew_session(&self, id: &MemberId, shared: &mut Shared, context: &Context) {
        if self.start_session(id, shared, context) {
            shared.attendance.hear(&self.id, id, context.now);
        }
    }

    /// Gives it a whole session, though it has not spoken. Returns whether it is a member.
    pub(super) fn start_session(
        &self,
        id: &MemberId,
        shared: &mut Shared,
        context: &Context,
    ) -> bool {
        let Some(member) = self.members.get(id) else { return false };
        let timeout = self.session_timeout(member, context);
        shared.timers.set(self.session_timer(id), context.now + timeout);
        shared.attendance.expect(&self.id, id, context.now);
        true
    }

    pub(super) fn session_timeout(&self, member: &Member, context: &Context) -> Duration {
        match &member.profile.classic {
            Some(classic) => millis(classic.session_timeout_ms),
            None => context.configs.timing(&self.id).session_timeout,
        }
    }

    /// A static member stops, and its partitions wait for it for one session.
    pub(super) fn leave_for_now(&mut self, id: &MemberId, shared: &mut Shared, context: &Context) {
        if let Some(member) = self.members.get_mut(id) {
            (member.previous_epoch, member.epoch) = (member.epoch, member_epoch::LEAVE_FOR_NOW);
            member.revoke_what_it_loses();
            member.release(&mut self.held);
        }
        self.save_member(id, shared);
        shared.timers.cancel(self.overdue_timer(id));
        self.renew_session(id, shared, context);
    }

    /// Removes members or pending ones, all in one epoch.
    pub fn evict(
        &mut self,
        ids: &[MemberId],
        cause: Cause,
        shared: &mut Shared,
        context: &Context,
    ) {
        let before = self.members.len();
        for id in ids {
            self.pending.remove(id);
            self.take_member(id);
        }
        if self.members.len() < before {
            self.advance(cause, shared, context);
        }
        for id in ids {
            self.forget(id, shared);
        }
    }

    /// For an id that is no longer a member's.
    fn forget(&self, id: &MemberId, shared: &mut Shared) {
        shared.timers.cancel(self.session_timer(id));
        shared.timers.cancel(self.overdue_timer(id));
        shared.attendance.forget(&self.id, id);
        self.save_member(id, shared);
    }

    /// `LeaveGroup`, from classic members or from an administrator.
    pub fn leave(
        &mut self,
        leavers: &[(&str, Option<&str>)],
        shared: &mut Shared,
        context: &Context,
    ) -> Vec<ErrorCode> {
        let found = leavers.iter().map(|&(member_id, instance)| {
            let Self { members, instances, pending, .. } = self;
            crate::group::identify_leaver(members, instances, pending, member_id, instance)
        });
        let found: Vec<_> = found.collect();
        let ids: Vec<_> = found.iter().flatten().cloned().collect();
        if let Some(first) = ids.first() {
            self.evict(&ids, Cause::Left(first.clone()), shared, context);
        }
        found.into_iter().map(|result| result.err().unwrap_or(ErrorCode::NONE)).collect()
    }

    /// Ends the timers of a group that has no members.
    pub fn dissolve(self, shared: &mut Shared) {
        for id in &self.pending {
            shared.timers.cancel(self.session_timer(id));
        }
    }
}

/// What calls for a new assignment when it changes. A rack does not: a pod that restarts in another
/// zone keeps its partitions, and its rack counts from the next assignment on.
fn wishes(profile: &MemberProfile) -> impl PartialEq {
    let MemberProfile { subscribed_topic_names, subscribed_topic_regex, server_assignor, .. } =
        profile;
    (subscribed_topic_names, subscribed_topic_regex, server_assignor)
}
