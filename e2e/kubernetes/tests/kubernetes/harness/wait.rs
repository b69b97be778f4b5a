//! Waiting for a condition.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{Instant, sleep};

/// Generous, since a loaded machine must not fail a test. Only a failure ever takes this long.
const PATIENCE: Duration = Duration::from_secs(240);
const INTERVAL: Duration = Duration::from_millis(500);

/// Repeats a check until it passes. If it never does, its last error says why.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match check().await {
            Ok(value) => {
                println!("after {:5.1} s: {what}", start.elapsed().as_secs_f64());
                return Ok(value);
            }
            Err(_) if start.elapsed() < PATIENCE => sleep(INTERVAL).await,
            error => return error.with_context(|| format!("gave up waiting until {what}")),
        }
    }
}
