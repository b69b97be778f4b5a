//! Just enough of the controller's permits.

use std::collections::BTreeMap;

use klamm_client::ConfigChange;
use klamm_wire::{
    NodeId,
    messages::permits::{
        AlterPermitsRequest, AlterPermitsResponse, BrokerStanding, DescribePermitsResponse, Sample,
        purpose,
    },
};

use super::controller::{Controller, Ids};
use crate::{cluster::chore::Chore, moves::MIN_ISR, report::count};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gate {
    pub permits: BTreeMap<NodeId, String>,
    /// In none of their ISRs.
    pub behind: Ids,
    /// Have yet to get their leaderships back.
    pub away: Ids,
    pub refilling: Ids,
    /// The pod that each broker last registered from, and the feature level that it supports.
    runs: BTreeMap<NodeId, (String, i16)>,
    /// Above the first.
    pub levels_finalized: i16,
}

impl Gate {
    pub fn register(&mut self, id: NodeId, pod: &str, level: i16) {
        let last = self.runs.insert(id, (pod.to_owned(), level));
        if last.is_some_and(|(last, _)| last != pod) {
            self.permits.remove(&id);
            self.away.insert(id);
        }
    }
}

fn sample(names: Vec<String>) -> Sample {
    Sample { total: count(names.len()), names }
}

impl Controller {
    fn partitions(&self) -> impl Iterator<Item = (&String, String, &Ids)> {
        self.topics.iter().flat_map(|(topic, partitions)| {
            let named = move |(index, replicas)| (topic, format!("{topic}-{index}"), replicas);
            partitions.iter().enumerate().map(named)
        })
    }

    fn judge(&self, going: &Ids, purpose: i8) -> AlterPermitsResponse {
        let mut in_sync = &self.up - &self.gate.behind;
        in_sync.retain(|id| going.contains(id) || !self.gate.permits.contains_key(id));
        // Whether a group keeps enough, or else loses one where it never had any to spare.
        let verdict = |group: &Ids, needed: usize| {
            let (before, after) = (group & &in_sync, &(group & &in_sync) - going);
            let is_exposed =
                group.len() <= needed && before == *group && after.len() + 1 == group.len();
            (after == before || after.len() >= needed || is_exposed, is_exposed)
        };
        let min_isr = self.settings.get(MIN_ISR).map_or(1, |it| it.parse().unwrap());
        let (mut blocking, mut exposed, mut discarded) = (Vec::new(), Vec::new(), Vec::new());
        for (topic, name, replicas) in self.partitions() {
            let (passes, is_exposed) = verdict(replicas, min_isr);
            let is_lost = purpose == purpose::REPLACE && replicas.is_subset(going);
            if purpose == purpose::DISCARD && replicas.is_subset(going) {
                discarded.push(name.clone());
            }
            blocking.extend((!passes || is_lost).then_some(name));
            exposed.extend(is_exposed.then(|| topic.clone()));
        }
        exposed.dedup();
        let (has_quorum, exposes_quorum) = verdict(&self.voters, self.voters.len() / 2 + 1);
        let is_busy = purpose != purpose::RESTART && !(&self.gate.refilling - going).is_empty();
        let obstacle = [
            (!blocking.is_empty(), "partitions need it"),
            (!has_quorum, "the quorum needs it"),
            (is_busy, "another disk is being filled"),
        ];
        AlterPermitsResponse {
            obstacle: obstacle.iter().find(|it| it.0).map(|it| it.1.to_owned()),
            blocking_partitions: sample(blocking),
            exposed_topics: sample(exposed),
            discarded_partitions: sample(discarded),
            exposes_quorum,
            ..Default::default()
        }
    }

    pub fn take_permit(&mut self, request: &AlterPermitsRequest) -> AlterPermitsResponse {
        assert!(request.brokers.iter().all(|id| self.registered.contains(id)), "{request:?}");
        let mut answer = self.judge(&request.brokers.iter().copied().collect(), request.purpose);
        let mut holders = request.brokers.iter().filter_map(|id| self.gate.permits.get(id));
        if let Some(other) = holders.find(|holder| **holder != request.holder) {
            answer.obstacle = Some(format!("{other} holds it"));
        }
        if answer.obstacle.is_none() {
            self.gate
                .permits
                .extend(request.brokers.iter().map(|&id| (id, request.holder.clone())));
        }
        answer
    }

    /// The voter with the lowest id that is up is the controller.
    pub fn describe_permits(&self) -> DescribePermitsResponse {
        let standing = |&id: &NodeId| {
            let is_behind = self.gate.behind.contains(&id) || !self.up.contains(&id);
            let behind = self.partitions().filter(|it| is_behind && it.2.contains(&id));
            BrokerStanding {
                id,
                is_up: self.up.contains(&id),
                permit_holder: self.gate.permits.get(&id).cloned(),
                obstacle: self.judge(&[id].into(), purpose::RESTART).obstacle,
                behind: sample(behind.map(|it| it.1).collect()),
                leaderships_away: self.gate.away.contains(&id).into(),
                is_refilling: self.gate.refilling.contains(&id),
                max_feature_level: self.gate.runs[&id].1,
            }
        };
        DescribePermitsResponse {
            controller: self.voters.intersection(&self.up).next().copied().unwrap_or(NodeId::NONE),
            feature_level: 1 + self.gate.levels_finalized,
            brokers: self.registered.iter().map(standing).collect(),
            ..Default::default()
        }
    }

    pub fn tend(&mut self, chore: &Chore) {
        match chore {
            Chore::Configure(changes) => {
                for change in changes.clone() {
                    match change {
                        ConfigChange::Set { name, value } => self.settings.insert(name, value),
                        ConfigChange::Delete { name } => self.settings.remove(&name),
                        other => panic!("{other:?}"),
                    };
                }
            }
            Chore::ReturnPermits(brokers) => {
                assert!(brokers.iter().all(|id| self.up.contains(id)), "{brokers:?} are not back");
                self.gate.permits.retain(|id, _| !brokers.contains(id));
            }
            Chore::ElectPreferredLeaders if self.is_slow => {}
            Chore::ElectPreferredLeaders => self.gate.away.clear(),
            Chore::FinalizeFeatureLevel(level) => {
                assert!(self.registered.iter().all(|id| self.gate.runs[id].1 >= *level));
                self.gate.levels_finalized = level - 1;
            }
        }
    }
}
