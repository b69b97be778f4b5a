//! What holds for every plan, checked on seeded random layouts.

use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::*;

fn seeds(count: u64) -> impl Iterator<Item = (u64, Random)> {
    (0..count).map(|seed| (seed, Random::seed_from_u64(seed)))
}

fn size(random: &mut Random) -> u64 {
    random.random_range(0..1024) << random.random_range(16..24)
}

/// Uneven racks, draining brokers, changed factors, and replicas heaped on some of the brokers.
fn messy(random: &mut Random, brokers: usize, topics: usize, partitions: usize) -> Layout {
    let names = ["-", "ab", "abc", "aaabc-", "abcdef"].choose(random).unwrap().as_bytes();
    let brokers = random.random_range(1..=brokers);
    let racks: String = (0..brokers).map(|_| char::from(*names.choose(random).unwrap())).collect();
    let mut layout = Layout::of(&racks);
    layout.brokers[1..].iter_mut().for_each(|host| host.is_draining = random.random_bool(0.15));
    let staying = layout.staying().count();
    for _ in 0..random.random_range(1..=topics) {
        let mut used: Vec<_> = layout.brokers.iter().map(|host| host.id).collect();
        used.truncate(random.random_range(1..=brokers));
        let length = random.random_range(1..=used.len().min(5));
        let factor = if random.random_bool(0.3) { random.random_range(1..=5) } else { length };
        let start = layout.partitions.len();
        let rows = (0..random.random_range(1..=partitions)).map(|_| {
            used.shuffle(random);
            used[..length].to_vec()
        });
        layout = layout.with(rows, 0);
        for placed in &mut layout.partitions[start..] {
            placed.factor = factor.min(staying);
            placed.bytes = size(random);
            placed.lagging.extend(placed.replicas.iter().filter(|_| random.random_bool(0.1)));
        }
    }
    layout
}

/// Topics as the controller would have placed them.
fn filled(random: &mut Random, racks: &str, factors: &[usize]) -> Layout {
    let mut layout = Layout::of(racks);
    for _ in 0..random.random_range(1..=6) {
        let factor = *factors.choose(random).unwrap();
        layout = layout.with_topic(random.random_range(1..=30), factor, 0);
    }
    layout
}

fn must_change(layout: &Layout, placed: &Placed) -> bool {
    let stays = |node: &NodeId| layout.staying().any(|host| host.id == *node);
    placed.replicas.len() != placed.factor || !placed.replicas.iter().all(stays)
}

#[test]
fn every_partition_gets_its_factor_on_distinct_brokers_that_stay() {
    for (seed, mut random) in seeds(200) {
        let layout = messy(&mut random, 12, 5, 15);
        for scope in SCOPES {
            let (moves, after) = layout.planned(scope);
            assert!(moves.is_sorted_by(|one, next| one.id < next.id), "seed {seed}");
            for placed in &after.partitions {
                assert!(!must_change(&after, placed), "seed {seed}: {placed:?}");
                assert_eq!(BTreeSet::from_iter(&placed.replicas).len(), placed.factor);
            }
        }
    }
}

#[test]
fn racks_counts_and_leaders_are_as_even_as_a_full_search_finds() {
    for (seed, mut random) in seeds(250) {
        let layout = messy(&mut random, 6, 3, 3);
        let least = layout.least_squares(|placed| layout.best_sets(placed.factor));
        for scope in [Scope::Counts, Scope::Bytes] {
            let (_, after) = layout.planned(scope);
            for placed in &after.partitions {
                let best = after.crowding(&after.best_sets(placed.factor)[0]);
                assert_eq!(after.crowding(&placed.replicas), best, "seed {seed}");
            }
            assert_eq!(squares(&after.replica_counts()), least, "seed {seed}");
            let least = after.least_squares(|p| p.replicas.iter().map(|n| vec![*n]).collect());
            assert_eq!(squares(&after.leader_counts()), least, "seed {seed}");
        }
    }
}

