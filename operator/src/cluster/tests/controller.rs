//! Just enough of the brokers' controller: registration, votes, drains and moves.

use std::collections::{BTreeMap, BTreeSet};

use klamm_client::{Address, Error};
use klamm_wire::{
    ErrorCode, NodeId,
    messages::rebalance::{
        AlterRebalanceRequest, BrokerLoad, DescribeRebalanceResponse, PlannedMove, action, throttle,
    },
};

use super::gate::Gate;
use crate::{
    cluster::scaling::{
        Live, Request,
        defaults::{INTERNAL_TOPICS, OFFSETS_TOPIC},
    },
    moves::{self, Copies, MIN_ISR},
    report::count,
};

pub type Ids = BTreeSet<NodeId>;

const PARTITIONS: usize = 6;
pub const PARTITION_BYTES: i64 = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rebalance {
    pub evens_out: bool,
    pub throttle: i64,
    pub factors: BTreeMap<String, i32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Controller {
    pub registered: Ids,
    pub up: Ids,
    pub voters: Ids,
    pub draining: Ids,
    pub topics: BTreeMap<String, Vec<Ids>>,
    pub settings: BTreeMap<String, String>,
    pub rebalance: Option<Rebalance>,
    /// The requests to start a rebalance that were granted.
    pub starts: usize,
    /// No move ends, and no vote changes hands.
    pub is_slow: bool,
    pub is_silent: bool,
    pub is_outpaced: bool,
    /// Moves that a person has chosen, outside any rebalance.
    pub chosen_moves: i32,
    pub gate: Gate,
}

impl Controller {
    pub fn create_topic(&mut self, name: &str, factor: usize) {
        let staying = self.staying();
        assert!(factor <= staying.len());
        let replicas = |index| staying.iter().cycle().skip(index).take(factor).copied().collect();
        self.topics.insert(name.into(), (0..PARTITIONS).map(replicas).collect());
    }

    pub fn staying(&self) -> Ids {
        &self.registered - &self.draining
    }

    pub fn replicas_on(&self, id: NodeId) -> usize {
        self.topics.values().flatten().filter(|replicas| replicas.contains(&id)).count()
    }

    pub fn copies(&self, topic: &str) -> Option<Copies> {
        let sizes = self.topics.get(topic)?.iter().map(|replicas| count(replicas.len()));
        let fewest = sizes.clone().min()?;
        Some(Copies { fewest, most: sizes.max()?, fewest_in_sync: fewest })
    }

    pub fn setting(&self, name: &str) -> i32 {
        self.settings[name].parse().unwrap()
    }

    /// Changes one vote, and ends one move.
    pub fn tick(&mut self) {
        if self.is_slow {
            return;
        }
        let ready = &(&self.staying() & &self.up) - &self.voters;
        let leaving = self.voters.intersection(&self.draining).next().copied();
        match (ready.first(), leaving) {
            (Some(&id), _) if (&self.voters - &self.draining).len() < 3 => {
                self.voters.insert(id);
            }
            (_, Some(id)) if self.voters.len() > 1 => _ = self.voters.remove(&id),
            _ => {}
        }
        match self.next_move() {
            Some((topic, index, to)) => {
                let replicas = &mut self.topics.get_mut(&topic).unwrap()[index];
                if to.difference(replicas).all(|id| self.up.contains(id)) {
                    *replicas = to;
                }
            }
            None => self.rebalance = None,
        }
    }

    fn next_move(&self) -> Option<(String, usize, Ids)> {
        let rebalance = self.rebalance.as_ref()?;
        let mut by_load = Vec::from_iter(self.staying());
        by_load.sort_by_key(|&id| self.replicas_on(id));
        let (emptiest, fullest) = (*by_load.first()?, *by_load.last()?);
        let is_uneven = self.replicas_on(fullest) > self.replicas_on(emptiest) + 1;
        for (topic, partitions) in &self.topics {
            for (index, from) in partitions.iter().enumerate() {
                let factor = rebalance.factors.get(topic).map_or(from.len(), |&it| it as usize);
                let mut choice = by_load.clone();
                choice.sort_by_key(|id| !from.contains(id));
                let mut to: Ids = choice.into_iter().take(factor).collect();
                if rebalance.evens_out && is_uneven && to.contains(&fullest) && to.insert(emptiest)
                {
                    to.remove(&fullest);
                }
                if to != *from {
                    return Some((topic.clone(), index, to));
                }
            }
        }
        None
    }

    fn plan(&self) -> Vec<PlannedMove> {
        let (mut future, mut moves) = (self.clone(), Vec::new());
        while let Some((topic, index, to)) = future.next_move() {
            let replicas = &mut future.topics.get_mut(&topic).unwrap()[index];
            let from = Vec::from_iter(std::mem::replace(replicas, to.clone()));
            let (partition, to) = (count(index), Vec::from_iter(to));
            moves.push(PlannedMove { topic, partition, from, to, bytes: PARTITION_BYTES });
        }
        moves
    }

    pub fn describe(&self) -> Live {
        let load = |&id: &NodeId| BrokerLoad {
            id,
            is_fenced: !self.up.contains(&id),
            is_draining: self.draining.contains(&id),
            is_voter: self.voters.contains(&id),
            replicas: count(self.replicas_on(id)),
            ..Default::default()
        };
        let (running, left) = (self.rebalance.as_ref(), count(self.plan().len()));
        let factors = running.iter().flat_map(|it| &it.factors);
        let rebalance = DescribeRebalanceResponse {
            is_running: running.is_some(),
            evens_out: running.is_some_and(|it| it.evens_out),
            throttle: running.map_or(throttle::UNLIMITED, |it| it.throttle),
            factors: factors.map(|(topic, &factor)| moves::factor(topic, factor)).collect(),
            moving_partitions: left.min(1) + self.chosen_moves,
            partitions_left: left + self.chosen_moves,
            bytes_left: i64::from(left) * PARTITION_BYTES,
            is_outpaced: self.is_outpaced,
            brokers: self.registered.iter().map(load).collect(),
            ..Default::default()
        };
        let (voters, settings) = (self.voters.clone(), self.settings.clone());
        let made = INTERNAL_TOPICS.into_iter().filter_map(|name| Some((name, self.copies(name)?)));
        let (internal_topics, permits) = (made.collect(), self.describe_permits());
        Live { rebalance, voters, settings, internal_topics, permits }
    }

    pub fn answer(&mut self, request: &Request) -> Result<Vec<PlannedMove>, Error> {
        match request {
            Request::Alter(request) => return self.alter(request),
            Request::Unregister(id) => {
                assert!(!self.up.contains(id) && self.replicas_on(*id) == 0, "{id} is in use");
                self.registered.remove(id);
                self.draining.remove(id);
                self.gate.permits.remove(id);
            }
            Request::Configure(settings) => {
                let before = self.settings.clone();
                self.settings.extend(settings.clone());
                let min_isr = self.setting(MIN_ISR);
                if before.get(MIN_ISR).is_some_and(|it| it.parse::<i32>().unwrap() < min_isr) {
                    let copies = self.copies(OFFSETS_TOPIC).map_or(i32::MAX, |it| it.fewest);
                    assert!(copies >= self.setting("default.replication.factor"), "too early");
                }
            }
        }
        Ok(Vec::new())
    }

    pub fn alter(&mut self, request: &AlterRebalanceRequest) -> Result<Vec<PlannedMove>, Error> {
        if request.action == action::THROTTLE {
            self.rebalance.iter_mut().for_each(|it| it.throttle = request.throttle);
            return Ok(Vec::new());
        }
        let mut next = self.clone();
        next.draining = request.drain.clone().map_or(next.draining, Ids::from_iter);
        assert!(next.draining.is_subset(&self.registered));
        if request.action == action::MARK {
            *self = next;
            return Ok(Vec::new());
        }
        let keeps_throttle = request.keeps_throttle && self.rebalance.is_some();
        let rebalance = next.rebalance.get_or_insert_default();
        rebalance.evens_out |= request.even_out;
        if request.throttle != throttle::UNCHANGED && !keeps_throttle {
            rebalance.throttle = request.throttle;
        }
        rebalance
            .factors
            .extend(request.factors.iter().map(|it| (it.topic.clone(), it.factor.into())));
        let factors = rebalance.factors.clone();
        for topic in self.topics.keys() {
            let factor = factors.get(topic).copied().or(self.copies(topic).map(|it| it.most));
            if factor > Some(count(next.staying().len())) {
                return Err(Error::Refused {
                    address: Address { host: "broker".into(), port: 1 },
                    subject: "the rebalance".into(),
                    code: ErrorCode::INVALID_REPLICATION_FACTOR,
                    message: Some(format!("Topic '{topic}' needs more brokers.")),
                });
            }
        }
        if request.action == action::PLAN {
            return Ok(next.plan());
        }
        *self = Self { starts: self.starts + 1, ..next };
        Ok(Vec::new())
    }
}
