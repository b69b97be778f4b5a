//! One replica is a whole cluster: the defaults for topics and for groups follow it.

use anyhow::Result;
use klamm_crds::{KafkaCluster, Topic};
use serde_json::json;

use crate::harness::{
    KafkaClient,
    manifest::{self, CLUSTER},
    scenario,
};

#[tokio::test]
async fn one_broker_serves_producers_and_groups() -> Result<()> {
    scenario("single-broker", async |namespace| {
        let resources = json!({"requests": {"cpu": 0.1, "memory": 100_000_000}});
        namespace.apply(manifest::cluster(json!({"replicas": 1, "resources": resources}))).await?;
        namespace
            .apply(manifest::topic(
                "notes",
                json!({"partitions": 2, "config": {"retention.bytes": "50Mi"}}),
            ))
            .await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        namespace.ready::<Topic>("notes").await?;

        assert_eq!(client.describe().await?.brokers.len(), 1);
        client
            .has_settings("notes", &[("min.insync.replicas", "1"), ("retention.bytes", "52428800")])
            .await?;
        client.produce("notes", 0..1000).await?;
        client.consume("readers", "notes", 0..1000).await?;
        assert_eq!(client.committed("readers", "notes").await?, [Some(500), Some(500)]);
        Ok(())
    })
    .await
}
