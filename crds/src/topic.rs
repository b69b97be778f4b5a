//! The `Topic` resource.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ClusterRef, MAX_REPLICAS, Settings,
    condition::Condition,
    is_default,
    rules::{self, TOPIC_NAME_PATTERN},
};

/// The topic that you want.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "klamm.dev",
    version = "v1",
    kind = "Topic",
    namespaced,
    category = "klamm",
    doc = "A Kafka topic. It is created, or adopted if it exists, and then kept as specified.",
    status = "TopicStatus",
    derive = "PartialEq",
    selectable = ".spec.topicName",
    validation = rules::topic::name_fits(),
    validation = rules::name_is_immutable("topicName"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "Partitions", type_ = "integer", json_path = ".status.partitions"),
    printcolumn(name = "Replication", type_ = "integer", json_path = ".status.replicationFactor"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Topic", type_ = "string", priority = 1, json_path = ".status.topicName"),
    printcolumn(name = "Message", type_ = "string", priority = 1, json_path = r#".status.conditions[?(@.type=="Ready")].message"#)
)]
#[x_kube(
    validation = rules::cluster_ref_is_immutable(),
    validation = rules::cluster_namespace_is_immutable(),
    validation = rules::topic::name_is_not_reserved(),
    validation = rules::topic::min_isr_fits_the_factor(),
    validation = rules::topic::partitions_never_shrink()
)]
#[serde(rename_all = "camelCase")]
pub struct TopicSpec {
    /// The KafkaCluster that holds the topic. It cannot be changed.
    pub cluster_ref: ClusterRef,

    /// The name of the topic in Kafka, for names that Kubernetes does not allow. Defaults to the
    /// name of this resource. It cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 249), pattern(TOPIC_NAME_PATTERN))]
    pub topic_name: Option<String>,

    /// The number of partitions. It can only grow, which changes the partition that a key goes to.
    /// If left out, a new topic gets the brokers' `num.partitions`, and an existing one keeps its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub partitions: Option<i32>,

    /// The number of copies of each partition. If left out, a new topic gets the cluster's
    /// `topicDefaults.replicationFactor`, and an existing one keeps its own. An edit adds or
    /// removes copies, as the cluster's `rebalance` says.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub replication_factor: Option<i32>,

    /// The number of copies that must be in sync for a write with acks=all to succeed. Defaults to
    /// the cluster's `topicDefaults.minInSyncReplicas`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_REPLICAS))]
    pub min_in_sync_replicas: Option<i32>,

    /// What deleting this resource does to the topic and its data: Retain (the default) or Delete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: DeletionPolicy,

    /// Topic settings under Kafka's names, such as `retention.ms`. Numbers and booleans need no
    /// quotes. Changes made in Kafka directly are undone. The settings listed here are refused.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "crate::settings::topic_schema")]
    pub config: Settings,
}

impl Topic {
    /// The name of the topic in Kafka.
    pub fn topic_name(&self) -> &str {
        self.spec.topic_name.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    Delete,
}

/// The topic as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopicStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready: the topic exists as specified, and every partition has a leader.
    #[serde(default, skip_serializing_if = "is_default")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,

    /// The name of the topic in Kafka.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_name: Option<String>,

    /// Kafka's id of the topic that this resource manages. Only this topic is ever deleted for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic_id: Option<String>,

    /// The number of partitions that the topic has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<i32>,

    /// The number of copies of the partition that has the fewest. One that is still being made
    /// does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replication_factor: Option<i32>,
}
