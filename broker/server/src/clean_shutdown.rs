//! The marker by which a broker that was stopped can say that it has lost nothing.
//!
//! It is never removed: the next registration has another epoch, which makes it void.

use std::path::Path;

use klamm_log::disk::Disk;
use klamm_wire::BrokerEpoch;

use crate::data_dir::PARTITIONS;
use crate::error::StorageError;
use crate::sealed_file;

const FILE: &str = "clean-shutdown";

klamm_wire::messages! {
    struct Marker [0..=0, flexible 0..] {
        /// The registration that ended with every log synced.
        epoch: BrokerEpoch,
        /// A replica that is removed or rolled back afterwards would open as if nothing were amiss.
        replicas: Vec<ReplicaSize>,
    }

    struct ReplicaSize {
        dir: String,
        bytes: u64,
    }
}

pub(crate) fn mark(disk: &dyn Disk, root: &Path, epoch: BrokerEpoch) -> Result<(), StorageError> {
    sealed_file::write(disk, &root.join(FILE), &Marker { epoch, replicas: sizes(disk, root)? })
}

/// `NONE` unless the replicas are as the marker left them. That means a crash, which is always safe.
pub(crate) fn epoch(disk: &dyn Disk, root: &Path) -> BrokerEpoch {
    let marker = sealed_file::read::<Marker>(disk, &root.join(FILE)).ok().flatten();
    marker
        .filter(|marker| sizes(disk, root).is_ok_and(|now| now == marker.replicas))
        .map_or(BrokerEpoch::NONE, |marker| marker.epoch)
}

fn sizes(disk: &dyn Disk, root: &Path) -> Result<Vec<ReplicaSize>, StorageError> {
    let list = |dir: &Path| disk.list(dir).map_err(|error| StorageError::io(dir, error));
    let partitions = root.join(PARTITIONS);
    let dirs = list(&partitions)?.into_iter().filter(|entry| entry.is_dir);
    dirs.map(|dir| {
        let files = list(&partitions.join(&dir.name))?;
        let bytes = files.iter().map(|file| file.len).fold(0, u64::saturating_add);
        Ok(ReplicaSize { dir: dir.name, bytes })
    })
    .collect()
}

#[cfg(test)]
mod tests {
    use klamm_log::disk::{MemoryDisk, write_atomically};

    use super::*;

    type Change<'a> = &'a dyn Fn(&dyn Disk) -> std::io::Result<()>;

    #[test]
    fn a_replica_that_changes_after_a_clean_stop_voids_the_marker() {
        let root = Path::new("/data");
        let (dir, segment) = (root.join("partitions/t-0"), root.join("partitions/t-0/0.log"));
        let changes: [Change; 4] = [
            &|disk| disk.remove_dir(&dir),
            &|disk| disk.remove(&segment),
            &|disk| write_atomically(disk, &segment, b"older"),
            &|disk| write_atomically(disk, &root.join(FILE), b"noise"),
        ];
        for change in changes {
            let disk = &*MemoryDisk::new(0).mount();
            disk.create_dir(&dir).unwrap();
            write_atomically(disk, &segment, b"the records").unwrap();
            mark(disk, root, BrokerEpoch(7)).unwrap();
            assert_eq!(epoch(disk, root), BrokerEpoch(7));
            change(disk).unwrap();
            assert_eq!(epoch(disk, root), BrokerEpoch::NONE);
        }
    }
}
