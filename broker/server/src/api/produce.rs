//! `Produce`: batches are checked and appended as the request arrives, and awaited afterwards.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use klamm_metadata::settings::TopicSettings;
use klamm_metadata::{Image, OFFSETS_TOPIC, Topic};
use klamm_wire::batch::{
    self, Batch, BatchError, BatchHeader, BatchMut, ProduceRules, TimestampType,
};
use klamm_wire::frame::decode_request;
use klamm_wire::messages::produce::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceData,
    PartitionProduceResponse, ProduceRequest, ProduceResponse, TopicProduceResponse,
};
use klamm_wire::{DecodeError, ErrorCode, LeaderEpoch, TopicId};
use tokio::time::Instant;

use super::leaders::{self, LeaderEndpoint, Redirects};
use super::{Hangup, Reply, RequestContext, millis};
use crate::broker::Broker;
use crate::lifecycle;
use crate::replicas::{AppendError, Appended, Partition};

/// Older versions carry the message formats that Kafka 4 dropped.
const FIRST_SERVED_VERSION: i16 = 3;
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
}

impl Refusal {
    fn code(&self) -> ErrorCode {
        match self {
            Self::Code(code) | Self::Because(code, _) => *code,
            Self::Batch(error) => error.error_code(),
            Self::Append(error) => error.code(),
        }
    }
}

struct TopicWrites {
    id: TopicId,
    response: TopicProduceResponse,
    partitions: Vec<(i32, Result<Written, Refusal>)>,
}

pub(super) fn start(
    broker: Arc<Broker>,
    context: RequestContext,
    frame: Bytes,
) -> Result<Reply, DecodeError> {
    let ProduceRequest { acks, timeout_ms, topic_data, .. } =
        decode_request(frame, context.version)?;
    let (image, deadline) = (broker.image(), Instant::now() + millis(timeout_ms));
    let writes: Vec<_> = (topic_data.into_iter())
        .map(|data| {
            let topic = leaders::topic(&image, context.version, &data.name, data.topic_id);
            let write = |it: PartitionProduceData| {
                let (index, header) = (it.index, header_of(&it));
                let written = write(&broker, &image, &context, acks, topic, it);
                if let (Err(_), Some(header)) = (&written, header) {
                    context.connection.first_batch.note_refusal(&header, broker.env.now());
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
    Ok(Box::pin(async move {
        if acks == 0 {
            // With no response, only a closed connection makes the client look for the leader again.
            let refusal =
                writes.iter().flat_map(|it| &it.partitions).find_map(|(_, it)| it.as_ref().err());
            return refusal
                .map_or(Ok(None), |refusal| Err(Hangup::UnacknowledgedWrite(refusal.code())));
        }
        context
            .encode::<ProduceRequest>(&acknowledge(&broker, &context, writes, acks, deadline).await)
    }))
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
    if !(ACKS_ALL..=1).contains(&acks) {
        return Err(Refusal::Because(ErrorCode::INVALID_REQUIRED_ACKS, "acks must be 0, 1 or all"));
    }
    if topic.is_ok_and(|topic| topic.name == OFFSETS_TOPIC) {
        return Err(Refusal::Because(
            ErrorCode::INVALID_TOPIC_EXCEPTION,
            "only brokers write to an internal topic",
        ));
    }
    let partition = leaders::replica(broker, image, topic, data.index).map_err(Refusal::Code)?;
    let settings = partition.settings_as_leader().map_err(Refusal::Code)?;
    if let Some(header) = header_of(&data)
        && context.connection.first_batch.may_overtake(&header, broker.env.now())
        && !partition.knows_producer(header.producer_id)
    {
        let cause = "the producer's first batch has not been stored";
        return Err(Refusal::Because(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, cause));
    }
    let mut batch =
        prepare(data.records.unwrap_or_default(), &settings, version, broker.env.unix_ms())?;
    let appended = partition.append(LeaderEpoch::NONE, &mut batch, acks == ACKS_ALL)?;
    Ok(Written { partition, appended, timestamp_type: settings.timestamp_type })
}

/// Checks a batch, and returns it as it is to be stored: untouched, unless the topic asks otherwise.
fn prepare(
    mut bytes: Bytes,
    settings: &TopicSettings,
    version: i16,
    now_ms: i64,
) -> Result<Vec<u8>, Refusal> {
    let rules = ProduceRules {
        now_ms,
        timestamp_type: settings.timestamp_type,
        timestamp_before_max_ms: settings.timestamp_before_max_ms,
        timestamp_after_max_ms: settings.timestamp_after_max_ms,
        require_keys: settings.compact,
        allow_zstd: version >= 7,
        max_batch_size: settings.max_message_bytes,
        ..ProduceRules::default()
    };
    let batch::Validated { header, max_timestamp, .. } = batch::validate(&bytes, &rules)?;
    if header.is_transactional {
        return Err(Refusal::Because(
            ErrorCode::INVALID_TXN_STATE,
            "this broker does not serve transactions",
        ));
    }
    if let Some(codec) = settings.compression.filter(|&codec| codec != header.compression) {
        bytes = Batch::parse(&bytes)?.recompress(codec, rules.max_decompressed_size)?;
        if bytes.len() > rules.max_batch_size {
            return Err(
                BatchError::TooLarge { size: bytes.len(), limit: rules.max_batch_size }.into()
            );
        }
    }
    let mut copy = Vec::from(bytes);
    match rules.timestamp_type {
        TimestampType::CreateTime => BatchMut::parse(&mut copy)?.set_max_timestamp(max_timestamp),
        TimestampType::LogAppendTime => BatchMut::parse(&mut copy)?.set_log_append_time(now_ms),
    }
    Ok(copy)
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
        code => code,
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
