//! One scenario for each promise.

use super::super::TooFewBrokers;
use super::*;

fn rows(layout: &Layout) -> Vec<Vec<i32>> {
    let ids = |placed: &Placed| placed.replicas.iter().map(|node| node.0).collect();
    layout.partitions.iter().map(ids).collect()
}

#[test]
fn a_busy_topic_spreads_over_new_brokers_beside_empty_offsets() {
    for racks in ["abc", "---"] {
        for scope in [Scope::Counts, Scope::Bytes] {
            let offsets_first = Layout::of(racks).with_topic(50, 3, 0).with_topic(12, 3, GIB);
            let offsets_last = Layout::of(racks).with_topic(12, 3, GIB).with_topic(50, 3, 0);
            for (layout, busy) in [(offsets_first, topic(50)), (offsets_last, topic(0))] {
                let (moves, after) = layout.grown(racks).planned(scope);
                assert_eq!(copies(&moves), 93);
                assert_eq!(after.replica_counts(), [31; 6]);
                assert_eq!(spread(&after.leader_counts()), 1);
                assert_eq!(after.only(busy).replica_counts(), [6; 6], "{racks} {scope:?}");
                assert_eq!(after.only(busy).leader_counts(), [2; 6], "{racks} {scope:?}");

                let (moves, after) = after.draining(&[3, 4, 5]).planned(scope);
                assert_eq!(copies(&moves), 93);
                assert_eq!(after.only(busy).leader_counts(), [4; 3], "{racks} {scope:?}");
            }
        }
    }
}

#[test]
fn a_new_rack_takes_a_replica_of_every_partition() {
    let layout = Layout::of("abab").with_topic(12, 3, 0).grown("cc");
    assert_eq!(plan(&layout, Scope::Required), Ok(Vec::new()));
    let (moves, after) = layout.planned(Scope::Counts);
    assert_eq!(copies(&moves), 12);
    assert_eq!(after.replica_counts(), [6; 6]);
}

#[test]
fn racks_come_before_counts() {
    let (_, after) = Layout::of("abc").with_topic(12, 3, GIB).grown("aab").planned(Scope::Bytes);
    assert_eq!(after.replica_counts(), [4, 6, 12, 4, 4, 6]);
    assert_eq!(after.leader_counts(), [2; 6]);
}

#[test]
fn leaders_are_passed_along_a_chain() {
    // Broker 0 leads two and broker 3 none, but they share no partition.
    let layout = Layout::of("----").with_rows(&[&[0, 1], &[0], &[1, 2], &[2, 3]], 0);
    let (_, after) = layout.planned(Scope::Counts);
    assert_eq!(rows(&after), [&[1, 0][..], &[0], &[2, 1], &[3, 2]]);
}

#[test]
fn a_topic_led_by_one_broker_trades_leaders_with_another() {
    let layout = Layout::of("--").with_rows(&[&[0, 1], &[0, 1]], 0);
    let (moves, after) = layout.with_rows(&[&[1, 0], &[1, 0]], 0).planned(Scope::Counts);
    assert_eq!((moves.len(), copies(&moves)), (2, 0));
    assert_eq!(after.only(topic(0)).leader_counts(), [1, 1]);
}

#[test]
fn a_higher_factor_adds_racks_and_keeps_the_order() {
    let layout = Layout::of("abcabc").with_topic(12, 2, 0).with_factor(3);
    let (moves, after) = layout.planned(Scope::Required);
    assert_eq!(moves.len(), 12);
    assert!(moves.iter().all(|m| m.to.starts_with(&m.from) && after.crowding(&m.to) == 3));
    assert_eq!(after.replica_counts(), [6; 6]);
}

#[test]
fn a_lower_factor_drops_by_rack_then_lag_and_keeps_the_leader() {
    let cases: [(&str, &[i32], &[i32]); 5] = [
        ("aab", &[], &[0, 2]),
        ("aab", &[2], &[0, 2]),
        ("abc", &[1], &[0, 2]),
        ("abc", &[2], &[0, 1]),
        ("abc", &[0], &[1, 2]),
    ];
    for (racks, lagging, kept) in cases {
        let mut layout = Layout::of(racks).with_rows(&[&[0, 1, 2]], 0).with_factor(2);
        layout.partitions[0].lagging = nodes(lagging);
        for scope in SCOPES {
            assert_eq!(rows(&layout.planned(scope).1), [kept], "{racks} {lagging:?}");
        }
    }
}

#[test]
fn a_lower_factor_copies_nothing_even_when_one_broker_leads_everything() {
    let layout = Layout::of("abc").with(vec![nodes(&[0, 1, 2]); 6], 0).with_factor(1);
    assert_eq!(layout.planned(Scope::Required).1.replica_counts(), [6, 0, 0]);
    let (moves, after) = layout.planned(Scope::Counts);
    assert_eq!((copies(&moves), after.replica_counts()), (0, vec![2; 3]));
}

#[test]
fn replicas_are_swapped_only_when_a_broker_is_clearly_off_and_a_swap_helps() {
    let cases = [
        (4 * GIB, GIB, 2),
        // Under the floor, within a tenth of the mean, and too much to copy for the gain.
        (100 * MIB, 0, 0),
        (11 * GIB, 10 * GIB, 0),
        (25 * GIB, 20 * GIB, 0),
    ];
    for (large, small, expected) in cases {
        let layout =
            Layout::of("--").with_rows(&[&[0], &[0]], large).with_rows(&[&[1], &[1]], small);
        assert_eq!(plan(&layout, Scope::Counts), Ok(Vec::new()));
        let (moves, after) = layout.planned(Scope::Bytes);
        assert_eq!(copies(&moves), expected, "{large} {small}");
        assert!(expected == 0 || after.bytes() == [large + small; 2]);
    }
}

#[test]
fn one_giant_partition_is_not_passed_around() {
    let layout = Layout::of("---").with_rows(&[&[0]], 100 * GIB).with_topic(8, 1, 0);
    assert_eq!(plan(&layout, Scope::Bytes), Ok(Vec::new()));
}

#[test]
fn a_factor_above_the_brokers_that_stay_is_refused() {
    let layout = Layout::of("abc").with_topic(1, 2, 0).with_topic(1, 3, 0).draining(&[2]);
    for scope in SCOPES {
        let refusal = TooFewBrokers { topic: topic(1), factor: 3, brokers: 2 };
        assert_eq!(plan(&layout, scope), Err(refusal));
        assert_eq!(plan(&Layout::default(), scope), Ok(Vec::new()));
        assert!(plan(&Layout::of("").with_rows(&[&[0]], 0), scope).is_err());
        assert!(plan(&layout.clone().with_factor(usize::MAX), scope).is_err());
    }
}

#[test]
fn an_unknown_broker_is_drained_and_a_factor_of_zero_drops_nothing() {
    let layout = Layout::of("ab").with_rows(&[&[0, 7]], 0).with_factor(0);
    assert_eq!(rows(&layout.planned(Scope::Required).1), [[0, 1]]);
}
