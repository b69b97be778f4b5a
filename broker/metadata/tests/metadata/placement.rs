use std::collections::{BTreeMap, BTreeSet};

use klamm_metadata::placement::{Candidate, PlacementError, Placer};
use klamm_wire::NodeId;
use proptest::prelude::*;

use crate::cluster::nodes;

/// Brokers from 0 up, each given as its rack and whether it is active.
fn candidates(brokers: &[(usize, bool)]) -> Vec<Candidate> {
    let candidate = |(node, &(rack, active)): (i32, &(usize, bool))| Candidate {
        node: NodeId(node),
        rack: Some(rack.to_string()),
        active,
    };
    (0..).zip(brokers).map(candidate).collect()
}

fn even_racks(racks: usize, per_rack: usize) -> Vec<Candidate> {
    candidates(&(0..racks * per_rack).map(|node| (node % racks, true)).collect::<Vec<_>>())
}

/// The gap between the brokers that occur most and least often.
fn spread<'a>(brokers: &[Candidate], occurrences: impl Iterator<Item = &'a NodeId>) -> usize {
    let mut counts: BTreeMap<_, usize> = brokers.iter().map(|broker| (broker.node, 0)).collect();
    occurrences.for_each(|node| *counts.get_mut(node).unwrap() += 1);
    counts.values().max().unwrap() - counts.values().min().unwrap()
}

#[test]
fn impossible_requests_name_their_cause() {
    let place = |brokers: &[_], factor| Placer::new(candidates(brokers)).place(1, factor, &[]);
    assert_eq!(place(&[(0, true)], 0), Err(PlacementError::NoReplicas));
    assert_eq!(place(&[(0, true)], 2), Err(PlacementError::TooFewBrokers(1)));
    assert_eq!(place(&[], 1), Err(PlacementError::TooFewBrokers(0)));
    assert_eq!(place(&[(0, false)], 1), Err(PlacementError::NoActiveBroker));
}

#[test]
fn the_replicas_of_a_first_topic_are_as_even_as_they_can_be() {
    for brokers in (1..=4).flat_map(|racks| (1..=4).map(move |size| even_racks(racks, size))) {
        for (factor, count) in (1..=3).flat_map(|factor| (1..=30).map(move |n| (factor, n))) {
            let factor = brokers.len().min(factor);
            let placed = Placer::new(brokers.clone()).place(count, factor, &[]).unwrap();
            assert!(spread(&brokers, placed.iter().flatten()) <= 1, "{brokers:?}: {placed:?}");
        }
    }
}

#[test]
fn an_empty_broker_catches_up_without_leading_a_whole_topic() {
    let mut placer = Placer::new(even_racks(1, 3));
    for _ in 0..20 {
        placer.count(&nodes(&[0, 1]));
        placer.count(&nodes(&[1, 0]));
    }
    let wide = placer.place(6, 2, &[]).unwrap();
    assert!(wide.iter().all(|replicas| replicas.contains(&NodeId(2))));
    assert_eq!(wide.iter().filter(|replicas| replicas[0] == NodeId(2)).count(), 2);
    assert_eq!(placer.place(1, 2, &[]).unwrap()[0][0], NodeId(2));
}

#[test]
fn a_dead_brokers_leaderships_spread_over_the_other_racks() {
    for (racks, per_rack, factor) in
        [(3, 1, 3), (3, 2, 3), (3, 3, 3), (1, 5, 3), (1, 4, 2), (2, 3, 2)]
    {
        let brokers = even_racks(racks, per_rack);
        let mut placer = Placer::new(brokers.clone());
        let topics = (0..24 * brokers.len()).map(|_| placer.place(1, factor, &[]).unwrap());
        let placed: Vec<_> = topics.flatten().collect();
        for dead in &brokers {
            let mut heirs = brokers.clone();
            heirs.retain(|heir| heir != dead && (racks == 1 || heir.rack != dead.rack));
            let led = placed.iter().filter(|replicas| replicas[0] == dead.node);
            let gap = spread(&heirs, led.map(|replicas| &replicas[1]));
            assert!(gap <= 2, "{racks} racks of {per_rack}, broker {}: {gap}", dead.node);
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn partitions_span_all_racks_they_can_with_no_needless_inactive_broker(
        mut brokers in prop::collection::vec((0..4_usize, prop::bool::weighted(0.7)), 1..10),
        factor in 1..6_usize,
    ) {
        brokers[0].1 = true;
        let factor = factor.min(brokers.len());
        let racks = |brokers: &[(usize, bool)]| {
            brokers.iter().map(|(rack, _)| *rack).collect::<BTreeSet<_>>().len()
        };
        let active: Vec<_> = brokers.iter().copied().filter(|(_, active)| *active).collect();
        let span = racks(&brokers).min(factor);
        let needed = span.saturating_sub(racks(&active)).max(factor.saturating_sub(active.len()));

        for replicas in Placer::new(candidates(&brokers)).place(20, factor, &[]).unwrap() {
            prop_assert_eq!(replicas.iter().collect::<BTreeSet<_>>().len(), factor);
            let chosen: Vec<_> =
                replicas.iter().map(|node| brokers[usize::try_from(node.0).unwrap()]).collect();
            prop_assert_eq!(racks(&chosen), span);
            prop_assert_eq!(chosen.iter().filter(|(_, active)| !active).count(), needed);
            prop_assert!(chosen.is_sorted_by_key(|(_, active)| !active));
        }
    }

    #[test]
    fn replicas_and_leaders_are_even_over_any_run_of_topics(
        racks in 1..5_usize,
        per_rack in 1..5_usize,
        topics in prop::collection::vec((prop_oneof![Just(1), 1..30_usize], 1..5_usize), 1..20),
    ) {
        let brokers = even_racks(racks, per_rack);
        let mut placer = Placer::new(brokers.clone());
        let mut all = Vec::new();
        for (count, factor) in topics {
            let placed = placer.place(count, factor.min(brokers.len()), &[]).unwrap();
            prop_assert!(spread(&brokers, placed.iter().map(|replicas| &replicas[0])) <= 1);
            all.extend(placed);
            prop_assert!(spread(&brokers, all.iter().map(|replicas| &replicas[0])) <= 1);
            // Replicas never move, so a broker can be ahead until later topics make up for it.
            prop_assert!(spread(&brokers, all.iter().flatten()) <= 3);
        }
    }
}
