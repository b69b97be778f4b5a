//! What only the live cluster can tell becomes `Ready=False` with the reason, and heals.

use anyhow::{Result, ensure};
use klamm_crds::{ConsumerGroup, KafkaCluster, Topic};
use serde_json::json;

use crate::harness::{
    KafkaClient, eventually,
    manifest::{self, CLUSTER},
    scenario,
};

#[tokio::test]
async fn a_missing_cluster_arrives() -> Result<()> {
    scenario("missing-cluster", async |namespace| {
        namespace.apply(manifest::topic("early", json!({}))).await?;
        namespace.apply(manifest::consumer_group("readers", "early")).await?;
        let message = namespace.not_ready::<Topic>("early", "ClusterNotFound").await?;
        assert!(message.contains(CLUSTER), "{message}");
        namespace.not_ready::<ConsumerGroup>("readers", "ClusterNotFound").await?;
        eventually("a warning tells why", async || {
            let query = ["events", "--for=topics.klamm.dev/early", "--types=Warning"];
            let events = namespace.kubectl(&query).run().await?;
            ensure!(events.contains("ClusterNotFound"), "{events}");
            Ok(())
        })
        .await?;

        namespace.apply(manifest::cluster(json!({"replicas": 1}))).await?;
        namespace.ready::<Topic>("early").await?;
        namespace.ready::<ConsumerGroup>("readers").await.map(drop)
    })
    .await
}

#[tokio::test]
async fn too_few_brokers_become_enough() -> Result<()> {
    scenario("too-few-brokers", async |namespace| {
        namespace.apply(manifest::cluster(json!({"replicas": 1}))).await?;
        namespace.apply(manifest::topic("twice", json!({"replicationFactor": 2}))).await?;
        let message = namespace.not_ready::<Topic>("twice", "NotEnoughBrokers").await?;
        assert!(message.contains("replicationFactor"), "{message}");

        namespace.scale(2).await?;
        namespace.ready::<Topic>("twice").await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        assert_eq!(client.in_sync("twice").await?[0].replicas.len(), 2);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn misspelt_settings_are_corrected() -> Result<()> {
    scenario("unknown-setting", async |namespace| {
        namespace.apply(manifest::cluster(json!({"replicas": 1}))).await?;
        namespace
            .apply(manifest::topic("typo", json!({"config": {"retension.ms": 60_000}})))
            .await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        let message = namespace.not_ready::<Topic>("typo", "InvalidConfig").await?;
        assert!(message.contains("retension.ms"), "{message}");

        let corrected = json!({"config": {"retension.ms": null, "retention.ms": 60_000}});
        namespace.edit::<Topic>("typo", corrected).await?;
        namespace.ready::<Topic>("typo").await?;
        client.has_settings("typo", &[("retention.ms", "60000")]).await?;

        let typo = json!({"config": {"log.retension.bytes": 1_000_000_000}});
        namespace.edit::<KafkaCluster>(CLUSTER, typo).await?;
        let message = namespace.not_ready::<KafkaCluster>(CLUSTER, "InvalidConfig").await?;
        assert!(message.contains("log.retension.bytes"), "{message}");
        // The brokers serve on meanwhile.
        client.produce("typo", 0..10).await?;

        let config = json!({"log.retension.bytes": null, "log.retention.bytes": 1_000_000_000});
        namespace.edit::<KafkaCluster>(CLUSTER, json!({"config": config})).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        client.has_settings("typo", &[("retention.bytes", "1000000000")]).await
    })
    .await
}

#[tokio::test]
async fn a_misspelt_zone_and_storage_class_are_corrected() -> Result<()> {
    scenario("false-start", async |namespace| {
        let misspelt = json!({"className": "typo"});
        let spec = json!({"replicas": 1, "rack": {"zones": ["typo"]}, "storage": misspelt});
        namespace.apply(manifest::cluster(spec)).await?;
        namespace.not_ready::<KafkaCluster>(CLUSTER, "Unschedulable").await?;

        namespace.edit::<KafkaCluster>(CLUSTER, json!({"rack": null, "storage": null})).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;

        let too_late = namespace.edit::<KafkaCluster>(CLUSTER, json!({"storage": misspelt})).await;
        assert!(too_late.is_err_and(|error| format!("{error:#}").contains("storage.className")));
        Ok(())
    })
    .await
}
