//! What the `clusterRef` of a topic or a group leads to.

use klamm_crds::{
    KafkaCluster,
    condition::{self, AVAILABLE},
};
use kube::{Resource, ResourceExt, core::DeserializeGuard};

use crate::{report::Problem, rivalry::Claimant};

pub const NAMESPACE_NOT_ALLOWED: &str = "NamespaceNotAllowed";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterKey {
    pub namespace: String,
    pub name: String,
}

impl ClusterKey {
    pub fn of(cluster: &impl ResourceExt) -> Self {
        Self { namespace: cluster.namespace().unwrap_or_default(), name: cluster.name_any() }
    }

    pub fn named_by(object: &impl Claimant) -> Self {
        let reference = object.cluster_ref();
        let namespace = reference.namespace.clone().or_else(|| object.namespace());
        Self { namespace: namespace.unwrap_or_default(), name: reference.name.clone() }
    }
}

#[derive(Debug)]
pub enum Referent {
    /// The cluster does not exist, is being deleted, or is out of the operator's sight.
    Gone(Problem),
    /// It does not admit the resource's namespace.
    Forbidden(Problem),
    /// It exists, but there is no telling whom it admits.
    Unreadable(Problem),
    Found(Box<KafkaCluster>),
}

impl Referent {
    pub fn new(from: &impl Claimant, cluster: Option<&DeserializeGuard<KafkaCluster>>) -> Self {
        let ClusterKey { namespace, name } = ClusterKey::named_by(from);
        let home = from.namespace().unwrap_or_default();
        // The same words whether or not it exists, which is no business of a stranger.
        let not_allowed = || {
            let message = format!(
                "No KafkaCluster {name} in namespace {namespace} allows this namespace. If there \
                 is one, its owner can add {home} to its spec.allowedNamespaces"
            );
            Problem::fault(NAMESPACE_NOT_ALLOWED, message)
        };
        let cluster = cluster.filter(|found| found.meta().deletion_timestamp.is_none());
        match cluster.map(|guarded| &guarded.0) {
            Some(Ok(cluster)) if admits(cluster, &home) => Self::Found(Box::new(cluster.clone())),
            Some(Ok(_)) => Self::Forbidden(not_allowed()),
            Some(Err(_)) => Self::Unreadable(not_available(&name)),
            None if home != namespace => Self::Gone(not_allowed()),
            None => {
                let message = format!("There is no KafkaCluster {name} in this namespace");
                Self::Gone(Problem::fault("ClusterNotFound", message))
            }
        }
    }

    pub fn unwatched(ClusterKey { namespace, .. }: &ClusterKey) -> Self {
        let message = format!(
            "This operator does not watch namespace {namespace}. Correct clusterRef.namespace, or \
             add it to the operator's watchNamespaces"
        );
        Self::Gone(Problem::fault("ClusterNotWatched", message))
    }
}

/// Whether resources in `namespace` may name the cluster.
pub fn admits(cluster: &KafkaCluster, namespace: &str) -> bool {
    cluster.metadata.namespace.as_deref().unwrap_or_default() == namespace
        || cluster.spec.allowed_namespaces.iter().any(|allowed| allowed == namespace)
}

/// `Ready` does not count: a cluster that is rolling or paused still serves.
pub fn unavailability(cluster: &KafkaCluster) -> Option<Problem> {
    let is_available =
        cluster.status.iter().any(|it| condition::is_true(&it.conditions, AVAILABLE));
    (!is_available).then(|| not_available(&cluster.name_any()))
}

fn not_available(name: &str) -> Problem {
    Problem::wait(
        "ClusterNotAvailable",
        format!("Waiting for KafkaCluster {name} to become available"),
    )
}

/// All that topics, groups and users read of their cluster. The rest of its status changes with every
/// pod and every move, and must not wake thousands of them each time.
pub fn essence(cluster: &KafkaCluster) -> impl PartialEq + use<> {
    let (metadata, status) = (&cluster.metadata, cluster.status.as_ref());
    (
        (metadata.uid.clone(), metadata.generation, metadata.deletion_timestamp.is_some()),
        unavailability(cluster).is_none(),
        status.and_then(|status| status.replicas),
        status.and_then(|status| status.topic_defaults),
        status.map(|status| status.listeners.clone()),
        status
            .and_then(|status| status.certificates.as_ref())
            .map(|it| (it.clients_authority.phase, it.clients_authority.expiry_time.clone())),
    )
}
