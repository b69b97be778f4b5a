//! Broker settings that are each valid, but do not work together.

use super::broker;
use super::definition::Setting;
use super::layers::Layers;

/// Two settings with which a broker must not start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    pub names: [&'static str; 2],
    /// Names both, with their values and the remedy.
    pub message: String,
}

struct Order {
    lower: Setting,
    upper: Setting,
    may_be_equal: bool,
    otherwise: &'static str,
}

const ORDERS: &[Order] = &[
    Order {
        lower: broker::HEARTBEAT_INTERVAL_MS,
        upper: broker::SESSION_TIMEOUT_MS,
        may_be_equal: false,
        otherwise: "healthy brokers would be fenced: make the timeout several times the interval",
    },
    Order {
        lower: broker::REPLICA_FETCH_WAIT_MAX_MS,
        upper: broker::REPLICA_LAG_TIME_MAX_MS,
        may_be_equal: true,
        otherwise: "idle followers would drop out of sync: lower the first or raise the second",
    },
    Order {
        lower: broker::GROUP_MIN_SESSION_TIMEOUT_MS,
        upper: broker::GROUP_MAX_SESSION_TIMEOUT_MS,
        may_be_equal: true,
        otherwise: "no consumer could join a group: lower the first or raise the second",
    },
    Order {
        lower: broker::CONSUMER_HEARTBEAT_INTERVAL_MS,
        upper: broker::CONSUMER_SESSION_TIMEOUT_MS,
        may_be_equal: false,
        otherwise: "healthy members would be removed: make the timeout several times the interval",
    },
    bound(broker::CONSUMER_MIN_SESSION_TIMEOUT_MS, broker::CONSUMER_SESSION_TIMEOUT_MS),
    bound(broker::CONSUMER_SESSION_TIMEOUT_MS, broker::CONSUMER_MAX_SESSION_TIMEOUT_MS),
    bound(broker::CONSUMER_MIN_HEARTBEAT_INTERVAL_MS, broker::CONSUMER_HEARTBEAT_INTERVAL_MS),
    bound(broker::CONSUMER_HEARTBEAT_INTERVAL_MS, broker::CONSUMER_MAX_HEARTBEAT_INTERVAL_MS),
    bound(broker::CONSUMER_MIN_ASSIGNMENT_INTERVAL_MS, broker::CONSUMER_ASSIGNMENT_INTERVAL_MS),
    bound(broker::CONSUMER_ASSIGNMENT_INTERVAL_MS, broker::CONSUMER_MAX_ASSIGNMENT_INTERVAL_MS),
];

const fn bound(lower: Setting, upper: Setting) -> Order {
    let otherwise = "the groups' default is out of bounds: lower the first or raise the second";
    Order { lower, upper, may_be_equal: true, otherwise }
}

/// Every conflict among the values in force, the defaults included.
pub fn conflicts(layers: &Layers) -> Vec<Conflict> {
    let check = |Order { lower, upper, may_be_equal, otherwise }: &Order| {
        let (low, high) = (layers.integer(lower)?, layers.integer(upper)?);
        let (holds, fault) =
            if *may_be_equal { (low <= high, "is above") } else { (low < high, "is not below") };
        let (lower, upper) = (lower.name, upper.name);
        (!holds).then(|| Conflict {
            names: [lower, upper],
            message: format!("{lower} ({low}) {fault} {upper} ({high}), so {otherwise}"),
        })
    };
    ORDERS.iter().filter_map(check).collect()
}
