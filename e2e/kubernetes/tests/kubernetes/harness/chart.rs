//! The Helm release that the scenarios share.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client};
use serde_json::json;

use super::{
    command::{helm, kubectl},
    eventually, image,
};

/// The same release as the demo's, since two operators cannot share a cluster.
const RELEASE: &str = "klamm";
pub const NAMESPACE: &str = "klamm-system";
/// The name of the operator's Deployment, and of its Lease.
pub const OPERATOR: &str = "klamm-operator";
const SELECTOR: &str = "app.kubernetes.io/instance=klamm";

/// Installs or upgrades the chart with `NAME=VALUE` settings, and waits for the operator.
pub async fn install(values: &[&str]) -> Result<()> {
    let mut command = helm(&["upgrade", "--install", RELEASE, "charts/klamm", "--wait"]).args(&[
        "--namespace",
        NAMESPACE,
        "--create-namespace",
    ]);
    for (value, name) in [("image", "operator"), ("brokerImage", "broker")] {
        let (repository, tag) = image(name);
        // Unlike --set-string, this gives way to --set.
        let setting =
            format!("{value}.repository={},{value}.tag={}", json!(repository), json!(tag));
        command = command.args(&["--set-json", &setting]);
    }
    let command = values.iter().fold(command, |command, value| command.args(&["--set", value]));
    command.run().await.map(drop)
}

/// Uninstalls the chart if it is there, and waits until no operator runs.
pub async fn uninstall() -> Result<()> {
    let options = ["--namespace", NAMESPACE, "--ignore-not-found", "--wait"];
    helm(&["uninstall", RELEASE]).args(&options).run().await?;
    until_no_operator_runs().await
}

pub async fn until_no_operator_runs() -> Result<()> {
    eventually("no operator runs", async || {
        let pods = operator_pods().await?;
        ensure!(pods.is_empty(), "{pods:?}");
        Ok(())
    })
    .await
}

pub async fn apply_crds() -> Result<()> {
    kubectl(&["apply", "-f", "crds/"]).run().await?;
    // Unlike `apply`, `wait` looks into subdirectories unless it is told not to.
    let established = ["wait", "--for=condition=Established", "--recursive=false", "-f", "crds/"];
    kubectl(&established).run().await.map(drop)
}

/// The names of the operator's pods.
pub async fn operator_pods() -> Result<Vec<String>> {
    let names = kubectl(&["get", "pods", "--namespace", NAMESPACE, "--selector", SELECTOR])
        .args(&["-o", "jsonpath={.items[*].metadata.name}"]);
    Ok(names.run().await?.split_whitespace().map(str::to_owned).collect())
}

/// The pod of the only operator.
pub async fn operator_pod(client: &Client) -> Result<Pod> {
    let name = operator_pods().await?.pop().context("no operator runs")?;
    Ok(Api::namespaced(client.clone(), NAMESPACE).get(&name).await?)
}
