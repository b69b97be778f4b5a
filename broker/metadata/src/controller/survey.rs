//! The way from the image to a plan. Planning is slow, so the shell runs it apart from decisions.

use std::collections::BTreeMap;

use klamm_wire::{NodeId, PartitionId, TopicId};

use crate::Image;
use crate::balance::{self, Host, Layout, Move, Placed, Scope, TooFewBrokers};

/// A plan is followed by another until one is empty. Topics that come and go all the while must
/// not keep that up for ever.
const MAX_EVENING_ROUNDS: u32 = 5;

/// The bytes of each replica whose broker has said.
#[derive(Debug, Clone, Default)]
pub struct Sizes(pub BTreeMap<(PartitionId, NodeId), u64>);

impl Sizes {
    /// Of its largest replica.
    pub(super) fn of(&self, id: PartitionId) -> u64 {
        let replicas = self.0.range((id, NodeId(i32::MIN))..=(id, NodeId(i32::MAX)));
        replicas.map(|(_, bytes)| *bytes).max().unwrap_or(0)
    }
}

/// What a plan rests on. If any of it changes, the plan is void.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Basis {
    evens_out: bool,
    factors: BTreeMap<TopicId, i16>,
    brokers: Vec<Host>,
}

impl Basis {
    pub fn of(image: &Image) -> Self {
        let rebalance = image.rebalance().cloned().unwrap_or_default();
        let brokers = image.brokers().map(|broker| Host {
            id: broker.id,
            rack: broker.rack.clone(),
            is_draining: image.draining().contains(&broker.id),
        });
        Self {
            evens_out: rebalance.evens_out,
            factors: rebalance.factors,
            brokers: brokers.collect(),
        }
    }
}

/// A plan that is due.
#[derive(Debug)]
pub struct Survey {
    pub(super) image: Image,
    /// How many plans on the same basis have been carried out before.
    pub(super) round: u32,
}

#[derive(Debug)]
pub struct Plan {
    pub(super) basis: Basis,
    pub(super) image_version: u64,
    pub(super) round: u32,
    /// It found nothing to do, and nothing under way.
    pub(super) is_last: bool,
    pub(super) moves: Result<Vec<SizedMove>, String>,
}

#[derive(Debug)]
pub(super) struct SizedMove {
    pub step: Move,
    /// Of the partition.
    pub bytes: u64,
}

impl Survey {
    pub(super) fn first(image: &Image) -> Self {
        Self { image: image.clone(), round: 0 }
    }

    /// Moves that are under way count as done.
    pub fn plan(&self, sizes: &Sizes) -> Plan {
        let (image, basis) = (&self.image, Basis::of(&self.image));
        let partitions = image.partitions().map(|(id, partition)| {
            let replicas = partition.target().to_vec();
            let lagging =
                replicas.iter().copied().filter(|it| !partition.isr.contains(it)).collect();
            let factor = image.wanted_factor(id.topic, partition);
            Placed { id, replicas, lagging, factor, bytes: sizes.of(id) }
        });
        let layout = Layout { brokers: basis.brokers.clone(), partitions: partitions.collect() };
        // Sizes change all the time, so only the first round goes by them.
        let scope = match self.round {
            0 if basis.evens_out => Scope::Bytes,
            ..MAX_EVENING_ROUNDS if basis.evens_out => Scope::Counts,
            _ => Scope::Required,
        };
        let moves = balance::plan(&layout, scope).map_err(|why| too_few_brokers(image, &why));
        let sized = |step: Move| SizedMove { bytes: sizes.of(step.id), step };
        let moves = moves.map(|moves| Vec::from_iter(moves.into_iter().map(sized)));
        let is_last = moves.as_ref().is_ok_and(Vec::is_empty) && image.moving().next().is_none();
        Plan { basis, image_version: image.version(), round: self.round, is_last, moves }
    }
}

impl Plan {
    pub fn move_count(&self) -> usize {
        self.moves.as_ref().map_or(0, Vec::len)
    }
}

impl Move {
    /// The brokers that it copies the partition to.
    pub(super) fn copies(&self) -> impl Iterator<Item = NodeId> {
        self.to.iter().copied().filter(|node| !self.from.contains(node))
    }
}

pub(super) fn too_few_brokers(image: &Image, why: &TooFewBrokers) -> String {
    let TooFewBrokers { topic, factor, brokers } = why;
    let name = image.topic(*topic).map_or("?", |topic| &topic.name);
    format!(
        "Topic '{name}' is to have {factor} replicas, and only {brokers} broker(s) would be left \
         to hold them. Lower its replication factor first, or keep more brokers."
    )
}
