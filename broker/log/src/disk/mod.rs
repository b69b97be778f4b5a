//! The broker's one way to a disk. Every call may block, unless it says otherwise.
//!
//! The guarantees are those of POSIX and no more: a file's bytes are durable after
//! [`DiskFile::sync`], and its name after [`Disk::sync_dir`] of the directory that holds it.

#[cfg(any(test, feature = "memory"))]
mod memory;
mod os;
#[cfg(test)]
mod tests;

use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;

#[cfg(any(test, feature = "memory"))]
pub use memory::MemoryDisk;
pub use os::OsDisk;

/// The file that [`Disk::lock_dir`] keeps in a directory.
pub const LOCK_FILE: &str = ".lock";

/// What [`write_atomically`] appends to a name. A crash can leave such a file behind.
pub const TEMPORARY_SUFFIX: &str = ".tmp";

/// A file system.
pub trait Disk: Debug + Send + Sync {
    /// Opens an existing file for reading and writing.
    fn open(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>>;

    /// Creates a file, or empties the one that is there.
    fn create(&self, path: &Path) -> io::Result<Arc<dyn DiskFile>>;

    /// A directory's entries, sorted by name. Names that are not UTF-8 are left out.
    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>>;

    /// Renames a file or a directory. A file replaces one of the same name.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file's name. Open handles go on working.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Creates a directory and its missing parents. One that exists is no error.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;

    /// Removes a directory with everything in it.
    fn remove_dir(&self, dir: &Path) -> io::Result<()>;

    /// Makes the creations, renames and removals in a directory durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;

    /// Locks a directory until the guard is dropped or the process ends.
    /// Fails with [`io::ErrorKind::WouldBlock`] while someone else holds the lock.
    fn lock_dir(&self, dir: &Path) -> io::Result<Box<dyn DirLock>>;

    /// The room on the file system that holds `dir`.
    fn space(&self, dir: &Path) -> io::Result<Space>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Space {
    pub total_bytes: u64,
    /// What a process with no privileges may still use.
    pub free_bytes: u64,
}

/// An open file. It has no cursor, so threads may share it.
pub trait DiskFile: Debug + Send + Sync {
    /// Fills `buffer`, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// The same if that takes no waiting for a device. Otherwise it fails, in any way.
    fn read_cached_at(&self, position: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Writes all of `bytes`. After an error, any part of them may have been written.
    fn write_at(&self, position: u64, bytes: &[u8]) -> io::Result<()>;

    /// The same for two parts that follow each other.
    fn write_parts_at(&self, position: u64, parts: [&[u8]; 2]) -> io::Result<()> {
        self.write_at(position, &parts.concat())
    }

    fn len(&self) -> io::Result<u64>;

    fn is_empty(&self) -> io::Result<bool> {
        Ok(self.len()? == 0)
    }

    /// Cuts the file, or extends it with zeros.
    fn set_len(&self, len: u64) -> io::Result<()>;

    /// Makes the contents and the length durable. After an error the unsynced writes may be gone,
    /// even if a later call succeeds.
    fn sync(&self) -> io::Result<()>;
}

/// Holds a directory's lock until dropped.
pub trait DirLock: Debug + Send + Sync {}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirEntry {
    pub name: String,
    pub is_dir: bool,
    /// A file's length; 0 for a directory.
    pub len: u64,
}

/// Replaces a file durably: after a crash it holds the old bytes or the new ones.
pub fn write_atomically(disk: &dyn Disk, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut temporary = path.as_os_str().to_owned();
    temporary.push(TEMPORARY_SUFFIX);
    let temporary = PathBuf::from(temporary);
    let file = disk.create(&temporary)?;
    file.write_at(0, bytes)?;
    file.sync()?;
    disk.rename(&temporary, path)?;
    disk.sync_dir(parent_of(path))
}

/// Reads a whole file, or returns `None` if there is none.
/// One longer than `max_bytes` fails with [`io::ErrorKind::FileTooLarge`].
pub fn read_file(disk: &dyn Disk, path: &Path, max_bytes: usize) -> io::Result<Option<Bytes>> {
    let file = match disk.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    let len = file.len()?;
    let len = usize::try_from(len).ok().filter(|len| *len <= max_bytes).ok_or_else(|| {
        let message = format!("the file has {len} bytes, and the limit is {max_bytes}");
        io::Error::new(io::ErrorKind::FileTooLarge, message)
    })?;
    let mut bytes = vec![0; len];
    file.read_at(0, &mut bytes)?;
    Ok(Some(bytes.into()))
}

/// The directory that holds `path`, in a form that [`Disk::sync_dir`] accepts.
pub fn parent_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if parent.as_os_str().is_empty() => Path::new("."),
        Some(parent) => parent,
        None => path,
    }
}

fn locked(dir: &Path) -> io::Error {
    let message = format!("{} is locked by another process", dir.display());
    io::Error::new(io::ErrorKind::WouldBlock, message)
}
