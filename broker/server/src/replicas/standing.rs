//! A follower's side of a fetch session: what the leader takes it to ask for, unless told otherwise.

use std::collections::BTreeMap;

use klamm_wire::PartitionId;
use klamm_wire::messages::fetch::FetchPartition;

use crate::api::fetch_session::{OPENING_EPOCH, next_epoch};

/// The default has no session, and opens one with its next fetch.
#[derive(Default)]
pub(super) struct Standing {
    pub session_id: i32,
    pub epoch: i32,
    wanted: BTreeMap<PartitionId, FetchPartition>,
}

impl Standing {
    pub fn is_open(&self) -> bool {
        self.epoch != OPENING_EPOCH
    }

    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    pub fn get(&self, id: PartitionId) -> Option<&FetchPartition> {
        self.wanted.get(&id)
    }

    /// Returns whether the leader has to be told.
    pub fn ask(&mut self, id: PartitionId, wanted: &FetchPartition) -> bool {
        self.wanted.insert(id, wanted.clone()).as_ref() != Some(wanted)
    }

    /// Likewise.
    pub fn forget(&mut self, id: PartitionId) -> bool {
        self.wanted.remove(&id).is_some()
    }

    /// After an answer. A leader with no room for a session names 0.
    pub fn answered(self, session_id: i32) -> Self {
        match session_id {
            0 => Self::default(),
            _ => Self { session_id, epoch: next_epoch(self.epoch), ..self },
        }
    }
}
