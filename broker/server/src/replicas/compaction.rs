//! Compacts the logs that are due, one at a time.

use std::sync::Arc;
use std::time::Duration;

use klamm_log::{Compaction, LogError, Progress};
use tokio::time::sleep;
use tracing::{debug, warn};

use super::Partition;
use crate::broker::Broker;

const SHORTEST_REST: Duration = Duration::from_millis(50);

#[derive(Debug, thiserror::Error)]
enum Interruption {
    #[error("the disk has no room for a copy of a segment")]
    DiskFull,
    #[error(transparent)]
    Log(#[from] LogError),
}

pub(super) async fn run(broker: Arc<Broker>) {
    let rest = broker.config.logs.compaction_rest.max(SHORTEST_REST);
    loop {
        let mut has_compacted = false;
        let compacted = broker.replicas.compacted.lock().clone();
        for partition in compacted.into_iter().filter_map(|id| broker.replicas.get(id)) {
            has_compacted |= partition.compact().await;
        }
        sleep(if has_compacted { SHORTEST_REST } else { rest }).await;
    }
}

impl Partition {
    /// Returns whether a compaction was due and has run to its end.
    pub(super) async fn compact(self: &Arc<Self>) -> bool {
        let Some(mut job) = self.plan_compaction() else { return false };
        loop {
            let progress;
            (job, progress) = self.advance(job).await;
            match progress {
                Ok(Progress::Done) => break debug!("compacted {}", self.name),
                Ok(_) => {}
                Err(interruption) => {
                    self.report(&interruption);
                    self.host.env.blocking(move || job.abandon()).await;
                    return false;
                }
            }
        }
        true
    }

    fn plan_compaction(&self) -> Option<Compaction> {
        let (memory, now_ms) =
            (self.host.config.logs.compaction_memory_bytes, self.host.env.unix_ms());
        // A truncation may hold the lock for long, and the next round is soon enough.
        let mut state = self.state.try_lock().filter(|state| state.is_in_service())?;
        let stable_offset = state.stable_offset;
        state.log.plan_compaction(stable_offset, memory, now_ms)
    }

    async fn advance(
        self: &Arc<Self>,
        mut job: Compaction,
    ) -> (Compaction, Result<Progress, Interruption>) {
        let stepping = self.host.env.blocking(move || {
            let progress = job.step();
            (job, progress)
        });
        match stepping.await {
            (job, Ok(Progress::SegmentFinished)) => self.adopt(job).await,
            (job, Ok(Progress::Working { written_bytes }))
                if !self.host.reserve.take_for_compaction(written_bytes) =>
            {
                (job, Err(Interruption::DiskFull))
            }
            (job, progress) => (job, progress.map_err(Interruption::Log)),
        }
    }

    async fn adopt(
        self: &Arc<Self>,
        mut job: Compaction,
    ) -> (Compaction, Result<Progress, Interruption>) {
        let (turn, partition) = (self.disk_turn.clone().lock_owned().await, self.clone());
        let adopting = self.host.env.blocking(move || {
            let _turn = turn;
            let adopted =
                partition.update(|state| match state.is_in_service() && state.settings.compact {
                    true => state.log.adopt_compacted(&mut job),
                    false => Err(LogError::Raced),
                });
            (job, adopted)
        });
        let (job, adopted) = adopting.await;
        if adopted.is_ok() {
            self.checkpoint().await;
        }
        (job, adopted.map(|()| Progress::SegmentFinished).map_err(Interruption::Log))
    }

    fn report(self: &Arc<Self>, interruption: &Interruption) {
        self.update(|state| match interruption {
            _ if !state.is_in_service() => {}
            Interruption::Log(LogError::Raced) => {}
            // A draft that cannot be written says nothing of the log itself.
            Interruption::Log(error)
                if state.log.is_poisoned()
                    || error.is_failed_read()
                    || matches!(error, LogError::Damaged { .. }) =>
            {
                warn!("cannot compact {}: {error}", self.name);
                self.check_storage(state, error);
            }
            _ => warn!("cannot compact {}: {interruption}", self.name),
        });
    }
}
