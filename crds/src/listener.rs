//! Where clients connect.

use std::collections::BTreeMap;

use k8s_openapi::api::networking::v1::NetworkPolicyPeer;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{MAX_REPLICAS, SecretRef, is_default, rules::listener as rules};

/// The most listeners that a cluster has for clients.
pub const MAX_LISTENERS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = rules::name_is_not_reserved(),
    validation = rules::port_is_not_reserved(),
    validation = rules::exposure_is_deliberate(),
    validation = rules::certificates_need_tls(),
    validation = rules::plain_needs_tls_and_passwords(),
    validation = rules::names_go_with_the_operators_certificate(),
    validation = rules::service_needs_an_external_type(),
    validation = rules::balancer_fields_need_a_balancer()
)]
#[serde(rename_all = "camelCase")]
pub struct Listener {
    /// Up to 12 lower-case letters and digits. It is part of the names of its Services.
    #[schemars(length(min = 1, max = rules::MAX_NAME_LENGTH), pattern(rules::NAME_PATTERN))]
    pub name: String,

    /// The port that the brokers listen on, and that of the Services.
    #[schemars(with = "i32", range(min = 1024, max = 65535))]
    pub port: u16,

    /// Internal (the default) is for clients inside Kubernetes. NodePort and LoadBalancer make a
    /// Service of that type for each broker, and one to bootstrap from.
    #[serde(rename = "type", default, skip_serializing_if = "is_default")]
    pub type_: ListenerType,

    /// Whether connections are encrypted. Defaults to false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tls: bool,

    /// How clients prove who they are: None, Scram (a password) or Certificate. An Internal
    /// listener defaults to None, and the other types must say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication: Option<Authentication>,

    /// With Scram and tls, also takes the same passwords by the mechanism PLAIN.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_plain: bool,

    /// A Secret with the tls.crt and tls.key to present, and optionally the ca.crt that clients
    /// should trust. If left out, the operator issues the certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificate_secret: Option<SecretRef>,

    /// More host names and addresses for the certificate that the operator issues.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64), inner(length(max = 253), pattern(rules::SAN_PATTERN)))]
    pub alternative_names: Vec<String>,

    /// The host that each broker gives to clients, in which {id} is its node id and {pod} its pod's
    /// name. Defaults to its name in Kubernetes, its node's address, or its load balancer's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(rules::HOST_TEMPLATE_PATTERN))]
    pub advertised_host: Option<String>,

    /// The host to bootstrap from, for the status and the certificate.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(rules::HOST_PATTERN))]
    pub bootstrap_host: Option<String>,

    /// The addresses of single brokers. They win over advertisedHost.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = MAX_REPLICAS))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["id".into()]))]
    pub brokers: Vec<BrokerAddress>,

    /// The Services of a NodePort or LoadBalancer listener.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service: ListenerService,

    /// Who may connect, under spec.networkPolicy. Defaults to anyone.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub allow_from: Vec<NetworkPolicyPeer>,
}

impl Listener {
    /// The one listener of a cluster whose spec has none.
    pub fn plain() -> Self {
        Self { name: "client".into(), port: 9092, ..Self::default() }
    }

    pub fn authentication(&self) -> Authentication {
        self.authentication.unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ListenerType {
    #[default]
    Internal,
    NodePort,
    LoadBalancer,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Authentication {
    #[default]
    None,
    Scram,
    Certificate,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BrokerAddress {
    /// The node id, which ends the name of the broker's pod.
    #[schemars(range(min = 0))]
    pub id: i32,

    /// The host that it gives to clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(rules::HOST_PATTERN))]
    pub host: Option<String>,

    /// The port that it gives to clients. Defaults to its node port, or else to the listener's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 65535))]
    pub port: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerService {
    /// Annotations for each Service. In a value, {id} is the broker's node id, or "bootstrap".
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 64))]
    pub annotations: BTreeMap<String, String>,

    /// Cluster (the default), or Local, which lets brokers see their clients' addresses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_traffic_policy: Option<TrafficPolicy>,

    /// Fixed node ports, by node id or "bootstrap". Kubernetes chooses the others.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "BTreeMap<String, i32>", extend("maxProperties" = 1001))]
    pub node_ports: BTreeMap<String, i32>,

    /// The class of the load balancers. Kubernetes refuses to change it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 317))]
    pub load_balancer_class: Option<String>,

    /// The networks that the load balancers let in, such as 192.0.2.0/24.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 256), inner(length(max = 64)))]
    pub load_balancer_source_ranges: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TrafficPolicy {
    Cluster,
    Local,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListenerStatus {
    /// The name of the listener.
    pub name: String,
    /// Internal, NodePort or LoadBalancer.
    #[serde(rename = "type")]
    pub type_: ListenerType,
    /// Whether connections are encrypted.
    pub tls: bool,
    /// How clients prove who they are.
    pub authentication: Authentication,
    /// What its clients use as `bootstrap.servers`, once that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_servers: Option<String>,
}
