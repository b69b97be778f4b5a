use std::time::Duration;

use klamm_wire::messages::describe_lag::Lag;
use klamm_wire::messages::describe_lag::Verdict::{
    self, FallingBehind, Ok, Rewound, Stalled, Stopped, Unknown,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{CommitSample, History, LogSample, Sample, WINDOW_SAMPLES, skew, total};

const INTERVAL: i64 = 10;
const WINDOW: i64 = INTERVAL * WINDOW_SAMPLES as i64;

fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.try_into().unwrap())
}

/// A member that has just committed.
fn member(at: i64, offset: i64, end: i64) -> Sample {
    Sample {
        at: seconds(at),
        commit: Some(CommitSample { offset, age: Duration::ZERO }),
        group_has_members: true,
        is_assigned: true,
        log: LogSample { end, ..LogSample::default() },
    }
}

fn committed_ago(age: i64, sample: Sample) -> Sample {
    Sample { commit: sample.commit.map(|it| CommitSample { age: seconds(age), ..it }), ..sample }
}

fn memberless(sample: Sample) -> Sample {
    Sample { group_has_members: false, is_assigned: false, ..sample }
}

fn uncommitted(sample: Sample) -> Sample {
    Sample { commit: None, ..sample }
}

fn edited(mut sample: Sample, edit: impl FnOnce(&mut LogSample)) -> Sample {
    edit(&mut sample.log);
    sample
}

/// The lag at each sample, from second 0 to `until`.
fn watch(until: i64, story: impl Fn(i64) -> Sample) -> Vec<Lag> {
    let mut history = History::new(story(0), seconds(WINDOW));
    let mut lags = vec![history.lag()];
    for step in 1..=until / INTERVAL {
        history.observe(story(step * INTERVAL));
        lags.push(history.lag());
    }
    lags
}

fn last(until: i64, story: impl Fn(i64) -> Sample) -> Lag {
    watch(until, story).pop().unwrap()
}

/// The verdicts of an hour and a half, without repeats.
fn verdicts(story: impl Fn(i64) -> Sample) -> Vec<Verdict> {
    let mut verdicts: Vec<_> = watch(18 * WINDOW, story).iter().map(|lag| lag.verdict).collect();
    verdicts.dedup();
    verdicts
}

/// Reads at once what is written at 100 a second, and commits every `period`.
fn periodic(at: i64, period: i64) -> Sample {
    committed_ago(at % period, member(at, 100 * (at - at % period), 100 * at))
}

type Story = (&'static str, fn(i64) -> Sample, &'static [Verdict]);

#[track_caller]
fn check(stories: &[Story]) {
    for (name, story, expected) in stories {
        assert_eq!(verdicts(story), *expected, "{name}");
    }
}

#[test]
fn healthy_consumers_raise_no_alarm() {
    check(&[
        ("idle topic", |at| committed_ago(at, member(at, 7, 7)), &[Ok]),
        ("idle topic, nobody there", |at| memberless(member(at, 7, 7)), &[Ok]),
        ("never quite at the end", |at| member(at, 100 * at, 100 * at + 50), &[Unknown, Ok]),
        ("commits slower than samples", |at| periodic(at, 70), &[Ok]),
        ("draining a backlog", |at| member(at, 101 * at, 100 * at + 900_000), &[Unknown, Ok]),
        ("a fixed delay", |at| member(at, 100 * at, 100 * at + 900_000), &[Unknown, Ok]),
        ("self-assigned", |at| memberless(periodic(at, 70)), &[Ok]),
        ("a commit past the end", |at| member(at, i64::MAX, at), &[Ok]),
        (
            "one huge burst, drained slowly",
            |at| member(at, at, if at < 600 { at } else { 100_000 }),
            &[Ok],
        ),
        (
            "a burst every quarter of an hour",
            |at| member(at, at / 900 * 800 + (at % 900).min(800), (at + 890) / 900 * 800),
            &[Ok],
        ),
        (
            "a record after hours of silence",
            |at| {
                let sample = member(at, i64::from(at > 4000), i64::from(at >= 4000));
                memberless(committed_ago(
                    at,
                    edited(sample, |it| it.record_age = Some(seconds(at))),
                ))
            },
            &[Ok],
        ),
    ]);
}

