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

/// On a `ConsumerGroup`: records wait, and the commits do not move.
pub const STALLED: &str = "Stalled";

/// On a `ConsumerGroup`: some partitions are far behind the others of their topic.
pub const SKEWED: &str = "Skewed";

/// On a `ConsumerGroup`: some members have no partition.
pub const IDLE_MEMBERS: &str = "IdleMembers";

/// On a `ConsumerGroup`: retention is about to delete unread records, or has.
pub const RETENTION_AT_RISK: &str = "RetentionAtRisk";

/// The condition of the given type.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Whether the condition of the given type is there and `True`.
pub fn is_true(conditions: &[Condition], type_: &str) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == "True")
}
