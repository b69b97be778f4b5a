//! The `KafkaCluster` resource.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Authorization, Certificates, CertificatesStatus, Listener, ListenerStatus, MAX_LISTENERS,
    NetworkRules, PodOptions, Quantity, Rebalance, RebalanceStatus, Roll, RollStatus, SecretRef,
    Settings,
    condition::Condition,
    is_default,
    rules::{cluster as rules, listener},
};

/// The most brokers in one cluster.
pub const MAX_REPLICAS: i32 = 1000;
/// The most zones in one cluster.
pub const MAX_ZONES: usize = 32;
/// The size of a broker's volume when `storage.size` is left out.
pub const DEFAULT_STORAGE_SIZE: &str = "10Gi";
/// The node label that names a zone when `rack.topologyKey` is left out.
pub const DEFAULT_TOPOLOGY_KEY: &str = "topology.kubernetes.io/zone";

/// The cluster that you want.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "klamm.dev",
    version = "v1",
    kind = "KafkaCluster",
    namespaced,
    category = "klamm",
    doc = "A cluster of Kafka-compatible brokers, spread over zones.",
    status = "KafkaClusterStatus",
    derive = "PartialEq",
    validation = rules::name(),
    validation = rules::storage_class_is_fixed_once_formed(),
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Replicas", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "Up", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "Moves", type_ = "integer", json_path = ".status.rebalance.partitionsLeft"),
    printcolumn(name = "Bootstrap", type_ = "string", json_path = ".status.bootstrapServers"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", priority = 1, json_path = r#".status.conditions[?(@.type=="Ready")].message"#)
)]
#[x_kube(
    validation = rules::factor_fits_the_brokers(),
    validation = rules::min_isr_fits_the_factor(),
    validation = listener::peers_need_a_policy(),
    validation = rules::storage_is_no_typo(),
    validation = rules::storage_never_shrinks(),
    validation = rules::throttle_is_no_typo(),
    validation = rules::topology_key_is_immutable()
)]
#[serde(rename_all = "camelCase")]
pub struct KafkaClusterSpec {
    /// The number of brokers. `kubectl scale` sets it too. The data follows, as `rebalance` says.
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub replicas: i32,

    /// The broker image. If left out, a new cluster takes the operator's default, and a running
    /// cluster keeps the image that it runs, even when the operator is upgraded.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024), pattern(r"^\S+$"))]
    pub image: Option<String>,

    /// When to pull the broker image. If left out, a new cluster takes the operator's default, and a
    /// running cluster keeps the policy that it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<ImagePullPolicy>,

    /// Secrets in this namespace that give access to the broker image.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 32))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub image_pull_secrets: Vec<SecretRef>,

    /// CPU and memory for each broker. If left out, a broker requests 100m of CPU and 256Mi of
    /// memory, and has no limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,

    /// Where the brokers' pods run, and what is added to them. An edit restarts the brokers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pod: PodOptions,

    /// How brokers restart for an edit or an upgrade.
    #[serde(default, skip_serializing_if = "is_default")]
    pub roll: Roll,

    /// The feature level to run at. If left out, it rises to the highest that the image supports
    /// once every broker runs that image. It can never fall, and an image that does not support it
    /// cannot start. So set it to status.featureLevel before an upgrade that you may want to undo.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = i16::MAX))]
    pub feature_level: Option<i32>,

    /// The persistent volume of each broker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub storage: Storage,

    /// How brokers are spread over failure zones. A broker's zone is its `broker.rack`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rack: Rack,

    /// Replication for topics that do not choose their own, the internal topics included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub topic_defaults: TopicDefaults,

    /// How data moves when brokers, zones or replication factors change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rebalance: Rebalance,

    /// Where clients connect. If left out, there is one listener inside Kubernetes on port 9092,
    /// with no TLS and no authentication. An edit restarts the brokers that it concerns.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = MAX_LISTENERS))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    #[x_kube(validation = listener::ports_differ())]
    pub listeners: Vec<Listener>,

    /// Whether ACLs decide what clients may do. An edit restarts the brokers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub authorization: Authorization,

    /// How certificates are issued and renewed. No edit restarts a broker.
    #[serde(default, skip_serializing_if = "is_default")]
    pub certificates: Certificates,

    /// A NetworkPolicy for the brokers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network_policy: NetworkRules,

    /// Other namespaces whose Topic, ConsumerGroup and User resources may name this cluster. Whoever
    /// can create those there can manage any topic or group that has no older resource.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(
        length(max = 1000),
        inner(length(min = 1, max = 63), pattern(rules::NAMESPACE_PATTERN))
    )]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub allowed_namespaces: Vec<String>,

    /// Broker settings under Kafka's names, such as `log.retention.hours`. Numbers and booleans
    /// need no quotes. An edit of a dynamic setting applies at once, and any other restarts the
    /// brokers. The settings listed here belong to the operator, and are refused.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "crate::settings::broker_schema")]
    pub config: Settings,
}

