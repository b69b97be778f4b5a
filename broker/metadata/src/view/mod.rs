//! The image as clients see it, through the listener that they are connected to.

mod access;
mod cluster;
mod config_resources;
mod metadata;
mod reassignments;
mod topic_partitions;

use klamm_wire::acl::ResourceType;
use klamm_wire::{ErrorCode, NodeId, PartitionId};

pub use self::access::{describe_acls, describe_quotas, describe_users};
pub use self::cluster::describe_cluster;
pub use self::config_resources::list_config_resources;
pub use self::metadata::metadata;
pub use self::reassignments::list_reassignments;
pub use self::topic_partitions::describe_topic_partitions;
use crate::{Broker, Endpoint, Image, Partition, topic_name};

const OPERATIONS_NOT_ASKED_FOR: i32 = i32::MIN;

#[derive(Clone, Copy)]
struct View<'a> {
    image: &'a Image,
    listener: &'a str,
}

impl<'a> View<'a> {
    /// The brokers that have this listener, fenced or not.
    fn brokers(self) -> impl Iterator<Item = (&'a Broker, &'a Endpoint)> {
        self.image.brokers().filter_map(move |b| Some((b, b.endpoint(self.listener)?)))
    }

    /// The broker, if a client can reach it.
    fn live(self, node: NodeId) -> Option<&'a Broker> {
        self.image.broker(node).filter(|b| !b.fenced && b.endpoint(self.listener).is_some())
    }

    /// Any broker takes admin requests, so clients are sent to one that is likely to stay up.
    fn controller_id(self) -> NodeId {
        let live = self.brokers().map(|(broker, _)| broker).filter(|broker| !broker.fenced);
        live.min_by_key(|broker| broker.stopping).map_or(NodeId::NONE, |broker| broker.id)
    }

    fn leader(self, partition: &Partition) -> NodeId {
        partition.leader.filter(|leader| self.live(*leader).is_some()).unwrap_or(NodeId::NONE)
    }

    fn offline_replicas(self, id: PartitionId, partition: &Partition) -> Vec<NodeId> {
        let is_offline = |node| self.live(node).is_none_or(|b| b.failed_partitions.contains(&id));
        partition.replicas.iter().copied().filter(|node| is_offline(*node)).collect()
    }
}

fn missing_topic_error(name: &str) -> ErrorCode {
    match topic_name::validate(name) {
        Ok(()) => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        Err(_) => ErrorCode::INVALID_TOPIC_EXCEPTION,
    }
}

/// All that apply. Where there is an authorizer, the broker narrows them.
fn operations_if(asked: bool, resource_type: ResourceType) -> i32 {
    if asked { resource_type.operation_bits() } else { OPERATIONS_NOT_ASKED_FOR }
}
