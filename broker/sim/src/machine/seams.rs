//! A broker's threads and its time of day.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use klamm_server::env::{Executor, Lane, WallClock};
use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::time::sleep;

use crate::clock::{self, ms};

/// The share of slow disk work that is very slow.
const HICCUPS: f64 = 0.02;

pub struct WorldClock;

impl WallClock for WorldClock {
    fn unix_ms(&self) -> i64 {
        clock::unix_ms()
    }
}

/// Runs everything on the process's one thread. Disk work waits, and then runs in one piece.
pub struct Tasks {
    pub random: Mutex<StdRng>,
    pub slow_share: f64,
    pub delay: Arc<Mutex<Duration>>,
}

impl Executor for Tasks {
    fn spawn(&self, _: Lane, task: BoxFuture<'static, ()>) {
        tokio::spawn(task);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        let (mut random, mut wait) = (self.random.lock(), *self.delay.lock());
        if random.random_bool(self.slow_share) {
            let longest = if random.random_bool(HICCUPS) { 150 } else { 8 };
            wait += ms(random.random_range(1..=longest));
        }
        tokio::spawn(async move {
            if !wait.is_zero() {
                sleep(wait).await;
            }
            work();
        });
    }
}
