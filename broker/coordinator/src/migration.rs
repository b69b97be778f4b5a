//! A group's change from one protocol to the other, with its members still reading.
//!
//! The first member of the consumer protocol upgrades a classic group. Once the last has gone and
//! the others are at rest, it is downgraded. Either way the new group is stored before the old one
//! is deleted, and a coordinator that finds both keeps the consumer group.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use klamm_wire::ErrorCode;
use klamm_wire::messages::join_group::JoinGroupRequestProtocol;

use crate::classic::ClassicGroup;
use crate::consumer::ConsumerGroup;
use crate::group::{Group, Refusal};
use crate::shard::Shared;
use crate::{Context, Event, MemberId, Ticket, classic, consumer};

/// None of them reads an assignment's user data, although librdkafka's leader fills it with a copy
/// of the subscription's.
const STOCK_ASSIGNORS: [&str; 4] = ["range", "roundrobin", "sticky", "cooperative-sticky"];

/// The classic members of a group, as one protocol hands them to the other.
pub(crate) struct Roster {
    pub generation: i32,
    /// The assignor that they use or are about to, if one of them assigns.
    pub protocol: Option<String>,
    pub members: BTreeMap<MemberId, ClassicMember>,
    /// Their timers run on.
    pub pending: BTreeSet<MemberId>,
}

pub(crate) struct ClassicMember {
    pub instance: Option<String>,
    pub client_id: String,
    pub client_host: String,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    pub protocols: Vec<JoinGroupRequestProtocol>,
    pub assignment: Bytes,
}

impl Roster {
    pub fn has_stock_assignor(&self) -> bool {
        self.protocol.as_deref().is_some_and(|name| STOCK_ASSIGNORS.contains(&name))
    }

    /// Whether no assignment shows yet if the assignor hands out data of its own.
    fn is_assignor_unproven(&self) -> bool {
        !self.members.is_empty()
            && !self.has_stock_assignor()
            && self.members.values().all(|member| member.assignment.is_empty())
    }
}

impl Group {
    /// Makes this a consumer group, if that `admits` the newcomer. Returns the joins that were
    /// parked, for the caller to answer.
    pub fn upgrade(
        &mut self,
        shared: &mut Shared,
        context: &Context,
        admits: impl FnOnce(&ConsumerGroup, &mut Shared) -> Result<(), Refusal>,
    ) -> Result<Vec<(MemberId, Ticket)>, Refusal> {
        let Self::Classic(old) = self else { return Ok(Vec::new()) };
        let policy = &shared.settings.consumer;
        let new = match old.roster() {
            None => Err("its members are not consumers"),
            Some(_) if !old.is_empty() && !policy.may_upgrade => {
                Err("group.consumer.migration.policy forbids it")
            }
            Some(roster) if roster.members.len() > policy.max_size => {
                Err("it is larger than group.consumer.max.size")
            }
            Some(roster) if roster.is_assignor_unproven() => {
                let message = "The classic group cannot be upgraded until it has an assignment.";
                return Err(Refusal::new(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS, message));
            }
            Some(roster) => ConsumerGroup::from_roster(old.id().clone(), &roster, context),
        };
        let mut new = new.map_err(|reason| {
            let message = format!("This classic group cannot become a consumer group: {reason}.");
            Refusal::new(ErrorCode::GROUP_ID_NOT_FOUND, message)
        })?;
        admits(&new, shared)?;
        if !old.is_empty() {
            let (group, to_protocol) = (old.id().clone(), consumer::GROUP_TYPE);
            shared.output.events.push(Event::Migrated { group, to_protocol });
        }
        new.take_over(shared, context);
        let parked = old.hand_over(shared);
        *self = Self::Consumer(new);
        Ok(parked)
    }

    /// Makes this a classic group, if it has only classic members or none, and they are at rest.
    pub fn downgrade(&mut self, shared: &mut Shared, context: &Context) {
        let Self::Consumer(old) = self else { return };
        if !old.is_empty() && !shared.settings.consumer.may_downgrade {
            return;
        }
        let roster = old.roster(shared, context);
        let id = old.id().clone();
        let new = roster.and_then(|it| ClassicGroup::from_roster(id.clone(), it, shared, context));
        let Some(mut new) = new else { return };
        if !new.is_empty() {
            let (group, to_protocol) = (id.clone(), classic::GROUP_TYPE);
            shared.output.events.push(Event::Migrated { group, to_protocol });
        }
        new.take_over(shared, context);
        consumer::erase(&id, shared);
        *self = Self::Classic(new);
    }
}
