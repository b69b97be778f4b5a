//! The care of logs on disk: syncs, recovery points, retention and idle files.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use klamm_log::{CompactionConfig, Log, LogConfig, SyncJob};
use klamm_metadata::settings::TopicSettings;
use tokio::time::sleep;
use tracing::info;

use super::partition::State;
use super::{Partition, Replicas};
use crate::broker::Broker;

const CHECK_EVERY: Duration = Duration::from_millis(250);
const SYNCS_AT_SHUTDOWN: usize = 16;

pub(super) fn log_config(topic: &TopicSettings) -> LogConfig {
    let ms = |time: Duration| i64::try_from(time.as_millis()).unwrap_or(i64::MAX);
    LogConfig {
        segment_bytes: topic.segment_bytes,
        segment_ms: ms(topic.segment_age),
        index_interval_bytes: topic.index_interval_bytes,
        retention_ms: topic.retention_age.map(ms),
        retention_bytes: topic.retention_bytes,
        compaction: topic.compact.then_some(CompactionConfig {
            min_lag_ms: topic.min_compaction_lag_ms,
            max_lag_ms: topic.max_compaction_lag_ms,
            min_dirty_ratio: topic.min_dirty_ratio,
            delete_retention_ms: topic.delete_retention_ms,
        }),
        producer_expiration_ms: ms(topic.producer_id_expiration),
        ..LogConfig::default()
    }
}

/// When a log last got a recovery point, and its start, high watermark and end at that time.
pub(super) struct Checkpointed {
    at: Duration,
    offsets: [i64; 3],
}

impl Checkpointed {
    pub fn new(log: &Log, now: Duration) -> Self {
        Self {
            at: now,
            offsets: [log.start_offset(), log.stored_high_watermark(), log.recovery_point()],
        }
    }
}

impl State {
    fn offsets(&self) -> [i64; 3] {
        [self.log.start_offset(), self.high_watermark, self.log.end_offset()]
    }
}

pub(super) async fn run(broker: Arc<Broker>) {
    let (env, logs) = (&broker.env, &broker.config.logs);
    let mut retention_due = env.now() + logs.retention_check_interval;
    loop {
        sleep(CHECK_EVERY).await;
        let applies_retention = env.now() >= retention_due;
        if applies_retention {
            retention_due = env.now() + logs.retention_check_interval;
        }
        for partition in broker.replicas.all() {
            if applies_retention {
                partition.apply_retention();
            }
            if partition.checkpoint_is_due() {
                partition.checkpoint().await;
            }
        }
    }
}

impl Replicas {
    /// Syncs every log, once nothing writes any more. Returns whether all of them are whole.
    pub async fn close(&self) -> bool {
        let close = |partition: Arc<Partition>| async move {
            partition.stand_by();
            partition.checkpoint().await;
        };
        let all = self.all();
        stream::iter(all.clone()).for_each_concurrent(SYNCS_AT_SHUTDOWN, close).await;
        // A log with nothing to sync has not noticed if its files were removed.
        let check = move || all.iter().all(|it| it.state.lock().log.has_its_files());
        self.failed().is_empty() && self.host.env.blocking(check).await
    }
}

impl Partition {
    fn apply_retention(self: &Arc<Self>) {
        self.update(|state| {
            if !state.is_in_service() {
                return;
            }
            match state.log.apply_retention(self.host.env.unix_ms(), state.high_watermark) {
                Ok(deleted) if deleted.segments > 0 => {
                    info!(
                        "retention moved the start of {} to {}",
                        self.name,
                        state.log.start_offset()
                    );
                }
                Ok(_) => {}
                Err(error) => self.check_storage(state, &error),
            }
        });
    }

    /// A log that has not changed for a whole interval closes its files instead.
    pub(super) fn checkpoint_is_due(&self) -> bool {
        let (now, interval) = (self.host.env.now(), self.host.config.logs.checkpoint_interval);
        // A truncation may hold the lock for long, and the next round is soon enough.
        let Some(mut state) = self.state.try_lock() else { return false };
        // Its repair may hold the disk for long, and all other logs would wait behind it.
        if !state.is_in_service() {
            return false;
        }
        // Deleted records come back after a crash, and keep their disk space, until then.
        if state.log.stored_start_offset() < state.log.start_offset() {
            return true;
        }
        let age = now - state.checkpointed.at;
        if state.offsets() != state.checkpointed.offsets {
            return age >= state.settings.flush_interval.map_or(interval, |it| it.min(interval));
        }
        if age >= interval {
            state.log.release_files();
            state.checkpointed.at = now;
        }
        false
    }

    pub(super) async fn checkpoint(self: &Arc<Self>) {
        let now = self.host.env.now();
        self.sync(move |state| {
            state.checkpointed = Checkpointed { at: now, offsets: state.offsets() };
            state.log.begin_sync(state.high_watermark)
        })
        .await;
    }

    /// Never for a failed replica, whose repair would hold up all that is fetched with it.
    pub(super) fn flush_is_due(&self) -> bool {
        let state = self.state.lock();
        state.is_in_service() && state.flush_is_due()
    }

    /// Likewise.
    pub(super) fn has_unsynced_records(&self) -> bool {
        let state = self.state.lock();
        state.is_in_service() && state.log.synced_offset() < state.log.end_offset()
    }

    pub(super) async fn flush(self: &Arc<Self>) {
        self.sync(|state| state.log.begin_data_sync()).await;
    }

    /// Whatever is appended during one sync shares the next.
    pub(super) async fn flush_as_leader(self: Arc<Self>) {
        self.flush().await;
        self.update(|state| state.is_flushing = false);
    }

    /// The sync itself runs outside the partition's lock, so appends go on beside it.
    async fn sync(
        self: &Arc<Self>,
        begin: impl FnOnce(&mut State) -> Option<SyncJob> + Send + 'static,
    ) {
        let (turn, partition) = (self.disk_turn.clone().lock_owned().await, self.clone());
        let work = move || {
            let _turn = turn;
            let job =
                partition.update(|state| state.is_in_service().then(|| begin(state)).flatten());
            let Some(outcome) = job.map(SyncJob::run) else { return };
            partition.update(|state| {
                if let Err(error) = state.log.finish_sync(outcome) {
                    partition.check_storage(state, &error);
                }
            });
        };
        self.host.env.blocking(work).await;
    }
}
