//! What a group's lag means, judged from samples of its commits and of the logs' ends.
//!
//! A [`History`] follows one group in one partition. [`total`] and [`skew`] sum partitions up.

mod history;
mod loss;
mod skew;
#[cfg(test)]
mod tests;
mod trend;

use std::time::Duration;

use klamm_wire::messages::describe_lag::Lag;

pub use history::History;
pub use skew::{Skew, skew};

/// The window's length, in sampling intervals.
pub const WINDOW_SAMPLES: u32 = 30;

/// One group and one partition at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// Monotonic time.
    pub at: Duration,
    pub commit: Option<CommitSample>,
    pub group_has_members: bool,
    /// A member owns the partition, or a rebalance is deciding which.
    pub is_assigned: bool,
    pub log: LogSample,
}

#[derive(Clone, Copy, Debug)]
pub struct CommitSample {
    pub offset: i64,
    /// Since it was last committed, changed or not.
    pub age: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LogSample {
    pub start: i64,
    /// The high watermark.
    pub end: i64,
    pub size_bytes: u64,
    /// Of the first unread record, by its timestamp. `None` if that is absent or in the future.
    pub record_age: Option<Duration>,
    /// Until retention by time may delete that record.
    pub expires_in: Option<Duration>,
    /// How much more can be written before retention by size may delete it.
    pub headroom_bytes: Option<u64>,
}

impl Sample {
    /// A client may commit any offset, even one past the end.
    fn committed(&self) -> Option<i64> {
        self.commit.map(|commit| commit.offset.min(self.log.end))
    }

    /// The offset of the first record that is there to be read.
    fn position(&self) -> i64 {
        self.committed().map_or(self.log.start, |offset| offset.max(self.log.start))
    }

    fn unread(&self) -> u64 {
        distance(self.position(), self.log.end)
    }

    fn lost(&self) -> u64 {
        self.committed().map_or(0, |offset| distance(offset, self.log.start))
    }
}

/// Where a log ended at some time.
#[derive(Clone, Copy, Debug)]
struct Mark {
    at: Duration,
    end: i64,
}

fn distance(from: i64, to: i64) -> u64 {
    u64::try_from(to.saturating_sub(from)).unwrap_or(0)
}

/// The sum of the records, and the worst of everything else.
pub fn total(parts: impl IntoIterator<Item = Lag>) -> Lag {
    let mut sum = Lag { age: None, ..Lag::CAUGHT_UP };
    for part in parts {
        sum.records = sum.records.saturating_add(part.records);
        sum.lost_records = sum.lost_records.saturating_add(part.lost_records);
        sum.unknown_partitions = sum.unknown_partitions.saturating_add(part.unknown_partitions);
        sum.verdict = sum.verdict.max(part.verdict);
        sum.time_to_loss = sum.time_to_loss.into_iter().chain(part.time_to_loss).min();
        // The zero of a part that is caught up must not stand in for an age that is not known.
        sum.age = sum.age.max(part.age.filter(|_| part.records > 0));
    }
    if sum.total() == Some(0) {
        sum.age = Some(Duration::ZERO);
    }
    sum
}
