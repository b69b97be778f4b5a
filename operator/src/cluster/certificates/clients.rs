//! The listeners' certificates, and the replacement of the authority that clients trust.
//!
//! Clients cannot be probed, so each step also waits for `clientGrace`.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_crds::{Authentication, AuthorityPhase, AuthorityStatus, Listener};

use super::probe::is_urgent;
use super::{Authorities, Facts, INVALID_CERTIFICATE, Probe, Progress, brought_authorities};
use crate::{
    pki::{Bundle, Certificate, Credential, Request, TLS, Usage},
    report::{Notice, Problem},
    secrets::Entries,
};

/// The file of the authorities whose users are let in.
pub const CLIENTS_CA: &str = "clients-ca.crt";
/// Names that are no longer needed stay in a certificate while it has fewer than this.
const MAX_HOSTS_KEPT: usize = 256;
/// No user can have this name, so it has no rights.
const PROBE_NAME: &str = "klamm:probe";

/// The start of the names of a listener's files.
pub fn listener_stem(listener: &Listener) -> String {
    format!("listener-{}", listener.name)
}

/// Writes the listeners' files. Returns what clients have to trust.
pub(super) fn issue(
    facts: &Facts,
    authorities: &Authorities,
    files: &mut Entries,
    news: &mut Vec<Notice>,
    problems: &mut Vec<Problem>,
) -> Result<Bundle, Problem> {
    let mut trust = authorities.of_clients();
    files.set(CLIENTS_CA, trust.pem());
    for listener in facts.listeners.all.iter().filter(|listener| listener.tls) {
        let (name, stem) = (&listener.name, listener_stem(listener));
        let (held, issuers) = (Credential::read(&facts.mounted, &stem).ok(), format!("{stem}.ca"));
        let found = listener.certificate_secret.as_ref().and_then(|secret| {
            let found = brought(facts, &secret.name).map_err(|fault| {
                let message =
                    format!("Cannot use Secret {} for listener {name}: {fault}", secret.name);
                problems.push(Problem::fault(INVALID_CERTIFICATE, message));
            });
            // The last one that was brought stays. Until there is one, the operator's stands in.
            let last = || Some((held.clone()?, Bundle::parse(facts.mounted.get(&issuers)?).ok()?));
            found.ok().or_else(last)
        });
        let credential = match found {
            Some((credential, its_issuers)) => {
                files.set(issuers, its_issuers.pem());
                trust = trust.and(&its_issuers);
                credential
            }
            None => own(facts, listener, &authorities.clients, held.as_ref())?,
        };
        if held.is_some_and(|held| held != credential) {
            let until = credential.certificate.expires;
            let message = format!("The new certificate of listener {name} lasts until {until}.");
            news.push(Notice::normal("CertificateRenewed", message));
        }
        credential.write(files, &stem);
    }
    Ok(trust)
}

fn own(
    facts: &Facts,
    listener: &Listener,
    authority: &Credential,
    held: Option<&Credential>,
) -> Result<Credential, Problem> {
    let settings = &facts.cluster.spec.certificates;
    let hosts = &facts.listeners.hosts(&facts.names, listener, facts.observed);
    let (validity, percent) = (settings.validity(), settings.renew_at_percent());
    let name = facts.names.listener_service(&listener.name, "brokers");
    let request = Request { common_name: &name, hosts, usages: &[Usage::Server], validity };
    if let Some(held) = held.filter(|it| authority.stands_by(it, &request, percent, facts.now)) {
        return Ok(held.clone());
    }
    // A broker gives out its old address until it restarts, and may return to an earlier node.
    let earlier = held.map(|it| &it.certificate).filter(|it| {
        it.common_name.as_ref() == Some(&name)
            && it.hosts.len() < MAX_HOSTS_KEPT
            && !it.has_used(percent, validity, facts.now)
    });
    let hosts = earlier.into_iter().flat_map(|it| &it.hosts).chain(hosts).cloned().collect();
    authority.issue(&Request { hosts: &hosts, ..request }, facts.now)
}

