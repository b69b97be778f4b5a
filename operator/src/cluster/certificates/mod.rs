//! Issues and renews a cluster's certificates, with no restart.
//!
//! Kubelet delivers a changed Secret to each pod in its own time. So an authority is replaced in
//! steps, and each is taken only when every broker has shown that it has the one before. What is
//! to be done next follows from the Secrets alone. The plans are pure but for the keys they draw.

mod authorities;
mod brokers;
mod clients;
mod probe;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_crds::{AuthorityPhase, AuthorityStatus, CertificatesStatus, KafkaCluster};
use kube::{Resource, ResourceExt};
use serde_json::json;

pub use self::{
    authorities::Authorities,
    clients::{CLIENTS_CA, listener_stem},
    probe::{Probe, Side, Verification},
};
use super::{
    child::{Child, Kind},
    listeners::InForce,
    names::Names,
    observed::Observed,
    step::Step,
};
use crate::{
    pki::{Bundle, CA},
    report::{Notice, Problem},
    secrets::{Entries, Sealed},
};

const INVALID_CERTIFICATE: &str = "InvalidCertificate";

#[derive(Debug)]
pub struct Renewal {
    pub steps: Vec<Step>,
    /// The ConfigMap with what clients have to trust.
    pub published: Child,
    pub problems: Vec<Problem>,
    pub status: CertificatesStatus,
}

struct Facts<'a> {
    cluster: &'a KafkaCluster,
    names: Names,
    listeners: &'a InForce,
    observed: &'a Observed,
    /// What is in the Secret that the brokers mount.
    mounted: Entries,
    now: Timestamp,
}

/// Where the replacement of an authority stands.
struct Progress<T> {
    status: AuthorityStatus,
    /// What follows once the brokers have passed the probes, and what to announce then.
    next: Option<(Vec<Probe>, T, Notice)>,
}

pub fn plan(
    cluster: &KafkaCluster,
    listeners: &InForce,
    observed: &Observed,
    now: Timestamp,
) -> Result<Renewal, Problem> {
    let names = Names::of(cluster);
    let mounted = own_secret(cluster, observed, &names.certificates())?;
    let stored = own_secret(cluster, observed, &names.authorities())?;
    let entries = mounted.map(|secret| secret.data.clone()).unwrap_or_default();
    let facts = &Facts { cluster, names, listeners, observed, mounted: entries, now };

    let (mut news, mut problems) = (Vec::new(), Vec::new());
    let authorities = Authorities::renew(facts, stored, &mut news)?;
    let mut files = Entries::default();
    let own = brokers::plan(facts, &authorities.brokers, &mut files, &mut news, &mut problems)?;
    let trust = clients::issue(facts, &authorities, &mut files, &mut news, &mut problems)?;
    let theirs = clients::progress(facts, &authorities, &trust, &files)?;

    let mut steps = Vec::from_iter(store(facts, stored, authorities.entries()?, false));
    steps.extend(deliver(facts, mounted, files.clone()));
    // Probes would say nothing of what is only now being written.
    if steps.is_empty() {
        if let Some((probes, change, notice)) = own.next {
            let then = deliver(facts, mounted, files.with(change))
                .chain([Step::Announce(notice)])
                .collect();
            steps.push(Step::Verify(Verification { side: Side::Brokers, probes, then }));
        }
        if let Some((probes, authorities, notice)) = theirs.next {
            let write = store(facts, stored, authorities.entries()?, false);
            let then = write.into_iter().chain([Step::Announce(notice)]).collect();
            steps.push(Step::Verify(Verification { side: Side::Clients, probes, then }));
        }
    }
    steps.extend(news.into_iter().map(Step::Announce));

    let status = status(facts, &files, &authorities, own.status, theirs.status);
    let body = json!({"data": {CA: trust.pem()}});
    let published = Child::new(cluster, Kind::ConfigMap, facts.names.clients_ca(), None, body);
    Ok(Renewal { steps, published, problems, status })
}

/// Overwrites nothing that is someone else's, and builds on nothing that is about to go.
fn own_secret<'a>(
    cluster: &KafkaCluster,
    observed: &'a Observed,
    name: &str,
) -> Result<Option<&'a Sealed>, Problem> {
    let Some(secret) = observed.secrets.get(name) else { return Ok(None) };
    if !Names::of(cluster).has_our_label(&secret.metadata) {
        let message = format!("Secret {name} exists, and does not belong to this cluster");
        return Err(Problem::fault("NameConflict", message));
    }
    if secret.controller().is_some_and(|uid| Some(uid) != cluster.metadata.uid.as_ref()) {
        let message = format!("Waiting for Secret {name} of an earlier cluster to be deleted");
        return Err(Problem::wait("WaitingForCleanup", message));
    }
    Ok(Some(secret))
}

/// The authorities have no owner, so clients' trust outlives the resource as the data does.
fn store(facts: &Facts, live: Option<&Sealed>, data: Entries, is_mounted: bool) -> Option<Step> {
    if live.is_some_and(|live| live.data == data && (!is_mounted || live.controller().is_some())) {
        return None;
    }
    let (names, mut metadata) =
        (&facts.names, live.map(|it| it.metadata.clone()).unwrap_or_default());
    metadata.name = Some(if is_mounted { names.certificates() } else { names.authorities() });
    let labels = names.identity_labels().into_iter().map(|(key, it)| (key.to_owned(), it));
    metadata.labels.get_or_insert_default().extend(labels);
    if is_mounted {
        metadata.owner_references = facts.cluster.controller_owner_ref(&()).map(|it| vec![it]);
    }
    Some(Step::Store(Box::new(Sealed { metadata, data })))
}

fn deliver(facts: &Facts, live: Option<&Sealed>, files: Entries) -> impl Iterator<Item = Step> {
    let write = store(facts, live, files, true);
    let hasten = (write.is_some() && !facts.observed.pods.is_empty()).then_some(Step::Hasten);
    write.into_iter().chain(hasten)
}

fn status(
    facts: &Facts,
    files: &Entries,
    authorities: &Authorities,
    brokers_authority: AuthorityStatus,
    clients_authority: AuthorityStatus,
) -> CertificatesStatus {
    let stems = facts.listeners.all.iter().map(listener_stem).chain([crate::pki::TLS.to_owned()]);
    let expiry =
        |stem| Some(Bundle::or_empty(files.get(&format!("{stem}.crt"))).iter().next()?.expires);
    let is_done =
        [&brokers_authority, &clients_authority].map(|it| it.phase) == [AuthorityPhase::Steady; 2];
    let last = facts.cluster.status.as_ref().and_then(|status| status.certificates.as_ref());
    CertificatesStatus {
        expiry_time: stems.filter_map(expiry).min().map(Time),
        brokers_authority,
        clients_authority,
        renewed_for: match is_done {
            true => authorities.state.renewed_for.clone(),
            false => last.and_then(|last| last.renewed_for.clone()),
        },
    }
}

impl Facts<'_> {
    /// A Secret that the spec names. An error is a clause.
    fn brought(&self, name: &str) -> Result<&Entries, String> {
        let secret = self.observed.secrets.get(name).map(|secret| &secret.data);
        secret.ok_or_else(|| {
            format!("there is none in namespace {}", self.cluster.namespace().unwrap_or_default())
        })
    }
}

/// The `ca.crt` of a Secret that the spec names, which is empty if it has none.
fn brought_authorities(entries: &Entries) -> Result<Bundle, String> {
    Bundle::parse(entries.get(CA).unwrap_or_default()).map_err(|fault| format!("{CA} {fault}"))
}
