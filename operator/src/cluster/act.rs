//! Carries out a plan.

use std::collections::VecDeque;

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod},
};
use klamm_crds::{KafkaCluster, Quantity};
use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::json;
use tracing::debug;

use super::{
    child::Child,
    chore::Chore,
    identity::{IDENTITY_KEY, Identity},
    maintenance::Attempt,
    names::Names,
    observe::child_api,
    observed::Observed,
    pods,
    scaling::Reply,
    step::{Outcome, Step},
    stored,
};
use crate::{
    context::{Context, OPERATOR, forced_apply},
    error::{Result, WhileTrying},
    report::{Notice, Problem},
    runner::Watched,
};

/// `outcome` tells of the steps that were taken, even if a later one failed.
pub async fn act(
    context: &Context,
    cluster: &KafkaCluster,
    observed: &Observed,
    steps: Vec<Step>,
    outcome: &mut Outcome,
) -> Result<()> {
    let (mut stored, mut steps) = (observed.record.clone(), VecDeque::from(steps));
    let background = DeleteParams::background;
    while let Some(step) = steps.pop_front() {
        match &step {
            Step::Record(identity) => {
                stored = Some(record(context, cluster, stored, identity).await?);
            }
            Step::Apply(child) => apply(context, cluster, child).await?,
            Step::Attempt(attempts) => match attempt(context, cluster, attempts, outcome).await {
                Ok(then) => steps = then.into_iter().chain(steps).collect(),
                Err(problem) => outcome.troubles.push(problem),
            },
            Step::DeletePod(pod) => delete_seen::<Pod>(context, cluster, pod, background()).await?,
            Step::ReplacePod(pod) => replace_pod(context, cluster, pod).await?,
            Step::ForcePod(pod) => {
                delete_seen::<Pod>(context, cluster, pod, background().grace_period(0)).await?;
            }
            Step::DeleteSet(set) => delete_unchanged::<StatefulSet>(context, cluster, set).await?,
            Step::OrphanSet(set) => {
                delete_seen::<StatefulSet>(context, cluster, set, DeleteParams::orphan()).await?;
            }
            Step::DeleteClaim(claim) => {
                delete_unchanged::<PersistentVolumeClaim>(context, cluster, claim).await?;
            }
            Step::GrowClaim { name, size } => {
                if let Err(refusal) = grow_claim(context, cluster, name, size).await {
                    outcome.growth_refusal.get_or_insert(refusal.to_string());
                }
            }
            Step::Tend(chore) => outcome.troubles.extend(tend(context, cluster, chore).await.err()),
            Step::Announce(notice) => context.publish(cluster, notice).await,
            Step::Ask(request) => {
                debug!(?request, "asking the brokers");
                outcome.reply = match context.admin(cluster) {
                    Ok(admin) => request.send(&admin).await,
                    Err(problem) => Reply::Refused(problem),
                };
                if matches!(outcome.reply, Reply::Refused(_)) {
                    break;
                }
            }
        }
    }
    Ok(())
}

async fn apply(context: &Context, cluster: &KafkaCluster, child: &Child) -> Result<()> {
    debug!(kind = ?child.kind, name = child.name, "applying");
    let api = child_api(context, cluster, child.kind);
    let applied = api.patch(&child.name, &forced_apply(), &Patch::Apply(&child.manifest)).await;
    applied.map(drop).trying_to(format!("apply {:?} {}", child.kind, child.name))
}

/// The steps of the first attempt whose permit is granted.
async fn attempt(
    context: &Context,
    cluster: &KafkaCluster,
    attempts: &[Attempt],
    outcome: &mut Outcome,
) -> Result<Vec<Step>, Problem> {
    let admin = context.admin(cluster)?;
    for attempt in attempts {
        let answer = admin.alter_permits(&attempt.permit).await;
        let answer = answer.map_err(|error| Problem::from_kafka(&error))?;
        debug!(permit = ?attempt.permit, obstacle = answer.obstacle, "asked for a permit");
        if let Some(then) = outcome.answered(attempt, answer) {
            return Ok(then);
        }
    }
    Ok(Vec::new())
}

async fn tend(context: &Context, cluster: &KafkaCluster, chore: &Chore) -> Result<(), Problem> {
    debug!(?chore, "asking the brokers");
    chore.send(&context.admin(cluster)?).await.map_err(|error| Problem::from_kafka(&error))
}

async fn grow_claim(
    context: &Context,
    cluster: &KafkaCluster,
    name: &str,
    size: &Quantity,
) -> Result<()> {
    let patch = Patch::Merge(json!({"spec": {"resources": {"requests": {"storage": size}}}}));
    let params = PatchParams { field_manager: Some(OPERATOR.into()), ..Default::default() };
    let patched = context.api::<PersistentVolumeClaim>(cluster).patch(name, &params, &patch).await;
    patched.map(drop).trying_to(format!("grow {name}"))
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

async fn replace_pod(context: &Context, cluster: &KafkaCluster, seen: &ObjectMeta) -> Result<()> {
    let name = seen.name.as_deref().unwrap_or_default();
    let pod =
        context.api::<Pod>(cluster).get_opt(name).await.trying_to(format!("read pod {name}"))?;
    let Some(pod) = pod.filter(|pod| pod.metadata.uid == seen.uid && pods::is_down(pod)) else {
        return Ok(());
    };
    delete(context, &pod).await?;
    let message = format!("Replaced {name}, in which no broker was running.");
    context.publish(cluster, &Notice::normal("PodReplaced", message)).await;
    Ok(())
}

/// Deletes this very object and no successor. In the foreground, some networks would cut a pod off
/// before it has stopped.
pub async fn delete<K: Watched>(context: &Context, object: &K) -> Result<()> {
    delete_seen::<K>(context, object, object.meta(), DeleteParams::background()).await
}

/// Fails with a conflict if the object is no longer as it was `seen`.
async fn delete_unchanged<K: Watched>(
    context: &Context,
    cluster: &KafkaCluster,
    seen: &ObjectMeta,
) -> Result<()> {
    let unchanged = Preconditions { uid: None, resource_version: seen.resource_version.clone() };
    let params = DeleteParams::background().preconditions(unchanged);
    delete_seen::<K>(context, cluster, seen, params).await
}

async fn delete_seen<K: Watched>(
    context: &Context,
    neighbour: &impl ResourceExt,
    seen: &ObjectMeta,
    mut params: DeleteParams,
) -> Result<()> {
    params.preconditions.get_or_insert_default().uid.clone_from(&seen.uid);
    let name = seen.name.as_deref().unwrap_or_default();
    let deleted = context.api::<K>(neighbour).delete_opt(name, &params).await;
    deleted.map(drop).trying_to(format!("delete {} {name}", K::kind(&())))
}
