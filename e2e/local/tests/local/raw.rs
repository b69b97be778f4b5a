//! Requests made by hand, for tests that look at exactly what the broker answers.

use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use klamm_client::{Connection, TopicDescription, read_frame};
use klamm_local_tests::{Cluster, Node, PATIENCE, eventually, in_time};
use klamm_wire::batch::{self, BatchBuilder, BatchHeader, Compression, MAX_DECOMPRESSED_SIZE};
use klamm_wire::frame::{decode_response, encode_request};
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic, PartitionData};
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsPartitionResponse, ListOffsetsRequest, ListOffsetsTopic,
};
use klamm_wire::messages::produce::{
    PartitionProduceData, PartitionProduceResponse, ProduceRequest, TopicProduceData,
};
use klamm_wire::{ErrorCode, NodeId, Request, TopicId};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

pub const LATEST: i64 = -1;
pub const EARLIEST: i64 = -2;
pub const MAX_TIMESTAMP: i64 = -3;

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis().try_into().unwrap()
}

/// Calls that must get an answer.
pub trait Ask {
    async fn ask<R: Request>(&mut self, request: &R) -> R::Response;
    async fn ask_at<R: Request>(&mut self, request: &R, version: i16) -> R::Response;
}

impl Ask for Connection {
    async fn ask<R: Request>(&mut self, request: &R) -> R::Response {
        self.ask_at(request, self.version::<R>().unwrap()).await
    }

    async fn ask_at<R: Request>(&mut self, request: &R, version: i16) -> R::Response {
        let what = format!("an answer to {} v{version}", R::KEY);
        let answer = in_time(&what, self.call_at(request, version)).await;
        answer.unwrap_or_else(|error| panic!("instead of {what}: {error}"))
    }
}

/// A connection on which sending and receiving are separate steps.
pub struct Socket(pub TcpStream);

impl Socket {
    pub async fn to(node: &Node) -> Self {
        Self(node.socket().await)
    }

    /// At the newest version, as is [`receive`](Self::receive).
    pub async fn send<R: Request>(&mut self, request: &R, correlation_id: i32) {
        let frame = encode_request(request, R::VERSIONS.max, correlation_id, None).unwrap();
        self.send_bytes(&frame.into_bytes()).await;
    }

    pub async fn send_bytes(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).await.unwrap();
    }

    pub async fn receive<R: Request>(&mut self, correlation_id: i32) -> R::Response {
        let frame = self.receive_frame().await.expect("a response");
        assert_eq!(frame[..4], correlation_id.to_be_bytes(), "the response to another request");
        decode_response::<R>(frame, R::VERSIONS.max).unwrap().1
    }

    /// `None` once the broker has closed or reset the connection.
    pub async fn receive_frame(&mut self) -> Option<Bytes> {
        in_time("a response or a hang-up", read_frame(&mut self.0, 1 << 30)).await.ok().flatten()
    }
}

/// A partition, and a connection to its leader.
pub struct Partition {
    pub topic: String,
    pub topic_id: TopicId,
    pub index: i32,
    pub leader: NodeId,
    pub connection: Connection,
}

impl Partition {
    /// The only partition of a new topic.
    pub async fn create(cluster: &Cluster, topic: &str, settings: &[(&str, &str)]) -> Self {
        Self::open(cluster, &cluster.create_topic(topic, 1, settings).await, 0).await
    }

    /// Waits until the leader serves the partition.
    pub async fn open(cluster: &Cluster, topic: &TopicDescription, index: i32) -> Self {
        let leader = topic.partition(index).unwrap().leader.unwrap();
        let connection = cluster.node(leader).connect().await;
        let mut partition =
            Self { topic: topic.name.clone(), topic_id: topic.id, index, leader, connection };
        eventually("a leader to serve", async || {
            ok(partition.list_offset(LATEST).await.error_code)
        })
        .await;
        partition
    }

