//! What stopping brokers would do to their partitions.

use std::collections::BTreeSet;

use klamm_wire::NodeId;

use super::{Case, Exposure, Located, Obstacle, Purpose, sample};
use crate::Partition;

impl Case<'_> {
    pub(super) fn check_partitions<'a>(
        &self,
        partitions: impl Iterator<Item = Located<'a>>,
    ) -> Result<Exposure, Obstacle> {
        let (mut at_risk, mut short, mut exposed) = (Vec::new(), Vec::new(), BTreeSet::new());
        for it in partitions.filter(|it| self.takes_any(&it.state.replicas)) {
            if self.purpose != Purpose::Restart && self.risks_records(it.state) {
                at_risk.push(it);
                if it.state.isr.iter().all(|node| self.leaving.contains(node)) {
                    continue;
                }
            }
            let staying = it.state.isr.iter().filter(|node| self.stays(**node)).count();
            if !self.takes_any(&it.state.isr) || staying >= self.gate.image.min_isr(it.id) {
                continue;
            }
            if self.is_let_through(it) {
                exposed.insert(&it.topic.name);
            } else {
                short.push(it);
            }
        }
        if let Some(first) = at_risk.first().filter(|_| self.purpose == Purpose::Replace) {
            return Err(obstacle(&at_risk, "could lose records", &self.why_at_risk(first.state)));
        }
        if let Some(first) = short.first() {
            return Err(obstacle(&short, "would be below min ISR", &self.why_short(first.state)));
        }
        Ok(Exposure { topics: sample(exposed), quorum: false, discarded: sample(at_risk) })
    }

    fn takes_any(&self, nodes: &[NodeId]) -> bool {
        nodes.iter().any(|node| self.leaving.contains(node))
    }

    /// Whether an election could turn to a disk that goes, and no copy that is up is sure to be whole.
    fn risks_records(&self, partition: &Partition) -> bool {
        self.leaving.iter().any(|node| partition.counts_on(*node))
            && !whole_copies(partition).any(|node| self.stays(node))
    }

    /// A partition with no replica to spare, which is as well off as it will ever be.
    fn is_let_through(&self, Located { id, state, .. }: Located) -> bool {
        state.factor() <= self.gate.image.min_isr(id)
            && state.isr.iter().filter(|node| self.leaving.contains(node)).count() == 1
            && self.first_missing(state).is_none()
    }

    /// A replica that does not count even before this request, and why.
    fn first_missing(&self, partition: &Partition) -> Option<String> {
        let mut replicas = partition.replicas.iter().filter(|node| !partition.is_begun_on(**node));
        replicas.find_map(|&node| match self.absence(node) {
            Some(absence) => Some(format!("broker {node} {absence}")),
            None => partition.lags_on(node).then(|| format!("broker {node} is not in sync")),
        })
    }

    fn why_short(&self, partition: &Partition) -> String {
        self.first_missing(partition).unwrap_or_else(|| {
            let taken = partition.isr.iter().filter(|node| self.leaving.contains(node)).count();
            format!("{taken} of its {} replicas would stop at once", partition.isr.len())
        })
    }

    fn why_at_risk(&self, partition: &Partition) -> String {
        let mut others = whole_copies(partition).filter(|node| !self.leaving.contains(node));
        match others.find_map(|node| Some((node, self.absence(node)?))) {
            Some((node, absence)) => format!("its other copy is on broker {node}, which {absence}"),
            None => "this disk may hold its only complete copy".to_owned(),
        }
    }
}

fn whole_copies(partition: &Partition) -> impl Iterator<Item = NodeId> {
    partition.isr.iter().chain(&partition.eligible).copied()
}

/// `reason` is that of the first partition.
fn obstacle(partitions: &[Located], outcome: &str, reason: &str) -> Obstacle {
    let partitions = sample(partitions);
    let first = partitions.names.first().map_or("", String::as_str);
    let mut cause = format!("{first} {outcome}, since {reason}");
    if partitions.total > 1 {
        cause += &format!(" ({} partitions in all)", partitions.total);
    }
    Obstacle { cause, partitions }
}
