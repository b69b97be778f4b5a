//! How long unread records have left.

use std::time::Duration;

use super::{Mark, Sample, distance};

/// The growth of a log over the last one to two windows. It is kept in offsets, which unlike
/// bytes carry over from one leader to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct WriteRate {
    older: Mark,
    newer: Mark,
}

impl WriteRate {
    pub fn new(mark: Mark) -> Self {
        Self { older: mark, newer: mark }
    }

    pub fn observe(&mut self, mark: Mark, window: Duration) {
        if mark.at.saturating_sub(self.newer.at) >= window {
            *self = Self { older: self.newer, newer: mark };
        }
    }

    /// If the group read no further, and writes went on as they have.
    pub fn time_to_loss(&self, sample: &Sample) -> Option<Duration> {
        match (sample.unread(), sample.lost()) {
            (0, _) => None,
            (_, 0) => sample.log.expires_in.into_iter().chain(self.time_to_fill(sample)).min(),
            _ => Some(Duration::ZERO),
        }
    }

    fn time_to_fill(&self, sample: &Sample) -> Option<Duration> {
        let log = &sample.log;
        let headroom = log.headroom_bytes?;
        if headroom == 0 {
            return Some(Duration::ZERO);
        }
        let record_bytes = log.size_bytes as f64 / distance(log.start, log.end) as f64;
        let written_bytes = distance(self.older.end, log.end) as f64 * record_bytes;
        let elapsed = sample.at.saturating_sub(self.older.at).as_secs_f64();
        // With nothing written this is infinite or no number, and so no duration.
        Duration::try_from_secs_f64(headroom as f64 * elapsed / written_bytes).ok()
    }
}