#[test]
fn the_result_of_a_plan_needs_no_plan() {
    for (seed, mut random) in seeds(300) {
        let layout = messy(&mut random, 12, 5, 15);
        for scope in SCOPES {
            let (_, after) = layout.planned(scope);
            for again in SCOPES.into_iter().filter(|again| *again <= scope) {
                assert_eq!(plan(&after, again), Ok(Vec::new()), "seed {seed}: {scope:?} {again:?}");
            }
        }
    }
}

#[test]
fn a_required_plan_changes_and_copies_only_what_it_must() {
    for (seed, mut random) in seeds(300) {
        let layout = messy(&mut random, 12, 5, 15);
        let (_, after) = layout.planned(Scope::Required);
        for (old, new) in layout.partitions.iter().zip(&after.partitions) {
            assert_eq!(old.replicas != new.replicas, must_change(&layout, old), "seed {seed}");
            let staying = layout.staying().filter(|host| old.replicas.contains(&host.id)).count();
            let kept = new.replicas.iter().filter(|node| old.replicas.contains(node)).count();
            assert_eq!(kept, staying.min(old.factor), "seed {seed}");
            if new.replicas.contains(&old.replicas[0]) {
                assert_eq!(new.replicas[0], old.replicas[0], "seed {seed}");
            }
        }
    }
}

#[test]
fn planning_again_part_way_copies_about_as_much_in_all() {
    for scope in SCOPES {
        let (mut planned, mut copied) = (0, 0);
        for (seed, mut random) in seeds(150) {
            let layout = messy(&mut random, 12, 5, 15);
            let mut moves = plan(&layout, scope).unwrap();
            let at_once = copies(&moves);
            let share = random.random();
            moves.retain(|_| random.random_bool(share));
            let in_all = copies(&moves) + copies(&plan(&layout.after(&moves), scope).unwrap());
            // Half of a swap upsets the counts, which the next plan may put right another way.
            let slack = if scope == Scope::Bytes { at_once + 2 } else { at_once / 10 + 1 };
            assert!(in_all <= at_once + slack, "seed {seed}, {scope:?}: {at_once}, then {in_all}");
            planned += at_once;
            copied += in_all;
        }
        assert!(copied * 100 <= planned * 105, "{scope:?}: {planned}, then {copied}");
    }
}

#[test]
fn planning_again_after_every_single_move_comes_to_an_end() {
    for scope in SCOPES {
        for (seed, mut random) in seeds(100) {
            let mut layout = messy(&mut random, 8, 4, 8);
            let limit = 3 * layout.partitions.len() + 3;
            let has_ended = (0..limit).any(|_| {
                let moves = plan(&layout, scope).unwrap();
                layout = layout.after(moves.choose(&mut random).cloned().as_slice());
                moves.is_empty()
            });
            assert!(has_ended, "seed {seed}, {scope:?}");
        }
    }
}

#[test]
fn doubling_the_brokers_evens_out_counts_and_copies_the_minimum() {
    for (seed, mut random) in seeds(100) {
        for (racks, factors) in
            [("abc", &[3][..]), ("---", &[3]), ("abc", &[2, 3]), ("---", &[1, 2, 3])]
        {
            let layout = filled(&mut random, racks, factors).grown(racks);
            let total: usize = layout.replica_counts().iter().sum();
            // The old brokers keep the remainder.
            let minimum = total / 6 * 3 + (total % 6).saturating_sub(3);
            let (moves, after) = layout.planned(Scope::Counts);
            let case = format!("seed {seed}, {racks}, {factors:?}");
            assert!(spread(&after.replica_counts()) <= 1, "{case}");
            // A partition with one replica has no other leader to offer.
            assert!(spread(&after.leader_counts()) <= 1 || factors.contains(&1), "{case}");
            assert!(copies(&moves) * 10 <= minimum * 11, "{case}: {} {minimum}", copies(&moves));
        }
    }
}

