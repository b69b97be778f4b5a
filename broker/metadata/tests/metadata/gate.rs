//! The gate by itself, on states that are written down or drawn at random.

use std::collections::BTreeSet;

use klamm_metadata::gate::{Gate, Obstacle, Purpose};
use klamm_metadata::quorum::{Member, Seats};
use klamm_metadata::record::{
    BrokerRecord, BrokerStatusRecord, PartitionRecord, PermitRecord, RefillRecord, TopicRecord,
    TopicSettingRecord,
};
use klamm_metadata::{Image, Reassignment, Record};
use klamm_wire::{DirectoryId, NodeId, PartitionId, TopicId, Uuid};
use proptest::prelude::*;

use crate::cluster::MIN_ISR;

/// Reads a list such as "124".
fn ids(digits: &str) -> Vec<NodeId> {
    digits.chars().map(|digit| NodeId(digit.to_digit(10).unwrap().cast_signed())).collect()
}

/// Six brokers and a partition t-0, from clauses such as "isr 12, fenced 3".
///
/// Unless they say otherwise, all brokers are up, 1, 2 and 3 vote and hold the partition, all of its
/// replicas are in sync, and min ISR is 2.
fn gate(clauses: &str) -> Gate {
    let clause = |name: &str| {
        clauses.split(", ").find_map(|it| it.strip_prefix(name)).map(|digits| ids(digits.trim()))
    };
    let is = |name, node| clause(name).is_some_and(|nodes| nodes.contains(&node));
    let voters = clause("voters").unwrap_or(ids("123"));
    let (mut records, mut members) = (Vec::<Record>::new(), Vec::new());
    for node in ids("123456") {
        let (fenced, stopping) = (is("fenced", node), is("stopping", node));
        records.extend([
            BrokerRecord { node, ..Default::default() }.into(),
            BrokerStatusRecord { node, fenced, fenced_at: 0, stopping }.into(),
            PermitRecord { node, holder: is("permit", node).then(|| "x".into()) }.into(),
            RefillRecord { node, is_refilling: is("refilling", node) }.into(),
        ]);
        members.push(Member {
            node,
            directory: DirectoryId(Uuid([u8::from(is("old seat", node)); 16])),
            rack: None,
            may_vote: voters.contains(&node) || is("candidate", node),
            is_voter: voters.contains(&node),
            caught_up: !is("behind", node),
            reachable: !is("unreachable", node),
            has_permit: is("permit", node),
        });
    }
    let (topic, replicas) = (TopicId(Uuid([7; 16])), clause("replicas").unwrap_or(ids("123")));
    let isr = clause("isr").unwrap_or(replicas.clone());
    let moving = |from| Reassignment { from, to: replicas.clone(), is_managed: false };
    let partition = PartitionRecord {
        id: PartitionId { topic, index: 0 },
        leader: isr.first().copied().unwrap_or(NodeId::NONE),
        eligible: clause("eligible").unwrap_or_default(),
        last_known: clause("last known").unwrap_or_default(),
        reassignment: clause("from").map(moving),
        replicas: replicas.clone(),
        isr,
        ..Default::default()
    };
    let value = Some(clause("min").map_or(2, |it| it[0].0).to_string());
    records.extend([
        TopicRecord { id: topic, name: "t".into() }.into(),
        TopicSettingRecord { topic, name: MIN_ISR.into(), value }.into(),
        partition.into(),
    ]);
    let mut image = Image::default();
    image.apply(&records);
    let heard = ids("123456").into_iter().filter(|node| !is("unheard", *node)).collect();
    Gate { image, seats: Seats { members, is_changing: clause("changing").is_some() }, heard }
}

/// Each case is a state, the brokers to stop, and "yes" with what that costs, or part of the cause.
fn check(purpose: Purpose, cases: &[(&str, &str, &str)]) {
    for (state, leaving, expected) in cases {
        match gate(state).judge(&ids(leaving).into_iter().collect(), purpose) {
            Ok(cost) => {
                let quorum = cost.quorum.then(|| "quorum".to_owned());
                let words = [vec!["yes".into()], cost.topics.names, cost.discarded.names].concat();
                let said = words.into_iter().chain(quorum).collect::<Vec<_>>().join(" ");
                assert_eq!(said, *expected, "{leaving} of {state}");
            }
            Err(Obstacle { cause, partitions }) => {
                assert!(cause.contains(expected), "{leaving} of {state}: {cause}");
                assert_eq!(partitions.names == ["t-0"], cause.starts_with("t-0"));
            }
        }
    }
}

