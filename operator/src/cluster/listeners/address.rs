//! Works out a listener's addresses from the spec, its Services and the pods.

use std::{collections::BTreeSet, fmt, net::IpAddr, str::FromStr};

use k8s_openapi::api::core::v1::Pod;
use klamm_client::{Address, AddressError};
use klamm_crds::{Listener, ListenerType};
use rustls::pki_types::ServerName;
use serde_json::Value;

use super::services::BOOTSTRAP;
use crate::{
    cluster::{child::Kind, identity::Broker, names::Names, observed::Observed},
    report::Problem,
};

/// A few nodes are enough to bootstrap from.
const NODES_IN_STATUS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Advertised {
    /// `None` stands for the address of whichever node the broker starts on.
    pub host: Option<String>,
    port: u16,
}

impl Advertised {
    pub fn is(&self, told: &Address, pod: &Pod) -> bool {
        let host = self.host.as_ref().or(node_address(pod));
        self.port == told.port && host.is_none_or(|host| canonical(host) == canonical(&told.host))
    }
}

impl fmt::Display for Advertised {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Address { host: self.host.clone().unwrap_or_default(), port: self.port }.fmt(formatter)
    }
}

impl FromStr for Advertised {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        match text.trim().strip_prefix(':').and_then(|port| port.parse().ok()) {
            Some(port) => Ok(Self { host: None, port }),
            None => {
                text.trim().parse().map(|Address { host, port }| Self { host: Some(host), port })
            }
        }
    }
}

pub fn canonical(host: &str) -> String {
    let name = || host.trim_end_matches('.').to_ascii_lowercase();
    host.parse::<IpAddr>().map_or_else(|_| name(), |address| address.to_string())
}

/// The listener's entry in a value of `advertised.listeners`.
pub fn among(advertised: &str, listener: &Listener) -> Option<Address> {
    let mut entries = advertised.split(',').filter_map(|entry| entry.trim().split_once("://"));
    entries.find(|(name, _)| name.eq_ignore_ascii_case(&listener.name))?.1.parse().ok()
}

fn is_host(text: &str) -> bool {
    ServerName::try_from(text).is_ok()
}

fn given_host(listener: &Listener, broker: &Broker) -> Option<String> {
    let own =
        listener.brokers.iter().find(|it| it.id == broker.id.0).and_then(|it| it.host.as_ref());
    let host = own.or(listener.advertised_host.as_ref())?;
    Some(host.replace("{id}", &broker.id.to_string()).replace("{pod}", &broker.pod))
}

/// Refuses what the schema cannot.
pub fn check(listener: &Listener, brokers: &[Broker]) -> Result<(), Problem> {
    let invalid = |fault: String| {
        Err(Problem::fault("InvalidListener", format!("Listener {}: {fault}", listener.name)))
    };
    let names = listener.alternative_names.iter().map(|it| it.trim_start_matches("*.").to_owned());
    let hosts = brokers.iter().filter_map(|broker| given_host(listener, broker));
    let mut hosts = hosts.chain(names).chain(listener.bootstrap_host.clone());
    let is_nowhere = |host: &str| host.parse().is_ok_and(|it: IpAddr| it.is_unspecified());
    if let Some(host) = hosts.find(|host| !is_host(host) || is_nowhere(host)) {
        return invalid(format!(
            "{host:?} is no host name or address that a client can connect to"
        ));
    }
    let is_id = |key: &String| key.parse::<u32>().is_ok_and(|id| id.to_string() == *key);
    if let Some(key) = listener.service.node_ports.keys().find(|it| *it != BOOTSTRAP && !is_id(it))
    {
        return invalid(format!("service.nodePorts[{key:?}] is neither a node id nor {BOOTSTRAP}"));
    }
    // Node ports differ by themselves.
    let mut seen = BTreeSet::new();
    for broker in brokers.iter().filter(|_| listener.type_ != ListenerType::NodePort) {
        let port = given_port(listener, broker).unwrap_or(listener.port);
        if let Some(host) = given_host(listener, broker)
            && !seen.insert((canonical(&host), port))
        {
            return invalid(format!(
                "two brokers would be at {host}:{port}; use {{id}} in advertisedHost"
            ));
        }
    }
    Ok(())
}

