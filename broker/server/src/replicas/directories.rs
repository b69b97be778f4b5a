//! The partitions' directories: their names, and their removal.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_log::disk::{self, Disk};
use klamm_metadata::Image;
use klamm_wire::{PartitionId, TopicId};
use tracing::{info, warn};

use super::{Partition, Replicas};

/// A directory gets this suffix before it is emptied, so that half of one is never opened.
const REMOVED: &str = ".removed";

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
                remove_dir(&*disk, &dir);
            };
            self.host.env.blocking(work).await;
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
        if let Err(error) = self.set_strays_aside(image) {
            warn!("cannot set unknown partitions aside; the next start tries again: {error}");
            return;
        }
        let disk = &**self.host.env.disk();
        let entries = disk.list(&self.dir).unwrap_or_default();
        let is_stray = |id| !self.hosts(image, id) && !self.removals.lock().contains_key(&id);
        for entry in entries.into_iter().filter(|entry| entry.is_dir) {
            let path = self.dir.join(&entry.name);
            if entry.name.strip_suffix(REMOVED).and_then(parse_dir_name).is_some() {
                report_removal(&path, disk.remove_dir(&path));
            } else if parse_dir_name(&entry.name).is_some_and(is_stray) {
                info!("removing {}, which is no longer assigned to this broker", path.display());
                remove_dir(disk, &path);
            }
        }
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

pub(super) fn remove_dir(disk: &dyn Disk, dir: &Path) {
    let mut removed = dir.as_os_str().to_owned();
    removed.push(REMOVED);
    let removed = PathBuf::from(removed);
    let renamed = disk.rename(dir, &removed).and_then(|()| disk.sync_dir(disk::parent_of(dir)));
    report_removal(dir, renamed.and_then(|()| disk.remove_dir(&removed)));
}

fn report_removal(dir: &Path, outcome: io::Result<()>) {
    if let Err(error) = outcome {
        warn!("cannot remove {}; the next start tries again: {error}", dir.display());
    }
}
