//! `WriteTxnMarkers`, on the leaders of a transaction's partitions.

use std::sync::Arc;

use klamm_metadata::Image;
use klamm_wire::batch::Marker;
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerPartitionResult, WritableTxnMarkerResult,
    WritableTxnMarkerTopicResult, WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};
use klamm_wire::{ErrorCode, LeaderEpoch, PartitionId};
use tokio::time::Instant;

use super::WAIT;
use crate::api::RequestContext;
use crate::broker::Broker;
use crate::internal::InternalTopic;
use crate::replicas::{Appended, Partition};

pub(crate) async fn write_markers(
    broker: &Arc<Broker>,
    _context: &RequestContext,
    request: WriteTxnMarkersRequest,
) -> WriteTxnMarkersResponse {
    write_all(broker, &request).await
}

/// Appends all before it waits for any.
pub(super) async fn write_all(
    broker: &Broker,
    request: &WriteTxnMarkersRequest,
) -> WriteTxnMarkersResponse {
    let (image, deadline, mut writes) = (broker.image(), Instant::now() + WAIT, Vec::new());
    for marker in &request.markers {
        for topic in &marker.topics {
            let indexes = topic.partition_indexes.iter();
            writes.extend(indexes.map(|&index| append(broker, &image, marker, &topic.name, index)));
        }
    }
    let mut outcomes = Vec::new();
    for write in writes {
        let committed = async {
            let (partition, appended) = write?;
            partition.committed(&appended, deadline).await
        };
        outcomes.push(committed.await.err().unwrap_or(ErrorCode::NONE));
    }
    marker_results(request, outcomes.into_iter())
}

/// The response with one of `outcomes` for each partition, in the order of the request.
pub(crate) fn marker_results(
    request: &WriteTxnMarkersRequest,
    mut outcomes: impl Iterator<Item = ErrorCode>,
) -> WriteTxnMarkersResponse {
    let markers = request.markers.iter().map(|marker| {
        let topics = marker.topics.iter().map(|topic| {
            let results = topic.partition_indexes.iter().zip(&mut outcomes);
            let partitions = results.map(|(&partition_index, error_code)| {
                WritableTxnMarkerPartitionResult { partition_index, error_code }
            });
            WritableTxnMarkerTopicResult {
                name: topic.name.clone(),
                partitions: partitions.collect(),
            }
        });
        WritableTxnMarkerResult { producer_id: marker.producer_id, topics: topics.collect() }
    });
    WriteTxnMarkersResponse { markers: markers.collect() }
}

fn append(
    broker: &Broker,
    image: &Image,
    wanted: &WritableTxnMarker,
    topic: &str,
    index: i32,
) -> Result<(Arc<Partition>, Appended), ErrorCode> {
    let (producer, is_commit) = (wanted.producer_id, wanted.transaction_result);
    if producer.0 < 0 || wanted.producer_epoch < 0 {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    let known = image.topic_named(topic).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
    let partition = broker.replicas.find(image, PartitionId { topic: known.id, index })?;
    let marker = Marker {
        is_commit,
        coordinator_epoch: wanted.coordinator_epoch,
        serial: wanted.klamm_serial,
    };
    let batch = marker.to_batch(producer, wanted.producer_epoch, broker.env.unix_ms());
    let batch = &batch.map_err(|error| error.error_code())?;
    let appended = match InternalTopic::named(topic) {
        None => partition.append(LeaderEpoch::NONE, batch, true).map_err(|error| error.code()),
        Some(InternalTopic::Transactions) => Err(ErrorCode::INVALID_TOPIC_EXCEPTION),
        Some(InternalTopic::Offsets) => (broker.groups.at(broker, partition.id))
            .and_then(|groups| groups.end_transaction(broker, batch, producer, is_commit))
            .map_err(|error| match error {
                ErrorCode::NOT_COORDINATOR
                | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
                | ErrorCode::COORDINATOR_NOT_AVAILABLE => ErrorCode::NOT_LEADER_OR_FOLLOWER,
                error => error,
            }),
    };
    Ok((partition, appended?))
}
