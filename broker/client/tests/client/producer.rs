use std::time::Duration;

use bytes::Bytes;
use klamm_client::{Error, Producer, ProducerConfig, ProducerRecord};
use klamm_wire::batch::BatchHeader;
use klamm_wire::messages::init_producer_id::{InitProducerIdRequest, InitProducerIdResponse};
use klamm_wire::messages::produce::{
    PartitionProduceResponse, ProduceRequest, ProduceResponse, TopicProduceResponse,
};
use klamm_wire::{ApiKey, ErrorCode, ProducerId};

use crate::script::{Script, TOPIC};

async fn open(script: &mut Script, config: ProducerConfig) -> Producer {
    let opening = Producer::open(script.client(), config);
    let response = InitProducerIdResponse { producer_id: ProducerId(9), ..Default::default() };
    let grant = async { script.expect::<InitProducerIdRequest>(0).await.answer(&response) };
    tokio::join!(opening, grant).0.expect("the producer opens")
}

async fn send(producer: &mut Producer, count: usize) {
    for _ in 0..count {
        let record = ProducerRecord { value: Some("value".into()), ..Default::default() };
        producer.send(record).await.expect("the record is queued");
    }
}

fn batch_of(request: &ProduceRequest) -> Bytes {
    request.topic_data[0].partition_data[0].records.clone().unwrap_or_default()
}

/// Answers the next produce, and returns its batch.
async fn answer(script: &mut Script, broker: usize, error_code: ErrorCode) -> Bytes {
    let partition_responses = vec![PartitionProduceResponse { error_code, ..Default::default() }];
    let responses = vec![TopicProduceResponse { partition_responses, ..Default::default() }];
    let response = ProduceResponse { responses, ..Default::default() };
    batch_of(&script.expect::<ProduceRequest>(broker).await.answer(&response))
}

fn sequences(batch: &[u8]) -> (i32, i32) {
    let header = BatchHeader::parse(batch).expect("the batch is well formed");
    (header.base_sequence, header.last_sequence())
}

#[tokio::test]
async fn a_batch_whose_leader_dies_goes_unchanged_to_the_next_before_any_later_record() {
    let mut script = Script::start(&[0]).await;
    let mut producer = open(&mut script, ProducerConfig::new(TOPIC)).await;
    send(&mut producer, 2).await;
    let unanswered = script.expect::<ProduceRequest>(0).await;
    let first = batch_of(&unanswered.request);
    assert_eq!((unanswered.request.acks, sequences(&first)), (-1, (0, 1)));
    send(&mut producer, 3).await;

    script.world.lock().leaders[0] = 1;
    script.world.lock().dead = Some(0);
    drop(unanswered);

    assert_eq!(answer(&mut script, 1, ErrorCode::NOT_ENOUGH_REPLICAS).await, first);
    assert_eq!(answer(&mut script, 1, ErrorCode::NONE).await, first);
    assert_eq!(sequences(&answer(&mut script, 1, ErrorCode::NONE).await), (2, 4));
    producer.flush().await.unwrap();
    assert_eq!(producer.acknowledged(), 5);
}

#[tokio::test]
async fn a_refused_batch_stops_the_producer_and_nothing_overtakes_it() {
    let mut script = Script::start(&[0]).await;
    let mut producer = open(&mut script, ProducerConfig::new(TOPIC)).await;
    send(&mut producer, 3).await;
    assert_eq!(sequences(&answer(&mut script, 0, ErrorCode::MESSAGE_TOO_LARGE).await), (0, 2));
    assert_eq!(sequences(&answer(&mut script, 0, ErrorCode::NONE).await), (0, 0));
    assert_eq!(sequences(&answer(&mut script, 0, ErrorCode::MESSAGE_TOO_LARGE).await), (1, 1));

    assert_eq!(producer.flush().await.unwrap_err().code(), Some(ErrorCode::MESSAGE_TOO_LARGE));
    assert_eq!(producer.acknowledged(), 1);
    assert!(!script.has_unanswered(ApiKey::PRODUCE));
}

#[tokio::test]
async fn a_partition_that_stays_without_a_leader_fails_the_producer_with_that_reason() {
    let mut script = Script::start(&[-1]).await;
    let config = ProducerConfig {
        delivery_timeout: Duration::from_millis(50),
        ..ProducerConfig::new(TOPIC)
    };
    let mut producer = open(&mut script, config).await;
    send(&mut producer, 1).await;
    let error = producer.flush().await.unwrap_err();
    assert!(matches!(error, Error::DeadlineExceeded { .. }));
    assert_eq!(error.cause().to_string(), "partition 0 of topic t has no leader");
}
