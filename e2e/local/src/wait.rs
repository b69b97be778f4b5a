//! Waiting on conditions.

use std::fmt::{Debug, Display};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How long anything may take before it counts as stuck. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// What a probe returns: a value, or why there is none yet.
pub trait Outcome {
    type Value;

    fn settle(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn settle(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".to_owned())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn settle(self) -> Result<T, String> {
        self.ok_or_else(|| "none".to_owned())
    }
}

impl<T, E: Display> Outcome for Result<T, E> {
    type Value = T;

    fn settle(self) -> Result<T, String> {
        self.map_err(|error| error.to_string())
    }
}

/// Repeats `probe` until it gives `true`, `Some` or `Ok`.
pub async fn eventually<O: Outcome>(what: &str, mut probe: impl AsyncFnMut() -> O) -> O::Value {
    let deadline = Instant::now() + PATIENCE;
    let mut last = "no answer".to_owned();
    while Instant::now() < deadline
        && let Ok(outcome) = timeout_at(deadline, probe()).await
    {
        match outcome.settle() {
            Ok(value) => return value,
            Err(why) => last = why,
        }
        sleep(POLL_INTERVAL).await;
    }
    panic!("gave up waiting for {what}; last seen: {last}");
}

/// Repeats `probe` until it gives `expected`.
pub async fn eventually_eq<T: PartialEq + Debug>(
    what: &str,
    expected: T,
    mut probe: impl AsyncFnMut() -> T,
) {
    eventually(what, async || match probe().await {
        seen if seen == expected => Ok(()),
        seen => Err(format!("{seen:?}, not {expected:?}")),
    })
    .await;
}

/// Fails the test, rather than hang it, if `work` never ends.
pub async fn in_time<T>(what: &str, work: impl Future<Output = T>) -> T {
    timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}
