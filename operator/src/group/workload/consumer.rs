//! One place in a workload: its pod, and whether the members in its name are that pod's.
//!
//! A static member outlives its process, so being listed proves nothing. A member is alive only if
//! the coordinator has heard from it since the operator first saw the pod's present processes. That
//! takes no clock but the operator's own. To be called dead, it must also have fallen silent before
//! those processes began.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{ContainerStatus, Pod},
    jiff::Timestamp,
};
use klamm_client::{RosterMember, StaticMember};
use kube::ResourceExt;

use crate::cluster::pods::{self, Trouble};

/// Longer than any heartbeat interval that the brokers allow by default.
const MISSED_HEARTBEATS: Duration = Duration::from_secs(20);

/// When the operator first saw a pod's present processes.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    /// The pod's UID, and how often its containers have ended.
    life: Option<(Option<String>, i64)>,
    pub since: Timestamp,
    pub was_called_slow: bool,
}

impl Sighting {
    pub fn renew(last: Option<Self>, pod: Option<&Pod>, now: Timestamp) -> Self {
        let ends = |it: &ContainerStatus| {
            i64::from(it.restart_count) + i64::from(!is_running(it) && ended_at(it).is_some())
        };
        let life = pod.map(|pod| (pod.uid(), application(pod).map(ends).sum()));
        last.filter(|last| last.life == life).unwrap_or(Self {
            life,
            since: now,
            was_called_slow: false,
        })
    }
}

/// The coordinator answered between these two moments.
#[derive(Clone, Copy)]
pub struct Clock {
    pub asked_at: Timestamp,
    pub now: Timestamp,
}

pub struct Consumer<'a> {
    pub ordinal: i32,
    /// Of the pod, and of the instance.
    pub name: String,
    pub pod: Option<&'a Pod>,
    /// The pod is being deleted, or is about to be.
    pub is_leaving: bool,
    /// One for each of the application's threads.
    pub members: Vec<&'a RosterMember>,
    pub seen_since: Timestamp,
    pub clock: Clock,
}

impl<'a> Consumer<'a> {
    pub fn is_ready(&self) -> bool {
        !self.is_leaving && self.pod.is_some_and(pods::is_ready)
    }

    /// Whether it has stopped for good.
    pub fn has_exited(&self) -> bool {
        let has_ended = |pod: &Pod| !containers(pod).any(is_running);
        self.pod.is_none_or(|pod| pod.metadata.deletion_timestamp.is_some() && has_ended(pod))
    }

    /// Whether every member is proven to be the pod's present process.
    pub fn is_alive(&self) -> bool {
        let is_alive = |member: &&RosterMember| {
            self.was_heard_since_sighting(member)
                && !member.is_away
                && !member.blocks_successor
                && !self.fell_silent_before_the_start(member)
                && member.silent_for <= member.session_timeout / 2
        };
        !self.members.is_empty() && self.members.iter().all(is_alive)
    }

    /// Whether nothing speaks against that. A restart of the operator does not change this.
    pub fn seems_alive(&self) -> bool {
        !self.members.is_empty() && !self.members.iter().any(|it| self.is_predecessor(it))
    }

    /// Whether stopping the pod would take no member from the group.
    pub fn reads_nothing(&self) -> bool {
        self.members.iter().all(|member| self.is_predecessor(member))
    }

    pub fn is_predecessor(&self, member: &RosterMember) -> bool {
        // A container that restarts beside one that runs on leaves only this sign.
        let has_been_replaced = member.blocks_successor && member.silent_for >= MISSED_HEARTBEATS;
        member.is_away
            || has_been_replaced
            || (!self.was_heard_since_sighting(member) && self.fell_silent_before_the_start(member))
    }

    /// The members that would keep the pod's next process out of the group (KIP-848).
    pub fn dead_members(&self) -> impl Iterator<Item = StaticMember> {
        let has_a_future = self.pod.is_some() && !self.is_leaving;
        let is_dead = move |it: &&&RosterMember| {
            has_a_future && !it.is_classic && !it.is_away && self.is_predecessor(it)
        };
        self.members.iter().filter(is_dead).filter_map(|member| identity(member))
    }

    /// What is wrong with a pod that will not become ready by waiting.
    pub fn trouble(&self) -> Option<String> {
        match pods::trouble_in(self.pod, self.pod.into_iter().flat_map(containers))? {
            Trouble::Failed(words) => Some(format!("has failed: {words}")),
            Trouble::ImagePull(words) => Some(format!("cannot get its image: {words}")),
            Trouble::Unschedulable(words) => Some(format!("cannot be scheduled: {words}")),
            Trouble::CannotStart(words) => Some(format!("cannot start: {words}")),
            Trouble::Terminating | Trouble::NotCreated | Trouble::Starting => None,
        }
    }

    fn was_heard_since_sighting(&self, member: &RosterMember) -> bool {
        let earliest = self.clock.asked_at.checked_sub(member.silent_for);
        member.was_heard && earliest.is_ok_and(|heard| heard > self.seen_since)
    }

    fn fell_silent_before_the_start(&self, member: &RosterMember) -> bool {
        let latest = self.clock.now.checked_sub(member.silent_for);
        self.pod.and_then(start).is_none_or(|start| latest.is_ok_and(|heard| heard < start))
    }
}

pub fn identity(member: &RosterMember) -> Option<StaticMember> {
    Some(StaticMember {
        instance_id: member.instance_id.clone()?,
        member_id: member.member_id.clone(),
    })
}

/// No process that runs in the pod is older than this.
pub fn start(pod: &Pod) -> Option<Timestamp> {
    let started =
        |it: &ContainerStatus| Some(it.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0);
    containers(pod).filter_map(started).min().or_else(|| {
        let created = pod.metadata.creation_timestamp.as_ref().map(|time| time.0);
        // Kubernetes rounds these times down to the second.
        application(pod)
            .filter_map(ended_at)
            .chain(created)
            .max()?
            .checked_add(Duration::from_secs(1))
            .ok()
    })
}

fn application(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten())
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let init = pod.status.iter().flat_map(|it| it.init_container_statuses.iter().flatten());
    init.chain(application(pod))
}

fn is_running(container: &ContainerStatus) -> bool {
    container.state.as_ref().is_some_and(|state| state.running.is_some())
}

fn ended_at(container: &ContainerStatus) -> Option<Timestamp> {
    let mut states = container.state.iter().chain(&container.last_state);
    states.find_map(|state| Some(state.terminated.as_ref()?.finished_at.as_ref()?.0))
}
