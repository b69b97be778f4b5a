//! The consumers that a `ConsumerGroup` runs.

use std::time::Duration;

use kube::{KubeSchema, core::Duration as GoDuration};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    is_default,
    rules::{DURATION_PATTERN, OBJECT_NAME_PATTERN, group as rules},
};

/// The most pods that a workload may have.
pub const MAX_CONSUMERS: i32 = 1000;

const DEFAULT_SESSION_TIMEOUT: Duration = Duration::from_secs(60);
const DEFAULT_TARGET_LAG: Duration = Duration::from_secs(30);
const DEFAULT_COOLDOWN: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    /// The number of pods. Defaults to 1. `kubectl scale` sets it too. With `autoscale`, an edit
    /// sets the count once, and 0 stops the consumers.
    #[serde(skip_serializing_if = "Option::is_none")]
    // The scale subresource cannot be read while the field is missing.
    #[schemars(range(min = 0, max = MAX_CONSUMERS), extend("default" = 1))]
    pub replicas: Option<i32>,

    /// The group protocol: Classic (the default) or Consumer (KIP-848). An edit rolls the pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub protocol: GroupProtocol,

    /// How long the group keeps a silent member's partitions, and so how long a restart may take.
    /// Defaults to 60s. Under Consumer it becomes the group's consumer.session.timeout.ms.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 24), pattern(DURATION_PATTERN))]
    #[x_kube(validation = rules::lasts_from_a_second_to_a_day("sessionTimeout"))]
    pub session_timeout: Option<GoDuration>,

    /// Lets the lag decide the number of pods. The count in force is `status.replicas`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[x_kube(validation = rules::bounds_are_in_order())]
    pub autoscale: Option<Autoscale>,

    /// A User in this namespace, for the same cluster. The pods get its Secret mounted, connect to
    /// its listener, and roll when its credentials change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253), pattern(OBJECT_NAME_PATTERN))]
    pub user: Option<String>,

    /// The pods, as in a StatefulSet. Their containers get KAFKA_* variables and a properties
    /// file. An edit restarts one pod at a time.
    pub template: PodTemplate,
}

impl Workload {
    /// The number of pods that the spec asks for, with the default filled in.
    pub fn replicas(&self) -> i32 {
        self.replicas.unwrap_or(1)
    }

    /// The session timeout, with the default filled in.
    pub fn session_timeout(&self) -> Duration {
        self.session_timeout.map_or(DEFAULT_SESSION_TIMEOUT, Into::into)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GroupProtocol {
    #[default]
    Classic,
    Consumer,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct Autoscale {
    /// The fewest pods. Defaults to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MAX_CONSUMERS))]
    pub min_replicas: Option<i32>,

    /// The most pods. There are also never more members than partitions.
    #[schemars(range(min = 1, max = MAX_CONSUMERS))]
    pub max_replicas: i32,

    /// Pods are added while the oldest unread record is older than this. Defaults to 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 24), pattern(DURATION_PATTERN))]
    #[x_kube(validation = rules::lasts_from_a_second_to_a_day("targetLag"))]
    pub target_lag: Option<GoDuration>,

    /// How long the lag must stay within half of `targetLag` before pods are taken away. Defaults
    /// to 5m.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 24), pattern(DURATION_PATTERN))]
    #[x_kube(validation = rules::lasts_from_a_second_to_a_day("cooldown"))]
    pub cooldown: Option<GoDuration>,
}

impl Autoscale {
    /// The fewest pods, with the default filled in.
    pub fn min_replicas(&self) -> i32 {
        self.min_replicas.unwrap_or(1)
    }

    /// The target, with the default filled in.
    pub fn target_lag(&self) -> Duration {
        self.target_lag.map_or(DEFAULT_TARGET_LAG, Into::into)
    }

    /// The cooldown, with the default filled in.
    pub fn cooldown(&self) -> Duration {
        self.cooldown.map_or(DEFAULT_COOLDOWN, Into::into)
    }
}

// A pod's whole schema would not fit `kubectl apply`, so any JSON may arrive here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PodTemplate {
    /// The pods' labels and annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "any_object")]
    pub metadata: Map<String, Value>,

    /// See `kubectl explain pod.spec`. The operator checks it, and reports faults in Ready.
    #[schemars(schema_with = "any_object")]
    pub spec: Map<String, Value>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadRoll {
    /// The pod that the roll waits for, or that restarts next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,

    /// The pods that still have an earlier template.
    pub pods_left: i32,

    /// What has to happen before the roll goes on.
    pub waiting_for: String,
}
