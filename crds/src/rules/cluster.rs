//! The rules of `KafkaCluster`.

use kube::core::Rule;

use super::field_or;
use crate::{DEFAULT_STORAGE_SIZE, DEFAULT_THROTTLE, DEFAULT_TOPOLOGY_KEY};

/// Leaves room for a zone in a StatefulSet's name, which may have 52 characters.
pub const MAX_NAME_LENGTH: usize = 40;
/// What Kubernetes asks of a Service's name.
pub const NAME_PATTERN: &str = "^[a-z]([-a-z0-9]*[a-z0-9])?$";
pub const NAMESPACE_PATTERN: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
pub const LABEL_KEY_PATTERN: &str =
    "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$";
pub const LABEL_VALUE_PATTERN: &str = "^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$";

pub fn name() -> Rule {
    let name = "self.metadata.name";
    let message = format!(
        "metadata.name must start with a letter, and have at most {MAX_NAME_LENGTH} lower-case \
         letters, digits and hyphens"
    );
    Rule::new(format!("size({name}) <= {MAX_NAME_LENGTH} && {name}.matches('{NAME_PATTERN}')"))
        .message(message.as_str())
}

pub fn factor_fits_the_brokers() -> Rule {
    let factor = field_or("self", "topicDefaults.replicationFactor", "1");
    Rule::new(format!("{factor} <= self.replicas"))
        .field_path(".topicDefaults.replicationFactor")
        .message("topicDefaults.replicationFactor cannot be above replicas")
}

pub fn min_isr_fits_the_factor() -> Rule {
    let min_isr = field_or("self", "topicDefaults.minInSyncReplicas", "1");
    let default_factor = "(self.replicas < 3 ? self.replicas : 3)";
    let factor = field_or("self", "topicDefaults.replicationFactor", default_factor);
    Rule::new(format!("{min_isr} <= {factor}"))
        .field_path(".topicDefaults.minInSyncReplicas")
        .message(
            "topicDefaults.minInSyncReplicas cannot be above topicDefaults.replicationFactor, \
         which defaults to the lower of 3 and replicas",
        )
}

fn storage_size(spec: &str) -> String {
    let size = field_or(spec, "storage.size", &format!("'{DEFAULT_STORAGE_SIZE}'"));
    format!("quantity(string({size}))")
}

pub fn storage_is_no_typo() -> Rule {
    Rule::new(format!("!{}.isLessThan(quantity('1Mi'))", storage_size("self")))
        .field_path(".storage.size")
        .message("storage.size must be at least 1Mi; check its unit")
}

pub fn storage_never_shrinks() -> Rule {
    let message =
        format!("storage.size cannot be lowered (left out, it is {DEFAULT_STORAGE_SIZE})");
    Rule::new(format!("!{}.isLessThan({})", storage_size("self"), storage_size("oldSelf")))
        .field_path(".storage.size")
        .message(message.as_str())
}

/// A rule of the whole resource, since it reads the status. Until then, a typo can be corrected.
pub fn storage_class_is_fixed_once_formed() -> Rule {
    // The empty name means "no class", so it cannot stand for "left out".
    let class = |spec| field_or(spec, "storage.className", "'(default)'");
    let unformed = "!has(oldSelf.status) || !has(oldSelf.status.clusterId)";
    Rule::new(format!("{unformed} || {} == {}", class("self.spec"), class("oldSelf.spec")))
        .field_path(".spec.storage.className")
        .message("storage.className cannot be changed once the cluster has formed")
}

pub fn throttle_is_no_typo() -> Rule {
    let throttle = field_or("self", "rebalance.throttle", &format!("'{DEFAULT_THROTTLE}'"));
    Rule::new(format!("!quantity(string({throttle})).isLessThan(quantity('1Ki'))"))
        .field_path(".rebalance.throttle")
        .message("rebalance.throttle must be at least 1Ki (bytes a second); check its unit")
}

pub fn topology_key_is_immutable() -> Rule {
    let key = |spec| field_or(spec, "rack.topologyKey", &format!("'{DEFAULT_TOPOLOGY_KEY}'"));
    Rule::new(format!("{} == {}", key("self"), key("oldSelf")))
        .field_path(".rack.topologyKey")
        .message("rack.topologyKey cannot be changed")
}
