//! Edits that clients do not notice: one that needs no restart, two that overlap, and a bad one.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use klamm_crds::KafkaCluster;
use serde_json::json;

use crate::harness::{
    KafkaClient, Namespace, Restarts, WatchedLoad, budget, eventually,
    manifest::{CLUSTER, broker_image},
    node_fault_scenario, placement, status,
};

#[tokio::test]
async fn settings_and_images_change_unnoticed() -> Result<()> {
    node_fault_scenario("rolled", async |namespace, _| {
        let client = WatchedLoad::prepare(namespace, json!({"replicas": 3})).await?;
        let load = WatchedLoad::start(&client, 0).await?;
        let restarts = Restarts::watch(namespace).await?;

        a_dynamic_setting_needs_no_restart(namespace, &client).await?;
        a_second_edit_joins_the_roll(namespace, &client, &restarts).await?;
        a_bad_image_stops_at_the_first_pod(namespace, &load, &restarts).await?;
        load.finish().await.map(drop)
    })
    .await
}

async fn a_dynamic_setting_needs_no_restart(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
) -> Result<()> {
    let before = placement::processes(namespace).await?;
    let edit = json!({"config": {"log.retention.ms": 3_600_000}});
    namespace.edit::<KafkaCluster>(CLUSTER, edit).await?;
    namespace.ready::<KafkaCluster>(CLUSTER).await?;
    client.has_settings(WatchedLoad::TOPIC, &[("retention.ms", "3600000")]).await?;
    assert_eq!(placement::processes(namespace).await?, before);
    Ok(())
}

async fn a_second_edit_joins_the_roll(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
    restarts: &Restarts<'_>,
) -> Result<()> {
    let next = broker_image("-next");
    namespace.edit::<KafkaCluster>(CLUSTER, json!({"image": next})).await?;
    let first = restarts.until_stops(1).await?.remove(0);
    eventually("the first pod has the new image", async || {
        let pod = namespace.api::<Pod>().get(&first).await?;
        ensure!(image_of(&pod) == Some(&next), "it has {:?}", image_of(&pod));
        Ok(())
    })
    .await?;
    namespace.edit::<KafkaCluster>(CLUSTER, json!({"config": {"num.partitions": 4}})).await?;
    namespace.not_ready::<KafkaCluster>(CLUSTER, "Rolling").await?;

    // The first pod restarts for each edit.
    let roll = restarts.until_rest(4).await?;
    roll.assert_one_at_a_time();
    roll.assert_controller_among_the_last(1);
    let pods = namespace.of_the_cluster::<Pod>().await?;
    assert_eq!(pods.iter().map(image_of).collect::<Vec<_>>(), [Some(&next); 3]);
    assert_eq!(client.broker_settings("num.partitions").await?, ["4"; 3]);
    for pod in &roll.stopped {
        status::event(namespace, "Normal", "Restarting", pod).await?;
    }
    status::until_feature_level(namespace, 2).await
}

async fn a_bad_image_stops_at_the_first_pod(
    namespace: &Namespace,
    load: &WatchedLoad<'_>,
    restarts: &Restarts<'_>,
) -> Result<()> {
    let image = async |suffix| {
        namespace.edit::<KafkaCluster>(CLUSTER, json!({"image": broker_image(suffix)})).await
    };
    image("-missing").await?;
    namespace.not_ready::<KafkaCluster>(CLUSTER, "ImagePullFailed").await?;
    budget::until_closed(namespace).await?;
    load.goes_on_for(2).await?;
    status::after_a_pass(namespace).await?;
    let victim = restarts.so_far();
    assert_eq!(victim.len(), 1, "{victim:?}");

    image("-next").await?;
    let roll = restarts.until_rest(2).await?;
    roll.assert_one_at_a_time();
    assert_eq!(roll.stopped, [victim[0].as_str(); 2]);
    Ok(())
}

fn image_of(pod: &Pod) -> Option<&String> {
    pod.spec.as_ref()?.containers.first()?.image.as_ref()
}
