//! Moving a group's offsets, once for each id.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{is_default, rules::TOPIC_NAME_PATTERN};

/// The most offsets that a reset's spec and its status list.
pub const MAX_OFFSETS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct OffsetReset {
    /// Names this reset. The brokers remember it, and never run it again for this group.
    #[schemars(length(min = 1, max = 255), pattern("^[ -~]+$"))]
    pub id: String,

    /// Earliest, Latest, Time (with `time`) or Offsets (with `offsets`).
    pub to: ResetTo,

    /// Each partition goes to its first record at or after this time, or else to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,

    /// The next offset to read in each of these partitions. Others stay as they are.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(min = 1, max = MAX_OFFSETS))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["topic".into(), "partition".into()]))]
    pub offsets: Vec<PartitionOffset>,

    /// The topics to reset. Defaults to `spec.topics` and all that the group has offsets in.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 249), pattern(TOPIC_NAME_PATTERN)))]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub topics: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ResetTo {
    Earliest,
    Latest,
    Time,
    Offsets,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionOffset {
    /// The name of the topic in Kafka.
    #[schemars(length(min = 1, max = 249), pattern(TOPIC_NAME_PATTERN))]
    pub topic: String,
    /// The index of the partition.
    #[schemars(range(min = 0))]
    pub partition: i32,
    /// The offset of the next record to read.
    #[schemars(range(min = 0))]
    pub offset: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OffsetResetStatus {
    /// The id of the reset that this describes.
    pub id: String,

    /// Waiting (see Ready), Stopping (the workload) or Done.
    pub phase: ResetPhase,

    /// When the offsets were moved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,

    /// The commits from before, up to 1000. A new reset to these `offsets` undoes this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub previous_offsets: Vec<PartitionOffset>,

    /// What `previousOffsets` lacks, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ResetPhase {
    Waiting,
    Stopping,
    Done,
}
