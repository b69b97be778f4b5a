//! The `ConsumerGroup` resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ClusterRef,
    condition::Condition,
    is_default,
    rules::{self, TOPIC_NAME_PATTERN},
};

/// The most topics that a group's status lists.
pub const MAX_TOPICS_IN_STATUS: usize = 50;

/// The group to observe.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "klamm.dev",
    version = "v1",
    kind = "ConsumerGroup",
    namespaced,
    category = "klamm",
    doc = "A Kafka consumer group. Its status shows the group's state, members and lag.",
    status = "ConsumerGroupStatus",
    derive = "PartialEq",
    validation = rules::name_is_immutable("groupId"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Members", type_ = "integer", json_path = ".status.memberCount"),
    printcolumn(name = "Lag", type_ = "integer", json_path = ".status.lag"),
    printcolumn(name = "Behind", type_ = "date", json_path = ".status.oldestUnreadTime"),
    printcolumn(name = "Verdict", type_ = "string", json_path = ".status.verdict"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Skew", type_ = "integer", priority = 1, json_path = ".status.skewPercent"),
    printcolumn(name = "Loss", type_ = "string", priority = 1, json_path = ".status.expectedLossTime"),
    printcolumn(name = "Group", type_ = "string", priority = 1, json_path = ".status.groupId"),
    printcolumn(name = "Message", type_ = "string", priority = 1, json_path = r#".status.conditions[?(@.type=="Ready")].message"#)
)]
#[x_kube(
    validation = rules::cluster_ref_is_immutable(),
    validation = rules::cluster_namespace_is_immutable()
)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerGroupSpec {
    /// The KafkaCluster that the group reads from. It cannot be changed.
    pub cluster_ref: ClusterRef,

    /// The consumers' `group.id`. Defaults to the name of this resource. It cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub group_id: Option<String>,

    /// The Kafka topics that the group should read. They must exist, and their lag counts even
    /// before the group has started. Topics that it subscribes to or has offsets for count anyway.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 249), pattern(TOPIC_NAME_PATTERN)))]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub topics: Vec<String>,
}

impl ConsumerGroup {
    /// The id of the group in Kafka.
    pub fn group_id(&self) -> &str {
        self.spec.group_id.as_deref().or(self.metadata.name.as_deref()).unwrap_or_default()
    }
}

/// The group as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConsumerGroupStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready: the group's topics exist, and the figures here are known and current.
    #[serde(default, skip_serializing_if = "is_default")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,

    /// The id of the group in Kafka.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_id: Option<String>,

    /// Kafka's state of the group, such as Stable, PreparingRebalance or Empty. Absent means that
    /// the group has neither members nor offsets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,

    /// The number of members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member_count: Option<i32>,

    /// The number of offsets between the group's commits and the ends of its topics. A partition
    /// with no commit counts in full. Left out only while it is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<i64>,

    /// When the oldest unread record was written. The time since then is the lag in seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oldest_unread_time: Option<Time>,

    /// Ok, FallingBehind, Stalled, Stopped, Rewound or Unknown: the worst of the partitions'.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,

    /// The skew of the topic with the most lag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skew_percent: Option<i32>,

    /// When retention may delete an unread record, if the group reads no further. It is in the
    /// past if that is happening. Left out if no such time is in sight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected_loss_time: Option<Time>,

    /// The number of offsets after the group's commits that were deleted unread, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_records: Option<i64>,

    /// The lag for each topic, largest first, for at most 50 topics.
    #[serde(default, skip_serializing_if = "is_default")]
    #[x_kube(merge_strategy = ListMerge::Atomic)]
    pub topics: Vec<TopicLag>,

    /// When this status last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_update_time: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopicLag {
    /// The name of the topic in Kafka.
    pub name: String,
    /// The group's lag on this topic.
    pub lag: i64,
    /// The worst verdict among its partitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<String>,
    /// From 0 if all its partitions lag alike, to 100 if only one lags.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skew_percent: Option<i32>,
}
