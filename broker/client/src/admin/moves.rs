//! Moving partitions: through Klamm's balancer, or one by one as in Apache Kafka.

use std::collections::BTreeMap;

use klamm_wire::NodeId;
use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use klamm_wire::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;
use klamm_wire::messages::rebalance::{
    AlterRebalanceRequest, DescribeRebalanceRequest, DescribeRebalanceResponse, PlannedMove,
};
use klamm_wire::messages::unregister_broker::UnregisterBrokerRequest;
use tokio::time::Instant;

use super::topics::unless_missing;
use crate::metadata::by_topic;
use crate::{Admin, Error, Result, TopicPartition};

/// A move that is under way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reassignment {
    /// The old replicas and the new ones.
    pub replicas: Vec<NodeId>,
    pub adding: Vec<NodeId>,
    pub removing: Vec<NodeId>,
}

impl Reassignment {
    /// The replicas that the partition will have.
    pub fn target(&self) -> Vec<NodeId> {
        self.replicas.iter().copied().filter(|node| !self.removing.contains(node)).collect()
    }
}

impl Admin {
    /// Plans, starts, throttles or cancels a rebalance. Only a plan returns moves.
    pub async fn alter_rebalance(
        &self,
        request: &AlterRebalanceRequest,
    ) -> Result<Vec<PlannedMove>> {
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(request, deadline).await?;
            let (code, message) = (answer.body.error_code, answer.body.error_message.as_deref());
            let checked = answer.check("the rebalance", code, message);
            unless_missing(checked.map(|()| answer.body.moves))
        };
        self.cluster.retry(attempt).await?
    }

    pub async fn describe_rebalance(&self) -> Result<DescribeRebalanceResponse> {
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(&DescribeRebalanceRequest {}, deadline).await?;
            let body = &answer.body;
            answer.check("the rebalance", body.error_code, body.error_message.as_deref())?;
            Ok(answer.body)
        };
        self.cluster.retry(attempt).await
    }

    /// Makes the cluster forget a broker that is empty and has stopped. Fails with
    /// `BROKER_ID_NOT_REGISTERED` if it is forgotten already, even if through an attempt of this
    /// call whose answer was lost.
    pub async fn unregister_broker(&self, broker_id: NodeId) -> Result<()> {
        let attempt = |deadline| async move {
            let request = UnregisterBrokerRequest { broker_id };
            let answer = self.cluster.call_any(&request, deadline).await?;
            let (code, message) = (answer.body.error_code, answer.body.error_message.as_deref());
            answer.check(format_args!("broker {broker_id}"), code, message)
        };
        self.cluster.retry(attempt).await
    }

    /// Every move that is under way, whoever started it.
    pub async fn list_reassignments(&self) -> Result<BTreeMap<TopicPartition, Reassignment>> {
        self.cluster.retry(|deadline| self.reassignments(deadline)).await
    }

    pub(super) async fn reassignments(
        &self,
        deadline: Instant,
    ) -> Result<BTreeMap<TopicPartition, Reassignment>> {
        let timeout_ms = self.broker_timeout_ms(deadline);
        let request = ListPartitionReassignmentsRequest { timeout_ms, topics: None };
        let answer = self.cluster.call_any(&request, deadline).await?;
        answer.check("the moves", answer.body.error_code, answer.body.error_message.as_deref())?;
        let mut moves = BTreeMap::new();
        for topic in answer.body.topics {
            for partition in topic.partitions {
                let reassignment = Reassignment {
                    replicas: partition.replicas,
                    adding: partition.adding_replicas,
                    removing: partition.removing_replicas,
                };
                let partition = TopicPartition::new(&topic.name, partition.partition_index);
                moves.insert(partition, reassignment);
            }
        }
        Ok(moves)
    }

    /// Moves each partition to the replicas given, or with `None` cancels its move. These moves
    /// obey Kafka's throttle settings, and not the throttle of a rebalance.
    ///
    /// Each partition stands alone. Returns those that were refused.
    pub async fn alter_reassignments(
        &self,
        moves: &BTreeMap<TopicPartition, Option<Vec<NodeId>>>,
    ) -> Result<BTreeMap<TopicPartition, Error>> {
        let attempt = |deadline| async move {
            let wanted = moves.iter().map(|(id, replicas)| {
                let (partition_index, replicas) = (id.partition, replicas.clone());
                (id, ReassignablePartition { partition_index, replicas })
            });
            let topic = |(name, partitions)| ReassignableTopic { name, partitions };
            let request = AlterPartitionReassignmentsRequest {
                timeout_ms: self.broker_timeout_ms(deadline),
                topics: by_topic(wanted).into_iter().map(topic).collect(),
                ..Default::default()
            };
            let answer = self.cluster.call_any(&request, deadline).await?;
            let body = &answer.body;
            answer.check("the moves", body.error_code, body.error_message.as_deref())?;
            let mut refused = BTreeMap::new();
            for topic in &body.responses {
                for result in &topic.partitions {
                    let id = TopicPartition::new(&topic.name, result.partition_index);
                    let message = result.error_message.as_deref();
                    if let Err(error) = answer.check(&id, result.error_code, message) {
                        refused.insert(id, error);
                    }
                }
            }
            Ok(refused)
        };
        self.cluster.retry(attempt).await
    }
}
