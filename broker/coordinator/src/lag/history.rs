//! One group's past in one partition, and the verdict that follows from it.

use std::collections::VecDeque;
use std::time::Duration;

use klamm_wire::messages::describe_lag::{Lag, Verdict};

use super::loss::WriteRate;
use super::trend::Trend;
use super::{Mark, Sample};

/// How many waits for a commit tell the group's rhythm.
const WAITS_KEPT: usize = 5;

/// Its size is bounded, given at most one sample for each sampling interval.
#[derive(Clone, Debug)]
pub struct History {
    window: Duration,
    last: Sample,
    /// `Some` while records wait and the commit stands still.
    wait: Option<Wait>,
    /// How long records waited for each of the last few commits.
    past_waits: VecDeque<Duration>,
    rewind: Option<Rewind>,
    /// When retention last overtook a commit that moves. Lag stops growing then, so no trend shows.
    lost_at: Option<Duration>,
    /// Only a group that has had members is known to be gone when it has none.
    reads_through_members: bool,
    /// The latest end that the group has reached. All that is unread was written after it.
    reached: Option<Mark>,
    trend: Trend,
    write_rate: WriteRate,
}

#[derive(Clone, Copy, Debug)]
struct Wait {
    seen_since: Duration,
    /// How long it had lasted when watching began.
    earlier: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Rewind {
    at: Duration,
    from: i64,
}

impl History {
    pub fn new(first: Sample, window: Duration) -> Self {
        // Either age alone proves nothing: the topic may have been idle, or its timestamps old.
        let earlier = first.commit.zip(first.log.record_age).map(|(it, age)| it.age.min(age));
        let wait = Wait { seen_since: first.at, earlier: earlier.unwrap_or_default() };
        let mark = Mark { at: first.at, end: first.log.end };
        Self {
            window,
            last: first,
            wait: (first.commit.is_some() && has_work(&first)).then_some(wait),
            past_waits: VecDeque::new(),
            rewind: None,
            lost_at: None,
            reads_through_members: first.group_has_members,
            reached: (first.unread() == 0).then_some(mark),
            trend: Trend::new(&first),
            write_rate: WriteRate::new(mark),
        }
    }

    pub fn observe(&mut self, sample: Sample) {
        let last = std::mem::replace(&mut self.last, sample);
        let offset = |sample: &Sample| sample.commit.map(|commit| commit.offset);
        let has_moved = offset(&sample) != offset(&last);
        self.reads_through_members = sample.group_has_members
            || last.group_has_members
            || (self.reads_through_members && !has_moved);
        self.note_wait(&last, has_moved);
        if has_moved && last.lost().max(sample.lost()) > 0 {
            self.lost_at = Some(sample.at);
        }

        let marks = [&last, &sample].map(|it| Mark { at: it.at, end: it.log.end });
        let known = self.reached.into_iter().chain(self.trend.marks()).chain(marks);
        self.reached = known.filter(|it| it.end <= sample.position()).max_by_key(|it| it.at);
        self.write_rate.observe(marks[1], self.window);

        match (last.committed(), sample.committed()) {
            (Some(from), Some(to)) if has_moved && to < from => {
                let from = self.rewind.map_or(from, |earlier| earlier.from.max(from));
                self.rewind = Some(Rewind { at: sample.at, from });
                self.trend = Trend::new(&sample);
            }
            (Some(_), None) => *self = Self::new(sample, self.window),
            _ if sample.unread() == 0 => self.trend = Trend::new(&sample),
            _ if has_moved => self.trend.advance(&last, &sample, self.window),
            _ => {}
        }
        self.rewind.take_if(|it| {
            sample.position() >= it.from || sample.at.saturating_sub(it.at) >= self.window
        });
    }

    fn note_wait(&mut self, last: &Sample, has_moved: bool) {
        let sample = self.last;
        if has_moved {
            if self.past_waits.len() == WAITS_KEPT {
                self.past_waits.pop_front();
            }
            self.past_waits.push_back(self.waited());
        }
        if has_moved || !has_work(&sample) {
            self.wait = None;
        }
        // With no commit, the consumer may have begun at the end and have had nothing to commit.
        let is_owed = sample.commit.is_some() || sample.log.end > last.log.end;
        if is_owed && has_work(&sample) {
            self.wait.get_or_insert(Wait { seen_since: sample.at, earlier: Duration::ZERO });
        }
    }

    fn waited(&self) -> Duration {
        let waited = |it: Wait| it.earlier.saturating_add(self.since(it.seen_since));
        self.wait.map_or(Duration::ZERO, waited)
    }

    fn since(&self, earlier: Duration) -> Duration {
        self.last.at.saturating_sub(earlier)
    }

    /// The lag at the latest sample.
    pub fn lag(&self) -> Lag {
        let sample = &self.last;
        Lag {
            records: sample.unread(),
            age: self.age(),
            lost_records: sample.lost(),
            time_to_loss: self.write_rate.time_to_loss(sample),
            verdict: self.verdict(),
            unknown_partitions: 0,
        }
    }

    fn verdict(&self) -> Verdict {
        let (sample, patience) = (&self.last, self.patience());
        if !has_work(sample) {
            return Verdict::Ok;
        }
        if !sample.group_has_members && (self.reads_through_members || sample.commit.is_none()) {
            return Verdict::Stopped;
        }
        if self.rewind.is_some() {
            return Verdict::Rewound;
        }
        if self.waited() < patience {
            let is_losing = self.lost_at.is_some_and(|at| self.since(at) < self.window);
            return if is_losing {
                Verdict::FallingBehind
            } else {
                self.trend.verdict(self.window)
            };
        }
        let still_commits = sample.commit.is_some_and(|commit| commit.age < self.window);
        if sample.is_assigned || still_commits { Verdict::Stalled } else { Verdict::Stopped }
    }

    /// The window, or more for a group that commits rarely. One long wait is an outage, and only
    /// several are a rhythm.
    fn patience(&self) -> Duration {
        let mut waits = Vec::from(self.past_waits.clone());
        waits.sort_unstable();
        let usual = if waits.len() < 2 { Duration::ZERO } else { waits[(waits.len() - 1) / 2] };
        self.window.max(usual.saturating_mul(2))
    }

    /// Producers choose timestamps, so they are kept within what the samples prove.
    fn age(&self) -> Option<Duration> {
        let (sample, position) = (&self.last, self.last.position());
        if sample.unread() == 0 {
            return Some(Duration::ZERO);
        }
        let seen_in_log = self.trend.marks().find(|it| it.end > position).map(|it| it.at);
        // While retention moves the position, the record that waited is not the one that is left.
        let seen_waiting = self.wait.filter(|_| sample.committed() == Some(position));
        let first_seen = seen_in_log.into_iter().chain(seen_waiting.map(|it| it.seen_since)).min();
        let at_least = first_seen.map_or(Duration::ZERO, |at| self.since(at));
        let at_most = self.reached.map(|mark| self.since(mark.at));
        match sample.log.record_age {
            Some(claimed) => Some(claimed.min(at_most.unwrap_or(claimed)).max(at_least)),
            None => (at_most.is_some() || !at_least.is_zero()).then_some(at_least),
        }
    }
}

/// A live consumer skips what is lost, but need not commit until it has read something.
fn has_work(sample: &Sample) -> bool {
    sample.unread() > 0 || (sample.lost() > 0 && !sample.is_assigned)
}