#[test]
fn doubling_the_brokers_evens_out_bytes_by_the_choice_of_replicas() {
    for (seed, mut random) in seeds(100) {
        for racks in ["abc", "---"] {
            let mut layout = filled(&mut random, racks, &[3])
                .with_topic(50, 3, 0)
                .with_topic(24, 3, 0)
                .grown(racks);
            layout.partitions.iter_mut().for_each(|placed| placed.bytes = size(&mut random));
            let (moves, after) = layout.planned(Scope::Bytes);
            let minimum = layout.partitions.len() / 2 * 3;
            assert!(copies(&moves) * 10 <= minimum * 11, "seed {seed}");
            assert!(spread(&after.replica_counts()) <= 1, "seed {seed}");
            assert!(spread(&after.leader_counts()) <= 1, "seed {seed}");
            let bytes = after.bytes();
            let mean = bytes.iter().sum::<u64>() / 6;
            assert!(bytes.iter().all(|held| held.abs_diff(mean) <= mean / 10), "seed {seed}");
        }
    }
}

#[test]
fn a_drain_copies_only_the_drained_replicas_where_that_suffices() {
    let mut checked = 0;
    for (seed, mut random) in seeds(200) {
        let racks = ["------", "abcabc", "aabbc", "abcde"].choose(&mut random).unwrap();
        let mut layout = Layout::of(racks);
        for _ in 0..3 {
            layout = layout.with_topic(random.random_range(1..=4), random.random_range(1..=3), 0);
        }
        let layout = layout.draining(&[random.random_range(0..5), random.random_range(0..5)]);
        let stays = |node: &&NodeId| layout.staying().any(|host| host.id == **node);
        let choices = |placed: &Placed| {
            let mut sets = layout.best_sets(placed.factor);
            sets.retain(|set| placed.replicas.iter().filter(stays).all(|node| set.contains(node)));
            sets
        };
        if layout.partitions.iter().any(|placed| choices(placed).is_empty()) {
            continue;
        }
        let least = layout.least_squares(choices);
        let (required, after) = layout.planned(Scope::Required);
        assert_eq!(squares(&after.replica_counts()), least, "seed {seed}");
        let (moves, after) = layout.planned(Scope::Counts);
        if squares(&after.replica_counts()) == least {
            assert_eq!(copies(&moves), copies(&required), "seed {seed}");
            checked += 1;
        }
    }
    assert!(checked > 100, "{checked}");
}

#[test]
fn a_freshly_filled_cluster_is_normally_balanced() {
    for racks in ["abc", "---", "abcabc", "------", "abcabcabc", "aabbc", "abcd"] {
        let is_balanced = |(_, mut random)| {
            plan(&filled(&mut random, racks, &[3]), Scope::Bytes).unwrap().is_empty()
        };
        let unbalanced = seeds(30).map(is_balanced).filter(|is_balanced| !is_balanced).count();
        assert!(unbalanced <= 3, "{racks}: {unbalanced}");
    }
}

#[test]
fn odd_layouts_are_planned_or_refused() {
    for (seed, mut random) in seeds(300) {
        let mut layout = messy(&mut random, 6, 4, 6);
        layout.brokers.retain(|_| random.random_bool(0.9));
        for placed in &mut layout.partitions {
            match random.random_range(0..12) {
                0 => placed.replicas.clear(),
                1 => placed.replicas.push(placed.replicas[0]),
                2 => placed.replicas.insert(0, NodeId::NONE),
                3 => placed.factor = 0,
                4 => (placed.factor, placed.replicas) = (0, Vec::new()),
                5..8 => placed.bytes = u64::MAX,
                _ => {}
            }
        }
        for scope in SCOPES {
            match plan(&layout, scope) {
                Ok(moves) => assert_eq!(plan(&layout.after(&moves), scope), Ok(Vec::new())),
                Err(refusal) => assert!(refusal.factor > layout.staying().count(), "seed {seed}"),
            }
        }
    }
}

#[test]
fn doubling_the_brokers_spreads_every_topic() {
    for (seed, mut random) in seeds(100) {
        for (racks, limit) in [("abc", 1), ("---", 2)] {
            let (_, after) = filled(&mut random, racks, &[3]).grown(racks).planned(Scope::Counts);
            for topic in BTreeSet::from_iter(after.partitions.iter().map(|p| p.id.topic)) {
                let topic = after.only(topic);
                assert!(spread(&topic.replica_counts()) <= limit, "seed {seed}, {racks}");
                assert!(spread(&topic.leader_counts()) <= 1, "seed {seed}, {racks}");
            }
        }
    }
}
