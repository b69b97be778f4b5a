//! A batch in the making.

use klamm_wire::{NodeId, PartitionId};

use super::Decision;
use super::partition_change::{Election, PartitionChange};
use super::policy::Policy;
use crate::features::LOWEST_LEVEL;
use crate::record::{DefaultMinIsrRecord, FeatureLevelRecord};
use crate::{Image, Partition, Record};

/// Records, and the image as it will be once they are applied. Each step of a decision reads that
/// image, and so sees the steps before it.
pub(super) struct Draft {
    image: Image,
    records: Vec<Record>,
}

impl Draft {
    pub fn new(image: &Image) -> Self {
        Self { image: image.clone(), records: Vec::new() }
    }

    pub fn image(&self) -> &Image {
        &self.image
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The version that applying this batch will give the image.
    pub fn next_version(&self) -> u64 {
        self.image.version().saturating_add(1)
    }

    pub fn push(&mut self, record: impl Into<Record>) {
        self.ensure_feature_level();
        self.append(record.into());
    }

    /// A cluster's first batch, whatever else it holds, starts by finalizing a feature level.
    pub fn ensure_feature_level(&mut self) {
        if self.image.feature_level() == 0 {
            self.append(FeatureLevelRecord { level: LOWEST_LEVEL }.into());
        }
    }

    fn append(&mut self, record: Record) {
        let applied = self.image.apply_record(&record);
        debug_assert!(applied.is_some(), "{record:?} does not fit the image");
        self.records.push(record);
    }

    /// Returns whether the partition changed.
    pub fn change_partition(
        &mut self,
        id: PartitionId,
        build: impl FnOnce(&Image, &Partition) -> Option<Partition>,
    ) -> bool {
        let next = self.image.partition(id).and_then(|partition| build(&self.image, partition));
        next.map(|next| self.push(next.into_record(id))).is_some()
    }

    pub fn elect(&mut self, id: PartitionId, election: Election) -> bool {
        self.change_partition(id, |image, partition| {
            PartitionChange::new(image, id, partition).election(election).build()
        })
    }

    /// Brings every partition with a replica on one of `nodes` in line with those brokers' state.
    pub fn review_partitions_on(
        &mut self,
        policy: &Policy,
        nodes: &[NodeId],
        adjust: impl Fn(PartitionChange) -> PartitionChange,
    ) {
        let hosted = |partition: &Partition| partition.replicas.iter().any(|n| nodes.contains(n));
        for id in self.partitions_where(|_, partition| hosted(partition)) {
            self.change_partition(id, |image, partition| {
                let change = |election| {
                    adjust(PartitionChange::new(image, id, partition).election(election)).build()
                };
                // Resolving a topic's settings is slow, and matters only where no leader is found.
                let safe = change(Election::Safe);
                if safe.as_ref().unwrap_or(partition).leader.is_some() {
                    safe
                } else {
                    change(policy.election(image, id))
                }
            });
        }
    }

    /// Follows up on the settings that have changed since `before`.
    ///
    /// A lower min ISR lets the high watermark move, which ends eligibility. Any change raises
    /// the partition epoch, or a leader that has not seen it could shrink its ISR and go on
    /// committing while the controller counts on the replicas that left.
    pub fn review_settings(&mut self, policy: &Policy, before: &Image) {
        let new_min_isr = |image: &Image, id| image.min_isr(id) != before.min_isr(id);
        let affected = self.partitions_where(|id, partition| {
            partition.leader.is_none()
                || partition.reassignment.is_some()
                || new_min_isr(&self.image, id)
        });
        for id in affected {
            self.change_partition(id, |image, partition| {
                let election = match partition.leader {
                    Some(_) => Election::Safe,
                    None => policy.election(image, id),
                };
                let change = PartitionChange::new(image, id, partition).election(election);
                if new_min_isr(image, id) { change.always_bump() } else { change }.build()
            });
        }
    }

    /// Makes the `min.insync.replicas` of this controller's file the default of every broker.
    pub fn publish_min_isr(&mut self, policy: &Policy) {
        if self.image.default_min_isr() != policy.default_min_isr {
            let before = self.image.clone();
            self.push(DefaultMinIsrRecord { replicas: policy.default_min_isr.unwrap_or(0) });
            self.review_settings(policy, &before);
        }
    }

    fn partitions_where(&self, keep: impl Fn(PartitionId, &Partition) -> bool) -> Vec<PartitionId> {
        self.image.partitions().filter(|(id, p)| keep(*id, p)).map(|(id, _)| id).collect()
    }

    pub fn into_records(self) -> Vec<Record> {
        self.records
    }

    pub fn decide<R>(self, reply: R) -> Decision<R> {
        Decision { records: self.records, reply }
    }

    /// As `decide`, but a request that only validates keeps the reply and drops the records.
    pub fn decide_unless<R>(self, validate_only: bool, reply: R) -> Decision<R> {
        if validate_only { Decision::reply_only(reply) } else { self.decide(reply) }
    }
}
