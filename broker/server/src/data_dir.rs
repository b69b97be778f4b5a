//! The data directory: its lock, its layout, and the identity stamped on it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_log::disk::{self, DirLock, Disk};
use klamm_wire::{BrokerEpoch, DirectoryId, NodeId};

use crate::config::Config;
use crate::env::Env;
use crate::error::{Error, StorageError};
use crate::quorum::{self, format};
use crate::{clean_shutdown, sealed_file};

pub(crate) const IDENTITY: &str = "identity";
const METADATA: &str = "metadata";
pub(crate) const PARTITIONS: &str = "partitions";
const KAFKA_IDENTITY: &str = "meta.properties";
const SEALED_PARENT: [ErrorKind; 3] =
    [ErrorKind::PermissionDenied, ErrorKind::ReadOnlyFilesystem, ErrorKind::InvalidInput];

klamm_wire::messages! {
    pub(crate) struct Identity [0..=0, flexible 0..] {
        node: NodeId,
        directory: DirectoryId,
        /// Set once, when this node forms or joins a cluster.
        cluster: Option<String>,
        /// The first voters, if this disk is one of them.
        founders: Vec<format::Member>,
        generation: format::Generation [0.., tag 0],
        /// `metadata/` holds the log of an earlier generation.
        has_earlier_log: bool [0.., tag 1],
    }
}

impl Identity {
    pub fn check_against(&self, config: &Config) -> Result<(), Error> {
        let dir = config.data_dir.clone();
        if self.node != config.node_id {
            return Err(Error::WrongNode { dir, found: self.node, configured: config.node_id });
        }
        if let (Some(found), Some(configured)) = (&self.cluster, &config.quorum.cluster_id)
            && found != configured
        {
            let (found, configured) = (found.clone(), configured.clone());
            return Err(Error::WrongCluster { dir, found, configured });
        }
        Ok(())
    }

    /// Where the Raft log of its generation is.
    pub fn metadata_dir(&self, root: &Path) -> PathBuf {
        let format::Generation { number, id, .. } = self.generation;
        match self.has_earlier_log {
            true => root.join(format!("{METADATA}-{number}-{id}")),
            false => root.join(METADATA),
        }
    }
}

pub(crate) fn read_identity(disk: &dyn Disk, root: &Path) -> Result<Identity, StorageError> {
    let path = root.join(IDENTITY);
    sealed_file::read(disk, &path)?.ok_or(StorageError::Missing { path })
}

pub(crate) struct DataDir {
    env: Env,
    root: PathBuf,
    metadata: PathBuf,
    _lock: Box<dyn DirLock>,
}

impl DataDir {
    /// Locks the directory, setting it up if it is new.
    pub async fn open(env: &Env, config: &Config) -> Result<(Self, Identity), Error> {
        let root = config.data_dir.clone();
        let fresh = Identity {
            node: config.node_id,
            directory: DirectoryId(env.random_uuid()),
            ..Identity::default()
        };
        let (disk, dir) = (env.disk().clone(), root.clone());
        let (lock, identity) = env.blocking(move || lock_and_identify(&disk, &dir, fresh)).await?;
        identity.check_against(config)?;
        let metadata = identity.metadata_dir(&root);
        Ok((Self { env: env.clone(), root, metadata, _lock: lock }, identity))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn metadata(&self) -> PathBuf {
        self.metadata.clone()
    }

    pub fn partitions(&self) -> PathBuf {
        self.root.join(PARTITIONS)
    }

    pub async fn stamp(&self, identity: Identity) -> Result<(), StorageError> {
        let (disk, path) = (self.env.disk().clone(), self.root.join(IDENTITY));
        self.env.blocking(move || sealed_file::write(&*disk, &path, &identity)).await
    }

    /// The registration that last ended with everything synced.
    pub async fn clean_shutdown_epoch(&self) -> BrokerEpoch {
        let (disk, root) = (self.env.disk().clone(), self.root.clone());
        self.env.blocking(move || clean_shutdown::epoch(&*disk, &root)).await
    }

    pub async fn mark_clean_shutdown(&self, epoch: BrokerEpoch) -> Result<(), StorageError> {
        let (disk, root) = (self.env.disk().clone(), self.root.clone());
        self.env.blocking(move || clean_shutdown::mark(&*disk, &root, epoch)).await
    }
}

/// The identity is written after the empty Raft log and before `partitions/`, so that a set-up cut
/// short can be told from a used directory that has lost a file.
fn lock_and_identify(
    disk: &Arc<dyn Disk>,
    root: &Path,
    fresh: Identity,
) -> Result<(Box<dyn DirLock>, Identity), StorageError> {
    let failed = |error| StorageError::io(root, error);
    if disk.list(root).is_err() {
        disk.create_dir(root).map_err(failed)?;
    }
    let lock = disk.lock_dir(root).map_err(failed)?;
    let entries = disk.list(root).map_err(failed)?;
    let holds = |name| entries.iter().any(|entry| entry.name == name);
    let path = root.join(IDENTITY);
    let identity = match sealed_file::read(&**disk, &path)? {
        Some(identity) => identity,
        None if holds(KAFKA_IDENTITY) => return Err(StorageError::KafkaData { dir: root.into() }),
        None if holds(PARTITIONS) => return Err(StorageError::Missing { path }),
        None => {
            // An earlier start may have made the directory and crashed. If the parent is closed to
            // this user or read-only, as above a container's volume, someone else made it.
            match disk.sync_dir(disk::parent_of(root)) {
                Err(error) if SEALED_PARENT.contains(&error.kind()) => {}
                synced => synced.map_err(failed)?,
            }
            create_dir(&**disk, &root.join(METADATA))?;
            quorum::create_log(disk, &root.join(METADATA))?;
            sealed_file::write(&**disk, &path, &fresh)?;
            fresh
        }
    };
    if identity.cluster.is_some() && !holds(PARTITIONS) {
        return Err(StorageError::Missing { path: root.join(PARTITIONS) });
    }
    disk.sync_dir(root).map_err(failed)?;
    create_dir(&**disk, &root.join(PARTITIONS))?;
    Ok((lock, identity))
}

/// Syncs the parent even if `dir` exists: a crash may have left that, or a rename beside it, undone.
fn create_dir(disk: &dyn Disk, dir: &Path) -> Result<(), StorageError> {
    let created = disk.create_dir(dir).and_then(|()| disk.sync_dir(disk::parent_of(dir)));
    created.map_err(|error| StorageError::io(dir, error))
}

#[cfg(test)]
mod tests {
    use klamm_log::disk::MemoryDisk;

    use super::*;

    #[test]
    fn a_set_up_that_a_crash_cut_short_is_durable_after_the_next_start() {
        for (seed, calls) in (0..8).flat_map(|seed| (0..30).map(move |calls| (seed, calls))) {
            let disk = MemoryDisk::new(seed);
            let start = |node| {
                let fresh = Identity { node: NodeId(node), ..Identity::default() };
                lock_and_identify(&disk.mount(), Path::new("/data"), fresh).map(|(_, it)| it.node)
            };
            disk.halt_after(calls);
            drop(start(1));
            disk.crash();
            let node = start(2).unwrap();
            disk.lose_power();
            assert!(disk.mount().list(Path::new("/data/partitions")).is_ok(), "{calls} calls");
            assert_eq!(start(3).unwrap(), node, "after {calls} calls");
        }
    }
}
