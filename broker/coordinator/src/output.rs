//! What a shard asks of its owner.

use std::fmt;

use klamm_wire::ErrorCode;
use klamm_wire::messages::join_group::JoinGroupResponse;
use klamm_wire::messages::sync_group::SyncGroupResponse;

use crate::record::Record;
use crate::{GroupId, MemberId};

/// Names a parked request until its answer is output, which happens exactly once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub u64);

#[derive(Debug, Default)]
pub struct Output {
    pub records: Vec<Record>,
    /// To be written after those, in the transaction of the request that was just applied.
    pub staged: Vec<Record>,
    pub joins: Vec<(Ticket, Result<JoinGroupResponse, ErrorCode>)>,
    pub syncs: Vec<(Ticket, Result<SyncGroupResponse, ErrorCode>)>,
    pub events: Vec<Event>,
}

/// Something that an operator wants to find in the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Rebalancing { group: GroupId, cause: Cause },
    Settled { group: GroupId, generation: i32, members: usize },
    Migrated { group: GroupId, to_protocol: &'static str },
    LimitReached { group: GroupId, limit: &'static str },
}

/// Why a group rebalances.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Joined { member: MemberId, reason: Option<String> },
    Left(MemberId),
    SessionExpired(MemberId),
    SyncTimedOut,
    AssignmentTooLarge,
    TooLarge,
    CoordinatorMoved,
    SubscriptionChanged(MemberId),
    Overdue(MemberId),
    TopicsChanged,
    Migrated,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Joined { member, reason: Some(reason) } => {
                write!(f, "member {member:?} joined, saying {reason:?}")
            }
            Self::Joined { member, reason: None } => write!(f, "member {member:?} joined"),
            Self::Left(member) => write!(f, "member {member:?} left"),
            Self::SessionExpired(member) => write!(f, "the session of member {member:?} expired"),
            Self::SyncTimedOut => f.write_str("a member did not ask for its assignment in time"),
            Self::AssignmentTooLarge => {
                f.write_str("the assignment exceeds max.message.bytes of the offsets topic")
            }
            Self::TooLarge => f.write_str("the group is above a size limit"),
            Self::CoordinatorMoved => f.write_str("the coordinator moved during a rebalance"),
            Self::SubscriptionChanged(member) => {
                write!(f, "member {member:?} changed its subscription or assignor")
            }
            Self::Overdue(member) => {
                write!(f, "member {member:?} did not follow a rebalance within its timeout")
            }
            Self::TopicsChanged => f.write_str("its topics or their partitions changed"),
            Self::Migrated => f.write_str("it changed its protocol"),
        }
    }
}
