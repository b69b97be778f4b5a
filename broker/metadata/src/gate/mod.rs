//! Whether brokers may be stopped now: the judgement behind a permit.

mod partitions;
mod voters;

use std::collections::BTreeSet;
use std::fmt;

use klamm_wire::messages::permits::Sample;
use klamm_wire::{NodeId, PartitionId};

use crate::quorum::Seats;
use crate::{Image, Partition, Topic};

const NAMES_IN_SAMPLE: usize = 10;

/// All that the active controller knows of who is up.
#[derive(Debug, Clone)]
pub struct Gate {
    pub image: Image,
    pub seats: Seats,
    /// The brokers whose own heartbeat has reached this controller lately.
    pub heard: BTreeSet<NodeId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Restart,
    /// The disk is thrown away.
    Replace,
    /// The disk is thrown away, even if it holds the only copy of a partition.
    Discard,
}

/// What a granted permit costs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exposure {
    /// They have no replica to spare at the best of times.
    pub topics: Sample,
    /// It has no voter to spare at the best of times.
    pub quorum: bool,
    /// The partitions that may lose records with the disk.
    pub discarded: Sample,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstacle {
    /// A clause that names the cause.
    pub cause: String,
    pub partitions: Sample,
}

impl From<String> for Obstacle {
    fn from(cause: String) -> Self {
        Self { cause, partitions: Sample::default() }
    }
}

/// Why a broker counts as down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Absence {
    Down,
    Stopping,
    Permitted,
    Unheard,
}

impl fmt::Display for Absence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Down => "is down",
            Self::Stopping => "is stopping",
            Self::Permitted => "has a permit to stop",
            Self::Unheard => "has not been heard from lately",
        })
    }
}

/// A partition, with what it takes to name it.
#[derive(Clone, Copy)]
pub(crate) struct Located<'a> {
    pub topic: &'a Topic,
    pub id: PartitionId,
    pub state: &'a Partition,
}

impl Located<'_> {
    /// Every partition, by name.
    pub fn all(image: &Image) -> impl Iterator<Item = Located<'_>> {
        let topics = image.topics();
        topics
            .flat_map(|topic| topic.indexed().map(move |(id, state)| Located { topic, id, state }))
    }
}

impl fmt::Display for Located<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic.name, self.id.index)
    }
}

pub(crate) fn sample(items: impl IntoIterator<Item = impl fmt::Display>) -> Sample {
    let mut items = items.into_iter();
    let names: Vec<_> = items.by_ref().take(NAMES_IN_SAMPLE).map(|it| it.to_string()).collect();
    Sample { total: (names.len() + items.count()).try_into().unwrap_or(i32::MAX), names }
}

/// One question to the gate.
struct Case<'a> {
    gate: &'a Gate,
    leaving: &'a BTreeSet<NodeId>,
    purpose: Purpose,
}

impl Gate {
    /// Judges stopping all of `leaving` at once. Permits that they hold already count for nothing.
    pub fn judge(
        &self,
        leaving: &BTreeSet<NodeId>,
        purpose: Purpose,
    ) -> Result<Exposure, Obstacle> {
        self.judge_among(leaving, purpose, Located::all(&self.image))
    }

    /// As `judge`, given at least the partitions that have a replica on one of `leaving`.
    pub(crate) fn judge_among<'a>(
        &self,
        leaving: &BTreeSet<NodeId>,
        purpose: Purpose,
        partitions: impl Iterator<Item = Located<'a>>,
    ) -> Result<Exposure, Obstacle> {
        let case = Case { gate: self, leaving, purpose };
        if purpose != Purpose::Restart {
            case.check_one_disk_at_a_time()?;
        }
        // Where both stand in the way, a quorum that no waiting mends goes first, and else the
        // partitions, which say more.
        case.check_quorum_outlives_disks()?;
        let exposure = case.check_partitions(partitions)?;
        Ok(Exposure { quorum: case.check_voters()?, ..exposure })
    }

    pub(crate) fn absence(&self, node: NodeId) -> Option<Absence> {
        self.silence(node).or(self.image.has_permit(node).then_some(Absence::Permitted))
    }

    /// As `absence`, whatever permit it has.
    fn silence(&self, node: NodeId) -> Option<Absence> {
        match self.image.broker(node).filter(|broker| !broker.fenced) {
            None => Some(Absence::Down),
            Some(broker) if broker.stopping => Some(Absence::Stopping),
            Some(_) => (!self.heard.contains(&node)).then_some(Absence::Unheard),
        }
    }
}

impl Case<'_> {
    /// Why `node` counts as down even before this request is granted.
    fn absence(&self, node: NodeId) -> Option<Absence> {
        if self.leaving.contains(&node) { self.gate.silence(node) } else { self.gate.absence(node) }
    }

    fn stays(&self, node: NodeId) -> bool {
        !self.leaving.contains(&node) && self.absence(node).is_none()
    }

    /// Two dead disks must not wait for each other. So a refill that has only partitions with no
    /// leader left is passed over, and one that has itself gone wrong may always start again.
    fn check_one_disk_at_a_time(&self) -> Result<(), String> {
        let image = &self.gate.image;
        let (own, others): (Vec<_>, Vec<_>) =
            image.brokers().partition(|broker| self.leaving.contains(&broker.id));
        let starts_again = own.iter().all(|broker| broker.is_refilling);
        let has_more_to_copy =
            |node| image.partitions().any(|(_, it)| it.leader.is_some() && it.lags_on(node));
        for broker in others {
            let state = if broker.permit_holder.is_some() {
                "has a permit to stop"
            } else if broker.is_refilling && !starts_again && has_more_to_copy(broker.id) {
                "is still refilling"
            } else {
                continue;
            };
            return Err(format!(
                "broker {} {state}, and disks are replaced one at a time",
                broker.id
            ));
        }
        Ok(())
    }
}
