//! The `KafkaCluster` controller.

mod act;
mod certificates;
mod child;
mod chore;
mod cleanup;
mod dynamic;
mod false_start;
mod growth;
mod identity;
mod listeners;
mod maintenance;
mod names;
mod observe;
mod observed;
mod plan;
pub mod pods;
pub mod properties;
mod recall;
mod scaling;
mod scheduling;
mod sentry;
mod settings;
mod shared;
mod stateful_set;
mod status;
mod step;
mod stored;
#[cfg(test)]
mod tests;
mod unsupported;

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service},
    networking::v1::NetworkPolicy,
    policy::v1::PodDisruptionBudget,
};
use klamm_crds::{
    CLUSTER_LABEL, KafkaCluster,
    condition::{self, EVICTION_ALLOWED, READY, REBALANCING},
};
use kube::{
    ResourceExt,
    core::{DeserializeGuard, PartialObjectMeta},
    runtime::{Controller, WatchStreamExt, controller::Action, reflector::ObjectRef, watcher},
};

pub use self::{
    act::delete,
    certificates::Authorities,
    child::Kind,
    names::{MANAGED_BY_LABEL, Names, fingerprint},
};
use self::{
    cleanup::FINALIZER,
    scaling::Reply,
    step::{Outcome, Step},
};
use crate::{
    context::{Context, OPERATOR, now},
    error::{Result, WhileTrying},
    pause::paused,
    report::Problem,
    runner::{self, RETRY, Reconciler, Watched},
};

const CLEANUP_RETRY: Duration = Duration::from_secs(1);
/// No watch tells of what the brokers do with a request.
const FOLLOW_UP: Duration = Duration::from_millis(500);
/// Nor of a Secret, or of what kubelet delivers.
const RENEWAL_FOLLOW_UP: Duration = Duration::from_secs(2);

type ClusterController = Controller<DeserializeGuard<KafkaCluster>>;

pub fn controller(
    context: Arc<Context>,
    namespace: Option<&str>,
) -> impl Future<Output = ()> + use<> {
    let (clusters, changes) = runner::cached::<KafkaCluster>(&context, namespace);
    let kinds = [
        woken_by::<ConfigMap>,
        woken_by::<NetworkPolicy>,
        woken_by::<PersistentVolumeClaim>,
        woken_by::<Pod>,
        woken_by::<PodDisruptionBudget>,
        woken_by::<Service>,
        woken_by::<StatefulSet>,
    ];
    let alarms = sentry::alarms(context.clone(), clusters.clone());
    let controller = Controller::for_stream(changes, clusters).reconcile_on(alarms);
    let controller = kinds.iter().fold(controller, |it, add| add(it, &context, namespace));
    runner::run(controller, Clusters { context })
}

/// Watches only the metadata, and only of the objects that bear the operator's labels.
fn woken_by<K: Watched>(
    controller: ClusterController,
    context: &Context,
    namespace: Option<&str>,
) -> ClusterController {
    let ours = watcher::Config::default().labels(&format!("{MANAGED_BY_LABEL}={OPERATOR}"));
    let changes = runner::changes::<PartialObjectMeta<K>>(context, namespace, ours);
    controller.watches_stream(changes.touched_objects(), |object| {
        Some(ObjectRef::new(object.labels().get(CLUSTER_LABEL)?).within(&object.namespace()?))
    })
}

struct Clusters {
    context: Arc<Context>,
}

impl Reconciler for Clusters {
    type Object = KafkaCluster;

    fn context(&self) -> &Context {
        &self.context
    }

    async fn reconcile(&self, cached: &KafkaCluster) -> Result<Action> {
        let live = self.context.api::<KafkaCluster>(cached).get_opt(&cached.name_any()).await;
        let Some(cluster) = live.trying_to("read the KafkaCluster")? else {
            return Ok(Action::await_change());
        };
        if cluster.metadata.deletion_timestamp.is_some() {
            return self.finalize(&cluster).await;
        }
        let deletes = cluster.spec.storage.delete_claims;
        if paused(&cluster).is_none()
            && self.context.set_finalizer(&cluster, FINALIZER, deletes).await?
        {
            return Ok(Action::requeue(RETRY));
        }
        self.converge(&cluster).await
    }
}

impl Clusters {
    async fn converge(&self, cluster: &KafkaCluster) -> Result<Action> {
        let context = &*self.context;
        let observed = observe::observe(context, cluster).await?;
        let mut plan = plan::plan(cluster, &observed, &context.options, now());
        let (steps, mut outcome) = (std::mem::take(&mut plan.steps), Outcome::default());
        let renews = steps.iter().any(|step| matches!(step, Step::Store(_) | Step::Verify(_)));
        let acted = match act::act(context, cluster, &observed, steps, &mut outcome).await {
            Err(error) if error.is_stale_view() => return Err(error),
            acted => acted,
        };
        if let Err(error) = &acted {
            plan.problems.insert(0, Problem::fault("ReconcileFailed", error.to_string()));
        }

        let (status, notices) = status::status(cluster, &observed, &plan, &outcome, now());
        if cluster.status.as_ref() != Some(&status) {
            context.write_status(cluster, &status).await?;
        }
        for notice in &notices {
            context.publish(cluster, notice).await;
        }
        let holds = |type_| condition::is_true(&status.conditions, type_);
        let is_at_rest = holds(EVICTION_ALLOWED) && !holds(REBALANCING);
        let next = match outcome.reply {
            _ if paused(cluster).is_some() => Duration::MAX,
            // A plan is costly for the controller, and nothing happens until someone acts on it.
            Reply::Planned(_) if is_at_rest => Duration::MAX,
            Reply::Granted if plan.awaits_the_brokers && outcome.troubles.is_empty() => FOLLOW_UP,
            _ if holds(READY) && is_at_rest => Duration::MAX,
            _ => RETRY,
        };
        let next = if renews { next.min(RENEWAL_FOLLOW_UP) } else { next };
        acted.map(|()| Action::requeue(next.min(context.options.resync())))
    }

    async fn finalize(&self, cluster: &KafkaCluster) -> Result<Action> {
        let deletes = cluster.spec.storage.delete_claims
            && paused(cluster).is_none()
            && cluster.finalizers().iter().any(|name| name == FINALIZER);
        if deletes && !cleanup::delete_data(&self.context, cluster).await? {
            return Ok(Action::requeue(CLEANUP_RETRY));
        }
        self.context.set_finalizer(cluster, FINALIZER, false).await?;
        Ok(Action::await_change())
    }
}