impl KafkaClusterSpec {
    /// The listeners for clients, with the default filled in.
    pub fn listeners(&self) -> Vec<Listener> {
        if self.listeners.is_empty() { vec![Listener::plain()] } else { self.listeners.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ImagePullPolicy {
    Always,
    IfNotPresent,
    Never,
}

impl ImagePullPolicy {
    /// The policy as Kubernetes spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Always => "Always",
            Self::IfNotPresent => "IfNotPresent",
            Self::Never => "Never",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// What the scheduler sets aside for a broker, by resource name, such as `cpu` or `memory`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "crate::quantity::resources_schema")]
    pub requests: BTreeMap<String, Quantity>,

    /// The most that a broker may use, by resource name.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "crate::quantity::resources_schema")]
    pub limits: BTreeMap<String, Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// The size of each volume. Defaults to 10Gi. Raising it grows the claims, if their
    /// StorageClass allows that. It cannot be lowered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Quantity>,

    /// The StorageClass of the volumes. Defaults to Kubernetes' default class. It cannot be changed
    /// once the cluster has formed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub class_name: Option<String>,

    /// Whether deleting this resource also deletes its claims, and with them all data. Defaults to
    /// false: the claims stay, and a new KafkaCluster of the same name finds them again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete_claims: bool,
}

impl Storage {
    /// The size of each volume, with the default filled in.
    pub fn size(&self) -> Quantity {
        self.size.clone().unwrap_or_else(|| DEFAULT_STORAGE_SIZE.into())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rack {
    /// The node label whose value is the zone. Defaults to topology.kubernetes.io/zone; if no node
    /// has that label, brokers have no rack. It cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 317), pattern(rules::LABEL_KEY_PATTERN))]
    pub topology_key: Option<String>,

    /// The zones to run in. If left out, they are discovered once, from the nodes that can take a
    /// broker when the cluster is created. Adding or removing one moves data.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(
        length(max = MAX_ZONES),
        inner(length(min = 1, max = 63), pattern(rules::LABEL_VALUE_PATTERN))
    )]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub zones: Vec<String>,
}

impl Rack {
    /// The node label whose value is the zone, with the default filled in.
    pub fn topology_key(&self) -> &str {
        self.topology_key.as_deref().unwrap_or(DEFAULT_TOPOLOGY_KEY)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopicDefaults {
    /// The number of copies of each partition of a new topic. Defaults to 3, or to the number of
    /// brokers if that is lower. Scale-in never lowers it: below three brokers, set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub replication_factor: Option<i32>,

    /// The number of copies that must be in sync for a write with acks=all to succeed. Defaults to
    /// 2 with three copies or more, and otherwise to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub min_in_sync_replicas: Option<i32>,
}

impl TopicDefaults {
    /// The replication factor in a cluster of this many brokers.
    pub fn replication_factor(&self, brokers: i32) -> i32 {
        self.replication_factor.unwrap_or(brokers.min(3))
    }

    /// The minimum of in-sync replicas in a cluster of this many brokers.
    pub fn min_in_sync_replicas(&self, brokers: i32) -> i32 {
        let default = if self.replication_factor(brokers) >= 3 { 2 } else { 1 };
        self.min_in_sync_replicas.unwrap_or(default)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DefaultsInForce {
    /// The number of copies of each partition of a new topic.
    pub replication_factor: i32,
    /// The minimum of in-sync replicas for a topic that sets none.
    pub min_in_sync_replicas: i32,
}

/// The cluster as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct KafkaClusterStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready: the spec is in force and every broker is up. Available: clients can use the cluster.
    /// EvictionAllowed: a node drain may evict a broker. StorageGrowthPending: the claims that it
    /// names are below storage.size, which alone leaves Ready true. Rebalancing: partitions are
    /// moving.
    #[serde(default, skip_serializing_if = "is_default")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,

    /// The address that clients inside Kubernetes use as `bootstrap.servers`: that of the first
    /// Internal listener.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_servers: Option<String>,

    /// The listeners that the brokers have or are restarting for, each with its address.
    #[serde(default, skip_serializing_if = "is_default")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub listeners: Vec<ListenerStatus>,

    /// When certificates expire, and how far a renewal has come.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificates: Option<CertificatesStatus>,

    /// Kafka's cluster id, once the cluster has formed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_id: Option<String>,

    /// The number of brokers that the cluster has, up or not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,

    /// The number of brokers whose pod is ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<i32>,

    /// The label selector of the broker pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,

    /// The zones of the cluster. Empty if brokers have no rack.
    #[serde(default, skip_serializing_if = "is_default")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    pub zones: Vec<ZoneStatus>,

    /// The topic defaults that are in force. They rise only once the brokers and copies are there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_defaults: Option<DefaultsInForce>,

    /// The moves of data that run or are planned. Left out if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebalance: Option<RebalanceStatus>,

    /// The restart of brokers, or the replacement of a disk, that is under way. Left out at rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roll: Option<RollStatus>,

    /// The last value of the annotation klamm.dev/restart for which every broker has restarted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restarted_for: Option<String>,

    /// The finalized feature level. Only images that support it can run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feature_level: Option<i32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ZoneStatus {
    /// The name of the zone, which is the `broker.rack` of its brokers.
    pub name: String,
    /// The number of brokers in this zone.
    pub replicas: i32,
    /// The number of them whose pod is ready.
    pub ready_replicas: i32,
}
