//! Two loopback brokers that answer discovery by themselves and pass the rest to the test.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_client::{ClientConfig, read_frame};
use klamm_wire::frame::{RequestHeader, decode_request, encode_response};
use klamm_wire::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::messages::find_coordinator::{
    Coordinator, FindCoordinatorRequest, FindCoordinatorResponse,
};
use klamm_wire::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use klamm_wire::messages::list_offsets::{
    ListOffsetsPartitionResponse, ListOffsetsRequest, ListOffsetsResponse, ListOffsetsTopicResponse,
};
use klamm_wire::messages::metadata::{
    MetadataRequest, MetadataResponse, MetadataResponseBroker, MetadataResponsePartition,
    MetadataResponseTopic,
};
use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchResponse, OffsetFetchResponseGroup,
    OffsetFetchResponsePartitions, OffsetFetchResponseTopics,
};
use klamm_wire::{ApiKey, ErrorCode, Frame, NodeId, Request, TopicId, Uuid};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

pub const TOPIC: &str = "t";
pub const TOPIC_ID: TopicId = TopicId(Uuid([7; 16]));
const PATIENCE: Duration = Duration::from_secs(60);

/// What discovery answers. Brokers are numbered from 0.
#[derive(Default)]
pub struct World {
    /// The leader of each of the topic's partitions. With none, the topic does not exist.
    pub leaders: Vec<i32>,
    pub coordinator: usize,
    /// A broker that closes every connection that it is sent a request on.
    pub dead: Option<usize>,
    /// Whether heartbeats succeed without the test's help.
    pub accepts_heartbeats: bool,
    pub was_asked_to_create: bool,
    ports: Vec<u16>,
}

struct Incoming {
    broker: usize,
    header: RequestHeader,
    body: Bytes,
    reply: oneshot::Sender<Frame>,
}

/// A request that waits for its answer. Dropping it closes its connection.
pub struct Call<R> {
    pub request: R,
    incoming: Incoming,
}

impl<R: Request> Call<R> {
    fn decode(incoming: Incoming) -> Self {
        let request = decode_request(incoming.body.clone(), incoming.header.api_version);
        Self { request: request.expect("the request is well formed"), incoming }
    }

    pub fn answer(self, response: &R::Response) -> R {
        let Incoming { header, reply, .. } = self.incoming;
        let frame = encode_response::<R>(response, header.api_version, header.correlation_id);
        drop(reply.send(frame.expect("the response is well formed")));
        self.request
    }
}

pub struct Script {
    pub world: Arc<Mutex<World>>,
    inbox: mpsc::UnboundedReceiver<Incoming>,
    waiting: Vec<Incoming>,
}

impl Script {
    pub async fn start(leaders: &[i32]) -> Self {
        let world = Arc::new(Mutex::new(World { leaders: leaders.to_vec(), ..World::default() }));
        let (outbox, inbox) = mpsc::unbounded_channel();
        for broker in 0..2 {
            let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port is free");
            world.lock().ports.push(listener.local_addr().expect("it is bound").port());
            let (world, outbox) = (Arc::clone(&world), outbox.clone());
            tokio::spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    tokio::spawn(serve(broker, stream, Arc::clone(&world), outbox.clone()));
                }
            });
        }
        Self { world, inbox, waiting: Vec::new() }
    }

    pub fn address(&self, broker: usize) -> String {
        format!("127.0.0.1:{}", self.world.lock().ports[broker])
    }

    /// Bootstraps from broker 0, and is patient enough for a busy machine.
    pub fn client(&self) -> ClientConfig {
        let config = ClientConfig::new(&self.address(0)).expect("the address is valid");
        ClientConfig {
            deadline: PATIENCE,
            request_timeout: PATIENCE,
            connect_timeout: PATIENCE,
            ..config
        }
    }

    /// Waits for `broker` to get an `R`. Other requests wait their turn.
    pub async fn expect<R: Request>(&mut self, broker: usize) -> Call<R> {
        loop {
            let is_wanted =
                |call: &Incoming| call.broker == broker && call.header.api_key == R::KEY;
            if let Some(position) = self.waiting.iter().position(is_wanted) {
                return Call::decode(self.waiting.remove(position));
            }
            let next = timeout(PATIENCE, self.inbox.recv()).await.ok().flatten();
            self.waiting.push(next.unwrap_or_else(|| panic!("broker {broker} got no {}", R::KEY)));
        }
    }

    pub fn has_unanswered(&mut self, api: ApiKey) -> bool {
        while let Ok(call) = self.inbox.try_recv() {
            self.waiting.push(call);
        }
        self.waiting.iter().any(|call| call.header.api_key == api)
    }

    /// Answers every partition of a ListOffsets with `offset`, and returns what was asked for.
    pub async fn list_offsets(
        &mut self,
        broker: usize,
        error_code: ErrorCode,
        offset: i64,
    ) -> Vec<(i32, i64)> {
        let call = self.expect::<ListOffsetsRequest>(broker).await;
        let asked = call.request.topics[0].partitions.iter();
        let asked: Vec<_> = asked.map(|entry| (entry.partition_index, entry.timestamp)).collect();
        let result = |&(partition_index, _): &(i32, i64)| ListOffsetsPartitionResponse {
            partition_index,
            error_code,
            offset,
            ..Default::default()
        };
        let topic = ListOffsetsTopicResponse {
            name: TOPIC.into(),
            partitions: asked.iter().map(result).collect(),
        };
        call.answer(&ListOffsetsResponse { topics: vec![topic], ..Default::default() });
        asked
    }

    /// Answers an OffsetFetch with one commit, in partition 0.
    pub async fn committed(&mut self, broker: usize, committed_offset: i64) {
        let partitions =
            vec![OffsetFetchResponsePartitions { committed_offset, ..Default::default() }];
        let topics = vec![OffsetFetchResponseTopics {
            name: TOPIC.into(),
            partitions,
            ..Default::default()
        }];
        let groups = vec![OffsetFetchResponseGroup { topics, ..Default::default() }];
        let response = OffsetFetchResponse { groups, ..Default::default() };
        self.expect::<OffsetFetchRequest>(broker).await.answer(&response);
    }
}

