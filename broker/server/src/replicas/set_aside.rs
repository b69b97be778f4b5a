//! Keeps the partitions that a recovered quorum does not know of.

use std::io;

use klamm_log::disk;
use klamm_metadata::Image;
use tracing::warn;

use super::Replicas;
use super::directories::parse_dir_name;

const SET_ASIDE: &str = "set-aside";

impl Replicas {
    /// At the first start after a recovery, a stray may be of a topic whose creation was lost, and
    /// not of one that was deleted. At any other start this does nothing.
    pub(super) fn set_strays_aside(&self, image: &Image) -> io::Result<()> {
        let disk = &**self.host.env.disk();
        match disk.open(&self.unsorted_marker) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            marker => drop(marker?),
        }
        let root = disk::parent_of(&self.dir);
        // A later recovery may set the same partition aside again.
        let shelf = root.join(SET_ASIDE).join(image.version().to_string());
        // A move that was made again since the recovery must not truncate what the first one copied.
        let is_stray = |id| {
            !self.hosts(image, id)
                || image.partition(id).is_some_and(|it| it.is_begun_on(self.node()))
        };
        for entry in disk.list(&self.dir)? {
            if entry.is_dir && parse_dir_name(&entry.name).is_some_and(is_stray) {
                disk.create_dir(&shelf)?;
                disk.sync_dir(disk::parent_of(&shelf))?;
                disk.sync_dir(root)?;
                let kept = shelf.join(&entry.name);
                disk.rename(&self.dir.join(&entry.name), &kept)?;
                disk.sync_dir(&shelf)?;
                warn!("the recovered metadata lacks a partition, now kept in {}", kept.display());
            }
        }
        disk.sync_dir(&self.dir)?;
        disk.remove(&self.unsorted_marker)
    }
}
