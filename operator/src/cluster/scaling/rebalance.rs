//! What the controller is asked to move: off the brokers that leave, and onto those that came.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::{
    NodeId,
    messages::rebalance::{AlterRebalanceRequest, DescribeRebalanceResponse, action},
};

use super::{
    Facts, Layout, Live, Request, Scaling,
    defaults::{self, INTERNAL_TOPICS},
};
use crate::{
    cluster::identity::Evening,
    moves,
    report::{Problem, list},
};

/// Evening out would undo moves that someone has chosen one by one.
fn has_chosen_moves(live: &DescribeRebalanceResponse) -> bool {
    live.moving_partitions > 0
        && !live.evens_out
        && live.factors.is_empty()
        && !live.brokers.iter().any(|broker| broker.is_draining && broker.replicas > 0)
}

/// One request, so that a refusal of any part changes nothing.
#[derive(Default)]
struct Order {
    /// Besides those that are draining already.
    drain: BTreeSet<NodeId>,
    even_out: bool,
    factors: BTreeMap<&'static str, i32>,
}

impl Order {
    fn is_empty(&self) -> bool {
        self.drain.is_empty() && !self.even_out && self.factors.is_empty()
    }

    fn request(&self, facts: Facts, live: &Live) -> AlterRebalanceRequest {
        let drain = live.draining().union(&self.drain).copied().collect();
        AlterRebalanceRequest {
            even_out: self.even_out,
            drain: (!self.drain.is_empty()).then_some(drain),
            factors: self
                .factors
                .iter()
                .map(|(topic, factor)| moves::factor(topic, *factor))
                .collect(),
            ..moves::start(facts.cluster)
        }
    }
}

impl Scaling {
    /// Returns whether brokers may be removed, which they may not before their drain is granted.
    pub(super) fn rebalance(&mut self, facts: Facts, layout: &Layout) -> bool {
        let surplus: BTreeSet<_> = layout.surplus(&self.identity).map(|it| it.id).collect();
        let leaving = format!("Removing brokers {}", list(&surplus));
        let Some(live) = facts.live else {
            let message = format!("{leaving} waits for the cluster to form and to answer");
            self.pending.extend((!surplus.is_empty()).then(|| Problem::wait("ScalingIn", message)));
            return false;
        };
        self.apply_throttle(facts, &live.rebalance);
        self.track_evening(layout, live);
        if self.take_back_drains(facts, live, &surplus) {
            return false;
        }
        let order = match self.order(facts, layout, live, &surplus) {
            Ok(order) => order,
            Err(problem) => {
                self.pending.push(problem);
                return false;
            }
        };
        if !facts.cluster.spec.rebalance.is_automatic() && !order.is_empty() {
            if !surplus.is_empty() {
                self.tell_what_is_left(facts, live, &surplus, &order);
            }
            return self.only_preview(facts, live, &order, &leaving);
        }
        self.tell_what_is_left(facts, live, &surplus, &order);
        if !order.is_empty() {
            self.starts_evening = order.even_out;
            self.claim_drains(live, &order);
            self.requests.push(Request::Alter(order.request(facts, live)));
        }
        order.drain.is_empty()
    }

    /// Only an edit is applied, so that a throttle from the command line stands until then.
    fn apply_throttle(&mut self, facts: Facts, live: &DescribeRebalanceResponse) {
        let throttle = facts.cluster.spec.rebalance.bytes_per_second();
        let last = self.identity.progress.throttle;
        if last.is_some_and(|last| last != throttle) && live.is_running && live.throttle != throttle
        {
            let change =
                AlterRebalanceRequest { action: action::THROTTLE, throttle, ..Default::default() };
            self.requests.push(Request::Alter(change));
        } else {
            self.identity.progress.throttle = Some(throttle);
        }
    }

    /// Anyone's evening out will do. One that is cancelled is not started again.
    fn track_evening(&mut self, layout: &Layout, live: &Live) {
        let covers_all = live.rebalance.evens_out && layout.is_registered(&self.identity, live);
        let evening = &mut self.identity.progress.evening;
        match evening {
            Some(Evening::Due) if covers_all => *evening = Some(Evening::Started),
            Some(Evening::Started) if !live.rebalance.is_running => *evening = None,
            _ => {}
        }
    }

    /// Ends the operator's own drains of brokers that are to stay after all. Returns whether any is.
    fn take_back_drains(&mut self, facts: Facts, live: &Live, surplus: &BTreeSet<NodeId>) -> bool {
        let (progress, draining) = (&mut self.identity.progress, live.draining());
        let removing = progress.removing.as_ref().map(|removal| NodeId(removal.id));
        let is_leaving = |id: &NodeId| surplus.contains(id) || removing == Some(*id);
        progress.draining.retain(|&id| is_leaving(&NodeId(id)) || draining.contains(&NodeId(id)));
        let (returning, others): (Vec<_>, Vec<_>) = draining
            .into_iter()
            .partition(|id| progress.draining.contains(&id.0) && !is_leaving(id));
        if returning.is_empty() {
            return false;
        }
        progress.evening = Some(Evening::Due);
        self.requests.push(Request::Alter(moves::mark_draining(facts.cluster, others)));
        let message = format!("Ending the drain of brokers {}", list(returning));
        self.pending.push(Problem::wait("Rebalancing", message));
        true
    }

