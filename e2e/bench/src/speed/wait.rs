//! Waiting that is timed, and so looks more often than a test's.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use klamm_wire::ErrorCode;
use tokio::time::{sleep, timeout};

/// How long anything may take before the run fails.
pub const LIMIT: Duration = Duration::from_secs(300);
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);

/// Repeats `attempt` until it succeeds. The pause is a hundredth of the time so far, which bounds
/// both the error of a timing and the load on the brokers.
pub async fn until<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        let gave_up = || format!("gave up waiting for {what}");
        match timeout(LIMIT, attempt()).await.with_context(gave_up)? {
            Err(_) if began.elapsed() < LIMIT => {
                sleep(SHORTEST_PAUSE.max(began.elapsed() / 100)).await;
            }
            outcome => return outcome.with_context(gave_up),
        }
    }
}

pub fn succeeded(code: ErrorCode) -> Result<()> {
    ensure!(code.is_ok(), "the broker answered {code}");
    Ok(())
}
