//! The balancer: a pure function from where replicas are to the moves that put them right.

use klamm_wire::{NodeId, PartitionId, TopicId};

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

/// At most one move for each partition.
pub fn plan(_layout: &Layout, _scope: Scope) -> Result<Vec<Move>, TooFewBrokers> {
    Ok(Vec::new())
}
