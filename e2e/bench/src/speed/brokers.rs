//! Clusters of three brokers, of either make, and their topics.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use klamm_client::{Connection, OffsetQuery, TopicDescription};
use klamm_local_tests::{Cluster, ClusterBuilder, Node};
use klamm_wire::messages::metadata::MetadataRequest;
use tokio::net::TcpStream;

use crate::kafka;
use crate::wait::until;

pub const BROKERS: usize = 3;

pub enum Contestant {
    Klamm,
    Kafka { home: PathBuf },
}

/// What both makes are given, beside their addresses. Every timeout has its default.
pub fn settings() -> ClusterBuilder {
    ClusterBuilder::with_defaults(3)
        .set("default.replication.factor", BROKERS)
        .set("min.insync.replicas", 2)
        // Kafka would keep a deleted topic's pages for a minute, well into the next rounds.
        .set("log.segment.delete.delay.ms", 100)
}

impl Contestant {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Klamm => "Klamm",
            Self::Kafka { .. } => "Kafka",
        }
    }

    /// A cluster that is ready to [launch](Self::launch).
    pub async fn prepare(&self) -> Result<Cluster> {
        let cluster = settings().build();
        if let Self::Kafka { home } = self {
            kafka::format(home, &cluster).await?;
        }
        Ok(cluster)
    }

    pub fn launch(&self, cluster: &Cluster) -> Result<()> {
        for node in cluster.nodes() {
            match self {
                Self::Klamm => node.start(),
                Self::Kafka { home } => kafka::start(home, node)?,
            }
        }
        Ok(())
    }

    pub async fn start(&self) -> Result<Cluster> {
        let cluster = self.prepare().await?;
        self.launch(&cluster)?;
        for node in cluster.nodes() {
            until("a broker to list its peers", async || {
                cluster.conclude();
                let metadata = connect(node).await?.call(&no_topics()).await?;
                ensure!(metadata.brokers.len() == BROKERS, "some are missing");
                Ok(())
            })
            .await?;
        }
        Ok(cluster)
    }
}

pub fn no_topics() -> MetadataRequest {
    MetadataRequest { topics: Some(Vec::new()), ..Default::default() }
}

/// Unlike [`Node::connect`], it lets the caller try again.
pub async fn connect(node: &Node) -> Result<Connection> {
    let socket = TcpStream::connect(node.address()).await?;
    socket.set_nodelay(true)?;
    Ok(Connection::handshake(socket, "klamm-bench").await?)
}

/// Waits until every partition has all replicas in sync, and is led by its first.
pub async fn settled(cluster: &Cluster) -> Result<()> {
    let admin = cluster.admin();
    until("replicas in sync and leaders in place", async || {
        for partition in admin.list_topics().await?.iter().flat_map(|it| &it.partitions) {
            let is_led_by_first = partition.leader == partition.replicas.first().copied();
            ensure!(is_led_by_first && partition.isr.len() == BROKERS, "{partition:?}");
        }
        Ok(())
    })
    .await
}

/// Fails unless the topic holds exactly so many records, on every broker.
pub async fn check_stored(cluster: &Cluster, topic: &TopicDescription, records: u64) -> Result<()> {
    let admin = cluster.admin();
    let partitions = Vec::from_iter(topic.topic_partitions());
    let ends = admin.list_offsets(&partitions, OffsetQuery::Latest).await?;
    let stored: i64 = ends.values().map(|end| end.offset).sum();
    ensure!(u64::try_from(stored)? == records, "{records} were written, and {stored} are stored");
    let now = admin.describe_topic_by_id(topic.id).await?.context("the topic is gone")?;
    ensure!(now.partitions.iter().all(|it| it.isr.len() == BROKERS), "a replica fell out of sync");
    Ok(())
}
