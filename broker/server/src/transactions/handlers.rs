//! The requests to a transaction's coordinator.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::transactions::{Filter, Producer, suit_version};
use klamm_metadata::{Image, OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_wire::messages::add_offsets_to_txn::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnRequest, AddPartitionsToTxnResponse,
    AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult, AddPartitionsToTxnTransaction,
};
use klamm_wire::messages::describe_transactions::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, TransactionState,
};
use klamm_wire::messages::end_txn::{EndTxnRequest, EndTxnResponse};
use klamm_wire::messages::list_transactions::{ListTransactionsRequest, ListTransactionsResponse};
use klamm_wire::{ErrorCode, PartitionId, Serial};

use super::{LEADERS_WAIT, WAIT};
use crate::api::RequestContext;
use crate::broker::Broker;
use crate::internal::InternalTopic;

/// In all three of `AddPartitionsToTxn`, `AddOffsetsToTxn` and `EndTxn`.
const FENCED_VERSION: i16 = 2;
/// From here on, `AddPartitionsToTxn` is a leader's question.
pub(crate) const BATCHED_VERSION: i16 = 4;
const NEW_EPOCH_VERSION: i16 = 5;

fn suited(error: ErrorCode, context: &RequestContext) -> ErrorCode {
    suit_version(error, context.version >= FENCED_VERSION, true)
}

pub(crate) async fn init(
    broker: &Broker,
    id: &str,
    timeout_ms: i32,
    had: Option<Producer>,
) -> Result<Producer, ErrorCode> {
    let seat = broker.transactions.seats.of(broker, id)?;
    seat.decide(broker, WAIT, |shard, context, _| shard.init(id, timeout_ms, had, context)).await
}

pub(crate) async fn add_partitions(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: AddPartitionsToTxnRequest,
) -> AddPartitionsToTxnResponse {
    let mut response = AddPartitionsToTxnResponse::default();
    if context.version >= BATCHED_VERSION {
        for transaction in &request.transactions {
            response.results_by_transaction.push(enlist(broker, transaction, LEADERS_WAIT).await);
        }
        return response;
    }
    let transaction = AddPartitionsToTxnTransaction {
        transactional_id: request.v3_and_below_transactional_id,
        producer_id: request.v3_and_below_producer_id,
        producer_epoch: request.v3_and_below_producer_epoch,
        verify_only: false,
        topics: request.v3_and_below_topics,
    };
    let mut topics = enlist(broker, &transaction, WAIT).await.topic_results;
    for result in topics.iter_mut().flat_map(|topic| &mut topic.results_by_partition) {
        result.partition_error_code = suited(result.partition_error_code, context);
    }
    AddPartitionsToTxnResponse { results_by_topic_v3_and_below: topics, ..response }
}

/// All of the partitions, or none.
pub(super) async fn enlist(
    broker: &Broker,
    wanted: &AddPartitionsToTxnTransaction,
    patience: Duration,
) -> AddPartitionsToTxnResult {
    let id = &wanted.transactional_id;
    let producer = Producer { id: wanted.producer_id, epoch: wanted.producer_epoch };
    let partitions = || {
        wanted.topics.iter().flat_map(|it| it.partitions.iter().map(|index| (&*it.name, *index)))
    };
    let image = broker.image();
    let outcome = async {
        let seat = broker.transactions.seats.of(broker, id)?;
        seat.decide(broker, patience, |shard, context, image| {
            if partitions().any(|(topic, index)| objection(image, topic, index).is_some()) {
                Err(ErrorCode::OPERATION_NOT_ATTEMPTED.into())
            } else if wanted.verify_only {
                shard.verify(id, producer, partitions())
            } else {
                shard.enlist(id, producer, partitions(), context)
            }
        })
        .await
    };
    let outcome = outcome.await;
    let topics = wanted.topics.iter().map(|topic| {
        let results = topic.partitions.iter().map(|&partition_index| {
            let partition_error_code = match outcome {
                Ok(_) => ErrorCode::NONE,
                Err(error @ ErrorCode::OPERATION_NOT_ATTEMPTED) => {
                    objection(&image, &topic.name, partition_index).unwrap_or(error)
                }
                Err(error) => error,
            };
            AddPartitionsToTxnPartitionResult { partition_index, partition_error_code }
        });
        AddPartitionsToTxnTopicResult {
            name: topic.name.clone(),
            results_by_partition: results.collect(),
        }
    });
    AddPartitionsToTxnResult {
        transactional_id: id.clone(),
        topic_results: topics.collect(),
        klamm_serial: outcome.unwrap_or(Serial::NONE),
    }
}

