//! Under load, restarts wait for a permit that someone else holds, and for the end of a pause.

use anyhow::{Context, Result};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Pod},
};
use klamm_crds::{KafkaCluster, PAUSED_ANNOTATION, RESTART_ANNOTATION};
use kube::ResourceExt;
use serde_json::json;

use crate::harness::{
    KafkaClient, Namespace, Object, Restarts, WatchedLoad, budget, manifest::CLUSTER,
    node_fault_scenario, status,
};

const HOLDER: &str = "night-shift";

#[tokio::test]
async fn a_permit_and_a_pause_hold_restarts_up() -> Result<()> {
    node_fault_scenario("held-up", async |namespace, _| {
        let client = WatchedLoad::prepare(namespace, json!({"replicas": 3})).await?;
        let load = WatchedLoad::start(&client, 0).await?;
        let restarts = Restarts::watch(namespace).await?;

        one_pod_waits_for_a_permit(namespace, &client, &load, &restarts).await?;
        an_edit_waits_for_the_end_of_a_pause(namespace, &client, &load, &restarts).await?;
        load.finish().await.map(drop)
    })
    .await
}

async fn one_pod_waits_for_a_permit(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
    load: &WatchedLoad<'_>,
    restarts: &Restarts<'_>,
) -> Result<()> {
    let pods = namespace.of_the_cluster::<Pod>().await?;
    let (permitted, waiting) = (pods[0].name_any(), pods[1].name_any());
    let (_, id) = permitted.rsplit_once('-').context("a broker's ordinal is its node id")?;
    namespace.klamm(&permitted, &["cluster", "permit", "take", id, "--holder", HOLDER]).await?;

    // Every pod is ready, so only the operator can tell that none may go.
    budget::until_closed(namespace).await?;
    assert!(budget::refuses_to_evict(namespace, &pods[2]).await?);

    namespace.annotate::<Pod>(&waiting, RESTART_ANNOTATION, Some("now")).await?;
    let roll = status::roll(namespace, &format!("{waiting} waits for {HOLDER}"), |roll| {
        roll.pods == [&*waiting] && roll.waiting_for.contains(HOLDER)
    })
    .await?;
    assert_eq!(roll.pods_left, 1);
    assert!(roll.reason.contains(RESTART_ANNOTATION), "{roll:?}");
    namespace.not_ready::<KafkaCluster>(CLUSTER, "Rolling").await?;

    // A roll that is held up holds up nothing else.
    let edit = json!({"config": {"log.retention.ms": 3_600_000}});
    namespace.edit::<KafkaCluster>(CLUSTER, edit).await?;
    client.has_settings(WatchedLoad::TOPIC, &[("retention.ms", "3600000")]).await?;
    load.goes_on_for(5).await?;
    assert_eq!(restarts.so_far(), [""; 0]);
    assert!(namespace.klamm(&permitted, &["cluster", "permit", "list"]).await?.contains(HOLDER));

    namespace.klamm(&permitted, &["cluster", "permit", "return", id]).await?;
    assert_eq!(restarts.until_rest(1).await?.stopped, [waiting]);
    Ok(())
}

async fn versions<K: Object>(namespace: &Namespace) -> Result<Vec<Option<String>>> {
    Ok(namespace.of_the_cluster::<K>().await?.iter().map(ResourceExt::resource_version).collect())
}

async fn an_edit_waits_for_the_end_of_a_pause(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
    load: &WatchedLoad<'_>,
    restarts: &Restarts<'_>,
) -> Result<()> {
    let written = async || {
        let sets = namespace.of_the_cluster::<StatefulSet>().await?;
        let sets: Vec<_> = sets.iter().map(|set| set.metadata.generation).collect();
        let retention = client.settings(WatchedLoad::TOPIC).await?.remove("retention.ms");
        anyhow::Ok((sets, versions::<ConfigMap>(namespace).await?, retention))
    };
    namespace.annotate::<KafkaCluster>(CLUSTER, PAUSED_ANNOTATION, Some("true")).await?;
    namespace.not_ready::<KafkaCluster>(CLUSTER, "Paused").await?;
    let before = written().await?;

    let edit = json!({"config": {"log.retention.ms": 7_200_000, "num.partitions": 4}});
    namespace.edit::<KafkaCluster>(CLUSTER, edit).await?;
    namespace.not_ready::<KafkaCluster>(CLUSTER, "Paused").await?;
    load.goes_on_for(5).await?;
    assert_eq!((written().await?, restarts.so_far()), (before, vec![]));

    namespace.annotate::<KafkaCluster>(CLUSTER, PAUSED_ANNOTATION, None).await?;
    let roll = restarts.until_rest(3).await?;
    roll.assert_one_at_a_time();
    roll.assert_each_once(&namespace.brokers().await?);
    assert_eq!(client.broker_settings("num.partitions").await?, ["4"; 3]);
    client.has_settings(WatchedLoad::TOPIC, &[("retention.ms", "7200000")]).await
}
