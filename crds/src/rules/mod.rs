//! The CEL rules that the API server checks at `kubectl apply`.
//!
//! A rule on an optional field is skipped when that field is absent from the old or the new
//! object. So these rules sit on the spec or the root, which always exist, and fill in defaults.

pub mod cluster;
pub mod group;
pub mod listener;
pub mod pod;
pub mod security;
pub mod topic;
pub mod user;

use kube::core::Rule;

pub const DURATION_PATTERN: &str = "^([0-9]{1,6}(ms|s|m|h)){1,3}$";
pub const OBJECT_NAME_PATTERN: &str = "^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
pub const TOPIC_NAME_PATTERN: &str = "^[a-zA-Z0-9._-]+$";

/// CEL for whether `object` has the field at the dotted `path`.
fn is_set(object: &str, path: &str) -> String {
    let ends = path.match_indices('.').map(|(end, _)| end).chain([path.len()]);
    let checks: Vec<_> = ends.map(|end| format!("has({object}.{})", &path[..end])).collect();
    checks.join(" && ")
}

/// CEL for that field, or else `default`. The API server cannot bound the cost of `orValue`.
fn field_or(object: &str, path: &str, default: &str) -> String {
    format!("({} ? {object}.{path} : {default})", is_set(object, path))
}

pub fn cluster_ref_is_immutable() -> Rule {
    Rule::new("self.clusterRef.name == oldSelf.clusterRef.name")
        .field_path(".clusterRef.name")
        .message("clusterRef.name cannot be changed")
}

/// A rule cannot see `metadata.namespace`, so even spelling out the default counts as a change.
pub fn cluster_namespace_is_immutable() -> Rule {
    let namespace = |spec| field_or(spec, "clusterRef.__namespace__", "''");
    Rule::new(format!("{} == {}", namespace("self"), namespace("oldSelf")))
        .field_path(".clusterRef.namespace")
        .message("clusterRef.namespace cannot be changed, added or removed")
}

/// For a field of the spec that defaults to the resource's name. Spelling it out is no change.
pub fn name_is_immutable(field: &str) -> Rule {
    let name = |object: &str| {
        field_or(&format!("{object}.spec"), field, &format!("{object}.metadata.name"))
    };
    Rule::new(format!("{} == {}", name("self"), name("oldSelf")))
        .field_path(format!(".spec.{field}"))
        .message(format!("{field} cannot be changed").as_str())
}
