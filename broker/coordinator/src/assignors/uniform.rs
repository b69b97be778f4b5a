//! `uniform`: as even as the subscriptions allow, then in the member's rack, then where it was.
//!
//! Members with the same topics and rack are interchangeable, and form a pool. So are partitions
//! that the same pools may take and are near to, which form a kind. [`flow`] shares the kinds out
//! among the pools, and each pool then evens out its members. The usual group is a single pool.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::{PartitionId, TopicId};

use super::flow::{self, Problem, Route};
use super::{Layout, Subscriber};
use crate::Partitions;

struct Pool<'a> {
    topics: &'a BTreeSet<TopicId>,
    rack: Option<&'a str>,
    members: Vec<usize>,
}

/// The pools that may take a partition, each with whether it has a replica in its rack.
type Kind = Vec<(usize, bool)>;

pub(super) fn assign(subscribers: &[Subscriber], layout: &Layout) -> Vec<Partitions> {
    let pools = pools(subscribers);
    let mut pool_of = vec![0; subscribers.len()];
    for (index, pool) in pools.iter().enumerate() {
        pool.members.iter().for_each(|&member| pool_of[member] = index);
    }
    let owners = owners(subscribers, layout);
    let mut targets = vec![Partitions::new(); subscribers.len()];
    for (&partition, &owner) in &owners {
        targets[owner].insert(partition);
    }

    let mut problem = Problem {
        supply: Vec::new(),
        pool_sizes: pools.iter().map(|pool| pool.members.len()).collect(),
        routes: Vec::new(),
    };
    // By kind, the partitions that each pool holds, and under `None` those of nobody.
    let mut stock = Vec::new();
    for (kind, (takers, partitions)) in kinds(&pools, layout).into_iter().enumerate() {
        problem.supply.push(partitions.len());
        let mut by_pool: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for partition in partitions {
            let pool = owners.get(&partition).map(|&owner| pool_of[owner]);
            by_pool.entry(pool).or_default().push(partition);
        }
        problem.routes.extend(takers.into_iter().map(|(pool, is_local)| Route {
            kind,
            pool,
            is_local,
            held: by_pool.get(&Some(pool)).map_or(0, Vec::len),
        }));
        stock.push(by_pool);
    }
    let amounts = flow::solve(&problem);

    for (route, &amount) in problem.routes.iter().zip(&amounts).filter(|(it, n)| **n < it.held) {
        let held = stock[route.kind].remove(&Some(route.pool)).unwrap_or_default();
        let given_up = give_up(route.held - amount, held, &owners, &mut targets);
        stock[route.kind].entry(None).or_default().extend(given_up);
    }
    let mut arrivals = vec![Vec::new(); pools.len()];
    for (route, &amount) in problem.routes.iter().zip(&amounts).filter(|(it, n)| **n > it.held) {
        let free = stock[route.kind].entry(None).or_default();
        spread_over_topics(free);
        arrivals[route.pool].extend(free.drain(..amount - route.held));
    }
    for (pool, arrivals) in pools.iter().zip(arrivals) {
        even_out(&pool.members, arrivals, &mut targets);
    }
    targets
}

fn pools<'a>(subscribers: &'a [Subscriber]) -> Vec<Pool<'a>> {
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (member, subscriber) in subscribers.iter().enumerate() {
        alike.entry((&subscriber.topics, subscriber.rack)).or_default().push(member);
    }
    alike.into_iter().map(|((topics, rack), members)| Pool { topics, rack, members }).collect()
}

/// Who may keep what it has.
fn owners(subscribers: &[Subscriber], layout: &Layout) -> BTreeMap<PartitionId, usize> {
    let exists = |it: &PartitionId| {
        let count = layout.get(&it.topic).map_or(0, Vec::len);
        usize::try_from(it.index).is_ok_and(|index| index < count)
    };
    let mut owners = BTreeMap::new();
    for (member, subscriber) in subscribers.iter().enumerate() {
        let kept = subscriber.current.iter().filter(|it| subscriber.topics.contains(&it.topic));
        for &partition in kept.filter(|it| exists(it)) {
            owners.entry(partition).or_insert(member);
        }
    }
    owners
}

fn kinds(pools: &[Pool], layout: &Layout) -> BTreeMap<Kind, Vec<PartitionId>> {
    let mut kinds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (&topic, partitions) in layout {
        let takers: Vec<_> =
            pools.iter().enumerate().filter(|(_, pool)| pool.topics.contains(&topic)).collect();
        let mut by_racks: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, racks) in (0..).zip(partitions) {
            by_racks.entry(racks).or_default().push(PartitionId { topic, index });
        }
        for (racks, partitions) in by_racks {
            let is_local = |pool: &Pool| pool.rack.is_some_and(|rack| racks.contains(rack));
            let kind = takers.iter().map(|(index, pool)| (*index, is_local(pool))).collect();
            kinds.entry(kind).or_default().extend(partitions);
        }
    }
    kinds
}

/// Orders partitions so that any run of them takes from all of their topics alike.
fn spread_over_topics(partitions: &mut [PartitionId]) {
    partitions.sort_by_key(|partition| (partition.index, partition.topic));
}

/// Takes `count` of `held` away, each from whichever of their owners has the most.
fn give_up(
    count: usize,
    mut held: Vec<PartitionId>,
    owners: &BTreeMap<PartitionId, usize>,
    targets: &mut [Partitions],
) -> Vec<PartitionId> {
    spread_over_topics(&mut held);
    let mut loads: Vec<_> = targets.iter().map(Partitions::len).collect();
    let mut ranked = Vec::with_capacity(held.len());
    for partition in held.into_iter().rev() {
        let owner = owners[&partition];
        ranked.push((Reverse(loads[owner]), owner, partition));
        loads[owner] -= 1;
    }
    ranked.sort_unstable();
    let chosen = ranked.into_iter().take(count);
    chosen.filter_map(|(_, owner, partition)| targets[owner].take(&partition)).collect()
}

/// Shares `free` and what `members` have among them, moving as few as can be.
fn even_out(members: &[usize], mut free: Vec<PartitionId>, targets: &mut [Partitions]) {
    let total = free.len() + members.iter().map(|&member| targets[member].len()).sum::<usize>();
    let (share, extra) = (total / members.len(), total % members.len());
    let mut richest_first = members.to_vec();
    richest_first.sort_by_key(|&member| Reverse(targets[member].len()));

    // Turn by turn, so that each member gets some of each topic.
    let mut openings = Vec::new();
    for (rank, member) in richest_first.into_iter().enumerate() {
        let (target, quota) = (&mut targets[member], share + usize::from(rank < extra));
        openings.extend((0..quota.saturating_sub(target.len())).map(|turn| (turn, member)));
        if target.len() > quota {
            let mut kept = Vec::from_iter(std::mem::take(target));
            spread_over_topics(&mut kept);
            free.extend(kept.split_off(quota));
            target.extend(kept);
        }
    }
    openings.sort_unstable();
    free.sort_unstable();
    for ((_, member), partition) in openings.into_iter().zip(free) {
        targets[member].insert(partition);
    }
}
