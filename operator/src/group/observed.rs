//! What a pass knows of a group.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use klamm_client::{GroupLag, GroupRoster, ResetRecord, RosterMember, TopicPartition};
use kube::api::DynamicObject;

use super::workload::Draft;
use crate::{overrides::Overrides, report::Problem};

pub struct Observed {
    /// The StatefulSet of the resource's name, whoever owns it.
    pub set: Option<DynamicObject>,
    /// Read before the members, so that a process which has ended has had its last word.
    pub pods: Vec<Pod>,
    /// The template that the set should get, if it has another, or why it cannot have it.
    pub draft: Option<Result<Draft, Problem>>,
    pub access: Access,
}

pub enum Access {
    /// The group is not this resource's.
    Excluded(Problem),
    /// Nothing is known of it for now.
    Blocked(Problem),
    Served(Box<Kafka>),
}

pub struct Kafka {
    pub lag: GroupLag,
    /// `None` if there is no such group.
    pub roster: Option<GroupRoster>,
    /// Just before the roster was asked for.
    pub asked_at: Timestamp,
    /// Read only for a resource that has a say in them.
    pub settings: Overrides,
    /// `None` if the spec has no reset, or the status shows it done.
    pub reset: Option<Lookup>,
}

/// What the brokers say of the spec's reset.
pub enum Lookup {
    Used(ResetRecord),
    /// It would lead to these offsets.
    Planned(BTreeMap<TopicPartition, i64>),
    Invalid(Problem),
    Unknown(Problem),
}

impl Observed {
    pub fn kafka(&self) -> Option<&Kafka> {
        match &self.access {
            Access::Served(kafka) => Some(kafka),
            Access::Excluded(_) | Access::Blocked(_) => None,
        }
    }
}

impl Kafka {
    pub fn members(&self) -> &[RosterMember] {
        self.roster.as_ref().map_or(&[], |roster| &roster.members)
    }
}
