//! Both assignors against their definitions, and `uniform` against an exhaustive search.

use std::collections::BTreeSet;

use klamm_wire::{PartitionId, TopicId, Uuid};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Assignor, Layout, Subscriber};
use crate::Partitions;

const RACKS: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
struct Group {
    /// Each member's rack and topics.
    members: Vec<(Option<&'static str>, BTreeSet<TopicId>)>,
    layout: Layout<'static>,
}

fn topic(number: usize) -> TopicId {
    TopicId(Uuid((number as u128).to_be_bytes()))
}

impl Group {
    /// Everyone reads everything, and nothing has a rack.
    fn plain(members: usize, topics: &[usize]) -> Self {
        let layout: Layout = topics
            .iter()
            .enumerate()
            .map(|(it, &n)| (topic(it), vec![BTreeSet::new(); n]))
            .collect();
        Self { members: vec![(None, layout.keys().copied().collect()); members], layout }
    }

    fn assign(&self, assignor: Assignor, current: &[Partitions]) -> Vec<Partitions> {
        let nothing = Partitions::new();
        let subscribers =
            self.members.iter().enumerate().map(|(member, (rack, topics))| Subscriber {
                instance: None,
                rack: *rack,
                topics: topics.clone(),
                current: current.get(member).unwrap_or(&nothing),
            });
        let targets = assignor.assign(&Vec::from_iter(subscribers), &self.layout);
        let mut assigned = Vec::from_iter(targets.iter().flatten().copied());
        assigned.sort_unstable();
        assert_eq!(assigned, self.partitions());
        for (target, (_, topics)) in targets.iter().zip(&self.members) {
            assert!(target.iter().all(|partition| topics.contains(&partition.topic)));
        }
        targets
    }

    fn partitions(&self) -> Vec<PartitionId> {
        let ids = |(&topic, racks): (&TopicId, &Vec<_>)| {
            (0..).take(racks.len()).map(move |index| PartitionId { topic, index })
        };
        self.layout.iter().flat_map(ids).collect()
    }

    /// The imbalance, and the partitions that are read from another rack.
    fn cost(&self, targets: &[Partitions]) -> (usize, usize) {
        let remote = targets.iter().zip(&self.members).map(|(target, (rack, _))| {
            let racks =
                |it: &PartitionId| &self.layout[&it.topic][usize::try_from(it.index).unwrap()];
            target.iter().filter(|it| !rack.is_some_and(|rack| racks(it).contains(rack))).count()
        });
        (targets.iter().map(|target| target.len().pow(2)).sum(), remote.sum())
    }

    fn least_cost(&self, rest: &[PartitionId], targets: &mut Vec<Partitions>) -> (usize, usize) {
        let Some((&partition, rest)) = rest.split_first() else { return self.cost(targets) };
        let takers = (0..targets.len()).filter(|&it| self.members[it].1.contains(&partition.topic));
        let costs = takers.map(|member| {
            targets[member].insert(partition);
            let cost = self.least_cost(rest, targets);
            targets[member].remove(&partition);
            cost
        });
        costs.min().unwrap()
    }
}

fn moved(before: &[Partitions], after: &[Partitions]) -> usize {
    before.iter().zip(after).map(|(before, after)| before.difference(after).count()).sum()
}

fn small_group() -> impl Strategy<Value = Group> {
    let rack = || prop::sample::select(&RACKS[..]);
    let member =
        (prop::option::of(rack()), prop::collection::btree_set((0..2_usize).prop_map(topic), 0..3));
    let partitions = prop::collection::vec(prop::collection::btree_set(rack(), 0..3), 1..4);
    (prop::collection::vec(member, 1..5), prop::collection::vec(partitions, 2)).prop_map(
        |(members, topics)| {
            let mut layout: Layout = (0..).map(topic).zip(topics).collect();
            layout.retain(|topic, _| members.iter().any(|(_, topics)| topics.contains(topic)));
            Group { members, layout }
        },
    )
}

/// With duplicates, and partitions that do not exist.
fn any_targets() -> impl Strategy<Value = Vec<Partitions>> {
    let partition =
        (0..3_usize, -1..4).prop_map(|(it, index)| PartitionId { topic: topic(it), index });
    prop::collection::vec(prop::collection::btree_set(partition, 0..8), 4)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: RngSeed::Fixed(881),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn uniform_is_as_even_and_then_as_local_as_can_be_and_stays_put(group in small_group(), current in any_targets()) {
        let targets = group.assign(Assignor::Uniform, &current);
        let best = group.least_cost(&group.partitions(), &mut vec![Partitions::new(); targets.len()]);
        prop_assert_eq!(group.cost(&targets), best);
        prop_assert_eq!(group.assign(Assignor::Uniform, &targets), targets);
    }

    #[test]
    fn uniform_moves_only_what_a_newcomer_needs_or_a_leaver_had(
        members in 1..20_usize,
        topics in prop::collection::vec(1..40_usize, 1..4),
    ) {
        let (few, more) = (Group::plain(members, &topics), Group::plain(members + 1, &topics));
        let before = few.assign(Assignor::Uniform, &[]);
        let mut after = more.assign(Assignor::Uniform, &before);
        prop_assert_eq!(moved(&before, &after), topics.iter().sum::<usize>() / (members + 1));
        after.remove(0);
        prop_assert_eq!(moved(&after, &few.assign(Assignor::Uniform, &after)), 0);
    }

    #[test]
    fn range_assigns_each_partition_to_one_subscriber(group in small_group(), current in any_targets()) {
        prop_assert_eq!(group.assign(Assignor::Range, &current), group.assign(Assignor::Range, &[]));
    }
}

#[test]
fn range_cuts_equal_topics_alike_in_the_order_of_instance_ids() {
    let (group, nothing) = (Group::plain(3, &[5, 5]), Partitions::new());
    let subscribers = [None, Some("b"), Some("a")].map(|instance| Subscriber {
        instance,
        rack: None,
        topics: group.members[0].1.clone(),
        current: &nothing,
    });
    let targets = Assignor::Range.assign(&subscribers, &group.layout);
    let indexes = targets.iter().map(|target| Vec::from_iter(target.iter().map(|it| it.index)));
    assert_eq!(Vec::from_iter(indexes), [vec![4, 4], vec![2, 3, 2, 3], vec![0, 1, 0, 1]]);
}

#[test]
fn uniform_gives_each_member_some_of_each_topic() {
    let alone = Group::plain(1, &[6, 6]).assign(Assignor::Uniform, &[]);
    for current in [&alone[..], &[]] {
        for target in Group::plain(3, &[6, 6]).assign(Assignor::Uniform, current) {
            assert_eq!(target.iter().filter(|partition| partition.topic == topic(0)).count(), 2);
        }
    }
}

#[test]
fn uniform_keeps_a_large_group_even_and_local_within_its_steps() {
    let mut group = Group::plain(600, &[600; 20]);
    for (member, rack) in group.members.iter_mut().zip(RACKS.into_iter().cycle()) {
        member.0 = Some(rack);
    }
    for (index, racks) in group.layout.values_mut().flatten().enumerate() {
        racks.extend([RACKS[index / 7 % 3], RACKS[(index / 7 + 1) % 3]]);
    }
    let in_one_hand = [group.partitions().into_iter().collect()];
    assert_eq!(group.cost(&group.assign(Assignor::Uniform, &in_one_hand)), (600 * 20 * 20, 0));
}
