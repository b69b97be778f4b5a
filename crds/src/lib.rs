//! Klamm's Kubernetes resource types, and the definitions generated from them.
//!
//! The doc comments on resource fields are what `kubectl explain` prints. After a change, run
//! `cargo run -p klamm-crds` to write the YAML again.

mod cluster;
pub mod condition;
mod consumer_group;
mod listener;
pub mod manifests;
mod offset_reset;
mod pod;
mod quantity;
mod rebalance;
mod reference;
mod roll;
mod rules;
mod security;
mod settings;
mod topic;
mod user;
mod workload;

pub use cluster::{
    DEFAULT_STORAGE_SIZE, DEFAULT_TOPOLOGY_KEY, DefaultsInForce, ImagePullPolicy, KafkaCluster,
    KafkaClusterSpec, KafkaClusterStatus, MAX_REPLICAS, MAX_ZONES, Rack, Resources, Storage,
    TopicDefaults, ZoneStatus,
};
pub use consumer_group::{
    ConsumerGroup, ConsumerGroupSpec, ConsumerGroupStatus, MAX_MEMBERS_IN_STATUS,
    MAX_PARTITIONS_IN_STATUS, MAX_TOPICS_IN_STATUS, MemberStatus, TopicLag,
};
pub use listener::{
    Authentication, BrokerAddress, Listener, ListenerService, ListenerStatus, ListenerType,
    MAX_LISTENERS, TrafficPolicy,
};
pub use offset_reset::{
    MAX_OFFSETS, OffsetReset, OffsetResetStatus, PartitionOffset, ResetPhase, ResetTo,
};
pub use pod::PodOptions;
pub use quantity::Quantity;
pub use rebalance::{
    DEFAULT_THROTTLE, MAX_MOVES_IN_STATUS, PlannedMove, Rebalance, RebalanceState, RebalanceStatus,
};
pub use reference::{ClusterRef, SecretRef};
pub use roll::{MAX_NAMES_IN_ROLL, Roll, RollStatus, RollUnit};
pub use security::{
    AuthorityPhase, AuthorityStatus, Authorization, Certificates, CertificatesStatus, NetworkRules,
};
pub use settings::{BadSetting, REFILL_THROTTLE, Settings, THROTTLE_SETTINGS};
pub use topic::{DeletionPolicy, Topic, TopicSpec, TopicStatus};
pub use user::{
    AclOperation, AclPattern, AclPermission, AclResource, AclRule, Credentials, Quotas,
    SecretKeyRef, User, UserSpec, UserStatus,
};
pub use workload::{Autoscale, GroupProtocol, MAX_CONSUMERS, PodTemplate, Workload, WorkloadRoll};

/// The label that names the `KafkaCluster` on its pods, claims and other objects.
pub const CLUSTER_LABEL: &str = "klamm.dev/cluster";

/// The label that names the zone on a broker's pod and claim.
pub const ZONE_LABEL: &str = "klamm.dev/zone";

/// The label that names the listener on its Services.
pub const LISTENER_LABEL: &str = "klamm.dev/listener";

/// The label that names the `ConsumerGroup` on its StatefulSet and pods.
pub const CONSUMER_GROUP_LABEL: &str = "klamm.dev/consumer-group";

/// On a consumer's pod: its node's zone, or nothing if that has none or cannot be read.
pub const ZONE_ANNOTATION: &str = "klamm.dev/zone";

/// On any of the four kinds, with any value but `false`: the operator changes nothing for it.
pub const PAUSED_ANNOTATION: &str = "klamm.dev/paused";

/// On a `KafkaCluster`, each new value restarts every broker. On a broker's pod, it restarts that one.
pub const RESTART_ANNOTATION: &str = "klamm.dev/restart";

/// On a `KafkaCluster`, each new value replaces both authorities and every certificate.
pub const RENEW_ANNOTATION: &str = "klamm.dev/renew-certificates";

/// On a broker's claim: `true` gives the broker an empty disk, and `discard-data` does so even if
/// the old one holds the only copy of a partition.
pub const REPLACE_ANNOTATION: &str = "klamm.dev/replace";

/// Leaving a default out of the JSON also leaves it out of the schema, where it would freeze.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
