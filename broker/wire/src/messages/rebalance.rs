//! Klamm's own APIs for the controller's balancer: what it is to do, and how far it has come.

use crate::{ApiKey, ErrorCode, NodeId};

/// Values of [`AlterRebalanceRequest::action`].
pub mod action {
    /// Returns the moves that `START` would lead to, and changes nothing.
    pub const PLAN: i8 = 0;
    /// Starts a rebalance, or adds to the one that runs. Repeating it is harmless.
    pub const START: i8 = 1;
    /// Ends the rebalance, and takes back every move that is under way. Only `drain` counts.
    pub const CANCEL: i8 = 2;
    /// Changes the throttle of the rebalance that runs, if one does. Only `throttle` counts.
    pub const THROTTLE: i8 = 3;
    /// Sets the draining brokers, and starts no rebalance. Only `drain` counts.
    pub const MARK: i8 = 4;
}

/// Values of a throttle that are no rate.
pub mod throttle {
    /// In a request: that of the rebalance that runs, or else [`DEFAULT`].
    pub const UNCHANGED: i64 = 0;
    pub const UNLIMITED: i64 = -1;
    pub const DEFAULT: i64 = 50 << 20;
}

super::declare! {
    pub struct AlterRebalanceRequest [
        0..=0, flexible 0.., key ApiKey::ALTER_REBALANCE => AlterRebalanceResponse
    ] {
        action: i8,
        /// Balance racks, replicas, bytes and leaders. Otherwise only what must move does.
        even_out: bool,
        /// All the brokers that are to be empty, get no new replicas and give up their votes. That
        /// outlasts the rebalance. Null leaves the set as it is.
        drain: Option<Vec<NodeId>>,
        factors: Vec<TopicFactor>,
        /// The caller's own moves. They start at once, and cannot go with `even_out` or `factors`.
        moves: Vec<WantedMove>,
        /// Bytes a second into or out of any one broker.
        throttle: i64,
        /// A rebalance that runs already keeps its throttle.
        keeps_throttle: bool,
    }

    pub struct TopicFactor {
        topic: String,
        factor: i16,
    }

    pub struct WantedMove {
        topic: String,
        partition: i32,
        replicas: Vec<NodeId>,
    }

    pub struct AlterRebalanceResponse [0..=0, flexible 0..] {
        /// `INVALID_REPLICATION_FACTOR` if too few brokers would be left for the topic that the
        /// message names. With any error, nothing has changed.
        error_code: ErrorCode,
        error_message: Option<String>,
        /// For `PLAN`.
        moves: Vec<PlannedMove>,
    }

    pub struct PlannedMove {
        topic: String,
        partition: i32,
        from: Vec<NodeId>,
        to: Vec<NodeId>,
        /// What would be copied: the partition's size, times its new replicas.
        bytes: i64,
    }

    pub struct DescribeRebalanceRequest [
        0..=0, flexible 0.., key ApiKey::DESCRIBE_REBALANCE => DescribeRebalanceResponse
    ] {}

    /// The figures also count moves that `AlterPartitionReassignments` started.
    pub struct DescribeRebalanceResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        error_message: Option<String>,
        /// A rebalance runs. It is true from the reply to `START` until nothing is left to move.
        is_running: bool,
        evens_out: bool,
        throttle: i64 = throttle::UNLIMITED,
        /// The factors that it was asked for, reached or not.
        factors: Vec<TopicFactor>,
        moving_partitions: i32,
        /// Those that move now, and those that are planned to.
        partitions_left: i32,
        /// This and the rate are -1 until they have been measured.
        bytes_left: i64 = -1,
        /// Of copying, in the whole cluster.
        bytes_per_second: i64 = -1,
        /// -1 if there is no telling.
        seconds_left: i64 = -1,
        /// Producers write to moving partitions at least as fast as they are copied.
        is_outpaced: bool,
        /// What else keeps moves from going on, such as a broker that is down.
        obstacle: Option<String>,
        brokers: Vec<BrokerLoad>,
    }

    pub struct BrokerLoad {
        id: NodeId,
        rack: Option<String>,
        is_fenced: bool,
        is_draining: bool,
        is_voter: bool,
        /// Those that are still being copied to it or away from it count.
        replicas: i32,
        leaders: i32,
    }
}
