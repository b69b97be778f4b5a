//! Carries a plan out, a few moves at a time.
//!
//! Only the intent and the moves under way are in the log. A new controller plans the rest anew.

use std::collections::BTreeMap;

use klamm_wire::{NodeId, PartitionId};

use super::Controller;
use super::draft::Draft;
use super::limits::{MAX_COPIES_PER_BROKER, MAX_MOVES_PER_TICK};
use super::survey::{Basis, Plan, SizedMove, Survey};
use crate::balance::Move;
use crate::{Image, Partition};

#[derive(Debug)]
pub(super) struct Agenda {
    /// Its moves are those that have yet to start.
    plan: Plan,
    /// The last image in which there was nothing to start.
    idle_at: Option<u64>,
}

impl Agenda {
    pub fn waiting(&self) -> &[SizedMove] {
        self.plan.moves.as_deref().unwrap_or_default()
    }

    /// Why there is no plan, or the first waiting move cannot start.
    pub fn obstacle(&self, image: &Image) -> Option<String> {
        match &self.plan.moves {
            Ok(moves) => moves.iter().find_map(|it| obstacle(image, it.step.id, it.step.copies())),
            Err(why) => Some(why.clone()),
        }
    }
}

/// What keeps a partition from being copied to `nodes`.
pub(super) fn obstacle(
    image: &Image,
    id: PartitionId,
    nodes: impl Iterator<Item = NodeId>,
) -> Option<String> {
    let name = || Some(format!("{}-{}", image.topic(id.topic)?.name, id.index));
    if image.partition(id)?.leader.is_none() {
        return Some(format!("{} has no leader", name()?));
    }
    let mut brokers = nodes.filter_map(|node| image.broker(node));
    let broker = brokers.find(|broker| !broker.can_serve(id))?;
    let trouble = if broker.is_active() { "cannot store it" } else { "is down" };
    Some(format!("{} waits for broker {}, which {trouble}", name()?, broker.id))
}

/// The copies that are under way, by the broker that they go to and that they come from.
#[derive(Default)]
struct Traffic {
    incoming: BTreeMap<NodeId, usize>,
    outgoing: BTreeMap<NodeId, usize>,
}

impl Traffic {
    fn count(&mut self, leader: NodeId, copies: impl Iterator<Item = NodeId>) {
        for node in copies {
            *self.incoming.entry(node).or_default() += 1;
            *self.outgoing.entry(leader).or_default() += 1;
        }
    }

    fn has_room(&self, leader: NodeId, mut copies: impl Iterator<Item = NodeId>) -> bool {
        let is_free =
            |counts: &BTreeMap<_, _>, node| counts.get(&node) < Some(&MAX_COPIES_PER_BROKER);
        copies.all(|node| is_free(&self.incoming, node) && is_free(&self.outgoing, leader))
    }
}

impl Controller {
    /// The plan that is due, if one is. Work it out, and hand it to [`Self::adopt`].
    pub fn survey(&self, image: &Image) -> Option<Survey> {
        image.rebalance()?;
        let Some(Agenda { plan, .. }) = self.current_agenda(image) else {
            return Some(Survey::first(image));
        };
        let round = match &plan.moves {
            Ok(moves) if moves.is_empty() && !plan.is_last && image.moving().next().is_none() => {
                plan.round.saturating_add(1)
            }
            Err(_) if plan.image_version != image.version() => plan.round,
            _ => return None,
        };
        Some(Survey { image: image.clone(), round })
    }

    pub fn adopt(&mut self, plan: Plan) {
        self.agenda = Some(Agenda { plan, idle_at: None });
    }

    pub(super) fn current_agenda(&self, image: &Image) -> Option<&Agenda> {
        let is_current =
            |it: &&Agenda| image.rebalance().is_some() && it.plan.basis == Basis::of(image);
        self.agenda.as_ref().filter(is_current)
    }

    pub(super) fn advance_rebalance(&mut self, draft: &mut Draft, image: &Image) {
        if self.agenda.as_ref().is_none_or(|it| it.idle_at == Some(image.version())) {
            return;
        }
        if self.current_agenda(image).is_none() {
            self.agenda = None;
        }
        let Some(agenda) = &mut self.agenda else { return };
        if agenda.plan.is_last {
            match image.moving().next() {
                None => draft.set_rebalance(None),
                // A client has started it since, and its outcome needs another look.
                Some(_) => agenda.plan.is_last = false,
            }
            return;
        }
        if let Ok(moves) = &mut agenda.plan.moves {
            moves.retain(|SizedMove { step, bytes }| {
                let target = image.partition(step.id).map(Partition::target);
                if target == Some(&step.to) {
                    self.meter.expect(step, *bytes);
                }
                target == Some(&step.from)
            });
            start_moves(moves.iter().map(|it| &it.step), draft, image);
        }
        agenda.idle_at = draft.is_empty().then_some(image.version());
    }
}

fn start_moves<'a>(waiting: impl Iterator<Item = &'a Move>, draft: &mut Draft, image: &Image) {
    let can_serve = |id, node: &NodeId| image.broker(*node).is_some_and(|it| it.can_serve(id));
    let mut traffic = Traffic::default();
    for (id, partition) in image.moving() {
        let copies =
            partition.adding().filter(|it| !partition.isr.contains(it) && can_serve(id, it));
        traffic.count(partition.leader.unwrap_or(NodeId::NONE), copies);
    }
    let startable = waiting.filter(|step| {
        let Some(partition) = image.partition(step.id) else { return false };
        let Some(leader) = partition.leader else { return false };
        // A move that a client has chosen is left to end first, unless it waits for a broker that
        // is draining, and perhaps gone for good.
        let is_awaited =
            |node: &NodeId| image.draining().contains(node) && !partition.isr.contains(node);
        let may_start = (partition.reassignment.is_none()
            || partition.is_managed()
            || step.from.iter().any(is_awaited))
            && traffic.has_room(leader, step.copies())
            && step.copies().all(|node| can_serve(step.id, &node));
        if may_start {
            traffic.count(leader, step.copies());
        }
        may_start
    });
    for step in startable.take(MAX_MOVES_PER_TICK) {
        draft.move_partition(step.id, &step.to, true);
    }
}
