//! Who may reach which of the brokers' ports.

use klamm_crds::KafkaCluster;
use serde_json::{Value, json};

use super::InForce;
use crate::{
    Options,
    cluster::{
        child::{Child, Kind},
        names::{CONTROLLER_PORT, METRICS_PORT, Names, OPERATOR_PORT, REPLICATION_PORT},
    },
    context::OPERATOR,
};

pub fn network_policy(
    cluster: &KafkaCluster,
    listeners: &InForce,
    options: &Options,
) -> Option<Child> {
    let rules = Some(&cluster.spec.network_policy).filter(|rules| rules.enabled)?;
    let names = Names::of(cluster);
    let brokers = json!({"podSelector": {"matchLabels": names.selector(None)}});
    let operator = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": options.operator_namespace}},
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": OPERATOR}},
    });
    // With no peers, a rule lets anyone in.
    let rule = |ports: &[u16], peers: Vec<Value>| {
        let ports: Vec<_> = ports.iter().map(|it| json!({"port": it, "protocol": "TCP"})).collect();
        json!({"ports": ports, "from": (!peers.is_empty()).then_some(peers)})
    };
    let mut ingress = vec![
        rule(&[REPLICATION_PORT, CONTROLLER_PORT], vec![brokers.clone()]),
        rule(&[OPERATOR_PORT], vec![brokers, operator.clone()]),
        rule(&[METRICS_PORT], rules.metrics_from.iter().map(|peer| json!(peer)).collect()),
    ];
    for listener in &listeners.all {
        // A listener whose edit is held back still follows the spec in whom it lets in.
        let wanted = cluster.spec.listeners.iter().find(|it| it.name == listener.name);
        let mut peers: Vec<_> =
            wanted.unwrap_or(listener).allow_from.iter().map(|it| json!(it)).collect();
        // The operator probes for the listener's certificates.
        peers.extend((listener.tls && !peers.is_empty()).then(|| operator.clone()));
        ingress.push(rule(&[listener.port], peers));
    }
    let body = json!({"spec": {
        "podSelector": {"matchLabels": names.selector(None)},
        "policyTypes": ["Ingress"],
        "ingress": ingress,
    }});
    Some(Child::new(cluster, Kind::NetworkPolicy, names.brokers(), None, body))
}
