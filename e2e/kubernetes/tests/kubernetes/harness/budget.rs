//! The brokers' disruption budget, and evictions against it.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::{
    core::v1::Pod,
    policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
};
use kube::ResourceExt;
use serde_json::json;

use super::{Namespace, eventually, manifest::CLUSTER};

/// What Kubernetes says to an eviction that the budget forbids.
pub const REFUSAL: &str = "would violate the pod's disruption budget";

pub async fn until_open(namespace: &Namespace) -> Result<()> {
    until_it_allows(namespace, 1, |_| true).await
}

/// Waits until the operator has closed it, which is more than a pod that is not ready does.
pub async fn until_closed(namespace: &Namespace) -> Result<()> {
    until_it_allows(namespace, 0, |spec| json!(spec.max_unavailable) == 0).await
}

async fn until_it_allows(
    namespace: &Namespace,
    evictions: i32,
    check: fn(&PodDisruptionBudgetSpec) -> bool,
) -> Result<()> {
    eventually(&format!("the budget allows {evictions}"), async || {
        let name = format!("{CLUSTER}-brokers");
        let budget = namespace.api::<PodDisruptionBudget>().get(&name).await?;
        let (spec, status) = (budget.spec.context("no spec")?, budget.status.context("no status")?);
        let is_current = status.observed_generation == budget.metadata.generation;
        let is_so = check(&spec) && json!(status.disruptions_allowed) == evictions;
        ensure!(is_current && is_so, "{spec:?} has {status:?}");
        Ok(())
    })
    .await
}

/// Asks to evict this very pod, and tells whether the budget refused.
pub async fn refuses_to_evict(namespace: &Namespace, pod: &Pod) -> Result<bool> {
    let name = pod.name_any();
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name},
        "deleteOptions": {"preconditions": {"uid": pod.uid()}},
    });
    // The `kube` crate would repeat the request until it passes.
    let path = format!("/api/v1/namespaces/{}/pods/{name}/eviction", namespace.name);
    let evict = namespace.kubectl(&["create", "--raw", &path, "-f", "-"]);
    let Err(error) = evict.run_with_input(&eviction.to_string()).await else { return Ok(false) };
    let says = |words| error.to_string().contains(words);
    // The other two say that the pod has gone meanwhile.
    ensure!(says(REFUSAL) || says("(NotFound)") || says("(Conflict)"), error);
    Ok(says(REFUSAL))
}
