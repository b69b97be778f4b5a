//! Brokers, topics and partitions, as the image holds them.

use std::collections::BTreeSet;

use klamm_wire::{BrokerEpoch, DirectoryId, LeaderEpoch, NodeId, PartitionId, TopicId, Uuid};

use crate::record::PartitionRecord;
use crate::{Endpoint, Overrides, Reassignment, Record};

/// The latest registration of a node id.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Broker {
    pub id: NodeId,
    /// The image version that this registration made.
    pub epoch: BrokerEpoch,
    /// Names one run of the process.
    pub incarnation: Uuid,
    pub directory: DirectoryId,
    pub rack: Option<String>,
    pub endpoints: Vec<Endpoint>,
    pub min_feature_level: i16,
    pub max_feature_level: i16,
    pub fenced: bool,
    /// The image version that last fenced it. It stays fenced until it has seen that version.
    pub fenced_at: u64,
    /// In controlled shutdown. Only a new registration clears this.
    pub stopping: bool,
    /// Replicas whose storage failed under this registration, until they are repaired.
    pub failed_partitions: BTreeSet<PartitionId>,
    /// Who has leave to stop it. A new registration ends that.
    pub permit_holder: Option<String>,
    /// It came back on an empty disk, and has not been in all of its ISRs since.
    pub is_refilling: bool,
}

impl Broker {
    pub fn endpoint(&self, listener: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.listener == listener)
    }

    /// Neither fenced nor stopping.
    pub fn is_active(&self) -> bool {
        !self.fenced && !self.stopping
    }

    /// Whether its replica of `partition` may lead or be in the ISR (KIP-841).
    pub fn can_serve(&self, partition: PartitionId) -> bool {
        self.is_active() && !self.failed_partitions.contains(&partition)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Topic {
    pub id: TopicId,
    pub name: String,
    pub overrides: Overrides,
    /// By index.
    pub partitions: Vec<Partition>,
}

impl Topic {
    pub fn partition(&self, index: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    /// Each partition with its id, in index order.
    pub fn indexed(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        (0..).map(|index| PartitionId { topic: self.id, index }).zip(&self.partitions)
    }
}

/// `isr`, `eligible` and `last_known` are disjoint subsets of `replicas`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Partition {
    /// In order of preference as leader. During a move: its targets, then the replicas that leave.
    pub replicas: Vec<NodeId>,
    /// Empty exactly when there is no leader.
    pub isr: Vec<NodeId>,
    pub leader: Option<NodeId>,
    /// Rises whenever `leader` changes, to or from none as well, and when a replica is repaired or
    /// removed.
    pub leader_epoch: LeaderEpoch,
    /// Rises with every change, a change of min ISR included.
    pub partition_epoch: i32,
    /// Out of the ISR, but sure to hold every committed record: the high watermark has stood still
    /// since they left, because the ISR has been below its minimum (KIP-966).
    pub eligible: Vec<NodeId>,
    /// Would be eligible, had a crash or a failed disk not put their logs in doubt.
    pub last_known: Vec<NodeId>,
    /// It has had no leader since the quorum was recovered.
    pub is_unled_since_recovery: bool,
    pub reassignment: Option<Box<Reassignment>>,
}

impl Partition {
    pub fn preferred_leader(&self) -> Option<NodeId> {
        self.replicas.first().copied()
    }

    /// The replicas that it will have once no move is under way.
    pub fn target(&self) -> &[NodeId] {
        self.reassignment.as_ref().map_or(&self.replicas, |it| &it.to)
    }

    /// Its replication factor, which a move changes only when it ends.
    pub fn factor(&self) -> usize {
        self.reassignment.as_ref().map_or(self.replicas.len(), |it| it.from.len())
    }

    /// The replicas that a move is making, in sync already or not.
    pub fn adding(&self) -> impl Iterator<Item = NodeId> {
        let moves = self.reassignment.iter();
        moves.flat_map(|it| it.to.iter().copied().filter(|node| !it.from.contains(node)))
    }

    pub fn removing(&self) -> impl Iterator<Item = NodeId> {
        self.replicas.iter().copied().filter(|node| !self.target().contains(node))
    }

    /// Whether an election may turn to this replica for the committed records.
    pub(crate) fn counts_on(&self, node: NodeId) -> bool {
        [&self.isr, &self.eligible, &self.last_known].iter().any(|nodes| nodes.contains(&node))
    }

    /// Whether a move is copying it to `node`, which nothing counts on yet.
    pub fn is_begun_on(&self, node: NodeId) -> bool {
        self.adding().any(|added| added == node) && !self.counts_on(node)
    }

    /// Whether `node` has a replica that should be in sync and is not. One that a move is still
    /// copying was never counted on, and may take hours.
    pub fn lags_on(&self, node: NodeId) -> bool {
        self.replicas.contains(&node) && !self.isr.contains(&node) && !self.is_begun_on(node)
    }

    /// Whether the rebalance is moving it.
    pub fn is_managed(&self) -> bool {
        self.reassignment.as_ref().is_some_and(|it| it.is_managed)
    }

    /// No replica is sure to hold every committed record, so the controller has to compare logs.
    /// While this is true, each replica reports the end of its log in its heartbeats.
    pub fn awaits_log_ends(&self) -> bool {
        self.leader.is_none() && self.eligible.is_empty() && self.replicas.len() > 1
    }

    pub(crate) fn into_record(self, id: PartitionId) -> Record {
        Record::Partition(PartitionRecord {
            id,
            replicas: self.replicas,
            isr: self.isr,
            leader: self.leader.unwrap_or(NodeId::NONE),
            leader_epoch: self.leader_epoch,
            partition_epoch: self.partition_epoch,
            eligible: self.eligible,
            last_known: self.last_known,
            is_unled_since_recovery: self.is_unled_since_recovery,
            reassignment: self.reassignment.map(|it| *it),
        })
    }
}
