//! Under load, the operator and a broker get SIGKILL while data moves.
//!
//! A throttle far below the rate of writes holds each move open, however slow the machine is.

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::{KafkaCluster, RebalanceState, Topic};
use serde_json::json;

use crate::harness::{
    KafkaClient, Killer, Load, Namespace, chart,
    manifest::{self, CLUSTER},
    node_fault_scenario, placement,
};

const TOPIC: &str = "numbers";
const BACKLOG: u64 = 120_000;

async fn kill_both(namespace: &Namespace, broker: usize) -> Result<()> {
    placement::moves(namespace, RebalanceState::Running).await?;
    let operator = chart::operator_pod(&namespace.client).await?;
    let broker = namespace.of_the_cluster::<Pod>().await?.swap_remove(broker);
    let killers = [
        Killer::stand_by(namespace, &operator).await?,
        Killer::stand_by(namespace, &broker).await?,
    ];
    for killer in &killers {
        killer.kill().await?;
    }
    for killer in killers {
        killer.confirm().await?;
    }
    Ok(())
}

#[tokio::test]
async fn three_brokers_become_six_and_three_again() -> Result<()> {
    node_fault_scenario("scaled", async |namespace, _| {
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        namespace.apply(manifest::topic(TOPIC, json!({"partitions": 12}))).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        namespace.ready::<Topic>(TOPIC).await?;
        let load = Load::start(&client, TOPIC, BACKLOG).await?;
        let first = placement::processes(namespace).await?;

        namespace.throttle("4Ki").await?;
        namespace.scale(6).await?;
        namespace.not_ready::<KafkaCluster>(CLUSTER, "ThrottleTooLow").await?;
        // A new broker, which is being copied to.
        kill_both(namespace, 1).await?;
        namespace.throttle("50Mi").await?;
        placement::spread(namespace, &client, 6, 3).await?;
        assert!(placement::processes(namespace).await?.is_superset(&first), "a broker restarted");

        namespace.throttle("4Ki").await?;
        namespace.scale(3).await?;
        // A broker that is being drained.
        kill_both(namespace, 3).await?;
        assert_eq!(namespace.of_the_cluster::<Pod>().await?.len(), 6);
        namespace.throttle("50Mi").await?;
        placement::spread(namespace, &client, 3, 3).await?;
        assert_eq!(placement::processes(namespace).await?, first);
        load.finish().await
    })
    .await
}

#[tokio::test]
async fn a_topic_gains_a_copy_and_loses_it_again() -> Result<()> {
    node_fault_scenario("factor", async |namespace, _| {
        let copies = |factor: i32| json!({"partitions": 6, "replicationFactor": factor, "minInSyncReplicas": factor - 1});
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        namespace.apply(manifest::topic(TOPIC, copies(2))).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        namespace.ready::<Topic>(TOPIC).await?;
        let load = Load::start(&client, TOPIC, BACKLOG).await?;

        namespace.throttle("4Ki").await?;
        namespace.edit::<Topic>(TOPIC, copies(3)).await?;
        assert_eq!(placement::moves(namespace, RebalanceState::Running).await?.throttle, Some(4096));
        kill_both(namespace, 0).await?;
        namespace.not_ready::<Topic>(TOPIC, "ThrottleTooLow").await?;
        assert_eq!(client.settings(TOPIC).await?["min.insync.replicas"], "1");

        namespace.throttle("50Mi").await?;
        namespace.ready::<Topic>(TOPIC).await?;
        placement::spread(namespace, &client, 3, 3).await?;
        client.has_settings(TOPIC, &[("min.insync.replicas", "2")]).await?;

        namespace.edit::<Topic>(TOPIC, copies(2)).await?;
        namespace.ready::<Topic>(TOPIC).await?;
        assert!(client.in_sync(TOPIC).await?.iter().all(|each| each.replicas.len() == 2));
        client.has_settings(TOPIC, &[("min.insync.replicas", "1")]).await?;
        load.finish().await
    })
    .await
}
