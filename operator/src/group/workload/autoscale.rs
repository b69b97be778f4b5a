//! How many pods a group's lag calls for. It reads no clock and calls nothing.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::jiff::Timestamp;
use klamm_crds::Autoscale;

use crate::group::memory::between;

/// The bounds on how long the lag is watched before pods are added. Commits take seconds to show.
const SHORTEST_WATCH: Duration = Duration::from_secs(10);
const LONGEST_WATCH: Duration = Duration::from_secs(60);
/// Two readings further apart say nothing of the time between them.
const LONGEST_GAP: Duration = Duration::from_secs(30);
/// What a pod can read changes with its code and its records, so it is put to the test again.
const CAPACITY_LASTS: Duration = Duration::from_secs(6 * 3600);
/// How busy a pod may be after a step down.
const BUSIEST: f64 = 0.9;
/// A backlog may take this many times the target to be read. More haste overshoots.
const TIME_TO_CATCH_UP: f64 = 4.0;

/// A stable group at one moment.
#[derive(Clone, Debug)]
pub struct Reading {
    pub at: Timestamp,
    /// The most pods whose members would all get a partition.
    pub ceiling: i32,
    pub members_per_pod: i32,
    /// Whether every pod has joined.
    pub is_complete: bool,
    /// Those that a member owns, always in the same order.
    pub partitions: Vec<Partition>,
}

#[derive(Clone, Debug)]
pub struct Partition {
    pub owner: String,
    pub has_commit: bool,
    pub end: i64,
    pub records: i64,
    pub age: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub replicas: i32,
    /// In words that follow "since".
    pub why: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Level {
    Behind,
    /// Between half the target and the target, where nothing changes.
    Near,
    Calm,
}

/// A time in which the level, the count and the assignment have stayed the same.
struct Stretch {
    level: Level,
    replicas: i32,
    first: Reading,
    last_at: Timestamp,
}

#[derive(Default)]
pub struct Autoscaler {
    stretch: Option<Stretch>,
    /// The records a second that one busy pod was last seen to read, and when.
    capacity: Option<(f64, Timestamp)>,
}

impl Autoscaler {
    /// `reading` is `None` during a rebalance or a roll, and while any lag is unknown.
    pub fn decide(
        &mut self,
        policy: &Autoscale,
        replicas: i32,
        reading: Option<Reading>,
    ) -> Option<Decision> {
        let stretch = self.stretch.take();
        let now = reading?;
        let most = policy.max_replicas.min(now.ceiling).max(1);
        let fewest = policy.min_replicas().min(most);
        let decision = |wanted: i32, why| {
            Some(Decision { replicas: wanted.clamp(fewest, most), why })
                .filter(|it| it.replicas != replicas)
        };
        if let Some(bounded) =
            decision(replicas, "the bounds and the partitions allow no other count")
        {
            return Some(bounded);
        }

        let (target, age) = (policy.target_lag(), now.age());
        let (level, watch) = match age {
            _ if age > target => (Level::Behind, (target / 2).clamp(SHORTEST_WATCH, LONGEST_WATCH)),
            _ if age > target / 2 => (Level::Near, Duration::MAX),
            _ => (Level::Calm, policy.cooldown()),
        };
        let goes_on = |it: &Stretch| {
            (it.level, it.replicas) == (level, replicas)
                && between(it.last_at, now.at) <= LONGEST_GAP
                && it.first.owners().eq(now.owners())
        };
        let first = stretch.filter(goes_on).map(|stretch| stretch.first);
        let (last_at, mut decided) = (now.at, None);
        let first = match first {
            Some(first) if between(first.at, now.at) < watch => first,
            Some(first) if level == Level::Behind => {
                let wanted = self.more(target, replicas, &first, &now);
                decided = decision(wanted, "the lag stays above targetLag");
                now
            }
            Some(first) => {
                let wanted = self.fewer(replicas, &first, &now);
                decided = decision(wanted, "the lag has stayed within half of targetLag");
                now
            }
            None => now,
        };
        self.stretch = Some(Stretch { level, replicas, first, last_at });
        decided
    }

    fn more(&mut self, target: Duration, replicas: i32, first: &Reading, now: &Reading) -> i32 {
        // For each member: the records that it has read, and what waits in its late partitions.
        let mut members = BTreeMap::<&str, (i64, Vec<i64>)>::new();
        for (then, partition) in first.partitions.iter().zip(&now.partitions) {
            let (read, late) = members.entry(&partition.owner).or_default();
            if partition.has_commit {
                *read += (partition.position() - then.position()).max(0);
            }
            late.extend((partition.age > target).then_some(partition.records));
        }
        // A member that is stuck would be stuck with fewer partitions too.
        members.retain(|_, (read, late)| *read > 0 && !late.is_empty());
        let Some(best) = members.values().map(|(read, _)| *read).max() else { return replicas };
        let seconds = between(first.at, now.at).as_secs_f64();
        let capacity = best as f64 / seconds * f64::from(now.members_per_pod);
        self.capacity = Some((capacity, now.at));

        // A partition has one reader, so only a member with several backlogs can be relieved.
        let largest = members.values().flat_map(|(_, late)| late).copied().max().unwrap_or(0);
        let can_share = |late: &Vec<i64>| late.iter().filter(|it| **it >= largest / 10).count() > 1;
        let (backlog, time) = (now.total(|it| it.records), target.as_secs_f64() * TIME_TO_CATCH_UP);
        let gain = (first.total(|it| it.records) - backlog) / seconds;
        let catches_up = gain * time >= backlog;
        if !now.is_complete || catches_up || !members.values().any(|(_, late)| can_share(late)) {
            return replicas;
        }
        let demand = now.inflow_since(first) + backlog / time;
        let suffices = |count: &i32| demand * now.largest_share(*count) <= capacity;
        (replicas + 1..replicas * 2).find(suffices).unwrap_or(replicas * 2)
    }

    /// No lag says nothing of how much room there is, but what a pod has been seen to read does.
    fn fewer(&self, replicas: i32, first: &Reading, now: &Reading) -> i32 {
        let known = self.capacity.filter(|(_, when)| between(*when, now.at) < CAPACITY_LASTS);
        let Some((capacity, _)) = known else { return replicas - 1 };
        let inflow = now.inflow_since(first);
        let suffices = |count: &i32| inflow * now.largest_share(*count) <= capacity * BUSIEST;
        (replicas - replicas / 2..replicas).find(suffices).unwrap_or(replicas)
    }
}

impl Reading {
    fn age(&self) -> Duration {
        self.partitions.iter().map(|partition| partition.age).max().unwrap_or_default()
    }

    /// In records a second.
    fn inflow_since(&self, earlier: &Self) -> f64 {
        let written = self.total(|it| it.end) - earlier.total(|it| it.end);
        written / between(earlier.at, self.at).as_secs_f64()
    }

    /// The part of the partitions that the busiest of so many pods has. Of twelve, five pods
    /// leave it as many as four do.
    fn largest_share(&self, pods: i32) -> f64 {
        let partitions = self.partitions.len() as f64;
        (partitions / f64::from(pods)).ceil() / partitions
    }

    fn owners(&self) -> impl Iterator<Item = &str> {
        self.partitions.iter().map(|partition| partition.owner.as_str())
    }

    fn total(&self, figure: impl Fn(&Partition) -> i64) -> f64 {
        self.partitions.iter().map(|partition| figure(partition) as f64).sum()
    }
}

impl Partition {
    fn position(&self) -> i64 {
        self.end - self.records
    }
}
