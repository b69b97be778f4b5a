use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const EPOCH: BrokerEpoch = BrokerEpoch(7);
const LIMITS: LagLimits =
    LagLimits { max_lag: Duration::from_secs(30), max_stall: Duration::from_secs(2) };

fn at(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn assignment(partition_epoch: i32, isr: &[i32]) -> Assignment {
    Assignment {
        leader_epoch: LeaderEpoch(3),
        partition_epoch,
        replicas: vec![NodeId(1), NodeId(2), NodeId(3)],
        isr: isr.iter().copied().map(NodeId).collect(),
        min_isr: 2,
    }
}

/// Broker 1 takes the lead with ten records, of which it knows five to be committed.
fn leader(isr: &[i32]) -> Leader {
    Leader::new(
        NodeId(1),
        assignment(0, isr),
        Position { log_start: 0, log_end: 10, high_watermark: 5 },
        at(0),
    )
}

fn fetch(leader: &mut Leader, node: i32, offset: i64, seconds: u64) -> bool {
    leader.record_fetch(NodeId(node), EPOCH, offset, at(seconds)).unwrap();
    leader.propose_join(NodeId(node), Some(EPOCH))
}

fn proposed(leader: &Leader) -> Vec<i32> {
    leader.proposal().unwrap().members.iter().map(|member| member.node.0).collect()
}

#[test]
fn the_low_watermark_waits_for_the_isr_and_for_whoever_is_joining_it() {
    let mut leader = leader(&[1, 2]);
    assert_eq!(leader.low_watermark(4), 0);
    leader.record_start(NodeId(2), 5);
    assert_eq!(leader.low_watermark(4), 4);
    assert!(fetch(&mut leader, 3, 10, 0));
    assert_eq!(leader.low_watermark(4), 0);
}

#[test]
fn a_follower_that_still_has_deleted_records_does_not_join_the_isr() {
    let mut deleter = leader(&[1, 2]);
    deleter.require_start(4);
    let position = Position { log_start: 4, log_end: 10, high_watermark: 5 };
    let successor = Leader::new(NodeId(1), assignment(0, &[1, 2]), position, at(0));
    for mut leader in [deleter, successor] {
        leader.record_start(NodeId(3), 3);
        assert!(!fetch(&mut leader, 3, 10, 0));
        leader.record_start(NodeId(3), 4);
        assert!(fetch(&mut leader, 3, 10, 0));
    }
}

#[test]
fn only_a_follower_that_no_write_waits_for_may_be_throttled() {
    let may_throttle = |leader: &Leader| [2, 3].map(|node| leader.may_throttle(NodeId(node)));
    assert_eq!(may_throttle(&leader(&[1])), [false, false]);
    let mut leader = leader(&[1, 2]);
    fetch(&mut leader, 2, 10, 0);
    fetch(&mut leader, 3, 4, 0);
    assert_eq!(may_throttle(&leader), [false, true]);

    leader.record_append(20, at(0));
    fetch(&mut leader, 2, 20, 0);
    assert!(!fetch(&mut leader, 3, 10, 0));
    assert_eq!(may_throttle(&leader), [false, false], "it is only one fetch behind");
    fetch(&mut leader, 3, 15, 0);
    assert_eq!(may_throttle(&leader), [false, true]);

    assert!(fetch(&mut leader, 3, 20, 0));
    fetch(&mut leader, 3, 15, 0);
    assert_eq!(may_throttle(&leader), [false, false], "it is proposed, whatever comes late");
}

#[test]
fn followers_come_and_go_within_an_epoch() {
    let mut leader = leader(&[1, 2]);
    let replicas = [1, 2, 4].map(NodeId).to_vec();
    leader.reassign(Assignment { replicas, ..assignment(1, &[1, 2]) }, at(0));
    let refused = leader.record_fetch(NodeId(3), EPOCH, 10, at(0));
    assert_eq!(refused, Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    assert!(!fetch(&mut leader, 4, 0, 0));
    fetch(&mut leader, 2, 10, 0);
    assert_eq!(leader.high_watermark(), 10);
    assert!(fetch(&mut leader, 4, 10, 0));
    assert_eq!(proposed(&leader), [1, 2, 4]);
}

#[test]
fn the_high_watermark_waits_for_the_whole_isr() {
    let mut leader = leader(&[1, 2, 3]);
    fetch(&mut leader, 2, 10, 0);
    assert_eq!(leader.high_watermark(), 5);
    fetch(&mut leader, 3, 8, 0);
    assert_eq!(leader.high_watermark(), 8);
}

#[test]
fn a_new_leaders_high_watermark_is_not_current_before_its_epoch_start() {
    let mut leader = leader(&[1, 2]);
    fetch(&mut leader, 2, 9, 0);
    assert!(!leader.is_current(leader.high_watermark()));
    fetch(&mut leader, 2, 10, 0);
    assert!(leader.is_current(leader.high_watermark()));
}

#[test]
fn a_follower_joins_only_at_both_the_high_watermark_and_the_epoch_start() {
    let mut leader = leader(&[1, 2]);
    assert!(!fetch(&mut leader, 3, 9, 0), "past the high watermark, short of the epoch's start");
    leader.record_append(20, at(0));
    fetch(&mut leader, 2, 20, 0);
    assert!(!fetch(&mut leader, 3, 19, 0), "past the epoch's start, short of the high watermark");
    assert!(fetch(&mut leader, 3, 20, 0));
    assert_eq!(proposed(&leader), [1, 2, 3]);
}

#[test]
fn a_fenced_or_restarted_broker_does_not_join() {
    let mut leader = leader(&[1, 2]);
    leader.record_fetch(NodeId(3), EPOCH, 10, at(0)).unwrap();
    assert!(!leader.propose_join(NodeId(3), None));
    assert!(!leader.propose_join(NodeId(3), Some(BrokerEpoch(8))));
}

#[test]
fn a_late_fetch_from_before_a_restart_does_not_count() {
    let mut leader = leader(&[1, 2]);
    leader.record_fetch(NodeId(2), BrokerEpoch(8), 6, at(0)).unwrap();
    let late = leader.record_fetch(NodeId(2), EPOCH, 10, at(0));
    assert_eq!(late, Err(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    assert_eq!(leader.high_watermark(), 6);
}

#[test]
fn the_high_watermark_waits_for_a_joiner_until_its_refusal_is_final() {
    let mut leader = leader(&[1, 2]);
    assert!(fetch(&mut leader, 3, 10, 0));
    leader.record_append(20, at(0));
    fetch(&mut leader, 2, 20, 0);
    assert_eq!(leader.high_watermark(), 10);

    let refused = leader.proposal().unwrap().clone();
    leader.withdraw(&refused);
    fetch(&mut leader, 2, 20, 0);
    assert_eq!((proposed(&leader), leader.high_watermark()), (vec![1, 2], 10));

    leader.reassign(assignment(1, &[1, 2]), at(0));
    assert_eq!((leader.proposal(), leader.high_watermark()), (None, 20));
}

#[test]
fn the_high_watermark_waits_for_a_leaver_until_the_shrink_commits() {
    let mut leader = leader(&[1, 2, 3]);
    fetch(&mut leader, 3, 7, 0);
    fetch(&mut leader, 2, 10, 3);
    assert!(leader.propose_shrink(LIMITS, at(3)));
    fetch(&mut leader, 2, 10, 3);
    assert_eq!((proposed(&leader), leader.high_watermark()), (vec![1, 2], 7));
    leader.reassign(assignment(1, &[1, 2]), at(3));
    assert_eq!(leader.high_watermark(), 10);
}

#[test]
fn the_high_watermark_stands_still_under_min_isr() {
    let mut leader = leader(&[1]);
    leader.record_append(20, at(0));
    assert!(fetch(&mut leader, 2, 20, 0));
    assert_eq!(leader.high_watermark(), 5);
    leader.reassign(assignment(1, &[1, 2]), at(0));
    assert_eq!(leader.high_watermark(), 20);
}

#[test]
fn a_stalled_follower_leaves_early_only_while_min_isr_holds() {
    let mut leader = leader(&[1, 2]);
    fetch(&mut leader, 2, 7, 0);
    assert!(!leader.propose_shrink(LIMITS, at(30)));
    assert!(leader.propose_shrink(LIMITS, at(31)));
    assert_eq!(proposed(&leader), [1]);
}

#[test]
fn an_idle_follower_lags_only_from_the_next_write() {
    let mut leader = leader(&[1, 2, 3]);
    fetch(&mut leader, 2, 10, 0);
    fetch(&mut leader, 3, 10, 0);
    assert!(!leader.propose_shrink(LIMITS, at(100)));
    leader.record_append(11, at(100));
    fetch(&mut leader, 2, 11, 100);
    assert!(!leader.propose_shrink(LIMITS, at(102)));
    assert!(leader.propose_shrink(LIMITS, at(103)));
}

#[test]
fn a_follower_that_is_always_one_fetch_behind_stays() {
    let mut leader = leader(&[1, 2]);
    for second in 0..100 {
        let previous_end = 10 + second as i64;
        leader.record_append(previous_end + 1, at(second));
        fetch(&mut leader, 2, previous_end, second);
        assert!(!leader.propose_shrink(LIMITS, at(second)));
    }
}

#[test]
fn a_leader_notices_silent_followers_with_no_controller() {
    let mut leader = leader(&[1, 2, 3]);
    fetch(&mut leader, 2, 10, 1);
    assert!(!leader.hears_too_few(at(2), at(3)));
    assert!(leader.hears_too_few(at(2), at(4)));
}

#[test]
fn a_follower_is_heard_through_its_other_fetches_only_while_it_has_everything() {
    let mut leader = leader(&[1, 2]);
    fetch(&mut leader, 2, 10, 1);
    leader.credit_level_followers(|_| Some(at(100)));
    leader.record_append(11, at(101));
    assert!(!leader.hears_too_few(at(2), at(102)));
    leader.credit_level_followers(|_| Some(at(103)));
    assert!(leader.hears_too_few(at(2), at(103)));
}

#[test]
fn a_leader_needs_its_clock_only_while_it_waits_for_a_follower() {
    let mut leader = leader(&[1, 2]);
    assert!(leader.waits_for_a_follower());
    fetch(&mut leader, 2, 10, 1);
    assert!(!leader.waits_for_a_follower() && !leader.propose_shrink(LIMITS, at(1000)));
    leader.record_append(11, at(1000));
    assert!(leader.waits_for_a_follower());
}

/// Alone in the ISR, it takes a record between any two fetches of broker 2, up to the fourth.
fn outrunning_leader() -> Leader {
    let position = Position { log_start: 0, log_end: 10, high_watermark: 10 };
    let mut leader =
        Leader::new(NodeId(1), Assignment { min_isr: 1, ..assignment(0, &[1]) }, position, at(0));
    for end in 11..=14 {
        leader.record_append(end, at(0));
        assert!(!fetch(&mut leader, 2, end - 1, 0));
    }
    leader.record_append(15, at(0));
    assert_eq!(leader.high_watermark(), 14);
    leader
}

#[test]
fn the_high_watermark_waits_briefly_for_a_follower_that_is_always_one_fetch_behind() {
    let mut leader = outrunning_leader();
    leader.end_overdue_hold(at(0));
    assert!(fetch(&mut leader, 2, 14, 0));
    fetch(&mut leader, 2, 15, 0);
    assert_eq!(leader.high_watermark(), 15);

    let mut deserted = outrunning_leader();
    deserted.end_overdue_hold(at(1));
    assert_eq!(deserted.high_watermark(), 15);
}

#[test]
fn only_isr_members_that_hold_the_offset_serve_reads() {
    let mut leader = leader(&[1, 2]);
    fetch(&mut leader, 2, 8, 0);
    fetch(&mut leader, 3, 9, 0);
    assert_eq!(leader.read_replicas(8).collect::<Vec<_>>(), [NodeId(2)]);
    assert_eq!(leader.read_replicas(9).count(), 0);
    leader.record_start(NodeId(2), 6);
    assert_eq!(leader.read_replicas(5).count(), 0);
}

#[derive(Clone, Debug)]
enum Event {
    Append,
    Fetch {
        node: i32,
        records: i64,
    },
    Wait(u64),
    /// The controller takes any request ever sent, however late.
    Deliver(prop::sample::Index),
    Refuse,
    Learn,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        2 => Just(Event::Append),
        4 => (2..=3, 0..4i64).prop_map(|(node, records)| Event::Fetch { node, records }),
        1 => (1..40u64).prop_map(Event::Wait),
        2 => any::<prop::sample::Index>().prop_map(Event::Deliver),
        1 => Just(Event::Refuse),
        2 => Just(Event::Learn),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn whoever_the_controller_could_elect_holds_every_committed_record(
        events in prop::collection::vec(event(), 0..150),
    ) {
        let mut committed = assignment(0, &[1, 2]);
        let mut leader = leader(&[1, 2]);
        let mut ends = BTreeMap::from([(1, 10), (2, 5), (3, 0)]);
        let (mut sent, mut seconds) = (Vec::<IsrProposal>::new(), 0);
        for event in events {
            let before = leader.high_watermark();
            match event {
                Event::Append => {
                    ends.insert(1, ends[&1] + 1);
                    leader.record_append(ends[&1], at(seconds));
                }
                Event::Fetch { node, records } => {
                    ends.insert(node, ends[&1].min(ends[&node] + records));
                    fetch(&mut leader, node, ends[&node], seconds);
                }
                Event::Wait(passed) => {
                    seconds += passed;
                    leader.propose_shrink(LIMITS, at(seconds));
                }
                Event::Deliver(which) if !sent.is_empty() => {
                    committed.isr = which.get(&sent).members.iter().map(|it| it.node).collect();
                    committed.partition_epoch += 1;
                }
                Event::Deliver(_) => {}
                Event::Refuse => sent.iter().for_each(|refused| leader.withdraw(refused)),
                Event::Learn => leader.reassign(committed.clone(), at(seconds)),
            }
            sent.extend(leader.proposal().cloned());
            sent.retain(|request| request.partition_epoch == committed.partition_epoch);
            prop_assert!(leader.high_watermark() >= before);
            for node in &committed.isr {
                prop_assert!(ends[&node.0] >= leader.high_watermark());
            }
        }
    }
}
