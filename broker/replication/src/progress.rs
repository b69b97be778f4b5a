//! What a leader knows of one follower.

use std::time::Duration;

use klamm_wire::BrokerEpoch;

#[derive(Clone, Debug)]
pub(crate) struct Progress {
    /// The end of the follower's log, once it has fetched under this leader.
    pub end: Option<i64>,
    /// The start of its log, as far as it would outlast a crash.
    pub start: i64,
    /// How far it has compacted its log, likewise.
    pub clean_offset: i64,
    pub broker_epoch: BrokerEpoch,
    /// The last time at which the follower is known to have had all that the leader had.
    pub caught_up_at: Duration,
    /// The last time at which it took records, or had none to take.
    pub progressed_at: Duration,
    pub fetched_at: Duration,
    leader_end_at_fetch: i64,
    /// Its last fetch showed that it has all that was committed at the fetch before.
    pub keeps_up: bool,
    /// Its fetches in a row that kept up, and yet fell short of the high watermark.
    pub near_misses: u32,
    committed_at_fetch: Option<i64>,
}

impl Progress {
    pub fn new(now: Duration) -> Self {
        Self {
            end: None,
            start: 0,
            clean_offset: 0,
            broker_epoch: BrokerEpoch::NONE,
            caught_up_at: now,
            progressed_at: now,
            fetched_at: now,
            leader_end_at_fetch: i64::MAX,
            keeps_up: false,
            near_misses: 0,
            committed_at_fetch: None,
        }
    }

    pub fn record_fetch(&mut self, offset: i64, leader_end: i64, now: Duration) {
        if offset >= leader_end {
            self.mark_level(now);
        } else if offset >= self.leader_end_at_fetch {
            // Under steady writes a healthy follower is always one fetch behind.
            self.caught_up_at = self.caught_up_at.max(self.fetched_at);
        }
        if self.end.is_none_or(|end| offset > end) {
            self.progressed_at = now;
        }
        self.end = Some(offset);
        self.fetched_at = now;
        self.leader_end_at_fetch = leader_end;
    }

    pub fn compare_with_committed(&mut self, high_watermark: i64) {
        let before = self.committed_at_fetch.replace(high_watermark);
        self.keeps_up = self.has_reached(before.unwrap_or(high_watermark));
    }

    pub fn mark_level(&mut self, now: Duration) {
        self.caught_up_at = now;
        self.progressed_at = now;
    }

    pub fn has_reached(&self, offset: i64) -> bool {
        self.end.is_some_and(|end| end >= offset)
    }
}
