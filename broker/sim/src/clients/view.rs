//! Where a client believes the partitions to be.

use std::collections::BTreeMap;

use klamm_wire::messages::metadata::MetadataResponse;
use klamm_wire::{LeaderEpoch, NodeId, PartitionId};

#[derive(Clone, Default)]
pub struct View {
    pub partitions: BTreeMap<PartitionId, Placement>,
}

#[derive(Clone)]
pub struct Placement {
    pub topic: String,
    pub leader: Option<NodeId>,
    pub epoch: LeaderEpoch,
    pub replicas: Vec<NodeId>,
    pub isr: Vec<NodeId>,
}

impl View {
    /// Takes a stale broker's word too, so that deposed leaders get requests. Only the workload's
    /// topics are remembered when a broker does not know of them.
    pub fn update(&mut self, response: MetadataResponse) {
        self.partitions.retain(|_, it| !it.topic.starts_with(super::admin::SCRATCH_PREFIX));
        for topic in response.topics {
            for partition in topic.partitions {
                let id = PartitionId { topic: topic.topic_id, index: partition.partition_index };
                let placement = Placement {
                    topic: topic.name.clone().unwrap_or_default(),
                    leader: Some(partition.leader_id).filter(|node| *node != NodeId::NONE),
                    epoch: partition.leader_epoch,
                    replicas: partition.replica_nodes,
                    isr: partition.isr_nodes,
                };
                self.partitions.insert(id, placement);
            }
        }
    }

    pub fn of_topic(&self, topic: &str) -> Vec<PartitionId> {
        self.partitions.iter().filter(|(_, it)| it.topic == topic).map(|(id, _)| *id).collect()
    }
}
