//! Edits that the operator cannot carry out. They are reported, and nothing is removed for them.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use klamm_crds::{KafkaCluster, Storage};
use kube::ResourceExt;

use super::{
    identity::{Identity, MAX_ZONES_EVER},
    names::Names,
    observed::Observed,
};
use crate::report::{Problem, count, list, sentences};

pub fn all(cluster: &KafkaCluster, identity: &Identity, observed: &Observed) -> Vec<Problem> {
    let misplaced = [
        early_scale_in(cluster, identity),
        zone_change(cluster, identity),
        class_change(&cluster.spec.storage, &observed.claims),
    ];
    let mut misplaced: Vec<_> = misplaced.into_iter().flatten().collect();
    if let Some(last) = misplaced.last_mut().filter(|_| identity.formed.is_none()) {
        let names = Names::of(cluster);
        let way_out = format!(
            "The cluster has not formed, but has claims that the operator will not delete. To \
             discard them and start over, run: kubectl -n {} delete kafkacluster {} && {}, and \
             apply the resource again",
            names.namespace,
            names.cluster,
            names.delete_command("pvc,configmap"),
        );
        last.message = sentences([last.message.as_str(), way_out.as_str()]);
    }
    misplaced
}

/// A first voter that never comes up keeps the cluster from forming, and cannot be left out.
fn early_scale_in(cluster: &KafkaCluster, identity: &Identity) -> Option<Problem> {
    let voters = count(identity.first_voters.len());
    let message = format!("The first {voters} brokers must all start before any can be removed");
    let is_early = identity.formed.is_none() && cluster.spec.replicas < voters;
    is_early.then(|| Problem::fault("ScaleInBlocked", message))
}

pub fn zone_change(cluster: &KafkaCluster, identity: &Identity) -> Option<Problem> {
    let (rack, zones) = (&cluster.spec.rack, identity.zone_names());
    let wanted: BTreeSet<_> = rack.zones.iter().map(String::as_str).collect();
    let why = if rack.topology_key() != identity.topology_key {
        "the label cannot be changed".to_owned()
    } else if wanted.is_empty() || wanted == zones {
        return None;
    } else if zones.is_empty() {
        "brokers that have no rack cannot be given one".to_owned()
    } else if identity.formed.is_none() {
        "they cannot be changed before it has formed".to_owned()
    } else if wanted.union(&zones).count() > MAX_ZONES_EVER {
        format!("it cannot have more than {MAX_ZONES_EVER} in its life")
    } else {
        return None;
    };
    let message = format!(
        "The cluster's zones are [{}] by the label {}, and {why}. No broker is added or removed \
         until spec.rack agrees",
        list(zones),
        identity.topology_key,
    );
    Some(Problem::fault("ZoneChangeNotSupported", message))
}

/// The class can be edited until the cluster forms, and a resource that is made again may differ.
fn class_change(storage: &Storage, claims: &[PersistentVolumeClaim]) -> Option<Problem> {
    let wanted = storage.class_name.as_ref()?;
    let differs = |claim: &&PersistentVolumeClaim| {
        claim.spec.as_ref().and_then(|spec| spec.storage_class_name.as_ref()) != Some(wanted)
    };
    let others = list(claims.iter().filter(differs).map(ResourceExt::name_any));
    let message = format!("These claims exist already, and are not of class {wanted:?}: {others}");
    (!others.is_empty()).then(|| Problem::fault("StorageClassMismatch", message))
}
