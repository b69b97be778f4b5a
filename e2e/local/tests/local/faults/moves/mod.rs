//! Partitions move while they are written and read.
//!
//! No test races a move: the least throttle holds it, until the test lifts that.

mod kafka_tool;
mod outpaced;
mod scaling;

use std::collections::BTreeSet;
use std::fs;

use klamm_client::TopicDescription;
use klamm_local_tests::{Cluster, Node, eventually, eventually_eq};
use serde_json::Value;

use super::cli::{command, fails_saying, klamm, start};

async fn status_where(cluster: &Cluster, what: &str, accept: impl Fn(&Value) -> bool) -> Value {
    eventually(what, async || match klamm(cluster, "reassign status").await {
        status if accept(&status) => Ok(status),
        status => Err(status),
    })
    .await
}

fn started(cluster: &Cluster) -> impl Iterator<Item = &Node> {
    cluster.nodes().iter().filter(|node| node.is_started())
}

/// Waits until every started broker knows of a move, or of none.
async fn all_know(cluster: &Cluster, is_moving: bool) {
    for admin in started(cluster).map(Node::admin) {
        eventually_eq("a broker to know whether partitions move", is_moving, async || {
            !admin.list_reassignments().await.unwrap().is_empty()
        })
        .await;
    }
}

/// The topics, once nothing moves and all started brokers see them alike: in sync, and under their
/// preferred leaders. Each of those brokers then has the files of its replicas, and no others.
async fn settled(cluster: &Cluster) -> Vec<TopicDescription> {
    all_know(cluster, false).await;
    let admins: Vec<_> = started(cluster).map(Node::admin).collect();
    let topics = eventually("the partitions to settle", async || {
        let mut views = Vec::new();
        for admin in &admins {
            views.push(admin.list_topics().await.unwrap());
        }
        let mut partitions = views[0].iter().flat_map(|topic| &topic.partitions);
        let is_settled = views.iter().all(|view| *view == views[0])
            && partitions
                .all(|it| it.isr.len() == it.replicas.len() && it.leader == Some(it.replicas[0]));
        if is_settled { Ok(views.remove(0)) } else { Err(format!("{views:?}")) }
    })
    .await;
    for node in started(cluster) {
        let assigned = topics.iter().flat_map(|topic| {
            let own = topic.partitions.iter().filter(|it| it.replicas.contains(&node.id()));
            own.map(|partition| format!("{}-{}", topic.id, partition.index))
        });
        let what = format!("node {} to keep only the files of its replicas", node.id());
        eventually_eq(&what, assigned.collect(), async || replica_dirs(node)).await;
    }
    topics
}

fn replica_dirs(node: &Node) -> BTreeSet<String> {
    let entries = fs::read_dir(node.data_dir().join("partitions")).into_iter().flatten().flatten();
    let dirs = entries.filter(|entry| entry.path().is_dir());
    dirs.map(|entry| entry.file_name().into_string().unwrap()).collect()
}
