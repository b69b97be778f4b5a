//! Crashes a pod's process.
//!
//! Deleting a pod, even with no grace period, sends SIGTERM first, on which a broker hands over
//! in good order. And a container's first process ignores a SIGKILL from inside the container.
//! So the signal comes from a pod that sees the node's processes and runs as the same user.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};
use kube::{Api, ResourceExt};

use super::{Namespace, eventually, manifest};

const POD: &str = "killer";
const KILLED_BY_SIGKILL: i32 = 128 + 9;

static KILLERS: AtomicU32 = AtomicU32::new(0);

/// Kills the processes whose cgroup is named after the container id `$0`.
const SCRIPT: &str = r#"kill -KILL $(grep -ls "$0" /proc/[0-9]*/cgroup | cut -d/ -f3)"#;

/// Stands by on a pod's node, so that the kill comes at the moment that a scenario chooses.
pub struct Killer {
    neighbours: Api<Pod>,
    /// `restricted` forbids `hostPID`, so the killer lives next door.
    own_namespace: Namespace,
    victim: String,
    /// Of the victim, before the kill.
    restarts: i32,
}

impl Killer {
    pub async fn stand_by(namespace: &Namespace, victim: &Pod) -> Result<Self> {
        let node = victim.spec.as_ref().and_then(|spec| spec.node_name.as_deref());
        let mut pod = manifest::idle_pod(POD);
        pod["spec"]["hostPID"] = true.into();
        pod["spec"]["nodeName"] = node.context("the pod has no node")?.into();
        let suffix = format!("killer-{}", KILLERS.fetch_add(1, Ordering::Relaxed));
        let own_namespace = namespace.sibling(&suffix, "privileged").await?;
        own_namespace.apply(pod).await?;
        own_namespace.pod_ready(POD).await?;
        let home = victim.namespace().context("the pod has no namespace")?;
        let neighbours = Api::namespaced(namespace.client.clone(), &home);
        let restarts = container(&neighbours, &victim.name_any()).await?.restart_count;
        Ok(Self { neighbours, restarts, own_namespace, victim: victim.name_any() })
    }

    pub async fn kill(&self) -> Result<()> {
        let url = container(&self.neighbours, &self.victim)
            .await?
            .container_id
            .context("no container id")?;
        let id = url.rsplit('/').next().filter(|id| id.len() == 64);
        let id = id.with_context(|| format!("{url} is not a container id"))?;
        self.own_namespace.kubectl(&["exec", POD, "--", "sh", "-c", SCRIPT, id]).run().await?;
        Ok(())
    }

    /// Waits for the kubelet to confirm how the process ended, and to start it again.
    pub async fn confirm(&self) -> Result<()> {
        let ended = eventually("the kubelet has seen the process end", async || {
            let now = container(&self.neighbours, &self.victim).await?;
            let last = now.last_state.filter(|_| now.restart_count > self.restarts);
            last.and_then(|state| state.terminated).context("it has not been restarted")
        })
        .await?;
        ensure!(ended.exit_code == KILLED_BY_SIGKILL, "it did not die of SIGKILL: {ended:?}");
        Ok(())
    }
}

async fn container(pods: &Api<Pod>, pod: &str) -> Result<ContainerStatus> {
    let containers = pods.get(pod).await?.status.and_then(|status| status.container_statuses);
    containers.into_iter().flatten().next().context("the pod has no container")
}
