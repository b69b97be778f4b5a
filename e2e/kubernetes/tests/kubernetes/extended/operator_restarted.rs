//! A new operator, even with another default image, changes nothing that runs.

use anyhow::{Result, ensure};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service},
    policy::v1::PodDisruptionBudget,
};
use klamm_crds::KafkaCluster;
use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::harness::{
    Namespace, Object, budget, chart, chart_scenario,
    manifest::{self, CLUSTER},
    status,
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

#[tokio::test]
async fn nothing_is_rewritten_or_restarted() -> Result<()> {
    chart_scenario("operator-restarted", async |namespace| {
        chart::install(&[]).await?;
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        budget::until_open(namespace).await?;
        let status = status::after_a_pass(namespace).await?;
        let before = everything(namespace).await?;

        chart::uninstall().await?;
        chart::install(&["brokerImage.tag=newer"]).await?;
        assert_eq!(status::after_a_pass(namespace).await?, status);
        let after = everything(namespace).await?;
        assert_eq!(after.len(), before.len());
        for (after, before) in after.iter().zip(&before) {
            assert_eq!(after, before);
        }
        Ok(())
    })
    .await
}
