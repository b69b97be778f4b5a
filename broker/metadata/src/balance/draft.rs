//! The assignment that the stages work on. Brokers and partitions are named by position.

use std::ops::{Index, IndexMut, Range};

use super::topology::Topology;
use super::{Move, Placed};

#[derive(Clone)]
pub struct Draft<'a> {
    pub topology: &'a Topology,
    pub placed: &'a [Placed],
    /// The partitions of each topic.
    pub topics: Vec<Range<usize>>,
    /// The replicas that each partition has today, on brokers that stay.
    pub before: Rows,
    /// Those that it is to have. Their order means nothing until [`Self::restore_order`].
    pub after: Rows,
}

impl<'a> Draft<'a> {
    pub fn new(topology: &'a Topology, placed: &'a [Placed]) -> Self {
        let mut topics: Vec<Range<usize>> = Vec::new();
        for topic in placed.chunk_by(|one, next| one.id.topic == next.id.topic) {
            let start = topics.last().map_or(0, |last| last.end);
            topics.push(start..start + topic.len());
        }
        let mut before = Rows::new();
        let mut row = Vec::new();
        for partition in placed {
            row.clear();
            for broker in partition.replicas.iter().filter_map(|node| topology.position(*node)) {
                if !row.contains(&broker) {
                    row.push(broker);
                }
            }
            before.push(&row);
        }
        Self { topology, placed, topics, after: before.clone(), before }
    }

    /// Counts the replicas that each broker is to have.
    pub fn loads(&self) -> Vec<usize> {
        let mut loads = vec![0; self.topology.len()];
        self.count(0..self.placed.len(), &mut loads);
        loads
    }

    /// Overwrites `counts` with the replicas of `partitions` that each broker is to have.
    pub fn count(&self, partitions: Range<usize>, counts: &mut [usize]) {
        counts.fill(0);
        self.after.span(partitions).iter().for_each(|broker| counts[*broker] += 1);
    }

    pub fn shift(&mut self, partition: usize, from: usize, to: usize) {
        if let Some(slot) = self.after[partition].iter_mut().find(|broker| **broker == from) {
            *slot = to;
        }
    }

    /// Whether a replica on `broker` would have to be copied there.
    pub fn is_new(&self, partition: usize, broker: usize) -> bool {
        !self.before[partition].contains(&broker)
    }

    pub fn is_lagging(&self, partition: usize, broker: usize) -> bool {
        self.placed[partition].lagging.contains(&self.topology.node(broker))
    }

    /// Whether `broker` is the preferred leader today.
    pub fn leads(&self, partition: usize, broker: usize) -> bool {
        self.placed[partition].replicas.first() == Some(&self.topology.node(broker))
    }

    /// Puts the replicas that stay in their old order, and new ones in the places of those that go.
    pub fn restore_order(&mut self) {
        let mut row = Vec::new();
        for (partition, placed) in self.placed.iter().enumerate() {
            let after = &self.after[partition];
            let mut new = after.iter().copied().filter(|broker| self.is_new(partition, *broker));
            row.clear();
            for node in &placed.replicas {
                let old = after.iter().copied().find(|at| self.topology.node(*at) == *node);
                row.extend(old.filter(|broker| !row.contains(broker)).or_else(|| new.next()));
            }
            row.extend(new);
            self.after[partition].copy_from_slice(&row);
        }
    }

    pub fn moves(&self) -> Vec<Move> {
        let changed = self.placed.iter().enumerate().filter_map(|(partition, placed)| {
            let to = self.after[partition].iter().map(|broker| self.topology.node(*broker));
            let differs = !to.clone().eq(placed.replicas.iter().copied());
            differs.then(|| Move { id: placed.id, from: placed.replicas.clone(), to: to.collect() })
        });
        changed.collect()
    }
}

/// A short list for each partition, all in one allocation.
#[derive(Clone)]
pub struct Rows {
    starts: Vec<usize>,
    values: Vec<usize>,
}

impl Rows {
    pub fn new() -> Self {
        Self { starts: vec![0], values: Vec::new() }
    }

    pub fn push(&mut self, row: &[usize]) {
        self.values.extend_from_slice(row);
        self.starts.push(self.values.len());
    }

    /// The rows of `partitions`, end to end.
    pub fn span(&self, partitions: Range<usize>) -> &[usize] {
        &self.values[self.starts[partitions.start]..self.starts[partitions.end]]
    }
}

impl Index<usize> for Rows {
    type Output = [usize];

    fn index(&self, partition: usize) -> &[usize] {
        self.span(partition..partition + 1)
    }
}

impl IndexMut<usize> for Rows {
    fn index_mut(&mut self, partition: usize) -> &mut [usize] {
        &mut self.values[self.starts[partition]..self.starts[partition + 1]]
    }
}
