//! The types that `openraft` is instantiated with.

use std::fmt;

use bytes::Bytes;
use klamm_wire::{DirectoryId, NodeId};
use openraft::EntryPayload;
use openraft::impls::leader_id_adv;
use openraft_rt::deterministic_rng::DeterministicRng;

use super::state_machine::StateMachine;
use crate::env::Address;

/// A disk's place in the quorum. A wiped disk is a new member, and so cannot vote twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct MemberId {
    pub node: NodeId,
    pub directory: DirectoryId,
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.node, self.directory)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct MemberInfo {
    /// Where the member takes Raft.
    pub address: Address,
    pub listener: String,
    pub rack: Option<String>,
    pub may_vote: bool,
}

/// The records of one decision of the controller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Batch {
    /// The version of the image that it was made from. On any other, it is skipped.
    pub based_on: u64,
    pub records: Bytes,
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes on version {}", self.records.len(), self.based_on)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Applied,
    Skipped,
}

/// Takes its election timeouts from the broker's own seed.
pub(super) type Runtime = DeterministicRng<openraft::TokioRuntime>;

openraft::declare_raft_types!(
    pub(crate) Types:
        D = Batch,
        R = Outcome,
        NodeId = MemberId,
        Node = MemberInfo,
        AsyncRuntime = Runtime,
);

pub(super) type Raft = openraft::Raft<Types, StateMachine>;
type LeaderId = leader_id_adv::LeaderId<u64, MemberId>;
pub(super) type Entry = openraft::Entry<LeaderId, EntryPayload<Batch, Membership>>;
pub(super) type LogId = openraft::LogId<LeaderId>;
pub(super) type Vote = openraft::Vote<LeaderId>;
pub(super) type Membership = openraft::Membership<MemberId, MemberInfo>;
pub(super) type StoredMembership = openraft::StoredMembership<LeaderId, Membership>;
pub(super) type SnapshotMeta = openraft::SnapshotMeta<LeaderId, Membership>;
/// Its data is the encoded image.
pub(super) type Snapshot = openraft::Snapshot<LeaderId, Membership, Bytes>;
