//! Where a node listens, and what it tells others.

use std::collections::BTreeMap;

use klamm_client::security::Protocol;
use klamm_metadata::settings::{Layers, Setting, broker, security};

use super::ConfigError;
use super::address::{Address, malformed};

const PLAINTEXT: &str = "PLAINTEXT";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// In upper case, as Kafka compares them.
    pub name: String,
    /// An empty host means every address.
    pub bind: Address,
    /// Never a wildcard.
    pub advertised: Address,
    pub is_controller: bool,
}

impl Listener {
    /// Whether a connection to `address` ends here, as far as can be told without DNS.
    pub(super) fn is_reached_at(&self, address: &Address) -> bool {
        let is = |own: &Address| {
            own.port == address.port && own.host.eq_ignore_ascii_case(&address.host)
        };
        let takes_loopback = self.bind.is_wildcard() || self.bind.host == "localhost";
        is(&self.advertised)
            || is(&self.bind)
            || (address.is_loopback() && takes_loopback && address.port == self.bind.port)
    }
}

/// What else is known of the node whose listeners are read.
pub(super) struct Node<'a> {
    pub(super) may_vote: bool,
    /// Its own entry in `controller.quorum.voters`.
    pub(super) voter: Option<&'a Address>,
    pub(super) hostname: &'a str,
}

pub(super) fn read(layers: &Layers, node: &Node) -> Result<Vec<Listener>, ConfigError> {
    let bound = endpoints(layers, &broker::LISTENERS)?;
    let advertised = endpoints(layers, &broker::ADVERTISED_LISTENERS)?;
    let controller_names = controller_names(layers);
    let bound_names: Vec<_> = bound.iter().map(|(name, _)| name.as_str()).collect();

    check_controller_names(&controller_names, &bound_names, node.may_vote)?;
    if let Some((name, _)) = advertised.iter().find(|(name, _)| !bound_names.contains(&&**name)) {
        return Err(ConfigError::conflict(format!(
            "advertised.listeners names {name}, which is not in listeners ({}): \
             add it there, or correct the name",
            bound_names.join(", ")
        )));
    }

    let mut listeners: Vec<Listener> = Vec::new();
    for (name, bind) in bound {
        check_port_is_free(&format!("listener {name}"), &bind, &listeners)?;
        protocol_of(layers, &name)?;
        let given = advertised.iter().find(|(other, _)| *other == name).map(|(_, a)| a);
        let is_controller = controller_names.contains(&name);
        let advertised = match (given, node.voter) {
            (Some(given), _) => advertise(&name, given, node)?,
            (None, Some(voter)) if controller_names.first() == Some(&name) => voter.clone(),
            (None, _) if is_controller && bind.is_wildcard() => {
                Address { host: node.hostname.to_owned(), port: bind.port }
            }
            (None, _) => advertise(&name, &bind, node)?,
        };
        listeners.push(Listener { name, bind, advertised, is_controller });
    }
    listeners.sort_by_key(|listener| controller_names.iter().position(|n| *n == listener.name));
    Ok(listeners)
}

/// The items of a list of `NAME://host:port`.
fn endpoints(layers: &Layers, setting: &Setting) -> Result<Vec<(String, Address)>, ConfigError> {
    let mut endpoints: Vec<(String, Address)> = Vec::new();
    for item in layers.list(setting) {
        let fault = |fault| malformed(setting, item, fault);
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        };
        let (name, address) = (item.split_once("://").filter(|(name, _)| is_name(name)))
            .ok_or_else(|| fault("is not of the form NAME://HOST:PORT"))?;
        let name = name.to_uppercase();
        if endpoints.iter().any(|(other, _)| *other == name) {
            return Err(fault("has the name of another listener"));
        }
        endpoints.push((name, Address::parse(address).map_err(fault)?));
    }
    Ok(endpoints)
}

fn advertise(name: &str, address: &Address, node: &Node) -> Result<Address, ConfigError> {
    if address.host.is_empty() {
        return Ok(Address { host: node.hostname.to_owned(), port: address.port });
    }
    if address.is_wildcard() {
        return Err(ConfigError::conflict(format!(
            "listener {name} would be advertised as {address}, which nobody can connect to: put \
             {name}://HOST:{} in advertised.listeners, with a host that its clients can reach",
            address.port
        )));
    }
    Ok(address.clone())
}

fn check_controller_names(
    controller_names: &[String],
    bound_names: &[&str],
    may_vote: bool,
) -> Result<(), ConfigError> {
    if may_vote && controller_names.is_empty() {
        return Err(ConfigError::conflict(
            "a node with the controller role needs a listener for the metadata quorum: add one \
             such as CONTROLLER://:9093 to listeners and set controller.listener.names=CONTROLLER, \
             or set process.roles=broker",
        ));
    }
    match controller_names.iter().find(|name| bound_names.contains(&name.as_str()) != may_vote) {
        None => Ok(()),
        Some(name) if may_vote => Err(ConfigError::conflict(format!(
            "controller.listener.names names {name}, which is not in listeners ({}): \
             add {name}://:9093 or the like there, or correct the name",
            bound_names.join(", ")
        ))),
        Some(name) => Err(ConfigError::conflict(format!(
            "listeners has the controller listener {name}, but this node lacks the controller \
             role: remove the listener, or set process.roles=broker,controller"
        ))),
    }
}

