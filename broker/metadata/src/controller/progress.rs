//! How far the moves have come, from the sizes of their replicas.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use klamm_wire::messages::rebalance::{
    BrokerLoad, DescribeRebalanceResponse, TopicFactor, throttle,
};
use klamm_wire::{NodeId, PartitionId};

use super::Controller;
use super::agenda::{Agenda, obstacle};
use super::survey::Sizes;
use crate::Image;
use crate::balance::Move;

/// What rates are averaged over, and how long a copy must fail to gain before that is said.
const WINDOW: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(super) struct Meter {
    /// The replicas that are being made and are not yet in sync.
    copies: BTreeMap<(PartitionId, NodeId), Replica>,
    /// Running totals by destination, at each of the last readings.
    readings: VecDeque<(Duration, BTreeMap<NodeId, Totals>)>,
}

#[derive(Debug, Clone, Copy)]
struct Replica {
    source_bytes: u64,
    bytes: u64,
    /// Otherwise `source_bytes` is as old as the plan.
    is_measured: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct Totals {
    copied: u64,
    /// By producers, to the partitions while they were being copied.
    written: u64,
}

impl Meter {
    /// So that a move counts even if it ends before the next reading.
    pub fn expect(&mut self, step: &Move, source_bytes: u64) {
        for node in step.copies() {
            let copy = Replica { source_bytes, bytes: 0, is_measured: false };
            self.copies.entry((step.id, node)).or_insert(copy);
        }
    }

    fn note(&mut self, image: &Image, sizes: &Sizes, now: Duration) {
        let mut totals = self.readings.back().map(|(_, it)| it.clone()).unwrap_or_default();
        let mut earlier = std::mem::take(&mut self.copies);
        for (id, partition) in image.moving() {
            for node in partition.adding().filter(|node| !partition.isr.contains(node)) {
                let old = earlier.remove(&(id, node));
                let size = |node| sizes.0.get(&(id, node)).copied();
                let source = partition.leader.and_then(size).or(old.map(|it| it.source_bytes));
                let Some(source_bytes) = source else { continue };
                let bytes = size(node).or(old.map(|it| it.bytes)).unwrap_or(0);
                let total = totals.entry(node).or_default();
                total.copied += bytes.saturating_sub(old.map_or(0, |it| it.bytes));
                if let Some(old) = old.filter(|it| it.is_measured && size(node).is_some()) {
                    total.written += source_bytes.saturating_sub(old.source_bytes);
                }
                self.copies.insert((id, node), Replica { source_bytes, bytes, is_measured: true });
            }
        }
        for ((id, node), copy) in earlier {
            if image.partition(id).is_some_and(|partition| partition.isr.contains(&node)) {
                totals.entry(node).or_default().copied += copy.left();
            }
        }
        self.readings.push_back((now, totals));
        while self.readings.get(1).is_some_and(|(at, _)| now.saturating_sub(*at) >= WINDOW) {
            self.readings.pop_front();
        }
    }

    /// The time that the readings span, and what each destination got in it.
    fn window(&self) -> Option<(Duration, Vec<(NodeId, Totals)>)> {
        let ((start, before), (end, after)) = (self.readings.front()?, self.readings.back()?);
        let gains = after.iter().map(|(node, after)| {
            let before = before.get(node).copied().unwrap_or_default();
            let (copied, written) = (after.copied - before.copied, after.written - before.written);
            (*node, Totals { copied, written })
        });
        (end > start).then(|| (*end - *start, gains.collect()))
    }
}

impl Replica {
    fn left(&self) -> u64 {
        self.source_bytes.saturating_sub(self.bytes)
    }
}

impl Controller {
    /// Takes in the sizes of the partitions that are moving. Call it every half second or so.
    pub fn note_sizes(&mut self, image: &Image, sizes: &Sizes, now: Duration) {
        if image.rebalance().is_none() && image.moving().next().is_none() {
            self.meter = Meter::default();
        } else {
            self.meter.note(image, sizes, now);
        }
    }

