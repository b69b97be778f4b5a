//! What no order of restarts can protect does not block a roll, and gets a warning.

use anyhow::Result;
use klamm_crds::{KafkaCluster, RESTART_ANNOTATION, Topic};
use serde_json::json;

use crate::harness::{
    KafkaClient, Restarts,
    manifest::{self, CLUSTER},
    scenario, status,
};

#[tokio::test]
async fn topics_with_no_replica_to_spare_are_named() -> Result<()> {
    scenario("topics-exposed", async |namespace| {
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        let restarts = Restarts::watch(namespace).await?;
        let topics = [("single", 1, 1), ("strict", 3, 3), ("sturdy", 3, 2)];
        for (topic, factor, min) in topics {
            let spec =
                json!({"partitions": 3, "replicationFactor": factor, "minInSyncReplicas": min});
            namespace.apply(manifest::topic(topic, spec)).await?;
            namespace.ready::<Topic>(topic).await?;
            client.produce(topic, 0..300).await?;
        }

        namespace.annotate::<KafkaCluster>(CLUSTER, RESTART_ANNOTATION, Some("1")).await?;
        let roll = restarts.until_rest(3).await?;
        roll.assert_one_at_a_time();
        roll.assert_each_once(&namespace.brokers().await?);
        for topic in ["single", "strict"] {
            let note = status::event(namespace, "Warning", "TopicsExposed", topic).await?;
            assert!(!note.contains("sturdy"), "{note}");
        }
        assert_eq!(status::events(namespace, "Warning", "QuorumExposed").await?, [""; 0]);
        for (topic, ..) in topics {
            client.consume(topic, topic, 0..300).await?;
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn one_broker_and_two_roll_with_a_warning() -> Result<()> {
    for brokers in [1, 2] {
        scenario(&format!("quorum-of-{brokers}"), async |namespace| {
            namespace.apply(manifest::cluster(json!({"replicas": brokers}))).await?;
            let client = KafkaClient::start(namespace, CLUSTER).await?;
            let restarts = Restarts::watch(namespace).await?;
            client.create_topic("notes", 2).await?;
            client.produce("notes", 0..100).await?;

            for value in ["monday", "tuesday"] {
                namespace
                    .annotate::<KafkaCluster>(CLUSTER, RESTART_ANNOTATION, Some(value))
                    .await?;
                let roll = restarts.until_rest(brokers).await?;
                roll.assert_one_at_a_time();
                roll.assert_each_once(&namespace.brokers().await?);
            }
            status::event(namespace, "Warning", "QuorumExposed", "").await?;

            // Removing the annotation is no new value.
            namespace.annotate::<KafkaCluster>(CLUSTER, RESTART_ANNOTATION, None).await?;
            status::after_a_pass(namespace).await?;
            client.consume("readers", "notes", 0..100).await?;
            assert_eq!(restarts.until_rest(0).await?.stopped, [""; 0]);
            Ok(())
        })
        .await?;
    }
    Ok(())
}
