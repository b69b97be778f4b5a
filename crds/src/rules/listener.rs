//! The rules of `KafkaCluster.spec.listeners`.

use kube::core::Rule;

use super::field_or;

/// `CLUSTER-LISTENER-bootstrap` is the name of a Service, which may have 63 characters.
pub const MAX_NAME_LENGTH: usize = 12;
pub const NAME_PATTERN: &str = "^[a-z][a-z0-9]*$";
pub const HOST_PATTERN: &str = "^[a-zA-Z0-9.:-]+$";
pub const HOST_TEMPLATE_PATTERN: &str = "^([a-zA-Z0-9.:-]|[{](id|pod)[}])+$";
pub const SAN_PATTERN: &str = "^([*][.])?[a-zA-Z0-9.:-]+$";

const HAS_TLS: &str = "(has(self.tls) && self.tls)";

fn type_() -> String {
    field_or("self", "type", "'Internal'")
}

fn authentication() -> String {
    field_or("self", "authentication", "'None'")
}

pub fn name_is_not_reserved() -> Rule {
    Rule::new("!(self.name in ['controller', 'metrics', 'operator', 'replication'])")
        .field_path(".name")
        .message("the names controller, metrics, operator and replication belong to the operator")
}

pub fn port_is_not_reserved() -> Rule {
    Rule::new("!(self.port in [9090, 9091, 9093, 9404])")
        .field_path(".port")
        .message("the ports 9090, 9091, 9093 and 9404 belong to the operator")
}

pub fn ports_differ() -> Rule {
    Rule::new("self.all(one, self.exists_one(other, other.port == one.port))")
        .message("two listeners have the same port")
}

pub fn exposure_is_deliberate() -> Rule {
    Rule::new(format!("{} == 'Internal' || has(self.authentication)", type_()))
        .field_path(".authentication")
        .message("a NodePort or LoadBalancer listener must set authentication, if only to None")
}

pub fn certificates_need_tls() -> Rule {
    let has_none = "!has(self.certificateSecret) && !has(self.alternativeNames)";
    Rule::new(format!("{HAS_TLS} || ({} != 'Certificate' && {has_none})", authentication()))
        .field_path(".tls")
        .message("authentication: Certificate, certificateSecret and alternativeNames need tls")
}

pub fn plain_needs_tls_and_passwords() -> Rule {
    let allows = field_or("self", "allowPlain", "false");
    Rule::new(format!("!{allows} || ({HAS_TLS} && {} == 'Scram')", authentication()))
        .field_path(".allowPlain")
        .message("allowPlain needs tls and authentication: Scram")
}

pub fn names_go_with_the_operators_certificate() -> Rule {
    Rule::new("!has(self.certificateSecret) || !has(self.alternativeNames)")
        .field_path(".alternativeNames")
        .message("alternativeNames cannot be added to the certificate in certificateSecret")
}

pub fn service_needs_an_external_type() -> Rule {
    Rule::new(format!("!has(self.service) || {} != 'Internal'", type_()))
        .field_path(".service")
        .message("service needs the type NodePort or LoadBalancer")
}

pub fn balancer_fields_need_a_balancer() -> Rule {
    let has_none =
        "!has(self.service.loadBalancerClass) && !has(self.service.loadBalancerSourceRanges)";
    Rule::new(format!("!has(self.service) || {} == 'LoadBalancer' || ({has_none})", type_()))
        .field_path(".service")
        .message("loadBalancerClass and loadBalancerSourceRanges need the type LoadBalancer")
}

/// A rule of the spec.
pub fn peers_need_a_policy() -> Rule {
    let enabled = field_or("self", "networkPolicy.enabled", "false");
    Rule::new(format!(
        "{enabled} || !has(self.listeners) || self.listeners.all(it, !has(it.allowFrom))"
    ))
    .field_path(".listeners")
    .message("a listener's allowFrom needs networkPolicy.enabled")
}
