//! Every decision about a partition's replicas, leader and ISR.

use klamm_wire::{LeaderEpoch, NodeId, PartitionId};

use crate::{Image, Partition, Reassignment};

/// Who should lead.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Election {
    /// The present leader, or else any replica that is sure to hold every committed record.
    Safe,
    /// As `Safe`, but the preferred replica comes before the present leader.
    Preferred,
    /// As `Safe`, or failing that any live replica. This can lose committed records.
    Unclean,
    /// As `Unclean`, or failing that a copy that a move has only begun.
    Forced,
    /// The last-known replica that was found to have the most complete log.
    Recovered(NodeId),
}

/// Works out a partition's next state. Brokers that the image shows unable to serve the partition
/// always leave its ISR, so a caller changes the broker first and then builds a change.
pub(super) struct PartitionChange<'a> {
    image: &'a Image,
    id: PartitionId,
    before: &'a Partition,
    isr: &'a [NodeId],
    target: Option<(&'a [NodeId], bool)>,
    election: Election,
    doubted: Option<NodeId>,
    wiped: bool,
    always_bump: bool,
    new_leader_epoch: bool,
}

impl<'a> PartitionChange<'a> {
    pub fn new(image: &'a Image, id: PartitionId, before: &'a Partition) -> Self {
        Self {
            image,
            id,
            before,
            isr: &before.isr,
            target: None,
            election: Election::Safe,
            doubted: None,
            wiped: false,
            always_bump: false,
            new_leader_epoch: false,
        }
    }

    pub fn election(self, election: Election) -> Self {
        Self { election, ..self }
    }

    pub fn isr(self, isr: &'a [NodeId]) -> Self {
        Self { isr, ..self }
    }

    /// Starts a move, or gives the one that is under way another goal.
    pub fn move_to(self, replicas: &'a [NodeId], is_managed: bool) -> Self {
        Self { target: Some((replicas, is_managed)), ..self }
    }

    /// This replica may have lost the end of its log.
    pub fn crashed(self, node: NodeId) -> Self {
        Self { doubted: Some(node), ..self }
    }

    /// This replica has lost all of its log.
    pub fn wiped(self, node: NodeId) -> Self {
        Self { wiped: true, ..self.crashed(node) }
    }

    /// Raises the partition epoch even if nothing else changes, which voids requests in flight.
    pub fn always_bump(self) -> Self {
        Self { always_bump: true, ..self }
    }

    /// Raises the leader epoch even if the leader stays, which voids fetches in flight too.
    pub fn new_leader_epoch(self) -> Self {
        Self { new_leader_epoch: true, ..self.always_bump() }
    }

    /// Returns the new state, or `None` if it is the old one.
    pub fn build(mut self) -> Option<Partition> {
        let mut next = self.before.clone();
        next.isr = self.isr.iter().copied().filter(|node| self.can_serve(*node)).collect();
        self.track_departures(&mut next);
        self.elect(&mut next);
        self.begin_move(&mut next);
        if let Some(done) = self.finish_move(&mut next) {
            // The balancer counts on the leaders that it has chosen.
            self.election = if done.is_managed { Election::Preferred } else { Election::Safe };
            self.elect(&mut next);
        }
        next.is_unled_since_recovery &= next.leader.is_none();
        if next.isr.len() >= self.image.min_isr_at(self.id.topic, next.factor()) {
            // The high watermark may move again, and leave those outside the ISR behind.
            next.eligible.clear();
            next.last_known.clear();
        }
        if next == *self.before && !self.always_bump {
            return None;
        }
        // A replica that is removed loses its log, so nothing that it has said may count again.
        let has_lost_a_replica = self.before.replicas.iter().any(|it| !next.replicas.contains(it));
        if next.leader != self.before.leader || self.new_leader_epoch || has_lost_a_replica {
            next.leader_epoch = LeaderEpoch(next.leader_epoch.0.saturating_add(1));
        }
        next.partition_epoch = next.partition_epoch.saturating_add(1);
        Some(next)
    }

    fn begin_move(&self, next: &mut Partition) {
        if let Some((to, is_managed)) = self.target {
            let from = next.reassignment.take().map_or_else(|| next.replicas.clone(), |it| it.from);
            let leaving = next.replicas.iter().filter(|node| !to.contains(node));
            next.replicas = to.iter().chain(leaving).copied().collect();
            next.reassignment = Some(Box::new(Reassignment { from, to: to.to_vec(), is_managed }));
        }
        if let Some(moving) = &next.reassignment {
            // What was being copied for an earlier goal goes at once, unless it is complete.
            let is_needed = |node: &NodeId| {
                moving.from.contains(node) || moving.to.contains(node) || next.counts_on(*node)
            };
            next.replicas = next.replicas.iter().copied().filter(is_needed).collect();
        }
    }

