//! `Produce`: batches are checked and appended as the request arrives, and awaited afterwards.

mod confirm;
mod prepare;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use klamm_coordinator::transactions::suit_version;
use klamm_metadata::access::Direction;
use klamm_metadata::{Image, Topic};
use klamm_wire::acl::ResourceType;
use klamm_wire::batch::{BatchError, BatchHeader, TimestampType};
use klamm_wire::frame::decode_request;
use klamm_wire::messages::produce::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceData,
    PartitionProduceResponse, ProduceRequest, ProduceResponse, TopicProduceData,
    TopicProduceResponse,
};
use klamm_wire::{DecodeError, ErrorCode, LeaderEpoch, PartitionId, TopicId};
use tokio::time::{Instant, timeout};

use self::confirm::{Unconfirmed, confirm_all};
use self::prepare::prepare;
use super::leaders::{self, LeaderEndpoint, Redirects};
use super::{Hangup, RequestContext, Started, millis};
use crate::broker::Broker;
use crate::internal::InternalTopic;
use crate::lifecycle;
use crate::replicas::{AppendError, Appended, Partition};

/// Older versions carry the message formats that Kafka 4 dropped.
const FIRST_SERVED_VERSION: i16 = 3;
const ABORTABLE_VERSION: i16 = 11;
/// From here on, a write adds its partition to the transaction by itself (KIP-890).
const ENLISTING_VERSION: i16 = 12;
const ACKS_ALL: i16 = -1;

struct Written {
    partition: Arc<Partition>,
    appended: Appended,
    timestamp_type: TimestampType,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{0}")]
    Code(ErrorCode),
    #[error("{1}")]
    Because(ErrorCode, &'static str),
    #[error(transparent)]
    Batch(#[from] BatchError),
    #[error(transparent)]
    Append(#[from] AppendError),
    /// Not the last word: see [`confirm_all`].
    #[error("the transaction has not been confirmed")]
    Unconfirmed(Box<Unconfirmed>),
}

impl Refusal {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Code(code) | Self::Because(code, _) => *code,
            Self::Batch(error) => error.error_code(),
            Self::Append(error) => error.code(),
            Self::Unconfirmed(_) => ErrorCode::NOT_ENOUGH_REPLICAS,
        }
    }
}

struct TopicWrites {
    id: TopicId,
    response: TopicProduceResponse,
    partitions: Vec<(i32, Result<Written, Refusal>)>,
}

impl TopicWrites {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.response.name.len() + size_of_val(&*self.partitions)
    }
}

/// False if it is time to refuse the write, which must not land once its client has given up on it.
pub(super) async fn await_quota(
    broker: &Broker,
    context: &RequestContext,
    frame: &Bytes,
) -> Result<bool, DecodeError> {
    if context.charge(broker, Direction::Produce, 0) == 0 {
        return Ok(true);
    }
    let patience = {
        let request: ProduceRequest = decode_request(frame.clone(), context.version)?;
        if request.acks == 0 { Duration::MAX } else { millis(request.timeout_ms) / 2 }
    };
    Ok(timeout(patience, context.until_within_quota(broker, Direction::Produce)).await.is_ok())
}