#[test]
fn no_partition_falls_below_min_isr() {
    check(
        Purpose::Restart,
        &[
            ("", "1", "yes"),
            ("", "145", "yes"),
            ("isr 12", "1", "t-0 would be below min ISR, since broker 3 is not in sync"),
            ("isr 12, fenced 3", "1", "since broker 3 is down"),
            ("isr 12, stopping 3", "1", "since broker 3 is stopping"),
            ("permit 3", "1", "since broker 3 has a permit to stop"),
            ("unheard 3", "1", "since broker 3 has not been heard from lately"),
            ("voters 456", "12", "since 2 of its 3 replicas would stop at once"),
            ("voters 456, min 1", "12", "yes"),
            ("voters 456, min 1", "123", "3 of its 3 replicas"),
            ("isr 1, min 1", "1", "broker 2 is not in sync"),
            // Neither a broker's own permit, nor a partition that it is not in sync for.
            ("permit 1", "1", "yes"),
            ("isr 1, fenced 3", "3", "yes"),
            ("isr 1", "4", "yes"),
            ("unheard 1, isr 12", "1", "t-0 would be below"),
            // A copy that a move is making counts once it is in sync.
            ("replicas 1234, from 123, isr 123", "1", "yes"),
            ("replicas 1234, from 123, isr 124", "1", "yes"),
            ("replicas 1234, from 123, isr 12", "1", "broker 3 is not in sync"),
        ],
    );
}

#[test]
fn a_topic_with_no_replica_to_spare_is_let_through_only_at_its_best() {
    check(
        Purpose::Restart,
        &[
            ("replicas 1", "1", "yes t"),
            ("replicas 1", "2", "yes"),
            ("replicas 1, permit 1", "1", "yes t"),
            ("replicas 1, unheard 1", "1", "broker 1 has not been heard from"),
            ("replicas 14", "1", "yes t"),
            ("min 3", "1", "yes t"),
            ("replicas 14", "14", "2 of its 2 replicas"),
            ("replicas 14, isr 1", "1", "broker 4 is not in sync"),
            ("replicas 14, isr 1", "4", "yes"),
            ("replicas 14, permit 4", "1", "broker 4 has a permit"),
            ("replicas 14, from 1, isr 1", "1", "yes t"),
            ("replicas 14, from 1", "1", "yes"),
        ],
    );
}

#[test]
fn a_majority_of_the_voters_stays() {
    check(
        Purpose::Restart,
        &[
            (
                "replicas 6, fenced 2",
                "1",
                "the quorum would lose its majority, since broker 2 is down",
            ),
            ("replicas 6, fenced 2", "2", "yes"),
            ("replicas 6, fenced 2", "4", "yes"),
            ("replicas 6, permit 2", "1", "broker 2 has a permit"),
            ("replicas 6, unheard 2", "1", "broker 2 has not been heard from"),
            ("behind 2", "1", "broker 2 is behind with the metadata"),
            ("unreachable 2", "1", "broker 2 is behind with the metadata"),
            ("old seat 2", "1", "broker 2 has yet to take its seat"),
            ("replicas 6", "12", "2 of its 3 voters"),
            ("replicas 6, voters 12345", "12", "yes"),
            ("replicas 6, voters 12345, behind 3", "12", "broker 3 is behind"),
            ("changing", "4", "changing its voters"),
            ("voters 1", "1", "yes quorum"),
            ("voters 1", "4", "yes"),
            ("voters 1, permit 1", "4", "broker 1 has a permit"),
            ("voters 12", "1", "yes quorum"),
            ("voters 14", "14", "2 of its 2 voters"),
            ("voters 14, permit 4", "1", "broker 4 has a permit"),
            ("voters 12, candidate 4", "1", "broker 4 has yet to become a voter"),
            ("voters 1, candidate 4, permit 1", "1", "yes quorum"),
        ],
    );
}