pub(super) fn controller_names(layers: &Layers) -> Vec<String> {
    layers.list(&broker::CONTROLLER_LISTENER_NAMES).iter().map(|name| name.to_uppercase()).collect()
}

pub(super) fn protocol_of(layers: &Layers, name: &str) -> Result<Protocol, ConfigError> {
    let setting = &broker::LISTENER_SECURITY_PROTOCOL_MAP;
    let (mut protocols, controllers) = (protocol_map(layers)?, controller_names(layers));
    let bound = endpoints(layers, &broker::LISTENERS)?;
    let mut in_use = bound.iter().map(|(name, _)| name).chain(&controllers);
    // Whoever secures one listener does not mean to leave that of the controller open.
    let is_plain_by_default = !layers.file.contains_key(setting.name)
        && controllers.iter().any(|it| it == name)
        && in_use.all(|it| protocols.get(it).is_none_or(|it| *it == Protocol::default()));
    let protocol = protocols.remove(name).or(is_plain_by_default.then(Protocol::default));
    protocol.ok_or_else(|| {
        ConfigError::conflict(format!(
            "listener {name} has no protocol: add {name}:PLAINTEXT or {name}:SSL to {}",
            setting.name
        ))
    })
}

fn protocol_map(layers: &Layers) -> Result<BTreeMap<String, Protocol>, ConfigError> {
    let setting = &broker::LISTENER_SECURITY_PROTOCOL_MAP;
    let mut protocols = BTreeMap::new();
    for item in layers.text(setting).unwrap_or_default().split(',').filter(|i| !i.is_empty()) {
        let fault = |fault| malformed(setting, item, fault);
        let (name, protocol) =
            item.rsplit_once(':').ok_or_else(|| fault("is not of the form NAME:PROTOCOL"))?;
        let protocol = Protocol::named(protocol)
            .ok_or_else(|| fault("names none of PLAINTEXT, SSL, SASL_PLAINTEXT and SASL_SSL"))?;
        if protocols.insert(name.trim().to_uppercase(), protocol).is_some_and(|p| p != protocol) {
            return Err(fault("gives its listener a second protocol"));
        }
    }
    Ok(protocols)
}

/// As in Kafka, two listeners share a port only if one is on IPv4 and the other on IPv6 (KIP-797).
fn check_port_is_free(user: &str, bind: &Address, taken: &[Listener]) -> Result<(), ConfigError> {
    let clashes = |other: &&Listener| {
        let families = bind.ip().zip(other.bind.ip());
        other.bind.port == bind.port && families.is_none_or(|(a, b)| a.is_ipv4() == b.is_ipv4())
    };
    match taken.iter().find(clashes) {
        Some(other) => Err(ConfigError::conflict(format!(
            "{user} and listener {} both use port {}: give each a port of its own",
            other.name, bind.port
        ))),
        None => Ok(()),
    }
}

pub(super) fn inter_broker(layers: &Layers, listeners: &[Listener]) -> Result<String, ConfigError> {
    let names = [&broker::INTER_BROKER_LISTENER_NAME, &security::INTER_BROKER_PROTOCOL];
    let name = match names.map(|setting| layers.text(setting)) {
        [Some(_), Some(_)] => {
            return Err(ConfigError::conflict(
                "inter.broker.listener.name and security.inter.broker.protocol are both set: \
                 remove the second",
            ));
        }
        [name, protocol] => name.or(protocol).unwrap_or(PLAINTEXT).to_uppercase(),
    };
    let choices: Vec<_> =
        listeners.iter().filter(|l| !l.is_controller).map(|l| l.name.as_str()).collect();
    if choices.is_empty() {
        return Err(ConfigError::conflict(
            "there is no listener for clients and other brokers: \
             add one such as PLAINTEXT://:9092 to listeners",
        ));
    }
    if !choices.contains(&name.as_str()) {
        return Err(ConfigError::conflict(format!(
            "brokers cannot replicate over listener {name}: \
             set inter.broker.listener.name to one of {}",
            choices.join(", ")
        )));
    }
    Ok(name)
}

pub(super) fn metrics(
    layers: &Layers,
    listeners: &[Listener],
) -> Result<Option<Address>, ConfigError> {
    let setting = &broker::METRICS_LISTENER;
    let Some(text) = layers.text(setting) else { return Ok(None) };
    let address = Address::parse(text).map_err(|fault| malformed(setting, text, fault))?;
    check_port_is_free(setting.name, &address, listeners)?;
    Ok(Some(address))
}