pub(super) fn start(
    broker: Arc<Broker>,
    context: RequestContext,
    frame: Bytes,
) -> Result<Started, DecodeError> {
    let charged = if context.is_over_quota { 0 } else { frame.len() };
    let throttle_time_ms = context.charge(&broker, Direction::Produce, charged);
    let ProduceRequest { acks, timeout_ms, topic_data, transactional_id } =
        decode_request(frame, context.version)?;
    let may_transact = check_transaction(&context, transactional_id.as_deref(), &topic_data);
    let (image, deadline) = (broker.image(), Instant::now() + millis(timeout_ms));
    let mut writes: Vec<_> = (topic_data.into_iter())
        .map(|data| {
            let topic = may_transact.and_then(|()| {
                leaders::topic(
                    &image,
                    Some(&context.access),
                    context.version,
                    &data.name,
                    data.topic_id,
                )
            });
            let write = |it: PartitionProduceData| {
                let (index, header) = (it.index, header_of(&it));
                let written = write(&broker, &image, &context, acks, topic, it);
                if let (Err(refusal), Some(header)) = (&written, header)
                    && !matches!(refusal, Refusal::Unconfirmed(_))
                {
                    let at = topic.ok().map(|topic| PartitionId { topic: topic.id, index });
                    context.connection.first_batch.note_refusal(at, &header, broker.env.now());
                }
                (index, written)
            };
            TopicWrites {
                id: topic.map_or(TopicId::ZERO, |topic| topic.id),
                partitions: data.partition_data.into_iter().map(write).collect(),
                response: TopicProduceResponse {
                    name: data.name,
                    topic_id: data.topic_id,
                    ..Default::default()
                },
            }
        })
        .collect();
    // The next request waits for a batch that does, or it could overtake that.
    let mut outcomes = writes.iter().flat_map(|it| &it.partitions);
    let needs_confirming = outcomes.any(|(_, it)| matches!(it, Err(Refusal::Unconfirmed(_))));
    let ids = context.client_id.len() + transactional_id.as_ref().map_or(0, String::len);
    let kept_bytes = Some(ids + writes.iter().map(TopicWrites::bytes).sum::<usize>());
    let reply = Box::pin(async move {
        if needs_confirming {
            confirm_all(&broker, &context, transactional_id, &mut writes, acks).await;
        }
        if acks == 0 {
            // With no response, only a closed connection makes the client look for the leader again.
            let refusal =
                writes.iter().flat_map(|it| &it.partitions).find_map(|(_, it)| it.as_ref().err());
            return refusal
                .map_or(Ok(None), |refusal| Err(Hangup::UnacknowledgedWrite(refusal.code())));
        }
        let response = acknowledge(&broker, &context, writes, acks, deadline).await;
        context.encode::<ProduceRequest>(&ProduceResponse { throttle_time_ms, ..response })
    });
    Ok(Started { reply, is_pipelined: !needs_confirming, kept_bytes })
}

fn check_transaction(
    context: &RequestContext,
    id: Option<&str>,
    topics: &[TopicProduceData],
) -> Result<(), ErrorCode> {
    let mut headers = topics.iter().flat_map(|topic| &topic.partition_data).filter_map(header_of);
    if !context.access.is_restricted() || !headers.any(|header| header.is_transactional) {
        return Ok(());
    }
    let id = id.ok_or(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED)?;
    context.access.check(ResourceType::TransactionalId, id)
}

fn header_of(data: &PartitionProduceData) -> Option<BatchHeader> {
    BatchHeader::parse(data.records.as_ref()?).ok()
}

fn write(
    broker: &Broker,
    image: &Image,
    context: &RequestContext,
    acks: i16,
    topic: Result<&Topic, ErrorCode>,
    data: PartitionProduceData,
) -> Result<Written, Refusal> {
    let version = context.version;
    if version < FIRST_SERVED_VERSION {
        return Err(Refusal::Code(ErrorCode::UNSUPPORTED_VERSION));
    }
    if context.is_over_quota {
        return Err(Refusal::Because(
            ErrorCode::REQUEST_TIMED_OUT,
            "producer_byte_rate is used up",
        ));
    }
    if !(ACKS_ALL..=1).contains(&acks) {
        return Err(Refusal::Because(ErrorCode::INVALID_REQUIRED_ACKS, "acks must be 0, 1 or all"));
    }
    if topic.is_ok_and(|topic| InternalTopic::named(&topic.name).is_some()) {
        return Err(Refusal::Because(
            ErrorCode::INVALID_TOPIC_EXCEPTION,
            "only brokers write to an internal topic",
        ));
    }
    let name = topic.map_or("", |topic| &topic.name);
    let partition = leaders::replica(broker, image, topic, data.index).map_err(Refusal::Code)?;
    let settings = partition.settings_as_leader().map_err(Refusal::Code)?;
    if let Some(header) = header_of(&data)
        && (context.connection.first_batch.may_overtake(partition.id, &header, broker.env.now())
            // Each such transaction starts at 0.
            || (header.is_transactional && version >= ENLISTING_VERSION && header.base_sequence > 0))
        && !partition.knows_producer(header.producer_id)
    {
        let cause = "the producer's first batch has not been stored";
        return Err(Refusal::Because(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, cause));
    }
    let batch =
        prepare(data.records.unwrap_or_default(), &settings, version, broker.env.unix_ms())?;
    let timestamp_type = settings.timestamp_type;
    match partition.append(LeaderEpoch::NONE, &batch, acks == ACKS_ALL) {
        Err(error) if error.needs_confirmation() => {
            let (topic, header) = (name.to_owned(), BatchHeader::parse(&batch)?);
            let waiting = Unconfirmed { topic, partition, header, batch, timestamp_type };
            Err(Refusal::Unconfirmed(Box::new(waiting)))
        }
        appended => Ok(Written { appended: appended?, partition, timestamp_type }),
    }
}

