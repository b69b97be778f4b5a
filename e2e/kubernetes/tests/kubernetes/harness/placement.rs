//! Where the replicas are after a change, and how a move looks on its way.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::{KafkaCluster, RebalanceState, RebalanceStatus};
use klamm_e2e::report::Cluster;
use kube::ResourceExt;

use super::{KafkaClient, Namespace, eventually, manifest::CLUSTER};

/// Waits until the cluster is at rest with this many brokers, each of which holds its share, and
/// every partition of every topic has a replica in sync in each of this many zones.
pub async fn spread(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
    brokers: usize,
    zones: usize,
) -> Result<Cluster> {
    namespace.ready::<KafkaCluster>(CLUSTER).await?;
    eventually(&format!("{brokers} brokers share the data in {zones} zones"), async || {
        let status = namespace.api::<KafkaCluster>().get(CLUSTER).await?.status;
        let moves = status.context("no status")?.rebalance;
        ensure!(moves.is_none(), "{moves:?}");
        let pods = namespace.of_the_cluster::<Pod>().await?.len();
        let cluster = client.describe().await?;
        ensure!((pods, cluster.brokers.len()) == (brokers, brokers), "{pods} pods, {cluster:?}");
        check_spread(&cluster, zones)?;
        for topic in cluster.topics.keys() {
            let mut settings = client.settings(topic).await?;
            settings.retain(|name, value| name.contains("throttled") && !value.is_empty());
            ensure!(settings.is_empty(), "{topic} is left with {settings:?}");
        }
        ensure!(cluster.brokers.values().all(|it| it.throttles.is_empty()), "{cluster:?}");
        Ok(cluster)
    })
    .await
}

fn check_spread(cluster: &Cluster, zones: usize) -> Result<()> {
    for partition in cluster.topics.values().flatten() {
        let rack = |id| Some(&cluster.brokers.get(id)?.rack);
        let racks: BTreeSet<_> = partition.in_sync.iter().filter_map(rack).collect();
        ensure!((partition.replicas.len(), racks.len()) == (zones, zones), "{partition:?}");
    }
    let replicas = cluster.brokers.keys().map(|id| replicas_on(cluster, *id));
    let replicas: Vec<_> = replicas.collect();
    let range = replicas.iter().max().zip(replicas.iter().min());
    ensure!(range.is_some_and(|(most, fewest)| most - fewest <= 1), "replicas: {replicas:?}");
    Ok(())
}

pub fn replicas_on(cluster: &Cluster, id: i32) -> usize {
    cluster.topics.values().flatten().filter(|partition| partition.replicas.contains(&id)).count()
}

/// Waits until the status shows moves with bytes left to copy.
pub async fn moves(namespace: &Namespace, state: RebalanceState) -> Result<RebalanceStatus> {
    eventually(&format!("moves are {state:?}"), async || {
        let status = namespace.api::<KafkaCluster>().get(CLUSTER).await?.status;
        let moves = status.and_then(|status| status.rebalance).context("there are none")?;
        let has_work = moves.partitions_left > 0 && moves.bytes_left > Some(0);
        ensure!(moves.state == state && has_work, "{moves:?}");
        Ok(moves)
    })
    .await
}

/// The name and the container of each broker. Both last until it restarts.
pub async fn processes(namespace: &Namespace) -> Result<BTreeSet<(String, String)>> {
    let process = |pod: Pod| {
        let name = pod.name_any();
        let container = pod.status?.container_statuses?.pop()?.container_id?;
        Some((name, container))
    };
    let pods = namespace.of_the_cluster::<Pod>().await?.into_iter();
    pods.map(process).collect::<Option<_>>().context("a broker has no container")
}
