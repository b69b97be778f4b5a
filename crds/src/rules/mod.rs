//! The CEL rules that the API server checks at `kubectl apply`.
//!
//! A rule on an optional field is skipped when that field is absent from the old or the new
//! object. So these rules sit on the spec or the root, which always exist, and fill in defaults.
//! They read optional strings with `has()`: the API server cannot bound the cost of `orValue` there.

pub mod cluster;
pub mod topic;

use kube::core::Rule;

pub const TOPIC_NAME_PATTERN: &str = "^[a-zA-Z0-9._-]+$";

pub fn cluster_ref_is_immutable() -> Rule {
    Rule::new("self.clusterRef.name == oldSelf.clusterRef.name")
        .field_path(".clusterRef.name")
        .message("clusterRef.name cannot be changed")
}

/// For a field of the spec that defaults to the resource's name. Spelling it out is no change.
pub fn name_is_immutable(field: &str) -> Rule {
    let name = |object: &str| {
        format!("(has({object}.spec.{field}) ? {object}.spec.{field} : {object}.metadata.name)")
    };
    Rule::new(format!("{} == {}", name("self"), name("oldSelf")))
        .field_path(format!(".spec.{field}"))
        .message(format!("{field} cannot be changed").as_str())
}
