//! Producers that write records of 1 KiB at a steady rate with `acks=all`, and time each one.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
use klamm_client::{Producer, ProducerConfig, ProducerRecord};
use klamm_local_tests::Cluster;
use tokio::task::JoinSet;
use tokio::time::sleep_until;

use crate::traffic::TOPIC;

pub const HEADINGS: &str =
    "| Writes | Count | p50, ms | p99, ms | Slowest, ms |\n| --- | --- | --- | --- | --- |";
const PRODUCERS: u8 = 8;
static RECORD: [u8; 1024] = [b'x'; 1024];

pub struct Write {
    due: Instant,
    /// From when it was due, so that waiting behind a slow write counts too.
    took: Duration,
}

pub struct Writers {
    /// Writes that were due before it are still made, however late.
    end: Arc<OnceLock<Instant>>,
    tasks: JoinSet<Result<Vec<Write>>>,
}

impl Writers {
    pub async fn start(cluster: &Cluster, partitions: i32, per_second: u32) -> Result<Self> {
        let (end, mut tasks) = (Arc::<OnceLock<Instant>>::default(), JoinSet::new());
        let (began, interval) = (Instant::now(), Duration::from_secs(1) / per_second);
        for number in 0..PRODUCERS {
            let config = ProducerConfig::new(TOPIC);
            let mut producer = Producer::open(cluster.client_config(), config).await?;
            let own = (i32::from(number)..partitions).step_by(PRODUCERS.into());
            let end = end.clone();
            tasks.spawn(async move {
                let (mut writes, mut due) = (Vec::new(), began + interval * number.into());
                for partition in own.cycle().map(Some) {
                    if end.get().is_some_and(|end| due > *end) {
                        break;
                    }
                    sleep_until(due.into()).await;
                    let value = Some(RECORD.as_slice().into());
                    producer
                        .send(ProducerRecord { partition, value, ..Default::default() })
                        .await?;
                    producer.flush().await?;
                    writes.push(Write { due, took: due.elapsed() });
                    due += interval * PRODUCERS.into();
                }
                Ok(writes)
            });
        }
        Ok(Self { end, tasks })
    }

    /// Fails if any write has.
    pub async fn finish(self) -> Result<Vec<Write>> {
        self.end.get_or_init(Instant::now);
        let writes = self.tasks.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(writes.into_iter().flatten().collect())
    }
}

/// A row under [`HEADINGS`], of the writes that were due in `period`.
pub fn report(name: &str, writes: &[Write], period: Range<Instant>) {
    let mut times: Vec<_> =
        writes.iter().filter(|it| period.contains(&it.due)).map(|it| it.took).collect();
    times.sort_unstable();
    let [p50, p99, slowest] = [50, 99, 100].map(|percent| {
        let rank = (times.len() * percent).div_ceil(100).saturating_sub(1);
        times.get(rank).map_or(f64::NAN, |time| time.as_secs_f64() * 1000.0)
    });
    println!("| {name} | {} | {p50:.1} | {p99:.1} | {slowest:.1} |", times.len());
}
