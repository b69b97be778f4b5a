//! Whole brokers on loopback, spoken to as a client would. The protocol itself is tested in its crate.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_client::Connection;
use klamm_wire::messages::create_topics::{CreatableTopic, CreateTopicsRequest};
use klamm_wire::messages::delete_groups::DeleteGroupsRequest;
use klamm_wire::messages::delete_topics::{DeleteTopicState, DeleteTopicsRequest};
use klamm_wire::messages::describe_groups::DescribeGroupsRequest;
use klamm_wire::messages::find_coordinator::{FindCoordinatorRequest, FindCoordinatorResponse};
use klamm_wire::messages::heartbeat::HeartbeatRequest;
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_wire::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestGroup};
use klamm_wire::messages::sync_group::SyncGroupRequest;
use klamm_wire::{ErrorCode, NodeId, Request};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::time::{interval, timeout};

use crate::config::Config;
use crate::{Env, Server};

const GROUP: &str = "billing";
const TOPIC: &str = "orders";
const FIRST: NodeId = NodeId(1);

async fn eventually<T>(mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let attempts = async {
        let mut pace = interval(Duration::from_millis(20));
        loop {
            pace.tick().await;
            if let Some(found) = attempt().await {
                return found;
            }
        }
    };
    timeout(Duration::from_mins(1), attempts).await.expect("the condition never held")
}

struct Cluster {
    servers: BTreeMap<NodeId, Server>,
    configs: BTreeMap<NodeId, (u16, Config)>,
    _dir: TempDir,
}

impl Cluster {
    /// With the topic [`TOPIC`].
    async fn start(size: i32, extra: &[(&str, &str)]) -> Self {
        let dir = TempDir::new().unwrap();
        let bind = |_| std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let sockets: Vec<_> = (1..=size).map(|node| (node, [0, 1].map(bind))).collect();
        let port = |socket: std::net::TcpListener| socket.local_addr().unwrap().port();
        let ports: Vec<_> =
            sockets.into_iter().map(|(node, pair)| (node, pair.map(port))).collect();
        let voters: Vec<_> =
            ports.iter().map(|(node, [_, raft])| format!("{node}@127.0.0.1:{raft}")).collect();

        let mut configs = BTreeMap::new();
        for (node, [client, raft]) in ports {
            let own = [
                ("node.id", node.to_string()),
                ("process.roles", "broker,controller".into()),
                ("controller.quorum.voters", voters.join(",")),
                ("controller.listener.names", "CONTROLLER".into()),
                (
                    "listeners",
                    format!("PLAINTEXT://127.0.0.1:{client},CONTROLLER://127.0.0.1:{raft}"),
                ),
                ("log.dirs", dir.path().join(node.to_string()).display().to_string()),
                ("offsets.topic.num.partitions", "2".into()),
                ("offsets.topic.replication.factor", size.to_string()),
                ("group.initial.rebalance.delay.ms", "0".into()),
            ];
            let settings =
                own.into_iter().chain(extra.iter().map(|&(name, value)| (name, value.into())));
            let config =
                Config::from_settings(settings.map(|(name, value)| (name.into(), value)).collect());
            configs.insert(NodeId(node), (client, config.unwrap()));
        }
        let mut cluster = Self { servers: BTreeMap::new(), configs, _dir: dir };
        cluster.start_servers().await;
        cluster.create_topic().await;
        cluster
    }

    async fn start_servers(&mut self) {
        for (&node, (_, config)) in &self.configs {
            self.servers
                .insert(node, Server::start(config.clone(), Env::system().unwrap()).await.unwrap());
        }
        for server in self.servers.values() {
            timeout(Duration::from_mins(1), server.ready()).await.expect("never ready");
        }
    }

    async fn stop(&mut self, node: NodeId) {
        self.servers.remove(&node).unwrap().shutdown().await.unwrap();
    }

    async fn connect(&self, node: NodeId) -> Connection {
        let stream = TcpStream::connect(("127.0.0.1", self.configs[&node].0)).await.unwrap();
        Connection::handshake(stream, "test").await.unwrap()
    }

    async fn call<R: Request>(&self, node: NodeId, request: &R, version: i16) -> R::Response {
        self.connect(node).await.call_at(request, version).await.unwrap()
    }

