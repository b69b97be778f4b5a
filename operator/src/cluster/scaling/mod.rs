//! Brings the brokers to the number and the zones of the spec, and has the data follow.
//!
//! The controller in the brokers does the moving. What the operator has asked of it, or has yet
//! to, is in the identity's [`Progress`](super::identity::Progress).

pub mod defaults;
mod layout;
mod rebalance;
mod removal;
mod request;
pub mod status;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use klamm_crds::{KafkaCluster, MAX_REPLICAS};
use klamm_wire::{
    NodeId,
    messages::{
        permits::DescribePermitsResponse,
        rebalance::{BrokerLoad, DescribeRebalanceResponse},
    },
};

use self::layout::Layout;
pub use self::request::{Reply, Request};
use super::{
    identity::{Evening, Identity},
    observed::Observed,
    unsupported,
};
use crate::{
    moves::Copies,
    report::{Notice, Problem, list},
};

/// What the brokers say of themselves and their data.
#[derive(Clone, Debug, Default)]
pub struct Live {
    pub rebalance: DescribeRebalanceResponse,
    /// A first voter has its vote even if it never registers.
    pub voters: BTreeSet<NodeId>,
    /// The dynamic settings of the whole cluster.
    pub settings: BTreeMap<String, String>,
    /// Those that have been made.
    pub internal_topics: BTreeMap<&'static str, Copies>,
    pub permits: DescribePermitsResponse,
}

impl Live {
    /// `None` if it is not registered.
    fn broker(&self, id: NodeId) -> Option<&BrokerLoad> {
        self.rebalance.brokers.iter().find(|broker| broker.id == id)
    }

    fn draining(&self) -> BTreeSet<NodeId> {
        self.rebalance.brokers.iter().filter(|it| it.is_draining).map(|it| it.id).collect()
    }
}

pub struct Scaling {
    /// To be recorded before any set is resized, and before the requests.
    pub identity: Identity,
    /// Tells of what is new in it.
    pub news: Vec<Notice>,
    pub requests: Vec<Request>,
    /// Whether the requests, once granted, have started the evening out that was due.
    pub starts_evening: bool,
    /// What is still to happen.
    pub pending: Vec<Problem>,
}

/// What every decision of one pass rests on.
#[derive(Clone, Copy)]
struct Facts<'a> {
    cluster: &'a KafkaCluster,
    observed: &'a Observed,
    /// `None` if the controller of this very cluster has not answered. Unknown means wait.
    live: Option<&'a Live>,
    now: Timestamp,
}

pub fn plan(
    cluster: &KafkaCluster,
    identity: Identity,
    observed: &Observed,
    now: Timestamp,
) -> Scaling {
    let answer = observed.live(&identity);
    let facts = Facts { cluster, observed, live: answer.and_then(|it| it.as_ref().ok()), now };
    let mut scaling = Scaling {
        identity,
        news: Vec::new(),
        requests: Vec::new(),
        starts_evening: false,
        pending: Vec::new(),
    };
    if let Some(Err(problem)) = answer {
        let message = format!("Waiting for the controller to answer: {}", problem.message);
        scaling.pending.push(Problem::wait(problem.reason, message));
    }
    scaling.identity.defaults = Some(defaults::in_force(cluster, &scaling.identity));
    scaling.adopt_scaled_sets(observed);
    let can_place = unsupported::zone_change(cluster, &scaling.identity).is_none();
    // Whether the name of a new zone's set is free is only read once the zone is recorded.
    if can_place && scaling.identity.admit_zones(cluster) {
        scaling.pending.push(Problem::wait("Updating", "Recording the new zones"));
        return scaling;
    }
    let layout = match can_place {
        true => Layout::wanted(cluster, &scaling.identity, facts.live),
        false => Layout::present(&scaling.identity),
    };
    scaling.grow(&layout);
    let was_removing = scaling.identity.progress.removing.is_some();
    scaling.finish_removal(facts);
    // A drain lists every draining broker, and is refused for one that has just been unregistered.
    if !scaling.requests.is_empty() {
        return scaling;
    }
    scaling.follow_defaults(facts, &layout);
    let may_shrink = scaling.rebalance(facts, &layout);
    if may_shrink && !was_removing {
        scaling.begin_removal(facts, &layout);
    }
    scaling.settle_zones(facts, &layout);
    scaling
}

impl Scaling {
    /// A broker that was added by scaling a set by hand may hold data by now.
    fn adopt_scaled_sets(&mut self, observed: &Observed) {
        let shrinking = self.identity.zone_of_removal().map(|(index, _)| index);
        for index in 0..self.identity.zones.len() {
            let zone = &self.identity.zones[index];
            let in_set = observed.set_size(zone).min(MAX_REPLICAS);
            let known = zone.brokers + i32::from(shrinking == Some(index));
            if in_set > known {
                self.identity.raise(index, in_set);
            }
        }
    }

    fn grow(&mut self, layout: &Layout) {
        let added: Vec<_> = layout.missing(&self.identity).map(|broker| broker.id).collect();
        if added.is_empty() {
            return;
        }
        for (index, &brokers) in layout.brokers.iter().enumerate() {
            self.identity.raise(index, brokers);
        }
        if self.identity.formed.is_some() {
            self.identity.progress.evening = Some(Evening::Due);
        }
        self.news.push(Notice::normal("ScalingOut", format!("Adding brokers {}.", list(added))));
    }

    /// Until a change of zones is complete, removing `rack.zones` takes it back.
    fn settle_zones(&mut self, facts: Facts, layout: &Layout) {
        let is_complete = facts.live.is_some_and(|live| layout.is_registered(&self.identity, live))
            && layout.surplus(&self.identity).next().is_none();
        if is_complete {
            for (zone, is_wanted) in self.identity.zones.iter_mut().zip(&layout.is_wanted) {
                zone.unused = !is_wanted;
            }
        }
    }
}
