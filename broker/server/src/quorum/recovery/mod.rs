//! Rebuilds the quorum around one stopped node, when a majority of the voters is lost for good.

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use klamm_log::disk::{DirLock, Disk};
use klamm_metadata::FormatError;
use klamm_metadata::recovery::{Exhausted, first_batch};
use klamm_wire::{NodeId, Uuid};

use super::format::{self, Generation};
use super::log_store::LogStore;
use super::stored::State;
use super::types::MemberId;
use super::{generation, own_info, state_machine};
use crate::config::Config;
use crate::data_dir::{self, Identity};
use crate::env::Env;
use crate::error::{Error, StorageError};
use crate::sealed_file;

/// Clients see the term as the quorum's epoch, which should not go back.
const TERM_JUMP: u64 = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum RecoveryError {
    #[error(transparent)]
    Directory(#[from] Error),
    #[error("a broker is running on {0}; stop it first")]
    Running(PathBuf),
    #[error("{0} holds no metadata of a cluster; run this on a node whose disk has survived")]
    NoMetadata(PathBuf),
    #[error(transparent)]
    Exhausted(#[from] Exhausted),
    #[error(transparent)]
    Format(#[from] FormatError),
}

impl From<StorageError> for RecoveryError {
    fn from(error: StorageError) -> Self {
        Self::Directory(error.into())
    }
}

/// What a survivor's disk holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Findings {
    pub node: NodeId,
    pub cluster: String,
    pub voters: Vec<NodeId>,
    pub brokers: Vec<NodeId>,
    pub topics: usize,
    pub partitions: usize,
    /// With `term` and `index`, in this order, it says which survivor is the newest.
    pub generation: u32,
    pub term: u64,
    pub index: u64,
    pub metadata_dir: PathBuf,
    /// It is a majority by itself, as it is just after a recovery.
    pub is_sole_voter: bool,
}

/// The data directory of a stopped broker, locked for as long as this lives.
pub struct Survivor {
    disk: Arc<dyn Disk>,
    config: Config,
    identity: Identity,
    state: State,
    generation_id: Uuid,
    _lock: Box<dyn DirLock>,
}

impl Survivor {
    /// Reads the directory, and changes nothing in it. Blocks on the disk.
    pub fn open(env: &Env, config: Config) -> Result<Self, RecoveryError> {
        Self::open_on(env.disk().clone(), config, env.random_uuid())
    }

    fn open_on(
        disk: Arc<dyn Disk>,
        config: Config,
        generation_id: Uuid,
    ) -> Result<Self, RecoveryError> {
        let root = &config.data_dir;
        let no_metadata = || RecoveryError::NoMetadata(root.clone());
        // Locking would leave a file in a directory that is not a broker's.
        sealed_file::read::<Identity>(&*disk, &root.join(data_dir::IDENTITY))?
            .ok_or_else(no_metadata)?;
        let lock = disk.lock_dir(root).map_err(|error| match error.kind() {
            std::io::ErrorKind::WouldBlock => RecoveryError::Running(root.clone()),
            _ => StorageError::io(root, error).into(),
        })?;
        let identity = data_dir::read_identity(&*disk, root)?;
        identity.check_against(&config)?;
        let state = State::read(&*disk, &identity.metadata_dir(root))?;
        let state = state.ok_or_else(no_metadata)?;
        Ok(Self { disk, config, identity, state, generation_id, _lock: lock })
    }

    pub fn findings(&self) -> Findings {
        let State { image, membership, last, .. } = &self.state;
        Findings {
            node: self.identity.node,
            cluster: self.identity.cluster.clone().unwrap_or_default(),
            voters: membership.voter_ids().map(|voter| voter.node).collect(),
            brokers: image.brokers().map(|broker| broker.id).collect(),
            topics: image.topics().count(),
            partitions: image.partitions().count(),
            generation: self.identity.generation.number,
            term: last.leader_id.term,
            index: last.index,
            metadata_dir: self.identity.metadata_dir(&self.config.data_dir),
            is_sole_voter: self.is_sole_voter(),
        }
    }

    /// Makes this node the only voter of a new generation, unless it is the only voter already.
    /// A crash leaves it wholly done or not at all. Blocks on the disk.
    pub fn recover(self) -> Result<(), RecoveryError> {
        if self.is_sole_voter() {
            return Ok(());
        }
        let State { image, last, highest_term, .. } = &self.state;
        let mut image = image.clone();
        image.apply(&first_batch(&image)?);
        let me = self.me();
        let start = format::LogId {
            term: highest_term.saturating_add(TERM_JUMP),
            leader: me.into(),
            index: last.index.saturating_add(1),
        };
        let snapshot = format::Snapshot {
            last_log_id: Some(start.clone()),
            membership_log_id: Some(start.clone()),
            membership: format::Membership {
                voter_sets: vec![vec![me.into()]],
                members: vec![(&me, &own_info(&self.config)).into()],
            },
            image: image.encode()?,
        };
        let generation = Generation {
            number: self.identity.generation.number.saturating_add(1),
            id: self.generation_id,
            from_term: last.leader_id.term,
            from_index: last.index,
        };
        let (disk, root, old) = (&*self.disk, &self.config.data_dir, &self.identity);
        // Putting this copy back undoes a recovery on the wrong node.
        sealed_file::write(disk, &old.metadata_dir(root).join(data_dir::IDENTITY), old)?;
        Ok(generation::enter(disk, root, old, generation, |dir| {
            sealed_file::write(disk, &dir.join(state_machine::FILE), &snapshot)?;
            LogStore::create_after(&self.disk, dir, start.into())
        })?)
    }

    fn me(&self) -> MemberId {
        MemberId { node: self.identity.node, directory: self.identity.directory }
    }

    fn is_sole_voter(&self) -> bool {
        self.state.membership.voter_ids().eq([self.me()])
    }
}
