//! Follows the moves on standard error: with a bar on a terminal, and otherwise line by line.

use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use klamm_client::Admin;
use klamm_wire::messages::rebalance::DescribeRebalanceResponse;
use tokio::time::{Instant, sleep};

use super::reports;
use crate::advice::Advised;
use crate::output::note;
use crate::process::StopSignals;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const LINE_INTERVAL: Duration = Duration::from_secs(5);

/// Returns once nothing is left to move and no draining broker votes.
pub async fn follow(admin: &Admin, planned_bytes: u64) -> Result<()> {
    let mut signals = StopSignals::listen()?;
    let mut display = Display::new(planned_bytes)?;
    let outcome = signals.interrupt(watch(admin, &mut display)).await;
    display.bar.finish_and_clear();
    outcome.unwrap_or_else(|| {
        let problem = "stopped waiting; the moves go on in the cluster".to_owned();
        let hint = "`klamm reassign status --wait` follows them, and `klamm reassign cancel` takes \
                    them back";
        Err(Advised { problem, hint }.into())
    })
}

async fn watch(admin: &Admin, display: &mut Display) -> Result<()> {
    loop {
        match admin.describe_rebalance().await {
            Ok(state) if reports::is_idle(&state) && reports::warnings(&state).is_empty() => {
                return Ok(());
            }
            Ok(state) => display.show(&state),
            // The moves outlast an outage, and so does the wait for them.
            Err(error) if error.is_retriable() => display.warn(vec![error.to_string()]),
            Err(error) => return Err(error.into()),
        }
        sleep(POLL_INTERVAL).await;
    }
}

struct Display {
    bar: ProgressBar,
    /// The most that has been left to copy.
    total_bytes: u64,
    next_line_at: Instant,
    warnings: Vec<String>,
    next_warning_at: Instant,
}

impl Display {
    fn new(total_bytes: u64) -> Result<Self> {
        let style = ProgressStyle::with_template("[{bar:16}] {percent:>3}% {wide_msg}")?;
        Ok(Self {
            bar: ProgressBar::new(total_bytes.max(1)).with_style(style.progress_chars("=> ")),
            total_bytes,
            next_line_at: Instant::now() + LINE_INTERVAL,
            warnings: Vec::new(),
            next_warning_at: Instant::now() + LINE_INTERVAL,
        })
    }

    fn show(&mut self, state: &DescribeRebalanceResponse) {
        if let Ok(left) = u64::try_from(state.bytes_left) {
            self.total_bytes = self.total_bytes.max(left);
            self.bar.set_length(self.total_bytes.max(1));
            self.bar.set_position(self.total_bytes - left);
        }
        let line = reports::progress(state);
        if self.bar.is_hidden() && Instant::now() >= self.next_line_at {
            note(&line);
            self.next_line_at = Instant::now() + LINE_INTERVAL;
        }
        self.bar.set_message(line);
        self.warn(reports::warnings(state));
    }

    /// Says each once, and not more often than lines come.
    fn warn(&mut self, warnings: Vec<String>) {
        if Instant::now() < self.next_warning_at {
            return;
        }
        for warning in warnings.iter().filter(|it| !self.warnings.contains(it)) {
            self.bar.suspend(|| note(&format!("warning: {warning}")));
            self.next_warning_at = Instant::now() + LINE_INTERVAL;
        }
        self.warnings = warnings;
    }
}
