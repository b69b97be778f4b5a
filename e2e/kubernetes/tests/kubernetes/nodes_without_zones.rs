//! On nodes with no zone label, a cluster is one StatefulSet whose brokers have no rack.

use anyhow::{Context, Result};
use k8s_openapi::api::apps::v1::StatefulSet;
use klamm_crds::{KafkaCluster, Topic};
use serde_json::json;

use crate::harness::{
    KafkaClient,
    manifest::{self, CLUSTER},
    scenario,
};

#[tokio::test]
async fn brokers_have_no_rack_and_still_replicate() -> Result<()> {
    scenario("no-zones", async |namespace| {
        let rack = json!({"topologyKey": "example.com/on-no-node"});
        namespace.apply(manifest::cluster(json!({"replicas": 3, "rack": rack}))).await?;
        namespace.apply(manifest::topic("notes", json!({"partitions": 1}))).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        let cluster = namespace.ready::<KafkaCluster>(CLUSTER).await?;
        namespace.ready::<Topic>("notes").await?;

        assert_eq!(cluster.status.context("no status")?.zones, []);
        assert_eq!(namespace.of_the_cluster::<StatefulSet>().await?.len(), 1);
        let brokers = client.describe().await?.brokers;
        let racks: Vec<_> = brokers.into_values().map(|broker| broker.rack).collect();
        assert_eq!(racks, [None, None, None]);

        assert_eq!(client.in_sync("notes").await?[0].replicas.len(), 3);
        client.produce("notes", 0..1000).await?;
        client.consume("readers", "notes", 0..1000).await.map(drop)
    })
    .await
}
