//! A group of either protocol, and what the two have in common.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::messages::consumer_protocol::PROTOCOL_TYPE;
use klamm_wire::messages::describe_members::DescribedMember;
use klamm_wire::{ErrorCode, PartitionId};

use crate::attendance::Attendance;
use crate::classic::ClassicGroup;
use crate::consumer::ConsumerGroup;
use crate::offsets::TopicsInUse;
use crate::shard::Shared;
use crate::{Cause, Context, MemberId, Stored, Topics, classic, consumer};

#[derive(Debug)]
pub(crate) enum Group {
    /// Also a group that has nothing but offsets.
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
}

/// An error, for the APIs whose replies can say more than a code.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub code: ErrorCode,
    pub message: Option<String>,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: Some(message.into()) }
    }
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Self {
        Self { code, message: None }
    }
}

macro_rules! either {
    ($self:expr, $group:ident => $action:expr) => {
        match $self {
            Group::Classic($group) => $action,
            Group::Consumer($group) => $action,
        }
    };
}

impl Group {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Classic(_) => classic::GROUP_TYPE,
            Self::Consumer(_) => consumer::GROUP_TYPE,
        }
    }

    pub fn protocol_type(&self) -> &str {
        match self {
            Self::Classic(group) => group.protocol_type(),
            Self::Consumer(_) => PROTOCOL_TYPE,
        }
    }

    pub fn state_name(&self) -> &'static str {
        either!(self, group => group.state_name())
    }

    pub fn is_empty(&self) -> bool {
        either!(self, group => group.is_empty())
    }

    pub fn member_count(&self) -> usize {
        either!(self, group => group.member_count())
    }

    pub fn generation(&self) -> i32 {
        either!(self, group => group.generation())
    }

    pub fn described_members(
        &self,
        attendance: &Attendance,
        context: &Context,
    ) -> Vec<DescribedMember> {
        either!(self, group => group.described_members(attendance, context))
    }

    pub fn seats(&self) -> usize {
        either!(self, group => group.seats())
    }

    pub fn owners(&self, topics: &dyn Topics) -> Vec<(PartitionId, MemberId)> {
        match self {
            Self::Classic(group) => group.owners(topics),
            Self::Consumer(group) => group.owners(),
        }
    }

    /// `None` if the members are not consumers, so that any offset may matter to them.
    pub fn topics_in_use(&self) -> Option<TopicsInUse> {
        match self {
            Self::Classic(group) => group.topics_in_use(),
            Self::Consumer(group) => Some(group.topics_in_use()),
        }
    }

    /// When its last member left, if it has had members and has none now.
    pub fn empty_since(&self, stored: &Stored) -> Option<i64> {
        match self {
            Self::Classic(group) => {
                let record = stored.groups().get(group.id()).filter(|_| group.is_empty());
                record.map(|record| record.current_state_timestamp)
            }
            Self::Consumer(group) => group.empty_since(),
        }
    }

    /// Whether its members' subscriptions are in doubt for now.
    pub fn is_between_generations(&self) -> bool {
        matches!(self, Self::Classic(group) if group.is_rebalancing())
    }

    pub fn resume(&mut self, shared: &mut Shared, context: &Context) {
        either!(self, group => group.resume(shared, context));
    }

    pub fn session_expired(&mut self, id: &MemberId, shared: &mut Shared, context: &Context) {
        match self {
            Self::Classic(group) => group.session_expired(id, shared, context),
            Self::Consumer(group) => {
                let cause = Cause::SessionExpired(id.clone());
                group.evict(std::slice::from_ref(id), cause, shared, context);
            }
        }
    }

    pub fn leave(
        &mut self,
        leavers: &[(&str, Option<&str>)],
        shared: &mut Shared,
        context: &Context,
    ) -> Vec<ErrorCode> {
        either!(self, group => group.leave(leavers, shared, context))
    }

    pub fn dissolve(self, shared: &mut Shared) {
        either!(self, group => group.dissolve(shared));
    }
}

/// Checks that the caller is a member and, if it is static, that nobody has replaced it.
pub(crate) fn identify<M>(
    members: &BTreeMap<MemberId, M>,
    instances: &BTreeMap<String, MemberId>,
    member_id: &str,
    instance: Option<&str>,
) -> Result<MemberId, ErrorCode> {
    if let Some(instance) = instance {
        let current = instances.get(instance).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
        if **current != *member_id {
            return Err(ErrorCode::FENCED_INSTANCE_ID);
        }
    }
    let (id, _) = members.get_key_value(member_id).ok_or(ErrorCode::UNKNOWN_MEMBER_ID)?;
    Ok(id.clone())
}

/// The member, or the pending one, that an entry of `LeaveGroup` names.
pub(crate) fn identify_leaver<M>(
    members: &BTreeMap<MemberId, M>,
    instances: &BTreeMap<String, MemberId>,
    pending: &BTreeSet<MemberId>,
    member_id: &str,
    instance: Option<&str>,
) -> Result<MemberId, ErrorCode> {
    if member_id.is_empty() {
        // An administrator names a static member by its instance id alone.
        let current = instance.and_then(|instance| instances.get(instance));
        current.cloned().ok_or(ErrorCode::UNKNOWN_MEMBER_ID)
    } else if let Some(id) = pending.get(member_id) {
        Ok(id.clone())
    } else {
        identify(members, instances, member_id, instance)
    }
}
