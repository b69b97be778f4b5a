//! What clusters and topics share when they have the controller move data.

use klamm_client::{PartitionDescription, TopicDescription};
use klamm_crds::KafkaCluster;
use klamm_wire::NodeId;
use klamm_wire::messages::rebalance::{
    AlterRebalanceRequest, DescribeRebalanceResponse, TopicFactor, action,
};

use crate::report::{Problem, count};

pub const MIN_ISR: &str = "min.insync.replicas";

pub const OUTPACED: &str = "The moves can never finish at this rate: producers write to the moving \
    partitions at least as fast as they are copied. Raise the cluster's spec.rebalance.throttle";

/// Starts a rebalance that asks for nothing yet. One that runs is joined, and keeps its throttle,
/// which a person may have chosen.
pub fn start(cluster: &KafkaCluster) -> AlterRebalanceRequest {
    AlterRebalanceRequest {
        action: action::START,
        throttle: cluster.spec.rebalance.bytes_per_second(),
        keeps_throttle: true,
        ..Default::default()
    }
}

/// Sets the draining brokers. That resumes every drain, unless the operator may start no move.
pub fn mark_draining(cluster: &KafkaCluster, brokers: Vec<NodeId>) -> AlterRebalanceRequest {
    let action = if cluster.spec.rebalance.is_automatic() { action::START } else { action::MARK };
    AlterRebalanceRequest { action, drain: Some(brokers), ..start(cluster) }
}

pub fn factor(topic: &str, factor: i32) -> TopicFactor {
    TopicFactor { topic: topic.to_owned(), factor: factor.try_into().unwrap_or(i16::MAX) }
}

/// The factor that the controller is to give a topic, until its whole rebalance ends.
pub fn ordered_factor(live: &DescribeRebalanceResponse, topic: &str) -> Option<i32> {
    live.factors.iter().find(|it| it.topic == topic).map(|it| it.factor.into())
}

pub fn is_idle(live: &DescribeRebalanceResponse) -> bool {
    !live.is_running && live.moving_partitions == 0
}

/// `what` needs data to move, which the operator may not start.
pub fn not_automatic(what: &str) -> Problem {
    let message = format!(
        "{what} needs data to move, and the cluster has spec.rebalance.auto: false. Set it to \
         true, or start the moves yourself with klamm reassign"
    );
    Problem::wait("RebalanceNotAutomatic", message)
}

/// The replicas of a topic's partitions. One that is being moved has its old and its new ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Copies {
    pub fewest: i32,
    pub most: i32,
    pub fewest_in_sync: i32,
}

impl Copies {
    pub fn of(topic: &TopicDescription) -> Self {
        let counts = |of: fn(&PartitionDescription) -> usize| topic.partitions.iter().map(of);
        Self {
            fewest: count(topic.replication_factor()),
            most: count(counts(|it| it.replicas.len()).max().unwrap_or(0)),
            fewest_in_sync: count(counts(|it| it.isr.len()).min().unwrap_or(0)),
        }
    }

    /// Whether every partition has this many replicas, and none that is still being copied.
    pub fn are_complete_at(self, factor: i32) -> bool {
        self == Self { fewest: factor, most: factor, fewest_in_sync: factor }
    }
}
