//! A scenario's namespace, and the objects in it.

use std::fmt::Debug;

use anyhow::{Context, Result, ensure};
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Pod};
use klamm_crds::{
    CLUSTER_LABEL, ConsumerGroup, KafkaCluster, Topic, User,
    condition::{self, Condition},
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    command::{Command, kubectl},
    eventually,
    manifest::CLUSTER,
};

/// Marks the tests' namespaces. Its value is the scenario's name.
const SCENARIO_LABEL: &str = "klamm.dev/e2e-scenario";

pub trait Object:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned
{
}

impl<K> Object for K where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + Debug
        + DeserializeOwned
{
}

/// One of Klamm's kinds, all of which have a `Ready` condition.
pub trait KlammObject: Object {
    fn conditions(&self) -> &[Condition];
}

macro_rules! klamm_objects {
    ($($kind:ty),*) => {$(
        impl KlammObject for $kind {
            fn conditions(&self) -> &[Condition] {
                self.status.as_ref().map_or(&[], |status| &status.conditions)
            }
        }
    )*};
}
klamm_objects!(KafkaCluster, Topic, ConsumerGroup, User);

pub struct Namespace {
    pub name: String,
    pub client: Client,
    scenario: String,
}

impl Namespace {
    pub(super) async fn create(client: Client, scenario: &str) -> Result<Self> {
        let name = format!("klamm-e2e-{scenario}");
        let namespace = Self { name, client, scenario: scenario.to_owned() };
        namespace.register("restricted").await?;
        Ok(namespace)
    }

    /// Another namespace of the same scenario, which enforces the given Pod Security level.
    pub async fn sibling(&self, suffix: &str, level: &str) -> Result<Self> {
        let name = format!("{}-{suffix}", self.name);
        let sibling = Self { name, client: self.client.clone(), scenario: self.scenario.clone() };
        sibling.register(level).await?;
        Ok(sibling)
    }

    async fn register(&self, level: &str) -> Result<()> {
        let labels =
            json!({SCENARIO_LABEL: self.scenario, "pod-security.kubernetes.io/enforce": level});
        let metadata = json!({"name": self.name, "labels": labels});
        let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        kubectl(&["create", "-f", "-"]).run_with_input(&manifest.to_string()).await?;
        // Until then, Kubernetes refuses pods.
        let account = async || self.kubectl(&["get", "serviceaccount/default"]).run().await;
        eventually("the namespace has its service account", account).await.map(drop)
    }

    /// Deletes the scenario's namespaces. This fails if a finalizer never lets go.
    pub(super) async fn delete(&self) -> Result<()> {
        delete_selected(&format!("{SCENARIO_LABEL}={}", self.scenario)).await
    }

    pub fn kubectl(&self, arguments: &[&str]) -> Command {
        kubectl(&["--namespace", &self.name]).args(arguments)
    }

    pub async fn apply(&self, manifest: Value) -> Result<()> {
        self.kubectl(&["apply", "-f", "-"]).run_with_input(&manifest.to_string()).await.map(drop)
    }

