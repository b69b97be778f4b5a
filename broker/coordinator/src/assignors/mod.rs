//! The server-side assignors: pure functions from members and topics to a target assignment.

mod flow;
mod range;
#[cfg(test)]
mod tests;
mod uniform;

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::TopicId;

use crate::Partitions;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assignor {
    Uniform,
    Range,
}

pub(crate) struct Subscriber<'a> {
    pub instance: Option<&'a str>,
    pub rack: Option<&'a str>,
    /// Each is a key of the [`Layout`].
    pub topics: BTreeSet<TopicId>,
    /// Its last target, which may name partitions that are gone, or that another has too.
    pub current: &'a Partitions,
}

/// For each topic with a subscriber, and each of its partitions, the racks that hold a replica.
pub(crate) type Layout<'a> = BTreeMap<TopicId, Vec<BTreeSet<&'a str>>>;

impl Assignor {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Uniform, Self::Range].into_iter().find(|assignor| assignor.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Range => "range",
        }
    }

    /// Gives each partition to one of its topic's subscribers. The result is in their order.
    pub(crate) fn assign(self, subscribers: &[Subscriber], layout: &Layout) -> Vec<Partitions> {
        match self {
            Self::Uniform => uniform::assign(subscribers, layout),
            Self::Range => range::assign(subscribers, layout),
        }
    }
}
