//! How topics and groups find their cluster, and are woken when it changes.

use klamm_client::Admin;
use klamm_crds::{
    ClusterRef, KafkaCluster,
    condition::{self, AVAILABLE},
};
use kube::{
    ResourceExt,
    core::DeserializeGuard,
    runtime::{Controller, reflector::ObjectRef},
};

use crate::{
    context::Context,
    error::{Result, WhileTrying},
    report::Problem,
    runner::{self, Cache, Watched},
};

/// The clusters in one controller's scope.
pub struct Clusters(Cache<KafkaCluster>);

/// What a `clusterRef` leads to.
#[derive(Debug)]
pub enum Referent {
    /// The cluster does not exist, or is being deleted.
    Gone(Problem),
    Unavailable(Problem),
    Available(Box<KafkaCluster>),
}

impl Clusters {
    /// Makes `controller` look at an object again whenever the cluster that it names changes.
    pub fn wake<K: Watched>(
        controller: Controller<DeserializeGuard<K>>,
        context: &Context,
        namespace: Option<&str>,
        reference: fn(&K) -> &ClusterRef,
    ) -> (Controller<DeserializeGuard<K>>, Self) {
        let (clusters, changes) = runner::cached::<KafkaCluster>(context, namespace);
        let objects = controller.store();
        let dependants = move |cluster: DeserializeGuard<KafkaCluster>| {
            let refers = |object: &K| {
                object.meta().namespace == cluster.namespace()
                    && reference(object).name == cluster.name_any()
            };
            let found = objects.state_filter(|object| object.0.as_ref().is_ok_and(refers));
            found.iter().map(|object| ObjectRef::from_obj(&**object)).collect::<Vec<_>>()
        };
        (controller.watches_stream(changes, dependants), Self(clusters))
    }

    pub async fn find(
        &self,
        context: &Context,
        from: &impl ResourceExt,
        reference: &ClusterRef,
    ) -> Result<Referent> {
        let key = ObjectRef::new(&reference.name).within(&from.namespace().unwrap_or_default());
        let cluster = match self.0.get(&key).and_then(|cached| cached.0.clone().ok()) {
            Some(cluster) => Some(cluster),
            // The cache may not have filled yet, and a finalizer lets go on this answer.
            None => {
                let api = context.api::<KafkaCluster>(from);
                api.get_opt(&reference.name).await.trying_to("read the KafkaCluster")?
            }
        };
        Ok(Referent::new(&reference.name, cluster))
    }
}

impl Referent {
    pub fn new(name: &str, cluster: Option<KafkaCluster>) -> Self {
        let Some(cluster) = cluster.filter(|found| found.metadata.deletion_timestamp.is_none())
        else {
            let message = format!("There is no KafkaCluster {name} in this namespace");
            return Self::Gone(Problem::fault("ClusterNotFound", message));
        };
        let status = cluster.status.as_ref();
        if status.is_some_and(|status| condition::is_true(&status.conditions, AVAILABLE)) {
            return Self::Available(Box::new(cluster));
        }
        let message = format!("Waiting for KafkaCluster {name} to become available");
        Self::Unavailable(Problem::wait("ClusterNotAvailable", message))
    }

    /// An unavailable cluster is not called, so that its resources do not hold up the others.
    pub fn connect(&self, context: &Context) -> Result<(&KafkaCluster, Admin), Problem> {
        match self {
            Self::Gone(problem) | Self::Unavailable(problem) => Err(problem.clone()),
            Self::Available(cluster) => Ok((cluster, context.admin(cluster)?)),
        }
    }
}
