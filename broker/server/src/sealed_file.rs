//! Small files that hold one versioned, checksummed message.

use std::io;
use std::path::Path;

use klamm_log::disk::{self, Disk};
use klamm_log::sealed;
use klamm_wire::Message;

use crate::error::StorageError;

const MAX_BYTES: usize = 1 << 30;

pub(crate) fn write<M: Message>(
    disk: &dyn Disk,
    path: &Path,
    message: &M,
) -> Result<(), StorageError> {
    let version = M::VERSIONS.max;
    let payload = message.to_bytes(version).map_err(io::Error::other);
    let sealed = payload.map(|payload| sealed::seal(version.cast_unsigned(), &payload));
    sealed
        .and_then(|sealed| disk::write_atomically(disk, path, &sealed))
        .map_err(|error| StorageError::io(path, error))
}

pub(crate) fn read<M: Message>(disk: &dyn Disk, path: &Path) -> Result<Option<M>, StorageError> {
    let read = disk::read_file(disk, path, MAX_BYTES);
    let Some(bytes) = read.map_err(|error| StorageError::io(path, error))? else {
        return Ok(None);
    };
    let (version, mut payload) = sealed::unseal(bytes, M::VERSIONS.max.cast_unsigned())
        .map_err(|cause| StorageError::unreadable(path, cause))?;
    M::decode(&mut payload, version.cast_signed())
        .map(Some)
        .map_err(|cause| StorageError::unreadable(path, cause))
}
