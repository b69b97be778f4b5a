//! The CRDs may come from the chart or from `kubectl apply -f crds/`, in either order, and
//! uninstalling the chart takes neither them nor any data.

use anyhow::{Result, ensure};
use klamm_crds::{KafkaCluster, Topic};
use serde_json::json;

use crate::harness::{
    KafkaClient, Namespace, chart, chart_scenario,
    command::kubectl,
    manifest::{self, CLUSTER},
};

/// Deleting a CRD deletes its resources, so this refuses while there are any.
async fn remove_crds() -> Result<()> {
    let resources = kubectl(&["get", "klamm", "--all-namespaces", "-o", "name"]).run().await?;
    ensure!(resources.is_empty(), "this test needs a cluster without these:\n{resources}");
    kubectl(&["delete", "-f", "crds/"]).run().await.map(drop)
}

async fn resources_survive_an_uninstall(namespace: &Namespace) -> Result<()> {
    namespace.apply(manifest::cluster(json!({"replicas": 1}))).await?;
    namespace.apply(manifest::topic("notes", json!({"deletionPolicy": "Delete"}))).await?;
    let client = KafkaClient::start(namespace, CLUSTER).await?;
    let cluster = namespace.ready::<KafkaCluster>(CLUSTER).await?;
    namespace.ready::<Topic>("notes").await?;
    client.produce("notes", 0..100).await?;

    chart::uninstall().await?;
    let deletions = "jsonpath={.items[*].metadata.deletionTimestamp}";
    assert_eq!(kubectl(&["get", "-f", "crds/", "-o", deletions]).run().await?, "");
    let survivor = namespace.api::<KafkaCluster>().get(CLUSTER).await?.metadata;
    assert_eq!((survivor.uid, survivor.deletion_timestamp), (cluster.metadata.uid, None));
    client.consume("readers", "notes", 0..100).await?;

    chart::install(&[]).await?;
    namespace.edit::<Topic>("notes", json!({"partitions": 2})).await?;
    namespace.ready::<Topic>("notes").await.map(drop)
}

#[tokio::test]
async fn crds_applied_before_the_chart() -> Result<()> {
    chart_scenario("crds-first", async |namespace| {
        remove_crds().await?;
        chart::apply_crds().await?;
        chart::install(&[]).await?;
        resources_survive_an_uninstall(namespace).await
    })
    .await
}

#[tokio::test]
async fn crds_applied_after_the_chart() -> Result<()> {
    chart_scenario("chart-first", async |namespace| {
        remove_crds().await?;
        chart::install(&[]).await?;
        kubectl(&["get", "-f", "crds/"]).run().await?;
        chart::apply_crds().await?;
        // An upgrade must cope with what kubectl has written.
        chart::install(&[]).await?;
        resources_survive_an_uninstall(namespace).await
    })
    .await
}
