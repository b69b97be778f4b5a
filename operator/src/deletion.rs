//! What `deletionPolicy: Delete` means for topics and groups alike. Nothing here trusts a cache.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use klamm_crds::KafkaCluster;
use kube::{Resource, ResourceExt, api::ListParams, core::DeserializeGuard};

use crate::{
    cluster_ref::{self, ClusterKey, Referent, admits},
    context::{Context, now},
    error::{Result, WhileTrying},
    pause::paused,
    report::{Notice, Problem, sentences},
    rivalry::{Claimant, competes, conflict, name_for},
};

/// Each try takes several reads from Kubernetes. A change of the cluster brings one sooner.
pub const BLOCKED_RETRY: Duration = Duration::from_secs(15);
/// How long the deletion of a namespace waits for one in Kafka: enough for a broker's restart.
const PATIENCE_SECONDS: i64 = 30;

#[derive(Debug, PartialEq, Eq)]
pub enum Deletion<T> {
    /// Remove the finalizer, and leave Kafka alone.
    LetGo,
    /// The same, against the resource's policy and for this reason.
    Keep(&'static str),
    /// The same, because this other resource still wants the topic or the group.
    HandOver(String),
    /// Remove the finalizer only once this is gone.
    Delete(T),
}

impl<T> Deletion<T> {
    /// `target` is what the resource's policy would have deleted.
    pub fn of<K: Claimant>(
        object: &K,
        target: Option<T>,
        referent: &Referent,
        others: &[K],
    ) -> Self {
        let Some(target) = target else { return Self::LetGo };
        let cluster = match referent {
            _ if paused(object).is_some() => return Self::Keep("this resource is paused"),
            Referent::Gone(_) | Referent::Forbidden(_) => {
                return Self::Keep("its cluster is gone, or does not allow this namespace");
            }
            // Which has to wait, as for a cluster that is down.
            Referent::Unreadable(_) => return Self::Delete(target),
            Referent::Found(cluster) => cluster,
        };
        let is_admitted = |other: &K| admits(cluster, &other.namespace().unwrap_or_default());
        let rivals = || others.iter().filter(|it| competes(object, it) && is_admitted(it));
        // This is how a resource is renamed: the new one is made, and then the old one is pruned.
        match rivals().find(|rival| rival.meta().deletion_timestamp.is_none()) {
            Some(heir) => Self::HandOver(name_for(object, heir)),
            None if conflict(object, rivals()).is_some() => Self::LetGo,
            None => Self::Delete(target),
        }
    }

    /// What to say if the data stays although the policy is to delete it.
    pub fn excuse<K: Claimant>(&self, object: &K) -> Option<Notice> {
        let kept = format!("Kept {} {}", K::SUBJECT, object.kafka_name());
        match self {
            Self::LetGo | Self::Delete(_) => None,
            Self::Keep(why) => Some(Notice::warning(K::KEPT, format!("{kept}, since {why}."))),
            Self::HandOver(heir) => Some(Notice::normal(
                "HandedOver",
                format!("{kept}, since {} resource {heir} names it too.", K::kind(&())),
            )),
        }
    }
}

pub async fn read_cluster(context: &Context, object: &impl Claimant) -> Referent {
    let key = ClusterKey::named_by(object);
    if !context.options.watches(&key.namespace) {
        return Referent::unwatched(&key);
    }
    let api = context.api_in::<DeserializeGuard<KafkaCluster>>(Some(&key.namespace));
    match api.get_opt(&key.name).await.trying_to("read the KafkaCluster") {
        Ok(cluster) => Referent::new(object, cluster.as_ref()),
        Err(error) => Referent::Unreadable(Problem::fault("ReconcileFailed", error.to_string())),
    }
}

/// The cluster, if it can be asked to delete something.
pub fn available(referent: &Referent) -> Result<&KafkaCluster, Problem> {
    match referent {
        Referent::Found(cluster) => cluster_ref::unavailability(cluster).map_or(Ok(cluster), Err),
        Referent::Gone(it) | Referent::Forbidden(it) | Referent::Unreadable(it) => Err(it.clone()),
    }
}

/// The resources that any of `queries` finds where the cluster could admit them.
pub async fn read_rivals<K: Claimant>(
    context: &Context,
    cluster: &KafkaCluster,
    queries: &[ListParams],
) -> Result<Vec<K>> {
    let mut scopes = context.options.scopes();
    scopes.retain(|scope| scope.is_none_or(|namespace| admits(cluster, namespace)));
    let mut found = Vec::new();
    for scope in scopes {
        for query in queries {
            let listed = context.api_in::<DeserializeGuard<K>>(scope).list(query).await;
            let listed = listed.trying_to(format!("list {}s", K::kind(&())))?;
            found.extend(listed.into_iter().filter_map(|it| it.0.ok()));
        }
    }
    Ok(found)
}

/// A deletion that is blocked holds its resource back, but not a whole namespace.
pub async fn gives_way<K: Claimant>(
    context: &Context,
    object: &K,
    referent: &Referent,
    cause: &str,
) -> Result<bool> {
    if !(has_waited_enough(object, now()) && context.is_namespace_leaving(object).await?) {
        return Ok(false);
    }
    let (name, namespace) = (object.kafka_name(), object.namespace().unwrap_or_default());
    let kept = format!("Kept {} {name}, so that namespace {namespace} can be deleted", K::SUBJECT);
    let notice = Notice::warning(K::KEPT, sentences([&*kept, cause]));
    // A namespace that is being deleted takes no new event.
    match referent {
        Referent::Found(cluster) => context.publish(&**cluster, &notice).await,
        _ => context.publish(object, &notice).await,
    }
    Ok(true)
}

pub fn has_waited_enough(object: &impl Resource, now: Timestamp) -> bool {
    let since = object.meta().deletion_timestamp.as_ref();
    since.is_some_and(|since| now.as_second() - since.0.as_second() >= PATIENCE_SECONDS)
}

pub fn blocked<K: Claimant>(cause: &str) -> Problem {
    let message = format!(
        "The {} cannot be deleted yet: {cause}. To keep it and let this resource go, set \
         deletionPolicy to Retain",
        K::SUBJECT
    );
    Problem::fault("DeletionBlocked", message)
}
