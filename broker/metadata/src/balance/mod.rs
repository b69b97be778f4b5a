//! The balancer: a pure function from where replicas are to the moves that put them right.
//!
//! It works on a draft in stages, none of which undoes what an earlier one achieved: factors and
//! racks, replica counts, bytes, leaders. Whether a stage has more to do depends only on the draft,
//! never on how the draft came about, which is why a plan's result needs no further plan.

mod broker_set;
mod bytes;
mod counts;
mod draft;
mod leaders;
mod level;
mod repair;
#[cfg(test)]
mod tests;
mod topology;

use klamm_wire::{NodeId, PartitionId, TopicId};

use self::draft::Draft;
use self::topology::Topology;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Layout {
    /// Every registered broker, by id.
    pub brokers: Vec<Host>,
    /// By id.
    pub partitions: Vec<Placed>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    pub id: NodeId,
    pub rack: Option<String>,
    pub is_draining: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Placed {
    pub id: PartitionId,
    /// The first is its preferred leader.
    pub replicas: Vec<NodeId>,
    /// Those of them that are not in sync, which go first where there is a choice.
    pub lagging: Vec<NodeId>,
    /// How many it is to have.
    pub factor: usize,
    pub bytes: u64,
}

/// How far a plan goes. Each includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Only what draining brokers and changed factors demand, placed as well as it can be.
    Required,
    /// Racks, replica counts and leaders.
    Counts,
    /// Bytes on disk too.
    Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub id: PartitionId,
    pub from: Vec<NodeId>,
    pub to: Vec<NodeId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TooFewBrokers {
    pub topic: TopicId,
    pub factor: usize,
    /// Those that are not draining.
    pub brokers: usize,
}

/// At most one move for each partition, in the layout's order.
///
/// A replica on a broker that the layout does not list is treated as if that broker were draining.
pub fn plan(layout: &Layout, scope: Scope) -> Result<Vec<Move>, TooFewBrokers> {
    let topology = Topology::new(&layout.brokers);
    let brokers = topology.len();
    if let Some(placed) = layout.partitions.iter().find(|placed| placed.copies() > brokers) {
        return Err(TooFewBrokers { topic: placed.id.topic, factor: placed.copies(), brokers });
    }
    let mut draft = Draft::new(&topology, &layout.partitions);
    repair::repair(&mut draft, scope);
    counts::even_out(&mut draft, scope);
    if scope == Scope::Bytes {
        bytes::even_out(&mut draft);
    }
    draft.restore_order();
    leaders::even_out(&mut draft, scope);
    Ok(draft.moves())
}

impl Placed {
    /// A factor of 0 would delete the data, so it asks for no change.
    fn copies(&self) -> usize {
        if self.factor == 0 { self.replicas.len() } else { self.factor }
    }
}
