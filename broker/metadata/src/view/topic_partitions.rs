//! The answer to `DescribeTopicPartitions`, a page at a time.

use std::collections::BTreeSet;

use klamm_wire::acl::ResourceType;
use klamm_wire::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse,
    DescribeTopicPartitionsResponsePartition, DescribeTopicPartitionsResponseTopic,
};
use klamm_wire::{ErrorCode, PartitionId};

use super::{View, missing_topic_error};
use crate::{Image, Partition, topic_name};

/// `page_limit` is the broker's `max.request.partition.size.limit`.
pub fn describe_topic_partitions(
    image: &Image,
    request: &DescribeTopicPartitionsRequest,
    listener: &str,
    page_limit: i32,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    let mut names: BTreeSet<&str> = request.topics.iter().map(|t| t.name.as_str()).collect();
    let (first_name, first_index) = match &request.cursor {
        None => ("", 0),
        Some(cursor) => {
            let name = cursor.topic_name.as_str();
            match usize::try_from(cursor.partition_index) {
                Ok(index) if names.is_empty() || names.contains(name) => (name, index),
                _ => {
                    let refused = names.iter().map(|name| entry(name, ErrorCode::INVALID_REQUEST));
                    response.topics = refused.collect();
                    return response;
                }
            }
        }
    };
    if names.is_empty() {
        names = image.topics().map(|topic| topic.name.as_str()).collect();
    }

    let view = View { image, listener };
    let mut room =
        usize::try_from(request.response_partition_limit.min(page_limit)).unwrap_or(1).max(1);
    for &name in names.range(first_name..) {
        let cursor_at = |partition_index| Cursor { topic_name: name.to_owned(), partition_index };
        if room == 0 {
            response.next_cursor = Some(cursor_at(0));
            break;
        }
        let Some(topic) = image.topic_named(name) else {
            response.topics.push(entry(name, missing_topic_error(name)));
            continue;
        };
        let mut rest = topic.indexed().skip(if name == first_name { first_index } else { 0 });
        let page = rest.by_ref().take(room).map(|(id, p)| describe_partition(view, id, p));
        let partitions: Vec<_> = page.collect();
        room -= partitions.len();
        response.topics.push(DescribeTopicPartitionsResponseTopic {
            topic_id: topic.id,
            partitions,
            ..entry(name, ErrorCode::NONE)
        });
        if let Some((next, _)) = rest.next() {
            response.next_cursor = Some(cursor_at(next.index));
            break;
        }
    }
    response
}

fn entry(name: &str, error_code: ErrorCode) -> DescribeTopicPartitionsResponseTopic {
    DescribeTopicPartitionsResponseTopic {
        error_code,
        name: Some(name.to_owned()),
        is_internal: topic_name::is_internal(name),
        topic_authorized_operations: ResourceType::Topic.operation_bits(),
        ..DescribeTopicPartitionsResponseTopic::default()
    }
}

fn describe_partition(
    view: View,
    id: PartitionId,
    partition: &Partition,
) -> DescribeTopicPartitionsResponsePartition {
    DescribeTopicPartitionsResponsePartition {
        error_code: ErrorCode::NONE,
        partition_index: id.index,
        leader_id: view.leader(partition),
        leader_epoch: partition.leader_epoch,
        replica_nodes: partition.replicas.clone(),
        isr_nodes: partition.isr.clone(),
        eligible_leader_replicas: Some(partition.eligible.clone()),
        last_known_elr: Some(partition.last_known.clone()),
        offline_replicas: view.offline_replicas(id, partition),
    }
}
