//! References to other objects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::cluster::{MAX_NAME_LENGTH, NAME_PATTERN};

/// A `KafkaCluster` in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterRef {
    /// The name of the KafkaCluster.
    #[schemars(length(min = 1, max = MAX_NAME_LENGTH), pattern(NAME_PATTERN))]
    pub name: String,
}

/// A Secret in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The name of the Secret.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}
