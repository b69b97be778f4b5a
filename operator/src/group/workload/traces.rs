//! The autoscaler against a model of a group, second by second.

use std::{collections::VecDeque, f64::consts::TAU, time::Duration};

use k8s_openapi::jiff::Timestamp;
use klamm_crds::Autoscale;

use super::autoscale::{Autoscaler, Partition, Reading};

const PARTITIONS: usize = 12;
/// The records that a pod reads in a second.
const CAPACITY: i64 = 1200;
/// After a change of the count, nothing is read for this long.
const REBALANCE_TAKES: i64 = 8;
const HOUR: i64 = 3600;

#[derive(Clone, Default)]
struct Log {
    end: i64,
    position: i64,
    /// Each second that has unread records, and the offset at which they end.
    unread: VecDeque<(i64, i64)>,
}

struct Trace {
    policy: Autoscale,
    autoscaler: Autoscaler,
    logs: Vec<Log>,
    /// Partitions whose consumer makes no progress.
    stuck: Vec<usize>,
    replicas: i32,
    now: i64,
    /// Each change of the count, with its time.
    changes: Vec<(i64, i32)>,
    worst_age: i64,
}

impl Trace {
    fn new(replicas: i32) -> Self {
        Self {
            policy: Autoscale { max_replicas: 100, ..Autoscale::default() },
            autoscaler: Autoscaler::default(),
            logs: vec![Log::default(); PARTITIONS],
            stuck: Vec::new(),
            replicas,
            now: 0,
            changes: Vec::new(),
            worst_age: 0,
        }
    }

    /// `inflow` gives a partition's records for a second.
    fn run(&mut self, seconds: i64, inflow: impl Fn(i64, usize) -> i64) {
        for _ in 0..seconds {
            self.now += 1;
            for (index, log) in self.logs.iter_mut().enumerate() {
                log.end += inflow(self.now, index);
                log.unread.push_back((self.now, log.end));
            }
            let is_stable = self.changes.last().is_none_or(|it| self.now > it.0 + REBALANCE_TAKES);
            if is_stable {
                self.consume();
            }
            self.worst_age = self.worst_age.max(self.age());
            if self.now % 5 == 0 {
                let reading = is_stable.then(|| self.reading());
                if let Some(it) = self.autoscaler.decide(&self.policy, self.replicas, reading) {
                    self.replicas = it.replicas;
                    self.changes.push((self.now, it.replicas));
                }
            }
        }
    }

    fn owner(&self, partition: usize) -> usize {
        partition % usize::try_from(self.replicas).unwrap()
    }

    /// Each pod shares its capacity among its partitions, and passes on what one does not need.
    fn consume(&mut self) {
        for pod in 0..PARTITIONS {
            let is_read = |it: &usize| self.owner(*it) == pod && !self.stuck.contains(it);
            let mut own: Vec<_> = (0..PARTITIONS).filter(is_read).collect();
            own.sort_by_key(|it| self.logs[*it].position - self.logs[*it].end);
            let mut left = CAPACITY;
            for (others, index) in own.into_iter().enumerate().rev() {
                let log = &mut self.logs[index];
                let read =
                    (log.end - log.position).min(left / (i64::try_from(others).unwrap() + 1));
                (log.position, left) = (log.position + read, left - read);
                while log.unread.front().is_some_and(|(_, end)| *end <= log.position) {
                    log.unread.pop_front();
                }
            }
        }
    }

    fn age_of(&self, log: &Log) -> i64 {
        log.unread.front().map_or(0, |(written, _)| self.now - written)
    }

    fn age(&self) -> i64 {
        self.logs.iter().map(|log| self.age_of(log)).max().unwrap()
    }

    fn reading(&self) -> Reading {
        let partition = |(index, log): (usize, &Log)| Partition {
            owner: self.owner(index).to_string(),
            has_commit: true,
            end: log.end,
            records: log.end - log.position,
            age: Duration::from_secs(self.age_of(log).unsigned_abs()),
        };
        Reading {
            at: Timestamp::from_second(self.now).unwrap(),
            ceiling: PARTITIONS.try_into().unwrap(),
            members_per_pod: 1,
            is_complete: true,
            partitions: self.logs.iter().enumerate().map(partition).collect(),
        }
    }

    fn most(&self) -> Option<i32> {
        self.changes.iter().map(|(_, replicas)| *replicas).max()
    }
}

#[test]
fn a_burst_adds_pods_until_it_is_read_and_they_go_after_the_cooldown() {
    let mut trace = Trace::new(1);
    trace.run(600, |_, _| 20);
    assert_eq!(trace.changes, []);

    trace.run(600, |_, _| 500);
    assert!(trace.replicas >= 6 && trace.age() <= 30, "{:?}", trace.changes);
    assert!(trace.worst_age < 120, "{}", trace.worst_age);

    trace.run(HOUR, |_, _| 20);
    assert_eq!(trace.replicas, 1);
    let is_hasty = |it: &[(i64, i32)]| it[1].1 < it[0].1 && it[1].0 - it[0].0 < 300;
    assert!(!trace.changes.windows(2).any(is_hasty), "{:?}", trace.changes);
}

#[test]
fn a_daily_wave_is_followed_with_few_changes() {
    #[expect(clippy::cast_possible_truncation, reason = "it is below 1000")]
    let wave = |now: i64, _| (260.0 - 240.0 * (TAU * now as f64 / 86_400.0).cos()) as i64;
    let mut trace = Trace::new(1);
    trace.run(12 * HOUR, wave);
    assert!((6..=8).contains(&trace.replicas), "{:?}", trace.changes);
    trace.run(12 * HOUR, wave);
    assert_eq!(trace.replicas, 1);
    assert!(trace.changes.len() <= 14, "{:?}", trace.changes);
    assert!(trace.worst_age <= 90, "{}", trace.worst_age);
}

#[test]
fn a_stuck_consumer_changes_nothing() {
    for stuck in [vec![0], vec![0, 3, 6, 9], Vec::from_iter(0..PARTITIONS)] {
        let mut trace = Trace { stuck, ..Trace::new(3) };
        trace.run(HOUR, |_, _| 100);
        assert_eq!(trace.changes, []);
    }
}

#[test]
fn one_partition_that_no_pod_can_keep_up_with_adds_none() {
    let mut trace = Trace::new(3);
    trace.run(HOUR, |_, partition| if partition == 0 { 2 * CAPACITY } else { 10 });
    assert_eq!(trace.changes, []);
}

#[test]
fn neither_the_partitions_nor_the_maximum_are_exceeded() {
    for (max_replicas, most) in [(100, 12), (5, 5)] {
        let mut trace = Trace::new(1);
        trace.policy.max_replicas = max_replicas;
        trace.run(HOUR, |_, _| 2 * CAPACITY);
        assert_eq!((trace.most(), trace.replicas), (Some(most), most));
    }
}

#[test]
fn an_idle_group_shrinks_to_the_minimum() {
    let mut trace = Trace::new(6);
    trace.policy.min_replicas = Some(2);
    trace.run(HOUR, |_, _| 0);
    assert_eq!(Vec::from_iter(trace.changes.iter().map(|it| it.1)), [5, 4, 3, 2]);
}
