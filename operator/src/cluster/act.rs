//! Carries out a plan.

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod},
};
use klamm_crds::KafkaCluster;
use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PostParams, Preconditions},
};
use tracing::debug;

use super::{
    identity::{IDENTITY_KEY, Identity},
    names::Names,
    observe::child_api,
    observed::Observed,
    plan::Step,
    pods,
    scaling::Reply,
    stored,
};
use crate::{
    context::{Context, OPERATOR, forced_apply},
    error::{Result, WhileTrying},
    report::Notice,
    runner::Watched,
};

/// A request that the brokers refuse ends the steps, as a failure does.
pub async fn act(
    context: &Context,
    cluster: &KafkaCluster,
    observed: &Observed,
    steps: &[Step],
) -> Result<Reply> {
    let (mut stored, mut reply) = (observed.record.clone(), Reply::default());
    for step in steps {
        match step {
            Step::Record(identity) => {
                stored = Some(record(context, cluster, stored, identity).await?);
            }
            Step::Apply(child) => {
                debug!(kind = ?child.kind, name = child.name, "applying");
                child_api(context, cluster, child.kind)
                    .patch(&child.name, &forced_apply(), &Patch::Apply(&child.manifest))
                    .await
                    .trying_to(format!("apply {:?} {}", child.kind, child.name))?;
            }
            Step::ReplacePod { name, uid } => replace_pod(context, cluster, name, uid).await?,
            Step::DeleteSet(set) => delete_unchanged::<StatefulSet>(context, cluster, set).await?,
            Step::DeleteUnboundClaim(claim) => {
                delete_unchanged::<PersistentVolumeClaim>(context, cluster, claim).await?;
            }
            Step::Announce(notice) => context.publish(cluster, notice).await,
            Step::Ask(request) => {
                debug!(?request, "asking the brokers");
                reply = match context.admin(cluster) {
                    Ok(admin) => request.send(&admin).await,
                    Err(problem) => Reply::Refused(problem),
                };
                if matches!(reply, Reply::Refused(_)) {
                    break;
                }
            }
        }
    }
    Ok(reply)
}

/// The record has no owner, so it outlives the resource. Unlike an apply, these writes fail if it
/// is not as it was read.
async fn record(
    context: &Context,
    cluster: &KafkaCluster,
    stored: Option<ConfigMap>,
    identity: &Identity,
) -> Result<ConfigMap> {
    let names = Names::of(cluster);
    let mut record = stored.clone().unwrap_or_default();
    record.meta_mut().name = Some(names.identity());
    record
        .labels_mut()
        .extend(names.identity_labels().into_iter().map(|(key, it)| (key.into(), it)));
    record.data.get_or_insert_default().insert(IDENTITY_KEY.into(), stored::encode(identity)?);

    let api = context.api::<ConfigMap>(cluster);
    let params = PostParams { field_manager: Some(OPERATOR.into()), ..Default::default() };
    let written = match stored {
        Some(_) => api.replace(&names.identity(), &params, &record).await,
        None => api.create(&params, &record).await,
    };
    written.trying_to(format!("write ConfigMap {}", names.identity()))
}

async fn replace_pod(
    context: &Context,
    cluster: &KafkaCluster,
    name: &str,
    uid: &str,
) -> Result<()> {
    let pod =
        context.api::<Pod>(cluster).get_opt(name).await.trying_to(format!("read pod {name}"))?;
    let Some(pod) = pod.filter(|pod| pod.uid().as_deref() == Some(uid) && pods::is_down(pod))
    else {
        return Ok(());
    };
    delete(context, &pod).await?;
    let message = format!("Replaced {name}, which was down on an earlier revision.");
    context.publish(cluster, &Notice::normal("PodReplaced", message)).await;
    Ok(())
}

/// Deletes this very object and no successor. In the foreground, some networks would cut a pod off
/// before it has stopped.
pub async fn delete<K: Watched>(context: &Context, object: &K) -> Result<()> {
    let only_this = Preconditions { uid: object.uid(), resource_version: None };
    let params = DeleteParams::background().preconditions(only_this);
    let name = object.name_any();
    let deleted = context.api::<K>(object).delete_opt(&name, &params).await;
    deleted.map(drop).trying_to(format!("delete {} {name}", K::kind(&())))
}

/// Fails with a conflict if the object is no longer as it was `seen`.
async fn delete_unchanged<K: Watched>(
    context: &Context,
    cluster: &KafkaCluster,
    seen: &ObjectMeta,
) -> Result<()> {
    let unchanged =
        Preconditions { uid: seen.uid.clone(), resource_version: seen.resource_version.clone() };
    let params = DeleteParams::background().preconditions(unchanged);
    let name = seen.name.as_deref().unwrap_or_default();
    let deleted = context.api::<K>(cluster).delete_opt(name, &params).await;
    deleted.map(drop).trying_to(format!("delete {} {name}", K::kind(&())))
}
