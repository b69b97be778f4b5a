//! The first, read-only look at a log's directory.

use std::collections::BTreeMap;

use super::CheckpointState;
use crate::checkpoint::Checkpoint;
use crate::error::{Flaw, Result};
use crate::folder::{Folder, Listing, Name};
use crate::segment_header::SegmentHeader;
use crate::{aborts, index};

#[derive(Clone, Copy, Debug)]
pub(super) struct SegmentFile {
    pub len: u64,
    /// What is wrong with its header.
    pub flaw: Option<Flaw>,
    pub generation: u64,
    origin_was_synced: bool,
}

#[derive(Debug)]
pub(super) struct Survey {
    pub listing: Listing,
    pub segments: BTreeMap<i64, SegmentFile>,
    pub checkpoint: Option<Checkpoint>,
    pub checkpoint_state: CheckpointState,
}

impl Survey {
    /// Fails if any file has a newer version, before anything could have been changed.
    pub fn take(folder: &Folder) -> Result<Self> {
        let listing = folder.list()?;
        let mut segments = BTreeMap::new();
        let mut checkpoint = Err(Flaw::Missing);
        for (&name, &len) in &listing {
            match name {
                Name::Segment(base_offset) => {
                    let header = SegmentHeader::read(&folder.open(name)?, len)?;
                    let origin_was_synced = header.as_ref().is_ok_and(|h| h.0.origin_was_synced);
                    let generation = header.as_ref().map_or(0, |(header, _)| header.generation);
                    let file =
                        SegmentFile { len, flaw: header.err(), generation, origin_was_synced };
                    segments.insert(base_offset, file);
                }
                Name::Index(..) => drop(index::check_header(&folder.open(name)?)?),
                Name::Aborts(_) => drop(aborts::check_header(&folder.open(name)?)?),
                // `Cut` sorts later, and so replaces the checkpoint that it was meant to replace.
                Name::Checkpoint | Name::Cut => checkpoint = Checkpoint::read(folder, name, len)?,
                Name::Trimmed | Name::Draft => {}
            }
        }
        let checkpoint_state = match checkpoint {
            Ok(_) => CheckpointState::Intact,
            Err(Flaw::Missing) if !listing.contains_key(&Name::Trimmed) => CheckpointState::Absent,
            Err(flaw) => CheckpointState::Lost(flaw),
        };
        Ok(Self { listing, segments, checkpoint: checkpoint.ok(), checkpoint_state })
    }

    pub fn has_unfinished_cut(&self) -> bool {
        self.listing.contains_key(&Name::Cut)
    }

    /// Where the first segment of the log starts, or should.
    pub fn origin(&self) -> i64 {
        if let Some(checkpoint) = &self.checkpoint {
            return checkpoint.first_base_offset();
        }
        let never_checkpointed = self.checkpoint_state == CheckpointState::Absent;
        match self.segments.first_key_value() {
            // A power loss has taken the earlier ones. Starting here would hide the hole.
            Some((_, first)) if never_checkpointed && !first.origin_was_synced => 0,
            Some((base_offset, _)) => *base_offset,
            None => 0,
        }
    }
}
