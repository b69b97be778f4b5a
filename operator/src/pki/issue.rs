//! Makes authorities and certificates, each with a new P-256 key.

use std::{collections::BTreeSet, time::Duration};

use k8s_openapi::jiff::Timestamp;
use klamm_wire::sasl::Secret;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;

use super::{Bundle, Certificate, Credential, Usage, certificate::BACKDATING_SECONDS, random_text};
use crate::report::Problem;

pub struct Request<'a> {
    pub common_name: &'a str,
    pub hosts: &'a BTreeSet<String>,
    pub usages: &'a [Usage],
    pub validity: Duration,
}

impl Credential {
    /// Each has a subject of its own, since some clients keep one authority for each subject.
    pub fn new_authority(name: &str, validity: Duration, now: Timestamp) -> Result<Self, Problem> {
        let name = format!("{name} {}", &random_text()?[..8]);
        let made = || {
            let mut params = params(&name, &BTreeSet::new(), now, after(now, validity))?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
            let key = KeyPair::generate()?;
            finish(&params.self_signed(&key)?, &key)
        };
        made().map_err(failure)
    }

    /// A certificate from this authority, which it does not outlast.
    pub fn issue(&self, request: &Request, now: Timestamp) -> Result<Self, Problem> {
        let made = || {
            let end = after(now, request.validity).min(self.certificate.expires.as_second());
            let mut params = params(request.common_name, request.hosts, now, end)?;
            params.is_ca = IsCa::ExplicitNoCa;
            params.use_authority_key_identifier_extension = true;
            params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
            params.extended_key_usages = Vec::from_iter(request.usages.iter().map(|it| match it {
                Usage::Server => ExtendedKeyUsagePurpose::ServerAuth,
                Usage::Client => ExtendedKeyUsagePurpose::ClientAuth,
            }));
            let signer = KeyPair::from_pem(self.key.expose())?;
            let issuer = Issuer::from_ca_cert_der(&self.certificate.der, signer)?;
            let key = KeyPair::generate()?;
            finish(&params.signed_by(&key, &issuer)?, &key)
        };
        made().map_err(failure)
    }

    /// Whether `held` is from this authority, is what `request` asks for, and is not yet due.
    pub fn stands_by(&self, held: &Self, request: &Request, percent: i32, now: Timestamp) -> bool {
        let held = &held.certificate;
        held.is_issued_by(&self.certificate)
            && held.common_name.as_deref() == Some(request.common_name)
            && held.hosts.is_superset(request.hosts)
            && !held.has_used(percent, request.validity, now)
    }
}

fn after(now: Timestamp, validity: Duration) -> i64 {
    now.as_second().saturating_add_unsigned(validity.as_secs())
}

fn params(
    common_name: &str,
    hosts: &BTreeSet<String>,
    now: Timestamp,
    end: i64,
) -> Result<CertificateParams, rcgen::Error> {
    let time = |second| OffsetDateTime::from_unix_timestamp(second).map_err(|_| rcgen::Error::Time);
    let mut params = CertificateParams::new(Vec::from_iter(hosts.iter().cloned()))?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = time(now.as_second() - BACKDATING_SECONDS)?;
    params.not_after = time(end)?;
    Ok(params)
}

fn finish(made: &rcgen::Certificate, key: &KeyPair) -> Result<Credential, rcgen::Error> {
    let certificate = Certificate::parse(made.der().clone());
    let certificate = certificate.ok_or(rcgen::Error::CouldNotParseCertificate)?;
    let key = Secret::new(key.serialize_pem());
    Ok(Credential { certificate, intermediates: Bundle::default(), key })
}

fn failure(error: rcgen::Error) -> Problem {
    Problem::fault("ReconcileFailed", format!("Cannot issue a certificate: {error}"))
}
