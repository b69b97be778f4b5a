//! What can be known at `kubectl apply` is refused there, with a message that names the field.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::harness::{
    Namespace,
    manifest::{cluster, topic, user},
    scenario,
};

async fn assert_refused(namespace: &Namespace, manifest: Value, field: &str) -> Result<()> {
    let Err(error) = namespace.apply(manifest.clone()).await else {
        bail!("accepted, in spite of {field}: {manifest}");
    };
    // Only the server's verdict counts. Before it, kubectl may echo the whole manifest.
    let error = error.to_string();
    let verdict = error.rsplit_once(" is invalid:").map(|(_, verdict)| verdict);
    assert!(verdict.is_some_and(|verdict| verdict.contains(field)), "{field} is not in: {error}");
    Ok(())
}

#[tokio::test]
async fn impossible_specs_are_refused() -> Result<()> {
    scenario("impossible-specs", async |namespace| {
        let defaults = |factor: i32, min: i32| {
            let defaults = json!({"replicationFactor": factor, "minInSyncReplicas": min});
            cluster(json!({"replicas": 3, "topicDefaults": defaults}))
        };
        let setting =
            |name: &str, value: Value| cluster(json!({"replicas": 1, "config": {name: value}}));
        let limits = |limits| cluster(json!({"replicas": 1, "resources": {"limits": limits}}));
        let listener = |listener| cluster(json!({"replicas": 1, "listeners": [listener]}));
        for (manifest, field) in [
            (cluster(json!({"replicas": 0})), "spec.replicas"),
            (defaults(2, 3), "spec.topicDefaults.minInSyncReplicas"),
            (defaults(4, 2), "spec.topicDefaults.replicationFactor"),
            (setting("broker.rack", json!("mine")), "broker.rack"),
            (setting("node.id", json!(7)), "node.id"),
            (setting("cluster.formation.enable", json!(true)), "cluster.formation.enable"),
            (
                topic("t", json!({"replicationFactor": 2, "minInSyncReplicas": 3})),
                "spec.minInSyncReplicas",
            ),
            (topic("t", json!({"config": {"min.insync.replicas": 2}})), "min.insync.replicas"),
            (topic("t", json!({"topicName": "no spaces"})), "spec.topicName"),
            (setting("sasl.jaas.config", json!("secret")), "sasl.jaas.config"),
            (limits(json!({"memory": "500m"})), "spec.resources.limits.memory"),
            (limits(json!({"cpu": "half"})), "spec.resources.limits.cpu"),
            (listener(json!({"name": "a", "port": 9093})), "spec.listeners[0].port"),
            (listener(json!({"name": "a", "port": 9094, "type": "NodePort"})), "authentication"),
            (user("u", json!({"userName": "klamm:node"})), "spec.userName"),
            (user("u", json!({"passwordSecret": {"name": "../a"}})), "spec.passwordSecret.name"),
            (user("u", json!({"quotas": {"produce": "50m"}})), "spec.quotas.produce"),
            (user("u", json!({"quotas": {"fetch": "50MB"}})), "spec.quotas.fetch"),
        ] {
            assert_refused(namespace, manifest, field).await?;
        }
        assert_eq!(namespace.kubectl(&["get", "klamm", "-o", "name"]).run().await?, "");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn edits_that_would_lose_data_are_refused() -> Result<()> {
    scenario("lossy-edits", async |namespace| {
        let sized = |size: &str| cluster(json!({"replicas": 1, "storage": {"size": size}}));
        namespace.apply(sized("2Gi")).await?;
        assert_refused(namespace, sized("2000Mi"), "spec.storage.size").await?;
        namespace.apply(sized("2048Mi")).await?;

        let split = |partitions: i32| topic("t", json!({"partitions": partitions}));
        namespace.apply(split(4)).await?;
        assert_refused(namespace, split(3), "spec.partitions").await?;
        assert_refused(namespace, topic("t", json!({})), "spec.partitions").await?;
        let renamed = topic("t", json!({"partitions": 4, "topicName": "other"}));
        assert_refused(namespace, renamed, "spec.topicName").await?;
        namespace.apply(split(5)).await
    })
    .await
}