#[test]
fn trouble_gets_its_name() {
    check(&[
        ("half the pace", |at| member(at, 50 * at, 100 * at), &[Ok, FallingBehind]),
        ("a deficit of 1%", |at| member(at, 99 * at, 100 * at + 9000), &[Unknown, FallingBehind]),
        (
            "too slow, and commits rarely",
            |at| committed_ago(at % 120, member(at, 30 * (at - at % 120), 100 * at)),
            &[Ok, FallingBehind],
        ),
        (
            "too slow until the load drops",
            |at| member(at, 50 * at, 100 * at.min(3000)),
            &[Ok, FallingBehind, Ok],
        ),
        (
            "too slow, until retention keeps the lag level",
            |at| {
                let start = (100 * at - 60_000).max(0);
                edited(member(at, (50 * at).max(start - at % 20), 100 * at), |it| it.start = start)
            },
            &[Ok, FallingBehind],
        ),
        (
            "seeks back, and dies",
            |at| match at {
                ..500 => member(at, 9, 9),
                500..520 => member(at, 0, 9),
                _ => memberless(member(at, 0, 9)),
            },
            &[Ok, Rewound, Stopped],
        ),
        ("stuck on one record", |at| member(at, at.min(500), at), &[Ok, Stalled]),
        ("stuck, on an idle topic", |at| member(at, 5, 6), &[Unknown, Stalled]),
        ("stuck, self-assigned", |at| memberless(member(at, 5, 6)), &[Unknown, Stalled]),
        (
            "a self-assigned consumer dies",
            |at| memberless(committed_ago((at - 500).max(0), member(at, at.min(500), at))),
            &[Ok, Stopped],
        ),
        (
            "rewound, and catches up",
            |at| member(at, if at < 500 { at } else { (10 * (at - 500)).min(at) }, at),
            &[Ok, Rewound, Ok],
        ),
        (
            "rewound, and left there",
            |at| memberless(committed_ago(at % 9000, member(at, if at < 500 { 9 } else { 0 }, 9))),
            &[Ok, Rewound, Stopped],
        ),
        ("never commits", |at| uncommitted(member(at, 0, at)), &[Ok, Stalled]),
        ("may have begun at the end", |at| uncommitted(member(at, 0, 9)), &[Unknown]),
        ("never started", |at| memberless(uncommitted(member(at, 0, 9))), &[Stopped]),
    ]);
}

#[test]
fn a_group_whose_members_have_gone_is_stopped_at_once() {
    let story = |at| if at < 50 { member(at, at, at) } else { memberless(member(at, 45, at)) };
    assert_eq!((last(40, story).verdict, last(50, story).verdict), (Ok, Stopped));
}

#[test]
fn a_rhythm_slower_than_the_window_is_learned_and_one_outage_is_not() {
    assert_eq!(verdicts(|at| periodic(at, 600)), [Ok, Stalled, Ok, Stalled, Ok]);
    let twice_stuck = |at| member(at, if at < 3000 { 0 } else { 1 }, 9);
    assert_eq!(last(3000 + WINDOW, twice_stuck).verdict, Stalled);
}

#[test]
fn a_new_coordinator_trusts_old_commits_and_old_records_only_together() {
    for (commit_age, record_age, expected) in
        [(WINDOW, WINDOW, Stopped), (WINDOW, 1, Unknown), (1, WINDOW, Unknown)]
    {
        let sample = edited(member(0, 5, 9), |log| log.record_age = Some(seconds(record_age)));
        let lag = last(0, |_| memberless(committed_ago(commit_age, sample)));
        assert_eq!(lag.verdict, expected);
    }
}

#[test]
fn a_commit_below_the_start_counts_what_is_left_and_what_is_lost() {
    let lag = last(0, |at| edited(member(at, 10, 100), |log| log.start = 40));
    assert_eq!((lag.records, lag.lost_records, lag.time_to_loss), (60, 30, Some(Duration::ZERO)));

    let emptied = |at| edited(committed_ago(at, member(at, 10, 100)), |log| log.start = 100);
    assert_eq!(verdicts(emptied), [Ok]);
    assert_eq!(verdicts(|at| memberless(emptied(at))), [Ok, Stopped]);
    let overtaken = |at| edited(member(at, 0, at + 50), |log| log.start = at);
    assert_eq!(verdicts(overtaken), [Unknown, Stalled]);
}

#[test]
fn the_age_follows_timestamps_as_far_as_the_samples_allow() {
    // The record comes between seconds 90 and 100, and it is second 200.
    for (claimed, expected) in [(Some(104), 104), (Some(1 << 30), 110), (Some(3), 100), (None, 100)]
    {
        let story = |at| {
            edited(member(at, 0, i64::from(at >= 100)), |log| log.record_age = claimed.map(seconds))
        };
        assert_eq!(last(200, story).age, Some(seconds(expected)), "{claimed:?}");
    }
    let old = |at| edited(member(at, 0, 1), |log| log.record_age = Some(seconds(9000)));
    assert_eq!(last(20, old).age, Some(seconds(9000)));
    assert_eq!(last(0, |at| member(at, 0, 1)).age, None);
}

