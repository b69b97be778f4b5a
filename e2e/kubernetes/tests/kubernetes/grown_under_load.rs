//! One broker becomes three under load, with no restart, and everything gains copies.

use anyhow::Result;
use klamm_crds::{KafkaCluster, Topic};
use serde_json::json;

use crate::harness::{
    KafkaClient, Load,
    manifest::{self, CLUSTER},
    placement, scenario,
};

const TOPIC: &str = "numbers";

#[tokio::test]
async fn one_broker_becomes_three() -> Result<()> {
    scenario("grown", async |namespace| {
        namespace.apply(manifest::cluster(json!({"replicas": 1}))).await?;
        namespace.apply(manifest::topic(TOPIC, json!({"partitions": 6}))).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        namespace.ready::<Topic>(TOPIC).await?;
        let load = Load::start(&client, TOPIC, 6_000).await?;
        let first = placement::processes(namespace).await?;

        namespace.scale(3).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        namespace.edit::<Topic>(TOPIC, json!({"replicationFactor": 3})).await?;
        namespace.ready::<Topic>(TOPIC).await?;

        let cluster = placement::spread(namespace, &client, 3, 3).await?;
        assert!(cluster.topics.contains_key("__consumer_offsets"));
        client.has_settings(TOPIC, &[("min.insync.replicas", "2")]).await?;
        assert!(placement::processes(namespace).await?.is_superset(&first), "a broker restarted");
        load.finish().await?;

        client.create_topic("later", 1).await?;
        assert_eq!(client.in_sync("later").await?[0].replicas.len(), 3);
        Ok(())
    })
    .await
}
