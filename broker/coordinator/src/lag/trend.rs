//! Whether a consumer that commits is keeping up.
//!
//! Lag rises between commits, however healthy the consumer, so only the lag at each commit counts.

use std::collections::VecDeque;
use std::time::Duration;

use klamm_wire::messages::describe_lag::Verdict;

use super::{Mark, Sample, WINDOW_SAMPLES, distance};

/// The window is judged in this many parts. A burst lifts one of them, and a deficit lifts each.
const PARTS: usize = 5;
/// For a group that commits rarely, the window stretches to hold this many commits.
const FEWEST_POINTS: usize = 2 * PARTS;
const MOST_POINTS: usize = WINDOW_SAMPLES as usize + 2;
/// A commit that covers what was there this many commits ago is as prompt as samples can tell.
const PROMPT_POINTS: usize = 2;

#[derive(Clone, Debug)]
pub(super) struct Trend {
    /// Oldest first, and none from before the consumer last kept up.
    points: VecDeque<Point>,
    has_kept_up: bool,
}

#[derive(Clone, Copy, Debug)]
struct Point {
    mark: Mark,
    lag: u64,
}

impl Trend {
    pub fn new(sample: &Sample) -> Self {
        let mark = Mark { at: sample.at, end: sample.log.end };
        let points = VecDeque::from([Point { mark, lag: sample.unread() }]);
        Self { points, has_kept_up: sample.unread() == 0 }
    }

    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        self.points.iter().map(|point| point.mark)
    }

    /// Notes a commit that came between two samples.
    pub fn advance(&mut self, before: &Sample, sample: &Sample, window: Duration) {
        let older = self.points.len().saturating_sub(PROMPT_POINTS);
        if self.points.get(older).is_some_and(|point| point.mark.end <= sample.position()) {
            self.has_kept_up = true;
            self.points.drain(..older);
        }
        let mark = Mark { at: sample.at, end: sample.log.end };
        self.points.push_back(Point { mark, lag: lag_at_commit(before, sample) });
        while self.points.len() > MOST_POINTS || self.is_full_from(1, window) {
            self.points.pop_front();
        }
    }

    fn is_full_from(&self, first: usize, window: Duration) -> bool {
        let ends = self.points.get(first).zip(self.points.back());
        let count = self.points.len().saturating_sub(first);
        let spans_window = ends.is_some_and(|(a, b)| b.mark.at.saturating_sub(a.mark.at) >= window);
        count >= MOST_POINTS || (count >= FEWEST_POINTS && spans_window)
    }

    pub fn verdict(&self, window: Duration) -> Verdict {
        let lags: Vec<u64> = self.points.iter().map(|point| point.lag).collect();
        if self.is_full_from(0, window) {
            return if keeps_growing(&lags) { Verdict::FallingBehind } else { Verdict::Ok };
        }
        // The first point is not at a commit, so it would make any second one look like a gain.
        let is_shrinking = matches!(lags[..], [_, first, .., last] if last < first);
        if self.has_kept_up || is_shrinking { Verdict::Ok } else { Verdict::Unknown }
    }
}

/// Leaves out what was written since the commit. Otherwise the slow drift between a consumer's
/// timer and ours would read as a trend.
fn lag_at_commit(before: &Sample, sample: &Sample) -> u64 {
    let interval = sample.at.saturating_sub(before.at).as_millis();
    let since_commit = sample.commit.map_or(0, |commit| commit.age.as_millis()).min(interval);
    let written = u128::from(distance(before.log.end, sample.log.end));
    let later = written.saturating_mul(since_commit).checked_div(interval).unwrap_or(0);
    sample.unread().saturating_sub(later.try_into().unwrap_or(u64::MAX))
}

/// Each part's lowest lag is above that of the part before, and the last is clear of the first.
fn keeps_growing(lags: &[u64]) -> bool {
    let part = |index: usize| &lags[index * lags.len() / PARTS..(index + 1) * lags.len() / PARTS];
    let floors: [_; PARTS] = std::array::from_fn(|index| part(index).iter().min());
    floors.is_sorted_by(|a, b| a < b) && floors[PARTS - 1] > part(0).iter().max()
}
