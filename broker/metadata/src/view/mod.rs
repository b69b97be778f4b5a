//! The image as clients see it, through the listener that they are connected to.

mod cluster;
mod config_resources;
mod metadata;
mod reassignments;
mod topic_partitions;

use klamm_wire::{ErrorCode, NodeId, PartitionId};

pub use self::cluster::describe_cluster;
pub use self::config_resources::list_config_resources;
pub use self::metadata::metadata;
pub use self::reassignments::list_reassignments;
pub use self::topic_partitions::describe_topic_partitions;
use crate::{Broker, Endpoint, Image, Partition, topic_name};

// Bit n stands for the ACL operation with code n. With no authorizer, all that apply are allowed.
const READ: i32 = 1 << 3;
const WRITE: i32 = 1 << 4;
const CREATE: i32 = 1 << 5;
const DELETE: i32 = 1 << 6;
const ALTER: i32 = 1 << 7;
const DESCRIBE: i32 = 1 << 8;
const CLUSTER_ACTION: i32 = 1 << 9;
const DESCRIBE_CONFIGS: i32 = 1 << 10;
const ALTER_CONFIGS: i32 = 1 << 11;
const IDEMPOTENT_WRITE: i32 = 1 << 12;

const SHARED_OPERATIONS: i32 = CREATE | ALTER | DESCRIBE | DESCRIBE_CONFIGS | ALTER_CONFIGS;
const TOPIC_OPERATIONS: i32 = SHARED_OPERATIONS | READ | WRITE | DELETE;
const CLUSTER_OPERATIONS: i32 = SHARED_OPERATIONS | CLUSTER_ACTION | IDEMPOTENT_WRITE;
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

fn operations_if(asked: bool, operations: i32) -> i32 {
    if asked { operations } else { OPERATIONS_NOT_ASKED_FOR }
}
