//! Trying again, with growing pauses and a deadline.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use crate::{Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Pauses that double while something keeps failing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Backoff {
    last: Duration,
}

impl Backoff {
    pub fn next_pause(&mut self) -> Duration {
        self.last = (self.last * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.last
    }

    pub fn reset(&mut self) {
        self.last = Duration::ZERO;
    }
}

/// Reports trouble that is retried without end: quietly at first, since a failover is routine, and
/// then with a warning now and again.
#[derive(Debug, Default)]
pub(crate) struct Trouble {
    /// When the latest failure was, and when a warning is next due.
    ongoing: Option<(Instant, Instant)>,
}

impl Trouble {
    const PATIENCE: Duration = Duration::from_secs(10);
    const REMINDER: Duration = Duration::from_secs(30);

    pub fn report(&mut self, error: &Error) {
        let now = Instant::now();
        let ongoing = self.ongoing.filter(|(latest, _)| now - *latest < Self::REMINDER);
        let mut warn_at = ongoing.map_or(now + Self::PATIENCE, |(_, warn_at)| warn_at);
        if now >= warn_at {
            tracing::warn!("still trying: {error}");
            warn_at = now + Self::REMINDER;
        } else {
            tracing::debug!("trying again: {error}");
        }
        self.ongoing = Some((now, warn_at));
    }
}

/// The moment that is `duration` from now. A duration too long to add is as good as never.
pub(crate) fn after(duration: Duration) -> Instant {
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    Instant::now() + duration.min(CENTURY)
}

/// Runs `attempt` until it succeeds, fails for good, or `deadline` has passed. Each attempt is
/// told when it must be over, so that it can say who kept it waiting.
pub(crate) async fn retry<T, F>(
    deadline: Duration,
    mut attempt: impl FnMut(Instant) -> F,
) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let end = after(deadline);
    let mut backoff = Backoff::default();
    let mut previous = None;
    loop {
        let started = Instant::now();
        let error = match attempt(end).await {
            Err(error) if error.is_retriable() => error,
            outcome => return outcome,
        };
        tracing::debug!(%error, "an attempt failed");
        let now = Instant::now();
        let resume = now + backoff.next_pause();
        if resume >= end {
            // An attempt that had almost no time says less than the one before it.
            let was_cut_short = now >= end && now - started < LONGEST_PAUSE;
            let last = previous.filter(|_| was_cut_short).unwrap_or(error);
            return Err(Error::DeadlineExceeded { deadline, last: Box::new(last) });
        }
        previous = Some(error);
        sleep_until(resume).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEADLINE: Duration = Duration::from_secs(5);

    #[test]
    fn pauses_double_up_to_a_second() {
        let mut backoff = Backoff::default();
        let pauses: Vec<_> = (0..8).map(|_| backoff.next_pause().as_millis()).collect();
        assert_eq!(pauses, [25, 50, 100, 200, 400, 800, 1000, 1000]);
        backoff.reset();
        assert_eq!(backoff.next_pause(), FIRST_PAUSE);
    }

    #[tokio::test(start_paused = true)]
    async fn an_error_that_will_not_pass_is_not_retried() {
        let mut attempts = 0;
        let outcome: Result<()> = retry(DEADLINE, |_| {
            attempts += 1;
            async { Err(Error::Invalid("no".into())) }
        })
        .await;
        assert!(matches!(outcome, Err(Error::Invalid(_))));
        assert_eq!(attempts, 1);
    }

    #[tokio::test(start_paused = true)]
    async fn the_deadline_reports_the_real_cause_and_not_the_last_hurried_attempt() {
        let outcome: Result<()> = retry(DEADLINE, |end| async move {
            if end - Instant::now() < LONGEST_PAUSE {
                sleep_until(end).await;
                return Err(Error::Unavailable("hurried".into()));
            }
            Err(Error::Unavailable("no leader".into()))
        })
        .await;
        assert_eq!(outcome.unwrap_err().to_string(), "gave up after 5s: no leader");
    }
}
