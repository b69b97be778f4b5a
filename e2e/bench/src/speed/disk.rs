//! The brokers' files, and the page cache that holds them.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use klamm_local_tests::{Cluster, target_dir};
use rustix::fs::{Advice, fadvise, syncfs};

pub fn bytes_used(cluster: &Cluster) -> u64 {
    data_files(cluster).iter().flat_map(fs::metadata).map(|it| it.blocks() * 512).sum()
}

/// Leaves no writeback for the next measurement to pay for.
pub fn write_back() -> Result<()> {
    Ok(syncfs(File::open(target_dir())?)?)
}

/// Makes the next read of the brokers' files go to the disk.
pub fn evict(cluster: &Cluster) -> Result<()> {
    // The advice leaves dirty pages where they are.
    write_back()?;
    for file in data_files(cluster).iter().flat_map(File::open) {
        fadvise(file, 0, None, Advice::DontNeed)?;
    }
    Ok(())
}

fn data_files(cluster: &Cluster) -> Vec<PathBuf> {
    cluster.nodes().iter().flat_map(|node| files_under(&node.data_dir())).collect()
}

/// What a broker removes meanwhile is passed over.
fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
