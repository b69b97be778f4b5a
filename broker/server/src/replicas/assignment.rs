//! Makes the local replicas match the metadata: opens logs, hands out roles, removes what is gone.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_log::{Log, LogError};
use klamm_metadata::Image;
use klamm_metadata::settings::{BrokerSettings, Layers, TopicSettings};
use klamm_replication::Assignment;
use klamm_wire::{PartitionId, TopicId};
use tokio::time::sleep_until;
use tracing::{error, warn};

use super::directories::{Departed, Removal};
use super::fetcher::Fetchers;
use super::partition::Role;
use super::repair::Fault;
use super::upkeep::log_config;
use super::{Partition, Replicas};
use crate::broker::Broker;

pub(super) async fn follow_metadata(broker: Arc<Broker>) {
    let (replicas, mut images) = (&broker.replicas, broker.quorum.images());
    let mut fetchers = Fetchers::default();
    let mut previous: Option<Arc<Image>> = None;
    loop {
        let image = images.borrow_and_update().clone();
        // An older image may name this node as leader in an epoch whose writes a crash has lost.
        if let Some(registration) = broker.lifecycle.registration_in(&image) {
            let (worker, new, old) =
                (broker.clone(), image.clone(), previous.replace(image.clone()));
            let gone =
                broker.env.blocking(move || worker.replicas.apply(&new, old.as_deref())).await;
            fetchers.direct(&replicas.host, replicas.fetch_orders(&image, registration.epoch));
            replicas.applied.send_replace(image.clone());
            if registration.fenced || !replicas.log_ends.lock().is_empty() {
                replicas.host.news.notify_one();
            }
            if !gone.is_empty() {
                let broker = broker.clone();
                broker.env.clone().spawn(async move { broker.replicas.remove_files(gone).await });
            }
        } else if previous.take().is_some() {
            fetchers = Fetchers::default();
            replicas.all().iter().for_each(Partition::stand_by);
        }
        let sweep_at = replicas.sweep_at.lock().filter(|_| previous.is_some());
        tokio::select! {
            biased;
            changed = images.changed() => if changed.is_err() { return },
            () = replicas.disk_work_done.notified() => {}
            () = sleep_until(broker.env.instant(sweep_at.unwrap_or_default())), if sweep_at.is_some() => {}
        }
    }
}

impl Replicas {
    /// Blocks on the disk. Returns the replicas that are no longer this broker's.
    pub(super) fn apply(&self, image: &Image, previous: Option<&Image>) -> Vec<Departed> {
        let me = self.node();
        let layers = Layers::of_broker(image, me, &self.host.config.file);
        self.host.set_rates(image, BrokerSettings::resolve(&layers));
        let mut ids =
            previous.map(|previous| image.changed_partitions(previous)).unwrap_or_default();
        let has_same_defaults = previous.is_some_and(|previous| {
            previous.cluster_overrides() == image.cluster_overrides()
                && previous.broker_overrides(me) == image.broker_overrides(me)
                && previous.default_min_isr() == image.default_min_isr()
        });
        if !has_same_defaults {
            ids.extend(image.partitions().map(|(id, _)| id));
            ids.extend(self.partitions.read().keys());
            ids.extend(self.failed());
        }
        // Before the repairs are looked at, so that none from before a removal is left for later.
        let mut removals = self.removals.lock();
        ids.extend(removals.extract_if(.., |_, it| *it == Removal::Done).map(|(id, _)| id));
        drop(removals);
        let mut repaired = self.repaired.lock();
        for id in std::mem::take(&mut *repaired).into_iter().filter(|&id| self.hosts(image, id)) {
            // A read of the old log that fails late must not count against the new one.
            self.retire(id);
            self.host.failed.lock().remove(&id);
            self.host.news.notify_one();
            ids.push(id);
        }
        drop(repaired);
        ids.sort_unstable();
        ids.dedup();
        let (mut mine, others): (Vec<_>, Vec<_>) =
            ids.into_iter().partition(|&id| self.hosts(image, id));
        let gone = others.into_iter().filter_map(|id| self.release(id)).collect();
        let is_sweep_due = self.sweep_at.lock().take_if(|at| *at <= self.host.env.now()).is_some();
        if previous.is_none() || is_sweep_due {
            self.remove_strays(image);
        }
        // A change of leader does not wait for logs to be opened.
        mine.sort_by_key(|&id| self.get(id).is_none());
        let mut settings = BTreeMap::new();
        for id in mine {
            let settings =
                settings.entry(id.topic).or_insert_with(|| self.settings(image, id.topic));
            self.assign(image, id, settings);
        }
        self.host.wake_throttled();
        gone
    }