    /// A move ends once its new replicas are in sync, and the old ones can be done without.
    fn finish_move(&self, next: &mut Partition) -> Option<Box<Reassignment>> {
        let moving = next.reassignment.as_ref()?;
        let in_sync = moving.to.iter().filter(|node| next.isr.contains(node)).count();
        let needed = if moving.to.len() < moving.from.len() {
            moving.to.len()
        } else if next.removing().any(|node| next.counts_on(node)) {
            self.image.min_isr_at(self.id.topic, moving.to.len())
        } else {
            0
        };
        if in_sync < needed || next.adding().any(|node| !next.isr.contains(&node)) {
            return None;
        }
        // Dropping a copy, or raising min ISR with the factor, must not undo what a permit rests on.
        let changes_the_margin =
            moving.to.len() > moving.from.len() || next.removing().any(|it| next.counts_on(it));
        let is_permitted =
            |node: &&NodeId| next.isr.contains(node) && self.image.has_permit(**node);
        let staying = in_sync - moving.to.iter().filter(is_permitted).count();
        if changes_the_margin
            && staying < in_sync
            && staying < self.image.min_isr_at(self.id.topic, moving.to.len())
        {
            return None;
        }
        let done = next.reassignment.take()?;
        for nodes in [&mut next.isr, &mut next.eligible, &mut next.last_known] {
            nodes.retain(|node| done.to.contains(node));
        }
        next.replicas.clone_from(&done.to);
        Some(done)
    }

    fn track_departures(&self, next: &mut Partition) {
        let before = self.before;
        next.eligible.clear();
        next.last_known.clear();
        for &node in before.replicas.iter().filter(|node| !next.isr.contains(node)) {
            let was_complete = before.isr.contains(&node) || before.eligible.contains(&node);
            if was_complete && !self.is_doubted(node) {
                next.eligible.push(node);
            } else if was_complete || before.last_known.contains(&node) {
                next.last_known.push(node);
            }
        }
        if !self.wiped {
            return;
        }
        next.last_known.retain(|node| Some(*node) != self.doubted);
        if next.isr.is_empty() && next.eligible.is_empty() && next.last_known.is_empty() {
            // Electing an empty log would erase every other copy. The best of those loses less.
            next.last_known.clone_from(&before.replicas);
        }
    }

    fn elect(&self, next: &mut Partition) {
        // A broker with a permit would only have to hand the partition on, so it comes last.
        let stays = |node: &NodeId| !self.image.has_permit(*node);
        let able = next.replicas.iter().copied().filter(|node| self.can_serve(*node));
        let mut live = able.clone().filter(stays).chain(able.filter(|node| !stays(node)));
        let preferred =
            next.preferred_leader().filter(|it| self.election == Election::Preferred && stays(it));
        let in_sync = (preferred.into_iter().chain(next.leader).chain(live.clone()))
            .find(|node| next.isr.contains(node));
        if in_sync.is_some() {
            next.leader = in_sync;
            return;
        }

        next.leader = live.clone().find(|node| next.eligible.contains(node));
        if next.leader.is_none() {
            next.leader = match self.election {
                _ if next.replicas.len() == 1 => live.next(),
                Election::Recovered(best) => live.find(|node| *node == best),
                Election::Unclean | Election::Forced => {
                    // Its election could end the move, and so delete the only whole copy.
                    let from = next.reassignment.as_ref().map_or(&next.replicas, |it| &it.from);
                    let is_begun = |node: &NodeId| !from.contains(node) && !next.counts_on(*node);
                    live.filter(|node| self.election == Election::Forced || !is_begun(node))
                        .min_by_key(|node| (!next.last_known.contains(node), is_begun(node)))
                }
                Election::Safe | Election::Preferred => None,
            };
            if next.leader.is_some()
                && matches!(self.election, Election::Unclean | Election::Forced)
            {
                // The new leader's log is now the truth, and the others may differ from it.
                next.eligible.clear();
                next.last_known.clear();
            }
        }
        next.isr.extend(next.leader);
        next.eligible.retain(|node| Some(*node) != next.leader);
        next.last_known.retain(|node| Some(*node) != next.leader);
    }

    fn can_serve(&self, node: NodeId) -> bool {
        self.image.broker(node).is_some_and(|broker| broker.can_serve(self.id))
    }

    fn is_doubted(&self, node: NodeId) -> bool {
        self.doubted == Some(node)
            || self.image.broker(node).is_some_and(|b| b.failed_partitions.contains(&self.id))
    }
}
