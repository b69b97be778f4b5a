//! The metadata on a disk, read with no Raft running and with nothing written.

use std::path::Path;

use klamm_log::disk::Disk;
use klamm_metadata::{FormatError, Image, record};
use openraft::EntryPayload;

use super::log_store::{self, Contents};
use super::types::{LogId, Membership, Snapshot};
use super::{format, state_machine};
use crate::error::StorageError;
use crate::sealed_file;

/// The outcome of the whole log. Its last entries may not have been committed, but those that were
/// cannot be told from them.
pub(super) struct State {
    pub image: Image,
    pub membership: Membership,
    pub last: LogId,
    pub highest_term: u64,
}

impl State {
    /// `None` if the node has never been sent any metadata. Fails if a newer release has to read it.
    pub fn read(disk: &dyn Disk, dir: &Path) -> Result<Option<Self>, StorageError> {
        let (snapshot, log) = read_files(disk, dir)?;
        if log.purged > snapshot.as_ref().and_then(|it| it.meta.last_log_id) {
            let cause = "it lacks entries that the log has dropped";
            return Err(StorageError::unreadable(&dir.join(state_machine::FILE), cause));
        }
        Self::replay(snapshot, log).map_err(|cause| StorageError::unreadable(dir, cause))
    }

    fn replay(snapshot: Option<Snapshot>, log: Contents) -> Result<Option<Self>, FormatError> {
        let (mut image, mut membership, mut last) = match snapshot {
            Some(Snapshot { meta, snapshot }) => (
                Image::decode(snapshot)?,
                meta.last_membership.membership().clone(),
                meta.last_log_id,
            ),
            None => Default::default(),
        };
        for entry in log.entries.into_values() {
            let next_index = last.map_or(0, |id| id.index.saturating_add(1));
            // The snapshot covers or replaces the others.
            if entry.log_id.index != next_index || Some(entry.log_id) < last {
                continue;
            }
            last = Some(entry.log_id);
            match entry.payload {
                EntryPayload::Normal(batch) if batch.based_on == image.version() => {
                    image.apply(&record::decode_batch(batch.records)?);
                    image.check_feature_level()?;
                }
                EntryPayload::Membership(members) => membership = members,
                EntryPayload::Normal(_) | EntryPayload::Blank => {}
            }
        }
        let voted_in = log.vote.map_or(0, |vote| vote.leader_id.term);
        Ok(last.map(|last| Self {
            image,
            membership,
            last,
            highest_term: voted_in.max(last.leader_id.term),
        }))
    }
}

fn read_files(disk: &dyn Disk, dir: &Path) -> Result<(Option<Snapshot>, Contents), StorageError> {
    let path = dir.join(state_machine::FILE);
    let snapshot = sealed_file::read::<format::Snapshot>(disk, &path)?.map(Snapshot::try_from);
    let snapshot = snapshot.transpose().map_err(|it| StorageError::unreadable(&path, it))?;
    Ok((snapshot, log_store::read(disk, dir)?))
}
