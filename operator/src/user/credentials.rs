//! What goes into a user's Secret.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use klamm_crds::{Credentials, KafkaCluster, ListenerStatus, SecretKeyRef, User};
use klamm_wire::sasl::Secret;
use kube::Resource;

use super::observe::Observed;
use crate::{
    cluster::{
        MANAGED_BY_LABEL,
        properties::{Properties, render},
    },
    context::OPERATOR,
    pki::{CA, Credential, Request, TLS, Usage, random_text},
    report::Problem,
    secrets::{Entries, Sealed},
    spelling::security_protocol,
};

/// Where a workload's pods have the Secret, and so where librdkafka's settings look for its files.
pub const MOUNT: &str = "/etc/klamm/user";
pub const CLIENT_PROPERTIES: &str = "client.properties";
pub const LIBRDKAFKA_PROPERTIES: &str = "librdkafka.properties";
pub const PASSWORD: &str = "password";

const REVISION_ANNOTATION: &str = "klamm.dev/revision";
const MECHANISM: &str = "SCRAM-SHA-512";
const LOGIN_MODULE: &str = "org.apache.kafka.common.security.scram.ScramLoginModule";
const MAX_PASSWORD_BYTES: usize = 1024;

pub enum Proof {
    Password(Secret),
    Certificate(Box<Credential>),
}

/// What the user should prove itself with. That is what it has, for as long as that will do.
pub fn proof(
    user: &User,
    cluster: &KafkaCluster,
    observed: &Observed,
    now: Timestamp,
) -> Result<Proof, Problem> {
    let held = observed.secret.as_ref().map(|secret| &secret.data);
    if user.spec.authentication == Credentials::Scram {
        let password = match (&user.spec.password_secret, held.and_then(|it| it.get(PASSWORD))) {
            (Some(source), _) => brought(source, observed.password_secret.as_ref())?,
            (None, Some(held)) => checked(held, &user.secret_name(), PASSWORD)?,
            (None, None) => Secret::new(random_text()?),
        };
        return Ok(Proof::Password(password));
    }
    let no_authority =
        || Problem::wait("ClusterNotAvailable", "Waiting for the cluster's authority");
    let (authority, settings) =
        (observed.authority.as_ref().ok_or_else(no_authority)?, &cluster.spec.certificates);
    let request = Request {
        common_name: &user.user_name(),
        hosts: &BTreeSet::new(),
        usages: &[Usage::Client],
        validity: settings.validity(),
    };
    let held = held.and_then(|entries| Credential::read(entries, TLS).ok());
    let credential = match held
        .filter(|it| authority.stands_by(it, &request, settings.renew_at_percent(), now))
    {
        Some(held) => held,
        None => authority.issue(&request, now)?,
    };
    Ok(Proof::Certificate(Box::new(credential)))
}

fn brought(source: &SecretKeyRef, secret: Option<&Sealed>) -> Result<Secret, Problem> {
    let (name, key) = (&source.name, source.key.as_deref().unwrap_or(PASSWORD));
    let missing = || {
        let message = format!("This namespace has no Secret {name} with text under the key {key}");
        Problem::fault("PasswordNotFound", message)
    };
    checked(secret.and_then(|it| it.data.get(key)).ok_or_else(missing)?, name, key)
}

/// Clients would disagree on whether such characters are part of the password.
fn checked(password: &str, secret: &str, key: &str) -> Result<Secret, Problem> {
    let fault = match password {
        "" => "is empty",
        _ if password.len() > MAX_PASSWORD_BYTES => "is longer than 1,024 bytes",
        _ if password.trim() != password => "begins or ends with white space, such as a line break",
        _ if password.contains(char::is_control) => "has a control character",
        _ => return Ok(Secret::new(password)),
    };
    Err(Problem::fault("InvalidPassword", format!("The key {key} of Secret {secret} {fault}")))
}

pub fn entries(
    user: &User,
    proof: &Proof,
    listener: &ListenerStatus,
    observed: &Observed,
) -> Entries {
    let (name, mut entries) = (user.user_name(), Entries::default());
    let protocol =
        ("security.protocol", security_protocol(listener.tls, listener.authentication).to_owned());
    let (mut java, mut librdkafka) = (vec![protocol.clone()], vec![protocol]);
    entries.set("username", &name);
    entries.set(CA, observed.trust.pem());
    if listener.tls {
        java.push(("ssl.truststore.type", "PEM".into()));
        java.push(("ssl.truststore.certificates", observed.trust.pem()));
        librdkafka.push(("ssl.ca.location", format!("{MOUNT}/{CA}")));
    }
    match proof {
        Proof::Password(password) => {
            let quoted = password.expose().replace('\\', "\\\\").replace('"', "\\\"");
            let jaas =
                format!("{LOGIN_MODULE} required username=\"{name}\" password=\"{quoted}\";");
            entries.set(PASSWORD, password.expose());
            java.extend([("sasl.mechanism", MECHANISM.into()), ("sasl.jaas.config", jaas)]);
            librdkafka.push(("sasl.mechanism", MECHANISM.into()));
            librdkafka
                .extend([("sasl.username", name), ("sasl.password", password.expose().into())]);
        }
        Proof::Certificate(credential) => {
            credential.write(&mut entries, TLS);
            java.push(("ssl.keystore.type", "PEM".into()));
            java.push(("ssl.keystore.certificate.chain", credential.chain().pem()));
            java.push(("ssl.keystore.key", credential.key.expose().into()));
            librdkafka.push(("ssl.certificate.location", format!("{MOUNT}/{TLS}.crt")));
            librdkafka.push(("ssl.key.location", format!("{MOUNT}/{TLS}.key")));
        }
    }
    let java: Properties = java.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
    entries.set(CLIENT_PROPERTIES, render(&java));
    // Its readers know no escapes, and no value here has a line break.
    let lines = librdkafka.into_iter().map(|(key, value)| format!("{key}={value}\n"));
    entries.set(LIBRDKAFKA_PROPERTIES, lines.collect::<String>());
    entries
}

/// It is random, since a digest would let anyone who reads the status guess a weak password.
pub fn revision(secret: &Sealed) -> Option<&String> {
    secret.metadata.annotations.as_ref()?.get(REVISION_ANNOTATION)
}

pub fn sealed(user: &User, live: Option<&Sealed>, data: Entries) -> Result<Sealed, Problem> {
    let mut metadata = live.map(|live| live.metadata.clone()).unwrap_or_default();
    metadata.name = Some(user.secret_name());
    metadata.owner_references = user.controller_owner_ref(&()).map(|owner| vec![owner]);
    metadata.labels.get_or_insert_default().insert(MANAGED_BY_LABEL.into(), OPERATOR.into());
    metadata.annotations.get_or_insert_default().insert(REVISION_ANNOTATION.into(), random_text()?);
    Ok(Sealed { metadata, data })
}
