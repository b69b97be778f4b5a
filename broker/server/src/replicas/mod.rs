//! The partitions that this broker holds, and the tasks that keep them replicated.

mod agenda;
mod append;
mod assignment;
mod compaction;
mod delete;
mod directories;
mod fetcher;
mod follow;
mod followed;
mod isr;
mod orders;
mod outlook;
mod partition;
mod read;
mod repair;
mod reserve;
mod set_aside;
mod standing;
#[cfg(test)]
mod tests;
mod throttle;
mod upkeep;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::Image;
use klamm_metadata::messages::LogEnd;
use klamm_wire::{ErrorCode, NodeId, PartitionId};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;
use tokio::sync::watch::{Receiver, Sender};

use self::agenda::Agenda;
pub(crate) use self::append::{AppendError, Appended};
use self::directories::Removal;
pub(crate) use self::partition::{Partition, Status};
pub(crate) use self::read::{FetchAnswer, Fetcher, Isolation, OffsetQuery};
use self::repair::Fault;
use self::reserve::Reserve;
pub(crate) use self::throttle::{Allowance, Quota, Throttle};
pub(crate) use self::watch::{Sight, Watch, Watching};
use crate::broker::Broker;
use crate::config::Config;
use crate::data_dir::DataDir;
use crate::env::Env;
use crate::network::Dialer;
use crate::quorum::unsorted_marker;

pub(crate) struct Replicas {
    host: Arc<Host>,
    dir: PathBuf,
    /// Exists from a recovery of the quorum until the strays have been set aside.
    unsorted_marker: PathBuf,
    partitions: RwLock<BTreeMap<PartitionId, Arc<Partition>>>,
    /// Those of compacted topics.
    compacted: Mutex<BTreeSet<PartitionId>>,
    applied: Sender<Arc<Image>>,
    log_ends: Mutex<BTreeMap<PartitionId, LogEnd>>,
    /// Failed replicas whose logs are fit to be opened again.
    repaired: Mutex<BTreeSet<PartitionId>>,
    /// Held through a repair, so that none is under way while the files are removed.
    repair_turn: Arc<tokio::sync::Mutex<()>>,
    /// Replicas that have left this broker. None is opened anew until its old files are gone.
    removals: Mutex<BTreeMap<PartitionId, Removal>>,
    /// When to look again for directories that could not be removed.
    sweep_at: Mutex<Option<Duration>>,
    /// A repair or a removal is done, so there may be a log to open or a sweep to plan.
    disk_work_done: Notify,
    /// Failed replicas that a repair has found damaged, with the high watermarks that they stored.
    damaged: Mutex<BTreeMap<PartitionId, i64>>,
}

/// What all the partitions of a broker share.
struct Host {
    env: Env,
    config: Arc<Config>,
    dialer: Dialer,
    /// The partitions that may have an ISR change to send.
    proposing: Mutex<BTreeSet<PartitionId>>,
    new_proposal: Notify,
    /// The leaders that wait for a follower.
    lag_checks: Agenda,
    upkeep: Agenda,
    /// When each broker last fetched from this one.
    fetched_at: Mutex<BTreeMap<NodeId, Duration>>,
    failed: Mutex<BTreeMap<PartitionId, Fault>>,
    reserve: Reserve,
    inbound: Arc<Throttle>,
    outbound: Arc<Throttle>,
    /// There is something that the controller should hear before the next heartbeat is due.
    news: Notify,
}

