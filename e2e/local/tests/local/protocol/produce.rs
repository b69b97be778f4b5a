//! `Produce`.

use bytes::Bytes;
use klamm_local_tests::{Cluster, eventually_eq};
use klamm_wire::batch::{BatchBuilder, BatchMut, Compression, HEADER_SIZE, NO_TIMESTAMP};
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::produce::{PartitionProduceResponse, ProduceRequest};
use klamm_wire::{ErrorCode, TopicId, Uuid};

use crate::raw::{
    Ask, Partition, Socket, batch, batch_at, batches, builder, headers, now_ms, only, values,
};

#[track_caller]
pub fn assert_refused(response: &PartitionProduceResponse, error: ErrorCode) {
    assert_eq!((response.error_code, response.base_offset), (error, -1), "{response:?}");
}

async fn produce_at(
    partition: &mut Partition,
    request: &ProduceRequest,
    version: i16,
) -> PartitionProduceResponse {
    only(only(partition.connection.ask_at(request, version).await.responses).partition_responses)
}

#[tokio::test]
async fn acks_0_gets_no_response() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "acks-0", &[]).await;
    let mut socket = Socket::to(cluster.node(partition.leader)).await;
    socket.send(&ProduceRequest { acks: 0, ..partition.produce_request(batch(&["a"])) }, 1).await;
    socket.send(&MetadataRequest::default(), 2).await;
    socket.receive::<MetadataRequest>(2).await;
    eventually_eq("the record", 1, async || partition.end_offset().await).await;
}

#[tokio::test]
async fn a_failure_under_acks_0_closes_the_connection() {
    let cluster = Cluster::shared().await;
    let partition = Partition::create(&cluster, "acks-0-astray", &[]).await;
    let mut socket = Socket::to(partition.followers(&cluster)[0]).await;
    socket.send(&ProduceRequest { acks: 0, ..partition.produce_request(batch(&["a"])) }, 1).await;
    assert_eq!(socket.receive_frame().await, None);
}

#[tokio::test]
async fn a_failed_write_carries_offset_minus_1_and_stores_nothing() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "refusals", &[]).await;
    let good = batch(&["good"]);
    let mut flipped = good.to_vec();
    flipped[HEADER_SIZE + 6] ^= 1;
    assert_refused(&partition.produce(flipped.into()).await, ErrorCode::CORRUPT_MESSAGE);
    let two_batches = [&good[..], &good[..]].concat();
    assert_refused(&partition.produce(two_batches.into()).await, ErrorCode::INVALID_RECORD);
    let marker = builder(Compression::None, &["marker"]).control().build().unwrap();
    assert_refused(&partition.produce(marker).await, ErrorCode::INVALID_RECORD);

    let request = ProduceRequest { acks: 2, ..partition.produce_request(good.clone()) };
    assert_refused(
        &produce_at(&mut partition, &request, 13).await,
        ErrorCode::INVALID_REQUIRED_ACKS,
    );
    let request = partition.produce_request(builder(Compression::Zstd, &["z"]).build().unwrap());
    let too_early = produce_at(&mut partition, &request, 6).await;
    assert_refused(&too_early, ErrorCode::UNSUPPORTED_COMPRESSION_TYPE);
    let mut request = partition.produce_request(good.clone());
    request.topic_data[0].partition_data[0].index = 1;
    let beyond = produce_at(&mut partition, &request, 13).await;
    assert_refused(&beyond, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);

    assert_eq!(partition.append(good).await, 0);
}

#[tokio::test]
async fn a_follower_refuses_a_write_and_names_the_leader() {
    let cluster = Cluster::shared().await;
    let partition = Partition::create(&cluster, "write-astray", &[]).await;
    let mut follower = partition.followers(&cluster)[0].connect().await;
    let response = follower.ask(&partition.produce_request(batch(&["a"]))).await;
    let refusal = only(only(response.responses).partition_responses);
    assert_refused(&refusal, ErrorCode::NOT_LEADER_OR_FOLLOWER);
    assert_eq!(refusal.current_leader.leader_id, partition.leader);
    let port = cluster.node(partition.leader).address().port();
    assert_eq!(only(response.node_endpoints).port, i32::from(port));
}

