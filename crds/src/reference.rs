//! References to other objects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::{
    OBJECT_NAME_PATTERN,
    cluster::{MAX_NAME_LENGTH, NAME_PATTERN, NAMESPACE_PATTERN},
};

/// A `KafkaCluster`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterRef {
    /// The name of the KafkaCluster.
    #[schemars(length(min = 1, max = MAX_NAME_LENGTH), pattern(NAME_PATTERN))]
    pub name: String,

    /// The namespace of the KafkaCluster. Defaults to that of this resource. A cluster in another
    /// namespace must list this one in its `allowedNamespaces`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63), pattern(NAMESPACE_PATTERN))]
    pub namespace: Option<String>,
}

/// A Secret in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The name of the Secret.
    #[schemars(length(min = 1, max = 253), pattern(OBJECT_NAME_PATTERN))]
    pub name: String,
}
