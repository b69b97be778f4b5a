//! A partition's leader for one epoch: the high watermark, and the changes it asks of the ISR.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_wire::{BrokerEpoch, ErrorCode, LeaderEpoch, NodeId};

use crate::progress::Progress;

/// Under steady writes the high watermark can stay ahead of a follower that keeps up with it. After
/// so many such fetches in a row it waits for the follower, for so long at most.
const NEAR_MISSES_BEFORE_HOLD: u32 = 3;
const LONGEST_HOLD: Duration = Duration::from_millis(500);

/// The partition as the controller last committed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: i32,
    pub replicas: Vec<NodeId>,
    pub isr: Vec<NodeId>,
    pub min_isr: usize,
}

/// Where the local log stands when its broker takes the lead.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub log_start: i64,
    pub log_end: i64,
    pub high_watermark: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct LagLimits {
    /// A follower that has not caught up for this long leaves the ISR.
    pub max_lag: Duration,
    /// One that takes no record for this long leaves early, if the ISR can spare it.
    pub max_stall: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IsrMember {
    pub node: NodeId,
    /// The registration under which a joining member caught up; `None` for those already in.
    pub joined_under: Option<BrokerEpoch>,
}

/// An ISR to ask the controller for. It can only take effect at `partition_epoch`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IsrProposal {
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: i32,
    pub members: Vec<IsrMember>,
}

#[derive(Debug)]
pub struct Leader {
    id: NodeId,
    assignment: Assignment,
    epoch_start: i64,
    /// A client may have been told that the records below are gone. Retention does not move this,
    /// or a follower might never catch up with it.
    required_start: i64,
    log_end: i64,
    high_watermark: i64,
    followers: BTreeMap<NodeId, Progress>,
    proposal: Option<IsrProposal>,
    /// Everyone whom a request under the current partition epoch might still add to the ISR.
    maybe_in_isr: BTreeSet<NodeId>,
    /// The follower that the high watermark stands still for, and until when.
    hold: Option<(NodeId, Duration)>,
}

impl Leader {
    pub fn new(id: NodeId, assignment: Assignment, position: Position, now: Duration) -> Self {
        let mut leader = Self {
            id,
            assignment: assignment.clone(),
            epoch_start: position.log_end,
            required_start: position.log_start,
            log_end: position.log_end,
            high_watermark: position.high_watermark,
            followers: BTreeMap::new(),
            proposal: None,
            maybe_in_isr: BTreeSet::new(),
            hold: None,
        };
        leader.reassign(assignment, now);
        leader
    }

    /// Takes a newer state of the partition within the same leader epoch.
    pub fn reassign(&mut self, assignment: Assignment, now: Duration) {
        if assignment.partition_epoch > self.assignment.partition_epoch {
            self.proposal = None;
            self.maybe_in_isr.clear();
            self.hold = None;
        }
        self.followers.retain(|node, _| assignment.replicas.contains(node));
        for &node in assignment.replicas.iter().filter(|&&node| node != self.id) {
            let follower = self.followers.entry(node).or_insert_with(|| Progress::new(now));
            if assignment.isr.contains(&node) && !self.assignment.isr.contains(&node) {
                follower.mark_level(now);
            }
        }
        self.assignment = assignment;
        self.advance_high_watermark();
    }

    pub fn assignment(&self) -> &Assignment {
        &self.assignment
    }

    pub fn high_watermark(&self) -> i64 {
        self.high_watermark
    }

    /// Whether the previous leader cannot have shown a higher one than this (KIP-207).
    pub fn is_current(&self, high_watermark: i64) -> bool {
        high_watermark >= self.epoch_start
    }

    pub fn is_under_min_isr(&self) -> bool {
        self.assignment.isr.len() < self.assignment.min_isr
    }

    /// Whether too few of the ISR have been heard from, which the controller may be unable to say.
    pub fn hears_too_few(&self, max_silence: Duration, now: Duration) -> bool {
        let heard = |follower: &Progress| now.saturating_sub(follower.fetched_at) <= max_silence;
        let followers = self.isr_followers().filter(|(_, follower)| heard(follower)).count();
        1 + followers < self.assignment.min_isr
    }

    /// A follower in a session does not name a partition of which it has everything. So its last
    /// fetch of anything counts as one of this partition, until the next append.
    pub fn credit_level_followers(&mut self, fetched_at: impl Fn(NodeId) -> Option<Duration>) {
        let level = self.followers.iter_mut().filter(|(_, it)| it.has_reached(self.log_end));
        for (&node, follower) in level {
            follower.fetched_at = follower.fetched_at.max(fetched_at(node).unwrap_or_default());
        }
    }

