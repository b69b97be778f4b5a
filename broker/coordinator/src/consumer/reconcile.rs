//! A member's way from what it has to its target.

use super::ConsumerGroup;
use super::member::Member;
use crate::shard::Shared;
use crate::{Context, Event, MemberId, Partitions};

impl ConsumerGroup {
    /// Takes the member as far as it can go now, and stores it. `owned` is what it says it has, if
    /// it says.
    pub(super) fn reconcile(
        &mut self,
        id: &MemberId,
        owned: Option<&Partitions>,
        shared: &mut Shared,
        context: &Context,
    ) {
        self.retarget_if_due(shared, context);
        let timer = self.overdue_timer(id);
        let Some(member) = self.members.get_mut(id) else { return };
        if !member.is_settled(self.target_epoch) {
            let (epoch, assigned) = (member.epoch, member.assigned.clone());
            let was_withholding = member.withholds(owned);
            if !was_withholding {
                member.release(&mut self.held);
            }
            member.revoke_what_it_loses();
            if !member.withholds(owned) {
                member.release(&mut self.held);
                member.acquire(self.target_epoch, &mut self.held);
                shared.timers.cancel(timer);
            } else if !was_withholding {
                // It stays in its epoch, so that it can commit what it is giving up.
                member.awaits_release = false;
                shared.timers.set(timer, context.now + member.rebalance_timeout());
            }
            if member.epoch != epoch || member.assigned != assigned {
                member.previous_epoch = epoch;
            }
            member.has_confirmed &= member.assigned == assigned;
            self.save_member(id, shared);
            self.report_if_settled(shared);
        }
        if let (Some(member), Some(owned)) = (self.members.get_mut(id), owned) {
            member.has_confirmed = member.assigned.keys().eq(owned);
        }
    }

    pub(super) fn is_settled(&self) -> bool {
        self.target_epoch == self.epoch
            && self.members.values().all(|member| member.is_settled(self.target_epoch))
    }

    pub(super) fn report_if_settled(&self, shared: &mut Shared) {
        if self.is_settled() {
            let (group, members) = (self.id.clone(), self.members.len());
            shared.output.events.push(Event::Settled { group, generation: self.epoch, members });
        }
    }
}

impl Member {
    /// Whether it may still read a partition that it was told to give up.
    fn withholds(&self, owned: Option<&Partitions>) -> bool {
        self.revoking.keys().any(|partition| owned.is_none_or(|owned| owned.contains(partition)))
    }

    pub(super) fn revoke_what_it_loses(&mut self) {
        self.revoking.extend(self.assigned.extract_if(.., |it, _| !self.target.contains(it)));
    }

    pub(super) fn release(&mut self, held: &mut Partitions) {
        for partition in std::mem::take(&mut self.revoking).keys() {
            held.remove(partition);
        }
    }

    fn acquire(&mut self, epoch: i32, held: &mut Partitions) {
        for &partition in &self.target {
            if held.insert(partition) {
                self.assigned.insert(partition, epoch);
            }
        }
        self.awaits_release = self.assigned.len() < self.target.len();
        self.epoch = epoch;
    }
}
