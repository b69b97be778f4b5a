//! The consumer protocol (KIP-848), in which the coordinator computes the assignment.
//!
//! A change of members, subscriptions or topics raises the group's epoch. The assignor then makes
//! a target for that epoch, and each member moves toward its part of it, heartbeat by heartbeat:
//! first it gives up what it loses, then it takes the epoch and whatever others have let go of.
//! No member waits for a partition that it keeps.

mod classic_members;
mod describe;
mod embedded;
mod handover;
mod heartbeat;
mod heartbeat_request;
mod member;
mod offset_rules;
mod persist;
mod reconcile;
mod session;
mod target;

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::ErrorCode;

pub(crate) use self::embedded::{assigned_in, by_name, rack_in};
pub use self::heartbeat_request::ConsumerHeartbeat;
use self::member::Member;
pub(crate) use self::persist::erase;
use crate::{GroupId, MemberId, Partitions};

pub(crate) const GROUP_TYPE: &str = "consumer";

#[derive(Debug)]
pub(crate) struct ConsumerGroup {
    id: GroupId,
    epoch: i32,
    /// The epoch that the members' targets were made for. At least 1, as 0 means "joining".
    target_epoch: i32,
    /// When they were made, in wall time.
    target_made_at: i64,
    /// A digest of the subscribed topics as they were when the epoch began.
    topics_hash: i64,
    /// In wall time, and -1 while there are members.
    empty_since: i64,
    members: BTreeMap<MemberId, Member>,
    /// The current member of each `group.instance.id`.
    instances: BTreeMap<String, MemberId>,
    /// Ids that were handed to classic clients, and have not joined yet.
    pending: BTreeSet<MemberId>,
    /// Every partition that a member is assigned or has yet to give up. No two members share one.
    held: Partitions,
    /// The topics that each of the members' patterns matches.
    matches: BTreeMap<String, BTreeSet<String>>,
}

impl ConsumerGroup {
    /// A group that goes on from `epoch`, which no earlier member has been above.
    pub fn new(id: GroupId, epoch: i32) -> Self {
        Self {
            id,
            epoch: epoch.max(1),
            target_epoch: epoch.max(1),
            target_made_at: 0,
            topics_hash: 0,
            empty_since: -1,
            members: BTreeMap::new(),
            instances: BTreeMap::new(),
            pending: BTreeSet::new(),
            held: Partitions::new(),
            matches: BTreeMap::new(),
        }
    }

    pub fn id(&self) -> &GroupId {
        &self.id
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// Members and pending members.
    pub fn seats(&self) -> usize {
        self.members.len() + self.pending.len()
    }

    /// Checks that the caller is a member and, if it is static, that nobody has replaced it.
    fn identify(&self, member_id: &str, instance: Option<&str>) -> Result<MemberId, ErrorCode> {
        crate::group::identify(&self.members, &self.instances, member_id, instance)
    }

    fn insert_member(&mut self, id: MemberId, member: Member) {
        if let Some(instance) = &member.profile.instance_id {
            self.instances.insert(instance.clone(), id.clone());
        }
        self.held.extend(member.holdings());
        self.members.insert(id, member);
    }

    fn take_member(&mut self, id: &MemberId) -> Option<Member> {
        let member = self.members.remove(id)?;
        if let Some(instance) = &member.profile.instance_id {
            self.instances.remove(instance);
        }
        for partition in member.holdings() {
            self.held.remove(&partition);
        }
        Some(member)
    }
}