    /// The end, start and clean offset of a follower's log, by the last fetch that was counted.
    pub fn reported_by(&self, node: NodeId) -> Option<[i64; 3]> {
        self.followers.get(&node).and_then(|it| Some([it.end?, it.start, it.clean_offset]))
    }

    /// Whether time alone can bring [`Self::end_overdue_hold`] or [`Self::propose_shrink`] to act.
    pub fn waits_for_a_follower(&self) -> bool {
        self.hold.is_some() || self.isr_followers().any(|(_, it)| !it.has_reached(self.log_end))
    }

    pub fn has_follower(&self, node: NodeId) -> bool {
        self.followers.contains_key(&node)
    }

    /// Whether no write can be waiting for this follower, so that its fetches may be slowed.
    ///
    /// One that keeps up is let be. Under steady writes it could not reach the high watermark if
    /// each of its fetches were held back.
    pub fn may_throttle(&self, node: NodeId) -> bool {
        self.can_do_without(node)
            && self.followers.get(&node).is_some_and(|follower| !follower.keeps_up)
    }

    /// The followers in the ISR that can serve a read at `offset`.
    pub fn read_replicas(&self, offset: i64) -> impl Iterator<Item = NodeId> + '_ {
        let holds = move |it: &Progress| it.start <= offset && it.has_reached(offset);
        self.isr_followers().filter(move |(_, it)| holds(it)).map(|(node, _)| node)
    }

    pub fn record_append(&mut self, log_end: i64, now: Duration) {
        // A follower with nothing to fetch starts to lag only now, however long it has been idle.
        for follower in self.followers.values_mut().filter(|it| it.has_reached(self.log_end)) {
            follower.mark_level(now);
        }
        self.log_end = log_end;
        self.advance_high_watermark();
    }

    /// Counts a follower's fetch. The caller has checked that its log does not diverge.
    pub fn record_fetch(
        &mut self,
        node: NodeId,
        broker_epoch: BrokerEpoch,
        offset: i64,
        now: Duration,
    ) -> Result<(), ErrorCode> {
        let follower = self.followers.get_mut(&node).ok_or(ErrorCode::NOT_LEADER_OR_FOLLOWER)?;
        if broker_epoch < follower.broker_epoch {
            // A late fetch from before a restart tells of a log that may be gone.
            return Err(ErrorCode::NOT_LEADER_OR_FOLLOWER);
        }
        follower.broker_epoch = broker_epoch;
        follower.record_fetch(offset, self.log_end, now);
        follower.compare_with_committed(self.high_watermark);
        self.advance_high_watermark();
        Ok(())
    }

    /// Notes the log start that a counted fetch named.
    pub fn record_start(&mut self, node: NodeId, start: i64) {
        if let Some(follower) = self.followers.get_mut(&node) {
            follower.start = start.max(0);
        }
    }

    /// Notes how far a follower whose fetch was counted has compacted its log.
    pub fn record_clean_offset(&mut self, node: NodeId, offset: i64) {
        if let Some(follower) = self.followers.get_mut(&node) {
            follower.clean_offset = offset;
        }
    }

    /// How far every replica has compacted, in sync or not. One that is away must still find the
    /// tombstones and markers that it has missed.
    pub fn clean_everywhere(&self, own_offset: i64) -> i64 {
        self.followers.values().map(|follower| follower.clean_offset).fold(own_offset, i64::min)
    }

    /// Whether no write can be waiting for this follower, and no election can count on its log.
    pub fn can_do_without(&self, node: NodeId) -> bool {
        !self.is_under_min_isr() && !self.may_be_in_isr(node)
    }

    pub fn may_be_in_isr(&self, node: NodeId) -> bool {
        self.assignment.isr.contains(&node) || self.maybe_in_isr.contains(&node)
    }

    /// Keeps a follower out of the ISR until it too has deleted the records below `offset`.
    pub fn require_start(&mut self, offset: i64) {
        self.required_start = self.required_start.max(offset);
    }

    /// The lowest log start among the replicas that are in the ISR or may be about to join.
    pub fn low_watermark(&self, own_start: i64) -> i64 {
        self.awaited().map(|follower| follower.start).fold(own_start, i64::min)
    }

    /// Proposes to add `node` if its last fetch shows that it has everything committed.
    ///
    /// `may_join_under` is the broker's epoch, if it is registered and neither fenced nor stopping.
    pub fn propose_join(&mut self, node: NodeId, may_join_under: Option<BrokerEpoch>) -> bool {
        // Records before the epoch's start may be committed although this leader cannot tell yet.
        let needed = self.high_watermark.max(self.epoch_start);
        let may_join = |it: &&mut Progress| {
            it.start >= self.required_start && Some(it.broker_epoch) == may_join_under
        };
        let is_open = self.proposal.is_none() && !self.assignment.isr.contains(&node);
        let Some(follower) = self.followers.get_mut(&node).filter(|_| is_open).filter(may_join)
        else {
            return false;
        };
        if !follower.has_reached(needed) {
            follower.near_misses =
                if follower.keeps_up { follower.near_misses.saturating_add(1) } else { 0 };
            if follower.near_misses >= NEAR_MISSES_BEFORE_HOLD && self.hold.is_none() {
                follower.near_misses = 0;
                self.hold = Some((node, follower.fetched_at + LONGEST_HOLD));
            }
            return false;
        }
        follower.near_misses = 0;
        self.hold.take_if(|(held_for, _)| *held_for == node);
        self.maybe_in_isr.insert(node);
        self.propose(&[], Some(IsrMember { node, joined_under: may_join_under }));
        true
    }

    /// Stops waiting for a follower that has not reached the high watermark in time.
    pub fn end_overdue_hold(&mut self, now: Duration) {
        if self.hold.take_if(|(_, until)| now >= *until).is_some() {
            self.advance_high_watermark();
        }
    }

    /// Proposes to drop the followers that hold writes up.
    pub fn propose_shrink(&mut self, limits: LagLimits, now: Duration) -> bool {
        if self.proposal.is_some() {
            return false;
        }
        let behind = || self.isr_followers().filter(|(_, it)| !it.has_reached(self.log_end));
        let mut leaving: Vec<NodeId> = behind()
            .filter(|(_, it)| now.saturating_sub(it.caught_up_at) > limits.max_lag)
            .map(|(node, _)| node)
            .collect();
        let stalled: Vec<NodeId> = behind()
            .filter(|(_, it)| now.saturating_sub(it.progressed_at) > limits.max_stall)
            .map(|(node, _)| node)
            .filter(|node| !leaving.contains(node))
            .collect();
        if self.assignment.isr.len() >= self.assignment.min_isr + leaving.len() + stalled.len() {
            leaving.extend(stalled);
        }
        if leaving.is_empty() {
            return false;
        }
        self.propose(&leaving, None);
        true
    }

    /// What to send to the controller, again and again until the partition's epoch moves on.
    pub fn proposal(&self) -> Option<&IsrProposal> {
        self.proposal.as_ref()
    }

    /// Gives up a proposal that the controller refused.
    ///
    /// An earlier copy of the request may still be on its way and succeed, so the refusal alone
    /// frees nothing. Asking for the unchanged ISR moves the partition's epoch on, which does.
    pub fn withdraw(&mut self, refused: &IsrProposal) {
        if self.proposal.as_ref() == Some(refused) {
            self.propose(&[], None);
        }
    }

    fn propose(&mut self, leaving: &[NodeId], joining: Option<IsrMember>) {
        let staying = self.assignment.isr.iter().filter(|node| !leaving.contains(node));
        let staying = staying.map(|&node| IsrMember { node, joined_under: None });
        self.proposal = Some(IsrProposal {
            leader_epoch: self.assignment.leader_epoch,
            partition_epoch: self.assignment.partition_epoch,
            members: staying.chain(joining).collect(),
        });
    }

    fn isr_followers(&self) -> impl Iterator<Item = (NodeId, &Progress)> {
        let in_isr = self.followers.iter().filter(|(node, _)| self.assignment.isr.contains(node));
        in_isr.map(|(&node, follower)| (node, follower))
    }

    fn awaited(&self) -> impl Iterator<Item = &Progress> {
        let joining = self.maybe_in_isr.iter().filter_map(|node| self.followers.get(node));
        self.isr_followers().map(|(_, follower)| follower).chain(joining)
    }

    fn advance_high_watermark(&mut self) {
        // Standing still keeps the replicas that left complete, and so eligible to lead (KIP-966).
        if self.is_under_min_isr() || self.hold.is_some() {
            return;
        }
        let everywhere =
            self.awaited().map(|it| it.end.unwrap_or(i64::MIN)).fold(self.log_end, i64::min);
        self.high_watermark = self.high_watermark.max(everywhere);
    }
}
