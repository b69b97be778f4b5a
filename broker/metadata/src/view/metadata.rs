//! The answer to `Metadata`.

use std::collections::BTreeSet;

use klamm_wire::acl::ResourceType;
use klamm_wire::messages::metadata::{
    MetadataRequest, MetadataRequestTopic, MetadataResponse, MetadataResponseBroker,
    MetadataResponsePartition, MetadataResponseTopic,
};
use klamm_wire::{ErrorCode, NodeId, PartitionId, TopicId};

use super::{View, missing_topic_error, operations_if};
use crate::{Image, Partition, Topic, topic_name};

/// Versions 10 and 11 have a topic id in their schema, but Kafka never served it.
const FIRST_VERSION_WITH_IDS: i16 = 12;
const FIRST_VERSION_WITH_LISTENER_NOT_FOUND: i16 = 6;

/// A valid name that no topic has gets `UNKNOWN_TOPIC_OR_PARTITION`; the caller may then create it.
pub fn metadata(
    image: &Image,
    request: &MetadataRequest,
    version: i16,
    listener: &str,
    cluster_id: &str,
) -> MetadataResponse {
    let view = View { image, listener };
    let by_id = |topic: &MetadataRequestTopic| topic.topic_id != TopicId::ZERO;
    let mut topics = match request.topics.as_deref() {
        Some(wanted) if version > 0 || !wanted.is_empty() => {
            let any_by_id = wanted.iter().any(by_id);
            let any_unnamed = wanted.iter().any(|topic| topic.name.is_none());
            if any_by_id && version >= FIRST_VERSION_WITH_IDS {
                let ids = wanted.iter().filter(|topic| by_id(topic)).map(|topic| topic.topic_id);
                distinct(ids).map(|id| topic_with_id(view, id, version)).collect()
            } else if any_by_id || any_unnamed {
                return invalid_request(wanted);
            } else {
                let names = wanted.iter().filter_map(|topic| topic.name.as_deref());
                distinct(names).map(|name| topic_with_name(view, name, version)).collect()
            }
        }
        _ => image.topics().map(|topic| describe_topic(view, topic, version)).collect::<Vec<_>>(),
    };
    for topic in topics.iter_mut().filter(|topic| topic.name.is_some()) {
        topic.topic_authorized_operations =
            operations_if(request.include_topic_authorized_operations, ResourceType::Topic);
    }
    let brokers = view.brokers().filter(|(broker, _)| !broker.fenced).map(|(broker, endpoint)| {
        MetadataResponseBroker {
            node_id: broker.id,
            host: endpoint.host.clone(),
            port: endpoint.port.into(),
            rack: broker.rack.clone(),
        }
    });
    MetadataResponse {
        brokers: brokers.collect(),
        cluster_id: Some(cluster_id.to_owned()),
        controller_id: view.controller_id(),
        topics,
        cluster_authorized_operations: operations_if(
            request.include_cluster_authorized_operations,
            ResourceType::Cluster,
        ),
        ..MetadataResponse::default()
    }
}

/// Drops repeats, so that a small request cannot ask for one large topic many times over.
fn distinct<K: Ord + Copy>(keys: impl Iterator<Item = K>) -> impl Iterator<Item = K> {
    let mut seen = BTreeSet::new();
    keys.filter(move |key| seen.insert(*key))
}

fn invalid_request(wanted: &[MetadataRequestTopic]) -> MetadataResponse {
    let error_code = ErrorCode::INVALID_REQUEST;
    let topics = wanted.iter().map(|topic| MetadataResponseTopic {
        error_code,
        name: Some(topic.name.clone().unwrap_or_default()),
        topic_id: topic.topic_id,
        ..MetadataResponseTopic::default()
    });
    MetadataResponse { error_code, topics: topics.collect(), ..MetadataResponse::default() }
}

fn topic_with_id(view: View, topic_id: TopicId, version: i16) -> MetadataResponseTopic {
    match view.image.topic(topic_id) {
        Some(topic) => describe_topic(view, topic, version),
        None => MetadataResponseTopic {
            error_code: ErrorCode::UNKNOWN_TOPIC_ID,
            name: None,
            topic_id,
            ..MetadataResponseTopic::default()
        },
    }
}

fn topic_with_name(view: View, name: &str, version: i16) -> MetadataResponseTopic {
    match view.image.topic_named(name) {
        Some(topic) => describe_topic(view, topic, version),
        None => MetadataResponseTopic {
            error_code: missing_topic_error(name),
            name: Some(name.to_owned()),
            is_internal: topic_name::is_internal(name),
            ..MetadataResponseTopic::default()
        },
    }
}

fn describe_topic(view: View, topic: &Topic, version: i16) -> MetadataResponseTopic {
    let partitions = topic.indexed().map(|(id, p)| describe_partition(view, id, p, version));
    MetadataResponseTopic {
        name: Some(topic.name.clone()),
        topic_id: topic.id,
        is_internal: topic_name::is_internal(&topic.name),
        partitions: partitions.collect(),
        ..MetadataResponseTopic::default()
    }
}

fn describe_partition(
    view: View,
    id: PartitionId,
    partition: &Partition,
    version: i16,
) -> MetadataResponsePartition {
    // Clients of version 0 expect to find every replica in the list of brokers.
    let listed = |nodes: &[NodeId]| -> Vec<NodeId> {
        nodes.iter().copied().filter(|node| version > 0 || view.live(*node).is_some()).collect()
    };
    let replica_nodes = listed(&partition.replicas);
    let leader_id = view.leader(partition);
    let error_code = match leader_id {
        NodeId::NONE
            if partition.leader.is_some() && version >= FIRST_VERSION_WITH_LISTENER_NOT_FOUND =>
        {
            ErrorCode::LISTENER_NOT_FOUND
        }
        NodeId::NONE => ErrorCode::LEADER_NOT_AVAILABLE,
        _ if replica_nodes.len() < partition.replicas.len() => ErrorCode::REPLICA_NOT_AVAILABLE,
        _ => ErrorCode::NONE,
    };
    MetadataResponsePartition {
        error_code,
        partition_index: id.index,
        leader_id,
        leader_epoch: partition.leader_epoch,
        replica_nodes,
        isr_nodes: listed(&partition.isr),
        offline_replicas: view.offline_replicas(id, partition),
    }
}