#[test]
fn a_disk_goes_only_if_its_records_are_elsewhere_or_given_up() {
    let only_copy = "t-0 could lose records, since this disk may hold its only complete copy";
    let other_is_down = "its other copy is on broker 4, which is down";
    for (state, replace, discard) in [
        ("", "yes", "yes"),
        ("fenced 1, isr 23", "yes", "yes"),
        ("fenced 1, isr 2, eligible 1", "yes", "yes"),
        ("replicas 14", "yes t", "yes t"),
        ("isr 12", "broker 3 is not in sync", "broker 3 is not in sync"),
        ("replicas 1", only_copy, "yes t-0"),
        ("isr 1, min 1", only_copy, "yes t-0"),
        ("fenced 1, isr , eligible 1", only_copy, "yes t-0"),
        ("fenced 1, isr , eligible 1, last known 2", only_copy, "yes t-0"),
        ("fenced 1, isr , last known 12", only_copy, "yes t-0"),
        ("replicas 14, fenced 14, isr , eligible 14", other_is_down, "yes t-0"),
        ("replicas 14, fenced 14, isr , eligible 4", "yes", "yes"),
        ("replicas 14, unheard 4", "broker 4, which has not", "broker 4 has not been heard from"),
    ] {
        check(Purpose::Replace, &[(state, "1", replace)]);
        check(Purpose::Discard, &[(state, "1", discard)]);
    }
}

#[test]
fn disks_go_one_at_a_time_and_never_with_the_quorum() {
    for purpose in [Purpose::Replace, Purpose::Discard] {
        check(
            purpose,
            &[
                ("voters 1", "1", "the quorum would be lost for good"),
                ("voters 12", "1", "the quorum would be lost for good"),
                ("voters 12", "4", "yes"),
                ("voters 12, candidate 3", "1", "broker 3 has yet to become a voter"),
                ("voters 1, candidate 3, permit 1", "1", "broker 3 has yet to become a voter"),
                ("replicas 6, fenced 2", "1", "broker 2 is down"),
                ("permit 5", "4", "broker 5 has a permit to stop, and disks are replaced one at"),
                ("permit 4", "4", "yes"),
                ("refilling 3, isr 12", "4", "broker 3 is still refilling"),
                ("refilling 34, isr 12", "4", "yes"),
                ("refilling 3, isr , last known 123", "4", "yes"),
            ],
        );
    }
}

fn digits(of: &str) -> impl Strategy<Value = String> + use<> {
    let all: Vec<_> = of.chars().collect();
    prop::sample::subsequence(all.clone(), 1..=all.len()).prop_map(String::from_iter)
}

fn few() -> impl Strategy<Value = String> {
    prop::sample::subsequence(vec!['1', '2', '3', '4', '5', '6'], 0..=1).prop_map(String::from_iter)
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn what_is_granted_leaves_enough_or_says_that_there_never_was(
        (replicas, voters) in (digits("1234"), digits("23456")),
        [lagging, permit, unheard, behind, extra] in [few(), few(), few(), few(), few()],
        (first, min) in (1..=6, 1..=3_usize),
    ) {
        let isr: String = replicas.chars().filter(|it| !lagging.contains(*it)).collect();
        let gate = gate(&format!(
            "replicas {replicas}, isr {isr}, min {min}, voters {voters}, permit {permit}, \
             unheard {unheard}, behind {behind}"
        ));
        let leaving = format!("{first}{extra}");
        let count = |of: &str, gone: &str| of.chars().filter(|it| !gone.contains(*it)).count();
        let down = format!("{leaving}{permit}{unheard}");
        let is_untouched = count(&isr, &leaving) == isr.len();
        let has_enough = is_untouched || count(&isr, &down) >= min.min(replicas.len());
        let has_majority = count(&voters, &format!("{down}{behind}")) * 2 > voters.len();
        match gate.judge(&BTreeSet::from_iter(ids(&leaving)), Purpose::Restart) {
            Ok(cost) => {
                prop_assert_eq!((cost.topics.total == 0, !cost.quorum), (has_enough, has_majority));
                let loses_one = count(&isr, &down) + 1 == replicas.len();
                prop_assert!(has_enough || (replicas.len() <= min && loses_one));
                let loses_one = count(&voters, &down) + 1 == voters.len();
                prop_assert!(has_majority || (voters.len() <= 2 && loses_one));
            }
            Err(obstacle) => prop_assert!(!(has_enough && has_majority), "{obstacle:?}"),
        }
    }

    #[test]
    fn a_whole_cluster_lets_any_one_broker_restart(
        (replicas, voters) in (digits("123456"), digits("123456")),
        (node, min) in (1..=6, 1..=6),
    ) {
        let gate = gate(&format!("replicas {replicas}, min {min}, voters {voters}"));
        prop_assert!(gate.judge(&[NodeId(node)].into(), Purpose::Restart).is_ok());
    }
}
