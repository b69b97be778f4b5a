//! How long each object waits after a failed pass.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
/// An object that has not failed again by then has been deleted.
const FORGET_AFTER: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Backoff {
    /// The last delay of each failing object, and when it failed.
    failing: BTreeMap<String, (Duration, Instant)>,
}

impl Backoff {
    pub fn failed(&mut self, object: &str, now: Instant) -> Duration {
        self.failing.retain(|_, (_, failed)| now.duration_since(*failed) < FORGET_AFTER);
        let last = self.failing.get(object).map_or(Duration::ZERO, |(delay, _)| *delay);
        let delay = (last * 2).clamp(FIRST_DELAY, LONGEST_DELAY);
        self.failing.insert(object.to_owned(), (delay, now));
        delay
    }

    pub fn succeeded(&mut self, object: &str) {
        self.failing.remove(object);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_failing_object_does_not_slow_another() {
        let (mut backoff, now) = (Backoff::default(), Instant::now());
        let delays: Vec<_> = (0..9).map(|_| backoff.failed("a", now).as_millis()).collect();
        assert_eq!(delays, [500, 1000, 2000, 4000, 8000, 16_000, 32_000, 60_000, 60_000]);
        assert_eq!(backoff.failed("b", now), FIRST_DELAY);
        backoff.succeeded("a");
        assert_eq!(backoff.failed("a", now), FIRST_DELAY);
    }

    #[test]
    fn deleted_objects_are_forgotten() {
        let (mut backoff, now) = (Backoff::default(), Instant::now());
        backoff.failed("deleted", now);
        backoff.failed("other", now + FORGET_AFTER);
        assert_eq!(Vec::from_iter(backoff.failing.keys()), ["other"]);
    }
}