fn given_port(listener: &Listener, broker: &Broker) -> Option<u16> {
    listener.brokers.iter().find(|it| it.id == broker.id.0)?.port
}

fn service<'a>(
    names: &Names,
    listener: &Listener,
    whose: &str,
    observed: &'a Observed,
) -> &'a Value {
    let service = observed.child(Kind::Service, &names.listener_service(&listener.name, whose));
    service.map_or(&Value::Null, |service| &service.data)
}

fn node_port(service: &Value) -> Option<u16> {
    service["spec"]["ports"][0]["nodePort"].as_u64()?.try_into().ok()
}

fn balancer_hosts(service: &Value) -> impl Iterator<Item = String> {
    let ingress = service["status"]["loadBalancer"]["ingress"].as_array().into_iter().flatten();
    let hosts = ingress.flat_map(|it| [&it["hostname"], &it["ip"]]).filter_map(Value::as_str);
    hosts.filter(|host| is_host(host)).map(str::to_owned)
}

fn node_address(pod: &Pod) -> Option<&String> {
    pod.status.as_ref()?.host_ip.as_ref()
}

/// `None` until Kubernetes has given its Service an address.
pub fn of_broker(
    names: &Names,
    listener: &Listener,
    broker: &Broker,
    observed: &Observed,
) -> Option<Advertised> {
    let service = service(names, listener, &broker.id.to_string(), observed);
    let host = given_host(listener, broker);
    let (host, port) = match listener.type_ {
        ListenerType::Internal => (host.or(Some(names.client_host(&broker.pod))), listener.port),
        ListenerType::NodePort => (host, node_port(service)?),
        // A name that is given leads nowhere until the balancer exists.
        ListenerType::LoadBalancer => {
            (host.or(Some(balancer_hosts(service).next()?)), listener.port)
        }
    };
    Some(Advertised { host, port: given_port(listener, broker).unwrap_or(port) })
}

/// `None` until Kubernetes has given the bootstrap Service an address.
pub fn bootstrap_port(names: &Names, listener: &Listener, observed: &Observed) -> Option<u16> {
    let service = service(names, listener, BOOTSTRAP, observed);
    match listener.type_ {
        ListenerType::Internal => Some(listener.port),
        ListenerType::NodePort => node_port(service),
        ListenerType::LoadBalancer => balancer_hosts(service).next().map(|_| listener.port),
    }
}

/// The hosts that Kubernetes provides, the best first.
fn provided_hosts(names: &Names, listener: &Listener, observed: &Observed) -> Vec<String> {
    match listener.type_ {
        ListenerType::Internal => {
            let (service, namespace) = (names.bootstrap_service(), &names.namespace);
            let long = format!("{service}.{namespace}");
            vec![format!("{long}.svc"), long, service, names.client_host("*")]
        }
        ListenerType::NodePort => {
            let nodes = observed.pods.values().filter_map(node_address).cloned();
            BTreeSet::from_iter(nodes).into_iter().collect()
        }
        ListenerType::LoadBalancer => {
            balancer_hosts(service(names, listener, BOOTSTRAP, observed)).collect()
        }
    }
}

pub fn bootstrap_hosts(names: &Names, listener: &Listener, observed: &Observed) -> Vec<String> {
    listener
        .bootstrap_host
        .iter()
        .cloned()
        .chain(provided_hosts(names, listener, observed))
        .collect()
}

pub fn bootstrap_servers(
    names: &Names,
    listener: &Listener,
    observed: &Observed,
) -> Option<String> {
    let port = bootstrap_port(names, listener, observed)?;
    let is_nodes = listener.type_ == ListenerType::NodePort && listener.bootstrap_host.is_none();
    let hosts = bootstrap_hosts(names, listener, observed).into_iter();
    let hosts = hosts.take(if is_nodes { NODES_IN_STATUS } else { 1 });
    let servers: Vec<_> = hosts.map(|host| Address { host, port }.to_string()).collect();
    (!servers.is_empty()).then(|| servers.join(","))
}
