//! The requests that members of the quorum send each other.

use klamm_wire::{ApiKey, ErrorCode, NodeId};

use super::format::{Endpoint, Entry, Generation, Id, LogId, Member, Snapshot, Vote};

/// Values of [`RaftReply::append`].
pub(super) mod appended {
    /// Up to the reply's `log_id`.
    pub const ACCEPTED: i8 = 1;
    /// At the reply's `log_id`.
    pub const CONFLICT: i8 = 2;
    pub const HIGHER_VOTE: i8 = 3;
}

klamm_wire::messages! {
    pub(crate) struct DiscoverRequest [0..=0, flexible 0.., key ApiKey::DISCOVER => DiscoverResponse] {
        cluster: Option<String>,
        generation: Generation,
        from: Member,
    }

    pub(crate) struct DiscoverResponse [0..=0, flexible 0..] {
        /// `None` says that the node is empty.
        cluster: Option<String>,
        from: Member,
        /// The first voters, in order, if the node is one and may form a cluster.
        would_form_with: Vec<NodeId>,
        /// Its `cluster.id` setting.
        wanted_cluster: Option<String>,
        leader: Option<Endpoint>,
        /// The disks that formed the cluster, if the node is one of them.
        founders: Vec<Member>,
        generation: Generation,
        /// The disk that may run the asker's node id, if the node leads and so can tell.
        holder: Option<Id>,
    }

    /// Goes to the controller, inside its envelope.
    pub(crate) struct JoinRequest [0..=0, flexible 0.., key ApiKey(10_001) => JoinResponse] {
        member: Member,
    }

    pub(crate) struct JoinResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
    }

    /// Whom a Raft request is for. Anyone else refuses it.
    pub(crate) struct Target {
        cluster: String,
        generation: Generation,
        member: Id,
    }

    pub(crate) struct AppendRequest [0..=0, flexible 0.., key ApiKey::RAFT_APPEND => RaftReply] {
        target: Target,
        vote: Vote,
        previous: Option<LogId>,
        entries: Vec<Entry>,
        committed: Option<LogId>,
    }

    pub(crate) struct VoteRequest [0..=0, flexible 0.., key ApiKey::RAFT_VOTE => RaftReply] {
        target: Target,
        vote: Vote,
        last_log_id: Option<LogId>,
        pre_vote: bool,
        /// The vote of the leader that has asked for this election, if one has.
        transfer_from: Option<Vote>,
    }

    pub(crate) struct SnapshotRequest [0..=0, flexible 0.., key ApiKey::RAFT_SNAPSHOT => RaftReply] {
        target: Target,
        vote: Vote,
        snapshot: Snapshot,
    }

    pub(crate) struct TransferRequest [0..=0, flexible 0.., key ApiKey::RAFT_TRANSFER => RaftReply] {
        target: Target,
        vote: Vote,
        successor: Id,
        last_log_id: Option<LogId>,
    }

    /// Each request reads the fields that concern it, and none of them after a refusal.
    pub(crate) struct RaftReply [0..=0, flexible 0..] {
        refusal: Option<String>,
        /// With a refusal from the same cluster, the generation of the node that refuses.
        generation: Option<Generation>,
        append: i8,
        vote: Vote,
        vote_granted: bool,
        log_id: Option<LogId>,
    }
}
