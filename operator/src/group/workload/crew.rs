//! Which of a group's members run in which of the workload's pods.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use klamm_client::{GroupState, RosterMember};
use klamm_crds::{ConsumerGroup, MAX_CONSUMERS};
use kube::ResourceExt;

use super::{
    consumer::{self, Clock, Consumer, Sighting},
    set::Set,
    template::sets_instance_id,
};
use crate::{
    group::{memory::between, observed::Kafka},
    report::shorten,
};

/// How long a pod gets to show up in the group before unknown members are taken for its own.
const TIME_TO_JOIN: Duration = Duration::from_secs(10);

pub struct Crew<'a> {
    /// By ordinal, from 0 and without a gap. It includes those that are being scaled away.
    pub consumers: Vec<Consumer<'a>>,
    /// The members that match no pod.
    strangers: Vec<&'a RosterMember>,
    /// The application does not join under its pod's name, and reaches the brokers from another
    /// address than its pod's. Readiness is then all that there is to go by.
    pub is_anonymous: bool,
    pub is_stable: bool,
    pub now: Timestamp,
}

impl<'a> Crew<'a> {
    pub fn nobody(kafka: &'a Kafka, now: Timestamp) -> Self {
        let is_stable = kafka.roster.as_ref().is_some_and(|it| it.state == GroupState::Stable);
        let strangers = kafka.members().iter().collect();
        Self { consumers: Vec::new(), strangers, is_anonymous: false, is_stable, now }
    }

    pub fn muster(
        group: &ConsumerGroup,
        set: Option<&Set>,
        pods: &'a [Pod],
        kafka: &'a Kafka,
        sightings: &mut BTreeMap<String, Sighting>,
        now: Timestamp,
    ) -> Self {
        let name = group.name_any();
        let placed = |pod: &'a Pod| Some((ordinal(&pod.name_any(), &name)?, pod));
        let pods: BTreeMap<_, _> = pods.iter().filter_map(placed).collect();
        // Before there is a set, a member with the name of one of its pods runs elsewhere.
        let size = set.map_or(0, |set| set.record.reach.max(set.replicas()));
        let size = pods.keys().map(|it| it + 1).fold(size, i32::max).min(MAX_CONSUMERS);

        let (mut crew, mut last) = (Self::nobody(kafka, now), std::mem::take(sightings));
        let clock = Clock { asked_at: kafka.asked_at, now };
        for ordinal in 0..size {
            let (name, pod) = (format!("{name}-{ordinal}"), pods.get(&ordinal).copied());
            let sighting = Sighting::renew(last.remove(&name), pod, clock.asked_at);
            let (seen_since, members) = (sighting.since, Vec::new());
            let is_leaving = pod.is_some_and(|pod| is_leaving(pod, set));
            sightings.insert(name.clone(), sighting);
            crew.consumers.push(Consumer {
                ordinal,
                name,
                pod,
                is_leaving,
                members,
                seen_since,
                clock,
            });
        }
        crew.seat(&name);
        let names_itself = group.spec.workload.as_ref().is_some_and(sets_instance_id);
        crew.is_anonymous = crew.hides_among_strangers(names_itself);
        crew
    }

    /// Moves each member that belongs to a consumer from the strangers to it.
    fn seat(&mut self, group: &str) {
        let hosts: BTreeMap<_, _> = (self.consumers.iter())
            .flat_map(|it| addresses(it.pod).map(|address| (address, it.ordinal)))
            .collect();
        let host =
            |member: &RosterMember| hosts.get(member.client_host.trim_start_matches('/')).copied();
        let named = |member: &RosterMember| ordinal(member.instance_id.as_ref()?, group);
        let namesakes: BTreeMap<_, _> =
            self.strangers.iter().filter_map(|it| Some((named(it)?, &it.client_host))).collect();
        // Spring calls the threads of `billing-1` `billing-1-0` and so on, and so would a
        // StatefulSet `billing-1` its pods. They are not ours if `billing-1` speaks from elsewhere.
        let threaded = |member: &RosterMember| {
            let (pod, thread) = member.instance_id.as_ref()?.rsplit_once('-')?;
            let ordinal = number(thread).and(ordinal(pod, group))?;
            namesakes
                .get(&ordinal)
                .is_none_or(|host| **host == member.client_host)
                .then_some(ordinal)
        };
        for member in std::mem::take(&mut self.strangers) {
            let ordinal = named(member).or_else(|| threaded(member)).or_else(|| host(member));
            let index = ordinal.and_then(|ordinal| usize::try_from(ordinal).ok());
            match index.and_then(|index| self.consumers.get_mut(index)) {
                Some(consumer) => consumer.members.push(member),
                None => self.strangers.push(member),
            }
        }
    }

