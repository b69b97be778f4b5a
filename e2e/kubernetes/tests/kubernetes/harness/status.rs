//! What the operator tells of the `KafkaCluster`, beyond `Ready`.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::events::v1::Event;
use klamm_crds::{KafkaCluster, KafkaClusterStatus, RollStatus, condition};
use kube::api::{ListParams, Patch, PatchParams};
use serde_json::json;

use super::{Namespace, eventually, manifest::CLUSTER};

pub async fn now(namespace: &Namespace) -> Result<KafkaClusterStatus> {
    namespace.api::<KafkaCluster>().get(CLUSTER).await?.status.context("no status")
}

/// Waits until an operator has made a whole pass: it mends a falsified status at the end of one.
pub async fn after_a_pass(namespace: &Namespace) -> Result<KafkaClusterStatus> {
    const FALSE_COUNT: i32 = 999;
    let patch = Patch::Merge(json!({"status": {"readyReplicas": FALSE_COUNT}}));
    namespace.api::<KafkaCluster>().patch_status(CLUSTER, &PatchParams::default(), &patch).await?;
    eventually("the operator has made a pass", async || {
        let status = now(namespace).await?;
        ensure!(status.ready_replicas != Some(FALSE_COUNT), "{status:?}");
        Ok(status)
    })
    .await
}

/// Waits until `status.roll` passes a check.
pub async fn roll(
    namespace: &Namespace,
    what: &str,
    check: impl Fn(&RollStatus) -> bool,
) -> Result<RollStatus> {
    eventually(what, async || {
        let roll = now(namespace).await?.roll.context("there is no roll")?;
        ensure!(check(&roll), "{roll:?}");
        Ok(roll)
    })
    .await
}

/// Waits until this pod is next, and partitions of this topic hold it up.
pub async fn held_up(namespace: &Namespace, pod: &str, topic: &str) -> Result<RollStatus> {
    roll(namespace, &format!("partitions of {topic} hold {pod} up"), |roll| {
        roll.pods == [pod] && roll.blocking_partitions.iter().any(|it| it.starts_with(topic))
    })
    .await
}

pub async fn until_feature_level(namespace: &Namespace, level: i32) -> Result<()> {
    eventually(&format!("the feature level is {level}"), async || {
        let found = now(namespace).await?.feature_level;
        ensure!(found == Some(level), "it is {found:?}");
        Ok(())
    })
    .await
}

/// Waits until a condition is true for the given reason, and returns its message.
pub async fn until_true(namespace: &Namespace, type_: &str, reason: &str) -> Result<String> {
    eventually(&format!("{type_} is true with the reason {reason}"), async || {
        let conditions = now(namespace).await?.conditions;
        let found = condition::find(&conditions, type_).context("there is no such condition")?;
        ensure!(found.status == "True" && found.reason == reason, "{found:?}");
        Ok(found.message.clone())
    })
    .await
}

/// The notes of the cluster's events of one type and reason.
pub async fn events(namespace: &Namespace, type_: &str, reason: &str) -> Result<Vec<String>> {
    let fields = format!("regarding.kind=KafkaCluster,type={type_},reason={reason}");
    let events = namespace.api::<Event>().list(&ListParams::default().fields(&fields)).await?;
    Ok(events.into_iter().filter_map(|event| event.note).collect())
}

/// Waits for such an event that has these words, and returns its note.
pub async fn event(
    namespace: &Namespace,
    type_: &str,
    reason: &str,
    words: &str,
) -> Result<String> {
    eventually(&format!("an event {reason} says {words:?}"), async || {
        let notes = events(namespace, type_, reason).await?;
        let note = notes.iter().find(|note| note.contains(words));
        note.cloned().with_context(|| format!("they say {notes:?}"))
    })
    .await
}
