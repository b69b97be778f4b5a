use std::collections::BTreeSet;

use klamm_metadata::quorum::{Member, MemberId, next_change};
use klamm_wire::{DirectoryId, NodeId, Uuid};
use proptest::prelude::*;

/// Reads a member such as "3a voter down": node 3 in rack a. "new" gives it a second disk.
fn member(text: &str) -> Member {
    let has = |word| text.contains(word);
    Member {
        node: text[..1].parse().unwrap(),
        directory: DirectoryId(Uuid([u8::from(has("new")); 16])),
        rack: Some(text[1..2].to_owned()),
        may_vote: !has("broker-only"),
        is_voter: has("voter"),
        caught_up: !has("behind"),
        reachable: !has("down"),
        has_permit: has("permit"),
    }
}

fn voters(members: &[Member]) -> BTreeSet<MemberId> {
    members.iter().filter(|member| member.is_voter).map(Member::id).collect()
}

/// Takes steps, with the first member as leader, until none is due. Returns them as "+4 -2".
fn settle(members: &mut [Member], wanted_size: usize) -> String {
    let mut steps = Vec::new();
    while let Some(next) = next_change(members, wanted_size, members[0].id()) {
        assert!(steps.len() < 20, "never settles: {steps:?}");
        assert_eq!(next.symmetric_difference(&voters(members)).count(), 1);
        let changed = members.iter_mut().find(|m| m.is_voter != next.contains(&m.id())).unwrap();
        changed.is_voter = !changed.is_voter;
        assert!(!changed.is_voter || (changed.caught_up && changed.reachable && changed.may_vote));
        steps.push(format!("{}{}", if changed.is_voter { '+' } else { '-' }, changed.node));
        let reachable = members.iter().filter(|m| m.is_voter && m.reachable).count();
        assert!(members[0].is_voter && reachable * 2 > next.len());
    }
    steps.join(" ")
}

#[test]
fn voters_follow_the_cluster_one_step_at_a_time() {
    for (members, wanted_size, steps) in [
        ("1a voter, 2b voter, 3c voter, 4a", 3, ""),
        ("1a voter, 2a, 3b, 4c", 3, "+3 +4"),
        ("1a voter, 2b voter, 3c voter broker-only, 4c behind", 3, ""),
        ("1a voter, 2b", 3, "+2"),
        ("1a voter, 2b behind, 3c down, 4c broker-only", 3, ""),
        ("1a voter, 2b voter, 3c voter, 4a, 5a, 6b", 5, "+4 +6"),
        ("1a voter, 2a voter, 3b voter, 4b voter, 5c voter", 3, "-4 -2"),
        ("1a voter, 2a voter, 3b voter, 4c voter down", 3, "-4"),
        ("2a voter, 1a voter, 3b voter, 4c", 3, "+4 -1"),
        ("1a voter, 2a voter, 3b voter down, 4c", 3, ""),
        ("1a voter, 2b voter, 3c voter down, 4c", 3, ""),
        ("1a voter, 2b voter, 3c voter down, 3c new", 3, "-3 +3"),
        ("1a voter, 2b voter, 3c voter down, 3c new behind", 3, ""),
        ("1a voter, 2b voter, 2b new", 3, ""),
        ("1a voter, 2b voter, 3c voter broker-only, 4c", 3, "+4 -3"),
        ("1a voter, 2b voter, 3c voter broker-only", 3, "-3"),
        ("1a voter, 2b voter down, 3c voter broker-only", 3, ""),
        ("1a voter, 2b voter, 3c voter permit, 4c", 3, ""),
        ("1a voter, 2a voter, 3b voter permit, 4c", 3, ""),
        ("1a voter, 2b voter permit, 3c voter broker-only", 3, ""),
        ("1a voter, 2b voter, 3c permit", 3, ""),
        ("1a voter permit, 2b", 3, ""),
        ("1a voter, 2b voter permit, 3c voter broker-only, 4c", 3, "+4 -3"),
    ] {
        let mut parsed: Vec<_> = members.split(", ").map(member).collect();
        assert_eq!(settle(&mut parsed, wanted_size), steps, "{members}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_quorum_settles_and_once_healthy_has_its_size_and_spans_the_racks(
        shapes in prop::collection::vec((0..3, any::<[bool; 4]>()), 1..9),
        wanted_size in prop_oneof![Just(3_usize), Just(5)],
    ) {
        let mut members: Vec<_> = (0..)
            .zip(shapes)
            .map(|(node, (rack, [may_vote, is_voter, caught_up, reachable]))| Member {
                node: NodeId(node),
                directory: DirectoryId::ZERO,
                rack: Some(format!("{rack}")),
                may_vote: may_vote || node == 0,
                is_voter: is_voter || node == 0,
                caught_up,
                reachable: reachable || node == 0,
                has_permit: false,
            })
            .collect();
        settle(&mut members, wanted_size);
        for member in &mut members {
            (member.caught_up, member.reachable) = (true, true);
        }
        settle(&mut members, wanted_size);

        let able: Vec<_> = members.iter().filter(|member| member.may_vote).collect();
        let voting: Vec<_> = members.iter().filter(|member| member.is_voter).collect();
        let racks = |of: &[&Member]| of.iter().map(|m| &m.rack).collect::<BTreeSet<_>>().len();
        prop_assert_eq!(voting.len(), able.len().min(wanted_size));
        prop_assert_eq!(racks(&voting), racks(&able));
        prop_assert!(voting.iter().all(|voter| voter.may_vote));
    }
}