impl Replicas {
    pub fn new(env: &Env, config: Arc<Config>, dialer: Dialer, dir: &DataDir) -> Self {
        let host = Host {
            env: env.clone(),
            config,
            dialer,
            proposing: Mutex::default(),
            new_proposal: Notify::new(),
            lag_checks: Agenda::default(),
            upkeep: Agenda::default(),
            fetched_at: Mutex::default(),
            failed: Mutex::default(),
            reserve: Reserve::default(),
            inbound: Throttle::new(env),
            outbound: Throttle::new(env),
            news: Notify::new(),
        };
        Self {
            host: Arc::new(host),
            dir: dir.partitions(),
            unsorted_marker: unsorted_marker(&dir.metadata()),
            partitions: RwLock::default(),
            compacted: Mutex::default(),
            applied: Sender::default(),
            log_ends: Mutex::default(),
            repaired: Mutex::default(),
            repair_turn: Arc::default(),
            removals: Mutex::default(),
            sweep_at: Mutex::default(),
            disk_work_done: Notify::new(),
            damaged: Mutex::default(),
        }
    }

    pub fn spawn_tasks(broker: &Arc<Broker>) {
        broker.env.spawn(assignment::follow_metadata(broker.clone()));
        broker.env.spawn(isr::send_proposals(broker.clone()));
        broker.env.spawn(isr::watch_followers(broker.clone()));
        broker.env.spawn(upkeep::run(broker.clone()));
        broker.env.spawn(compaction::run(broker.clone()));
        broker.env.spawn(reserve::keep_measuring(broker.clone()));
        broker.env.spawn(repair::run(broker.clone()));
    }

    pub fn get(&self, id: PartitionId) -> Option<Arc<Partition>> {
        self.partitions.read().get(&id).cloned()
    }

    /// The replica of a partition that `image` knows of, or what to tell a client in its place.
    pub fn find(&self, image: &Image, id: PartitionId) -> Result<Arc<Partition>, ErrorCode> {
        image.partition(id).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        self.get(id).ok_or_else(|| {
            if self.host.failed.lock().contains_key(&id) {
                ErrorCode::KAFKA_STORAGE_ERROR
            } else {
                ErrorCode::NOT_LEADER_OR_FOLLOWER
            }
        })
    }

    pub fn all(&self) -> Vec<Arc<Partition>> {
        self.partitions.read().values().cloned().collect()
    }

    /// The newest image that the partitions have acted on. It is empty until one holds the
    /// registration of this very process.
    pub fn applied(&self) -> Receiver<Arc<Image>> {
        self.applied.subscribe()
    }

    pub fn applied_image(&self) -> Arc<Image> {
        self.applied.borrow().clone()
    }

    pub fn failed(&self) -> Vec<PartitionId> {
        self.host.failed.lock().keys().copied().collect()
    }

    /// The ends of the logs that the controller has to compare before it can elect a leader.
    pub fn log_ends(&self) -> Vec<LogEnd> {
        let (image, damaged) = (self.applied_image(), self.damaged.lock().clone());
        let damaged = damaged.into_iter().filter_map(|(id, end_offset)| {
            let leader_epoch = image.partition(id).filter(|it| it.awaits_log_ends())?.leader_epoch;
            Some(LogEnd { id, leader_epoch, end_offset, is_damaged: true, ..LogEnd::default() })
        });
        self.log_ends.lock().values().cloned().chain(damaged).collect()
    }

    /// A fetch in a session speaks for the partitions that it does not name, too.
    pub fn note_fetch_by(&self, node: NodeId, image: &Image) {
        let mut fetched_at = self.host.fetched_at.lock();
        if fetched_at.insert(node, self.host.env.now()).is_none() {
            fetched_at.retain(|&node, _| image.broker(node).is_some());
        }
    }

    pub async fn news_for_controller(&self) {
        self.host.news.notified().await;
    }

    fn node(&self) -> NodeId {
        self.host.config.node_id
    }
}

impl Host {
    fn note_proposal(&self, id: PartitionId) {
        self.proposing.lock().insert(id);
        self.new_proposal.notify_one();
    }

    fn note_failure(&self, id: PartitionId, fault: Fault) {
        self.failed
            .lock()
            .entry(id)
            .and_modify(|known| *known = fault.max(*known))
            .or_insert(fault);
        self.news.notify_one();
    }
}
