//! Each recovery starts a new generation of the quorum, with a Raft log of its own.
//!
//! Nodes of different generations take no Raft or controller request from each other, so an old
//! majority cannot disturb a recovered cluster. A node that hears of a later generation leaves its
//! log where it is and joins with an empty one, unless another disk has taken its node id there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::StreamExt;
use klamm_log::disk::{self, Disk};
use tokio::time::sleep;
use tracing::warn;

use super::Quorum;
use super::format::{Generation, Id};
use super::log_store::LogStore;
use super::messages::DiscoverResponse;
use crate::data_dir::{self, DataDir, Identity};
use crate::error::{Error, StorageError};
use crate::sealed_file;

/// While this file is beside the Raft log, `partitions/` may hold what that log never heard of.
const UNSORTED: &str = "partitions-unsorted";
const ASK_EVERY: Duration = Duration::from_millis(250);

pub(crate) fn unsorted_marker(metadata_dir: &Path) -> PathBuf {
    metadata_dir.join(UNSORTED)
}

/// Moves a disk to `generation`, whose first files `fill` writes into a new directory. Nothing has
/// changed until the last step, which replaces the identity.
pub(super) fn enter(
    disk: &dyn Disk,
    root: &Path,
    old: &Identity,
    generation: Generation,
    fill: impl FnOnce(&Path) -> Result<(), StorageError>,
) -> Result<(), StorageError> {
    let new = Identity { generation, has_earlier_log: true, founders: Vec::new(), ..old.clone() };
    let dir = new.metadata_dir(root);
    let created = disk.create_dir(&dir).and_then(|()| disk.sync_dir(root));
    created
        .and_then(|()| disk::write_atomically(disk, &unsorted_marker(&dir), &[]))
        .map_err(|error| StorageError::io(&dir, error))?;
    fill(&dir)?;
    sealed_file::write(disk, &root.join(data_dir::IDENTITY), &new)
}

impl Quorum {
    pub fn generation(&self) -> Generation {
        self.peers.generation()
    }

    /// Returns only if the quorum has been recovered without this node's log. If this disk is still
    /// wanted, it is then ready to join at the next start.
    pub async fn superseded(&self, dir: &DataDir) -> Error {
        self.peers.heard_of_later_generation.notified().await;
        warn!("the quorum has been recovered on another node; asking for its controller");
        // An old majority must stop deciding, even if the new controller is slow to answer.
        self.raft.runtime_config().elect(false);
        self.raft.runtime_config().heartbeat(false);
        let (generation, holder) = loop {
            match self.ask_later_controller().await {
                Some(answer) => break answer,
                None => sleep(ASK_EVERY).await,
            }
        };
        if holder != self.peers.me.into() {
            return Error::Replaced { dir: dir.root().into(), node: holder.node };
        }
        let last = self.log.last_id().map(|id| (id.leader_id.term, id.index));
        if generation.number == self.generation().number.saturating_add(1)
            && last > Some((generation.from_term, generation.from_index))
        {
            warn!(
                "this node's metadata is newer than what was recovered: later topics and settings \
                 are undone, and its log stays in {}",
                dir.metadata().display()
            );
        }
        let (disk, root) = (self.env.disk().clone(), dir.root().to_owned());
        let switch = move || {
            let old = data_dir::read_identity(&*disk, &root)?;
            enter(&*disk, &root, &old, generation, |dir| LogStore::create(&disk, dir))
        };
        self.env.blocking(switch).await.map_or_else(Error::from, |()| Error::Superseded)
    }

    /// The later generation, and the disk that may run this node id in it.
    async fn ask_later_controller(&self) -> Option<(Generation, Id)> {
        let is_later = |answer: &DiscoverResponse| {
            answer.cluster.as_deref() == Some(self.cluster_id())
                && answer.generation.number > self.generation().number
        };
        let contacts = super::Contacts::default();
        let mut answers = self.survey(&contacts);
        while let Some(answer) = answers.next().await {
            let Some(leader) = answer.leader.clone().filter(|_| is_later(&answer)) else {
                continue;
            };
            if let Some(answer) = self.ask(leader.into()).await.filter(is_later)
                && let Some(holder) = answer.holder
            {
                return Some((answer.generation, holder));
            }
        }
        None
    }

    /// The disk that may run `asker`'s node id. Only a leader that has applied its log can say.
    pub(super) fn holder_of(&self, asker: Id) -> Option<Id> {
        let metrics = self.metrics();
        let is_current = metrics.current_leader == Some(self.peers.me)
            && metrics.last_applied.is_some_and(|id| id.leader_id.term == metrics.current_term);
        let image = self.image();
        let other = image.broker(asker.node).filter(|it| it.has_other_disk_than(asker.directory));
        is_current.then(|| other.map_or(asker, |it| Id { node: it.id, directory: it.directory }))
    }
}
