//! The range assignor. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use crate::TopicPartition;

/// The name under which the Java client and librdkafka know it.
pub(super) const NAME: &str = "range";

pub(super) type PartitionCounts = BTreeMap<String, usize>;

#[derive(Clone, Debug)]
pub(super) struct Subscriber {
    pub member_id: String,
    pub instance_id: Option<String>,
    pub topics: BTreeSet<String>,
}

/// Splits each topic into consecutive ranges over its subscribers, and returns them by member id.
///
/// Static members come first, by instance id, so that new member ids do not move their partitions.
pub(super) fn assign(
    subscribers: &[Subscriber],
    counts: &PartitionCounts,
) -> BTreeMap<String, Vec<TopicPartition>> {
    let mut ordered: Vec<_> = subscribers.iter().collect();
    ordered.sort_by_key(|member| {
        (member.instance_id.is_none(), &member.instance_id, &member.member_id)
    });

    let mut shares = vec![Vec::new(); ordered.len()];
    for (topic, &count) in counts {
        let takers = ordered.iter().zip(&mut shares);
        let takers: Vec<_> = takers.filter(|(member, _)| member.topics.contains(topic)).collect();
        let sharers = takers.len();
        let mut partitions = (0..).map(|index| TopicPartition::new(topic, index));
        for (rank, (_, share)) in takers.into_iter().enumerate() {
            let size = count / sharers + usize::from(rank < count % sharers);
            share.extend(partitions.by_ref().take(size));
        }
    }
    ordered.iter().map(|member| member.member_id.clone()).zip(shares).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn subscriber(member_id: &str, instance_id: Option<&str>, topics: &[&str]) -> Subscriber {
        Subscriber {
            member_id: member_id.to_owned(),
            instance_id: instance_id.map(str::to_owned),
            topics: topics.iter().map(|topic| (*topic).to_owned()).collect(),
        }
    }

    fn shares(subscribers: &[Subscriber], counts: &[(&str, usize)]) -> Vec<String> {
        let counts = counts.iter().map(|(topic, count)| ((*topic).to_owned(), *count)).collect();
        let line = |(member, share): (String, Vec<TopicPartition>)| {
            share
                .iter()
                .fold(member, |line, held| format!("{line} {}{}", held.topic, held.partition))
        };
        assign(subscribers, &counts).into_iter().map(line).collect()
    }

    #[test]
    fn earlier_members_take_the_remainder_and_a_missing_topic_gives_nothing() {
        let members = [
            subscriber("m2", None, &["a", "b"]),
            subscriber("m1", None, &["a"]),
            subscriber("m3", None, &["missing"]),
        ];
        assert_eq!(
            shares(&members, &[("a", 3), ("b", 2), ("c", 1)]),
            ["m1 a0 a1", "m2 a2 b0 b1", "m3"]
        );
    }

    #[test]
    fn static_members_are_ordered_by_instance_id() {
        let members = [
            subscriber("m1", None, &["a"]),
            subscriber("m2", Some("pod-1"), &["a"]),
            subscriber("m3", Some("pod-0"), &["a"]),
        ];
        assert_eq!(shares(&members, &[("a", 3)]), ["m1 a2", "m2 a1", "m3 a0"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn each_subscribed_partition_goes_to_exactly_one_subscriber(
            subscriptions in prop::collection::vec(prop::collection::btree_set("[a-d]", 0..4), 0..6),
            counts in prop::collection::btree_map("[a-d]", 0..20_usize, 0..4),
        ) {
            let member = |(id, topics): (usize, _)| Subscriber { member_id: id.to_string(), instance_id: None, topics };
            let members: Vec<_> = subscriptions.into_iter().enumerate().map(member).collect();
            let shares = assign(&members, &counts);
            for (topic, &count) in &counts {
                let (takers, others): (Vec<_>, Vec<_>) = members.iter().partition(|member| member.topics.contains(topic));
                let held = |member: &&Subscriber| -> Vec<i32> {
                    let share = shares[&member.member_id].iter();
                    share.filter(|held| held.topic == *topic).map(|held| held.partition).collect()
                };
                prop_assert!(others.iter().all(|member| held(member).is_empty()));
                prop_assert!(takers.iter().all(|member| held(member).len().abs_diff(count / takers.len()) <= 1));
                let all: Vec<_> = takers.iter().flat_map(held).collect();
                prop_assert_eq!(all, Vec::from_iter((0..).take(if takers.is_empty() { 0 } else { count })));
            }
        }
    }
}
