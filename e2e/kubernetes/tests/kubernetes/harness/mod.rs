//! Runs a scenario in a namespace of its own, and explains it when it fails.

pub mod budget;
pub mod chart;
mod client;
pub mod command;
pub mod consumers;
mod diagnostics;
mod load;
pub mod manifest;
mod namespace;
mod node_faults;
pub mod placement;
mod restarts;
mod running;
pub mod security;
mod sigkill;
pub mod status;
mod wait;

use std::{
    env,
    panic::{AssertUnwindSafe, resume_unwind},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use kube::{Client, Config, config::KubeConfigOptions};
use tokio::{
    sync::{OnceCell, RwLock},
    time::timeout,
};

pub use self::{
    client::KafkaClient,
    load::{Load, WatchedLoad},
    namespace::{Namespace, Object},
    node_faults::{Fault, NodeFaults},
    restarts::Restarts,
    sigkill::Killer,
    wait::eventually,
};

const SCENARIO_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Scenarios share one installation of the chart. One that changes it runs alone.
static CHART_IN_USE: RwLock<()> = RwLock::const_new(());
static FIRST_INSTALLATION: OnceCell<Result<(), String>> = OnceCell::const_new();

/// Runs a scenario against the chart as it installs by default.
pub async fn scenario(name: &str, body: impl AsyncFnOnce(&Namespace) -> Result<()>) -> Result<()> {
    let _shared = CHART_IN_USE.read().await;
    let namespace = prepare(name).await?;
    run(&namespace, body, async || namespace.delete().await).await
}

/// Runs a scenario alone, and afterwards undoes what it has done to nodes.
pub async fn node_fault_scenario(
    name: &str,
    body: impl AsyncFnOnce(&Namespace, &NodeFaults) -> Result<()>,
) -> Result<()> {
    let _exclusive = CHART_IN_USE.write().await;
    let (namespace, faults) = (prepare(name).await?, NodeFaults::default());
    let body = async |namespace: &Namespace| body(namespace, &faults).await;
    let outcome = run(&namespace, body, async || {
        faults.heal().await?;
        namespace.delete().await
    });
    outcome.await
}

/// Runs a scenario alone, with the chart uninstalled at the start.
pub async fn chart_scenario(
    name: &str,
    body: impl AsyncFnOnce(&Namespace) -> Result<()>,
) -> Result<()> {
    let _exclusive = CHART_IN_USE.write().await;
    let namespace = prepare(name).await?;
    let body = async |namespace: &Namespace| {
        chart::uninstall().await?;
        body(namespace).await
    };
    run(&namespace, body, start_afresh).await
}

async fn prepare(name: &str) -> Result<Namespace> {
    ensure!(
        env::var_os("KUBECONFIG").is_some_and(|path| !path.is_empty()),
        "KUBECONFIG is not set, and these tests never fall back on your current context; \
         run `make e2e`"
    );
    let install = async || start_afresh().await.map_err(|error| format!("{error:#}"));
    let installed = FIRST_INSTALLATION.get_or_init(install).await;
    installed.clone().map_err(anyhow::Error::msg).context("installing the chart")?;

    let config = Config::from_kubeconfig(&KubeConfigOptions::default()).await?;
    Namespace::create(Client::try_from(config)?, name).await
}

/// Starts a new operator, so that it runs the newest image, and removes what scenarios have left.
async fn start_afresh() -> Result<()> {
    chart::uninstall().await?;
    chart::install(&[]).await?;
    // The chart leaves alone any CRDs that kubectl has made, and they may be out of date.
    chart::apply_crds().await?;
    namespace::delete_all().await
}

async fn run(
    namespace: &Namespace,
    body: impl AsyncFnOnce(&Namespace) -> Result<()>,
    clean_up: impl AsyncFnOnce() -> Result<()>,
) -> Result<()> {
    let body = async { timeout(SCENARIO_TIMEOUT, body(namespace)).await.context("the scenario")? };
    let outcome = AssertUnwindSafe(body).catch_unwind().await;
    let failed = !matches!(outcome, Ok(Ok(())));
    if failed {
        diagnostics::dump(namespace).await;
    }
    let keep = failed && env::var_os("KLAMM_E2E_KEEP").is_some();
    let cleaned = if keep { Ok(()) } else { clean_up().await };
    outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
    cleaned.context("cleaning up")
}

/// A file or directory of the project.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative)
}

/// The repository and the tag of an image that `e2e/images` builds.
fn image(name: &str) -> (String, String) {
    let repository = env::var("KLAMM_IMAGE_REPOSITORY").unwrap_or_else(|_| "localhost".into());
    let tag = env::var("KLAMM_IMAGE_TAG").unwrap_or_else(|_| "dev".into());
    (format!("{repository}/klamm-{name}"), tag)
}
