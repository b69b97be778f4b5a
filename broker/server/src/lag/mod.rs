//! How far each group is behind.
//!
//! A coordinator takes a [`Survey`] of its groups at intervals, each building on the last. A
//! request takes one more, which is not kept: its figures are fresh, and asking changes no verdict.

mod describe;
mod gauges;
mod leaders;
mod measure;
mod summary;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::settings::{Layers, lag};
use parking_lot::Mutex;
use tokio::time::{MissedTickBehavior, interval};

pub(crate) use self::describe::describe;
pub(crate) use self::gauges::Gauges;
use self::leaders::Leaders;
pub(crate) use self::measure::measure_partitions;
use self::survey::Survey;
use crate::broker::Broker;
use crate::groups;

/// The most pairs of a group and a partition in one survey. The rest count as unknown.
const MAX_SURVEYED: usize = 100_000;

#[derive(Default)]
pub(crate) struct Lag {
    latest: Mutex<Arc<Survey>>,
    leaders: Leaders,
}

impl Lag {
    fn latest(&self) -> Arc<Survey> {
        self.latest.lock().clone()
    }
}

fn sample_interval(broker: &Broker) -> Duration {
    let millis = Layers::of_file(&broker.config.file).integer(&lag::SAMPLE_INTERVAL_MS);
    Duration::from_millis(millis.map_or(0, i64::unsigned_abs).max(1))
}

pub(crate) async fn run(broker: Arc<Broker>) {
    let mut ticks = interval(sample_interval(&broker));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let previous = broker.lag.latest();
        let groups = groups::positions(&broker, None, MAX_SURVEYED).unwrap_or_default();
        let survey = Arc::new(Survey::take(&broker, &previous, groups).await);
        *broker.lag.latest.lock() = survey;
        broker.lag.leaders.hang_up_on_unused(&broker);
    }
}