async fn acknowledge(
    broker: &Broker,
    context: &RequestContext,
    writes: Vec<TopicWrites>,
    acks: i16,
    deadline: Instant,
) -> ProduceResponse {
    let mut topics = Vec::new();
    for TopicWrites { id, mut response, partitions } in writes {
        for (index, written) in partitions {
            let outcome = async { written?.await_acks(acks, deadline).await }.await;
            let partition = outcome.unwrap_or_else(|refusal| refused(&refusal, context.version));
            response.partition_responses.push(PartitionProduceResponse { index, ..partition });
        }
        topics.push((id, response));
    }
    // Another broker may lead by now, and this error alone does not make a client ask who.
    let mut outcomes = topics.iter().flat_map(|(_, topic)| &topic.partition_responses);
    if outcomes.any(|it| it.error_code == ErrorCode::NOT_ENOUGH_REPLICAS)
        && lifecycle::is_cut_off(broker)
    {
        context.connection.close_after_reply.store(true, Ordering::Relaxed);
    }
    let mut redirects = Redirects::new(broker);
    for (id, topic) in &mut topics {
        for partition in &mut topic.partition_responses {
            let (leader_id, leader_epoch) =
                redirects.leader(*id, partition.index, partition.error_code);
            partition.current_leader = LeaderIdAndEpoch { leader_id, leader_epoch };
        }
    }
    let endpoint =
        |LeaderEndpoint { node_id, host, port, rack }| NodeEndpoint { node_id, host, port, rack };
    ProduceResponse {
        responses: topics.into_iter().map(|(_, response)| response).collect(),
        node_endpoints: redirects.endpoints(context.listener()).map(endpoint).collect(),
        ..ProduceResponse::default()
    }
}

impl Written {
    /// A duplicate waits like its original, which may not be committed yet.
    async fn await_acks(
        self,
        acks: i16,
        deadline: Instant,
    ) -> Result<PartitionProduceResponse, Refusal> {
        let Self { partition, appended, timestamp_type } = self;
        let waited = match acks {
            ACKS_ALL => partition.committed(&appended, deadline).await,
            _ => partition.settled(&appended, deadline).await,
        };
        waited.map_err(Refusal::Code)?;
        let is_stamped = timestamp_type == TimestampType::LogAppendTime;
        Ok(PartitionProduceResponse {
            base_offset: appended.base_offset,
            log_append_time_ms: if is_stamped { appended.timestamp } else { -1 },
            log_start_offset: appended.log_start_offset,
            ..PartitionProduceResponse::default()
        })
    }
}

fn refused(refusal: &Refusal, version: i16) -> PartitionProduceResponse {
    let error_code = match refusal.code() {
        // Clients of this version do not know that error, and would not retry it.
        ErrorCode::KAFKA_STORAGE_ERROR if version <= 3 => ErrorCode::NOT_LEADER_OR_FOLLOWER,
        code => suit_version(code, false, version >= ABORTABLE_VERSION),
    };
    let bad_records = match refusal {
        Refusal::Batch(error) => error.record_errors(),
        _ => &[],
    };
    let record_errors = bad_records.iter().map(|it| BatchIndexAndErrorMessage {
        batch_index: it.index,
        batch_index_error_message: Some(it.fault.to_string()),
    });
    PartitionProduceResponse {
        error_code,
        base_offset: -1,
        record_errors: record_errors.collect(),
        error_message: (!matches!(refusal, Refusal::Code(_))).then(|| refusal.to_string()),
        ..PartitionProduceResponse::default()
    }
}
