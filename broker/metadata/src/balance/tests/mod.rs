//! Layouts to plan for, and what to measure in them.

mod examples;
mod properties;

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::{NodeId, PartitionId, TopicId, Uuid};

use super::{Host, Layout, Move, Placed, Scope, plan};
use crate::placement::{Candidate, Placer};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
const SCOPES: [Scope; 3] = [Scope::Required, Scope::Counts, Scope::Bytes];

fn topic(number: usize) -> TopicId {
    let mut bytes = [0; 16];
    bytes[12..].copy_from_slice(&u32::try_from(number).unwrap().to_be_bytes());
    TopicId(Uuid::from_random(bytes))
}

fn nodes(ids: &[i32]) -> Vec<NodeId> {
    ids.iter().copied().map(NodeId).collect()
}

fn spread(counts: &[usize]) -> usize {
    counts.iter().max().unwrap() - counts.iter().min().unwrap()
}

/// How many replicas the moves copy.
fn copies(moves: &[Move]) -> usize {
    moves.iter().map(|m| m.to.iter().filter(|node| !m.from.contains(node)).count()).sum()
}

impl Layout {
    /// One broker for each letter, which names its rack; `-` is none.
    fn of(racks: &str) -> Self {
        Self::default().grown(racks)
    }

    fn grown(mut self, racks: &str) -> Self {
        for rack in racks.chars() {
            let id = NodeId(self.brokers.len().try_into().unwrap());
            let rack = (rack != '-').then(|| rack.to_string());
            self.brokers.push(Host { id, rack, is_draining: false });
        }
        self
    }

    fn draining(mut self, ids: &[i32]) -> Self {
        self.brokers.iter_mut().for_each(|host| host.is_draining = ids.contains(&host.id.0));
        self
    }

    fn with_factor(mut self, factor: usize) -> Self {
        self.partitions.iter_mut().for_each(|placed| placed.factor = factor);
        self
    }

    /// Adds a topic with these replicas, each partition of the given size.
    fn with(mut self, rows: impl IntoIterator<Item = Vec<NodeId>>, bytes: u64) -> Self {
        let topic = topic(self.partitions.len());
        for (replicas, index) in rows.into_iter().zip(0..) {
            let (id, factor) = (PartitionId { topic, index }, replicas.len());
            self.partitions.push(Placed { id, replicas, lagging: Vec::new(), factor, bytes });
        }
        self
    }

    fn with_rows(self, rows: &[&[i32]], bytes: u64) -> Self {
        self.with(rows.iter().map(|row| nodes(row)), bytes)
    }

    /// Adds a topic as the controller would create it.
    fn with_topic(self, partitions: usize, factor: usize, bytes: u64) -> Self {
        let candidate =
            |host: &Host| Candidate { node: host.id, rack: host.rack.clone(), active: true };
        let mut placer = Placer::new(self.staying().map(candidate));
        self.partitions.iter().for_each(|placed| placer.count(&placed.replicas));
        self.with(placer.place(partitions, factor, &[]).unwrap(), bytes)
    }

    fn after(&self, moves: &[Move]) -> Self {
        let mut layout = self.clone();
        for Move { id, from, to } in moves {
            let at = layout.partitions.binary_search_by_key(id, |placed| placed.id).unwrap();
            let placed = &mut layout.partitions[at];
            assert_eq!(placed.replicas, *from);
            assert_ne!(from, to);
            placed.replicas.clone_from(to);
            placed.lagging.retain(|node| to.contains(node));
        }
        layout
    }

    fn planned(&self, scope: Scope) -> (Vec<Move>, Self) {
        let moves = plan(self, scope).unwrap();
        let after = self.after(&moves);
        (moves, after)
    }

    fn only(&self, topic: TopicId) -> Self {
        let mut layout = self.clone();
        layout.partitions.retain(|placed| placed.id.topic == topic);
        layout
    }

    fn staying(&self) -> impl Iterator<Item = &Host> {
        self.brokers.iter().filter(|host| !host.is_draining)
    }

    fn per_broker<T: std::iter::Sum>(&self, measure: impl Fn(&Placed, NodeId) -> T) -> Vec<T> {
        let total = |host: &Host| self.partitions.iter().map(|p| measure(p, host.id)).sum();
        self.staying().map(total).collect()
    }

    fn replica_counts(&self) -> Vec<usize> {
        self.per_broker(|placed, node| placed.replicas.contains(&node).into())
    }

    fn leader_counts(&self) -> Vec<usize> {
        self.per_broker(|placed, node| (placed.replicas[0] == node).into())
    }

    fn bytes(&self) -> Vec<u64> {
        self.per_broker(|placed, node| placed.bytes * u64::from(placed.replicas.contains(&node)))
    }

    /// The sum of the squares of the replicas in each rack: the lower, the better spread.
    fn crowding(&self, replicas: &[NodeId]) -> usize {
        let mut in_rack = BTreeMap::<_, usize>::new();
        for host in self.brokers.iter().filter(|host| replicas.contains(&host.id)) {
            *in_rack.entry(&host.rack).or_default() += 1;
        }
        in_rack.values().map(|count| count * count).sum()
    }

    /// Every set of `factor` brokers that is spread over racks as well as any.
    fn best_sets(&self, factor: usize) -> Vec<Vec<NodeId>> {
        let mut sets = vec![Vec::new()];
        for host in self.staying() {
            let longer = sets.iter().filter(|set| set.len() < factor);
            let longer: Vec<_> = longer.map(|set| [set, &[host.id][..]].concat()).collect();
            sets.extend(longer);
        }
        sets.retain(|set| set.len() == factor);
        let least = sets.iter().map(|set| self.crowding(set)).min();
        sets.retain(|set| Some(self.crowding(set)) == least);
        sets
    }

    /// The lowest sum of squared counts, when each partition takes one of its choices.
    fn least_squares(&self, choices: impl Fn(&Placed) -> Vec<Vec<NodeId>>) -> usize {
        let mut reachable = BTreeSet::from([vec![0; self.brokers.len()]]);
        for placed in &self.partitions {
            let choices = choices(placed);
            let add = |counts: &Vec<usize>, choice: &Vec<NodeId>| {
                let mut counts = counts.clone();
                choice.iter().for_each(|node| counts[usize::try_from(node.0).unwrap()] += 1);
                counts
            };
            reachable = (reachable.iter())
                .flat_map(|counts| choices.iter().map(move |choice| add(counts, choice)))
                .collect();
        }
        reachable.iter().map(|counts| squares(counts)).min().unwrap()
    }
}

fn squares(counts: &[usize]) -> usize {
    counts.iter().map(|count| count * count).sum()
}
