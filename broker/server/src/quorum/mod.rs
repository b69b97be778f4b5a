//! The metadata log: Raft, its storage and transport, and who takes part in it.
//!
//! Nothing outside this module knows `openraft`.

mod describe;
mod discovery;
pub(crate) mod format;
mod formation;
mod generation;
mod handlers;
mod journal;
mod leadership;
mod log_store;
mod membership;
pub(crate) mod messages;
mod peers;
mod recovery;
mod state_machine;
mod stored;
mod transport;
mod types;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use klamm_log::disk::Disk;
use klamm_metadata::Image;
use klamm_wire::{DirectoryId, NodeId};
use openraft::async_runtime::WatchReceiver;
use openraft::{RaftMetrics, SnapshotPolicy};
use rand::RngExt;
use tokio::sync::watch;

pub(crate) use self::discovery::Contacts;
pub(crate) use self::generation::unsorted_marker;
pub(crate) use self::leadership::{CommitError, Term};
use self::log_store::LogStore;
use self::peers::Peers;
pub use self::recovery::{Findings, RecoveryError, Survivor};
use self::state_machine::StateMachine;
use self::transport::{SNAPSHOT_TIMEOUT, Transport};
use self::types::{MemberId, MemberInfo, Raft, Runtime, Types};
use crate::config::{self, Config};
use crate::data_dir::Identity;
use crate::env::{Address, Env, Lane};
use crate::error::{Error, StorageError};
use crate::network::Dialers;

const ENTRIES_BETWEEN_SNAPSHOTS: u64 = 5000;
/// Spares a member that is only a little behind the whole snapshot.
const ENTRIES_KEPT_AFTER_SNAPSHOT: u64 = 32;
const QUEUE_LENGTH: u64 = 1024;

pub(crate) struct Quorum {
    env: Env,
    pub dialers: Arc<Dialers>,
    settings: config::Quorum,
    raft: Raft,
    log: LogStore,
    peers: Arc<Peers>,
    /// It outlives Raft. A closed channel would end each wait at once, and make its loop spin.
    images: watch::Sender<Arc<Image>>,
    voters_turn: tokio::sync::Mutex<()>,
}

/// Writes the empty log of a new data directory.
pub(crate) fn create_log(disk: &Arc<dyn Disk>, dir: &Path) -> Result<(), StorageError> {
    LogStore::create(disk, dir)
}

impl Quorum {
    pub async fn open(
        env: &Env,
        config: &Config,
        dialers: Arc<Dialers>,
        dir: &Path,
        identity: &Identity,
    ) -> Result<Self, Error> {
        let settings = config.quorum.clone();
        let me = MemberId { node: identity.node, directory: identity.directory };
        let peers = Arc::new(Peers::new(me, own_info(config)));
        peers.adopt(identity);
        // A release that is too old for the log finds that out before it writes or votes.
        let (disk, stored) = (env.disk().clone(), dir.to_owned());
        env.blocking(move || stored::State::read(&*disk, &stored).map(drop)).await?;
        let log = LogStore::open(env, dir).await?;
        let machine = StateMachine::open(env, dir, settings.snapshot_bytes).await?;
        let (images, snapshot_due) = (machine.images(), machine.snapshot_due());
        let transport =
            Transport { dialers: dialers.clone(), peers: peers.clone(), spares: Arc::default() };
        let start =
            Raft::new(me, raft_config(settings.election_timeout)?, transport, log.clone(), machine);
        let raft = env.run_on(Lane::Control, Runtime::scope(env.random().random(), start)).await;
        let raft = raft.map_err(|error| Error::Quorum(error.to_string()))?;
        let snapshotter = raft.clone();
        env.spawn_on(Lane::Control, async move {
            loop {
                snapshot_due.notified().await;
                if snapshotter.trigger().snapshot().await.is_err() {
                    return;
                }
            }
        });
        let voters_turn = tokio::sync::Mutex::default();
        Ok(Self { env: env.clone(), dialers, settings, raft, log, peers, images, voters_turn })
    }

    /// The newest committed metadata that this node has.
    pub fn image(&self) -> Arc<Image> {
        self.images.borrow().clone()
    }

    pub fn images(&self) -> watch::Receiver<Arc<Image>> {
        self.images.subscribe()
    }

    pub fn node(&self) -> NodeId {
        self.peers.me.node
    }

    pub fn directory(&self) -> DirectoryId {
        self.peers.me.directory
    }

    /// Empty until this node has formed or joined a cluster.
    pub fn cluster_id(&self) -> &str {
        self.peers.cluster.get().map_or("", String::as_str)
    }

    /// Where a member takes Raft.
    pub fn address_of(&self, node: NodeId, directory: DirectoryId) -> Option<Address> {
        let member = MemberId { node, directory };
        let membership = self.raft.server_metrics().borrow_watched().membership_config.clone();
        Some(self.peers.address_of(member, membership.get_node(&member)?))
    }

    /// Returns only if Raft has stopped, as it does when its disk fails.
    pub async fn failure(&self) -> Error {
        let mut metrics = self.raft.metrics();
        loop {
            let is_open = metrics.changed().await.is_ok();
            match &metrics.borrow_watched().running_state {
                Err(fatal) => return Error::Quorum(fatal.to_string()),
                Ok(()) if !is_open => return Error::Quorum("Raft has ended".into()),
                Ok(()) => {}
            }
        }
    }

    pub async fn shutdown(&self) {
        // An error says that Raft had stopped already.
        let _ = self.raft.shutdown().await;
    }

    fn metrics(&self) -> RaftMetrics<Types> {
        self.raft.metrics().borrow_watched().clone()
    }

    fn as_member(&self) -> format::Member {
        (&self.peers.me, &self.peers.my_info).into()
    }
}

fn own_info(config: &Config) -> MemberInfo {
    let listener = config.raft_listener();
    MemberInfo {
        address: listener.advertised.clone(),
        listener: listener.name.clone(),
        rack: config.rack.clone(),
        may_vote: config.may_vote,
    }
}

/// A follower waits out its leader's lease (the maximum) and then a random time between the two
/// bounds, so it stands for election after 1.25 to 1.5 times `election_timeout`.
fn raft_config(election_timeout: Duration) -> Result<Arc<openraft::Config>, Error> {
    let ms = |time: Duration| u64::try_from(time.as_millis()).unwrap_or(u64::MAX);
    let config = openraft::Config {
        cluster_name: "klamm".into(),
        heartbeat_interval: ms(election_timeout / 5),
        election_timeout_min: ms(election_timeout / 2),
        election_timeout_max: ms(election_timeout * 3 / 4),
        enable_pre_vote: Some(true),
        // A restarted leader would stand for election with no pre-vote, and depose its successor.
        enable_leader_restore: Some(false),
        backoff: Some("50ms".into()),
        install_snapshot_timeout: ms(SNAPSHOT_TIMEOUT),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(ENTRIES_BETWEEN_SNAPSHOTS),
        max_in_snapshot_log_to_keep: ENTRIES_KEPT_AFTER_SNAPSHOT,
        api_channel_size: Some(QUEUE_LENGTH),
        notification_channel_size: Some(QUEUE_LENGTH),
        ..openraft::Config::default()
    };
    config.validate().map(Arc::new).map_err(|error| Error::Quorum(error.to_string()))
}
