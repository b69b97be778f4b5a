//! The certificate that the brokers and the operator show each other, and what they trust.
//!
//! The same three steps lead to any other authority, be it the operator's or one that is brought:
//! trust both, present the new, drop the old.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use klamm_crds::{AuthorityPhase, AuthorityStatus};

use super::{Facts, INVALID_CERTIFICATE, Probe, Progress, brought_authorities, probe::is_urgent};
use crate::{
    cluster::names::OPERATOR_PORT,
    pki::{Bundle, CA, Credential, Request, TLS, Usage},
    report::{Notice, Problem},
    secrets::Entries,
};

const USAGES: [Usage; 2] = [Usage::Server, Usage::Client];
/// By then a pod that is not ready has its new certificate, or keeps the old authority in vain.
const DELIVERY: Duration = Duration::from_hours(1);

/// Writes what the brokers get now into `files`. What follows is given as a change to those.
pub(super) fn plan(
    facts: &Facts,
    authority: &Credential,
    files: &mut Entries,
    news: &mut Vec<Notice>,
    problems: &mut Vec<Problem>,
) -> Result<Progress<Entries>, Problem> {
    let held = Credential::read(&facts.mounted, TLS).ok();
    let trusted = Bundle::or_empty(facts.mounted.get(CA));
    let (wanted, target) = match (wanted(facts, authority, held.as_ref()), &held) {
        (Ok(wanted), _) => wanted,
        (Err(problem), None) => return Err(problem),
        (Err(problem), Some(held)) => {
            problems.push(problem);
            (held.clone(), trusted.clone())
        }
    };
    // With no certificate that works, there is nothing to protect.
    let held = held.filter(|held| facts.now < held.certificate.expires);
    let presented = match held {
        Some(held) if !wanted.certificate.has_the_issuer_of(&held.certificate) => held,
        _ => wanted.clone(),
    };
    if facts.mounted.get("tls.crt").is_some_and(|last| last != presented.chain().pem()) {
        let message =
            format!("The brokers' new certificate lasts until {}.", wanted.certificate.expires);
        news.push(Notice::normal("CertificateRenewed", message));
    }
    let trust = trusted.and(&target);
    presented.write(files, TLS);
    files.set(CA, trust.pem());

    let probe = |trust: &Bundle, is_urgent| {
        let probe = Probe {
            port: OPERATOR_PORT,
            trust: trust.clone(),
            identity: Some(wanted.clone()),
            pods: Vec::new(),
        };
        vec![probe.for_brokers(facts, is_urgent)]
    };
    let mut change = Entries::default();
    let (phase, next) = if presented != wanted {
        wanted.write(&mut change, TLS);
        let probes = probe(&trust, is_urgent(&presented.certificate, facts));
        let message = "Every broker trusts the new authority, and now gets a certificate from it.";
        (
            AuthorityPhase::Introducing,
            Some((probes, change, Notice::normal("AuthorityInUse", message))),
        )
    } else if !target.includes(&trust) {
        change.set(CA, target.pem());
        let probes = probe(&target, presented.certificate.has_used(100, DELIVERY, facts.now));
        let message =
            "Every broker has its new certificate. The old authority is no longer trusted.";
        (
            AuthorityPhase::Retiring,
            Some((probes, change, Notice::normal("AuthorityRenewed", message))),
        )
    } else {
        (AuthorityPhase::Steady, None)
    };
    let waiting_for = match phase {
        AuthorityPhase::Steady => None,
        AuthorityPhase::Introducing => Some("every broker to trust the new authority".into()),
        AuthorityPhase::Retiring => Some("every broker to present its new certificate".into()),
    };
    let expiry_time = target.iter().map(|it| it.expires).max().map(Time);
    Ok(Progress { status: AuthorityStatus { expiry_time, phase, waiting_for }, next })
}

/// What the brokers should present and trust in the end.
fn wanted(
    facts: &Facts,
    authority: &Credential,
    held: Option<&Credential>,
) -> Result<(Credential, Bundle), Problem> {
    let settings = &facts.cluster.spec.certificates;
    if let Some(secret) = &settings.broker_secret {
        return brought(facts, &secret.name).map_err(|fault| {
            let name = &secret.name;
            let message =
                format!("Cannot use Secret {name} for certificates.brokerSecret: {fault}");
            Problem::fault(INVALID_CERTIFICATE, message)
        });
    }
    let request = Request {
        common_name: &facts.names.brokers(),
        hosts: &BTreeSet::from([facts.names.client_host("*")]),
        usages: &USAGES,
        validity: settings.validity(),
    };
    let percent = settings.renew_at_percent();
    let credential = match held.filter(|it| authority.stands_by(it, &request, percent, facts.now)) {
        Some(held) => held.clone(),
        None => authority.issue(&request, facts.now)?,
    };
    Ok((credential, authority.chain()))
}

fn brought(facts: &Facts, name: &str) -> Result<(Credential, Bundle), String> {
    let entries = facts.brought(name)?;
    let (credential, trust) = (Credential::read(entries, TLS)?, brought_authorities(entries)?);
    if trust.is_empty() {
        return Err(format!("it has no {CA}"));
    }
    for (usage, whose) in USAGES.into_iter().zip(["server", "client"]) {
        let verified = credential.verify(&trust, usage, facts.now);
        verified.map_err(|fault| format!("tls.crt is not valid for a {whose}: {fault}"))?;
    }
    Ok((credential, trust))
}