    async fn create_topic(&self) {
        let topic = CreatableTopic {
            name: TOPIC.into(),
            num_partitions: 1,
            replication_factor: 1,
            ..Default::default()
        };
        let request = CreateTopicsRequest { topics: vec![topic], ..Default::default() };
        assert_eq!(self.call(FIRST, &request, 7).await.topics[0].error_code, ErrorCode::NONE);
    }

    async fn find(&self, key_type: i8) -> FindCoordinatorResponse {
        let request = FindCoordinatorRequest { key: GROUP.into(), key_type, ..Default::default() };
        self.call(*self.servers.keys().next().unwrap(), &request, 3).await
    }

    /// The group's coordinator, once it serves.
    async fn coordinator(&self) -> NodeId {
        eventually(async || {
            let node =
                Some(self.find(0).await.node_id).filter(|it| self.servers.contains_key(it))?;
            self.fetch(node).await.ok().map(|_| node)
        })
        .await
    }

    /// Makes a stable group of one, and returns that member's heartbeat.
    async fn form_group(&self, node: NodeId, session_timeout_ms: i32) -> HeartbeatRequest {
        let mut join = JoinGroupRequest { session_timeout_ms, ..join_request() };
        join.member_id = self.call(node, &join, 9).await.member_id;
        let generation_id = self.call(node, &join, 9).await.generation_id;
        let (group_id, member_id) = (join.group_id, join.member_id);
        let sync = SyncGroupRequest {
            group_id: group_id.clone(),
            member_id: member_id.clone(),
            generation_id,
            ..Default::default()
        };
        assert_eq!(self.call(node, &sync, 5).await.error_code, ErrorCode::NONE);
        HeartbeatRequest { group_id, member_id, generation_id, group_instance_id: None }
    }

    async fn commit(&self, node: NodeId, member: &HeartbeatRequest, offset: i64) -> ErrorCode {
        let partitions =
            vec![OffsetCommitRequestPartition { committed_offset: offset, ..Default::default() }];
        let request = OffsetCommitRequest {
            group_id: GROUP.into(),
            member_id: member.member_id.clone(),
            generation_id_or_member_epoch: member.generation_id,
            topics: vec![OffsetCommitRequestTopic {
                name: TOPIC.into(),
                partitions,
                ..Default::default()
            }],
            ..Default::default()
        };
        self.call(node, &request, 9).await.topics[0].partitions[0].error_code
    }

    async fn fetch(&self, node: NodeId) -> Result<Option<i64>, ErrorCode> {
        let request =
            OffsetFetchRequest { groups: vec![all_offsets_of(GROUP)], ..Default::default() };
        let group = self.call(node, &request, 9).await.groups.remove(0);
        let offset = group.topics.first().map(|topic| topic.partitions[0].committed_offset);
        if group.error_code.is_ok() { Ok(offset) } else { Err(group.error_code) }
    }

    async fn state(&self, node: NodeId) -> String {
        let request = DescribeGroupsRequest { groups: vec![GROUP.into()], ..Default::default() };
        self.call(node, &request, 5).await.groups.remove(0).group_state
    }
}

fn join_request() -> JoinGroupRequest {
    JoinGroupRequest {
        group_id: GROUP.into(),
        session_timeout_ms: 600_000,
        rebalance_timeout_ms: 600_000,
        protocol_type: "consumer".into(),
        protocols: vec![JoinGroupRequestProtocol { name: "range".into(), ..Default::default() }],
        ..Default::default()
    }
}

fn all_offsets_of(group: &str) -> OffsetFetchRequestGroup {
    OffsetFetchRequestGroup { group_id: group.into(), topics: None, ..Default::default() }
}

#[tokio::test]
async fn a_coordinator_that_cannot_be_had_says_why() {
    let cluster = Cluster::start(1, &[("offsets.topic.replication.factor", "3")]).await;
    eventually(async || {
        let group = cluster.find(0).await;
        assert_eq!(group.error_code, ErrorCode::COORDINATOR_NOT_AVAILABLE);
        group.error_message.filter(|why| why.contains("offsets.topic.replication.factor"))
    })
    .await;
    for key_type in [2, 3] {
        let other = cluster.find(key_type).await;
        assert!(!other.error_code.is_ok() && !other.error_code.is_retriable(), "{other:?}");
    }
}

