//! What users add to the brokers' pods.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Affinity, EnvVar, Toleration};
use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use crate::{is_default, rules::pod as rules};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodOptions {
    /// More labels. Those that begin with klamm.dev/, and the name, instance, component and
    /// managed-by of app.kubernetes.io, belong to the operator.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 64))]
    #[x_kube(validation = rules::labels_are_not_the_operators())]
    pub labels: BTreeMap<String, String>,

    /// More annotations. Those that begin with klamm.dev/ belong to the operator.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("maxProperties" = 64))]
    #[x_kube(validation = rules::annotations_are_not_the_operators())]
    pub annotations: BTreeMap<String, String>,

    /// More variables for the broker, such as KLAMM_LOG. Broker settings go in spec.config, so
    /// names that begin with KAFKA_ are refused.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["name".into()]))]
    #[x_kube(validation = rules::variables_are_not_the_operators())]
    pub env: Vec<EnvVar>,

    /// The labels that a node must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,

    /// The taints that brokers tolerate.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub tolerations: Vec<Toleration>,

    /// Added to the operator's own rules, which keep a broker in its zone and prefer a node that
    /// has no other broker of the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<Affinity>,

    /// The name of a PriorityClass.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub priority_class_name: Option<String>,
}
