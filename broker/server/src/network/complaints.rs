//! Keeps what peers do wrong from filling the log.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::info;

const PERIOD: Duration = Duration::from_secs(10);

pub(crate) struct Complaints {
    per_period: usize,
    /// When the period began, and how many have been made in it.
    made: Mutex<(Instant, usize)>,
}

impl Complaints {
    pub fn new(per_period: usize) -> Self {
        Self { per_period, made: Mutex::new((Instant::now(), 0)) }
    }

    /// Counts one, and says whether to log it.
    pub fn has_room(&self) -> bool {
        let mut made = self.made.lock();
        if made.0.elapsed() >= PERIOD {
            if made.1 > self.per_period {
                info!(
                    "{} more refusals or failed connections were not logged",
                    made.1 - self.per_period
                );
            }
            *made = (Instant::now(), 0);
        }
        made.1 += 1;
        made.1 <= self.per_period
    }
}
