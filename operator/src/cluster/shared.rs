//! The objects that all of a cluster's zones share.

use klamm_crds::KafkaCluster;
use serde_json::json;

use super::{
    child::{Child, Kind},
    identity::{IDENTITY_KEY, Identity},
    names::{CLIENT_PORT, CONTROLLER_PORT, INTERNAL_PORT, METRICS_PORT, Names},
    properties::{self, PROPERTIES_KEY},
    settings::{ACCEPTED_KEY, Accepted},
    stored,
};

pub fn config_map(
    cluster: &KafkaCluster,
    identity: &Identity,
    accepted: &Accepted,
) -> serde_json::Result<Child> {
    let names = Names::of(cluster);
    let mut properties = properties::behaviour(identity, &accepted.in_file());
    properties.extend(properties::membership(&names, identity));
    let body = json!({"data": {
        PROPERTIES_KEY: properties::render(&properties),
        ACCEPTED_KEY: stored::encode(accepted)?,
        IDENTITY_KEY: stored::encode(identity)?,
    }});
    Ok(Child::new(cluster, Kind::ConfigMap, names.config(), None, body))
}

pub fn services(cluster: &KafkaCluster) -> [Child; 2] {
    let names = Names::of(cluster);
    let selector = names.selector(None);
    let port = |name: &str, port: u16| json!({"name": name, "port": port, "targetPort": name});
    let headless = json!({"spec": {
        "clusterIP": "None",
        // Brokers must find each other before any of them is ready.
        "publishNotReadyAddresses": true,
        "selector": selector,
        "ports": [
            port("client", CLIENT_PORT),
            port("internal", INTERNAL_PORT),
            port("controller", CONTROLLER_PORT),
            port("metrics", METRICS_PORT),
        ],
    }});
    let bootstrap = json!({"spec": {"selector": selector, "ports": [port("client", CLIENT_PORT)]}});
    [
        Child::new(cluster, Kind::Service, names.brokers(), None, headless),
        Child::new(cluster, Kind::Service, names.bootstrap_service(), None, bootstrap),
    ]
}
