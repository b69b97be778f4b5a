//! The care of logs on disk: syncs, recovery points, retention and idle files.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use klamm_log::{CompactionConfig, Log, LogConfig, SyncJob};
use klamm_metadata::settings::TopicSettings;
use tokio::time::sleep;
use tracing::info;

use super::agenda::Appointment;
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

/// A log's start, high watermark and end when it last got a recovery point.
pub(super) struct Checkpointed {
    offsets: [i64; 3],
    /// When that was, or when the log woke. `None` while it rests, with its files closed.
    at: Option<Duration>,
}

impl Checkpointed {
    pub fn new(log: &Log, now: Duration) -> Self {
        Self {
            at: Some(now),
            offsets: [log.start_offset(), log.stored_high_watermark(), log.recovery_point()],
        }
    }
}

impl State {
    fn offsets(&self) -> [i64; 3] {
        [self.log.start_offset(), self.high_watermark, self.log.end_offset()]
    }

    fn has_changed(&self) -> bool {
        self.offsets() != self.checkpointed.offsets || self.has_deleted()
    }

    /// Deleted records come back after a crash, and keep their disk space, until a checkpoint.
    fn has_deleted(&self) -> bool {
        self.log.stored_start_offset() < self.log.start_offset()
    }

    /// When to take a checkpoint, or to close the files of a log that has not changed.
    fn upkeep_at(&self, interval: Duration) -> Option<Duration> {
        // A repair may hold the disk for long, and all other logs would wait behind it.
        let since = self.checkpointed.at.filter(|_| self.is_in_service())?;
        let flush_interval = self.settings.flush_interval.filter(|_| self.has_changed());
        let wait = flush_interval.map_or(interval, |it| it.min(interval));
        Some(if self.has_deleted() { Duration::ZERO } else { since + wait })
    }
}

pub(super) async fn run(broker: Arc<Broker>) {
    let (env, logs, replicas) = (&broker.env, &broker.config.logs, &broker.replicas);
    let mut retention_due = env.now() + logs.retention_check_interval;
    loop {
        sleep(CHECK_EVERY).await;
        if env.now() >= retention_due {
            retention_due = env.now() + logs.retention_check_interval;
            replicas.all().iter().for_each(Partition::apply_retention);
        }
        let due = replicas.host.upkeep.take_due(env.now());
        for partition in due.into_iter().filter_map(|id| replicas.get(id)) {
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

    pub(super) fn book_upkeep(&self, state: &mut State) {
        if state.checkpointed.at.is_none() && (state.has_changed() || state.log.is_open()) {
            state.checkpointed.at = Some(self.host.env.now());
        }
        let due = state.upkeep_at(self.host.config.logs.checkpoint_interval);
        self.host.upkeep.book(self.id, &mut state.next_upkeep, due);
    }

    /// A log that has not changed for a whole interval closes its files instead.
    pub(super) fn checkpoint_is_due(&self) -> bool {
        // A truncation may hold the lock for long, and the next round is soon enough.
        let Some(mut state) = self.state.try_lock() else {
            self.host.upkeep.put_back(self.id);
            return false;
        };
        let due = state.upkeep_at(self.host.config.logs.checkpoint_interval);
        let is_due = due.is_some_and(|at| at <= self.host.env.now());
        if is_due && !state.has_changed() {
            state.log.release_files();
            state.checkpointed.at = None;
        }
        state.next_upkeep = Appointment::default();
        self.book_upkeep(&mut state);
        is_due && state.has_changed()
    }

    pub(super) async fn checkpoint(self: &Arc<Self>) {
        let at = Some(self.host.env.now());
        self.sync(move |state| {
            state.checkpointed = Checkpointed { at, offsets: state.offsets() };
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
