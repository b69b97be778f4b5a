//! Brokers restart, are upgraded and lose their disks, with the controller's permit.

mod permits;
mod refill;
mod upgrade;

use klamm_local_tests::{Cluster, Node, eventually};
use klamm_wire::messages::permits::BrokerStanding;

use super::cli::klamm;

async fn standing_where(
    cluster: &Cluster,
    node: &Node,
    what: &str,
    accept: impl Fn(&BrokerStanding) -> bool,
) {
    let admin = cluster.admin();
    eventually(what, async || {
        let brokers = admin.describe_permits().await.map_err(|error| error.to_string())?.brokers;
        let is_so = brokers.iter().any(|it| it.id == node.id() && accept(it));
        is_so.then_some(()).ok_or_else(|| format!("{brokers:?}"))
    })
    .await;
}

/// Restarts a broker as the manual says to, and waits until it leads its partitions again.
async fn restart(cluster: &Cluster, node: &Node, start: impl FnOnce(&Node)) {
    let permit = klamm(cluster, &format!("cluster permit take {} --wait", node.id())).await;
    assert_eq!(permit["exposed_topics"]["total"], 0);
    node.stop().await;
    start(node);
    node.ready().await;
    cluster.admin().elect_preferred_leaders().await.unwrap();
    standing_where(cluster, node, "its leaderships", |it| {
        it.is_up && it.permit_holder.is_none() && it.behind.total + it.leaderships_away == 0
    })
    .await;
}
