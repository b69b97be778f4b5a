//! The steps of docs/recovery.md bring a cluster back from one lost disk, and from two of three.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use klamm_crds::{KafkaCluster, PAUSED_ANNOTATION, REPLACE_ANNOTATION};
use kube::ResourceExt;
use serde_json::json;

use crate::harness::{
    KafkaClient, Namespace, Restarts, eventually,
    manifest::{self, CLUSTER},
    scenario,
};

const MANUAL: &str = include_str!("../../../../../docs/recovery.md");
const BROKERS: &str = "--selector=klamm.dev/cluster=main";
const TOPIC: &str = "notes";

fn claim(pod: &Pod) -> String {
    format!("data-{}", pod.name_any())
}

async fn stop_everything(namespace: &Namespace) -> Result<()> {
    namespace.annotate::<KafkaCluster>(CLUSTER, PAUSED_ANNOTATION, Some("true")).await?;
    namespace.not_ready::<KafkaCluster>(CLUSTER, "Paused").await?;
    namespace.kubectl(&["scale", "statefulset", BROKERS, "--replicas", "0"]).run().await?;
    namespace.until_brokers_are_gone().await
}

/// Runs the manual's pod on a broker's claim, and returns its log.
async fn recover(namespace: &Namespace, broker: &Pod, flags: &str) -> Result<String> {
    let example = MANUAL.split("```").find_map(|block| block.strip_prefix("yaml"));
    let image = broker.spec.as_ref().and_then(|spec| spec.containers[0].image.as_deref());
    let name = broker.name_any();
    let (_, node_id) = name.rsplit_once('-').context("a broker's ordinal is its node id")?;
    let manifest = (example.context("the manual has no pod")?)
        .replace("localhost/klamm-broker:dev", image.context("no image")?)
        .replace("data-main-zone-c-2000", &claim(broker))
        .replace("node.id=2000", &format!("node.id={node_id}{flags}"));
    namespace.kubectl(&["apply", "-f", "-"]).run_with_input(&manifest).await?;
    eventually("the recovery has succeeded", async || {
        let status = namespace.api::<Pod>().get("recover").await?.status.context("no status")?;
        ensure!(status.phase.as_deref() == Some("Succeeded"), "{status:?}");
        Ok(())
    })
    .await?;
    let log = namespace.kubectl(&["logs", "recover"]).run().await?;
    namespace.remove::<Pod>("recover").await?;
    Ok(log)
}

#[tokio::test]
async fn one_disk_and_then_the_two_others_are_lost() -> Result<()> {
    scenario("disks-lost", async |namespace| {
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        client.create_topic(TOPIC, 3).await?;
        client.produce(TOPIC, 0..3000).await?;
        client.consume("readers", TOPIC, 0..3000).await?;
        let (id, pods) = (client.describe().await?.id, namespace.of_the_cluster::<Pod>().await?);
        let [first, second, third] = &pods[..] else { anyhow::bail!("{} brokers", pods.len()) };

        let restarts = Restarts::watch(namespace).await?;
        namespace
            .annotate::<PersistentVolumeClaim>(&claim(third), REPLACE_ANNOTATION, Some("true"))
            .await?;
        restarts.until_rest(1).await?;
        namespace.until_replaced(&pods[2..]).await?;
        client.in_sync(TOPIC).await?;

        // From here on, all that survives is what the replacement has copied.
        stop_everything(namespace).await?;
        assert!(recover(namespace, third, "").await?.contains(&id));
        assert!(recover(namespace, third, ", --execute").await?.contains("the only voter"));
        namespace.kubectl(&["delete", "pvc", &claim(first), &claim(second)]).run().await?;
        namespace.annotate::<KafkaCluster>(CLUSTER, PAUSED_ANNOTATION, None).await?;
        namespace.until_replaced(&pods).await?;
        client.in_sync(TOPIC).await?;

        assert_eq!(client.describe().await?.id, id);
        assert_eq!(client.committed("readers", TOPIC).await?, [Some(1000); 3]);
        client.produce(TOPIC, 3000..6000).await?;
        client.consume("newcomers", TOPIC, 0..6000).await.map(drop)
    })
    .await
}
