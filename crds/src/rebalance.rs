//! How a cluster moves data between its brokers, and how far it has come.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Quantity, is_default};

/// The rate of moves when `rebalance.throttle` is left out.
pub const DEFAULT_THROTTLE: &str = "50Mi";
/// The most planned moves that a status lists.
pub const MAX_MOVES_IN_STATUS: usize = 20;

/// No network is faster than 1 TiB a second.
const MAX_THROTTLE: i64 = 1 << 40;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rebalance {
    /// The bytes a second that moves may copy into or out of any one broker, and at which a
    /// replaced disk is filled. Defaults to 50Mi. An edit also applies to what is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle: Option<Quantity>,

    /// Whether the operator starts moves. Defaults to true. If false, status.rebalance shows the
    /// plan, and whatever needs data to move waits: scale-in, and changes of a replication factor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auto: Option<bool>,
}

impl Rebalance {
    /// The throttle in bytes a second, with the default filled in.
    pub fn bytes_per_second(&self) -> i64 {
        let throttle = self.throttle.clone().unwrap_or_else(|| DEFAULT_THROTTLE.into());
        let bytes = throttle.thousandths().and_then(|it| i64::try_from(it / 1000).ok());
        bytes.unwrap_or(MAX_THROTTLE).min(MAX_THROTTLE)
    }

    pub fn is_automatic(&self) -> bool {
        self.auto.unwrap_or(true)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RebalanceState {
    #[default]
    Running,
    Planned,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RebalanceStatus {
    /// Running, whoever started the moves, or Planned if they wait for rebalance.auto.
    pub state: RebalanceState,

    /// The partitions that move now or are yet to.
    pub partitions_left: i32,

    /// The bytes that are yet to be copied, once they have been measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_left: Option<i64>,

    /// The rate of copying in the whole cluster, over the last 10 seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_per_second: Option<i64>,

    /// The estimated time to the end, from measuredTime. Left out if there is no telling.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds_left: Option<i64>,

    /// The throttle in force, in bytes a second for each broker. Left out if there is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttle: Option<i64>,

    /// Whether producers write to the moving partitions at least as fast as they are copied, so
    /// that the moves can never finish.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outpaced: bool,

    /// What else keeps moves from going on, such as a broker that is down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,

    /// The 20 largest moves of a plan that has not been started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plan: Vec<PlannedMove>,

    /// When these figures were read. They are written at most every 10 seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured_time: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedMove {
    /// The name of the topic in Kafka.
    pub topic: String,
    /// The index of the partition.
    pub partition: i32,
    /// The node ids of its replicas now.
    pub from: Vec<i32>,
    /// Those after the move.
    pub to: Vec<i32>,
    /// The bytes that would be copied.
    pub bytes: i64,
}
