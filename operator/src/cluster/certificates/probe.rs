//! Asks each broker, by a handshake, which certificates it has.

use std::{net::IpAddr, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use klamm_client::Security;
use tokio::{net::TcpStream, time::timeout};

use super::Facts;
use crate::{
    cluster::{pods, step::Step},
    context::OPERATOR,
    pki::{Bundle, Certificate, Credential},
};

const TIMEOUT: Duration = Duration::from_secs(2);
const CONCURRENCY: usize = 64;
/// From this much of a certificate's life on, a pod that is not ready no longer holds things up.
const URGENT_PERCENT: i32 = 90;

/// Whose authority is being replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Brokers,
    Clients,
}

/// Steps that are taken only if every probe succeeds.
#[derive(Clone, Debug, PartialEq)]
pub struct Verification {
    pub side: Side,
    pub probes: Vec<Probe>,
    pub then: Vec<Step>,
}

/// A connection that each of `pods` must accept.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    pub port: u16,
    pub trust: Bundle,
    pub identity: Option<Credential>,
    pub pods: Vec<(String, Option<IpAddr>)>,
}

pub(super) fn is_urgent(old: &Certificate, facts: &Facts) -> bool {
    old.has_used(URGENT_PERCENT, Duration::MAX, facts.now)
}

impl Probe {
    /// With the pods whose word is needed. One in which no broker runs has none to give: its next
    /// broker reads the files as it starts.
    pub(super) fn for_brokers(self, facts: &Facts, is_urgent: bool) -> Self {
        let counts = |pod: &Pod| {
            // Past its grace period, it is on a dead node.
            let is_lost =
                pod.metadata.deletion_timestamp.as_ref().is_some_and(|it| it.0 < facts.now);
            pods::listens_on(pod, self.port)
                && (pods::is_ready(pod) || (pods::is_running(pod) && !is_lost && !is_urgent))
        };
        let address = |pod: &Pod| pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok();
        let pods = facts.observed.pods.iter().filter(|(_, pod)| counts(pod));
        let pods = pods.map(|(name, pod)| (name.clone(), address(pod))).collect();
        Self { pods, ..self }
    }

    /// The first pod that fails, and why.
    pub async fn run(&self) -> Result<(), String> {
        let tls = Credential::client(self.identity.as_ref(), &self.trust)?;
        let (security, port) = (&Security { tls: Some(tls), login: None }, self.port);
        let mut answers = stream::iter(self.pods.clone())
            .map(|(pod, address)| async move {
                let answer = timeout(TIMEOUT, greet(security, address, port)).await;
                let answer = answer.unwrap_or_else(|_| Err("it does not answer".into()));
                answer.map_err(|cause| format!("{pod}: {cause}"))
            })
            .buffered(CONCURRENCY);
        while let Some(answer) = answers.next().await {
            answer?;
        }
        Ok(())
    }
}

/// Under TLS 1.3 a refused certificate shows only at the first read, so this makes a request.
async fn greet(security: &Security, address: Option<IpAddr>, port: u16) -> Result<(), String> {
    let address = address.ok_or("it has no address")?;
    let stream = TcpStream::connect((address, port)).await.map_err(|error| error.to_string())?;
    let opened = security.open(stream, &address.to_string(), OPERATOR).await;
    opened.map(drop).map_err(|error| error.to_string())
}
