//! Fills a topic, and times its moves.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use klamm_client::{Producer, ProducerConfig, ProducerRecord, TopicDescription};
use klamm_local_tests::{Cluster, PATIENCE, Role};
use klamm_wire::NodeId;
use klamm_wire::messages::describe_log_dirs::DescribeLogDirsRequest;
use klamm_wire::messages::rebalance::{AlterRebalanceRequest, action};
use tokio::time::sleep;

use crate::MEGABYTE;

pub const TOPIC: &str = "bench";
pub const HEADINGS: &str = "| Move | Throttle, MB/s | Busiest broker, MB | Seconds | Share of the \
                            throttle |\n| --- | --- | --- | --- | --- |";
static RECORD: [u8; 16 << 10] = [b'x'; 16 << 10];
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub async fn add_brokers(cluster: &mut Cluster, count: usize) {
    for _ in 0..count {
        let id = cluster.add_node(Role::BrokerAndController);
        cluster.node(id).start();
    }
    cluster.ready().await;
}

/// Adds at least `bytes`, the same to each partition.
pub async fn fill(cluster: &Cluster, partitions: i32, bytes: u64) -> Result<()> {
    let mut producer = Producer::open(cluster.client_config(), ProducerConfig::new(TOPIC)).await?;
    for _ in 0..bytes.div_ceil(RECORD.len() as u64 * u64::try_from(partitions)?) {
        for partition in (0..partitions).map(Some) {
            let value = Some(RECORD.as_slice().into());
            producer.send(ProducerRecord { partition, value, ..Default::default() }).await?;
        }
    }
    Ok(producer.flush().await?)
}

/// The topic as every broker sees it, once all of it is in sync under its preferred leaders.
pub async fn settled(cluster: &Cluster) -> Result<TopicDescription> {
    let admins: Vec<_> = cluster.nodes().iter().map(|node| node.admin()).collect();
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        let mut views = Vec::new();
        for admin in &admins {
            views.extend(admin.describe_topic(TOPIC).await?);
        }
        let mut partitions = views.iter().flat_map(|topic| &topic.partitions);
        if partitions.all(|it| it.isr.len() == 3 && it.leader == it.replicas.first().copied())
            && views.windows(2).all(|pair| pair[0] == pair[1])
        {
            return views.pop().context("the topic is gone");
        }
        sleep(POLL_INTERVAL).await;
    }
    anyhow::bail!("the cluster did not settle")
}

pub async fn start_rebalance(
    cluster: &Cluster,
    request: AlterRebalanceRequest,
    rate: u64,
) -> Result<()> {
    let request =
        AlterRebalanceRequest { action: action::START, throttle: rate.try_into()?, ..request };
    Ok(cluster.admin().alter_rebalance(&request).await.map(drop)?)
}

pub struct Moved {
    pub began: Instant,
    pub took: Duration,
    pub after: TopicDescription,
    /// The replicas that were made, also those that were dropped again.
    pub copies: usize,
    pub bytes: u64,
    /// The most that went into or out of one broker.
    busiest_bytes: u64,
}

impl Moved {
    /// From before `request` until the controller says that nothing is left.
    pub async fn by(cluster: &Cluster, request: impl Future<Output = Result<()>>) -> Result<Self> {
        let (admin, before) = (cluster.admin(), settled(cluster).await?);
        let (sizes, mut copies) = (sizes(cluster).await?, BTreeSet::new());
        let began = Instant::now();
        request.await?;
        loop {
            let state = admin.describe_rebalance().await?;
            if !state.is_running && state.moving_partitions == 0 {
                break;
            }
            ensure!(began.elapsed() < 5 * PATIENCE, "the moves are stuck: {state:?}");
            for (id, it) in admin.list_reassignments().await? {
                copies.extend(it.adding.iter().map(|node| (id.partition, *node)));
            }
            sleep(POLL_INTERVAL).await;
        }
        let (took, after) = (began.elapsed(), settled(cluster).await?);
        for (old, new) in before.partitions.iter().zip(&after.partitions) {
            let added = new.replicas.iter().filter(|node| !old.replicas.contains(node));
            copies.extend(added.map(|node| (new.index, *node)));
        }
        let (mut incoming, mut outgoing) = (BTreeMap::new(), BTreeMap::new());
        for (index, node) in &copies {
            let leader = before.partition(*index).and_then(|it| it.leader).context("no leader")?;
            let size = sizes.get(&(*index, leader)).context("a partition of unknown size")?;
            *incoming.entry(*node).or_insert(0) += size;
            *outgoing.entry(leader).or_insert(0) += size;
        }
        let busiest_bytes = incoming.values().chain(outgoing.values()).copied().max().unwrap_or(0);
        let bytes = incoming.values().sum();
        Ok(Self { began, took, after, copies: copies.len(), bytes, busiest_bytes })
    }

    /// A row under [`HEADINGS`].
    pub fn report(&self, name: &str, rate: u64) {
        let (bytes, seconds) = (self.busiest_bytes as f64, self.took.as_secs_f64());
        let (megabytes, share) = (bytes / MEGABYTE as f64, bytes / seconds / rate as f64);
        println!("| {name} | {} | {megabytes:.1} | {seconds:.2} | {share:.3} |", rate / MEGABYTE);
    }
}

/// The bytes of each replica, by partition and broker.
async fn sizes(cluster: &Cluster) -> Result<BTreeMap<(i32, NodeId), u64>> {
    let mut sizes = BTreeMap::new();
    for node in cluster.nodes() {
        let described = node.connect().await.call(&DescribeLogDirsRequest { topics: None }).await?;
        let topics = described.results.into_iter().flat_map(|dir| dir.topics);
        for replica in topics.filter(|topic| topic.name == TOPIC).flat_map(|it| it.partitions) {
            sizes.insert((replica.partition_index, node.id()), replica.partition_size.try_into()?);
        }
    }
    Ok(sizes)
}
