//! Raft's values as they are stored and sent. They are declared here, and not derived from
//! `openraft`'s types, so that no upgrade of that crate can change a format.

use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use klamm_wire::{DirectoryId, NodeId, Uuid};
use openraft::EntryPayload;
use openraft::impls::leader_id_adv::LeaderId;

use super::types::{self, MemberId, MemberInfo};
use crate::env::Address;

klamm_wire::messages! {
    #[derive(Copy, Eq)]
    pub(crate) struct Id {
        node: NodeId,
        directory: DirectoryId,
    }

    #[derive(Eq)]
    pub(crate) struct Endpoint {
        host: String,
        port: u16,
    }

    #[derive(Eq)]
    pub(crate) struct Member {
        id: Id,
        endpoint: Endpoint,
        listener: String,
        rack: Option<String>,
        may_vote: bool,
    }

    /// A new cluster is in generation 0, and each recovery starts the next.
    #[derive(Copy, Eq)]
    pub(crate) struct Generation {
        number: u32,
        /// Keeps apart two quorums that were formed or recovered under one cluster id.
        id: Uuid,
        /// Where the survivor's log ended.
        from_term: u64,
        from_index: u64,
    }

    pub(crate) struct Membership {
        /// Two sets while the voters change, and one otherwise.
        voter_sets: Vec<Vec<Id>>,
        members: Vec<Member>,
    }

    pub(crate) struct Vote {
        term: u64,
        candidate: Id,
        is_elected: bool,
    }

    pub(crate) struct LogId {
        term: u64,
        leader: Id,
        index: u64,
    }

    pub(crate) struct Batch {
        based_on: u64,
        records: Bytes,
    }

    /// With neither a batch nor a membership, it is the blank entry that opens a term.
    pub(crate) struct Entry {
        id: LogId,
        batch: Option<Batch>,
        membership: Option<Membership>,
    }

    pub(crate) struct Snapshot [0..=0, flexible 0..] {
        last_log_id: Option<LogId>,
        membership_log_id: Option<LogId>,
        membership: Membership,
        image: Bytes,
    }

    pub(crate) struct Index {
        index: u64,
    }

    /// Exactly one field is set.
    pub(crate) struct LogChange {
        vote: Option<Vote>,
        append: Option<Entry>,
        truncate_from: Option<Index>,
        purge: Option<LogId>,
    }

    pub(crate) struct JournalFrame [0..=0, flexible 0..] {
        changes: Vec<LogChange>,
    }
}

impl From<MemberId> for Id {
    fn from(MemberId { node, directory }: MemberId) -> Self {
        Self { node, directory }
    }
}

impl From<Id> for MemberId {
    fn from(Id { node, directory }: Id) -> Self {
        Self { node, directory }
    }
}

impl From<Address> for Endpoint {
    fn from(Address { host, port }: Address) -> Self {
        Self { host, port }
    }
}

impl From<Endpoint> for Address {
    fn from(Endpoint { host, port }: Endpoint) -> Self {
        Self { host, port }
    }
}

impl From<(&MemberId, &MemberInfo)> for Member {
    fn from((&id, info): (&MemberId, &MemberInfo)) -> Self {
        let MemberInfo { address, listener, rack, may_vote } = info.clone();
        Self { id: id.into(), endpoint: address.into(), listener, rack, may_vote }
    }
}

impl From<Member> for (MemberId, MemberInfo) {
    fn from(Member { id, endpoint, listener, rack, may_vote }: Member) -> Self {
        (id.into(), MemberInfo { address: endpoint.into(), listener, rack, may_vote })
    }
}

impl From<&types::Membership> for Membership {
    fn from(membership: &types::Membership) -> Self {
        let sets = membership.get_joint_config().iter();
        Self {
            voter_sets: sets.map(|set| set.iter().map(|&id| id.into()).collect()).collect(),
            members: membership.nodes().map(Into::into).collect(),
        }
    }
}

impl TryFrom<Membership> for types::Membership {
    type Error = io::Error;

    fn try_from(Membership { voter_sets, members }: Membership) -> io::Result<Self> {
        let sets = voter_sets.into_iter().map(|set| set.into_iter().map(Into::into).collect());
        let members: BTreeMap<MemberId, MemberInfo> = members.into_iter().map(Into::into).collect();
        Self::new(sets.collect(), members).map_err(io::Error::other)
    }
}

impl From<&types::Vote> for Vote {
    fn from(vote: &types::Vote) -> Self {
        let LeaderId { term, node_id } = vote.leader_id;
        Self { term, candidate: node_id.into(), is_elected: vote.committed }
    }
}

impl From<Vote> for types::Vote {
    fn from(Vote { term, candidate, is_elected }: Vote) -> Self {
        Self { leader_id: LeaderId { term, node_id: candidate.into() }, committed: is_elected }
    }
}

impl From<&types::LogId> for LogId {
    fn from(id: &types::LogId) -> Self {
        Self { term: id.leader_id.term, leader: id.leader_id.node_id.into(), index: id.index }
    }
}

impl From<LogId> for types::LogId {
    fn from(LogId { term, leader, index }: LogId) -> Self {
        Self { leader_id: LeaderId { term, node_id: leader.into() }, index }
    }
}

impl From<&types::Entry> for Entry {
    fn from(entry: &types::Entry) -> Self {
        let blank = Self { id: (&entry.log_id).into(), batch: None, membership: None };
        match &entry.payload {
            EntryPayload::Blank => blank,
            EntryPayload::Normal(types::Batch { based_on, records }) => Self {
                batch: Some(Batch { based_on: *based_on, records: records.clone() }),
                ..blank
            },
            EntryPayload::Membership(members) => Self { membership: Some(members.into()), ..blank },
        }
    }
}

impl TryFrom<Entry> for types::Entry {
    type Error = io::Error;

    fn try_from(entry: Entry) -> io::Result<Self> {
        let payload = match (entry.batch, entry.membership) {
            (None, None) => EntryPayload::Blank,
            (Some(Batch { based_on, records }), None) => {
                EntryPayload::Normal(types::Batch { based_on, records })
            }
            (None, Some(members)) => EntryPayload::Membership(members.try_into()?),
            (Some(_), Some(_)) => return Err(io::Error::other("an entry has two payloads")),
        };
        Ok(Self { log_id: entry.id.into(), payload })
    }
}

impl From<&types::Snapshot> for Snapshot {
    fn from(snapshot: &types::Snapshot) -> Self {
        let membership = &snapshot.meta.last_membership;
        Self {
            last_log_id: snapshot.meta.last_log_id.as_ref().map(Into::into),
            membership_log_id: membership.log_id().as_ref().map(Into::into),
            membership: membership.membership().into(),
            image: snapshot.snapshot.clone(),
        }
    }
}

impl TryFrom<Snapshot> for types::Snapshot {
    type Error = io::Error;

    fn try_from(snapshot: Snapshot) -> io::Result<Self> {
        let last_membership = types::StoredMembership::new(
            snapshot.membership_log_id.map(Into::into),
            snapshot.membership.try_into()?,
        );
        let last_log_id = snapshot.last_log_id.map(Into::into);
        let meta = types::SnapshotMeta { last_log_id, last_membership };
        Ok(Self { meta, snapshot: snapshot.image })
    }
}
