//! The Services through which clients outside Kubernetes come in.

use std::collections::BTreeMap;

use klamm_crds::{KafkaCluster, LISTENER_LABEL, Listener, ListenerType};
use serde_json::json;

use crate::cluster::{
    child::{Child, Kind},
    identity::Broker,
    names::Names,
};

/// In place of a node id: the Service that leads to any ready broker.
pub const BOOTSTRAP: &str = "bootstrap";
const POD_NAME_LABEL: &str = "statefulset.kubernetes.io/pod-name";

/// Each of the listener's Services: whose it is, and the pod that it leads to.
fn targets<'a>(listener: &Listener, brokers: &'a [Broker]) -> Vec<(String, Option<&'a str>)> {
    if listener.type_ == ListenerType::Internal {
        return Vec::new();
    }
    let own = brokers.iter().map(|broker| (broker.id.to_string(), Some(&*broker.pod)));
    own.chain([(BOOTSTRAP.into(), None)]).collect()
}

pub fn service_names(cluster: &KafkaCluster, brokers: &[Broker]) -> Vec<String> {
    let (names, mut all) = (Names::of(cluster), Vec::new());
    for listener in &cluster.spec.listeners {
        let targets = targets(listener, brokers).into_iter();
        all.extend(targets.map(|(whose, _)| names.listener_service(&listener.name, &whose)));
    }
    all
}

pub fn all(cluster: &KafkaCluster, listener: &Listener, brokers: &[Broker]) -> Vec<Child> {
    let (names, options) = (Names::of(cluster), &listener.service);
    let service = |(whose, pod): (String, Option<&str>)| {
        let mut selector = names.selector(None);
        selector.extend(pod.map(|pod| (POD_NAME_LABEL, pod.to_owned())));
        let annotations =
            options.annotations.iter().map(|(key, it)| (key, it.replace("{id}", &whose)));
        let ranges = &options.load_balancer_source_ranges;
        let body = json!({
            "metadata": {
                "labels": {LISTENER_LABEL: listener.name},
                "annotations": BTreeMap::from_iter(annotations),
            },
            "spec": {
                "type": listener.type_,
                "selector": selector,
                // A broker leads partitions before it is ready, and while it hands them over.
                "publishNotReadyAddresses": pod.map(|_| true),
                "externalTrafficPolicy": options.external_traffic_policy,
                "loadBalancerClass": options.load_balancer_class,
                "loadBalancerSourceRanges": (!ranges.is_empty()).then_some(ranges),
                "ports": [{
                    "name": listener.name,
                    "port": listener.port,
                    "targetPort": super::port_name(listener),
                    "nodePort": options.node_ports.get(&whose),
                }],
            },
        });
        Child::new(
            cluster,
            Kind::Service,
            names.listener_service(&listener.name, &whose),
            None,
            body,
        )
    };
    targets(listener, brokers).into_iter().map(service).collect()
}
