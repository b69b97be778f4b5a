//! A group as its coordinator describes it, under either protocol.

use std::collections::BTreeSet;

use klamm_client::{Connection, TopicPartition};
use klamm_local_tests::Cluster;
use klamm_wire::messages::consumer_group_describe::{self, ConsumerGroupDescribeRequest};
use klamm_wire::messages::consumer_protocol::{ConsumerProtocolAssignment, decode_versioned};
use klamm_wire::messages::describe_groups::{DescribeGroupsRequest, DescribedGroupMember};
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::{ErrorCode, NodeId};

use super::Protocol;
use crate::raw::{Ask, ok, only};

pub type Partitions = BTreeSet<TopicPartition>;

#[derive(Debug, PartialEq, Eq)]
pub struct Described {
    pub state: String,
    pub assignor: String,
    /// A classic group does not show its generation.
    pub epoch: Option<i32>,
    /// Client ids and what they hold, in order.
    pub members: Vec<(String, Partitions)>,
}

/// The brokers must all be running.
pub async fn coordinator(cluster: &Cluster, group: &str) -> Result<NodeId, ErrorCode> {
    let coordinator_keys = vec![group.to_owned()];
    let request = FindCoordinatorRequest { coordinator_keys, ..Default::default() };
    let found = only(cluster.nodes()[0].connect().await.ask(&request).await.coordinators);
    ok(found.error_code).map(|()| found.node_id)
}

/// A group of the other protocol is not found.
pub async fn describe(
    cluster: &Cluster,
    group: &str,
    protocol: Protocol,
) -> Result<Described, ErrorCode> {
    let mut connection = cluster.node(coordinator(cluster, group).await?).connect().await;
    let mut described = match protocol {
        Protocol::Classic => describe_classic(&mut connection, group).await?,
        Protocol::Consumer => describe_consumer(&mut connection, group).await?,
    };
    described.members.sort();
    Ok(described)
}

async fn describe_classic(to: &mut Connection, group: &str) -> Result<Described, ErrorCode> {
    let request = DescribeGroupsRequest { groups: vec![group.to_owned()], ..Default::default() };
    let group = only(to.ask(&request).await.groups);
    ok(group.error_code)?;
    let member = |member: DescribedGroupMember| {
        // There are no bytes during a rebalance.
        let bytes = Some(member.member_assignment).filter(|bytes| !bytes.is_empty());
        let decoded = bytes.map(|it| decode_versioned::<ConsumerProtocolAssignment>(it).unwrap());
        let topics = decoded.unwrap_or_default().1.assigned_partitions.into_iter();
        (member.client_id, topics.flat_map(|it| spell_out(it.topic, it.partitions)).collect())
    };
    let members = group.members.into_iter().map(member).collect();
    Ok(Described { state: group.group_state, assignor: group.protocol_data, epoch: None, members })
}

async fn describe_consumer(to: &mut Connection, group: &str) -> Result<Described, ErrorCode> {
    let group_ids = vec![group.to_owned()];
    let request = ConsumerGroupDescribeRequest { group_ids, ..Default::default() };
    let group = only(to.ask(&request).await.groups);
    ok(group.error_code)?;
    let member = |member: consumer_group_describe::Member| {
        let topics = member.assignment.topic_partitions.into_iter();
        (member.client_id, topics.flat_map(|it| spell_out(it.topic_name, it.partitions)).collect())
    };
    Ok(Described {
        state: group.group_state,
        assignor: group.assignor_name,
        epoch: Some(group.group_epoch),
        members: group.members.into_iter().map(member).collect(),
    })
}

fn spell_out(topic: String, indexes: Vec<i32>) -> impl Iterator<Item = TopicPartition> {
    indexes.into_iter().map(move |index| TopicPartition::new(&topic, index))
}
