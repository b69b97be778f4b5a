//! Topics and groups in other namespaces than their cluster's.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ResourceQuota;
use klamm_crds::{CLUSTER_LABEL, ConsumerGroup, KafkaCluster, PAUSED_ANNOTATION, Topic};
use kube::api::DeleteParams;
use serde_json::{Value, json};

use crate::harness::{
    KafkaClient, Namespace, chart, chart_scenario,
    command::kubectl,
    eventually,
    manifest::{self, CLUSTER},
    scenario,
};

const RETENTION: &str = "retention.ms";

async fn start_a_broker<'a>(home: &'a Namespace, allowed: &[&String]) -> Result<KafkaClient<'a>> {
    home.apply(manifest::cluster(json!({"replicas": 1, "allowedNamespaces": allowed}))).await?;
    let client = KafkaClient::start(home, CLUSTER).await?;
    home.ready::<KafkaCluster>(CLUSTER).await?;
    Ok(client)
}

fn referring_to(home: &Namespace, mut manifest: Value) -> Value {
    manifest["spec"]["clusterRef"]["namespace"] = json!(home.name);
    manifest
}

/// A topic that goes with its resource.
fn topic(home: &Namespace, name: &str, retention: &str) -> Value {
    let spec = json!({"deletionPolicy": "Delete", "config": {RETENTION: retention}});
    referring_to(home, manifest::topic(name, spec))
}

async fn has_exactly(client: &KafkaClient<'_>, expected: &[&str]) -> Result<()> {
    eventually(&format!("the topics are {expected:?}"), async || {
        let mut topics: Vec<_> = client.describe().await?.topics.into_keys().collect();
        topics.retain(|name| name != "__consumer_offsets");
        ensure!(topics == expected, "{topics:?}");
        Ok(())
    })
    .await
}

/// The cluster allows `shop` for a while, and `bank` never. It is left with the topic `orders`.
async fn the_oldest_allowed_resource_wins(
    home: &Namespace,
    [bank, shop]: [&Namespace; 2],
) -> Result<()> {
    let client = start_a_broker(home, &[&shop.name]).await?;
    let group = referring_to(home, manifest::consumer_group("billing", "orders"));
    for (namespace, retention) in [(bank, "3600000"), (shop, "7200000")] {
        namespace.apply(topic(home, "orders", retention)).await?;
        namespace.apply(group.clone()).await?;
    }
    let message = bank.not_ready::<Topic>("orders", "NamespaceNotAllowed").await?;
    assert!(message.contains(&bank.name) && message.contains("allowedNamespaces"), "{message}");
    bank.not_ready::<ConsumerGroup>("billing", "NamespaceNotAllowed").await?;
    shop.ready::<Topic>("orders").await?;
    shop.ready::<ConsumerGroup>("billing").await?;
    client.has_settings("orders", &[(RETENTION, "7200000")]).await?;
    client.produce("orders", 0..100).await?;

    home.apply(manifest::topic("orders", json!({"config": {RETENTION: 10_800_000}}))).await?;
    home.apply(manifest::consumer_group("billing", "orders")).await?;
    let message = home.not_ready::<Topic>("orders", "Conflict").await?;
    assert!(message.contains(&format!("{}/orders", shop.name)), "{message}");
    home.not_ready::<ConsumerGroup>("billing", "Conflict").await?;

    home.edit::<KafkaCluster>(CLUSTER, json!({"allowedNamespaces": null})).await?;
    home.ready::<Topic>("orders").await?;
    home.ready::<ConsumerGroup>("billing").await?;
    client.has_settings("orders", &[(RETENTION, "10800000")]).await?;
    shop.not_ready::<Topic>("orders", "NamespaceNotAllowed").await?;

    // With no heir left, only the rule keeps the topic.
    for namespace in [home, bank, shop] {
        namespace.remove::<Topic>("orders").await?;
    }
    client.consume("readers", "orders", 0..100).await.map(drop)
}

