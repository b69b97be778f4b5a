//! The broker's replication throttles: their buckets, and which replicas draw on which.

use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::Image;
use klamm_metadata::settings::BrokerSettings;
use klamm_replication::{Grant, RetryAt, TokenBucket};
use klamm_wire::NodeId;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::partition::{Partition, Role};
use super::{Host, Replicas};
use crate::env::Env;

/// These buckets may be full when a move starts, so with one large batch this must stay within a
/// twentieth of a ten-second move.
const SETTINGS_BURST: Duration = Duration::from_millis(200);
/// These start empty with the rebalance, and make up for the pauses between its moves.
const REBALANCE_BURST: Duration = Duration::from_millis(500);

/// Where a rate comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Quota {
    Rebalance,
    /// `replica.refill.throttled.rate`, which only the broker on the empty disk applies.
    Refill,
    /// Kafka's `leader.` and `follower.replication.throttled.*`.
    Settings,
}

/// The buckets of one direction, into the broker or out of it.
pub(crate) struct Throttle {
    env: Env,
    rebalance: Mutex<TokenBucket>,
    refill: Mutex<TokenBucket>,
    settings: Mutex<TokenBucket>,
    changes: watch::Sender<()>,
}

impl Throttle {
    pub(super) fn new(env: &Env) -> Arc<Self> {
        Arc::new(Self {
            env: env.clone(),
            rebalance: Mutex::new(TokenBucket::new(REBALANCE_BURST)),
            refill: Mutex::new(TokenBucket::new(SETTINGS_BURST)),
            settings: Mutex::new(TokenBucket::new(SETTINGS_BURST)),
            changes: watch::Sender::default(),
        })
    }

    /// Up to `most` bytes for a fetch to or from `peer`, or the time at which to ask again.
    pub fn claim(
        self: &Arc<Self>,
        quota: Quota,
        peer: NodeId,
        most: usize,
    ) -> Result<Allowance, Instant> {
        match self.bucket(quota).lock().claim(peer, most, self.env.now()) {
            Ok(grant) => {
                Ok(Allowance { throttle: self.clone(), quota, grant: Some(grant), used: 0 })
            }
            Err(RetryAt(time)) => Err(self.env.instant(time)),
        }
    }

    /// Tells whoever was turned away that it may be worth asking early.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// The first of the quotas that apply to a replica and have a limit.
    pub(super) fn quota(&self, candidates: &[(bool, Quota)]) -> Option<Quota> {
        (candidates.iter())
            .find(|&&(applies, quota)| applies && self.bucket(quota).lock().is_limited())
            .map(|&(_, quota)| quota)
    }

    fn set_rate(&self, quota: Quota, rate: Option<u64>) {
        self.bucket(quota).lock().set_rate(rate, self.env.now());
    }

    fn bucket(&self, quota: Quota) -> &Mutex<TokenBucket> {
        match quota {
            Quota::Rebalance => &self.rebalance,
            Quota::Refill => &self.refill,
            Quota::Settings => &self.settings,
        }
    }
}

/// A grant that is settled when it is dropped, so that a fetch which is cut short keeps nothing.
pub(crate) struct Allowance {
    throttle: Arc<Throttle>,
    pub quota: Quota,
    grant: Option<Grant>,
    used: usize,
}

impl Allowance {
    pub fn bytes(&self) -> usize {
        self.grant.as_ref().map_or(0, |grant| grant.bytes)
    }

    pub fn spend(&mut self, bytes: usize) {
        self.used += bytes;
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        let (throttle, now) = (&self.throttle, self.throttle.env.now());
        if let Some(grant) = self.grant.take()
            && throttle.bucket(self.quota).lock().settle(grant, self.used, now)
        {
            throttle.changes.send_replace(());
        }
    }
}

impl Replicas {
    pub fn outbound_throttle(&self) -> &Arc<Throttle> {
        &self.host.outbound
    }
}

impl Host {
    pub(super) fn set_rates(&self, image: &Image, settings: BrokerSettings) {
        self.outbound.set_rate(Quota::Rebalance, image.rebalance_throttle());
        self.outbound.set_rate(Quota::Settings, settings.leader_throttle);
        self.inbound.set_rate(Quota::Rebalance, image.rebalance_throttle());
        self.inbound.set_rate(Quota::Refill, settings.refill_throttle);
        self.inbound.set_rate(Quota::Settings, settings.follower_throttle);
    }

    /// A new image may have changed a rate, or freed a replica of its throttle.
    pub(super) fn wake_throttled(&self) {
        self.outbound.changes.send_replace(());
        self.inbound.changes.send_replace(());
    }
}

impl Partition {
    /// What a leader's answer to `follower` is charged to, if anything.
    pub fn quota_for(&self, follower: NodeId) -> Option<Quota> {
        let state = self.state.lock();
        if !matches!(&state.role, Role::Leader(leader) if leader.may_throttle(follower)) {
            return None;
        }
        let me = self.host.config.node_id;
        let is_listed = state.settings.throttled_leaders.contains(self.id.index, me);
        let is_rebalanced = state.rebalanced.contains(&follower);
        self.host.outbound.quota(&[(is_rebalanced, Quota::Rebalance), (is_listed, Quota::Settings)])
    }
}