fn brought(facts: &Facts, name: &str) -> Result<(Credential, Bundle), String> {
    let entries = facts.brought(name)?;
    let (credential, issuers) = (Credential::read(entries, TLS)?, brought_authorities(entries)?);
    // A public authority's Secret has only the chain.
    let anchors = if issuers.is_empty() { credential.chain() } else { issuers.clone() };
    let verified = credential.verify(&anchors, Usage::Server, facts.now);
    verified.map_err(|fault| format!("tls.crt is not valid for a server: {fault}"))?;
    Ok((credential, issuers))
}

pub(super) fn progress(
    facts: &Facts,
    authorities: &Authorities,
    trust: &Bundle,
    files: &Entries,
) -> Result<Progress<Authorities>, Problem> {
    let newest = authorities.next.as_ref().unwrap_or(&authorities.clients);
    let mut status = AuthorityStatus {
        expiry_time: Some(Time(newest.certificate.expires)),
        ..Default::default()
    };
    let mut after = authorities.clone();
    after.state.since = Time(facts.now);
    let (old, who_does_what, notice) = if let Some(next) = after.next.take() {
        after.retiring = after.retiring.and(&after.clients.chain());
        after.clients = next;
        status.phase = AuthorityPhase::Introducing;
        let message = "Listeners and users now get certificates from the clients' new authority.";
        let waits = ["trust the new authority"; 2];
        (&authorities.clients.certificate, waits, Notice::normal("AuthorityInUse", message))
    } else if let Some(old) = authorities.retiring.iter().max_by_key(|it| it.expires) {
        after.retiring = Bundle::default();
        status.phase = AuthorityPhase::Retiring;
        let message = "The clients' old authority is no longer trusted.";
        let waits = ["load their new certificates", "present its new certificates"];
        (old, waits, Notice::normal("AuthorityRenewed", message))
    } else {
        return Ok(Progress { status, next: None });
    };

    let concerned: Vec<_> = facts.listeners.all.iter().filter(|it| is_concerned(it)).collect();
    let end = end_of_grace(facts, authorities, old);
    if !concerned.is_empty() && facts.now < end {
        status.waiting_for = Some(format!("clients to {}, until {end}", who_does_what[0]));
        return Ok(Progress { status, next: None });
    }
    // As a client would connect after the step, as far as the brokers can already oblige.
    let trust: Bundle = match status.phase {
        AuthorityPhase::Retiring => {
            trust.iter().filter(|it| !authorities.retiring.iter().any(|old| old == *it)).collect()
        }
        _ => trust.clone(),
    };
    let validity = Duration::from_secs(600);
    let request = Request {
        common_name: PROBE_NAME,
        hosts: &BTreeSet::new(),
        usages: &[Usage::Client],
        validity,
    };
    let identity = newest.issue(&request, facts.now)?;
    let probes = concerned.into_iter().map(|listener| {
        let chain = Bundle::or_empty(files.get(&format!("{}.crt", listener_stem(listener))));
        let trust =
            if listener.certificate_secret.is_some() { trust.and(&chain) } else { trust.clone() };
        let identity =
            (listener.authentication() == Authentication::Certificate).then(|| identity.clone());
        Probe { port: listener.port, trust, identity, pods: Vec::new() }
            .for_brokers(facts, is_urgent(old, facts))
    });
    status.waiting_for = Some(format!("every broker to {}", who_does_what[1]));
    Ok(Progress { status, next: Some((probes.collect(), after, notice)) })
}

/// Whether the operator's authority is on either side of its connections.
fn is_concerned(listener: &Listener) -> bool {
    listener.tls
        && (listener.certificate_secret.is_none()
            || listener.authentication() == Authentication::Certificate)
}

/// At most half of the time that the `old` authority had left. Both phases must also end before
/// the new one is due, or it would never get to sign.
fn end_of_grace(facts: &Facts, authorities: &Authorities, old: &Certificate) -> Timestamp {
    let since = authorities.state.since.0.as_second();
    let settings = &facts.cluster.spec.certificates;
    let percent = u64::try_from(settings.renew_at_percent()).unwrap_or(0);
    let until_due = settings.authority_validity().as_secs() / 100 * percent;
    let grace = i64::try_from(settings.client_grace().as_secs().min(until_due / 3));
    let grace = grace.unwrap_or(i64::MAX).min((old.expires.as_second() - since) / 2);
    Timestamp::from_second(since + grace).unwrap_or(facts.now)
}
