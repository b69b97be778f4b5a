//! From one generation to the next.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use klamm_wire::ErrorCode;

use super::member::{Member, Parked};
use super::{ClassicGroup, Phase};
use crate::shard::Shared;
use crate::{Cause, Context, Event};

/// The least time that a rebalance is extended by, whatever timeouts the members asked for.
const MIN_EXTENSION: Duration = Duration::from_secs(1);

impl ClassicGroup {
    /// Starts a rebalance unless one is under way, and moves it on if nobody is missing.
    pub(super) fn rebalance(&mut self, cause: Cause, shared: &mut Shared, context: &Context) {
        if !self.is_preparing() {
            shared.output.events.push(Event::Rebalancing { group: self.id.clone(), cause });
            self.prepare(shared, context);
        }
        self.complete_join_if_ready(shared, context);
    }

    fn prepare(&mut self, shared: &mut Shared, context: &Context) {
        self.answer_syncs(shared, context, |_, _| Err(ErrorCode::REBALANCE_IN_PROGRESS));
        let timeout_at = context.now + self.rebalance_timeout();
        let delay = shared.settings.initial_rebalance_delay;
        if self.phase == Phase::Empty && !delay.is_zero() {
            self.phase = Phase::Gathering { until_at_most: timeout_at, newcomers: false };
            shared.timers.set(self.phase_timer(), context.now.saturating_add(delay));
        } else {
            self.phase = Phase::Preparing;
            shared.timers.set(self.phase_timer(), timeout_at);
        }
    }

    pub(super) fn complete_join_if_ready(&mut self, shared: &mut Shared, context: &Context) {
        let all_joined = self.phase == Phase::Preparing
            && self.pending.is_empty()
            && self.members.values().all(Member::has_joined);
        if all_joined || (self.is_preparing() && self.members.is_empty()) {
            self.complete_join(shared, context);
        }
    }

    pub fn phase_expired(&mut self, shared: &mut Shared, context: &Context) {
        match self.phase {
            Phase::Gathering { until_at_most, newcomers: true } if context.now < until_at_most => {
                self.phase = Phase::Gathering { until_at_most, newcomers: false };
                let extended = context.now.saturating_add(shared.settings.initial_rebalance_delay);
                shared.timers.set(self.phase_timer(), extended.min(until_at_most));
            }
            Phase::Gathering { .. } | Phase::Preparing => self.complete_join(shared, context),
            Phase::Completing | Phase::Stable => {
                if self.members.values().any(|member| member.owes_sync) {
                    self.remove_members_if(shared, |member| member.owes_sync);
                    self.rebalance(Cause::SyncTimedOut, shared, context);
                }
            }
            Phase::Empty => {}
        }
    }

    fn complete_join(&mut self, shared: &mut Shared, context: &Context) {
        // A static member that is away keeps its place until its session expires.
        self.remove_members_if(shared, |member| !member.has_joined() && member.instance.is_none());
        if self.members.is_empty() {
            shared.timers.cancel(self.phase_timer());
            self.begin_generation(Phase::Empty, shared, context);
            return;
        }
        let incumbent = self.leader.as_ref().and_then(|id| self.members.get_key_value(id));
        let leader = incumbent.into_iter().chain(&self.members).find(|(_, m)| m.has_joined());
        let Some((leader, _)) = leader else {
            let extension = self.rebalance_timeout().max(MIN_EXTENSION);
            shared.timers.set(self.phase_timer(), context.now + extension);
            return;
        };
        self.leader = Some(leader.clone());
        self.begin_generation(Phase::Completing, shared, context);
        shared.timers.set(self.phase_timer(), context.now + self.rebalance_timeout());

        let mut joined = Vec::new();
        for (id, member) in &mut self.members {
            member.is_new = false;
            member.owes_sync = true;
            if let Some(Parked::Join(ticket)) = member.parked.take() {
                joined.push((id.clone(), ticket));
            }
        }
        for (id, ticket) in joined {
            shared.output.joins.push((ticket, Ok(self.join_response(&id))));
            self.renew_session(&id, shared, context);
        }
    }

    fn begin_generation(&mut self, phase: Phase, shared: &mut Shared, context: &Context) {
        // Negative generations mean "not a member".
        self.generation = self.generation.checked_add(1).unwrap_or(1);
        self.protocol = self.elect_protocol();
        self.phase = phase;
        for member in self.members.values_mut() {
            member.assignment = Bytes::new();
        }
        self.persist(shared, context);
        if phase == Phase::Empty {
            self.report_settled(shared);
        }
    }

    pub(super) fn report_settled(&self, shared: &mut Shared) {
        shared.output.events.push(Event::Settled {
            group: self.id.clone(),
            generation: self.generation,
            members: self.members.len(),
        });
    }

    /// Each member votes for its favourite among the protocols that all support. A tie keeps the
    /// protocol in use, so that a static member's restart cannot tip it.
    pub(super) fn elect_protocol(&self) -> Option<String> {
        let (_, first) = self.members.first_key_value()?;
        let mut votes: BTreeMap<&str, usize> = first
            .protocols
            .iter()
            .filter(|protocol| self.members.values().all(|member| member.supports(&protocol.name)))
            .map(|protocol| (protocol.name.as_str(), 0))
            .collect();
        for member in self.members.values() {
            for protocol in &member.protocols {
                if let Some(count) = votes.get_mut(protocol.name.as_str()) {
                    *count += 1;
                    break;
                }
            }
        }
        let in_use = self.protocol.as_deref();
        let winner = votes
            .into_iter()
            .max_by_key(|&(name, count)| (count, Some(name) == in_use, Reverse(name)));
        winner.map(|(name, _)| name.to_owned())
    }

    fn rebalance_timeout(&self) -> Duration {
        self.members.values().map(Member::rebalance_timeout).max().unwrap_or_default()
    }
}
