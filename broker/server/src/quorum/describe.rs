//! The leader's answer to `DescribeQuorum`.

use klamm_wire::ErrorCode;
use klamm_wire::messages::describe_quorum::{
    DescribeQuorumRequest, DescribeQuorumResponse, Listener, Node, PartitionData, ReplicaState,
    TopicData,
};
use openraft::RaftMetrics;

use super::Quorum;
use super::membership::{matched_index, silence};
use super::types::{MemberId, MemberInfo, Types};

const METADATA_TOPIC: &str = "__cluster_metadata";

impl Quorum {
    pub fn describe(&self, request: &DescribeQuorumRequest) -> DescribeQuorumResponse {
        let metrics = self.metrics();
        let asked: Vec<(&str, i32)> = (request.topics.iter())
            .flat_map(|topic| {
                topic.partitions.iter().map(|it| (&*topic.topic_name, it.partition_index))
            })
            .collect();
        if asked != [(METADATA_TOPIC, 0)] {
            return DescribeQuorumResponse {
                error_code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
                error_message: Some(format!("the only quorum is partition 0 of {METADATA_TOPIC}")),
                ..DescribeQuorumResponse::default()
            };
        }
        // A change shows only once it is complete: until then the old voters' majority is needed.
        let membership = metrics.committed_membership_config.membership();
        let voters = membership.get_joint_config().first().cloned().unwrap_or_default();
        let observers = membership.nodes().map(|(&id, _)| id).filter(|id| !voters.contains(id));
        let state = |id| self.replica_state(&metrics, id);
        let partition = PartitionData {
            leader_id: self.peers.me.node,
            leader_epoch: klamm_wire::LeaderEpoch(
                metrics.current_term.try_into().unwrap_or(i32::MAX),
            ),
            high_watermark: offset_after(metrics.local_committed.map(|id| id.index)),
            current_voters: voters.iter().copied().map(state).collect(),
            observers: observers.map(state).collect(),
            ..PartitionData::default()
        };
        let voters = voters.iter().filter_map(|&id| Some((id, membership.get_node(&id)?)));
        DescribeQuorumResponse {
            topics: vec![TopicData {
                topic_name: METADATA_TOPIC.into(),
                partitions: vec![partition],
            }],
            nodes: voters.map(node).collect(),
            ..DescribeQuorumResponse::default()
        }
    }

    fn replica_state(&self, metrics: &RaftMetrics<Types>, id: MemberId) -> ReplicaState {
        let now = self.env.unix_ms();
        let (last_index, heard_at) = if id == self.peers.me {
            (metrics.last_log_index, now)
        } else {
            let silence = silence(metrics, &id).and_then(|it| i64::try_from(it.as_millis()).ok());
            (matched_index(metrics, &id), silence.map_or(-1, |silence| now - silence))
        };
        ReplicaState {
            replica_id: id.node,
            replica_directory_id: id.directory,
            log_end_offset: offset_after(last_index),
            last_fetch_timestamp: heard_at,
            last_caught_up_timestamp: if last_index == metrics.last_log_index {
                heard_at
            } else {
                -1
            },
        }
    }
}

fn offset_after(index: Option<u64>) -> i64 {
    index.and_then(|index| i64::try_from(index + 1).ok()).unwrap_or(-1)
}

fn node((id, info): (MemberId, &MemberInfo)) -> Node {
    let (name, host) = (info.listener.clone(), info.address.host.clone());
    Node { node_id: id.node, listeners: vec![Listener { name, host, port: info.address.port }] }
}
