//! Counts records and their latencies, in constant memory.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hdrhistogram::Histogram;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::reports;
use crate::output::note;

const MAX_LATENCY_MICROS: u64 = 7 * 86_400 * 1_000_000;
const SIGNIFICANT_DIGITS: u8 = 3;

/// What was measured over some time.
pub struct Reading {
    pub elapsed: Duration,
    pub records: u64,
    pub bytes: u64,
    pub latency_micros: Histogram<u64>,
}

struct Tally {
    since: Instant,
    records: u64,
    bytes: u64,
    latency_micros: Histogram<u64>,
}

impl Tally {
    fn new() -> Result<Self> {
        let latency_micros = Histogram::new_with_max(MAX_LATENCY_MICROS, SIGNIFICANT_DIGITS)
            .context("cannot make a histogram")?;
        Ok(Self { since: Instant::now(), records: 0, bytes: 0, latency_micros })
    }

    /// Reads it, and starts again.
    fn take(&mut self) -> Reading {
        let now = Instant::now();
        let Self { since, records, bytes, .. } = *self;
        let latency_micros = self.latency_micros.clone();
        self.latency_micros.reset();
        (self.since, self.records, self.bytes) = (now, 0, 0);
        Reading { elapsed: now - since, records, bytes, latency_micros }
    }
}

struct Tallies {
    run: Tally,
    interval: Tally,
}

#[derive(Clone)]
pub struct Meter(Arc<Mutex<Tallies>>);

impl Meter {
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Tallies { run: Tally::new()?, interval: Tally::new()? }))))
    }

    pub fn count(&self, records: u64, bytes: u64) {
        self.update(|tally| {
            tally.records += records;
            tally.bytes += bytes;
        });
    }

    pub fn count_timed(&self, bytes: usize, latency: Duration) {
        let micros = u64::try_from(latency.as_micros()).unwrap_or(u64::MAX);
        self.update(|tally| {
            tally.records += 1;
            tally.bytes += bytes as u64;
            tally.latency_micros.saturating_record(micros);
        });
    }

    /// Times `work`, and prints what each interval brought while it runs.
    pub async fn measure<T>(
        &self,
        report_interval: Duration,
        work: impl Future<Output = T>,
    ) -> (T, Reading) {
        let start = Instant::now();
        self.update(|tally| tally.since = start);
        let mut work = pin!(work);
        loop {
            tokio::select! {
                outcome = &mut work => return (outcome, self.0.lock().run.take()),
                () = sleep(report_interval) => {
                    let reading = self.0.lock().interval.take();
                    note(&reports::progress(start.elapsed(), &reading));
                }
            }
        }
    }

    fn update(&self, change: impl Fn(&mut Tally)) {
        let mut tallies = self.0.lock();
        change(&mut tallies.run);
        change(&mut tallies.interval);
    }
}
