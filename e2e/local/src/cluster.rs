//! Several brokers that form a cluster.

use std::thread;

use klamm_client::{Admin, ClientConfig, NewTopic, TopicDescription};
use klamm_wire::NodeId;

use crate::{Node, PATIENCE, Role, Scratch, eventually};

/// A cluster that is yet to be made.
#[derive(Clone, Debug)]
pub struct ClusterBuilder {
    size: i32,
    settings: Vec<(String, String)>,
}

impl ClusterBuilder {
    /// Every setting that a node can start without has its default.
    pub fn with_defaults(size: i32) -> Self {
        Self { size, settings: Vec::new() }
    }

    /// A line of `server.properties` for every node, later ones included.
    #[must_use]
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.settings.push((name.to_owned(), value.to_string()));
        self
    }

    /// Timeouts under which a busy machine does not pass for a failure.
    #[must_use]
    pub fn steady(self) -> Self {
        self.set("broker.session.timeout.ms", PATIENCE.as_millis())
            .set("offsets.commit.timeout.ms", PATIENCE.as_millis())
            .set("controller.quorum.election.timeout.ms", 3000)
    }

    /// Makes the nodes, and starts none. All of them are first voters.
    pub fn build(self) -> Cluster {
        let mut cluster =
            Cluster { nodes: Vec::new(), settings: self.settings, dir: Scratch::new("cluster") };
        for _ in 0..self.size {
            cluster.push(Role::BrokerAndController);
        }
        let voter = |node: &Node| Some(format!("{}@{}", node.id(), node.controller_address()?));
        let voters = cluster.nodes.iter().filter_map(voter).collect::<Vec<_>>().join(",");
        for node in &cluster.nodes {
            node.set("controller.quorum.voters", &voters);
        }
        cluster
    }

    /// Starts every node, and waits until they are [ready](Cluster::ready).
    pub async fn start(self) -> Cluster {
        let cluster = self.build();
        cluster.nodes.iter().for_each(Node::start);
        cluster.ready().await;
        cluster
    }
}

/// Nodes with the ids 1, 2, ... Dropping it kills them, and fails the test if one has crashed.
#[derive(Debug)]
pub struct Cluster {
    // Before `dir`, so that the processes end before their files are removed.
    nodes: Vec<Node>,
    settings: Vec<(String, String)>,
    dir: Scratch,
}

impl Cluster {
    /// Topics get three replicas and a minimum of two in sync, as far as `size` allows. Groups
    /// start without delay, and their members hear of changes soon.
    pub fn builder(size: i32) -> ClusterBuilder {
        let replicas = size.min(3);
        ClusterBuilder::with_defaults(size)
            .set("default.replication.factor", replicas)
            .set("min.insync.replicas", replicas.min(2))
            .set("offsets.topic.replication.factor", replicas)
            .set("offsets.topic.num.partitions", 3)
            .set("transaction.state.log.num.partitions", 3)
            .set("group.initial.rebalance.delay.ms", 0)
            .set("group.consumer.min.heartbeat.interval.ms", 200)
            .set("group.consumer.heartbeat.interval.ms", 200)
            .set("group.consumer.assignment.interval.ms", 100)
    }

    pub async fn start(size: i32) -> Self {
        Self::builder(size).start().await
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn node(&self, id: NodeId) -> &Node {
        self.nodes.iter().find(|node| node.id() == id).unwrap_or_else(|| panic!("no node {id}"))
    }

    /// Adds a node that knows only `controller.quorum.bootstrap.servers`. It is not started yet.
    pub fn add_node(&mut self, role: Role) -> NodeId {
        let peers = self.nodes.iter().filter_map(Node::controller_address);
        let peers = peers.map(|address| address.to_string()).collect::<Vec<_>>().join(",");
        let id = self.push(role);
        self.node(id).set("controller.quorum.bootstrap.servers", peers);
        id
    }

    /// Waits until every started node is ready, and lists all those as live. None may be paused.
    pub async fn ready(&self) {
        for node in self.started() {
            node.ready().await;
        }
        for node in self.started() {
            let admin = node.admin();
            eventually(&format!("node {} to list its peers", node.id()), async || {
                let live = admin.describe_cluster().await.ok()?.brokers;
                self.started().all(|peer| live.iter().any(|it| it.id == peer.id())).then_some(())
            })
            .await;
        }
    }

    /// Every node's client address, as `bootstrap.servers` takes them.
    pub fn bootstrap(&self) -> String {
        self.nodes.iter().map(|node| node.address().to_string()).collect::<Vec<_>>().join(",")
    }

    /// Settings for a `klamm_client` producer or consumer.
    pub fn client_config(&self) -> ClientConfig {
        config_of(&self.bootstrap())
    }

    pub fn admin(&self) -> Admin {
        admin_of(&self.bootstrap())
    }

    /// Creates a topic with the default replication factor, and waits until every started node
    /// knows its leaders. None may be paused.
    pub async fn create_topic(
        &self,
        name: &str,
        partitions: i32,
        settings: &[(&str, &str)],
    ) -> TopicDescription {
        let topic = NewTopic {
            name: name.to_owned(),
            partitions: Some(partitions),
            replication_factor: None,
            configs: settings.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        };
        let created = self.admin().create_topic(&topic).await;
        let id = created.unwrap_or_else(|error| panic!("creating {name}: {error}")).id;
        let mut described = None;
        for node in self.started() {
            let admin = node.admin();
            let what = format!("node {} to know the leaders of {name}", node.id());
            let known = eventually(&what, async || {
                let topic = admin.describe_topic_by_id(id).await.ok()??;
                topic.partitions.iter().all(|it| it.leader.is_some()).then_some(topic)
            });
            described = Some(known.await);
        }
        described.expect("a started node")
    }

    /// Shows the logs if the test has failed, and fails it if a node has crashed.
    pub fn conclude(&self) {
        let crashes: Vec<_> = self.nodes.iter().filter_map(Node::crash).collect();
        if crashes.is_empty() && !thread::panicking() {
            return;
        }
        self.nodes.iter().for_each(Node::show_log);
        eprintln!("{}", crashes.join("\n"));
        assert!(thread::panicking(), "a broker crashed");
    }

    fn started(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(|node| node.is_started())
    }

    fn push(&mut self, role: Role) -> NodeId {
        let id = NodeId(self.nodes.last().map_or(1, |last| last.id().0 + 1));
        let node = Node::new(id, role, self.dir.path());
        for (name, value) in &self.settings {
            node.set(name, value);
        }
        self.nodes.push(node);
        id
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.conclude();
    }
}

fn config_of(bootstrap: &str) -> ClientConfig {
    ClientConfig::new(bootstrap).expect("loopback addresses").with_deadline(PATIENCE)
}

pub(crate) fn admin_of(bootstrap: &str) -> Admin {
    Admin::new(config_of(bootstrap))
}