#[tokio::test]
async fn members_and_offsets_survive_a_restart_but_not_the_deletion_of_their_topic() {
    let mut cluster = Cluster::start(1, &[]).await;
    let member = cluster.form_group(cluster.coordinator().await, 600_000).await;
    assert_eq!(cluster.commit(FIRST, &member, 7).await, ErrorCode::NONE);

    cluster.stop(FIRST).await;
    cluster.start_servers().await;
    assert_eq!(cluster.fetch(cluster.coordinator().await).await, Ok(Some(7)));
    assert_eq!(cluster.call(FIRST, &member, 4).await.error_code, ErrorCode::NONE);

    let topics = vec![DeleteTopicState { name: Some(TOPIC.into()), ..Default::default() }];
    let delete = DeleteTopicsRequest { topics, timeout_ms: 60_000, ..Default::default() };
    assert_eq!(cluster.call(FIRST, &delete, 6).await.responses[0].error_code, ErrorCode::NONE);
    cluster.create_topic().await;
    assert_eq!(cluster.fetch(FIRST).await, Ok(None));
}

#[tokio::test]
async fn a_silent_member_expires_with_no_request_to_prompt_it_and_its_group_can_be_deleted() {
    let cluster = Cluster::start(1, &[("group.min.session.timeout.ms", "1")]).await;
    cluster.form_group(cluster.coordinator().await, 2_000).await;
    eventually(async || (cluster.state(FIRST).await == "Empty").then_some(())).await;

    let list = async || {
        let listed = cluster.call(FIRST, &ListGroupsRequest::default(), 5).await;
        listed.error_code.is_ok().then_some(listed.groups.len())
    };
    assert_eq!(eventually(list).await, 1);
    let delete =
        DeleteGroupsRequest { groups_names: [GROUP, "audit", GROUP].map(Into::into).into() };
    let results = cluster.call(FIRST, &delete, 2).await.results;
    let errors: Vec<_> = results.iter().map(|result| result.error_code).collect();
    assert_eq!(errors, [ErrorCode::NONE, ErrorCode::GROUP_ID_NOT_FOUND]);
    assert_eq!(list().await, Some(0));
}

#[tokio::test]
async fn a_coordinator_that_hands_over_answers_what_is_parked_and_its_members_carry_on() {
    let mut cluster = Cluster::start(3, &[]).await;
    let old = cluster.coordinator().await;
    let member = cluster.form_group(old, 600_000).await;
    eventually(async || cluster.commit(old, &member, 7).await.is_ok().then_some(())).await;
    let other = *cluster.servers.keys().find(|&&node| node != old).unwrap();
    assert_eq!(cluster.fetch(other).await, Err(ErrorCode::NOT_COORDINATOR));

    let mut newcomer = cluster.connect(old).await;
    let parked = tokio::spawn(async move { newcomer.call_at(&join_request(), 3).await.unwrap() });
    eventually(async || (cluster.state(old).await == "PreparingRebalance").then_some(())).await;
    cluster.stop(old).await;
    assert_eq!(parked.await.unwrap().error_code, ErrorCode::NOT_COORDINATOR);

    let new = cluster.coordinator().await;
    assert_eq!(cluster.fetch(new).await, Ok(Some(7)));
    assert_eq!(cluster.call(new, &member, 4).await.error_code, ErrorCode::NONE);
    assert_eq!(cluster.state(new).await, "Stable");
}

#[tokio::test]
async fn an_offset_that_is_not_replicated_is_neither_acknowledged_nor_shown_but_hides_no_group() {
    let settings = [
        ("min.insync.replicas", "2"),
        ("offsets.commit.timeout.ms", "2000"),
        // The leader must not notice that it is alone, or it would refuse the commit outright.
        ("broker.session.timeout.ms", "600000"),
    ];
    let mut cluster = Cluster::start(3, &settings).await;
    let leader = cluster.coordinator().await;
    let member = cluster.form_group(leader, 600_000).await;
    eventually(async || cluster.commit(leader, &member, 7).await.is_ok().then_some(())).await;

    cluster.servers.retain(|&node, _| node == leader);
    assert_eq!(cluster.commit(leader, &member, 8).await, ErrorCode::COORDINATOR_NOT_AVAILABLE);
    assert_eq!(cluster.fetch(leader).await, Err(ErrorCode::NOT_COORDINATOR));
    assert_eq!(cluster.call(leader, &member, 4).await.error_code, ErrorCode::NONE);
    assert_eq!(cluster.state(leader).await, "Stable");
    let listed = cluster.call(leader, &ListGroupsRequest::default(), 5).await;
    assert_eq!((listed.error_code, listed.groups.len()), (ErrorCode::NONE, 1));
}
