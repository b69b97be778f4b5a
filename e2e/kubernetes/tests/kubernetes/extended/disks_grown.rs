//! A larger `storage.size`, while the class refuses to grow volumes and once it allows that.
//!
//! The local cluster cannot grow a volume, so this checks only the objects that are written.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{PersistentVolumeClaim, Pod},
    storage::v1::StorageClass,
};
use klamm_crds::{KafkaCluster, RESTART_ANNOTATION, condition::STORAGE_GROWTH_PENDING};
use kube::{Api, ResourceExt, api::ListParams};
use serde::Serialize;
use serde_json::{Value, json};

use crate::harness::{
    Namespace, Object, Restarts, eventually,
    manifest::{self, CLUSTER},
    placement, scenario, status,
};

const CLAIMED: &str = "/spec/resources/requests/storage";
const IN_TEMPLATE: &str = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage";

async fn sizes<K: Object + Serialize>(namespace: &Namespace, path: &str) -> Result<Vec<Value>> {
    let objects = namespace.of_the_cluster::<K>().await?;
    Ok(objects.iter().map(|object| json!(json!(object).pointer(path))).collect())
}

/// Makes or changes the scenario's copy of the default class.
async fn set_class(namespace: &Namespace, allows_expansion: bool) -> Result<()> {
    let classes = Api::<StorageClass>::all(namespace.client.clone());
    let mut classes = classes.list(&ListParams::default()).await?.into_iter();
    let mark = "storageclass.kubernetes.io/is-default-class";
    let class = classes.find(|class| class.annotations().get(mark).is_some_and(|it| it == "true"));
    let mut class = class.context("there is no default StorageClass")?;
    class.allow_volume_expansion = Some(allows_expansion);
    namespace.apply_class(json!(class)).await
}

#[tokio::test]
async fn claims_grow_once_their_class_allows_it() -> Result<()> {
    scenario("disks-grown", async |namespace| {
        set_class(namespace, false).await?;
        let storage = json!({"size": "1Gi", "className": namespace.name});
        namespace.apply(manifest::cluster(json!({"replicas": 3, "storage": storage}))).await?;
        let restarts = Restarts::watch(namespace).await?;
        let before = placement::processes(namespace).await?;

        namespace.edit::<KafkaCluster>(CLUSTER, json!({"storage": {"size": "2Gi"}})).await?;
        status::until_true(namespace, STORAGE_GROWTH_PENDING, "ExpansionRefused").await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        assert_eq!(sizes::<PersistentVolumeClaim>(namespace, CLAIMED).await?, ["1Gi"; 3]);

        set_class(namespace, true).await?;
        status::until_true(namespace, STORAGE_GROWTH_PENDING, "Growing").await?;
        eventually("the claims and the sets have the new size", async || {
            let claims = sizes::<PersistentVolumeClaim>(namespace, CLAIMED).await?;
            let sets = sizes::<StatefulSet>(namespace, IN_TEMPLATE).await?;
            ensure!(claims == ["2Gi"; 3] && sets == ["2Gi"; 3], "{claims:?} and {sets:?}");
            let pods = namespace.of_the_cluster::<Pod>().await?;
            let owners: Vec<_> =
                pods.iter().map(|pod| Some(pod.owner_references().first()?.uid.clone())).collect();
            ensure!(owners == namespace.uids::<StatefulSet>().await?, "a pod is not adopted");
            Ok(())
        })
        .await?;
        status::after_a_pass(namespace).await?;
        assert_eq!(restarts.until_rest(0).await?.stopped, [""; 0]);
        assert_eq!(placement::processes(namespace).await?, before);

        // The new sets look after their pods.
        let broker = namespace.brokers().await?.remove(0);
        namespace.annotate::<Pod>(&broker, RESTART_ANNOTATION, Some("now")).await?;
        assert_eq!(restarts.until_rest(1).await?.stopped, [broker]);
        Ok(())
    })
    .await
}
