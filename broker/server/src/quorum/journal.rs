//! An append-only file of checksummed frames, each synced before the next is written.
//!
//! A frame is a sealed length followed by a sealed payload. Only the last one can be torn, so a
//! bad frame with a good one after it is damage, and is never cut off.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use klamm_log::disk::{self, Disk, DiskFile};
use klamm_log::sealed::{self, UnsealError};

use crate::error::StorageError;

const VERSION: u16 = 1;
const HEADER_BYTES: usize = size_of::<u32>() + sealed::OVERHEAD;
const MAX_FILE_BYTES: usize = 2 << 30;

#[derive(Debug)]
pub(super) struct Journal {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    file: Arc<dyn DiskFile>,
    end: u64,
}

impl Journal {
    /// Replaces whatever is at `path` with a journal of one frame.
    pub fn create(disk: Arc<dyn Disk>, path: &Path, first: &[u8]) -> io::Result<Self> {
        let frame = frame(first)?;
        disk::write_atomically(&*disk, path, &frame)?;
        Ok(Self { file: disk.open(path)?, disk, path: path.into(), end: frame.len() as u64 })
    }

    /// Returns a journal's payloads and where the last of them ends. It changes nothing.
    pub fn read(disk: &dyn Disk, path: &Path) -> Result<(Vec<Bytes>, usize), StorageError> {
        let failed = |error| StorageError::io(path, error);
        let contents = disk::read_file(disk, path, MAX_FILE_BYTES).map_err(failed)?;
        let contents = contents.ok_or_else(|| StorageError::Missing { path: path.into() })?;
        let (mut payloads, mut end) = (Vec::new(), 0);
        while end < contents.len() {
            match read_frame(&contents, end) {
                Ok((payload, next)) => {
                    payloads.push(payload);
                    end = next;
                }
                Err(UnsealError::Truncated | UnsealError::Checksum) if is_tail(&contents, end) => {
                    break;
                }
                Err(cause) => {
                    let cause = format_args!("the frame at byte {end} is unreadable: {cause}");
                    return Err(StorageError::unreadable(path, cause));
                }
            }
        }
        if payloads.is_empty() {
            return Err(StorageError::unreadable(path, "its first frame is damaged"));
        }
        Ok((payloads, end))
    }

    /// Opens a journal and returns its payloads.
    pub fn open(disk: Arc<dyn Disk>, path: &Path) -> Result<(Self, Vec<Bytes>), StorageError> {
        let failed = |error| StorageError::io(path, error);
        let (payloads, end) = Self::read(&*disk, path)?;
        let file = disk.open(path).map_err(failed)?;
        file.set_len(end as u64).map_err(failed)?;
        // After a crash of the process alone, the last frame may be only in the page cache. If its
        // sync had failed, Linux would take it for stored, unless it is written again.
        let last_len = payloads.last().map_or(0, |it| HEADER_BYTES + it.len() + sealed::OVERHEAD);
        let (last_at, mut last) = ((end - last_len) as u64, vec![0; last_len]);
        file.read_at(last_at, &mut last).map_err(failed)?;
        file.write_at(last_at, &last).map_err(failed)?;
        file.sync().and_then(|()| disk.sync_dir(disk::parent_of(path))).map_err(failed)?;
        Ok((Self { disk, path: path.into(), file, end: end as u64 }, payloads))
    }

    pub fn append(&mut self, payload: &[u8]) -> io::Result<()> {
        let frame = frame(payload)?;
        self.file.write_at(self.end, &frame)?;
        self.file.sync()?;
        self.end += frame.len() as u64;
        Ok(())
    }

    pub fn replace(&mut self, payload: &[u8]) -> io::Result<()> {
        *self = Self::create(self.disk.clone(), &self.path, payload)?;
        Ok(())
    }
}

fn frame(payload: &[u8]) -> io::Result<Vec<u8>> {
    let body = sealed::seal(VERSION, payload);
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([sealed::seal(VERSION, &length.to_be_bytes()), body].concat())
}

/// Returns the payload of the frame at `start`, and where the next frame begins.
fn read_frame(contents: &Bytes, start: usize) -> Result<(Bytes, usize), UnsealError> {
    let unseal = |from: usize, length: usize| {
        let part = contents.get(from..from.saturating_add(length)).ok_or(UnsealError::Truncated)?;
        sealed::unseal(contents.slice_ref(part), VERSION).map(|(_, payload)| payload)
    };
    let length = unseal(start, HEADER_BYTES)?;
    let length = length.first_chunk().ok_or(UnsealError::Truncated)?;
    let length = u32::from_be_bytes(*length) as usize;
    Ok((unseal(start + HEADER_BYTES, length)?, start + HEADER_BYTES + length))
}

fn is_tail(contents: &Bytes, start: usize) -> bool {
    (start + 1..contents.len()).all(|later| read_frame(contents, later).is_err())
}

#[cfg(test)]
mod tests {
    use klamm_log::disk::{MemoryDisk, OsDisk};

    use super::*;

    /// Writes three frames, lets `spoil` at the file, and opens it again.
    fn reopen(spoil: impl FnOnce(&mut Vec<u8>)) -> (Result<Vec<Bytes>, StorageError>, bool) {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("journal");
        let mut journal = Journal::create(Arc::new(OsDisk), &path, b"one").unwrap();
        journal.append(b"two").unwrap();
        journal.append(b"six").unwrap();
        let mut bytes = std::fs::read(&path).unwrap();
        spoil(&mut bytes);
        std::fs::write(&path, &bytes).unwrap();
        let payloads = Journal::open(Arc::new(OsDisk), &path).and_then(|(mut journal, _)| {
            journal.append(b"new").unwrap();
            Ok(Journal::open(Arc::new(OsDisk), &path)?.1)
        });
        (payloads, std::fs::read(&path).unwrap() == bytes)
    }

    const FRAME_BYTES: usize = HEADER_BYTES + 3 + sealed::OVERHEAD;

    #[test]
    fn a_torn_last_frame_is_cut_off() {
        for at in 2 * FRAME_BYTES..3 * FRAME_BYTES {
            assert_eq!(reopen(|bytes| bytes.truncate(at)).0.unwrap(), ["one", "two", "new"]);
            assert_eq!(reopen(|bytes| bytes[at] ^= 1).0.unwrap(), ["one", "two", "new"]);
        }
    }

    #[test]
    fn damage_before_the_last_frame_is_refused_and_left_alone() {
        for at in 0..2 * FRAME_BYTES {
            let (payloads, untouched) = reopen(|bytes| bytes[at] ^= 1);
            assert!(matches!(payloads, Err(StorageError::Unreadable { .. })) && untouched, "{at}");
        }
    }

    #[test]
    fn a_frame_whose_sync_failed_is_durable_once_it_has_been_read_back() {
        let (disk, path) = (MemoryDisk::new(0), Path::new("/journal"));
        let mut journal = Journal::create(disk.mount(), path, b"one").unwrap();
        disk.fail_after(1);
        journal.append(b"two").unwrap_err();
        disk.crash();
        Journal::open(disk.mount(), path).unwrap().0.append(b"six").unwrap();
        disk.lose_power();
        assert_eq!(Journal::open(disk.mount(), path).unwrap().1, ["one", "two", "six"]);
    }

    #[test]
    fn a_frame_of_a_newer_release_is_refused_and_left_alone() {
        let (payloads, untouched) = reopen(|bytes| bytes.extend(sealed::seal(2, &[0; 4])));
        assert!(payloads.unwrap_err().to_string().contains("format version 2"));
        assert!(untouched);
    }
}
