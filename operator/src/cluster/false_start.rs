//! Takes back a cluster that never stored a byte, so that a typo at its creation can be corrected.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use klamm_crds::KafkaCluster;
use kube::ResourceExt;
use serde_json::json;

use super::{
    identity::Identity,
    names::{Names, fingerprint},
    observed::Observed,
    scheduling::required_nodes,
    step::Step,
};
use crate::report::{Notice, list};

/// A fingerprint of the fields that say where the brokers and their disks go.
pub fn placement(cluster: &KafkaCluster) -> String {
    let (rack, class) = (&cluster.spec.rack, &cluster.spec.storage.class_name);
    let (zones, pod) = (BTreeSet::from_iter(&rack.zones), &cluster.spec.pod);
    let nodes = json!([pod.node_selector, pod.tolerations, required_nodes(pod)]);
    fingerprint(&json!([rack.topology_key(), zones, class, nodes]).to_string())
}

/// Whether `identity` guards no data, and was decided for another spec than today's.
pub fn is_false_start(cluster: &KafkaCluster, identity: &Identity, observed: &Observed) -> bool {
    let is_overtaken = Some(&identity.decided_for) != cluster.metadata.uid.as_ref()
        || identity.decided_from != Some(placement(cluster));
    let names = Names::of(cluster);
    let is_ours_and_empty =
        |claim: &PersistentVolumeClaim| names.has_our_label(&claim.metadata) && is_unbound(claim);
    is_overtaken && identity.formed.is_none() && observed.claims.iter().all(is_ours_and_empty)
}

/// A pending claim that names a volume or a source is on its way to data.
fn is_unbound(claim: &PersistentVolumeClaim) -> bool {
    let phase = claim.status.as_ref().and_then(|status| status.phase.as_deref());
    phase.is_none_or(|phase| phase == "Pending")
        && claim.spec.as_ref().is_none_or(|spec| {
            spec.volume_name.as_deref().is_none_or(str::is_empty)
                && spec.data_source.is_none()
                && spec.data_source_ref.is_none()
        })
}

/// The next steps, or `None` once nothing is left. Sets go first, since they would make claims
/// again, and claims only when no pod can cause them to be bound.
pub fn clear_away(observed: &Observed) -> Option<Vec<Step>> {
    let sets: Vec<_> = observed.stateful_sets().collect();
    if !sets.is_empty() || !observed.pods.is_empty() {
        let staying = sets.into_iter().filter(|set| set.metadata.deletion_timestamp.is_none());
        return Some(staying.map(|set| Step::DeleteSet(Box::new(set.metadata.clone()))).collect());
    }
    if observed.claims.is_empty() {
        return None;
    }
    let claims = observed.claims.iter().filter(|it| it.metadata.deletion_timestamp.is_none());
    let names = list(claims.clone().map(ResourceExt::name_any));
    let mut steps: Vec<_> =
        claims.map(|claim| Step::DeleteClaim(Box::new(claim.metadata.clone()))).collect();
    if !steps.is_empty() {
        let message = format!("Deleted claims that were never bound: {names}.");
        steps.push(Step::Announce(Notice::normal("UnboundClaimsDeleted", message)));
    }
    Some(steps)
}
