//! The time of the simulated world. A thread runs one world at a time.

use std::cell::Cell;
use std::time::Duration;

/// Processes run one after the other for this long, and then the network delivers.
pub const TICK: Duration = Duration::from_millis(5);
const START_UNIX_MS: i64 = 1_800_000_000_000;

thread_local! {
    static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn now() -> Duration {
    NOW.get()
}

pub fn unix_ms() -> i64 {
    START_UNIX_MS.saturating_add(now().as_millis().try_into().unwrap_or(i64::MAX))
}

pub fn tick() {
    NOW.set(now() + TICK);
}
