//! The objects that all of a cluster's zones share.

use klamm_crds::{KafkaCluster, Listener, ListenerType};
use serde_json::json;

use super::{
    child::{Child, Kind},
    identity::{IDENTITY_KEY, Identity},
    listeners::{self, InForce, LISTENERS_KEY},
    names::{METRICS_PORT, Names, OPERATOR_PORT, OWN_LISTENERS},
    properties::{self, PROPERTIES_KEY},
    settings::{ACCEPTED_KEY, Accepted},
    stored,
};

pub fn config_map(
    cluster: &KafkaCluster,
    identity: &Identity,
    accepted: &Accepted,
    listeners: &InForce,
) -> serde_json::Result<Child> {
    let names = Names::of(cluster);
    let mut properties =
        properties::behaviour(cluster, identity, &listeners.all, &accepted.in_file());
    properties.extend(properties::membership(&names, identity));
    let mut body = json!({"data": {
        PROPERTIES_KEY: properties::render(&properties),
        ACCEPTED_KEY: stored::encode(accepted)?,
        IDENTITY_KEY: stored::encode(identity)?,
        LISTENERS_KEY: stored::encode(listeners)?,
        "admin.properties": properties::render(&listeners::admin_settings()),
    }});
    for (file, address) in listeners.files() {
        body["data"][file] = address.into();
    }
    Ok(Child::new(cluster, Kind::ConfigMap, names.config(), None, body))
}

pub fn services(cluster: &KafkaCluster, listeners: &[Listener]) -> [Child; 2] {
    let names = Names::of(cluster);
    let selector = names.selector(None);
    let port = |name: &str, port: u16| json!({"name": name, "port": port, "targetPort": name});
    let internal = listeners.iter().filter(|listener| listener.type_ == ListenerType::Internal);
    let internal: Vec<_> = internal.map(|listener| port(&listener.name, listener.port)).collect();
    let own = OWN_LISTENERS.map(|(name, number)| port(name, number));
    let all = [&internal[..], &own, &[port("metrics", METRICS_PORT)]].concat();
    let first = [internal, vec![port("operator", OPERATOR_PORT)]].concat();
    let headless = json!({"spec": {
        "clusterIP": "None",
        // Brokers must find each other before any of them is ready.
        "publishNotReadyAddresses": true,
        "selector": selector,
        "ports": all,
    }});
    let bootstrap = json!({"spec": {"selector": selector, "ports": first}});
    [
        Child::new(cluster, Kind::Service, names.brokers(), None, headless),
        Child::new(cluster, Kind::Service, names.bootstrap_service(), None, bootstrap),
    ]
}
