//! The state that the metadata log builds.

mod apply;
mod model;
mod snapshot;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_wire::sasl::{Credential, Hash};
use klamm_wire::{NodeId, PartitionId, TopicId};

pub use self::model::{Broker, Partition, Topic};
use crate::access::{Acls, Quotas};
use crate::features::supported_levels;
use crate::{FormatError, Overrides, Rebalance};

pub(crate) const MIN_ISR: &str = "min.insync.replicas";

static NO_OVERRIDES: Overrides = Overrides::new();

/// Of one user.
pub type Passwords = BTreeMap<Hash, Credential>;

/// The cluster's metadata at one version. A clone is cheap, and shares all that does not change.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Image {
    version: u64,
    feature_level: i16,
    default_min_isr: Option<i32>,
    next_producer_id: i64,
    brokers: Arc<BTreeMap<NodeId, Arc<Broker>>>,
    topics: Arc<BTreeMap<TopicId, Arc<Topic>>>,
    topic_ids: Arc<BTreeMap<Arc<str>, TopicId>>,
    cluster_overrides: Arc<Overrides>,
    broker_overrides: Arc<BTreeMap<NodeId, Overrides>>,
    group_overrides: Arc<BTreeMap<Arc<str>, Arc<Overrides>>>,
    rebalance: Option<Arc<Rebalance>>,
    draining: Arc<BTreeSet<NodeId>>,
    retired: Arc<BTreeSet<NodeId>>,
    acls: Arc<Acls>,
    passwords: Arc<BTreeMap<Arc<str>, Arc<Passwords>>>,
    quotas: Arc<Quotas>,
}

impl Image {
    /// Rises by one with each batch, and by a wide margin with a recovery of the quorum.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// The finalized feature level, or 0 before the first batch.
    pub fn feature_level(&self) -> i16 {
        self.feature_level
    }

    /// Fails if this release must not run in the cluster, whose formats it may not know.
    pub fn check_feature_level(&self) -> Result<(), FormatError> {
        let (level, (lowest, highest)) = (self.feature_level, supported_levels().into_inner());
        if level == 0 || (lowest..=highest).contains(&level) {
            return Ok(());
        }
        Err(FormatError::UnsupportedLevel { level, lowest, highest })
    }

    /// Whether it may be stopped at any moment, so that nothing is to count on it.
    pub fn has_permit(&self, id: NodeId) -> bool {
        self.broker(id).is_some_and(|broker| broker.permit_holder.is_some())
    }

    /// Whether any of its replicas should be in sync and is not.
    pub fn lags(&self, id: NodeId) -> bool {
        self.partitions().any(|(_, partition)| partition.lags_on(id))
    }

    pub fn broker(&self, id: NodeId) -> Option<&Broker> {
        self.brokers.get(&id).map(Arc::as_ref)
    }

    /// Every registered broker, fenced or not, by id.
    pub fn brokers(&self) -> impl ExactSizeIterator<Item = &Broker> + Clone {
        self.brokers.values().map(Arc::as_ref)
    }

    /// The brokers that are to be empty. They get no new replicas, and give up their votes.
    pub fn draining(&self) -> &BTreeSet<NodeId> {
        &self.draining
    }

    /// The registered brokers that are not draining.
    pub fn staying_brokers(&self) -> impl Iterator<Item = &Broker> {
        self.brokers().filter(|broker| !self.draining.contains(&broker.id))
    }

    /// The replication factor that a rebalance is to give the partition, or else leave it with.
    pub fn wanted_factor(&self, topic: TopicId, partition: &Partition) -> usize {
        let wanted = self.rebalance().and_then(|it| it.factors.get(&topic));
        wanted.and_then(|&it| it.try_into().ok()).unwrap_or(partition.target().len())
    }

    /// Whether it was unregistered, as opposed to never registered.
    pub fn is_retired(&self, id: NodeId) -> bool {
        self.retired.contains(&id)
    }

    /// `None` while the balancer has nothing to do.
    pub fn rebalance(&self) -> Option<&Rebalance> {
        self.rebalance.as_deref()
    }

    /// The bytes a second that the rebalance may copy into or out of any one broker.
    pub fn rebalance_throttle(&self) -> Option<u64> {
        self.rebalance()?.throttle.try_into().ok()
    }

    pub fn topic(&self, id: TopicId) -> Option<&Topic> {
        self.topics.get(&id).map(Arc::as_ref)
    }

    pub fn topic_named(&self, name: &str) -> Option<&Topic> {
        self.topic(*self.topic_ids.get(name)?)
    }

