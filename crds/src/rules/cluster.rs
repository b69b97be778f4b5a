//! The rules of `KafkaCluster`.

use kube::core::Rule;

use crate::{DEFAULT_STORAGE_SIZE, DEFAULT_TOPOLOGY_KEY};

/// Leaves room for a zone in a StatefulSet's name, which may have 52 characters.
pub const MAX_NAME_LENGTH: usize = 40;
/// What Kubernetes asks of a Service's name.
pub const NAME_PATTERN: &str = "^[a-z]([-a-z0-9]*[a-z0-9])?$";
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
    Rule::new("self.?topicDefaults.?replicationFactor.orValue(1) <= self.replicas")
        .field_path(".topicDefaults.replicationFactor")
        .message("topicDefaults.replicationFactor cannot be above replicas")
}

pub fn min_isr_fits_the_factor() -> Rule {
    Rule::new(
        "self.?topicDefaults.?minInSyncReplicas.orValue(1) <= \
         self.?topicDefaults.?replicationFactor.orValue(self.replicas < 3 ? self.replicas : 3)",
    )
    .field_path(".topicDefaults.minInSyncReplicas")
    .message(
        "topicDefaults.minInSyncReplicas cannot be above topicDefaults.replicationFactor, \
         which defaults to the lower of 3 and replicas",
    )
}

fn is_set(spec: &str, parent: &str, field: &str) -> String {
    format!("(has({spec}.{parent}) && has({spec}.{parent}.{field}))")
}

fn string_or(spec: &str, parent: &str, field: &str, default: &str) -> String {
    format!("({} ? {spec}.{parent}.{field} : '{default}')", is_set(spec, parent, field))
}

fn storage_size(spec: &str) -> String {
    let size = format!("{spec}.storage.size");
    format!(
        "(!{} ? quantity('{DEFAULT_STORAGE_SIZE}') : \
         type({size}) == int ? quantity('0').add(int({size})) : quantity({size}))",
        is_set(spec, "storage", "size")
    )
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

pub fn storage_class_is_immutable() -> Rule {
    // The empty name means "no class", so it cannot stand for "left out".
    let class = |spec| string_or(spec, "storage", "className", "(default)");
    Rule::new(format!("{} == {}", class("self"), class("oldSelf")))
        .field_path(".storage.className")
        .message("storage.className cannot be changed")
}

pub fn topology_key_is_immutable() -> Rule {
    let key = |spec| string_or(spec, "rack", "topologyKey", DEFAULT_TOPOLOGY_KEY);
    Rule::new(format!("{} == {}", key("self"), key("oldSelf")))
        .field_path(".rack.topologyKey")
        .message("rack.topologyKey cannot be changed")
}
