//! The `User` resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Authentication, ClusterRef, DeletionPolicy, Quantity,
    condition::Condition,
    is_default,
    rules::{self, listener},
};

/// The user that you want.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "klamm.dev",
    version = "v1",
    kind = "User",
    namespaced,
    category = "klamm",
    shortname = "kafkauser",
    doc = "A Kafka user, with its credentials in a Secret, its ACLs and its quotas.",
    status = "UserStatus",
    derive = "PartialEq",
    validation = rules::user::name_fits(),
    validation = rules::name_is_immutable("userName"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Reason", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterRef.name"),
    printcolumn(name = "User", type_ = "string", json_path = ".status.userName"),
    printcolumn(name = "Secret", type_ = "string", json_path = ".status.secretName"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(name = "Message", type_ = "string", priority = 1, json_path = r#".status.conditions[?(@.type=="Ready")].message"#)
)]
#[x_kube(
    validation = rules::cluster_ref_is_immutable(),
    validation = rules::cluster_namespace_is_immutable(),
    validation = rules::user::name_is_not_reserved(),
    validation = rules::user::password_goes_with_scram()
)]
#[serde(rename_all = "camelCase")]
pub struct UserSpec {
    /// The KafkaCluster that the user is for. It cannot be changed.
    pub cluster_ref: ClusterRef,

    /// The user's name in Kafka. Defaults to the name of this resource. If the cluster is in another
    /// namespace, this namespace and a dot go before it. It cannot be changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = rules::user::MAX_NAME_LENGTH), pattern(rules::user::NAME_PATTERN))]
    pub user_name: Option<String>,

    /// Scram (the default) for a password, or Certificate.
    #[serde(default, skip_serializing_if = "is_default")]
    pub authentication: Credentials,

    /// A password of your own, in a Secret of this namespace. If left out, the operator makes one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_secret: Option<SecretKeyRef>,

    /// The listener that the settings in the user's Secret are for. Defaults to the first that has
    /// this authentication, and to an Internal one before any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = listener::MAX_NAME_LENGTH), pattern(listener::NAME_PATTERN))]
    pub listener: Option<String>,

    /// What the user may do. The cluster must have authorization enabled. Other ACLs for this user
    /// are removed.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 256))]
    pub acls: Vec<AclRule>,

    /// Limits on the user's traffic. Changes made in Kafka directly are undone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quotas: Quotas,

    /// What deleting this resource does to the password, ACLs and quotas in Kafka: Delete (the
    /// default) or Retain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
}

impl User {
    /// This resource's namespace, unless that is also its cluster's.
    pub fn guest_namespace(&self) -> Option<&str> {
        let own = self.metadata.namespace.as_deref()?;
        self.spec.cluster_ref.namespace.as_deref().is_some_and(|it| it != own).then_some(own)
    }

    /// The name in Kafka. No namespace has a dot, so none can pose as a user of another.
    pub fn user_name(&self) -> String {
        let name = self.spec.user_name.as_deref().or(self.metadata.name.as_deref());
        let name = name.unwrap_or_default();
        self.guest_namespace().map_or_else(|| name.to_owned(), |home| format!("{home}.{name}"))
    }

    /// The Secret that holds the credentials.
    pub fn secret_name(&self) -> String {
        format!("{}-credentials", self.metadata.name.as_deref().unwrap_or_default())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Credentials {
    #[default]
    Scram,
    Certificate,
}

impl From<Credentials> for Authentication {
    fn from(credentials: Credentials) -> Self {
        match credentials {
            Credentials::Scram => Self::Scram,
            Credentials::Certificate => Self::Certificate,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKeyRef {
    /// The name of the Secret.
    #[schemars(length(min = 1, max = 253), pattern(rules::OBJECT_NAME_PATTERN))]
    pub name: String,

    /// The key in it. Defaults to "password".
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = rules::user::only_the_cluster_has_no_name(),
    validation = rules::user::a_star_stands_alone()
)]
pub struct AclRule {
    /// Topic, Group, TransactionalId or Cluster.
    pub resource: AclResource,

    /// The name in Kafka, or "*" for all. The cluster has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub name: Option<String>,

    /// Literal (the default), or Prefixed for every name that begins so.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pattern: AclPattern,

    /// What the rule is about. Read, Write, Delete and Alter imply Describe.
    #[schemars(length(min = 1, max = 11))]
    pub operations: Vec<AclOperation>,

    /// Allow (the default) or Deny, which wins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub permission: AclPermission,

    /// The one IP address that the rule is for. Defaults to all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 45))]
    pub host: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AclResource {
    Topic,
    Group,
    TransactionalId,
    Cluster,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AclPattern {
    #[default]
    Literal,
    Prefixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AclOperation {
    All,
    Read,
    Write,
    Create,
    Delete,
    Alter,
    Describe,
    ClusterAction,
    DescribeConfigs,
    AlterConfigs,
    IdempotentWrite,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AclPermission {
    #[default]
    Allow,
    Deny,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = rules::user::rate_is_no_typo("produce"),
    validation = rules::user::rate_is_no_typo("fetch")
)]
pub struct Quotas {
    /// The bytes a second that the user may write to each broker, such as 10Mi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub produce: Option<Quantity>,

    /// The bytes a second that it may read from each broker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetch: Option<Quantity>,
}

/// The user as the operator last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserStatus {
    /// The `metadata.generation` that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,

    /// Ready: the credentials in the Secret work, and the ACLs and quotas are as specified.
    #[serde(default, skip_serializing_if = "is_default")]
    #[x_kube(merge_strategy = ListMerge::Map(vec!["type".into()]))]
    pub conditions: Vec<Condition>,

    /// The name in Kafka, once this resource manages that user. Its principal is User:NAME.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_name: Option<String>,

    /// The Secret in this namespace that holds the credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,

    /// A random value that changes whenever the Secret does, once the brokers accept what is in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_revision: Option<String>,

    /// The address of the listener that the Secret's settings are for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bootstrap_servers: Option<String>,

    /// When the user's certificate expires, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiry_time: Option<Time>,
}