#[tokio::test]
async fn produce_and_fetch_name_topics_by_id_from_version_13() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "by-id", &[]).await;
    let write = partition.produce_request(batch(&["a"]));
    assert_eq!(
        only(partition.connection.ask_at(&write, 13).await.responses).topic_id,
        partition.topic_id
    );
    let read = partition.fetch_request(0);
    assert_eq!(
        only(partition.connection.ask_at(&read, 13).await.responses).topic_id,
        partition.topic_id
    );

    (partition.topic, partition.topic_id) = ("by-id-missing".into(), TopicId(Uuid([7; 16])));
    let (write, read) = (partition.produce_request(batch(&["b"])), partition.fetch_request(0));
    for (version, error) in
        [(12, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION), (13, ErrorCode::UNKNOWN_TOPIC_ID)]
    {
        assert_refused(&produce_at(&mut partition, &write, version).await, error);
        let fetched = partition.connection.ask_at(&read, version).await;
        assert_eq!(only(only(fetched.responses).partitions).error_code, error);
    }
}

#[tokio::test]
async fn a_max_timestamp_that_is_unset_is_recomputed() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "unset-max-timestamp", &[]).await;
    let at = now_ms();
    for (offset, codec) in [(0, Compression::None), (3, Compression::Gzip)] {
        let newest = at + 10 + offset;
        let mut bytes = batch_at(codec, &[at, newest, at + 1]).to_vec();
        BatchMut::parse(&mut bytes).unwrap().set_max_timestamp(NO_TIMESTAMP);
        partition.append(bytes.into()).await;
        assert_eq!(only(headers(&partition.fetch(offset).await)).max_timestamp, newest);
        assert_eq!(partition.list_offset(newest).await.offset, offset + 1);
    }
}

#[tokio::test]
async fn a_batch_comes_back_byte_for_byte_apart_from_its_place() {
    /// After the offset, the length and the leader epoch.
    const MAGIC_AT: usize = 16;
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "untouched", &[]).await;
    for codec in Compression::ALL {
        let sent = builder(codec, &["a", "b"]).build().unwrap();
        let offset = partition.append(sent.clone()).await;
        let fetched = partition.fetch(offset).await;
        assert_eq!(only(batches(&fetched)).as_bytes()[MAGIC_AT..], sent[MAGIC_AT..], "{codec:?}");
    }
}

/// The Java client cannot read blocks that refer to earlier ones.
#[tokio::test]
async fn lz4_that_the_broker_writes_has_independent_blocks() {
    const INDEPENDENT_BLOCKS: u8 = 0b0010_0000;
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "lz4", &[("compression.type", "lz4")]).await;
    let value = "several blocks ".repeat(20_000);
    partition.append(batch(&[&value])).await;
    let fetched = partition.fetch(0).await;
    let frame = &only(batches(&fetched)).as_bytes()[HEADER_SIZE..];
    assert_eq!(frame[..4], [0x04, 0x22, 0x4d, 0x18]);
    assert_ne!(frame[4] & INDEPENDENT_BLOCKS, 0);
    assert!(values(&fetched) == [value]);
}

/// A batch marked as Snappy, with `payload` in place of its records.
fn snappy_batch(builder: BatchBuilder, payload: &[u8]) -> Bytes {
    let mut bytes = [&builder.build().unwrap()[..HEADER_SIZE], payload].concat();
    let length = u32::try_from(bytes.len() - 12).unwrap();
    bytes[8..12].copy_from_slice(&length.to_be_bytes());
    // A change of the header brings a new CRC.
    let mut batch = BatchMut::parse(&mut bytes).unwrap();
    let newest = batch.header().max_timestamp;
    batch.set_max_timestamp(NO_TIMESTAMP);
    batch.set_max_timestamp(newest);
    bytes.into()
}

#[tokio::test]
async fn snappy_is_accepted_raw_and_in_xerial_frames() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "snappy", &[]).await;
    let plain = batch(&["snappy"]);
    let raw = snap::raw::Encoder::new().compress_vec(&plain[HEADER_SIZE..]).unwrap();
    let length = u32::try_from(raw.len()).unwrap().to_be_bytes();
    let xerial = [&b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01"[..], &length, &raw].concat();
    for payload in [raw, xerial] {
        partition.append(snappy_batch(builder(Compression::Snappy, &["snappy"]), &payload)).await;
    }
    assert_eq!(values(&partition.fetch(0).await), ["snappy", "snappy"]);

    let junk = snappy_batch(builder(Compression::Snappy, &["snappy"]), b"\x20not snappy");
    let refusal = partition.produce(junk).await;
    assert!(!refusal.error_code.is_ok() && refusal.base_offset == -1, "{refusal:?}");
}
