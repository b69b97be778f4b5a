//! The groups of one partition of `__consumer_offsets`.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::{ErrorCode, ProducerId, TopicId};

use crate::attendance::Attendance;
use crate::classic::ClassicGroup;
use crate::consumer::ConsumerGroup;
use crate::group::Group;
use crate::record::Record;
use crate::timers::{Timer, Timers};
use crate::{Cause, Context, Event, GroupId, Output, Settings, Stored, classic, consumer};

#[derive(Debug)]
pub struct Shard {
    /// Every group that exists, those with nothing but offsets included.
    pub(crate) groups: BTreeMap<GroupId, Group>,
    /// Members and pending members of all groups.
    pub(crate) seats: usize,
    pub(crate) shared: Shared,
}

/// The part of a shard that a group works on while it is itself borrowed.
#[derive(Debug)]
pub(crate) struct Shared {
    pub settings: Settings,
    pub timers: Timers,
    pub attendance: Attendance,
    pub output: Output,
    stored: Stored,
}

impl Shared {
    pub fn stored(&self) -> &Stored {
        &self.stored
    }

    pub fn write(&mut self, record: Record) {
        self.stored.replay(record.clone());
        self.output.records.push(record);
    }

    pub fn stage(&mut self, producer: ProducerId, record: Record) {
        self.stored.stage(producer, record.clone());
        self.output.staged.push(record);
    }

    pub fn report_limit(&mut self, group: &str, limit: &'static str) {
        self.output.events.push(Event::LimitReached { group: group.into(), limit });
    }
}

impl Shard {
    /// Takes over from whoever wrote `stored`. Every member gets a fresh session, so the move
    /// itself causes no rebalance.
    pub fn new(settings: Settings, stored: Stored, context: &Context) -> Self {
        let mut groups = BTreeMap::new();
        for id in stored.offsets().keys().chain(stored.staged().groups()) {
            groups.insert(id.clone(), Group::Classic(ClassicGroup::new(id.clone())));
        }
        for (id, value) in stored.groups() {
            groups.insert(id.clone(), Group::Classic(ClassicGroup::from_record(id.clone(), value)));
        }
        let mut remnants = Vec::new();
        for (id, records) in stored.consumer_groups() {
            match ConsumerGroup::from_records(id.clone(), records) {
                Some(group) => _ = groups.insert(id.clone(), Group::Consumer(group)),
                None => remnants.push(id.clone()),
            }
        }
        let mut shared = Shared {
            settings,
            stored,
            timers: Timers::default(),
            attendance: Attendance::default(),
            output: Output::default(),
        };
        for id in &remnants {
            consumer::erase(id, &mut shared);
        }
        for (id, group) in &mut groups {
            if matches!(group, Group::Consumer(_)) {
                classic::erase(id, &mut shared);
            }
            group.resume(&mut shared, context);
        }
        let seats = groups.values().map(Group::seats).sum();
        let mut shard = Self { groups, seats, shared };
        shard.drop_deleted_topics(context);
        shard.schedule_retention(context);
        shard
    }

    pub fn take_output(&mut self) -> Output {
        std::mem::take(&mut self.shared.output)
    }

    /// `None` while the shard has no groups.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.shared.timers.next_deadline()
    }

    pub fn handle_timers(&mut self, context: &Context) {
        while let Some(timer) = self.shared.timers.pop_due(context.now) {
            match timer {
                Timer::Session(group, member) => {
                    self.update(&group, context, |group, shared| {
                        group.session_expired(&member, shared, context);
                    });
                }
                Timer::Phase(group) => {
                    self.update(&group, context, |group, shared| {
                        if let Group::Classic(group) = group {
                            group.phase_expired(shared, context);
                        }
                    });
                }
                Timer::Overdue(group, member) => {
                    self.update(&group, context, |group, shared| {
                        if let Group::Consumer(group) = group {
                            let cause = Cause::Overdue(member.clone());
                            group.evict(&[member], cause, shared, context);
                        }
                    });
                }
                Timer::Retention => {
                    // A topic can come and go between two looks of the owner's.
                    self.drop_deleted_topics(context);
                    self.expire_offsets(context);
                    self.schedule_retention(context);
                }
            }
        }
    }

    /// Call with each marker that is appended to the log, before anything else is.
    pub fn end_transaction(&mut self, producer: ProducerId, is_commit: bool) {
        self.shared.stored.end_transaction(producer, is_commit);
    }

    /// Call when topics were `created`, grown or deleted, or their replicas are in other racks.
    pub fn topics_changed(&mut self, created: &[TopicId], context: &Context) {
        for group in self.groups.values_mut() {
            if let Group::Consumer(group) = group {
                group.topics_changed(created, &mut self.shared, context);
            }
        }
    }

    /// Call when [`Topics::is_visible`](crate::Topics::is_visible) may answer differently.
    pub fn rights_changed(&mut self, context: &Context) {
        for group in self.groups.values_mut() {
            if let Group::Consumer(group) = group {
                group.rights_changed(&mut self.shared, context);
            }
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.seats >= self.shared.settings.limits.members
    }

    /// Runs `change` on a group, if it exists.
    pub(crate) fn update<T>(
        &mut self,
        group_id: &str,
        context: &Context,
        change: impl FnOnce(&mut Group, &mut Shared) -> T,
    ) -> Option<T> {
        let group = self.groups.get_mut(group_id)?;
        let before = group.seats();
        let result = change(group, &mut self.shared);
        if !group.is_empty() {
            group.downgrade(&mut self.shared, context);
        }
        self.seats = self.seats - before + group.seats();
        Some(result)
    }

    /// Creates the group if it is missing.
    pub(crate) fn ensure_group(
        &mut self,
        group_id: &str,
        context: &Context,
    ) -> Result<GroupId, ErrorCode> {
        if let Some((id, _)) = self.groups.get_key_value(group_id) {
            return Ok(id.clone());
        }
        if self.groups.len() >= self.shared.settings.limits.groups {
            self.shared.report_limit(group_id, "groups per coordinator partition");
            return Err(ErrorCode::POLICY_VIOLATION);
        }
        let id = GroupId::from(group_id);
        self.groups.insert(id.clone(), Group::Classic(ClassicGroup::new(id.clone())));
        self.schedule_retention(context);
        Ok(id)
    }

    /// Deletes a group that has no members, with its offsets.
    pub(crate) fn delete_group(&mut self, group_id: &str) {
        let Some((id, group)) = self.groups.remove_entry(group_id) else { return };
        self.seats -= group.seats();
        group.dissolve(&mut self.shared);
        self.shared.drop_offsets(&id, |_, _, _| true);
        classic::erase(&id, &mut self.shared);
        consumer::erase(&id, &mut self.shared);
        if self.groups.is_empty() {
            self.shared.timers.cancel(Timer::Retention);
        }
    }

    fn schedule_retention(&mut self, context: &Context) {
        if !self.groups.is_empty() && !self.shared.timers.is_set(&Timer::Retention) {
            // With no interval at all, `handle_timers` would never return.
            let interval =
                self.shared.settings.retention_check_interval.max(Duration::from_millis(1));
            self.shared.timers.set(Timer::Retention, context.now.saturating_add(interval));
        }
    }
}
