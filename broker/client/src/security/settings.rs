//! Kafka's settings for TLS and SASL, which brokers and clients spell alike.
//!
//! Each error names the setting, and quotes no value that may be secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use klamm_wire::sasl::{Mechanism, Secret};

use super::{Login, Protocol, Security, jaas};
use crate::properties::{self, read_small_file};
use crate::tls::{Identity, Pem, Tls, TlsSettings};

pub const JAAS_CONFIG: &str = "sasl.jaas.config";

/// librdkafka's names, with Kafka's for the same thing.
const ALIASES: [(&str, &str); 6] = [
    ("sasl.mechanisms", "sasl.mechanism"),
    ("ssl.ca.location", "ssl.truststore.location"),
    ("ssl.ca.pem", "ssl.truststore.certificates"),
    ("ssl.certificate.location", "ssl.keystore.location"),
    ("ssl.certificate.pem", "ssl.keystore.certificate.chain"),
    ("ssl.key.pem", "ssl.keystore.key"),
];

/// Reads the `ssl.*` settings, which `get` finds by name.
pub fn tls<'a>(mut get: impl FnMut(&str) -> Option<&'a str>) -> Result<TlsSettings, String> {
    // The one setting for which empty is not the same as unset.
    let host_check = get("ssl.endpoint.identification.algorithm").map(str::trim);
    let skips_host_check = match host_check.map(str::to_lowercase).as_deref() {
        None | Some("https") => false,
        Some("" | "none") => true,
        Some(_) => return Err("ssl.endpoint.identification.algorithm is https, or empty".into()),
    };
    let mut get = |name: &str| get(name).map(str::trim).filter(|it| !it.is_empty());
    for name in ["ssl.keystore.type", "ssl.truststore.type"] {
        if let Some(kind) = get(name).filter(|it| !it.eq_ignore_ascii_case("PEM")) {
            return Err(format!(
                "{name} is {kind}, and Klamm reads only PEM: convert the store with \
                 `openssl pkcs12 -nodes`, and set {name}=PEM"
            ));
        }
    }
    let mut pem = |file: &str, text: &str| match (get(file), get(text)) {
        (Some(_), Some(_)) => Err(format!("{file} and {text} are both set: remove one")),
        (Some(path), None) => Ok(Some(Pem::File(path.into()))),
        (None, text) => Ok(text.map(|text| Pem::Text(Secret::new(text)))),
    };
    let trust = pem("ssl.truststore.location", "ssl.truststore.certificates")?;
    let chain = pem("ssl.keystore.location", "ssl.keystore.certificate.chain")?;
    let identity = match (chain, pem("ssl.key.location", "ssl.keystore.key")?) {
        (Some(chain), key) => Some(Identity { key: key.unwrap_or_else(|| chain.clone()), chain }),
        (None, Some(_)) => {
            return Err("there is a key with no certificate: set ssl.keystore.location".into());
        }
        (None, None) => None,
    };
    let mut list = |name| {
        let items = get(name).into_iter().flat_map(|it| it.split(','));
        items.map(|item| item.trim().to_owned()).collect()
    };
    let (protocols, cipher_suites) = (list("ssl.enabled.protocols"), list("ssl.cipher.suites"));
    Ok(TlsSettings { trust, identity, skips_host_check, protocols, cipher_suites })
}

/// The `username` and `password` among JAAS options.
pub fn login(mechanism: Mechanism, options: &jaas::Options) -> Option<Login> {
    let (user, password) = (options.get("username")?, options.get("password")?);
    Some(Login { mechanism, user: user.expose().to_owned(), password: password.clone() })
}

/// What a client's properties file says.
#[derive(Debug, Default)]
pub struct ClientProperties {
    pub security: Security,
    pub bootstrap_servers: Option<String>,
    pub client_id: Option<String>,
    /// The names of its other settings.
    pub unused: Vec<String>,
}

impl ClientProperties {
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = read_small_file(path).map_err(|error| error.to_string())?;
        Self::parse(&bytes)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let entries = properties::parse(bytes);
        let entries = entries.map_err(|error| format!("line {}: {}", error.line, error.fault))?;
        let mut values: BTreeMap<_, _> = entries.into_iter().map(|it| (it.key, it.value)).collect();
        for (alias, name) in ALIASES {
            if let Some(value) = values.remove(alias)
                && *values.entry(name.to_owned()).or_insert_with(|| value.clone()) != value
            {
                return Err(format!("{alias} and {name} are one setting, and differ: remove one"));
            }
        }
        // Without a dot it is no setting, and may be a stray line of a secret.
        let mut unused: BTreeSet<_> =
            values.keys().filter(|it| it.contains('.')).cloned().collect();
        let mut get = |name: &str| {
            unused.remove(name);
            values.get(name).map(String::as_str)
        };
        let protocol = get("security.protocol").map_or(Some(Protocol::default()), Protocol::named);
        let protocol =
            protocol.ok_or(format!("security.protocol is none of {}", Protocol::NAMES))?;
        let tls = protocol.has_tls.then(|| Tls::new(tls(&mut get)?).map_err(|error| error.0));
        let login = protocol.has_sasl.then(|| client_login(&mut get));
        let security = Security { tls: tls.transpose()?, login: login.transpose()? };
        let [bootstrap_servers, client_id] =
            ["bootstrap.servers", "client.id"].map(|name| get(name).map(|it| it.trim().to_owned()));
        Ok(Self { security, bootstrap_servers, client_id, unused: unused.into_iter().collect() })
    }
}

fn client_login<'a>(mut get: impl FnMut(&str) -> Option<&'a str>) -> Result<Login, String> {
    let mechanism = get("sasl.mechanism").and_then(|name| Mechanism::named(name.trim()));
    let mechanism =
        mechanism.ok_or("set sasl.mechanism to SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN")?;
    let options = get(JAAS_CONFIG).map(jaas::parse).transpose();
    let options = options.map_err(|fault| format!("{JAAS_CONFIG} {fault}"))?;
    let given = get("sasl.username").zip(get("sasl.password")).map(|(user, password)| Login {
        mechanism,
        user: user.trim().to_owned(),
        password: Secret::new(password),
    });
    match (options.and_then(|options| login(mechanism, &options)), given) {
        (Some(one), Some(other)) if one != other => {
            Err(format!("{JAAS_CONFIG} differs from sasl.username and sasl.password: remove one"))
        }
        (one, other) => one.or(other).ok_or_else(|| {
            format!("set {JAAS_CONFIG} with a username and a password, or sasl.username and sasl.password")
        }),
    }
}
