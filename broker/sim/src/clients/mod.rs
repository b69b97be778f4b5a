//! The workload. Each client retries as a real one does, and tells the ledger what it is told.

pub mod admin;
pub mod committed_reader;
pub mod committer;
pub mod consumer;
pub mod groups;
pub mod mover;
pub mod permits;
pub mod producer;
pub mod transactor;
mod view;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use klamm_client::Connection;
use klamm_wire::messages::describe_quorum::{
    DescribeQuorumRequest, PartitionData, PartitionRequest, TopicRequest,
};
use klamm_wire::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::{ErrorCode, NodeId, PartitionId, Request};
use rand::RngExt;
use rand::rngs::StdRng;
use tokio::time::{sleep, timeout};

pub use self::view::{Placement, View};
use crate::clock::ms;
use crate::net::{CLIENT_PORT, Host, Sockets};
use crate::plan::pick;
use crate::world::World;

/// What requests ask of the broker, which is less than the client waits.
const BROKER_TIMEOUT_MS: i32 = 1000;
const TIMEOUT: Duration = ms(1200);
/// For a question that another broker can answer as well.
const SHORT_TIMEOUT: Duration = ms(150);

pub struct Client {
    pub world: Rc<World>,
    pub random: StdRng,
    /// The last metadata that it got.
    pub view: View,
    sockets: Sockets,
    connections: BTreeMap<NodeId, Connection>,
}

impl Client {
    pub fn new(world: &Rc<World>, host: Host, view: View) -> Self {
        let sockets = Sockets { net: world.net.clone(), host };
        Self { world: world.clone(), random: world.random(), view, sockets, connections: [].into() }
    }

    /// `None` if the connection failed or the answer took too long.
    pub async fn call<R: Request>(&mut self, node: NodeId, request: &R) -> Option<R::Response> {
        self.call_within(node, request, TIMEOUT).await
    }

    async fn call_within<R: Request>(
        &mut self,
        node: NodeId,
        request: &R,
        limit: Duration,
    ) -> Option<R::Response> {
        self.call_at(node, request, R::VERSIONS.max, limit).await
    }

    async fn call_at<R: Request>(
        &mut self,
        node: NodeId,
        request: &R,
        version: i16,
        limit: Duration,
    ) -> Option<R::Response> {
        let idle = self.connections.remove(&node);
        let exchange = async {
            let mut connection = match idle {
                Some(connection) => connection,
                None => {
                    let stream = self.sockets.dial(Host::of(node), CLIENT_PORT).await;
                    let stream = stream.map_err(klamm_client::ConnectionError::Io)?;
                    Connection::handshake(stream, "klamm-sim").await?
                }
            };
            connection.call_at(request, version).await.map(|response| (response, connection))
        };
        match timeout(limit, exchange).await.ok()? {
            Ok((response, connection)) => {
                self.connections.insert(node, connection);
                Some(response)
            }
            Err(error) if error.is_transient() => None,
            Err(error) => {
                self.world.fail(format!("broker {node} broke the protocol of {}: {error}", R::KEY));
                None
            }
        }
    }

    pub fn any_broker(&mut self) -> NodeId {
        pick(&mut self.random, &self.world.plan.nodes())
    }

    /// Returns whether `node` answered.
    pub async fn refresh_from(&mut self, node: NodeId) -> bool {
        let request = MetadataRequest { topics: None, ..MetadataRequest::default() };
        let response = self.call_within(node, &request, SHORT_TIMEOUT).await;
        response.map(|response| self.view.update(response)).is_some()
    }

    /// What a client does after an error: it waits a little, and asks anyone for the metadata.
    pub async fn back_off(&mut self) {
        self.idle(ms(100)).await;
        let node = self.any_broker();
        self.refresh_from(node).await;
    }

    /// Waits for `mean` on average.
    pub async fn idle(&mut self, mean: Duration) {
        sleep(self.random.random_range(Duration::ZERO..=mean * 2)).await;
    }

    pub async fn quorum(&mut self) -> Option<PartitionData> {
        let partitions = vec![PartitionRequest::default()];
        let topics = vec![TopicRequest { topic_name: "__cluster_metadata".into(), partitions }];
        let node = self.any_broker();
        let response =
            self.call_within(node, &DescribeQuorumRequest { topics }, SHORT_TIMEOUT).await?;
        response.topics.into_iter().next()?.partitions.pop().filter(|it| it.error_code.is_ok())
    }

    /// Whether a request succeeded. An error at which a real client would give up fails the run.
    fn accepts(&self, node: NodeId, request: &str, code: ErrorCode) -> bool {
        if !code.is_ok() && !code.is_retriable() {
            self.world.fail(format!("broker {node} answered {request} with {code}"));
        }
        code.is_ok()
    }
}

/// Yields until the faults have stopped, and once more: that round proves progress.
fn rounds(world: &Rc<World>) -> impl Iterator<Item = i32> + use<> {
    let (world, mut is_over) = (world.clone(), false);
    (0..).take_while(move |_| !std::mem::replace(&mut is_over, world.is_calm.get()))
}

pub fn fetch_request(
    wanted: impl IntoIterator<Item = (PartitionId, FetchPartition)>,
    rack_id: String,
    max_wait_ms: i32,
) -> FetchRequest {
    let topic = |(id, wanted): (PartitionId, _)| FetchTopic {
        topic_id: id.topic,
        partitions: vec![FetchPartition {
            partition: id.index,
            partition_max_bytes: 1 << 20,
            ..wanted
        }],
        ..FetchTopic::default()
    };
    let topics = wanted.into_iter().map(topic).collect();
    FetchRequest { topics, rack_id, max_wait_ms, min_bytes: 1, ..FetchRequest::default() }
}
