//! Under load, a zone is added, and then the one that the cluster began in is retired.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::api::{apps::v1::StatefulSet, core::v1::Node};
use klamm_crds::{DEFAULT_TOPOLOGY_KEY, KafkaCluster, Topic};
use kube::{Api, ResourceExt, api::ListParams};
use serde_json::json;

use crate::harness::{
    KafkaClient, Load,
    manifest::{self, CLUSTER},
    node_fault_scenario, placement,
};

const TOPIC: &str = "numbers";

#[tokio::test]
async fn the_data_follows_the_zones() -> Result<()> {
    node_fault_scenario("zones", async |namespace, _| {
        let nodes = Api::<Node>::all(namespace.client.clone()).list(&ListParams::default()).await?;
        let zones = nodes.iter().filter_map(|node| node.labels().get(DEFAULT_TOPOLOGY_KEY));
        let zones = Vec::from_iter(BTreeSet::from_iter(zones));
        let spec = |zones: &[&String]| json!({"replicas": 3, "rack": {"zones": zones}});
        namespace.apply(manifest::cluster(spec(&zones[..1]))).await?;
        namespace.apply(manifest::topic(TOPIC, json!({"partitions": 6}))).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        namespace.ready::<Topic>(TOPIC).await?;
        let load = Load::start(&client, TOPIC, 12_000).await?;

        namespace.edit::<KafkaCluster>(CLUSTER, spec(&zones[..3])).await?;
        placement::spread(namespace, &client, 3, 3).await?;

        namespace.edit::<KafkaCluster>(CLUSTER, spec(&zones[1..3])).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        assert_eq!(namespace.of_the_cluster::<StatefulSet>().await?.len(), 2);
        for partition in client.in_sync(TOPIC).await? {
            assert_eq!(BTreeSet::from_iter(partition.replicas), [1000, 1001, 2000].into());
        }
        load.finish().await?;

        // None of the first voters is left to be found.
        namespace.delete_broker_pods().await?;
        client.create_topic("later", 1).await
    })
    .await
}
