//! The partitions' directories: their names, and their removal.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use klamm_log::disk::{self, Disk};
use klamm_metadata::Image;
use klamm_wire::{PartitionId, TopicId};
use tracing::{info, warn};

use super::{Partition, Replicas};

/// A directory gets this suffix before it is emptied, so that half of one is never opened.
const REMOVED: &str = ".removed";
const SWEEP_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// A replica that is no longer this broker's, and whose files are still there.
pub(super) struct Departed {
    pub id: PartitionId,
    /// `None` if its log could not be opened.
    pub partition: Option<Arc<Partition>>,
    pub had_failed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Removal {
    Pending,
    /// Pending, and the replica has been assigned to this broker again.
    Awaited,
    Done,
}

impl Replicas {
    pub(super) async fn remove_files(&self, departed: Vec<Departed>) {
        for Departed { id, partition, had_failed } in departed {
            let mut turns = Vec::new();
            if had_failed {
                turns.push(self.repair_turn.clone().lock_owned().await);
            }
            if let Some(partition) = partition {
                turns.push(partition.disk_turn.clone().lock_owned().await);
            }
            let (disk, dir) = (self.host.env.disk().clone(), self.dir_of(id));
            let work = move || {
                let _turns = turns;
                remove_dir(&*disk, &dir)
            };
            self.note_removal(&self.dir_of(id), self.host.env.blocking(work).await);
            if self.removals.lock().insert(id, Removal::Done) == Some(Removal::Awaited) {
                self.disk_work_done.notify_one();
            }
        }
    }

    /// Whether the files of an earlier replica are in the way. If so, their removal will say when.
    pub(super) fn awaits_removal(&self, id: PartitionId) -> bool {
        let mut removals = self.removals.lock();
        match removals.get_mut(&id) {
            None => return false,
            Some(Removal::Done) => self.disk_work_done.notify_one(),
            Some(removal) => *removal = Removal::Awaited,
        }
        true
    }

    /// Removes the replicas that were deleted or moved while this broker was away. The image holds
    /// this run's registration, so it is newer than anything that the directory has seen.
    pub(super) fn remove_strays(&self, image: &Image) {
        let outcome = self.set_strays_aside(image).and_then(|()| self.sweep(image));
        self.note_removal(&self.dir, outcome);
    }

    fn sweep(&self, image: &Image) -> io::Result<()> {
        let disk = &**self.host.env.disk();
        for entry in disk.list(&self.dir)?.into_iter().filter(|entry| entry.is_dir) {
            let (path, renamed) = (self.dir.join(&entry.name), entry.name.strip_suffix(REMOVED));
            let Some(id) = parse_dir_name(renamed.unwrap_or(&entry.name)) else { continue };
            if self.removals.lock().contains_key(&id) {
                // What its removal leaves, if anything, is for the next sweep.
                self.plan_sweep();
            } else if renamed.is_some() {
                self.note_removal(&path, empty_renamed(disk, &path));
            } else if !self.hosts(image, id) {
                info!("removing {}, which is no longer assigned to this broker", path.display());
                self.note_removal(&path, remove_dir(disk, &path));
            }
        }
        Ok(())
    }

    pub(super) fn note_removal(&self, dir: &Path, outcome: io::Result<()>) {
        if let Err(error) = outcome {
            warn!("cannot clear {} yet: {error}", dir.display());
            self.plan_sweep();
        }
    }

    fn plan_sweep(&self) {
        self.sweep_at.lock().get_or_insert(self.host.env.now() + SWEEP_AGAIN_AFTER);
        self.disk_work_done.notify_one();
    }

    /// Named by topic id, so that a topic made anew under an old name finds no old data.
    pub(super) fn dir_of(&self, id: PartitionId) -> PathBuf {
        self.dir.join(format!("{}-{}", id.topic, id.index))
    }
}

pub(super) fn parse_dir_name(name: &str) -> Option<PartitionId> {
    let (topic, index) = name.rsplit_once('-')?;
    Some(PartitionId { topic: TopicId(topic.parse().ok()?), index: index.parse().ok()? })
}

pub(super) fn remove_dir(disk: &dyn Disk, dir: &Path) -> io::Result<()> {
    let mut removed = dir.as_os_str().to_owned();
    removed.push(REMOVED);
    let removed = PathBuf::from(removed);
    match disk.rename(dir, &removed) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        renamed => renamed.and_then(|()| empty_renamed(disk, &removed)),
    }
}

fn empty_renamed(disk: &dyn Disk, dir: &Path) -> io::Result<()> {
    disk.sync_dir(disk::parent_of(dir))?;
    disk.remove_dir(dir)
}
