//! When records are due under a rate limit.

use std::num::NonZeroU32;
use std::str::FromStr;
use std::thread;
use std::time::Duration;

use tokio::task::{block_in_place, yield_now};
use tokio::time::{Instant, sleep};

/// How late Tokio's timers may fire, which would pass for the cluster's latency.
const TIMER_SLACK: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    Unlimited,
    PerSecond(NonZeroU32),
}

impl Rate {
    /// How long after the start the record after `sent` others is due. The schedule never slips,
    /// so a stall counts against every record that it holds up.
    pub fn due_after(self, sent: u64) -> Option<Duration> {
        match self {
            Self::Unlimited => None,
            Self::PerSecond(rate) => Some(Duration::from_secs(sent.saturating_add(1)) / rate.get()),
        }
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "unlimited" | "-1" => Ok(Self::Unlimited),
            _ => text
                .parse()
                .map(Self::PerSecond)
                .map_err(|_| "write records a second as a whole number above 0, or unlimited"),
        }
    }
}

pub async fn wait_until(due: Instant) {
    let remaining = || due.saturating_duration_since(Instant::now());
    if remaining().is_zero() {
        return;
    }
    match remaining().checked_sub(TIMER_SLACK) {
        Some(coarse) => sleep(coarse).await,
        // Signals and progress are attended to only while this task is not blocked.
        None => yield_now().await,
    }
    block_in_place(|| thread::sleep(remaining()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schedule_does_not_drift() {
        let rate: Rate = "3".parse().unwrap();
        assert_eq!(rate.due_after(0), Some(Duration::from_nanos(333_333_333)));
        assert_eq!(rate.due_after(2_999_999_999), Some(Duration::from_secs(1_000_000_000)));
        assert_eq!("-1".parse::<Rate>().unwrap().due_after(0), None);
    }
}