    pub fn api<K: Object>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.name)
    }

    /// Merges fields into an object's spec. A null removes one.
    pub async fn edit<K: Object>(&self, name: &str, spec: Value) -> Result<()> {
        let patch = Patch::Merge(json!({"spec": spec}));
        self.api::<K>().patch(name, &PatchParams::default(), &patch).await?;
        Ok(())
    }

    /// Sets an annotation, or with `None` removes it.
    pub async fn annotate<K: Object>(
        &self,
        name: &str,
        key: &str,
        value: Option<&str>,
    ) -> Result<()> {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
        self.api::<K>().patch(name, &PatchParams::default(), &patch).await?;
        Ok(())
    }

    /// Applies a StorageClass or a PriorityClass that is named after the namespace, and goes with it.
    pub async fn apply_class(&self, mut manifest: Value) -> Result<()> {
        manifest["metadata"] =
            json!({"name": self.name, "labels": {SCENARIO_LABEL: self.scenario}});
        self.apply(manifest).await
    }

    pub async fn scale(&self, brokers: u32) -> Result<()> {
        let replicas = format!("--replicas={brokers}");
        self.kubectl(&["scale", "kafkacluster", CLUSTER, &replicas]).run().await.map(drop)
    }

    /// Sets the cluster's throttle, and waits until the operator has seen that.
    pub async fn throttle(&self, rate: &str) -> Result<()> {
        self.edit::<KafkaCluster>(CLUSTER, json!({"rebalance": {"throttle": rate}})).await?;
        self.until_told::<KafkaCluster>(CLUSTER, "").await
    }

    /// Deletes an object, and waits until its finalizers have let it go.
    pub async fn remove<K: Object>(&self, name: &str) -> Result<()> {
        self.api::<K>().delete(name, &DeleteParams::default()).await?;
        eventually(&format!("{} {name} is gone", K::kind(&())), async || {
            let left = self.api::<K>().get_opt(name).await?;
            ensure!(left.is_none(), "it is still there: {left:?}");
            Ok(())
        })
        .await
    }

    /// Waits until the operator has seen an object's newest spec and calls it ready.
    pub async fn ready<K: KlammObject>(&self, name: &str) -> Result<K> {
        eventually(&format!("{} {name} is ready", K::kind(&())), async || {
            let object = self.api::<K>().get(name).await?;
            let ready = current_readiness(&object)?;
            ensure!(ready.status == "True", "{}: {}", ready.reason, ready.message);
            Ok(object)
        })
        .await
    }

    /// Waits until an object is not ready for the given reason, and returns the message.
    pub async fn not_ready<K: KlammObject>(&self, name: &str, reason: &str) -> Result<String> {
        eventually(&format!("{} {name} reports {reason}", K::kind(&())), async || {
            let object = self.api::<K>().get(name).await?;
            let ready = current_readiness(&object)?;
            ensure!(ready.status == "False" && ready.reason == reason, "it reports {ready:?}");
            Ok(ready.message.clone())
        })
        .await
    }

    /// Waits until the message of `Ready` is about the newest spec, and has these words.
    pub async fn until_told<K: KlammObject>(&self, name: &str, words: &str) -> Result<()> {
        eventually(&format!("{} {name} says {words:?}", K::kind(&())), async || {
            let object = self.api::<K>().get(name).await?;
            let ready = current_readiness(&object)?;
            ensure!(ready.message.contains(words), "it reports {ready:?}");
            Ok(())
        })
        .await
    }

    /// The objects of one kind that carry the `KafkaCluster`'s label, by name.
    pub async fn of_the_cluster<K: Object>(&self) -> Result<Vec<K>> {
        let mut objects = self.api::<K>().list(&cluster_selector()).await?.items;
        objects.sort_by_key(ResourceExt::name_any);
        Ok(objects)
    }

    /// The UIDs of those objects.
    pub async fn uids<K: Object>(&self) -> Result<Vec<Option<String>>> {
        Ok(self.of_the_cluster::<K>().await?.iter().map(ResourceExt::uid).collect())
    }

    /// The names of the brokers' pods, in order.
    pub async fn brokers(&self) -> Result<Vec<String>> {
        Ok(self.of_the_cluster::<Pod>().await?.iter().map(ResourceExt::name_any).collect())
    }

    /// Runs a client command of `klamm` in a broker's pod.
    pub async fn klamm(&self, pod: &str, arguments: &[&str]) -> Result<String> {
        let server = format!("--bootstrap-server={CLUSTER}-bootstrap:9092");
        self.kubectl(&["exec", pod, "--", "klamm"]).args(arguments).args(&[&server]).run().await
    }

    pub async fn until_brokers_are_gone(&self) -> Result<()> {
        eventually("the brokers are gone", async || {
            let left = self.of_the_cluster::<Pod>().await?.len();
            ensure!(left == 0, "{left} are left");
            Ok(())
        })
        .await
    }

    /// Deletes all of the cluster's pods at once, and waits until new ones have taken their places.
    pub async fn delete_broker_pods(&self) -> Result<()> {
        let pods = self.of_the_cluster::<Pod>().await?;
        ensure!(!pods.is_empty(), "the cluster has no pods");
        self.api::<Pod>().delete_collection(&DeleteParams::default(), &cluster_selector()).await?;
        self.until_replaced(&pods).await
    }

    /// Waits until each of `pods` has a ready successor, and the cluster is ready.
    pub async fn until_replaced(&self, pods: &[Pod]) -> Result<()> {
        for old in pods {
            let new = self.pod_ready(&old.name_any()).await?;
            ensure!(new.uid() != old.uid(), "{} was not replaced", old.name_any());
        }
        self.ready::<KafkaCluster>(CLUSTER).await.map(drop)
    }

    pub async fn node_of(&self, pod: &str) -> Result<String> {
        let pod = self.api::<Pod>().get(pod).await?;
        pod.spec.and_then(|spec| spec.node_name).context("the pod has no node")
    }

    pub async fn pod_ready(&self, name: &str) -> Result<Pod> {
        eventually(&format!("the pod {name} is ready"), async || {
            let pod = self.api::<Pod>().get(name).await?;
            ensure!(is_ready(&pod), "{:?}", pod.status);
            Ok(pod)
        })
        .await
    }
}

pub(super) fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|all| all.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none()
        && conditions.any(|each| each.type_ == "Ready" && each.status == "True")
}

fn cluster_selector() -> ListParams {
    ListParams::default().labels(&format!("{CLUSTER_LABEL}={CLUSTER}"))
}

fn current_readiness(object: &impl KlammObject) -> Result<&Condition> {
    let ready = condition::find(object.conditions(), condition::READY).context("no status yet")?;
    ensure!(ready.observed_generation == object.meta().generation, "an old status: {ready:?}");
    Ok(ready)
}

/// Deletes the namespaces of all scenarios.
pub(super) async fn delete_all() -> Result<()> {
    delete_selected(SCENARIO_LABEL).await
}

async fn delete_selected(selector: &str) -> Result<()> {
    // Volumes need their class until they are gone.
    for kinds in ["namespaces", "storageclasses,priorityclasses"] {
        kubectl(&["delete", kinds, "--selector", selector, "--timeout=4m"]).run().await?;
    }
    Ok(())
}
