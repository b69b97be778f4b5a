//! Applies committed batches to the metadata image, and keeps its snapshot.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use klamm_metadata::{Image, record};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::{EntryPayload, RaftSnapshotBuilder};
use tokio::sync::{Mutex, Notify, watch};

use super::format;
use super::types::{Batch, LogId, Outcome, Snapshot, SnapshotMeta, StoredMembership, Types};
use crate::env::Env;
use crate::error::StorageError;
use crate::sealed_file;

pub(super) const FILE: &str = "snapshot";

pub(crate) struct StateMachine {
    applied: SnapshotMeta,
    image: watch::Sender<Arc<Image>>,
    snapshots: Arc<Snapshots>,
    bytes_since_snapshot: u64,
    bytes_between_snapshots: u64,
    snapshot_due: Arc<Notify>,
}

struct Snapshots {
    env: Env,
    path: PathBuf,
    /// Held across a write, so that a slow build cannot overwrite a newer snapshot.
    current: Mutex<Option<Snapshot>>,
}

impl Snapshots {
    async fn save(&self, snapshot: &Snapshot) -> io::Result<()> {
        let mut current = self.current.lock().await;
        if current.as_ref().is_some_and(|it| it.meta.last_log_id > snapshot.meta.last_log_id) {
            return Ok(());
        }
        let (disk, path) = (self.env.disk().clone(), self.path.clone());
        let stored = format::Snapshot::from(snapshot);
        let written = self.env.blocking(move || sealed_file::write(&*disk, &path, &stored)).await;
        written.map_err(io::Error::other)?;
        *current = Some(snapshot.clone());
        Ok(())
    }
}

impl StateMachine {
    pub(super) async fn open(
        env: &Env,
        dir: &Path,
        bytes_between_snapshots: u64,
    ) -> Result<Self, StorageError> {
        let path = dir.join(FILE);
        let read = {
            let (disk, path) = (env.disk().clone(), path.clone());
            move || sealed_file::read::<format::Snapshot>(&*disk, &path)
        };
        let snapshot = env.blocking(read).await?.map(Snapshot::try_from).transpose();
        let snapshot = snapshot.map_err(|cause| StorageError::unreadable(&path, cause))?;
        let image = snapshot.as_ref().map(|it| Image::decode(it.snapshot.clone())).transpose();
        let image = image.map_err(|cause| StorageError::unreadable(&path, cause))?;
        Ok(Self {
            applied: snapshot.as_ref().map(|it| it.meta.clone()).unwrap_or_default(),
            image: watch::Sender::new(Arc::new(image.unwrap_or_default())),
            snapshots: Arc::new(Snapshots {
                env: env.clone(),
                path,
                current: Mutex::new(snapshot),
            }),
            bytes_since_snapshot: 0,
            bytes_between_snapshots,
            snapshot_due: Arc::default(),
        })
    }

    pub(super) fn images(&self) -> watch::Sender<Arc<Image>> {
        self.image.clone()
    }

    /// Notified once enough bytes have been applied. `openraft` itself counts only entries.
    pub(super) fn snapshot_due(&self) -> Arc<Notify> {
        self.snapshot_due.clone()
    }

    fn apply_batch(&mut self, batch: Batch) -> io::Result<Outcome> {
        self.bytes_since_snapshot += batch.records.len() as u64;
        if self.bytes_since_snapshot >= self.bytes_between_snapshots {
            self.snapshot_due.notify_one();
        }
        if batch.based_on != self.image.borrow().version() {
            return Ok(Outcome::Skipped);
        }
        let records = record::decode_batch(batch.records).map_err(io::Error::other)?;
        let mut image = Image::clone(&self.image.borrow());
        image.apply(&records);
        image.check_feature_level().map_err(io::Error::other)?;
        self.image.send_replace(Arc::new(image));
        Ok(Outcome::Applied)
    }
}

impl RaftStateMachine<Types> for StateMachine {
    type SnapshotData = Bytes;
    type SnapshotBuilder = SnapshotBuilder;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let outcome = match entry.payload {
                EntryPayload::Blank => Outcome::Applied,
                EntryPayload::Normal(batch) => self.apply_batch(batch)?,
                EntryPayload::Membership(members) => {
                    self.applied.last_membership =
                        StoredMembership::new(Some(entry.log_id), members);
                    Outcome::Applied
                }
            };
            self.applied.last_log_id = Some(entry.log_id);
            if let Some(responder) = responder {
                responder.send(outcome);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> SnapshotBuilder {
        self.bytes_since_snapshot = 0;
        SnapshotBuilder {
            meta: self.applied.clone(),
            image: self.image.borrow().clone(),
            snapshots: self.snapshots.clone(),
        }
    }

    async fn install_snapshot(&mut self, meta: &SnapshotMeta, data: Bytes) -> io::Result<()> {
        let image = Image::decode(data.clone()).map_err(io::Error::other)?;
        self.snapshots.save(&Snapshot { meta: meta.clone(), snapshot: data }).await?;
        self.applied = meta.clone();
        self.bytes_since_snapshot = 0;
        self.image.send_replace(Arc::new(image));
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.snapshots.current.lock().await.clone())
    }
}

pub(crate) struct SnapshotBuilder {
    meta: SnapshotMeta,
    image: Arc<Image>,
    snapshots: Arc<Snapshots>,
}

impl RaftSnapshotBuilder<Types> for SnapshotBuilder {
    type SnapshotData = Bytes;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        let image = self.image.clone();
        let data = self.snapshots.env.blocking(move || image.encode()).await;
        let snapshot =
            Snapshot { meta: self.meta.clone(), snapshot: data.map_err(io::Error::other)? };
        self.snapshots.save(&snapshot).await?;
        Ok(snapshot)
    }
}
