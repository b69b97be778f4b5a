//! Edits that would need data to move. They are reported, and nothing is removed for them.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use klamm_crds::{KafkaCluster, Quantity, Storage};
use kube::ResourceExt;

use super::{identity::Identity, observed::Observed};
use crate::report::{Problem, list};

pub fn all(cluster: &KafkaCluster, identity: &Identity, observed: &Observed) -> Vec<Problem> {
    let storage = &cluster.spec.storage;
    let problems = [
        scale_in(cluster, identity),
        zone_change(cluster, identity),
        growth(storage, &observed.claims),
        class_change(storage, &observed.claims),
    ];
    problems.into_iter().flatten().collect()
}

fn scale_in(cluster: &KafkaCluster, identity: &Identity) -> Option<Problem> {
    let (wanted, brokers) = (cluster.spec.replicas, identity.broker_count());
    let message = format!(
        "The cluster has {brokers} brokers, and this version of Klamm cannot move data off them to \
         reach {wanted}. All keep running. Set spec.replicas to {brokers}"
    );
    (wanted < brokers).then(|| Problem::fault("ScaleInNotSupported", message))
}

pub fn zone_change(cluster: &KafkaCluster, identity: &Identity) -> Option<Problem> {
    let (rack, zones) = (&cluster.spec.rack, identity.zone_names());
    let wanted: BTreeSet<_> = rack.zones.iter().map(String::as_str).collect();
    if rack.topology_key() == identity.topology_key && (wanted.is_empty() || wanted == zones) {
        return None;
    }
    let message = format!(
        "The cluster's zones are [{}] by the label {}, and this version of Klamm cannot change \
         them. No broker is added or removed until spec.rack agrees",
        list(zones),
        identity.topology_key,
    );
    Some(Problem::fault("ZoneChangeNotSupported", message))
}

/// Without `size` the user asks for none in particular, even if the default is larger.
fn growth(storage: &Storage, claims: &[PersistentVolumeClaim]) -> Option<Problem> {
    let size = storage.size.as_ref()?;
    let requested = |claim: &PersistentVolumeClaim| {
        let requests = claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?;
        Quantity::from(requests.get("storage")?.clone()).thousandths()
    };
    let small = claims.iter().filter(|claim| requested(claim) < size.thousandths());
    let small = list(small.map(ResourceExt::name_any));
    let message = format!(
        "This version of Klamm does not grow volumes. Raise spec.resources.requests.storage to \
         {size} on these claims yourself, if their StorageClass allows it: {small}"
    );
    (!small.is_empty()).then(|| Problem::fault("StorageGrowthNotSupported", message))
}

/// The field is immutable, but a resource that is made again may name another class.
fn class_change(storage: &Storage, claims: &[PersistentVolumeClaim]) -> Option<Problem> {
    let wanted = storage.class_name.as_ref()?;
    let differs = |claim: &&PersistentVolumeClaim| {
        claim.spec.as_ref().and_then(|spec| spec.storage_class_name.as_ref()) != Some(wanted)
    };
    let others = list(claims.iter().filter(differs).map(ResourceExt::name_any));
    let message = format!(
        "These claims were kept from an earlier cluster, and are not of class {wanted:?}: {others}"
    );
    (!others.is_empty()).then(|| Problem::fault("StorageClassMismatch", message))
}
