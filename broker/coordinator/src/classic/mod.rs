//! The classic group protocol, in which one of the members computes the assignment.
//!
//! ```text
//! Empty --join--> Preparing --all have joined--> Completing --the leader syncs--> Stable
//!   ^               |  ^                             |                              |
//!   +--no members---+  +-------- a member joins, changes, leaves or expires --------+
//! ```

mod describe;
mod handover;
mod join;
mod join_request;
mod member;
mod offset_rules;
mod persist;
mod rebalance;
mod session;
mod sync;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_wire::ErrorCode;

pub(crate) use self::join_request::{Join, MAX_MEMBER_ID_BYTES, new_member_id};
use self::member::Member;
pub(crate) use self::member::millis;
pub(crate) use self::persist::erase;
use crate::shard::Shared;
use crate::timers::Timer;
use crate::{GroupId, MemberId};

pub(crate) const GROUP_TYPE: &str = "classic";

#[derive(Debug)]
pub(crate) struct ClassicGroup {
    id: GroupId,
    phase: Phase,
    generation: i32,
    /// Empty until the first member joins.
    protocol_type: String,
    protocol: Option<String>,
    leader: Option<MemberId>,
    /// There is always a protocol that all of them support.
    members: BTreeMap<MemberId, Member>,
    /// The current member of each `group.instance.id`.
    instances: BTreeMap<String, MemberId>,
    /// Ids that were handed out with `MEMBER_ID_REQUIRED` and have not joined yet (KIP-394).
    pending: BTreeSet<MemberId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Empty,
    /// The first rebalance of an empty group, held open while members keep arriving (KIP-134).
    /// Clients see it as `Preparing`.
    Gathering {
        until_at_most: Duration,
        newcomers: bool,
    },
    Preparing,
    Completing,
    Stable,
}

impl ClassicGroup {
    pub fn new(id: GroupId) -> Self {
        Self {
            id,
            phase: Phase::Empty,
            generation: 0,
            protocol_type: String::new(),
            protocol: None,
            leader: None,
            members: BTreeMap::new(),
            instances: BTreeMap::new(),
            pending: BTreeSet::new(),
        }
    }

    pub fn id(&self) -> &GroupId {
        &self.id
    }

    pub fn is_empty(&self) -> bool {
        self.phase == Phase::Empty
    }

    /// Members and pending members.
    pub fn seats(&self) -> usize {
        self.members.len() + self.pending.len()
    }

    /// Forgets an empty group's pending members.
    pub fn dissolve(self, shared: &mut Shared) {
        for id in &self.pending {
            shared.timers.cancel(self.session_timer(id));
        }
    }

    fn is_preparing(&self) -> bool {
        matches!(self.phase, Phase::Gathering { .. } | Phase::Preparing)
    }

    fn is_leader(&self, member_id: &str) -> bool {
        self.leader.as_deref() == Some(member_id)
    }

    fn session_timer(&self, member_id: &MemberId) -> Timer {
        Timer::Session(self.id.clone(), member_id.clone())
    }

    fn phase_timer(&self) -> Timer {
        Timer::Phase(self.id.clone())
    }

    /// Checks that the caller is a member and, if it is static, that nobody has replaced it.
    fn identify(&self, member_id: &str, instance: Option<&str>) -> Result<MemberId, ErrorCode> {
        crate::group::identify(&self.members, &self.instances, member_id, instance)
    }

    fn identify_in_generation(
        &self,
        member_id: &str,
        instance: Option<&str>,
        generation: i32,
    ) -> Result<MemberId, ErrorCode> {
        let id = self.identify(member_id, instance)?;
        if generation == self.generation { Ok(id) } else { Err(ErrorCode::ILLEGAL_GENERATION) }
    }

    fn insert_member(&mut self, id: MemberId, member: Member) {
        if let Some(instance) = &member.instance {
            self.instances.insert(instance.clone(), id.clone());
        }
        self.members.insert(id, member);
    }

    /// Removes a member or a pending one, and answers what it had parked with `error`.
    fn remove_member(
        &mut self,
        id: &MemberId,
        error: ErrorCode,
        shared: &mut Shared,
    ) -> Option<Member> {
        shared.timers.cancel(self.session_timer(id));
        shared.attendance.forget(&self.id, id);
        self.pending.remove(id);
        let mut member = self.members.remove(id)?;
        member.refuse_parked(error, &mut shared.output);
        if let Some(instance) = &member.instance {
            self.instances.remove(instance);
        }
        if self.is_leader(id) {
            self.leader = None;
        }
        Some(member)
    }

    fn remove_members_if(&mut self, shared: &mut Shared, condition: impl Fn(&Member) -> bool) {
        let ids: Vec<_> =
            self.members.iter().filter(|(_, m)| condition(m)).map(|(id, _)| id.clone()).collect();
        for id in &ids {
            self.remove_member(id, ErrorCode::UNKNOWN_MEMBER_ID, shared);
        }
    }
}