    /// Which brokers vote is for the caller to fill in.
    pub fn describe_rebalance(&self, image: &Image) -> DescribeRebalanceResponse {
        let (rebalance, agenda) = (image.rebalance(), self.current_agenda(image));
        let waiting = agenda.map(Agenda::waiting).unwrap_or_default().iter();
        let waiting: Vec<_> = waiting
            .filter(|it| {
                image.partition(it.step.id).is_some_and(|now| now.target() == it.step.from)
            })
            .collect();
        let moving = image.moving().count();
        let factors = rebalance.iter().flat_map(|it| &it.factors).filter_map(|(topic, &factor)| {
            Some(TopicFactor { topic: image.topic(*topic)?.name.clone(), factor })
        });
        let stuck = image.moving().find_map(|(id, partition)| {
            let awaited = partition.target().iter().filter(|node| !partition.isr.contains(node));
            obstacle(image, id, awaited.copied()).or_else(|| awaited_permit(image, id))
        });
        let mut response = DescribeRebalanceResponse {
            is_running: rebalance.is_some(),
            evens_out: rebalance.is_some_and(|it| it.evens_out),
            throttle: rebalance.map_or(throttle::UNLIMITED, |it| it.throttle),
            factors: factors.collect(),
            moving_partitions: count(moving),
            partitions_left: count(moving + waiting.len()),
            obstacle: stuck.or_else(|| agenda?.obstacle(image)),
            brokers: loads(image),
            ..Default::default()
        };
        if rebalance.is_none() && moving == 0 {
            response.bytes_left = 0;
        } else if (agenda.is_some() || rebalance.is_none()) && !self.meter.readings.is_empty() {
            let planned = waiting.iter().map(|it| it.bytes * it.step.copies().count() as u64);
            let left = planned.chain(self.meter.copies.values().map(Replica::left)).sum();
            self.add_rates(left, &mut response);
        }
        response
    }

    fn add_rates(&self, left: u64, response: &mut DescribeRebalanceResponse) {
        let signed = |number: u128| i64::try_from(number).unwrap_or(i64::MAX);
        response.bytes_left = signed(left.into());
        let Some((span, gains)) = self.meter.window() else { return };
        let sum = |part: fn(&Totals) -> u64| gains.iter().map(|(_, it)| u128::from(part(it))).sum();
        let (copied, written): (u128, u128) = (sum(|it| it.copied), sum(|it| it.written));
        response.bytes_per_second = signed(copied * 1_000_000_000 / span.as_nanos());
        // Sizes are read at slightly different times, so a gain of a few percent is none.
        response.is_outpaced = span >= WINDOW
            && gains.iter().any(|(node, gain)| {
                let is_behind = self.meter.copies.keys().any(|(_, to)| to == node);
                is_behind && gain.written > 0 && gain.written >= gain.copied - gain.copied / 20
            });
        if copied > written && !response.is_outpaced {
            let nanos = u128::from(left) * span.as_nanos() / (copied - written);
            response.seconds_left = signed(nanos.div_ceil(1_000_000_000));
        }
    }
}

/// A move whose replicas are all in sync can be waiting only for one that has a permit.
fn awaited_permit(image: &Image, id: PartitionId) -> Option<String> {
    let (topic, partition) = (image.topic(id.topic)?, image.partition(id)?);
    let node = partition.target().iter().find(|node| image.has_permit(**node))?;
    partition.target().iter().all(|node| partition.isr.contains(node)).then(|| {
        format!("{}-{} waits for broker {node}, which has a permit to stop", topic.name, id.index)
    })
}

fn loads(image: &Image) -> Vec<BrokerLoad> {
    let load = |broker: &crate::Broker| BrokerLoad {
        id: broker.id,
        rack: broker.rack.clone(),
        is_fenced: broker.fenced,
        is_draining: image.draining().contains(&broker.id),
        ..Default::default()
    };
    let mut loads: BTreeMap<_, _> =
        image.brokers().map(|broker| (broker.id, load(broker))).collect();
    for (_, partition) in image.partitions() {
        for node in &partition.replicas {
            if let Some(load) = loads.get_mut(node) {
                load.replicas += 1;
                load.leaders += i32::from(partition.leader == Some(*node));
            }
        }
    }
    loads.into_values().collect()
}

fn count(count: usize) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
