//! The default replication factor and min ISR, which follow the cluster's size without a restart.

use klamm_crds::{DefaultsInForce, KafkaCluster};

use super::{Facts, Layout, Live, Request, Scaling};
use crate::{
    cluster::{identity::Identity, properties::Properties},
    moves::{self, MIN_ISR},
    report::{Notice, Problem, count},
};

pub const OFFSETS_TOPIC: &str = "__consumer_offsets";
/// They follow the default factor. The brokers make each on its first use.
pub const INTERNAL_TOPICS: [&str; 2] = [OFFSETS_TOPIC, "__transaction_state"];

fn for_size(cluster: &KafkaCluster, brokers: i32) -> DefaultsInForce {
    let spec = &cluster.spec.topic_defaults;
    DefaultsInForce {
        replication_factor: spec.replication_factor(brokers),
        min_in_sync_replicas: spec.min_in_sync_replicas(brokers),
    }
}

pub fn in_force(cluster: &KafkaCluster, identity: &Identity) -> DefaultsInForce {
    let recorded = identity.defaults.filter(|_| identity.formed.is_some());
    recorded.unwrap_or_else(|| for_size(cluster, identity.broker_count()))
}

pub fn settings(defaults: DefaultsInForce) -> Properties {
    let settings = [
        ("default.replication.factor", defaults.replication_factor),
        ("offsets.topic.replication.factor", defaults.replication_factor),
        (MIN_ISR, defaults.min_in_sync_replicas),
    ];
    settings.into_iter().map(|(name, value)| (name.to_owned(), value.to_string())).collect()
}

/// Whether the brokers have these as their dynamic settings.
pub fn are_applied(defaults: DefaultsInForce, live: &Live) -> bool {
    settings(defaults).iter().all(|(name, value)| live.settings.get(name) == Some(value))
}

/// Whether only having fewer brokers, and no word of the user's, would lower the factor.
pub fn would_fall_silently(cluster: &KafkaCluster, present: DefaultsInForce) -> bool {
    cluster.spec.topic_defaults.replication_factor.is_none()
        && for_size(cluster, cluster.spec.replicas).replication_factor
            < for_size(cluster, present.replication_factor).replication_factor
}

fn internal_topics_have(factor: i32, live: &Live) -> bool {
    live.internal_topics.iter().all(|(topic, copies)| {
        let is_ordered = moves::ordered_factor(&live.rebalance, topic).is_some();
        copies.fewest_in_sync >= factor || (!is_ordered && copies.fewest >= factor)
    })
}

impl Scaling {
    /// Upward: brokers, then the factor, then the copies of the internal topics, and min ISR last.
    /// Downward, the settings change at once, and so before any copy goes.
    pub(super) fn follow_defaults(&mut self, facts: Facts, layout: &Layout) {
        let (Some(live), cluster) = (facts.live, facts.cluster) else { return };
        let present = in_force(cluster, &self.identity);
        let wanted = match would_fall_silently(cluster, present) {
            true => present,
            false => for_size(cluster, cluster.spec.replicas),
        };
        let staying = layout.staying(&self.identity).filter_map(|broker| live.broker(broker.id));
        let usable = count(staying.filter(|it| !it.is_fenced && !it.is_draining).count());

        let mut next = present;
        if wanted.replication_factor <= present.replication_factor.max(usable) {
            next.replication_factor = wanted.replication_factor;
        }
        let has_the_copies = present.replication_factor == wanted.replication_factor
            && are_applied(present, live)
            && internal_topics_have(wanted.replication_factor, live);
        if wanted.min_in_sync_replicas < present.min_in_sync_replicas || has_the_copies {
            next.min_in_sync_replicas = wanted.min_in_sync_replicas;
        }

        self.identity.defaults = Some(next);
        if next != present {
            let message = format!("The defaults are now {}.", describe(next));
            self.news.push(Notice::normal("DefaultsChanged", message));
        }
        if next.min_in_sync_replicas > present.min_in_sync_replicas {
            let message = format!(
                "An older topic with {} replicas and no min ISR of its own now refuses acks=all \
                 while one of them is down. Raise its replication factor.",
                next.min_in_sync_replicas
            );
            self.news.push(Notice::warning("MinIsrRaised", message));
        }
        if !are_applied(next, live) {
            self.requests.push(Request::Configure(settings(next)));
        }
        if next != wanted || !are_applied(next, live) {
            let message = format!("Bringing the defaults to {}", describe(wanted));
            self.pending.push(Problem::wait("ChangingDefaults", message));
        }
    }
}

fn describe(defaults: DefaultsInForce) -> String {
    let DefaultsInForce { replication_factor, min_in_sync_replicas } = defaults;
    format!("a replication factor of {replication_factor} and min ISR {min_in_sync_replicas}")
}
