//! `DeleteRecords`: move every partition's start, then wait until their replicas have stored it.

use std::sync::Arc;
use std::time::Duration;

use klamm_wire::ErrorCode;
use klamm_wire::messages::delete_records::{
    DeleteRecordsPartition, DeleteRecordsPartitionResult, DeleteRecordsRequest,
    DeleteRecordsResponse, DeleteRecordsTopicResult, HIGH_WATERMARK,
};
use tokio::time::Instant;

use super::{RequestContext, leaders, millis};
use crate::broker::Broker;
use crate::internal::InternalTopic;

/// For a request that asks not to wait. Kafka then succeeds if there are no followers, where Klamm
/// has its own checkpoint to wait for.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn handle(
    broker: &Arc<Broker>,
    _: &RequestContext,
    request: DeleteRecordsRequest,
) -> DeleteRecordsResponse {
    let timeout =
        Some(millis(request.timeout_ms)).filter(|it| !it.is_zero()).unwrap_or(DEFAULT_TIMEOUT);
    let (image, deadline) = (broker.image(), Instant::now() + timeout);
    let begin = |topic: &str, wanted: &DeleteRecordsPartition| {
        // The coordinators keep their only copy of everything there.
        if InternalTopic::named(topic).is_some() {
            return Err(ErrorCode::INVALID_TOPIC_EXCEPTION);
        }
        let topic = leaders::topic_named(&image, topic);
        let replica = leaders::replica(broker, &image, topic, wanted.partition_index)?;
        let start = replica.delete_below(Some(wanted.offset).filter(|it| *it != HIGH_WATERMARK))?;
        Ok((replica, start))
    };
    let begun: Vec<Vec<_>> = (request.topics.iter())
        .map(|topic| topic.partitions.iter().map(|it| begin(&topic.name, it)).collect())
        .collect();

    let mut response = DeleteRecordsResponse::default();
    for (topic, begun) in request.topics.into_iter().zip(begun) {
        let mut partitions = Vec::new();
        for (wanted, begun) in topic.partitions.iter().zip(begun) {
            let outcome = match begun {
                Ok((replica, start)) => replica.deleted(start, deadline).await,
                Err(error_code) => Err(error_code),
            };
            partitions.push(DeleteRecordsPartitionResult {
                partition_index: wanted.partition_index,
                low_watermark: outcome.unwrap_or(-1),
                error_code: outcome.err().unwrap_or(ErrorCode::NONE),
            });
        }
        response.topics.push(DeleteRecordsTopicResult { name: topic.name, partitions });
    }
    response
}
