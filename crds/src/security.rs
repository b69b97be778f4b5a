//! A cluster's certificates, authorization and network policy.

use std::time::Duration;

use k8s_openapi::{
    api::networking::v1::NetworkPolicyPeer, apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{KubeSchema, core::Duration as GoDuration};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    SecretRef, is_default,
    rules::{DURATION_PATTERN, security as rules, user::NAME_PATTERN},
};

const DEFAULT_VALIDITY: Duration = Duration::from_hours(365 * 24);
const DEFAULT_AUTHORITY_VALIDITY: Duration = Duration::from_hours(10 * 365 * 24);
const DEFAULT_CLIENT_GRACE: Duration = Duration::from_hours(30 * 24);
const DEFAULT_RENEW_AT_PERCENT: i32 = 66;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct Certificates {
    /// How long the certificates of brokers, listeners and users last, though never longer than
    /// their authority. Defaults to 8760h, a year.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 24), pattern(DURATION_PATTERN))]
    #[x_kube(validation = rules::lasts_long_enough("validity"))]
    pub validity: Option<GoDuration>,

    /// How long the operator's two certificate authorities last. Defaults to 87600h, ten years.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 24), pattern(DURATION_PATTERN))]
    #[x_kube(validation = rules::lasts_long_enough("authorityValidity"))]
    pub authority_validity: Option<GoDuration>,

    /// How much of its validity a certificate or an authority has used when it is renewed.
    /// Defaults to 66.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 10, max = 80))]
    pub renew_at_percent: Option<i32>,

    /// How long clients get to trust a new authority before it is used, and then to replace their
    /// certificates before the old one is dropped. Defaults to 720h, 30 days.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", length(max = 24), pattern(DURATION_PATTERN))]
    pub client_grace: Option<GoDuration>,

    /// A Secret with the tls.crt, tls.key and ca.crt for traffic between brokers and from the
    /// operator. Whoever has a certificate from that authority can act as a broker, so use it for
    /// nothing else. If left out, the operator runs an authority.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub broker_secret: Option<SecretRef>,
}

impl Certificates {
    pub fn validity(&self) -> Duration {
        self.validity.map_or(DEFAULT_VALIDITY, Into::into)
    }

    pub fn authority_validity(&self) -> Duration {
        self.authority_validity.map_or(DEFAULT_AUTHORITY_VALIDITY, Into::into)
    }

    pub fn renew_at_percent(&self) -> i32 {
        self.renew_at_percent.unwrap_or(DEFAULT_RENEW_AT_PERCENT)
    }

    pub fn client_grace(&self) -> Duration {
        self.client_grace.map_or(DEFAULT_CLIENT_GRACE, Into::into)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = rules::needs_enabled("superUsers"))]
#[serde(rename_all = "camelCase")]
pub struct Authorization {
    /// If true, a client may do only what an ACL allows it. Defaults to false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enabled: bool,

    /// The names of users that may do everything, without "User:". Clients that do not
    /// authenticate are ANONYMOUS.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64), inner(length(max = 128), pattern(NAME_PATTERN)))]
    #[x_kube(merge_strategy = ListMerge::Set)]
    pub super_users: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = rules::needs_enabled("metricsFrom"))]
#[serde(rename_all = "camelCase")]
pub struct NetworkRules {
    /// If true, a NetworkPolicy lets only brokers and the operator reach their own ports, and only
    /// each listener's allowFrom reach that listener. Defaults to false.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enabled: bool,

    /// Who may read the brokers' metrics. Defaults to anyone.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub metrics_from: Vec<NetworkPolicyPeer>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificatesStatus {
    /// When the first of the certificates that the brokers present expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiry_time: Option<Time>,

    /// The authority for traffic between brokers and from the operator.
    pub brokers_authority: AuthorityStatus,

    /// The authority for listeners and users.
    pub clients_authority: AuthorityStatus,

    /// The last value of the annotation klamm.dev/renew-certificates for which both authorities
    /// have been replaced, and the old ones dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub renewed_for: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AuthorityStatus {
    /// When the newest authority expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expiry_time: Option<Time>,

    /// Steady, or in a renewal: Introducing while the new authority is trusted but not yet used,
    /// and then Retiring until the old one is dropped.
    pub phase: AuthorityPhase,

    /// What has to happen before the renewal goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AuthorityPhase {
    #[default]
    Steady,
    Introducing,
    Retiring,
}
