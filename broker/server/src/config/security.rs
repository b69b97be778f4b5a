//! How each listener knows its clients, how this node gets into those of others, and who may do what.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use klamm_client::Login;
use klamm_client::security::{jaas, settings as shared};
use klamm_client::tls::TlsSettings;
use klamm_metadata::Overrides;
use klamm_metadata::settings::{Layers, Setting, listener_of, security};
use klamm_wire::sasl::{Mechanism, Secret};

use super::listeners::{controller_names, protocol_of};
use super::tuning::{millis, number};
use super::{ConfigError, Listener, MappingRules};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Security {
    /// By name. A node with no controller listener has that of the others here too.
    pub listeners: BTreeMap<String, ListenerSecurity>,
    pub to_brokers: Route,
    pub to_controllers: Route,
    /// `None` lets everyone do everything.
    pub authorizer: Option<Authorizer>,
    pub max_login_bytes: usize,
    pub failed_login_delay: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListenerSecurity {
    pub tls: Option<ServerTls>,
    pub sasl: Option<Sasl>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerTls {
    pub settings: TlsSettings,
    pub client_auth: ClientAuth,
    pub mapping: MappingRules,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientAuth {
    None,
    Requested,
    Required,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sasl {
    /// Each with how long a login lasts, if not for ever.
    pub mechanisms: BTreeMap<Mechanism, Option<Duration>>,
    /// With none, `PLAIN` takes the passwords that are stored for SCRAM.
    pub plain_users: BTreeMap<String, Secret>,
    /// What the nodes log in with. It needs no stored password, since nothing is stored before
    /// they have formed a cluster.
    pub node_login: Option<Login>,
}

/// How to connect to one listener of another node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub tls: Option<TlsSettings>,
    pub login: Option<Login>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authorizer {
    pub super_users: BTreeSet<String>,
    pub allows_everyone_without_acls: bool,
}

impl Security {
    pub(super) fn read(
        layers: &Layers,
        own: &[Listener],
        inter_broker: &str,
    ) -> Result<Self, ConfigError> {
        let controller = controller_names(layers).into_iter().next();
        let mut listeners = BTreeMap::new();
        for name in own.iter().map(|it| &it.name).chain(&controller) {
            let node_mechanism = match name {
                _ if name == inter_broker => Some(&security::INTER_BROKER_MECHANISM),
                _ if Some(name) == controller.as_ref() => Some(&security::CONTROLLER_MECHANISM),
                _ => None,
            };
            let (scope, protocol) = (Scope::new(layers, name), protocol_of(layers, name)?);
            let read = || {
                let tls = protocol.has_tls.then(|| scope.tls(protocol.has_sasl)).transpose()?;
                let sasl = protocol.has_sasl.then(|| scope.sasl(protocol.has_tls, node_mechanism));
                Ok(ListenerSecurity { tls, sasl: sasl.transpose()? })
            };
            let fault = |fault: String| ConfigError::conflict(format!("listener {name}: {fault}"));
            listeners.insert(name.clone(), read().map_err(fault)?);
        }
        let route =
            |name: Option<&str>| name.and_then(|it| listeners.get(it)).map(ListenerSecurity::route);
        Ok(Self {
            to_brokers: route(Some(inter_broker)).unwrap_or_default(),
            to_controllers: route(controller.as_deref()).unwrap_or_default(),
            listeners,
            authorizer: Authorizer::read(layers)?,
            max_login_bytes: number(layers, &security::MAX_RECEIVE_BYTES),
            failed_login_delay: millis(layers, &security::FAILURE_DELAY_MS),
        })
    }

    /// For settings that are there to protect something, and do not.
    pub(super) fn warnings(&self, file: &Overrides) -> Vec<String> {
        let why_unused = |name: &str| {
            let own = listener_of(name).map(str::to_uppercase);
            let mut users =
                self.listeners.iter().filter(|(it, _)| own.as_ref().is_none_or(|own| own == *it));
            let is =
                |prefix: &str| name.starts_with(prefix) || name.contains(&format!(".{prefix}"));
            if own.is_some() && users.clone().next().is_none() {
                Some("there is no such listener")
            } else if is("ssl.") && users.clone().all(|(_, it)| it.tls.is_none()) {
                Some("it applies to no listener with TLS")
            } else if is("sasl.") && !is("ssl.") && users.all(|(_, it)| it.sasl.is_none()) {
                Some("it applies to no listener with SASL")
            } else if [security::SUPER_USERS.name, security::ALLOW_EVERYONE.name].contains(&name) {
                self.authorizer.is_none().then_some("authorizer.class.name is not set")
            } else {
                None
            }
        };
        let honoured =
            file.keys().filter(|name| security::ALL.iter().any(|it| name.ends_with(it.name)));
        honoured
            .filter_map(|name| Some(format!("{name} has no effect: {}", why_unused(name)?)))
            .collect()
    }
}

impl ListenerSecurity {
    fn route(&self) -> Route {
        let login = self.sasl.as_ref().and_then(|it| it.node_login.clone());
        Route { tls: self.tls.as_ref().map(|it| it.settings.clone()), login }
    }
}

impl Authorizer {
    fn read(layers: &Layers) -> Result<Option<Self>, ConfigError> {
        if layers.text(&security::AUTHORIZER).is_none() {
            return Ok(None);
        }
        let listed = layers.text(&security::SUPER_USERS).unwrap_or_default().split(';');
        let super_users: BTreeSet<_> =
            listed.map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned).collect();
        if super_users.is_empty()
            || super_users.iter().any(|it| !it.starts_with("User:") || it.contains(",User:"))
        {
            return Err(ConfigError::conflict(
                "with an authorizer, super.users must list the nodes' own principals, as in \
                 User:CN=broker;User:admin, with semicolons between them",
            ));
        }
        let allows_everyone_without_acls = layers.boolean(&security::ALLOW_EVERYONE);
        Ok(Some(Self { super_users, allows_everyone_without_acls }))
    }
}

/// The settings as one listener sees them.
struct Scope<'a> {
    layers: &'a Layers<'a>,
    prefix: String,
    /// Those with its prefix, by the rest of their names.
    own: BTreeMap<String, &'a str>,
}

impl<'a> Scope<'a> {
    fn new(layers: &'a Layers, listener: &str) -> Self {
        let prefix = format!("listener.name.{}.", listener.to_lowercase());
        let own = layers.file.iter().filter_map(|(name, value)| {
            Some((name.to_lowercase().strip_prefix(&prefix)?.to_owned(), value.as_str()))
        });
        Self { layers, own: own.collect(), prefix }
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.own.get(name).copied().or_else(|| self.layers.file.get(name).map(String::as_str))
    }

    fn get_for(&self, mechanism: Mechanism, setting: &Setting) -> Option<&'a str> {
        let own = self.own.get(&format!("{}.{}", mechanism.name().to_lowercase(), setting.name));
        own.copied().or_else(|| self.get(setting.name)).filter(|it| !it.trim().is_empty())
    }

    fn tls(&self, has_sasl: bool) -> Result<ServerTls, String> {
        // A key of the listener's own must not be paired with the certificate of all, or the reverse.
        const STORES: [&[Setting]; 2] = [
            &[
                security::KEYSTORE_LOCATION,
                security::KEY_LOCATION,
                security::KEYSTORE_CHAIN,
                security::KEYSTORE_KEY,
            ],
            &[security::TRUSTSTORE_LOCATION, security::TRUSTSTORE_CERTIFICATES],
        ];
        let settings = shared::tls(|name| {
            let store = STORES.iter().find(|store| store.iter().any(|it| it.name == name));
            let is_own = store.is_some_and(|it| it.iter().any(|it| self.own.contains_key(it.name)));
            if is_own { self.own.get(name).copied() } else { self.get(name) }
        })?;
        if settings.identity.is_none() {
            return Err("TLS needs a certificate: set ssl.keystore.location to a PEM file".into());
        }
        let name = security::CLIENT_AUTH.name;
        let client_auth = if has_sasl { self.own.get(name).copied() } else { self.get(name) };
        let client_auth = match client_auth.map(|it| it.trim().to_lowercase()).as_deref() {
            Some("required") => ClientAuth::Required,
            Some("requested") => ClientAuth::Requested,
            _ => ClientAuth::None,
        };
        if client_auth != ClientAuth::None && settings.trust.is_none() {
            return Err(format!(
                "{name} needs the clients' authority: set ssl.truststore.location"
            ));
        }
        let name = security::PRINCIPAL_MAPPING_RULES.name;
        let mapping = MappingRules::parse(
            self.get(name).filter(|it| !it.trim().is_empty()).unwrap_or("DEFAULT"),
        );
        Ok(ServerTls {
            settings,
            client_auth,
            mapping: mapping.map_err(|fault| format!("{name} {fault}"))?,
        })
    }

    fn sasl(&self, has_tls: bool, node_mechanism: Option<&Setting>) -> Result<Sasl, String> {
        let mechanisms = self.mechanisms(has_tls)?;
        let options = |mechanism| {
            let options =
                self.get_for(mechanism, &security::JAAS_CONFIG).map(jaas::parse).transpose();
            options
                .map(Option::unwrap_or_default)
                .map_err(|fault| format!("{} {fault}", self.jaas_name(mechanism)))
        };
        let mut plain_users = BTreeMap::new();
        for &mechanism in mechanisms.keys() {
            let options = options(mechanism)?.into_iter().filter(|_| mechanism == Mechanism::Plain);
            plain_users.extend(
                options.filter_map(|(name, it)| Some((name.strip_prefix("user_")?.to_owned(), it))),
            );
        }
        let node_login = node_mechanism.map(|setting| {
            let mechanism = self.layers.text(setting).and_then(Mechanism::named);
            let mechanism =
                mechanism.filter(|it| mechanisms.contains_key(it)).ok_or_else(|| {
                    format!(
                        "nodes log in here: set {} to one of its sasl.enabled.mechanisms",
                        setting.name
                    )
                })?;
            shared::login(mechanism, &options(mechanism)?).ok_or_else(|| {
                format!(
                    "nodes log in here: give {} a username and a password",
                    self.jaas_name(mechanism)
                )
            })
        });
        Ok(Sasl { node_login: node_login.transpose()?, mechanisms, plain_users })
    }

    fn jaas_name(&self, mechanism: Mechanism) -> String {
        format!("{}{}.{}", self.prefix, mechanism.name().to_lowercase(), shared::JAAS_CONFIG)
    }

    fn mechanisms(&self, has_tls: bool) -> Result<BTreeMap<Mechanism, Option<Duration>>, String> {
        let setting = security::ENABLED_MECHANISMS.name;
        let mut mechanisms = BTreeMap::new();
        for name in self.get(setting).unwrap_or_default().split(',').map(str::trim) {
            let mechanism = Mechanism::named(name).ok_or_else(|| {
                format!("{setting} must list some of SCRAM-SHA-512, SCRAM-SHA-256 and PLAIN, not {name:?}")
            })?;
            if mechanism == Mechanism::Plain && !has_tls {
                return Err(format!(
                    "PLAIN would send passwords in the clear: use SASL_SSL, or take PLAIN out of {}{setting}",
                    self.prefix
                ));
            }
            let lifetime = self.get_for(mechanism, &security::MAX_REAUTH_MS);
            let lifetime = lifetime.and_then(|ms| ms.trim().parse().ok()).filter(|ms| *ms > 0);
            mechanisms.insert(mechanism, lifetime.map(Duration::from_millis));
        }
        Ok(mechanisms)
    }
}
