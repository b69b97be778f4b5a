//! The names, labels and addresses of a cluster's objects. Running clusters depend on all of them.

use std::collections::BTreeMap;

use klamm_crds::{CLUSTER_LABEL, KafkaCluster, ZONE_LABEL};
use kube::{ResourceExt, api::ObjectMeta};

use crate::context::OPERATOR;

pub const OPERATOR_PORT: u16 = 9090;
pub const REPLICATION_PORT: u16 = 9091;
pub const CONTROLLER_PORT: u16 = 9093;
pub const METRICS_PORT: u16 = 9404;
/// The listeners that take only the brokers' own certificate.
pub const OWN_LISTENERS: [(&str, u16); 3] = [
    ("operator", OPERATOR_PORT),
    ("replication", REPLICATION_PORT),
    ("controller", CONTROLLER_PORT),
];

pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
const COMPONENT_LABEL: &str = "app.kubernetes.io/component";
const COMPONENT: &str = "broker";
/// The name of the claim template, and so the start of each claim's name.
pub const DATA_VOLUME: &str = "data";

/// A pod's revision label is its set's name and 11 more characters, and may have 63.
const MAX_SET_NAME: usize = 52;

pub struct Names {
    pub cluster: String,
    pub namespace: String,
}

impl Names {
    pub fn of(cluster: &KafkaCluster) -> Self {
        Self { cluster: cluster.name_any(), namespace: cluster.namespace().unwrap_or_default() }
    }

    pub fn identity(&self) -> String {
        format!("{}-identity", self.cluster)
    }

    pub fn config(&self) -> String {
        format!("{}-config", self.cluster)
    }

    /// The Secret with the authorities' keys.
    pub fn authorities(&self) -> String {
        format!("{}-authorities", self.cluster)
    }

    /// The Secret that the brokers mount.
    pub fn certificates(&self) -> String {
        format!("{}-certificates", self.cluster)
    }

    /// The ConfigMap with what clients have to trust.
    pub fn clients_ca(&self) -> String {
        format!("{}-clients-ca", self.cluster)
    }

    pub fn listener_service(&self, listener: &str, whose: &str) -> String {
        format!("{}-{listener}-{whose}", self.cluster)
    }

    pub fn bootstrap_service(&self) -> String {
        format!("{}-bootstrap", self.cluster)
    }

    /// The headless Service, the disruption budget and the network policy.
    pub fn brokers(&self) -> String {
        format!("{}-brokers", self.cluster)
    }

    /// The headless Service stands in when no broker is ready, as after an outage that cost a disk.
    pub fn operator_servers(&self) -> String {
        let address = |service| format!("{service}.{}.svc:{OPERATOR_PORT}", self.namespace);
        [self.bootstrap_service(), self.brokers()].map(address).join(",")
    }

    /// A pod's name for clients. A pod's search path completes `.svc` under any cluster domain.
    pub fn client_host(&self, pod: &str) -> String {
        format!("{}.{}.svc", self.peer_host(pod), self.namespace)
    }

    /// A pod's name for the other brokers. It is found under their first search domain, with a
    /// third of the queries that the longer name takes, and failover waits for these lookups.
    pub fn peer_host(&self, pod: &str) -> String {
        format!("{pod}.{}", self.brokers())
    }

    /// A zone's name may be long, or hold characters that an object's name may not.
    pub fn stateful_set(&self, zone: Option<&str>) -> String {
        let zone = zone.unwrap_or("broker");
        let plain = format!("{}-{zone}", self.cluster);
        let safe = plain.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        if safe == plain && safe.len() <= MAX_SET_NAME {
            return plain;
        }
        let suffix = &fingerprint(zone)[..6];
        let start: String = safe.chars().take(MAX_SET_NAME - suffix.len() - 1).collect();
        format!("{}-{suffix}", start.trim_end_matches('-'))
    }

    /// Old pods keep old labels, so only labels that never change may select.
    pub fn selector(&self, zone: Option<&str>) -> BTreeMap<&'static str, String> {
        let mut labels = BTreeMap::from([
            (CLUSTER_LABEL, self.cluster.clone()),
            (MANAGED_BY_LABEL, OPERATOR.to_owned()),
            (COMPONENT_LABEL, COMPONENT.to_owned()),
        ]);
        labels.extend(zone.map(|zone| (ZONE_LABEL, zone.to_owned())));
        labels
    }

    pub fn selector_text(&self) -> String {
        let terms = self.selector(None).into_iter().map(|(key, value)| format!("{key}={value}"));
        terms.collect::<Vec<_>>().join(",")
    }

    pub fn labels(&self, zone: Option<&str>) -> BTreeMap<&'static str, String> {
        let mut labels = self.identity_labels();
        labels.extend(self.selector(zone));
        labels.insert("app.kubernetes.io/instance", self.cluster.clone());
        labels
    }

    /// Without `app.kubernetes.io/instance`: Argo CD prunes what has that label and no owner.
    pub fn identity_labels(&self) -> BTreeMap<&'static str, String> {
        let mut labels = self.selector(None);
        labels.insert("app.kubernetes.io/name", "klamm".to_owned());
        labels
    }

    /// The command with which a user discards the brokers' objects of these kinds.
    pub fn delete_command(&self, kinds: &str) -> String {
        let Self { cluster, namespace } = self;
        format!(
            "kubectl -n {namespace} delete {kinds} -l \
             {CLUSTER_LABEL}={cluster},{COMPONENT_LABEL}={COMPONENT}"
        )
    }

    pub fn has_our_label(&self, object: &ObjectMeta) -> bool {
        object.labels.as_ref().and_then(|labels| labels.get(CLUSTER_LABEL)) == Some(&self.cluster)
    }
}

/// Sixteen hex digits that are the same in every version of the operator.
pub fn fingerprint(text: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    digest.as_ref().iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn any_zone_gives_a_valid_and_distinct_set_name() {
        let (long, longer) = ("z".repeat(62), "z".repeat(63));
        let zones = ["zone-a", "Zone-A", "zone.a", "zone_a", "1", &long, &longer];
        for cluster in ["main".to_owned(), "c".repeat(40)] {
            let names = Names { cluster, namespace: "ns".into() };
            let sets = BTreeSet::from(zones.map(|zone| names.stateful_set(Some(zone))));
            assert_eq!(sets.len(), zones.len());
            for set in sets {
                let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
                assert!(
                    set.len() <= 52 && set.chars().all(allowed) && !set.ends_with('-'),
                    "{set}"
                );
            }
        }
    }

    #[test]
    fn the_identity_is_found_by_the_selector_but_not_pruned_by_argo_cd() {
        let names = Names { cluster: "main".into(), namespace: "ns".into() };
        let labels = names.identity_labels();
        assert!(names.selector(None).iter().all(|(key, value)| labels[key] == *value));
        assert!(!labels.contains_key("app.kubernetes.io/instance"));
        assert_eq!(
            names.selector_text(),
            "app.kubernetes.io/component=broker,app.kubernetes.io/managed-by=klamm-operator,\
             klamm.dev/cluster=main"
        );
    }

    #[test]
    fn the_fingerprint_is_the_start_of_sha256() {
        assert_eq!(fingerprint("abc"), "ba7816bf8f01cfea");
    }
}