    fn hides_among_strangers(&self, names_itself: bool) -> bool {
        let ready: Vec<_> = self.consumers.iter().filter(|it| it.is_ready()).collect();
        let mut starts = ready.iter().filter_map(|it| consumer::start(it.pod?));
        self.consumers.iter().all(|it| it.members.is_empty())
            && starts.any(|start| between(start, self.now) >= TIME_TO_JOIN)
            && self.strangers.iter().any(|member| names_itself || member.instance_id.is_none())
    }

    /// Whether the pod's application has joined without an instance id.
    pub fn is_dynamic(&self, consumer: &Consumer) -> bool {
        let is_hidden = self.is_anonymous && consumer.is_ready();
        let members = if is_hidden { &self.strangers } else { &consumer.members };
        members.iter().any(|member| member.instance_id.is_none())
    }

    /// The members that the workload does not run.
    pub fn outsiders(&self) -> &[&'a RosterMember] {
        if self.is_anonymous { &[] } else { &self.strangers }
    }

    pub fn pod_of(&self, member: &RosterMember) -> Option<&str> {
        let has_it =
            |it: &&Consumer| it.members.iter().any(|own| own.member_id == member.member_id);
        self.consumers.iter().find(has_it).map(|consumer| consumer.name.as_str())
    }

    /// The consumers that `replicas` pods make, and those beyond.
    pub fn split(&self, replicas: i32) -> (&[Consumer<'a>], &[Consumer<'a>]) {
        self.consumers.split_at(self.consumers.partition_point(|it| it.ordinal < replicas))
    }

    /// One past the highest ordinal of which anything is left.
    pub fn reach(&self) -> i32 {
        let last = self.consumers.iter().rfind(|it| it.pod.is_some() || !it.members.is_empty());
        last.map_or(0, |consumer| consumer.ordinal + 1)
    }

    /// Whether the pod is ready, and nothing speaks against its having joined.
    pub fn has_joined(&self, consumer: &Consumer) -> bool {
        consumer.is_ready() && (self.is_anonymous || consumer.seems_alive())
    }

    /// Whether the pod is known to read.
    pub fn is_proven(&self, consumer: &Consumer) -> bool {
        if !self.is_anonymous {
            return !consumer.is_leaving && consumer.is_alive();
        }
        let pods = self.consumers.iter().filter(|it| it.is_ready()).count();
        consumer.is_ready() && self.strangers.len() >= pods
    }
}

/// How messages call a member.
pub fn name_of(member: &RosterMember) -> String {
    shorten(member.instance_id.as_ref().unwrap_or(&member.member_id), 100)
}

/// The pods of an earlier set of the same name are about to be collected.
fn is_leaving(pod: &Pod, set: Option<&Set>) -> bool {
    let own = set.and_then(|set| set.live.metadata.uid.as_ref());
    let mut owners = pod.owner_references().iter().filter(|it| it.controller == Some(true));
    pod.metadata.deletion_timestamp.is_some() || owners.any(|owner| Some(&owner.uid) != own)
}

/// A node's address says nothing of which pod speaks.
fn addresses(pod: Option<&Pod>) -> impl Iterator<Item = &str> {
    let own = pod.filter(|pod| pod.spec.as_ref().is_none_or(|it| it.host_network != Some(true)));
    let status = own.and_then(|pod| pod.status.as_ref()).into_iter();
    status.flat_map(|status| status.pod_ips.iter().flatten()).map(|address| address.ip.as_str())
}

fn ordinal(pod: &str, group: &str) -> Option<i32> {
    number(pod.strip_prefix(group)?.strip_prefix('-')?).filter(|ordinal| *ordinal < MAX_CONSUMERS)
}

/// Only as Kubernetes and Spring write one: no sign, and no zero in front.
fn number(text: &str) -> Option<i32> {
    text.parse().ok().filter(|number: &i32| *number >= 0 && number.to_string() == text)
}
