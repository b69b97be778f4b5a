//! Klamm's Kubernetes resource types, and the definitions generated from them.
//!
//! The doc comments on resource fields are what `kubectl explain` prints. After a change, run
//! `cargo run -p klamm-crds` to write the YAML again.

mod cluster;
pub mod condition;
mod consumer_group;
pub mod manifests;
mod quantity;
mod rebalance;
mod reference;
mod rules;
mod settings;
mod topic;

pub use cluster::{
    DEFAULT_STORAGE_SIZE, DEFAULT_TOPOLOGY_KEY, DefaultsInForce, ImagePullPolicy, KafkaCluster,
    KafkaClusterSpec, KafkaClusterStatus, MAX_REPLICAS, MAX_ZONES, Rack, Resources, Storage,
    TopicDefaults, ZoneStatus,
};
pub use consumer_group::{
    ConsumerGroup, ConsumerGroupSpec, ConsumerGroupStatus, MAX_TOPICS_IN_STATUS, TopicLag,
};
pub use quantity::Quantity;
pub use rebalance::{
    DEFAULT_THROTTLE, MAX_MOVES_IN_STATUS, PlannedMove, Rebalance, RebalanceState, RebalanceStatus,
};
pub use reference::{ClusterRef, SecretRef};
pub use settings::{BadSetting, Settings, THROTTLE_SETTINGS};
pub use topic::{DeletionPolicy, Topic, TopicSpec, TopicStatus};

/// The label that names the `KafkaCluster` on its pods, claims and other objects.
pub const CLUSTER_LABEL: &str = "klamm.dev/cluster";

/// The label that names the zone on a broker's pod and claim.
pub const ZONE_LABEL: &str = "klamm.dev/zone";

/// Leaving a default out of the JSON also leaves it out of the schema, where it would freeze.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