    pub(super) fn hosts(&self, image: &Image, id: PartitionId) -> bool {
        image.partition(id).is_some_and(|partition| partition.replicas.contains(&self.node()))
    }

    pub(super) fn settings(&self, image: &Image, topic: TopicId) -> Arc<TopicSettings> {
        Arc::new(TopicSettings::resolve(&Layers {
            topic: image.topic(topic).map(|topic| &topic.overrides),
            ..Layers::of_broker(image, self.node(), &self.host.config.file)
        }))
    }

    fn assign(&self, image: &Image, id: PartitionId, settings: &Arc<TopicSettings>) {
        let (Some(topic), Some(state)) = (image.topic(id.topic), image.partition(id)) else {
            return;
        };
        let Some(partition) = self.get(id).or_else(|| self.open(id, &topic.name, settings)) else {
            return;
        };
        let assignment = Assignment {
            leader_epoch: state.leader_epoch,
            partition_epoch: state.partition_epoch,
            replicas: state.replicas.clone(),
            isr: state.isr.clone(),
            min_isr: image.min_isr(id),
        };
        let rebalanced = state.adding().filter(|_| state.is_managed()).collect();
        partition.assign(state.leader, assignment, rebalanced, settings.clone());
        match settings.compact {
            true => self.compacted.lock().insert(id),
            false => self.compacted.lock().remove(&id),
        };
        match partition.idle_log_end().filter(|_| state.awaits_log_ends()) {
            Some(end) => self.log_ends.lock().insert(id, end),
            None => self.log_ends.lock().remove(&id),
        };
    }

    fn open(
        &self,
        id: PartitionId,
        topic: &str,
        settings: &Arc<TopicSettings>,
    ) -> Option<Arc<Partition>> {
        if self.awaits_removal(id) || self.host.failed.lock().contains_key(&id) {
            return None;
        }
        let (env, name) = (&self.host.env, format!("{topic}-{}", id.index));
        let config = log_config(settings);
        let opened = Log::open(env.disk().clone(), self.dir_of(id), config, env.unix_ms());
        let report = |error: &LogError| {
            error!("the replica of {name} is out of service: {error}");
            self.host.note_failure(id, Fault::of(error));
        };
        let log = opened.inspect_err(report).ok()?;
        if let Some(cut) = &log.recovery().cut {
            warn!("cut a torn tail of {} bytes off {name}, at offset {}", cut.bytes, cut.offset);
        }
        let partition = Partition::new(self.host.clone(), id, name, log, settings.clone());
        self.partitions.write().insert(id, partition.clone());
        Some(partition)
    }

    fn release(&self, id: PartitionId) -> Option<Departed> {
        self.log_ends.lock().remove(&id);
        let partition = self.retire(id);
        let had_failed = self.host.failed.lock().remove(&id).is_some();
        if !had_failed && partition.is_none() {
            return None;
        }
        self.removals.lock().insert(id, Removal::Pending);
        Some(Departed { id, partition, had_failed })
    }

    fn retire(&self, id: PartitionId) -> Option<Arc<Partition>> {
        self.damaged.lock().remove(&id);
        self.compacted.lock().remove(&id);
        let partition = self.partitions.write().remove(&id)?;
        partition.update(|state| state.role = Role::Removed);
        Some(partition)
    }
}
