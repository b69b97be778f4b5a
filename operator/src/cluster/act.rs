//! Carries out a plan.

use std::collections::VecDeque;

use futures::{StreamExt, stream};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod},
};
use k8s_openapi::jiff::Timestamp;
use klamm_crds::{KafkaCluster, Quantity, RESTART_ANNOTATION};
use kube::{
    Resource, ResourceExt,
    api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::json;
use tracing::debug;

use super::{
    certificates::Verification,
    child::{Child, Kind},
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
    context::{Context, OPERATOR, forced_apply, now},
    error::{Result, WhileTrying},
    report::{Notice, Problem},
    runner::Watched,
    secrets::Sealed,
};

/// On a broker's pod. Any change of a pod makes kubelet bring its volumes up to date.
const REFRESH_ANNOTATION: &str = "klamm.dev/refresh";
/// How often that is repeated while a broker lacks its files.
const HASTEN_EVERY_SECONDS: i64 = 10;
const CONCURRENCY: usize = 16;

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
            Step::Offer(child) => {
                let refusal = apply(context, cluster, child).await.err();
                outcome
                    .troubles
                    .extend(refusal.map(|it| Problem::fault("ServiceRefused", it.to_string())));
            }
            Step::Withdraw(kind, child) => withdraw(context, cluster, *kind, child).await?,
            Step::Store(secret) => store(context, cluster, secret).await?,
            Step::Verify(verification) => match verify(verification).await {
                Ok(()) => steps = verification.then.iter().cloned().chain(steps).collect(),
                Err(failure) => {
                    outcome.unverified.insert(verification.side, failure);
                    hasten(
                        context,
                        observed,
                        &(now().as_second() / HASTEN_EVERY_SECONDS).to_string(),
                    )
                    .await;
                }
            },
            Step::Hasten => hasten(context, observed, &Timestamp::now().to_string()).await,
            Step::MarkForRestart(pod) => {
                annotate(context, pod, RESTART_ANNOTATION, "address").await
            }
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
                outcome.reply = match context.admin(cluster).await {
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

async fn withdraw(
    context: &Context,
    cluster: &KafkaCluster,
    kind: Kind,
    seen: &ObjectMeta,
) -> Result<()> {
    let this_one = Preconditions { uid: seen.uid.clone(), resource_version: None };
    let (name, params) = (seen.name.as_deref().unwrap_or_default(), DeleteParams::background());
    let deleted =
        child_api(context, cluster, kind).delete_opt(name, &params.preconditions(this_one)).await;
    deleted.map(drop).trying_to(format!("delete {kind:?} {name}"))
}

async fn store(context: &Context, cluster: &KafkaCluster, secret: &Sealed) -> Result<()> {
    let names = Names::of(cluster);
    secret.write(context, &names.namespace).await?;
    if secret.name() == names.certificates() {
        context.use_certificates(cluster, &secret.data);
    }
    Ok(())
}

async fn verify(verification: &Verification) -> Result<(), String> {
    for probe in &verification.probes {
        probe.run().await?;
    }
    Ok(())
}

async fn hasten(context: &Context, observed: &Observed, value: &str) {
    let is_due =
        |pod: &&Pod| pod.annotations().get(REFRESH_ANNOTATION).is_none_or(|it| it != value);
    let pods: Vec<_> =
        observed.pods.values().filter(is_due).map(|pod| pod.metadata.clone()).collect();
    let touch =
        |pod: ObjectMeta| async move { annotate(context, &pod, REFRESH_ANNOTATION, value).await };
    stream::iter(pods).for_each_concurrent(CONCURRENCY, touch).await;
}

/// This very pod, and no successor. If that fails, kubelet or the next pass makes up for it.
async fn annotate(context: &Context, seen: &ObjectMeta, key: &str, value: &str) {
    let patch = Patch::Merge(json!({"metadata": {"uid": seen.uid, "annotations": {key: value}}}));
    let params = PatchParams { field_manager: Some(OPERATOR.into()), ..Default::default() };
    let (api, name) = (context.api_in::<Pod>(seen.namespace.as_deref()), seen.name.as_deref());
    if let Err(error) = api.patch_metadata(name.unwrap_or_default(), &params, &patch).await {
        debug!(name, key, %error, "cannot annotate a pod");
    }
}

/// The steps of the first attempt whose permit is granted.
async fn attempt(
    context: &Context,
    cluster: &KafkaCluster,
    attempts: &[Attempt],
    outcome: &mut Outcome,
) -> Result<Vec<Step>, Problem> {
    let admin = context.admin(cluster).await?;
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
    chore.send(&context.admin(cluster).await?).await.map_err(|error| Problem::from_kafka(&error))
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