    /// Every topic, by name.
    pub fn topics(&self) -> impl Iterator<Item = &Topic> + Clone {
        self.topic_ids.values().filter_map(|id| self.topic(*id))
    }

    pub fn partition(&self, id: PartitionId) -> Option<&Partition> {
        self.topic(id.topic)?.partition(id.index)
    }

    /// Every partition, by id.
    pub fn partitions(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.topics.values().flat_map(|topic| topic.indexed())
    }

    /// The partitions that are being moved, by id.
    pub fn moving(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.partitions().filter(|(_, partition)| partition.reassignment.is_some())
    }

    /// The dynamic defaults of all brokers.
    pub fn cluster_overrides(&self) -> &Overrides {
        &self.cluster_overrides
    }

    pub fn broker_overrides(&self, id: NodeId) -> &Overrides {
        self.broker_overrides.get(&id).unwrap_or(&NO_OVERRIDES)
    }

    /// `None` for a group that sets nothing, whether or not it exists.
    pub fn group_overrides(&self, group: &str) -> Option<&Overrides> {
        self.group_overrides.get(group).map(Arc::as_ref)
    }

    /// The groups that have overrides, by id.
    pub fn configured_groups(&self) -> impl ExactSizeIterator<Item = &str> {
        self.group_overrides.keys().map(Arc::as_ref)
    }

    pub fn acls(&self) -> &Acls {
        &self.acls
    }

    /// It may also say so of ACLs that were changed back, or read anew from a snapshot.
    pub fn has_other_acls_than(&self, older: &Image) -> bool {
        !Arc::ptr_eq(&self.acls, &older.acls)
    }

    pub fn passwords_of(&self, user: &str) -> Option<&Passwords> {
        self.passwords.get(user).map(Arc::as_ref)
    }

    /// The users that have a password, by name.
    pub fn users(&self) -> impl ExactSizeIterator<Item = (&str, &Passwords)> {
        self.passwords.iter().map(|(user, passwords)| (&**user, &**passwords))
    }

    pub fn quotas(&self) -> &Quotas {
        &self.quotas
    }

    /// `min.insync.replicas` from the active controller's file, if that sets it. It takes the place
    /// of the value in every broker's own file.
    pub fn default_min_isr(&self) -> Option<i32> {
        self.default_min_isr
    }

    /// The ISR size below which the high watermark must stand still, capped at the replication
    /// factor. Replicas that are being added do not count, or writes would wait for their copy.
    ///
    /// Elections are safe only if leaders and the controller agree on this, so both take it from
    /// here and from nowhere else.
    pub fn min_isr(&self, id: PartitionId) -> usize {
        self.min_isr_at(id.topic, self.partition(id).map_or(1, Partition::factor))
    }

    pub(crate) fn min_isr_at(&self, topic: TopicId, factor: usize) -> usize {
        let Some(topic) = self.topic(topic) else { return 1 };
        let own = min_isr_in(&topic.overrides).and_then(|n| usize::try_from(n).ok());
        own.unwrap_or_else(|| self.cluster_min_isr()).min(factor).max(1)
    }

    /// For the topics that set none.
    pub fn cluster_min_isr(&self) -> usize {
        let configured = min_isr_in(&self.cluster_overrides).or(self.default_min_isr);
        configured.and_then(|n| usize::try_from(n).ok()).unwrap_or(1)
    }

    pub(crate) fn next_producer_id(&self) -> i64 {
        self.next_producer_id
    }

    /// The partitions that were created, changed or deleted since `older`, or whose topic's
    /// overrides changed, by id.
    pub fn changed_partitions(&self, older: &Image) -> Vec<PartitionId> {
        let mut changed = Vec::new();
        if Arc::ptr_eq(&self.topics, &older.topics) {
            return changed;
        }
        for (id, topic) in self.topics.iter() {
            let old = older.topics.get(id);
            if old.is_some_and(|old| Arc::ptr_eq(old, topic)) {
                continue;
            }
            let old = old.filter(|old| old.overrides == topic.overrides);
            let differs = |(id, partition): &(PartitionId, &Partition)| {
                old.and_then(|old| old.partition(id.index)) != Some(partition)
            };
            changed.extend(topic.indexed().filter(differs).map(|(id, _)| id));
        }
        for deleted in older.topics.values().filter(|old| !self.topics.contains_key(&old.id)) {
            changed.extend(deleted.indexed().map(|(id, _)| id));
        }
        changed.sort_unstable();
        changed
    }
}

pub(crate) fn min_isr_in(overrides: &Overrides) -> Option<i32> {
    overrides.get(MIN_ISR)?.trim().parse().ok().filter(|replicas| *replicas > 0)
}
