//! How many brokers each zone is to have.

use std::cmp::Reverse;

use klamm_crds::{KafkaCluster, MAX_REPLICAS};

use super::Live;
use crate::{
    cluster::identity::{Broker, Identity, Zone},
    report::count,
};

/// Its lists are in the order of the identity's zones.
pub struct Layout {
    pub brokers: Vec<i32>,
    pub is_wanted: Vec<bool>,
}

impl Layout {
    /// Shares the brokers out evenly. It stays the same while the cluster approaches it.
    pub fn wanted(cluster: &KafkaCluster, identity: &Identity, live: Option<&Live>) -> Self {
        let named = &cluster.spec.rack.zones;
        let is_wanted = |zone: &Zone| match &zone.name {
            Some(name) if !named.is_empty() => named.contains(name),
            _ => !zone.unused,
        };
        let mut wanted: Vec<_> =
            identity.zones.iter().enumerate().filter(|(_, zone)| is_wanted(zone)).collect();
        let total = cluster.spec.replicas.clamp(1, MAX_REPLICAS);
        let zones = count(wanted.len()).max(1);
        let (each, left_over) = (total / zones, total % zones);

        // One more goes where there is one already, and best one that has come up and is in use.
        wanted.sort_by_key(|(_, zone)| {
            let extra = live.and_then(|live| live.broker(zone.broker(each).id));
            Reverse((zone.brokers > each, extra.map(|broker| !broker.is_draining)))
        });
        let mut brokers = vec![0; identity.zones.len()];
        for ((index, _), rank) in wanted.into_iter().zip(0..) {
            brokers[index] = each + i32::from(rank < left_over);
        }
        Self { brokers, is_wanted: identity.zones.iter().map(is_wanted).collect() }
    }

    pub fn present(identity: &Identity) -> Self {
        let (brokers, is_wanted) = identity.zones.iter().map(|it| (it.brokers, !it.unused)).unzip();
        Self { brokers, is_wanted }
    }

    fn zones<'a>(&self, identity: &'a Identity) -> impl Iterator<Item = (&'a Zone, i32)> {
        identity.zones.iter().zip(self.brokers.iter().copied())
    }

    pub fn staying(&self, identity: &Identity) -> impl Iterator<Item = Broker> {
        self.zones(identity).flat_map(|(zone, wanted)| (0..wanted).map(|it| zone.broker(it)))
    }

    pub fn missing(&self, identity: &Identity) -> impl Iterator<Item = Broker> {
        let zones = self.zones(identity);
        zones.flat_map(|(zone, wanted)| (zone.brokers..wanted).map(|it| zone.broker(it)))
    }

    pub fn surplus(&self, identity: &Identity) -> impl Iterator<Item = Broker> {
        let zones = self.zones(identity);
        zones.flat_map(|(zone, wanted)| (wanted..zone.brokers).map(|it| zone.broker(it)))
    }

    /// Whether every broker that stays is registered, and so counts in the controller's plans.
    pub fn is_registered(&self, identity: &Identity, live: &Live) -> bool {
        self.staying(identity).all(|broker| live.broker(broker.id).is_some())
    }

    pub fn changes_zones(&self, identity: &Identity) -> bool {
        identity.zones.iter().zip(&self.is_wanted).any(|(zone, wanted)| zone.unused == *wanted)
    }
}
