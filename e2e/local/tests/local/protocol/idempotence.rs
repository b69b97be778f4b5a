//! Idempotent producers (KIP-98).

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_client::Connection;
use klamm_local_tests::{Cluster, eventually};
use klamm_wire::batch::Compression;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::{ErrorCode, ProducerId};

use super::produce::assert_refused;
use crate::raw::{Ask, Partition, builder, ok};

async fn new_producer(connection: &mut Connection) -> ProducerId {
    let request = InitProducerIdRequest { transactional_id: None, ..Default::default() };
    eventually("a producer id", async || {
        let response = connection.ask(&request).await;
        ok(response.error_code).map(|()| response.producer_id)
    })
    .await
}

async fn begin(cluster: &Cluster, topic: &str) -> (Partition, ProducerId) {
    let mut partition = Partition::create(cluster, topic, &[]).await;
    let id = new_producer(&mut partition.connection).await;
    (partition, id)
}

/// Two records, so it takes two sequence numbers.
fn pair(id: ProducerId, epoch: i16, sequence: i32) -> Bytes {
    builder(Compression::None, &["a", "b"]).producer(id, epoch, sequence).build().unwrap()
}

#[tokio::test]
async fn no_two_producers_get_the_same_id_from_any_brokers() {
    let cluster = Cluster::shared().await;
    let mut ids = BTreeSet::new();
    for node in cluster.nodes() {
        let mut connection = node.connect().await;
        for _ in 0..10 {
            assert!(ids.insert(new_producer(&mut connection).await));
        }
    }
}

#[tokio::test]
async fn a_duplicate_gets_the_offset_of_its_original() {
    let cluster = Cluster::shared().await;
    let (mut partition, id) = begin(&cluster, "duplicate").await;
    let other = new_producer(&mut partition.connection).await;
    assert_eq!(partition.append(pair(other, 0, 0)).await, 0);
    assert_eq!(partition.append(pair(id, 0, 0)).await, 2);

    partition.connection = cluster.node(partition.leader).connect().await;
    assert_eq!(partition.append(pair(id, 0, 0)).await, 2);
    assert_eq!(partition.end_offset().await, 4);
}

#[tokio::test]
async fn the_last_five_batches_are_remembered_and_no_more() {
    let cluster = Cluster::shared().await;
    let (mut partition, id) = begin(&cluster, "five-batches").await;
    for sequence in [0, 2, 4, 6, 8, 10].into_iter().chain([2, 4, 6, 8, 10]) {
        assert_eq!(partition.append(pair(id, 0, sequence)).await, i64::from(sequence));
    }
    let forgotten = partition.produce(pair(id, 0, 0)).await;
    assert_refused(&forgotten, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_eq!(partition.end_offset().await, 12);
}

#[tokio::test]
async fn a_gap_or_an_overlap_is_refused_until_the_right_batch_comes() {
    let cluster = Cluster::shared().await;
    let (mut partition, id) = begin(&cluster, "gap").await;
    partition.append(pair(id, 0, 0)).await;
    for sequence in [4, 1] {
        let refusal = partition.produce(pair(id, 0, sequence)).await;
        assert_refused(&refusal, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    }
    assert_eq!(partition.append(pair(id, 0, 2)).await, 2);
    assert_eq!(partition.append(pair(id, 0, 4)).await, 4);
}

#[tokio::test]
async fn a_new_epoch_starts_at_0_and_fences_the_old_one() {
    let cluster = Cluster::shared().await;
    let (mut partition, id) = begin(&cluster, "producer-epoch").await;
    partition.append(pair(id, 0, 0)).await;
    let continued = partition.produce(pair(id, 1, 2)).await;
    assert_refused(&continued, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_eq!(partition.append(pair(id, 1, 0)).await, 2);
    assert_refused(&partition.produce(pair(id, 0, 2)).await, ErrorCode::INVALID_PRODUCER_EPOCH);
    assert_eq!(partition.end_offset().await, 4);
}

#[tokio::test]
async fn a_second_batch_does_not_overtake_a_first_that_was_refused() {
    let cluster = Cluster::shared().await;
    let (mut partition, id) = begin(&cluster, "overtaking").await;
    // As the first batch would fare at a leader that has not heard of the topic yet.
    let mut too_early = partition.produce_request(pair(id, 0, 0));
    too_early.topic_data[0].topic_id = klamm_wire::TopicId::ZERO;
    partition.connection.ask(&too_early).await;
    let second = partition.produce(pair(id, 0, 2)).await;
    assert_eq!(second.error_code, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_eq!(partition.append(pair(id, 0, 0)).await, 0);
    assert_eq!(partition.append(pair(id, 0, 2)).await, 2);
}

#[tokio::test]
async fn nor_does_it_where_the_producer_has_been_forgotten() {
    let cluster = Cluster::shared().await;
    let (mut partition, id) = begin(&cluster, "overtaking-later").await;
    let mut refused = partition.produce_request(pair(id, 0, 10));
    refused.acks = 2;
    partition.connection.ask(&refused).await;
    let second = partition.produce(pair(id, 0, 12)).await;
    assert_eq!(second.error_code, ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_eq!(partition.append(pair(id, 0, 10)).await, 0);
    assert_eq!(partition.append(pair(id, 0, 12)).await, 2);
}
