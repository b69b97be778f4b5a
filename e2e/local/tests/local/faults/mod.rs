//! Clusters of their own, with brokers killed, frozen, wiped and damaged.

pub mod cli;
mod compaction;
mod exactly_once;
mod groups;
mod ledger;
mod moves;
mod quorum;
mod recovery;
mod replication;
mod restarts;
mod storage;

use klamm_client::PartitionDescription;
use klamm_local_tests::{Cluster, Node, eventually};
use klamm_wire::NodeId;

use crate::raw::Partition;

/// Waits until `node` describes partition 0 of `topic` in a way that `accept` likes.
async fn partition_where(
    node: &Node,
    topic: &str,
    what: &str,
    accept: impl Fn(&PartitionDescription) -> bool,
) -> PartitionDescription {
    let admin = node.admin();
    eventually(what, async || {
        let topic = admin.describe_topic(topic).await.map_err(|error| error.to_string())?;
        let partition = topic.ok_or("no such topic")?.partitions.remove(0);
        if accept(&partition) { Ok(partition) } else { Err(format!("{partition:?}")) }
    })
    .await
}

/// Partition 0 of `topic`, at its leader, once `node` names one that `accept` likes.
async fn reopen(
    cluster: &Cluster,
    node: &Node,
    topic: &str,
    accept: impl Fn(NodeId) -> bool,
) -> Partition {
    let admin = node.admin();
    let described = eventually("another leader", async || {
        let topic = admin.describe_topic(topic).await.ok()??;
        topic.partitions[0].leader.is_some_and(&accept).then_some(topic)
    });
    Partition::open(cluster, &described.await, 0).await
}

async fn controller(cluster: &Cluster) -> &Node {
    let admin = cluster.admin();
    cluster
        .node(eventually("a controller", async || admin.describe_quorum().await.ok()?.leader).await)
}