    fn order(
        &self,
        facts: Facts,
        layout: &Layout,
        live: &Live,
        surplus: &BTreeSet<NodeId>,
    ) -> Result<Order, Problem> {
        let (spec, rebalance) = (&facts.cluster.spec, &live.rebalance);
        let defaults = defaults::in_force(facts.cluster, &self.identity);
        if !surplus.is_empty() && defaults::would_fall_silently(facts.cluster, defaults) {
            let held = "The default replication factor is";
            return Err(needs_lower_factor(held, defaults.replication_factor, spec.replicas));
        }
        // A drain that was cancelled is taken up again, since the spec still needs it.
        let registered = surplus.iter().filter_map(|id| live.broker(*id));
        let undrained =
            registered.filter(|it| !it.is_draining || (it.replicas > 0 && !rebalance.is_running));
        let mut order = Order { drain: undrained.map(|it| it.id).collect(), ..Order::default() };
        let is_registered = layout.is_registered(&self.identity, live);
        if !order.drain.is_empty() && !is_registered && layout.changes_zones(&self.identity) {
            let message = "The zones change once the brokers that take the data have registered";
            return Err(Problem::wait("ChangingZones", message));
        }

        for (&topic, copies) in &live.internal_topics {
            let ordered = moves::ordered_factor(rebalance, topic);
            let most = if moves::is_idle(rebalance) { copies.most } else { copies.fewest };
            let most = ordered.unwrap_or(most);
            let is_in_the_way = !order.drain.is_empty() && most > spec.replicas;
            if is_in_the_way && spec.topic_defaults.replication_factor.is_none() {
                let held = format!("Topic {topic} has a replication factor of");
                return Err(needs_lower_factor(&held, most, spec.replicas));
            }
            if is_in_the_way || ordered.unwrap_or(copies.fewest) < defaults.replication_factor {
                if !defaults::are_applied(defaults, live) {
                    return Err(Problem::wait("ChangingDefaults", "Data moves after that"));
                }
                // It keeps as many copies as fit, even if new topics get fewer.
                let factor =
                    if is_in_the_way { spec.replicas } else { defaults.replication_factor };
                order.factors.insert(topic, factor);
            }
        }

        let is_due = self.identity.progress.evening == Some(Evening::Due);
        order.even_out =
            (is_due || !order.drain.is_empty()) && is_registered && !has_chosen_moves(rebalance);
        Ok(order)
    }

    /// The drains are recorded as the operator's own before they are asked for.
    fn claim_drains(&mut self, live: &Live, order: &Order) {
        let draining = live.draining();
        self.identity.progress.draining.extend(order.drain.difference(&draining).map(|id| id.0));
    }

    /// Brokers that are empty already are still drained, since that moves nothing.
    fn only_preview(&mut self, facts: Facts, live: &Live, order: &Order, leaving: &str) -> bool {
        let is_empty = |id: &NodeId| live.broker(*id).is_some_and(|it| it.replicas == 0);
        if !order.drain.is_empty() && order.drain.iter().all(is_empty) {
            self.claim_drains(live, order);
            let brokers = live.draining().union(&order.drain).copied().collect();
            self.requests.push(Request::Alter(moves::mark_draining(facts.cluster, brokers)));
            return false;
        }
        let preview = AlterRebalanceRequest { action: action::PLAN, ..order.request(facts, live) };
        self.requests.push(Request::Alter(preview));
        if !order.drain.is_empty() {
            self.pending.insert(0, moves::not_automatic(leaving));
        } else if let Some((topic, factor)) = order.factors.first_key_value() {
            let what = format!("Giving {topic} a replication factor of {factor}");
            self.pending.insert(0, moves::not_automatic(&what));
        }
        order.drain.is_empty()
    }

    fn tell_what_is_left(
        &mut self,
        facts: Facts,
        live: &Live,
        surplus: &BTreeSet<NodeId>,
        order: &Order,
    ) {
        let changes = |topic: &&str| {
            order.factors.contains_key(topic)
                || moves::ordered_factor(&live.rebalance, topic).is_some()
        };
        let changing = list(INTERNAL_TOPICS.into_iter().filter(changes));
        let evening = self.identity.progress.evening;
        let is_automatic = facts.cluster.spec.rebalance.is_automatic();
        let (reason, message) = match evening.filter(|_| is_automatic) {
            _ if !surplus.is_empty() => {
                let brokers = list(surplus);
                ("ScalingIn", format!("Brokers {brokers} go once they have no replica and no vote"))
            }
            Some(Evening::Due) if !order.even_out && has_chosen_moves(&live.rebalance) => {
                ("Rebalancing", "The data is spread once the moves under way have ended".into())
            }
            Some(Evening::Due) if !order.even_out => {
                ("Rebalancing", "The data is spread once every broker has registered".into())
            }
            Some(_) => ("Rebalancing", "Spreading the data over the brokers".into()),
            None if !changing.is_empty() => {
                ("Rebalancing", format!("Changing the replication factor of {changing}"))
            }
            None => return,
        };
        self.pending.insert(0, Problem::wait(reason, message));
    }
}

fn needs_lower_factor(what_it_is: &str, factor: i32, brokers: i32) -> Problem {
    let message = format!(
        "{what_it_is} {factor}, which {brokers} broker(s) cannot hold, so none is removed. To keep \
         fewer copies of new topics and of the internal ones, set \
         spec.topicDefaults.replicationFactor to {brokers}. Otherwise set spec.replicas to \
         {factor} or more"
    );
    Problem::fault("ScaleInBlocked", message)
}
