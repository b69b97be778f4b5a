//! The brokers and the metadata quorum.

use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_quorum::{
    DescribeQuorumRequest, PartitionRequest, ReplicaState, TopicRequest,
};
use klamm_wire::{DirectoryId, NodeId};

use crate::metadata::known_node;
use crate::{Address, Admin, Result};

const METADATA_TOPIC: &str = "__cluster_metadata";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterDescription {
    pub cluster_id: String,
    /// The live brokers, by id.
    pub brokers: Vec<BrokerDescription>,
    /// The brokers that are registered but down, by id.
    pub fenced: Vec<BrokerDescription>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokerDescription {
    pub id: NodeId,
    pub address: Address,
    pub rack: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuorumDescription {
    /// The active controller.
    pub leader: Option<NodeId>,
    pub leader_epoch: i32,
    pub high_watermark: i64,
    pub voters: Vec<QuorumMember>,
    pub observers: Vec<QuorumMember>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuorumMember {
    pub id: NodeId,
    pub directory: DirectoryId,
    /// How far its copy of the metadata log reaches, if the leader knows.
    pub log_end_offset: Option<i64>,
}

impl Admin {
    pub async fn describe_cluster(&self) -> Result<ClusterDescription> {
        let request =
            &DescribeClusterRequest { include_fenced_brokers: true, ..Default::default() };
        let attempt = |deadline| async move {
            let answer = self.cluster.call_any(request, deadline).await?;
            let body = &answer.body;
            answer.check("the cluster", body.error_code, body.error_message.as_deref())?;
            let (mut brokers, mut fenced) = (Vec::new(), Vec::new());
            for broker in &body.brokers {
                let id = broker.broker_id;
                let address = Address::reported(&broker.host, broker.port)
                    .ok_or_else(|| answer.unusable(format_args!("no address for broker {id}")))?;
                let list = if broker.is_fenced { &mut fenced } else { &mut brokers };
                list.push(BrokerDescription { id, address, rack: broker.rack.clone() });
            }
            brokers.sort_by_key(|broker| broker.id);
            fenced.sort_by_key(|broker| broker.id);
            Ok(ClusterDescription { cluster_id: body.cluster_id.clone(), brokers, fenced })
        };
        self.cluster.retry(attempt).await
    }

    pub async fn describe_quorum(&self) -> Result<QuorumDescription> {
        let request = &DescribeQuorumRequest {
            topics: vec![TopicRequest {
                topic_name: METADATA_TOPIC.to_owned(),
                partitions: vec![PartitionRequest { partition_index: 0 }],
            }],
        };
        let attempt = |deadline| async move {
            let subject = "the metadata quorum";
            let answer = self.cluster.call_any(request, deadline).await?;
            answer.check(subject, answer.body.error_code, answer.body.error_message.as_deref())?;
            let log = answer.only(&answer.only(&answer.body.topics)?.partitions)?;
            answer.check(subject, log.error_code, log.error_message.as_deref())?;
            Ok(QuorumDescription {
                leader: known_node(log.leader_id),
                leader_epoch: log.leader_epoch.0,
                high_watermark: log.high_watermark,
                voters: members(&log.current_voters),
                observers: members(&log.observers),
            })
        };
        self.cluster.retry(attempt).await
    }
}

fn members(replicas: &[ReplicaState]) -> Vec<QuorumMember> {
    let member = |replica: &ReplicaState| QuorumMember {
        id: replica.replica_id,
        directory: replica.replica_directory_id,
        log_end_offset: Some(replica.log_end_offset).filter(|offset| *offset >= 0),
    };
    let mut members: Vec<_> = replicas.iter().map(member).collect();
    members.sort_by_key(|member| member.id);
    members
}
