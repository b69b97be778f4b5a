//! Evens out how many items each broker holds, when each item can go only to certain brokers.
//!
//! A full broker may have nothing that an empty one can take, and yet reach it through others that
//! each pass one item on. Loads are as even as they can be when no such chain leads to a broker
//! with two items fewer. Finding the chains is a maximum flow, solved here by Dinic's method.

use std::collections::{BinaryHeap, VecDeque};

use super::broker_set::BrokerSet;

/// Replicas or leaderships, named by their partition.
pub trait Items {
    /// Overwrites `found` with the brokers that could take the item that `from` holds.
    fn targets(&self, partition: usize, from: usize, found: &mut BrokerSet);
    fn shift(&mut self, partition: usize, from: usize, to: usize);
}

pub fn is_level(loads: impl Iterator<Item = usize> + Clone) -> bool {
    loads.clone().max() <= loads.min().map(|least| least + 1)
}

/// Returns the new loads. `held` lists the items of each broker that may move, those to try first
/// at the front; `loads` also counts those that may not. Loads that cannot improve move nothing.
pub fn level(items: &mut impl Items, held: Vec<VecDeque<usize>>, loads: Vec<usize>) -> Vec<usize> {
    let size = loads.len();
    let mut flow = Flow { items, held, loads, next: vec![0; size], found: BrokerSet::empty(size) };
    let mut groups = vec![BrokerSet::of(size, 0..size)];
    while let Some(mut group) = groups.pop() {
        let Some(stuck) = flow.toward_mean(&group) else { continue };
        // Nothing can leave the fuller part, so each part has a mean of its own.
        group.remove_all(&stuck);
        if !group.is_empty() {
            groups.extend([group, stuck]);
        }
    }
    flow.loads
}

struct Flow<'a, I> {
    items: &'a mut I,
    held: Vec<VecDeque<usize>>,
    loads: Vec<usize>,
    /// For each broker, the first of its items that may still lead somewhere in these layers.
    next: Vec<usize>,
    found: BrokerSet,
}

impl<I: Items> Flow<'_, I> {
    /// Brings `group` within one of its mean, or returns the brokers whose excess cannot leave.
    fn toward_mean(&mut self, group: &BrokerSet) -> Option<BrokerSet> {
        let loads: Vec<_> = group.iter().map(|broker| self.loads[broker]).collect();
        if is_level(loads.iter().copied()) {
            return None;
        }
        let mean = loads.iter().sum::<usize>() / loads.len();
        // First the moves that both ends need, so that none is spent on a broker that is content.
        self.drain(group, mean + 1, mean);
        self.drain(group, mean + 1, mean + 1).or_else(|| self.drain(group, mean, mean))
    }

    /// Moves items from brokers with more than `above` to those with fewer than `below`. If both
    /// kinds remain, returns all the brokers that the former can reach.
    fn drain(&mut self, group: &BrokerSet, above: usize, below: usize) -> Option<BrokerSet> {
        let size = self.loads.len();
        loop {
            let sources = BrokerSet::of(size, group.iter().filter(|at| self.loads[*at] > above));
            let sinks = BrokerSet::of(size, group.iter().filter(|at| self.loads[*at] < below));
            if sources.is_empty() || sinks.is_empty() {
                return None;
            }
            let mut unseen = group.clone();
            let layers = self.layers(sources, &sinks, &mut unseen);
            if !layers.is_some_and(|layers| self.fill(layers, above, below)) {
                let mut reached = group.clone();
                reached.remove_all(&unseen);
                return Some(reached);
            }
        }
    }

    /// Sorts brokers by their distance from `sources`. The last layer holds the nearest sinks.
    fn layers(
        &mut self,
        sources: BrokerSet,
        sinks: &BrokerSet,
        unseen: &mut BrokerSet,
    ) -> Option<Vec<BrokerSet>> {
        let mut layers = Vec::new();
        let mut layer = sources;
        while !layer.is_empty() {
            unseen.remove_all(&layer);
            if layer.iter().any(|broker| sinks.contains(broker)) {
                layer.intersect(sinks);
                layers.push(layer);
                return Some(layers);
            }
            let mut reached = BrokerSet::empty(self.loads.len());
            for from in layer.iter() {
                for partition in &self.held[from] {
                    self.items.targets(*partition, from, &mut self.found);
                    reached.insert_all(&self.found);
                }
                if unseen.iter().all(|broker| reached.contains(broker)) {
                    break;
                }
            }
            reached.intersect(unseen);
            layers.push(layer);
            layer = reached;
        }
        None
    }

    /// Moves items down the layers until no chain is left. Returns whether any moved.
    fn fill(&mut self, mut layers: Vec<BrokerSet>, above: usize, below: usize) -> bool {
        self.next.fill(0);
        let last = layers.len() - 1;
        let mut sources: BinaryHeap<_> = layers[0].iter().map(|at| (self.loads[at], at)).collect();
        let mut chain = Vec::new();
        let mut has_moved = false;
        while let Some((_, source)) = sources.pop().filter(|_| !layers[last].is_empty()) {
            let Some(sink) = self.find_chain(source, &mut layers, &mut chain) else { continue };
            if self.pass_along(&chain) {
                has_moved = true;
            } else {
                self.next[source] += 1;
            }
            if self.loads[sink] >= below {
                layers[last].remove(sink);
            }
            if self.loads[source] > above {
                sources.push((self.loads[source], source));
            }
        }
        has_moved
    }

    /// Finds one broker from each layer, each able to take the next item of the one before, and
    /// returns the last. Dead ends are taken out of the layers.
    fn find_chain(
        &mut self,
        source: usize,
        layers: &mut [BrokerSet],
        chain: &mut Vec<usize>,
    ) -> Option<usize> {
        chain.clear();
        chain.push(source);
        while chain.len() < layers.len() {
            let from = *chain.last()?;
            let Some(partition) = self.held[from].get(self.next[from]) else {
                chain.pop();
                layers[chain.len()].remove(from);
                continue;
            };
            self.items.targets(*partition, from, &mut self.found);
            self.found.intersect(&layers[chain.len()]);
            match self.found.iter().min_by_key(|to| self.loads[*to]) {
                Some(to) => chain.push(to),
                None => self.next[from] += 1,
            }
        }
        chain.last().copied()
    }

    /// Makes all of the chain's moves, or none if one of them rules out another.
    fn pass_along(&mut self, chain: &[usize]) -> bool {
        let hops = chain.windows(2).map(|pair| (pair[0], pair[1]));
        for (done, (from, to)) in hops.clone().enumerate() {
            let partition = self.held[from][self.next[from]];
            self.items.targets(partition, from, &mut self.found);
            if !self.found.contains(to) {
                for (from, to) in hops.take(done).rev() {
                    self.items.shift(self.held[from][self.next[from]], to, from);
                }
                return false;
            }
            self.items.shift(partition, from, to);
        }
        for (from, to) in hops {
            // The gap is filled from the items already tried, which keeps the others in order.
            let partition = self.held[from].swap_remove_front(self.next[from]);
            self.held[to].extend(partition);
            self.loads[from] -= 1;
            self.loads[to] += 1;
        }
        true
    }
}
