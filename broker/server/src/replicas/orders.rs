//! Which fetcher follows which partition.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_metadata::Image;
use klamm_wire::{BrokerEpoch, LeaderEpoch, NodeId, PartitionId};
use tracing::error;

use super::throttle::Quota;
use super::{Partition, Replicas};
use crate::env::Address;

/// Each lane to a leader has a connection of its own, so that no write waits behind a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lane {
    Main,
    /// Replicas out of sync that are being added, refilled or throttled, by what this broker charges.
    Copy(Option<Quota>),
}

/// What one fetcher is to do.
pub(super) struct Orders {
    pub link: Link,
    pub partitions: BTreeMap<PartitionId, (LeaderEpoch, Arc<Partition>)>,
}

/// The two processes that a fetcher runs between.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Link {
    pub address: Address,
    pub leader_registration: BrokerEpoch,
    pub own_registration: BrokerEpoch,
}

impl Orders {
    pub fn same_as(&self, other: &Self) -> bool {
        let mut pairs = self.partitions.values().zip(other.partitions.values());
        self.link == other.link
            && self.partitions.len() == other.partitions.len()
            && pairs.all(|(a, b)| a.0 == b.0 && Arc::ptr_eq(&a.1, &b.1))
    }
}

impl Replicas {
    pub(super) fn fetch_orders(
        &self,
        image: &Image,
        own_registration: BrokerEpoch,
    ) -> BTreeMap<(NodeId, Lane), Arc<Orders>> {
        let mut followed: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for partition in self.all() {
            if let Some(state) = image.partition(partition.id)
                && let Some(leader) = state.leader.filter(|&leader| leader != self.node())
            {
                followed
                    .entry((leader, self.lane(image, &partition, state, leader)))
                    .or_default()
                    .push((partition.id, (state.leader_epoch, partition)));
            }
        }
        let listener = &self.host.config.inter_broker_listener;
        let orders = |((node, lane), partitions): ((NodeId, Lane), Vec<_>)| {
            let leader = image.broker(node)?;
            let Some(endpoint) = leader.endpoint(listener) else {
                error!("cannot follow broker {node}: it has no listener named {listener}");
                return None;
            };
            let address = Address { host: endpoint.host.clone(), port: endpoint.port };
            let link = Link { address, leader_registration: leader.epoch, own_registration };
            Some((
                (node, lane),
                Arc::new(Orders { link, partitions: partitions.into_iter().collect() }),
            ))
        };
        followed.into_iter().filter_map(orders).collect()
    }

    fn lane(
        &self,
        image: &Image,
        partition: &Partition,
        state: &klamm_metadata::Partition,
        leader: NodeId,
    ) -> Lane {
        let (me, index) = (self.node(), partition.id.index);
        if state.isr.contains(&me) {
            return Lane::Main;
        }
        let settings = partition.state.lock().settings.clone();
        let is_added = state.adding().any(|node| node == me);
        let is_listed = settings.throttled_followers.contains(index, me);
        let is_refilled = image.broker(me).is_some_and(|broker| broker.is_refilling);
        let is_sent_slowly = settings.throttled_leaders.contains(index, leader);
        if !(is_added || is_refilled || is_listed || is_sent_slowly) {
            return Lane::Main;
        }
        // Below the minimum, writes wait for this copy.
        let may_throttle = state.isr.len() >= image.min_isr(partition.id);
        let quota = self.host.inbound.quota(&[
            (is_added && state.is_managed(), Quota::Rebalance),
            (is_refilled, Quota::Refill),
            (is_listed, Quota::Settings),
        ]);
        Lane::Copy(quota.filter(|_| may_throttle))
    }
}