#[tokio::test]
async fn only_allowed_namespaces_are_served_and_compete() -> Result<()> {
    scenario("applications", async |home| {
        let bank = home.sibling("bank", "restricted").await?;
        let shop = home.sibling("shop", "restricted").await?;
        the_oldest_allowed_resource_wins(home, [&bank, &shop]).await?;

        let moved = json!({"clusterRef": {"namespace": bank.name}});
        let refusal = shop.edit::<ConsumerGroup>("billing", moved).await.err().context("moved")?;
        assert!(format!("{refusal:#}").contains("clusterRef.namespace cannot be"), "{refusal:#}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_paused_topic_is_neither_changed_nor_taken_nor_deleted() -> Result<()> {
    scenario("topic-paused", async |home| {
        let shop = home.sibling("shop", "restricted").await?;
        let client = start_a_broker(home, &[&shop.name]).await?;
        shop.apply(topic(home, "orders", "3600000")).await?;
        shop.apply(referring_to(home, manifest::consumer_group("billing", "orders"))).await?;
        shop.ready::<Topic>("orders").await?;
        let annotate = async |change: &str| {
            let annotation = format!("{PAUSED_ANNOTATION}{change}");
            let objects = ["annotate", "topic/orders", "consumergroup/billing", &annotation];
            shop.kubectl(&objects).run().await
        };

        annotate("=true").await?;
        shop.edit::<Topic>("orders", json!({"config": {RETENTION: 7_200_000}})).await?;
        home.apply(topic(home, "orders", "10800000")).await?;
        shop.not_ready::<Topic>("orders", "Paused").await?;
        shop.not_ready::<ConsumerGroup>("billing", "Paused").await?;
        home.not_ready::<Topic>("orders", "Conflict").await?;
        assert_eq!(client.settings("orders").await?[RETENTION], "3600000");
        home.remove::<Topic>("orders").await?;

        annotate("-").await?;
        shop.ready::<ConsumerGroup>("billing").await?;
        client.has_settings("orders", &[(RETENTION, "7200000")]).await?;

        annotate("=true").await?;
        shop.remove::<Topic>("orders").await?;
        has_exactly(&client, &["orders"]).await
    })
    .await
}

/// Takes the brokers down, and lets no new pod start.
async fn stop_the_brokers(home: &Namespace) -> Result<()> {
    home.kubectl(&["create", "quota", "none", "--hard=pods=0"]).run().await?;
    eventually("the quota is in force", async || {
        let quota = home.api::<ResourceQuota>().get("none").await?;
        quota.status.and_then(|status| status.used).context("it has no status")
    })
    .await?;
    home.kubectl(&["delete", "pods", "--selector", CLUSTER_LABEL]).run().await?;
    home.until_brokers_are_gone().await
}

async fn delete(namespace: &Namespace) -> Result<()> {
    kubectl(&["delete", "namespace", &namespace.name, "--timeout=4m"]).run().await.map(drop)
}

#[tokio::test]
async fn a_namespace_takes_its_topics_along_but_waits_for_no_dead_cluster() -> Result<()> {
    scenario("application-deleted", async |home| {
        let bank = home.sibling("bank", "restricted").await?;
        let shop = home.sibling("shop", "restricted").await?;
        let client = start_a_broker(home, &[&bank.name, &shop.name]).await?;
        for (namespace, name) in [(&bank, "loans"), (&shop, "orders"), (home, "notes")] {
            namespace.apply(topic(home, name, "3600000")).await?;
            namespace.ready::<Topic>(name).await?;
        }
        delete(&bank).await?;
        has_exactly(&client, &["notes", "orders"]).await?;

        stop_the_brokers(home).await?;
        home.api::<Topic>().delete("notes", &DeleteParams::default()).await?;
        delete(&shop).await?;
        // This one has waited longer, but its namespace stays.
        home.not_ready::<Topic>("notes", "DeletionBlocked").await?;
        let kept =
            ["get", "events", "--field-selector=reason=TopicKept", "-o", "jsonpath={..message}"];
        let kept = home.kubectl(&kept).run().await?;
        assert!(kept.contains("orders") && kept.contains(&shop.name), "{kept}");

        home.api::<ResourceQuota>().delete("none", &DeleteParams::default()).await?;
        // The StatefulSet controller would otherwise sit out its backoff.
        home.kubectl(&["annotate", "statefulsets", "--all", "klamm.dev/e2e=retry"]).run().await?;
        home.ready::<KafkaCluster>(CLUSTER).await?;
        has_exactly(&client, &["orders"]).await
    })
    .await
}

mod extended {
    use super::*;

    #[tokio::test]
    async fn the_same_holds_with_a_watch_for_each_namespace() -> Result<()> {
        chart_scenario("applications-watched", async |home| {
            let bank = home.sibling("bank", "restricted").await?;
            let shop = home.sibling("shop", "restricted").await?;
            let watched = format!("watchNamespaces={{{},{},{}}}", home.name, bank.name, shop.name);
            chart::install(&[&watched]).await?;
            the_oldest_allowed_resource_wins(home, [&bank, &shop]).await?;

            home.edit::<KafkaCluster>(CLUSTER, json!({"allowedNamespaces": [shop.name]})).await?;
            shop.apply(topic(home, "brief", "3600000")).await?;
            shop.ready::<Topic>("brief").await?;
            shop.remove::<Topic>("brief").await?;
            has_exactly(&KafkaClient::start(home, CLUSTER).await?, &["orders"]).await?;

            let mut astray = manifest::topic("astray", json!({}));
            astray["spec"]["clusterRef"]["namespace"] = json!("unwatched");
            shop.apply(astray).await?;
            shop.not_ready::<Topic>("astray", "ClusterNotWatched").await.map(drop)
        })
        .await
    }
}