async fn serve(
    broker: usize,
    mut stream: TcpStream,
    world: Arc<Mutex<World>>,
    outbox: mpsc::UnboundedSender<Incoming>,
) {
    while let Ok(Some(mut body)) = read_frame(&mut stream, 1 << 24).await {
        let header = RequestHeader::decode(&mut body).expect("the header is well formed");
        let (reply, answered) = oneshot::channel();
        let incoming = Incoming { broker, header, body, reply };
        match incoming.header.api_key {
            _ if world.lock().dead == Some(broker) => return,
            ApiKey::HEARTBEAT if world.lock().accepts_heartbeats => {
                Call::<HeartbeatRequest>::decode(incoming).answer(&HeartbeatResponse::default());
            }
            ApiKey::API_VERSIONS => api_versions(Call::decode(incoming)),
            ApiKey::METADATA => world.lock().metadata(Call::decode(incoming)),
            ApiKey::FIND_COORDINATOR => world.lock().find_coordinator(Call::decode(incoming)),
            _ => drop(outbox.send(incoming)),
        }
        let Ok(mut frame) = answered.await else { return };
        if stream.write_all_buf(&mut frame).await.is_err() {
            return;
        }
    }
}

/// Every version of Kafka's own APIs, and none of Klamm's.
fn api_versions(call: Call<ApiVersionsRequest>) {
    let api = |key| ApiVersion { api_key: ApiKey(key), min_version: 0, max_version: i16::MAX };
    call.answer(&ApiVersionsResponse {
        api_keys: (0..100).map(api).collect(),
        ..Default::default()
    });
}

impl World {
    fn metadata(&mut self, call: Call<MetadataRequest>) {
        self.was_asked_to_create |= call.request.allow_auto_topic_creation;
        let brokers = (0..).zip(&self.ports).map(|(id, port)| MetadataResponseBroker {
            node_id: NodeId(id),
            host: "127.0.0.1".into(),
            port: (*port).into(),
            rack: None,
        });
        let partitions =
            (0..).zip(&self.leaders).map(|(partition_index, leader)| MetadataResponsePartition {
                partition_index,
                leader_id: NodeId(*leader),
                ..Default::default()
            });
        let topics = call.request.topics.iter().flatten().map(|wanted| {
            let name = wanted.name.clone();
            if name.as_deref() != Some(TOPIC) || self.leaders.is_empty() {
                let error_code = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
                return MetadataResponseTopic { name, error_code, ..Default::default() };
            }
            let partitions = partitions.clone().collect();
            MetadataResponseTopic { name, topic_id: TOPIC_ID, partitions, ..Default::default() }
        });
        let response = MetadataResponse {
            brokers: brokers.collect(),
            topics: topics.collect(),
            ..Default::default()
        };
        call.answer(&response);
    }

    fn find_coordinator(&self, call: Call<FindCoordinatorRequest>) {
        let port = self.ports[self.coordinator].into();
        let coordinators =
            vec![Coordinator { host: "127.0.0.1".into(), port, ..Default::default() }];
        call.answer(&FindCoordinatorResponse { coordinators, ..Default::default() });
    }
}
