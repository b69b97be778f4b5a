//! The one table of everything that a shard waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::{GroupId, MemberId};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    /// A member, or a pending one, has been silent for too long.
    Session(GroupId, MemberId),
    /// The group's members have had their time to join or to sync.
    Phase(GroupId),
    /// A member of a consumer group has had its rebalance timeout to do what it was asked.
    Overdue(GroupId, MemberId),
    Retention,
}

#[derive(Debug)]
pub(crate) struct Timers<T = Timer> {
    deadlines: BTreeMap<T, Duration>,
    queue: BTreeSet<(Duration, T)>,
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self { deadlines: BTreeMap::new(), queue: BTreeSet::new() }
    }
}

impl<T: Clone + Ord> Timers<T> {
    pub fn set(&mut self, timer: T, deadline: Duration) {
        if let Some(old) = self.deadlines.insert(timer.clone(), deadline) {
            self.queue.remove(&(old, timer.clone()));
        }
        self.queue.insert((deadline, timer));
    }

    pub fn cancel(&mut self, timer: T) {
        if let Some(deadline) = self.deadlines.remove(&timer) {
            self.queue.remove(&(deadline, timer));
        }
    }

    pub fn is_set(&self, timer: &T) -> bool {
        self.deadlines.contains_key(timer)
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.queue.first().map(|(deadline, _)| *deadline)
    }

    /// The soonest first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.queue.iter().map(|(_, timer)| timer)
    }

    pub fn pop_due(&mut self, now: Duration) -> Option<T> {
        if self.next_deadline()? > now {
            return None;
        }
        let (_, timer) = self.queue.pop_first()?;
        self.deadlines.remove(&timer);
        Some(timer)
    }
}
