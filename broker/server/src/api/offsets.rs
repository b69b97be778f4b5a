//! `ListOffsets` and `OffsetForLeaderEpoch`.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_wire::ErrorCode;
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartitionResponse, ListOffsetsRequest, ListOffsetsResponse, ListOffsetsTopicResponse,
};
use klamm_wire::messages::offset_for_leader_epoch::{
    EpochEndOffset, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse,
    OffsetForLeaderPartition, OffsetForLeaderTopicResult,
};

use super::{RequestContext, leaders};
use crate::broker::Broker;
use crate::replicas::{Isolation, OffsetQuery};

/// Negative timestamps are questions of their own, each from the version that introduced it.
fn query(timestamp: i64, version: i16) -> Result<OffsetQuery, ErrorCode> {
    match (timestamp, version) {
        (0.., _) => Ok(OffsetQuery::AtOrAfter(timestamp)),
        (-1, _) => Ok(OffsetQuery::Latest),
        // Everything is local, so the earliest local offset is the earliest.
        (-2, _) | (-4, 8..) => Ok(OffsetQuery::Earliest),
        (-3, 7..) => Ok(OffsetQuery::MaxTimestamp),
        (-5, 9..) | (-6, 11..) => Ok(OffsetQuery::Tiered),
        _ => Err(ErrorCode::UNSUPPORTED_VERSION),
    }
}

pub(super) async fn list(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: ListOffsetsRequest,
) -> ListOffsetsResponse {
    let (image, version) = (broker.image(), context.version);
    let mut mentions = BTreeMap::<_, usize>::new();
    for topic in &request.topics {
        for partition in &topic.partitions {
            *mentions.entry((&topic.name, partition.partition_index)).or_default() += 1;
        }
    }
    let mut response = ListOffsetsResponse::default();
    for requested in &request.topics {
        let topic = leaders::topic_named(&image, &requested.name);
        let mut partitions = Vec::new();
        for wanted in &requested.partitions {
            let partition_index = wanted.partition_index;
            let found = async {
                if mentions.get(&(&requested.name, partition_index)) > Some(&1) {
                    return Err(ErrorCode::INVALID_REQUEST);
                }
                let query = query(wanted.timestamp, version)?;
                let replica = leaders::replica(broker, &image, topic, partition_index)?;
                let isolation = Isolation::of_level(request.isolation_level);
                replica.find_offset(wanted.current_leader_epoch, query, isolation).await
            };
            let nothing = ListOffsetsPartitionResponse { partition_index, ..Default::default() };
            partitions.push(match found.await {
                Ok(Some(it)) => ListOffsetsPartitionResponse {
                    timestamp: it.timestamp,
                    offset: it.offset,
                    leader_epoch: it.leader_epoch,
                    ..nothing
                },
                Ok(None) => nothing,
                Err(ErrorCode::OFFSET_NOT_AVAILABLE) if version < 5 => {
                    ListOffsetsPartitionResponse {
                        error_code: ErrorCode::LEADER_NOT_AVAILABLE,
                        ..nothing
                    }
                }
                Err(error_code) => ListOffsetsPartitionResponse { error_code, ..nothing },
            });
        }
        response.topics.push(ListOffsetsTopicResponse { name: requested.name.clone(), partitions });
    }
    response
}

pub(super) fn for_leader_epoch(
    broker: &Broker,
    request: OffsetForLeaderEpochRequest,
) -> OffsetForLeaderEpochResponse {
    let image = broker.image();
    let topics = request.topics.into_iter().map(|requested| {
        let topic = leaders::topic_named(&image, &requested.topic);
        let answer = |wanted: OffsetForLeaderPartition| {
            let nothing = EpochEndOffset { partition: wanted.partition, ..Default::default() };
            let replica = leaders::replica(broker, &image, topic, wanted.partition);
            match replica
                .and_then(|it| it.end_of_epoch(wanted.current_leader_epoch, wanted.leader_epoch))
            {
                Ok(Some(end)) => EpochEndOffset {
                    leader_epoch: end.epoch,
                    end_offset: end.end_offset,
                    ..nothing
                },
                Ok(None) => nothing,
                Err(error_code) => EpochEndOffset { error_code, ..nothing },
            }
        };
        let partitions = requested.partitions.into_iter().map(answer).collect();
        OffsetForLeaderTopicResult { topic: requested.topic, partitions }
    });
    OffsetForLeaderEpochResponse { topics: topics.collect(), ..Default::default() }
}
