//! Evens out preferred leaders, over all and within each topic, by reordering replicas.

use std::collections::VecDeque;
use std::ops::Range;

use super::Scope;
use super::broker_set::BrokerSet;
use super::draft::{Draft, Rows};
use super::level::{Items, is_level, level};

pub fn even_out(draft: &mut Draft, scope: Scope) {
    let mut cells = Cells::new(draft);
    let is_open: Vec<_> = (0..draft.placed.len())
        .map(|partition| match draft.after[partition] {
            [leader, _, ..] => scope > Scope::Required || !draft.leads(partition, leader),
            _ => false,
        })
        .collect();
    // Each attempt starts from the order that a new plan would see, so that the last one, which
    // fails, is the very attempt that a new plan would make.
    loop {
        let mut attempt = Attempt::new(&cells, &is_open);
        let before = attempt.unevenness();
        attempt.level_topics(&draft.topics);
        attempt.level_brokers(Freedom::KeepTopicsSpread);
        attempt.level_brokers(Freedom::Any);
        if attempt.unevenness() >= before {
            return;
        }
        for (partition, slot) in attempt.chosen.into_iter().enumerate() {
            if slot > 0 {
                draft.after[partition][..=slot].rotate_right(1);
                cells.of_partition[partition][..=slot].rotate_right(1);
            }
        }
    }
}

/// A cell is one broker's part in one topic. Only those with a replica exist.
struct Cells {
    brokers: usize,
    /// The cell of each replica.
    of_partition: Rows,
    /// The cells of each topic, in the order of their brokers.
    of_topic: Vec<Range<usize>>,
    broker_of: Vec<usize>,
}

impl Cells {
    fn new(draft: &Draft) -> Self {
        let brokers = draft.topology.len();
        let mut of_partition = draft.after.clone();
        let mut of_topic = Vec::new();
        let mut broker_of = Vec::new();
        let mut cell_of = vec![0; brokers];
        for topic in &draft.topics {
            let start = broker_of.len();
            let holders = draft.after.span(topic.clone()).iter().copied();
            for broker in BrokerSet::of(brokers, holders).iter() {
                cell_of[broker] = broker_of.len();
                broker_of.push(broker);
            }
            of_topic.push(start..broker_of.len());
            for partition in topic.clone() {
                of_partition[partition].iter_mut().for_each(|slot| *slot = cell_of[*slot]);
            }
        }
        Self { brokers, of_partition, of_topic, broker_of }
    }
}

/// One choice of leaders, which is kept only if it is more even than the last.
struct Attempt<'a> {
    cells: &'a Cells,
    /// Whether each partition may change its leader.
    is_open: &'a [bool],
    /// The position of each partition's leader among its replicas.
    chosen: Vec<usize>,
    /// How many partitions each cell leads.
    led: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Freedom {
    KeepTopicsSpread,
    Any,
}

impl<'a> Attempt<'a> {
    fn new(cells: &'a Cells, is_open: &'a [bool]) -> Self {
        let mut led = vec![0; cells.broker_of.len()];
        let leaders = (0..is_open.len()).filter_map(|at| cells.of_partition[at].first());
        leaders.for_each(|cell| led[*cell] += 1);
        Self { cells, is_open, chosen: vec![0; is_open.len()], led }
    }

    /// Over brokers, then within topics.
    fn unevenness(&self) -> (usize, usize) {
        let squares = |counts: &[usize]| counts.iter().map(|count| count * count).sum();
        (squares(&self.loads()), squares(&self.led))
    }

    fn loads(&self) -> Vec<usize> {
        let mut loads = vec![0; self.cells.brokers];
        self.cells.broker_of.iter().zip(&self.led).for_each(|(broker, led)| loads[*broker] += led);
        loads
    }

    fn level_topics(&mut self, topics: &[Range<usize>]) {
        for (topic, own) in topics.iter().zip(&self.cells.of_topic) {
            let loads = self.led[own.clone()].to_vec();
            self.level(topic.clone(), loads, Freedom::Any, |cell| cell - own.start);
        }
    }

    fn level_brokers(&mut self, freedom: Freedom) {
        let cells = self.cells;
        self.level(0..self.chosen.len(), self.loads(), freedom, |cell| cells.broker_of[cell]);
    }

    /// `holder` gives the position in `loads` that a cell counts toward.
    fn level(
        &mut self,
        partitions: Range<usize>,
        loads: Vec<usize>,
        freedom: Freedom,
        holder: impl Fn(usize) -> usize,
    ) {
        if is_level(loads.iter().copied()) {
            return;
        }
        let mut held = vec![VecDeque::new(); loads.len()];
        for partition in partitions.filter(|partition| self.is_open[*partition]) {
            held[holder(self.leader(partition))].push_back(partition);
        }
        level(&mut Leaderships { attempt: self, freedom, holder }, held, loads);
    }

    fn leader(&self, partition: usize) -> usize {
        self.cells.of_partition[partition][self.chosen[partition]]
    }
}

struct Leaderships<'a, 'b, F> {
    attempt: &'a mut Attempt<'b>,
    freedom: Freedom,
    holder: F,
}

impl<F: Fn(usize) -> usize> Items for Leaderships<'_, '_, F> {
    fn targets(&self, partition: usize, _from: usize, found: &mut BrokerSet) {
        let Attempt { cells, led, .. } = &*self.attempt;
        let leader = self.attempt.leader(partition);
        found.clear();
        for &cell in &cells.of_partition[partition] {
            if cell != leader && (self.freedom == Freedom::Any || led[cell] < led[leader]) {
                found.insert((self.holder)(cell));
            }
        }
    }

    fn shift(&mut self, partition: usize, _from: usize, to: usize) {
        let old = self.attempt.leader(partition);
        let Attempt { cells, led, chosen, .. } = &mut *self.attempt;
        let row = &cells.of_partition[partition];
        let Some(slot) = row.iter().position(|cell| (self.holder)(*cell) == to) else { return };
        led[old] -= 1;
        led[row[slot]] += 1;
        chosen[partition] = slot;
    }
}