fn objection(image: &Image, topic: &str, index: i32) -> Option<ErrorCode> {
    let id = image.topic_named(topic).map(|topic| PartitionId { topic: topic.id, index });
    match id.and_then(|id| image.partition(id)) {
        None => Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        Some(_) => (topic == TRANSACTIONS_TOPIC).then_some(ErrorCode::INVALID_TOPIC_EXCEPTION),
    }
}

pub(crate) async fn add_offsets(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: AddOffsetsToTxnRequest,
) -> AddOffsetsToTxnResponse {
    let id = &request.transactional_id;
    let producer = Producer { id: request.producer_id, epoch: request.producer_epoch };
    let outcome = async {
        let seat = broker.transactions.seats.of(broker, id)?;
        InternalTopic::Offsets
            .ensure(broker)
            .await
            .map_err(|_| ErrorCode::COORDINATOR_NOT_AVAILABLE)?;
        seat.decide(broker, WAIT, |shard, context, image| {
            let group = InternalTopic::Offsets.partition_of(image, &request.group_id);
            let index = group.ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)?.index;
            shard.enlist(id, producer, [(OFFSETS_TOPIC, index)].into_iter(), context)
        })
        .await
    };
    let error_code = outcome.await.map_or_else(|error| suited(error, context), |_| ErrorCode::NONE);
    AddOffsetsToTxnResponse { error_code, ..Default::default() }
}

/// It answers once the outcome has committed. The markers follow.
pub(crate) async fn end(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: EndTxnRequest,
) -> EndTxnResponse {
    let (id, takes_new_epoch) = (&request.transactional_id, context.version >= NEW_EPOCH_VERSION);
    let producer = Producer { id: request.producer_id, epoch: request.producer_epoch };
    let outcome = async {
        let seat = broker.transactions.seats.of(broker, id)?;
        seat.decide(broker, WAIT, |shard, context, _| {
            shard.end(id, producer, request.committed, takes_new_epoch, context)
        })
        .await
    };
    match outcome.await {
        Ok(next) => EndTxnResponse {
            producer_id: next.id,
            producer_epoch: next.epoch,
            ..Default::default()
        },
        Err(error) => EndTxnResponse { error_code: suited(error, context), ..Default::default() },
    }
}

pub(crate) fn describe(
    broker: &Broker,
    request: &DescribeTransactionsRequest,
) -> DescribeTransactionsResponse {
    // A few bytes must not buy another copy of a large answer.
    let mut seen = BTreeSet::new();
    let states = request.transactional_ids.iter().filter(|id| seen.insert(*id)).map(|id| {
        let state = match broker.transactions.seats.of(broker, id) {
            _ if id.is_empty() => Err(ErrorCode::INVALID_REQUEST),
            seat => seat.and_then(|seat| seat.inspect(broker, |shard| shard.describe(id))?),
        };
        state.unwrap_or_else(|error_code| TransactionState {
            error_code,
            transactional_id: id.clone(),
            ..Default::default()
        })
    });
    DescribeTransactionsResponse { transaction_states: states.collect(), ..Default::default() }
}

pub(crate) fn list(broker: &Broker, request: &ListTransactionsRequest) -> ListTransactionsResponse {
    let listed = Filter::new(request, broker.env.unix_ms()).and_then(|filter| {
        let seats = &broker.transactions.seats;
        let transaction_states =
            seats.list(broker, |seat| seat.inspect(broker, |it| it.list(&filter)))?;
        Ok(ListTransactionsResponse {
            transaction_states,
            unknown_state_filters: filter.unknown_states,
            ..Default::default()
        })
    });
    listed
        .unwrap_or_else(|error_code| ListTransactionsResponse { error_code, ..Default::default() })
}
