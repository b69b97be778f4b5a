//! A `Topic` from adoption to deletion.

use anyhow::{Context, Result, ensure};
use klamm_crds::{KafkaCluster, Topic};
use serde_json::json;

use crate::harness::{
    KafkaClient, Namespace, eventually,
    manifest::{self, CLUSTER},
    scenario,
};

async fn start_a_broker(namespace: &Namespace) -> Result<KafkaClient<'_>> {
    namespace.apply(manifest::cluster(json!({"replicas": 1}))).await?;
    let client = KafkaClient::start(namespace, CLUSTER).await?;
    namespace.ready::<KafkaCluster>(CLUSTER).await?;
    Ok(client)
}

#[tokio::test]
async fn a_topic_is_adopted_grown_and_kept_as_specified() -> Result<()> {
    scenario("topic-adopted", async |namespace| {
        const NAME: &str = "Legacy_Orders";
        let client = start_a_broker(namespace).await?;
        client.create_topic(NAME, 2).await?;
        client.produce(NAME, 0..100).await?;

        let spec = json!({"topicName": NAME, "config": {"retention.ms": 3_600_000}});
        namespace.apply(manifest::topic("orders", spec)).await?;
        let adopted = namespace.ready::<Topic>("orders").await?.status.context("no status")?;
        assert_eq!(adopted.partitions, Some(2));
        client.has_settings(NAME, &[("retention.ms", "3600000")]).await?;
        client.consume("readers", NAME, 0..100).await?;

        namespace.edit::<Topic>("orders", json!({"partitions": 5})).await?;
        let grown = namespace.ready::<Topic>("orders").await?.status.context("no status")?;
        assert_eq!((grown.partitions, grown.topic_id), (Some(5), adopted.topic_id));
        assert_eq!(client.in_sync(NAME).await?.len(), 5);

        client.replace_settings(NAME, &["retention.ms=7200000", "segment.ms=600000"]).await?;
        client.has_settings(NAME, &[("retention.ms", "3600000"), ("segment.ms", "604800000")]).await
    })
    .await
}

#[tokio::test]
async fn deleting_the_resource_follows_its_policy() -> Result<()> {
    scenario("topic-deleted", async |namespace| {
        let client = start_a_broker(namespace).await?;
        namespace.apply(manifest::topic("kept", json!({}))).await?;
        for name in ["deleted", "orphaned"] {
            namespace.apply(manifest::topic(name, json!({"deletionPolicy": "Delete"}))).await?;
        }
        for name in ["kept", "deleted", "orphaned"] {
            namespace.ready::<Topic>(name).await?;
        }
        client.produce("kept", 0..100).await?;

        namespace.remove::<Topic>("kept").await?;
        namespace.remove::<Topic>("deleted").await?;
        eventually("only the topic with the Delete policy is gone", async || {
            let topics: Vec<_> = client.describe().await?.topics.into_keys().collect();
            ensure!(topics == ["kept", "orphaned"], "{topics:?}");
            Ok(())
        })
        .await?;
        client.consume("readers", "kept", 0..100).await?;

        // With no cluster to delete the topic from, the finalizer must let go.
        namespace.remove::<KafkaCluster>(CLUSTER).await?;
        namespace.remove::<Topic>("orphaned").await
    })
    .await
}

#[tokio::test]
async fn renaming_the_resource_keeps_the_topic() -> Result<()> {
    scenario("topic-renamed", async |namespace| {
        let client = start_a_broker(namespace).await?;
        let spec = json!({"topicName": "orders", "deletionPolicy": "Delete"});
        namespace.apply(manifest::topic("before", spec.clone())).await?;
        namespace.ready::<Topic>("before").await?;
        client.produce("orders", 0..100).await?;

        namespace.apply(manifest::topic("renamed", spec)).await?;
        namespace.remove::<Topic>("before").await?;
        namespace.ready::<Topic>("renamed").await?;
        client.consume("readers", "orders", 0..100).await.map(drop)
    })
    .await
}
