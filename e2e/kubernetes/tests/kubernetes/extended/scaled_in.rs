//! Scale-in under load: refused, only planned, reverted, carried out, and undone onto the old disk.

use anyhow::Result;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use klamm_crds::{KafkaCluster, RebalanceState, Topic};
use serde_json::json;

use crate::harness::{
    KafkaClient, Load,
    manifest::{self, CLUSTER},
    node_fault_scenario, placement,
};

const TOPIC: &str = "numbers";

#[tokio::test]
async fn a_drain_is_reverted_and_a_retained_disk_returns() -> Result<()> {
    node_fault_scenario("reverted", async |namespace, _| {
        namespace.apply(manifest::cluster(json!({"replicas": 6}))).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        namespace.apply(manifest::topic(TOPIC, json!({"partitions": 12}))).await?;
        namespace.ready::<Topic>(TOPIC).await?;
        let load = Load::start(&client, TOPIC, 120_000).await?;
        let (first, disks) = (
            placement::processes(namespace).await?,
            namespace.uids::<PersistentVolumeClaim>().await?,
        );

        let before = client.describe().await?.topics;
        let planned = json!({"replicas": 3, "rebalance": {"auto": false, "throttle": "4Ki"}});
        namespace.edit::<KafkaCluster>(CLUSTER, planned).await?;
        namespace.not_ready::<KafkaCluster>(CLUSTER, "RebalanceNotAutomatic").await?;
        let plan = placement::moves(namespace, RebalanceState::Planned).await?.plan;
        assert!(plan[0].topic == TOPIC && plan[0].to.iter().all(|id| id % 1000 == 0), "{plan:?}");
        for (now, before) in client.describe().await?.topics[TOPIC].iter().zip(&before[TOPIC]) {
            assert_eq!(now.replicas, before.replicas);
        }

        namespace.edit::<KafkaCluster>(CLUSTER, json!({"rebalance": {"auto": null}})).await?;
        placement::moves(namespace, RebalanceState::Running).await?;
        namespace.scale(6).await?;
        namespace.throttle("50Mi").await?;
        placement::spread(namespace, &client, 6, 3).await?;
        assert_eq!(placement::processes(namespace).await?, first);

        namespace.scale(3).await?;
        placement::spread(namespace, &client, 3, 3).await?;
        namespace.scale(6).await?;
        placement::spread(namespace, &client, 6, 3).await?;
        assert_eq!(namespace.uids::<PersistentVolumeClaim>().await?, disks);
        load.finish().await
    })
    .await
}

#[tokio::test]
async fn three_brokers_become_one_once_every_factor_allows_it() -> Result<()> {
    node_fault_scenario("shrunk", async |namespace, _| {
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        namespace.apply(manifest::topic(TOPIC, json!({"partitions": 6}))).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        namespace.ready::<Topic>(TOPIC).await?;
        let load = Load::start(&client, TOPIC, 12_000).await?;

        namespace.scale(1).await?;
        let message = namespace.not_ready::<KafkaCluster>(CLUSTER, "ScaleInBlocked").await?;
        assert!(message.contains("set spec.topicDefaults.replicationFactor to 1"), "{message}");
        let one_copy = json!({"replicationFactor": 1});
        namespace.edit::<KafkaCluster>(CLUSTER, json!({"topicDefaults": one_copy})).await?;
        namespace.until_told::<KafkaCluster>(CLUSTER, &format!("Topic '{TOPIC}'")).await?;
        assert_eq!(namespace.of_the_cluster::<Pod>().await?.len(), 3);

        namespace.edit::<Topic>(TOPIC, one_copy).await?;
        placement::spread(namespace, &client, 1, 1).await?;
        load.finish().await?;

        // The one that is left is a quorum by itself.
        namespace.delete_broker_pods().await?;
        client.create_topic("later", 1).await
    })
    .await
}