    pub fn followers<'a>(&self, cluster: &'a Cluster) -> Vec<&'a Node> {
        cluster.nodes().iter().filter(|node| node.id() != self.leader).collect()
    }

    /// With `acks=all`.
    pub fn produce_request(&self, batch: Bytes) -> ProduceRequest {
        ProduceRequest {
            acks: -1,
            timeout_ms: PATIENCE.as_millis().try_into().unwrap(),
            topic_data: vec![TopicProduceData {
                name: self.topic.clone(),
                topic_id: self.topic_id,
                partition_data: vec![PartitionProduceData {
                    index: self.index,
                    records: Some(batch),
                }],
            }],
            ..Default::default()
        }
    }

    pub async fn produce(&mut self, batch: Bytes) -> PartitionProduceResponse {
        let request = self.produce_request(batch);
        only(only(self.connection.ask(&request).await.responses).partition_responses)
    }

    /// Requires success, and returns the batch's offset.
    pub async fn append(&mut self, batch: Bytes) -> i64 {
        let written = self.produce(batch).await;
        assert_eq!(written.error_code, ErrorCode::NONE, "{written:?}");
        written.base_offset
    }

    /// One that does not wait, and has no limits.
    pub fn fetch_request(&self, fetch_offset: i64) -> FetchRequest {
        let partition = FetchPartition {
            partition: self.index,
            fetch_offset,
            partition_max_bytes: i32::MAX,
            ..Default::default()
        };
        let (topic, topic_id) = (self.topic.clone(), self.topic_id);
        let topics = vec![FetchTopic { topic, topic_id, partitions: vec![partition] }];
        FetchRequest { topics, ..Default::default() }
    }

    pub async fn fetch(&mut self, offset: i64) -> PartitionData {
        self.fetch_with(&self.fetch_request(offset)).await
    }

    pub async fn fetch_with(&mut self, request: &FetchRequest) -> PartitionData {
        only(only(self.connection.ask(request).await.responses).partitions)
    }

    pub fn list_offsets_request(&self, timestamp: i64) -> ListOffsetsRequest {
        let partition =
            ListOffsetsPartition { partition_index: self.index, timestamp, ..Default::default() };
        ListOffsetsRequest {
            replica_id: NodeId::NONE,
            topics: vec![ListOffsetsTopic {
                name: self.topic.clone(),
                partitions: vec![partition],
            }],
            ..Default::default()
        }
    }

    pub async fn list_offset(&mut self, timestamp: i64) -> ListOffsetsPartitionResponse {
        let request = self.list_offsets_request(timestamp);
        only(only(self.connection.ask(&request).await.topics).partitions)
    }

    pub async fn end_offset(&mut self) -> i64 {
        self.list_offset(LATEST).await.offset
    }
}

pub fn ok(code: ErrorCode) -> Result<(), ErrorCode> {
    if code.is_ok() { Ok(()) } else { Err(code) }
}

#[track_caller]
pub fn only<T>(mut items: Vec<T>) -> T {
    assert_eq!(items.len(), 1, "the number of entries in a response");
    items.remove(0)
}

/// Records with no key, made now.
pub fn builder(compression: Compression, values: &[&str]) -> BatchBuilder {
    let mut builder = BatchBuilder::new(compression);
    for value in values {
        builder.push(now_ms(), None, Some(value.as_bytes()), &[]);
    }
    builder
}

pub fn batch(values: &[&str]) -> Bytes {
    builder(Compression::None, values).build().unwrap()
}

/// A record for each timestamp, which is its value too.
pub fn batch_at(compression: Compression, timestamps: &[i64]) -> Bytes {
    let mut builder = BatchBuilder::new(compression);
    for &timestamp in timestamps {
        builder.push(timestamp, None, Some(timestamp.to_string().as_bytes()), &[]);
    }
    builder.build().unwrap()
}

/// The batches of a fetch that succeeded, each whole and with a good CRC.
pub fn batches(fetched: &PartitionData) -> Vec<batch::Batch<'_>> {
    assert_eq!(fetched.error_code, ErrorCode::NONE);
    let records = fetched.records.as_deref().expect("records are never null");
    let batches = batch::batches(records).map(Result::unwrap);
    batches.inspect(|batch| batch.verify_crc().unwrap()).collect()
}

pub fn headers(fetched: &PartitionData) -> Vec<BatchHeader> {
    batches(fetched).iter().map(|batch| *batch.header()).collect()
}

pub fn values(fetched: &PartitionData) -> Vec<String> {
    let mut values = Vec::new();
    for batch in batches(fetched) {
        for record in &batch.records(MAX_DECOMPRESSED_SIZE).unwrap() {
            values.push(str::from_utf8(record.unwrap().value.unwrap()).unwrap().to_owned());
        }
    }
    values
}
