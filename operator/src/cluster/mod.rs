//! The `KafkaCluster` controller.

mod act;
mod child;
mod cleanup;
mod false_start;
mod identity;
mod names;
mod observe;
mod observed;
mod plan;
mod pods;
mod properties;
mod recall;
mod scaling;
mod settings;
mod shared;
mod stateful_set;
mod status;
mod stored;
#[cfg(test)]
mod tests;
mod unsupported;

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Service},
    policy::v1::PodDisruptionBudget,
};
use klamm_crds::{
    CLUSTER_LABEL, KafkaCluster,
    condition::{self, READY, REBALANCING},
};
use kube::{
    ResourceExt,
    core::{DeserializeGuard, PartialObjectMeta},
    runtime::{Controller, WatchStreamExt, controller::Action, reflector::ObjectRef, watcher},
};

pub use self::names::Names;
use self::{cleanup::FINALIZER, names::MANAGED_BY_LABEL, scaling::Reply};
use crate::{
    context::{Context, OPERATOR, now},
    error::{Result, WhileTrying},
    report::Problem,
    runner::{self, RETRY, Reconciler, Watched},
};

const CLEANUP_RETRY: Duration = Duration::from_secs(1);
/// No watch tells of what the brokers do with a request.
const FOLLOW_UP: Duration = Duration::from_secs(1);

type ClusterController = Controller<DeserializeGuard<KafkaCluster>>;

pub fn controller(
    context: Arc<Context>,
    namespace: Option<&str>,
) -> impl Future<Output = ()> + use<> {
    let (clusters, changes) = runner::cached::<KafkaCluster>(&context, namespace);
    let kinds = [
        woken_by::<ConfigMap>,
        woken_by::<PersistentVolumeClaim>,
        woken_by::<Pod>,
        woken_by::<PodDisruptionBudget>,
        woken_by::<Service>,
        woken_by::<StatefulSet>,
    ];
    let controller = Controller::for_stream(changes, clusters);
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
        if self.context.set_finalizer(&cluster, FINALIZER, deletes).await? {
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
        let acted = match act::act(context, cluster, &observed, &plan.steps).await {
            Err(error) if error.is_stale_view() => return Err(error),
            acted => acted,
        };
        let (reply, acted) = match acted {
            Ok(reply) => (reply, Ok(())),
            Err(error) => {
                plan.problems.insert(0, Problem::fault("ReconcileFailed", error.to_string()));
                (Reply::default(), Err(error))
            }
        };

        let (status, notices) = status::status(cluster, &observed, &plan, &reply, now());
        if cluster.status.as_ref() != Some(&status) {
            context.write_status(cluster, &status).await?;
        }
        for notice in &notices {
            context.publish(cluster, notice).await;
        }
        let holds = |type_| condition::is_true(&status.conditions, type_);
        let next = match reply {
            // A plan is costly for the controller, and nothing happens until someone acts on it.
            Reply::Planned(_) if !holds(REBALANCING) => Duration::MAX,
            Reply::Granted if plan.awaits_the_brokers => FOLLOW_UP,
            _ if holds(READY) && !holds(REBALANCING) => Duration::MAX,
            _ => RETRY,
        };
        acted.map(|()| Action::requeue(next.min(context.options.resync())))
    }

    async fn finalize(&self, cluster: &KafkaCluster) -> Result<Action> {
        let deletes = cluster.spec.storage.delete_claims
            && cluster.finalizers().iter().any(|name| name == FINALIZER);
        if deletes && !cleanup::delete_data(&self.context, cluster).await? {
            return Ok(Action::requeue(CLEANUP_RETRY));
        }
        self.context.set_finalizer(cluster, FINALIZER, false).await?;
        Ok(Action::await_change())
    }
}
