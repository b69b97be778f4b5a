//! Leader election, so that only one operator acts at a time.

use std::time::Duration;

use anyhow::{Context, anyhow};
use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, Client};
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder, LeaseManagerError};
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{self, Instant},
};
use tracing::{info, warn};

use crate::Options;

const LEASE_SECONDS: u64 = 20;
/// The holder renews when this much of the lease is left.
const GRACE_SECONDS: u64 = 15;
/// A leader that has seen no renewal for this long stops, before another may start.
const RENEWAL_DEADLINE: Duration = Duration::from_secs(15);
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Election {
    leases: Api<Lease>,
    lease_name: String,
    instance: String,
    leading: watch::Receiver<bool>,
    renewer: JoinHandle<Result<LeaseManager, LeaseManagerError>>,
}

impl Election {
    pub async fn join(client: Client, options: &Options) -> anyhow::Result<Self> {
        let namespace = options.lease_namespace.as_deref().unwrap_or(client.default_namespace());
        let manager = LeaseManagerBuilder::new(client.clone(), &options.lease_name)
            .with_namespace(namespace)
            .with_identity(&options.instance)
            .with_duration(LEASE_SECONDS)
            .with_grace(GRACE_SECONDS)
            .build()
            .await
            .with_context(|| format!("cannot use the Lease {namespace}/{}", options.lease_name))?;
        let (leading, renewer) = manager.watch().await;
        Ok(Self {
            leases: Api::namespaced(client.clone(), namespace),
            lease_name: options.lease_name.clone(),
            instance: options.instance.clone(),
            leading,
            renewer,
        })
    }

    /// Waits to be elected, then runs `work` for as long as that lasts. Returns why it ended.
    pub async fn while_leading(&mut self, work: impl Future<Output = ()>) -> anyhow::Error {
        info!(lease = self.lease_name, instance = self.instance, "waiting for the lease");
        if self.leading.wait_for(|leading| *leading).await.is_err() {
            return anyhow!("the leader election stopped");
        }
        info!("leading");
        tokio::select! {
            () = work => anyhow!("the controllers stopped"),
            reason = self.lost() => anyhow!("lost the Lease {}: {reason}", self.lease_name),
        }
    }

    /// Reads the Lease itself, because the manager stays silent when it cannot renew.
    async fn lost(&self) -> &'static str {
        let mut last_renewal = None;
        let mut deadline = Instant::now() + RENEWAL_DEADLINE;
        let mut checks = time::interval(CHECK_INTERVAL);
        checks.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
        loop {
            let check = async {
                checks.tick().await;
                self.leases.get(&self.lease_name).await
            };
            let lease = match time::timeout_at(deadline, check).await {
                Ok(Ok(lease)) => lease.spec.unwrap_or_default(),
                Ok(Err(error)) => {
                    warn!(%error, "cannot read the lease");
                    continue;
                }
                Err(_) => return "it was not renewed in time",
            };
            if lease.holder_identity.as_ref() != Some(&self.instance) {
                return "it no longer names this operator";
            }
            if lease.renew_time != last_renewal {
                last_renewal = lease.renew_time;
                deadline = Instant::now() + RENEWAL_DEADLINE;
            }
        }
    }

    /// Gives the lease up, so that the next operator need not wait for it to expire.
    pub async fn leave(self) {
        let lease = time::timeout(RELEASE_TIMEOUT, self.leases.get(&self.lease_name)).await;
        let holder = lease.ok().and_then(|lease| lease.ok()?.spec?.holder_identity);
        // The manager releases from its own, possibly stale, view: that could unseat a successor.
        if holder != Some(self.instance) {
            self.renewer.abort();
            return;
        }
        drop(self.leading);
        if !matches!(time::timeout(RELEASE_TIMEOUT, self.renewer).await, Ok(Ok(Ok(_)))) {
            warn!("could not release the lease; it will expire");
        }
    }
}
