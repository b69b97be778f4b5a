//! A new operator, even with another default image, changes nothing that runs.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service},
    policy::v1::PodDisruptionBudget,
};
use klamm_crds::{KafkaCluster, KafkaClusterStatus};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::harness::{
    Namespace, Object, chart, chart_scenario, eventually,
    manifest::{self, CLUSTER},
};

/// The cluster's objects of one kind, without what Kubernetes itself keeps changing.
async fn intent<K: Object + Serialize>(namespace: &Namespace) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for mut object in namespace.of_the_cluster::<K>().await? {
        object.meta_mut().resource_version = None;
        object.managed_fields_mut().clear();
        let mut object = serde_json::to_value(object)?;
        object["status"] = json!(object.pointer("/status/containerStatuses/0/containerID"));
        objects.push(object);
    }
    ensure!(!objects.is_empty(), "the cluster has no {}", K::kind(&()));
    Ok(objects)
}

async fn everything(namespace: &Namespace) -> Result<Vec<Value>> {
    let kinds = [
        intent::<StatefulSet>(namespace).await?,
        intent::<Pod>(namespace).await?,
        intent::<PersistentVolumeClaim>(namespace).await?,
        intent::<Service>(namespace).await?,
        intent::<ConfigMap>(namespace).await?,
        intent::<PodDisruptionBudget>(namespace).await?,
    ];
    Ok(kinds.concat())
}

/// Returns once an operator has made a whole pass: it mends a falsified status at the end of one.
async fn status_after_a_pass(namespace: &Namespace) -> Result<KafkaClusterStatus> {
    let clusters = namespace.api::<KafkaCluster>();
    let false_status = Patch::Merge(json!({"status": {"readyReplicas": 0}}));
    clusters.patch_status(CLUSTER, &PatchParams::default(), &false_status).await?;
    eventually("the operator has made a pass", async || {
        let status = clusters.get(CLUSTER).await?.status.context("no status")?;
        ensure!(status.ready_replicas == Some(3), "{status:?}");
        Ok(status)
    })
    .await
}

#[tokio::test]
async fn nothing_is_rewritten_or_restarted() -> Result<()> {
    chart_scenario("operator-restarted", async |namespace| {
        chart::install(&[]).await?;
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        let status = status_after_a_pass(namespace).await?;
        let before = everything(namespace).await?;

        chart::uninstall().await?;
        chart::install(&["brokerImage.tag=newer"]).await?;
        assert_eq!(status_after_a_pass(namespace).await?, status);
        let after = everything(namespace).await?;
        assert_eq!(after.len(), before.len());
        for (after, before) in after.iter().zip(&before) {
            assert_eq!(after, before);
        }
        Ok(())
    })
    .await
}
