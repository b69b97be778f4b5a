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

impl Replicas {
    pub(super) async fn remove_files(&self, partitions: Vec<Arc<Partition>>) {
        for partition in partitions {
            let turn = partition.disk_turn.clone().lock_owned().await;
            let (disk, dir) = (self.host.env.disk().clone(), self.dir_of(partition.id));
            let work = move || {
                let _turn = turn;
                remove_dir(&*disk, &dir);
            };
            self.host.env.blocking(work).await;
        }
    }

    /// Removes the replicas of topics that were deleted while this broker was away. The image holds
    /// this run's registration, so it is newer than anything that the directory has seen.
    pub(super) fn remove_strays(&self, image: &Image) {
        if let Err(error) = self.set_strays_aside(image) {
            warn!("cannot set unknown partitions aside; the next start tries again: {error}");
            return;
        }
        let disk = &**self.host.env.disk();
        let entries = disk.list(&self.dir).unwrap_or_default();
        for entry in entries.into_iter().filter(|entry| entry.is_dir) {
            let path = self.dir.join(&entry.name);
            if entry.name.strip_suffix(REMOVED).and_then(parse_dir_name).is_some() {
                report_removal(&path, disk.remove_dir(&path));
            } else if parse_dir_name(&entry.name).is_some_and(|id| !self.hosts(image, id)) {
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
