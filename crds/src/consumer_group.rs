//! The `ConsumerGroup` resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ClusterRef, DeletionPolicy, GroupProtocol, OffsetReset, OffsetResetStatus, Settings, Workload,
    WorkloadRoll,
    condition::Condition,
    is_default,
    rules::{self, TOPIC_NAME_PATTERN},
};

/// The most topics that a group's status lists.
pub const MAX_TOPICS_IN_STATUS: usize = 50;
/// The most members that a group's status lists.
pub const MAX_MEMBERS_IN_STATUS: usize = 100;
/// The most partitions that those members list between them.
pub const MAX_PARTITIONS_IN_STATUS: usize = 500;

/// The group to observe, and the consumers to run in it.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "klamm.dev",
    version = "v1",
    kind = "ConsumerGroup",
    namespaced,
    category = "klamm",
    doc = "A Kafka consumer group. It shows the group's members and lag, and can run, scale and replay its consumers.",
    status = "ConsumerGroupStatus",
    derive = "PartialEq",
    validation = rules::name_is_immutable("groupId"),
    validation = rules::group::name_fits_a_workload(),
    scale(
        spec_replicas_path = ".spec.workload.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.selector"
    ),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Pods", type_ = "integer", json_path = ".status.replicas"),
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

    /// The group's settings in the brokers, under Kafka's names, such as
    /// `consumer.heartbeat.interval.ms`. If this field is there, even empty, changes made in Kafka
    /// directly are undone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::settings::group_schema")]
    pub config: Option<Settings>,

    /// What deleting this resource does to the group's offsets: Retain (the default) or Delete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deletion_policy: DeletionPolicy,

    /// The consumers to run, as static members. Without it, the group runs elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,

    /// Moves the group's offsets, once for each id. The workload is stopped for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[x_kube(
        validation = rules::group::reset_field_goes_with("time", "Time"),
        validation = rules::group::reset_field_goes_with("offsets", "Offsets"),
        validation = rules::group::offsets_name_their_own_topics()
    )]
    pub offset_reset: Option<OffsetReset>,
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

    /// Ready: the spec is in force, every pod has joined, and the figures here are current.
    /// Stalled, Skewed, IdleMembers and RetentionAtRisk are warnings when True.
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

    /// The protocol that the group speaks: Classic or Consumer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<GroupProtocol>,

    /// Kafka's generation of the group, or its epoch. Each rebalance raises it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i32>,

    /// The first 100 members.
    #[serde(default, skip_serializing_if = "is_default")]
    #[x_kube(merge_strategy = ListMerge::Atomic)]
    pub members: Vec<MemberStatus>,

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

    /// The group's settings that this resource has set. They are removed when it drops them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_settings: Vec<String>,

    /// The number of pods that the workload is scaled to, by the spec or by the autoscaler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,

    /// The number of pods that are ready and have joined the group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<i32>,

    /// The label selector of the workload's pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,

    /// The roll that is under way, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roll: Option<WorkloadRoll>,

    /// The reset in the spec, or else the last one that was done.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset_reset: Option<OffsetResetStatus>,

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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberStatus {
    /// The member id. A static member gets a new one with each restart.
    pub id: String,
    /// Its `group.instance.id`, if it is static.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<String>,
    /// The workload's pod that it runs in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// Its `client.id`.
    pub client_id: String,
    /// Its `client.rack`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rack: Option<String>,
    /// The number of its partitions.
    pub partition_count: i32,
    /// Its partitions, as topic-index. The members list at most 500 between them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partitions: Vec<String>,
}
