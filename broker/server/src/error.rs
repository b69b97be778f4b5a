//! Why a broker cannot start, or cannot go on.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use klamm_client::tls::TlsError;
use klamm_wire::NodeId;

use crate::env::Address;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: Address, cause: io::Error },
    #[error("listener {listener}: {cause}")]
    Tls { listener: String, cause: TlsError },
    #[error("cannot start the broker's threads: {0}")]
    Threads(io::Error),
    #[error(
        "{dir} belongs to node {found}, but node.id is {configured}; change node.id or log.dirs"
    )]
    WrongNode { dir: PathBuf, found: NodeId, configured: NodeId },
    #[error(
        "{dir} belongs to cluster {found}, but cluster.id is {configured}; \
         change cluster.id or log.dirs"
    )]
    WrongCluster { dir: PathBuf, found: String, configured: String },
    #[error("the metadata quorum stopped on this node: {0}")]
    Quorum(String),
    /// [`run`](crate::run) starts again by itself.
    #[error("the quorum was recovered on another node, which this one joins at its next start")]
    Superseded,
    #[error(
        "{dir} is from before the quorum was recovered, and another disk has taken over node {node} \
         since; it was left as it is: set log.dirs to that other disk, or to an empty directory"
    )]
    Replaced { dir: PathBuf, node: NodeId },
    #[error("the controller refuses this broker: {0}")]
    Refused(String),
}

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error("cannot use {path}: {cause}")]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot read {path}, which was left as it is: {cause}")]
    Unreadable { path: PathBuf, cause: String },
    #[error(
        "{path} is missing from a data directory that has been used; restore it, or empty the \
         directory so that this broker copies everything from the others"
    )]
    Missing { path: PathBuf },
    #[error(
        "{dir} holds Apache Kafka's data, which Klamm cannot read; set log.dirs to an empty directory"
    )]
    KafkaData { dir: PathBuf },
}

impl StorageError {
    pub(crate) fn io(path: &Path, cause: io::Error) -> Self {
        Self::Io { path: path.into(), cause }
    }

    pub(crate) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::Unreadable { path: path.into(), cause: cause.to_string() }
    }
}
