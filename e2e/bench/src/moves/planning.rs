//! How long the balancer takes over 100,000 partitions on 100 brokers in three racks.

use std::time::Instant;

use anyhow::{Result, anyhow};
use klamm_metadata::balance::{Host, Layout, Move, Placed, Scope, plan};
use klamm_wire::{NodeId, PartitionId, TopicId, Uuid};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const BROKERS: i32 = 100;
const RACKS: i32 = 3;
const TOPICS: u128 = 1_000;
const PARTITIONS_PER_TOPIC: i32 = 100;
const ROUNDS: usize = 3;

pub fn run() -> Result<()> {
    println!("| Plan for 100,000 partitions | Moves | Slowest of {ROUNDS}, seconds |");
    println!("| --- | --- | --- |");
    time("51 brokers grown to 100", &scattered_over(51))?;
    time("90 brokers grown to 100", &scattered_over(90))?;
    let mut layout = scattered_over(99);
    for step in time("99 brokers grown to 100", &layout)? {
        if let Ok(position) = layout.partitions.binary_search_by_key(&step.id, |it| it.id) {
            layout.partitions[position].replicas = step.to;
        }
    }
    time("100 brokers, balanced", &layout)?;
    layout.brokers.iter_mut().take(10).for_each(|broker| broker.is_draining = true);
    time("100 brokers, 10 draining", &layout).map(drop)
}

fn time(name: &str, layout: &Layout) -> Result<Vec<Move>> {
    let (mut moves, mut slowest) = (Vec::new(), 0.0_f64);
    for _ in 0..ROUNDS {
        let began = Instant::now();
        let planned = plan(layout, Scope::Bytes).map_err(|why| anyhow!("{why:?}"))?;
        slowest = slowest.max(began.elapsed().as_secs_f64());
        moves = planned;
    }
    println!("| {name} | {} | {slowest:.3} |", moves.len());
    Ok(moves)
}

/// One replica in each rack, on any of the first `used` brokers. Topics' partitions hold from about
/// 1 MB to 10 GB.
fn scattered_over(used: i32) -> Layout {
    let mut random = StdRng::seed_from_u64(1);
    let host = |id| Host {
        id: NodeId(id),
        rack: Some(format!("rack-{}", id % RACKS)),
        is_draining: false,
    };
    let mut partitions = Vec::new();
    for topic in (1..=TOPICS).map(|number| TopicId(Uuid(number.to_be_bytes()))) {
        let scale = 1_u64 << random.random_range(20..33);
        for index in 0..PARTITIONS_PER_TOPIC {
            let in_rack =
                |rack| NodeId(random.random_range(0..used / RACKS) * RACKS + rack % RACKS);
            let replicas: Vec<_> = (index..index + RACKS).map(in_rack).collect();
            let (id, bytes) = (PartitionId { topic, index }, random.random_range(scale..2 * scale));
            let factor = replicas.len();
            partitions.push(Placed { id, replicas, lagging: Vec::new(), factor, bytes });
        }
    }
    Layout { brokers: (0..BROKERS).map(host).collect(), partitions }
}
