//! On nodes with no zone label, a cluster is one StatefulSet whose brokers have no rack.

use anyhow::{Context, Result};
use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Node};
use klamm_crds::{DEFAULT_TOPOLOGY_KEY, KafkaCluster, Topic};
use kube::{Api, ResourceExt, api::ListParams};
use serde_json::json;

use crate::harness::{
    Fault, KafkaClient,
    manifest::{self, CLUSTER},
    node_fault_scenario,
};

#[tokio::test]
async fn brokers_have_no_rack_and_still_replicate() -> Result<()> {
    node_fault_scenario("no-zones", async |namespace, faults| {
        for node in Api::<Node>::all(namespace.client.clone()).list(&ListParams::default()).await? {
            if let Some(zone) = node.labels().get(DEFAULT_TOPOLOGY_KEY) {
                faults.inflict(&node.name_any(), Fault::Unlabelled { zone: zone.clone() }).await?;
            }
        }
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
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
