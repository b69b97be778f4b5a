//! The types of the status conditions.

pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

/// On every kind: the spec is in force, and what it describes is healthy.
pub const READY: &str = "Ready";

/// On a `KafkaCluster`: the cluster has formed and answers clients, even if it is not `Ready`.
pub const AVAILABLE: &str = "Available";

/// On a `KafkaCluster`: the disruption budget lets a node drain evict one broker.
pub const EVICTION_ALLOWED: &str = "EvictionAllowed";

/// On a `KafkaCluster`: some claims are smaller than `storage.size`. It does not affect `Ready`.
pub const STORAGE_GROWTH_PENDING: &str = "StorageGrowthPending";

/// On a `KafkaCluster`: partitions are moving between brokers, whoever started that.
pub const REBALANCING: &str = "Rebalancing";

/// The condition of the given type.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Whether the condition of the given type is there and `True`.
pub fn is_true(conditions: &[Condition], type_: &str) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == "True")
}
