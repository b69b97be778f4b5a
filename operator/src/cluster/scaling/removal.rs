//! Takes one empty broker out of its set, and then out of the cluster.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::SignedDuration};
use klamm_wire::messages::rebalance::BrokerLoad;

use super::{Facts, Layout, Live, Request, Scaling};
use crate::{
    cluster::{
        child::Kind,
        identity::{Broker, Removal},
        pods,
    },
    report::{Notice, Problem},
};

/// Ample for a broker that has started to register, and for the voters to elect a controller.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);

/// Whether the broker has neither a replica nor a vote, and can get none.
fn is_dispensable(broker: &Broker, live: &Live) -> bool {
    let is_spent = |it: &BrokerLoad| it.is_draining && it.replicas == 0 && !it.is_voter;
    !live.voters.contains(&broker.id) && live.broker(broker.id).is_none_or(is_spent)
}

impl Scaling {
    /// A set can only lose its last pod.
    pub(super) fn begin_removal(&mut self, facts: Facts, layout: &Layout) {
        let Some(live) = facts.live else { return };
        // It could be given replicas or a vote between this read and its end.
        let is_about_to_register = |broker: &Broker| {
            let started = facts.observed.pods.get(&broker.pod).and_then(pods::running_since);
            live.broker(broker.id).is_none()
                && started.is_some_and(|started| facts.now.duration_since(started) < PATIENCE)
        };
        let zones = self.identity.zones.iter_mut().zip(&layout.brokers);
        let crowded = zones.filter(|(zone, wanted)| zone.brokers > **wanted);
        let candidates = crowded
            .map(|(zone, _)| (zone.broker(zone.brokers - 1), zone))
            .filter(|(last, _)| is_dispensable(last, live) && !is_about_to_register(last));
        let Some((broker, zone)) = candidates.max_by_key(|(_, zone)| zone.brokers) else { return };
        zone.brokers -= 1;
        self.identity.progress.removing = Some(Removal { id: broker.id.0, time: Time(facts.now) });
        let message = format!("Stopping {}, which has no replica and no vote.", broker.pod);
        self.news.push(Notice::normal("StoppingBroker", message));
    }

    pub(super) fn finish_removal(&mut self, facts: Facts) {
        let Some((index, since)) = self.identity.zone_of_removal() else { return };
        let zone = &self.identity.zones[index];
        let broker = zone.next_broker();
        let is_in_set = facts.observed.set_size(zone) > zone.brokers;
        let must_return = match facts.live {
            Some(live) => !is_dispensable(&broker, live),
            // If it got a vote at the last moment, there may be no controller without it.
            None => is_in_set || facts.now.duration_since(since) > PATIENCE,
        };
        if must_return {
            let message = format!("Keeping {} until it is seen to be drained again.", broker.pod);
            self.news.push(Notice::warning("RemovalUndone", message));
            return self.identity.raise(index, zone.brokers + 1);
        }

        let set = facts.observed.child(Kind::StatefulSet, &zone.stateful_set);
        let is_gone = !is_in_set
            && set.is_none_or(pods::is_caught_up)
            && !facts.observed.pods.contains_key(&broker.pod);
        match facts.live.filter(|_| is_gone).map(|live| live.broker(broker.id)) {
            Some(None) => {
                self.identity.progress.removing = None;
                let message = format!(
                    "Broker {} has left the cluster. Its claim {} is kept, and may be deleted.",
                    broker.id,
                    broker.claim()
                );
                self.news.push(Notice::normal("BrokerRemoved", message));
                return;
            }
            Some(Some(registered)) if registered.is_fenced => {
                self.requests.push(Request::Unregister(broker.id));
            }
            _ => {}
        }
        let message = format!(
            "Removing {}. A pod on a dead node stays until that node returns or is deleted",
            broker.pod
        );
        self.pending.push(Problem::wait("ScalingIn", message));
    }
}
