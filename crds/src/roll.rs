//! How a cluster's brokers restart, and how far they have come.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::is_default;

/// The most pods, and the most partitions, that a status lists.
pub const MAX_NAMES_IN_ROLL: usize = 20;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Roll {
    /// Broker, the default, restarts one broker at a time. Zone restarts all the brokers of a zone
    /// at once, if every partition and the quorum can spare them, and otherwise one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<RollUnit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RollUnit {
    Broker,
    Zone,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollStatus {
    /// The pods that restart next, up to 20. Left out once the last has restarted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pods: Vec<String>,

    /// Why they restart.
    pub reason: String,

    /// The pods that have yet to restart, those in `pods` included.
    pub pods_left: i32,

    /// What has to happen before the roll goes on.
    pub waiting_for: String,

    /// The partitions that hold the roll up, as topic-index, up to 20.
    #[serde(default, skip_serializing_if = "is_default")]
    pub blocking_partitions: Vec<String>,
}