#[test]
fn the_nearer_limit_of_retention_decides_the_time_to_loss() {
    // Records of 10 bytes come at `rate` a second.
    for (rate, expires_in, headroom, expected) in [
        (100, None, None, None),
        (100, Some(500), None, Some(500)),
        (100, Some(500), Some(60_000), Some(60)),
        (100, Some(5), Some(60_000), Some(5)),
        (0, None, Some(60_000), None),
        (0, None, Some(0), Some(0)),
    ] {
        let story = |at| {
            edited(member(at, 0, 1 + rate * at), |log| {
                log.size_bytes = 10 * log.end.unsigned_abs();
                (log.expires_in, log.headroom_bytes) = (expires_in.map(seconds), headroom);
            })
        };
        assert_eq!(last(1000, story).time_to_loss, expected.map(seconds));
    }
    let read = |at| edited(member(at, 9, 9), |log| log.expires_in = Some(seconds(1)));
    assert_eq!(last(0, read).time_to_loss, None);
}

#[test]
fn a_total_never_passes_an_unknown_partition_off_as_zero() {
    let sum = total([Lag::CAUGHT_UP, Lag::UNKNOWN]);
    assert_eq!((sum.total(), sum.age, sum.verdict), (None, None, Unknown));
    let stuck = last(WINDOW, |at| member(at, 5, 9));
    assert_eq!(total([stuck, Lag::UNKNOWN]), Lag { unknown_partitions: 1, ..stuck });
    assert_eq!(total([]), Lag::CAUGHT_UP);
}

#[test]
fn skew_runs_from_even_to_all_in_one() {
    let cases: [(&[u64], u8, &[u64]); 5] = [
        (&[0, 0], 0, &[]),
        (&[7, 7, 7], 0, &[]),
        (&[90, 100, 110], 6, &[]),
        (&[1, 900, 1, 1, 800, 1], 80, &[900, 800]),
        (&[0, u64::MAX, 0], 100, &[u64::MAX]),
    ];
    for (lags, percent, hot) in cases {
        let skew = skew(lags.iter().copied()).unwrap();
        let found: Vec<_> = lags.iter().copied().filter(|lag| skew.is_hot(*lag)).collect();
        assert_eq!((skew.percent, &found[..]), (percent, hot), "{lags:?}");
    }
    assert_eq!(skew([5]), None);
}

fn any_sample() -> impl Strategy<Value = Sample> {
    let offset = || prop_oneof![0..50_i64, any::<i64>()];
    let time = || any::<u64>().prop_map(Duration::from_millis);
    let commit = (offset(), time()).prop_map(|(offset, age)| CommitSample { offset, age });
    let log = (offset(), offset(), any::<(u64, Option<u64>)>(), prop::option::of(time())).prop_map(
        |(start, end, (size_bytes, headroom_bytes), record_age)| LogSample {
            start,
            end,
            size_bytes,
            record_age,
            expires_in: record_age,
            headroom_bytes,
        },
    );
    (time(), prop::option::of(commit), any::<[bool; 2]>(), log).prop_map(
        |(at, commit, [group_has_members, is_assigned], log)| Sample {
            at,
            commit,
            group_has_members,
            is_assigned,
            log,
        },
    )
}

proptest! {
    #![proptest_config(Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_consumer_that_keeps_its_distance_is_never_in_trouble(
        period in 1..WINDOW,
        delay in 0..2000_i64,
        rate in 1..10_000_i64,
    ) {
        let story = |at: i64| {
            committed_ago(at % period, member(at, rate * (at - at % period), rate * (at + delay)))
        };
        let verdicts = verdicts(story);
        prop_assert!(verdicts.iter().all(|it| *it <= Unknown), "{verdicts:?}");
        prop_assert_eq!(verdicts.last(), Some(&Ok));
    }

    #[test]
    fn any_steady_deficit_is_found(period in 1..WINDOW / 2, pace in 1..100_i64) {
        let story = |at: i64| {
            let read = pace * (at - at % period);
            committed_ago(at % period, member(at, read, 100 * (at + 2 * WINDOW)))
        };
        prop_assert_eq!(verdicts(story).pop(), Some(FallingBehind));
    }

    #[test]
    fn senseless_samples_still_give_figures_that_agree(
        first in any_sample(),
        samples in prop::collection::vec(any_sample(), 0..80),
    ) {
        let mut history = History::new(first, seconds(WINDOW));
        for sample in samples {
            history.observe(sample);
            let lag = history.lag();
            if lag.records == 0 && lag.lost_records == 0 {
                prop_assert_eq!(lag, Lag::CAUGHT_UP);
            }
        }
    }

    #[test]
    fn skew_ignores_order_and_scale(lags in prop::collection::vec(0..1000_u64, 2..40)) {
        let percent = skew(lags.iter().copied()).unwrap().percent;
        prop_assert!(percent <= 100);
        prop_assert_eq!(skew(lags.iter().rev().map(|lag| lag * 7)).unwrap().percent, percent);
    }
}
