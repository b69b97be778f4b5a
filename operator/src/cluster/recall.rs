//! Finds a cluster's identity, or decides it if the cluster is new.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Node;
use klamm_crds::{DEFAULT_TOPOLOGY_KEY, KafkaCluster, MAX_ZONES};
use kube::ResourceExt;

use super::{
    false_start::{clear_away, is_false_start, placement},
    identity::{IDENTITY_KEY, Identity},
    names::Names,
    observed::Observed,
    scheduling::takes_brokers,
    step::Step,
};
use crate::report::{Notice, Problem, list};

pub enum Recalled {
    Recorded(Identity),
    /// Nothing may be built on this one until it has been recorded.
    Unrecorded(Identity, Notice),
    /// It will be decided again, once these steps have cleared away what was built on it.
    Void(Vec<Step>),
}

pub fn recall(cluster: &KafkaCluster, observed: &Observed) -> Result<Recalled, Problem> {
    let names = Names::of(cluster);
    let has_traces = !observed.claims.is_empty() || observed.stateful_sets().next().is_some();
    let Some(identity) = observed.identity(&names)? else {
        return if has_traces { restore(&names, observed) } else { decide(cluster, observed) };
    };
    match identity.cluster_id() {
        // Empty brokers would wait for ever for a cluster that they may not form again.
        Some(id) if !has_traces => Err(Problem::fault(
            "DataMissing",
            format!(
                "ConfigMap {} says that this is cluster {id}, but none of its claims exists. \
                 Restore the claims ({}), or start an empty cluster with: kubectl -n {} delete \
                 configmap {0}",
                names.identity(),
                list(identity.brokers().map(|broker| broker.claim())),
                names.namespace,
            ),
        )),
        None if is_false_start(cluster, &identity, observed) => match clear_away(observed) {
            Some(steps) => Ok(Recalled::Void(steps)),
            None => decide(cluster, observed),
        },
        _ => Ok(Recalled::Recorded(identity)),
    }
}

/// Deciding again could give the old disks other ids, or let a second cluster form beside them.
fn restore(names: &Names, observed: &Observed) -> Result<Recalled, Problem> {
    let spare = observed.config_entry(names, IDENTITY_KEY);
    if let Some(identity) = spare.and_then(|text| Identity::decode(text).ok()) {
        let message = format!("ConfigMap {} was deleted. Restored it.", names.identity());
        return Ok(Recalled::Unrecorded(identity, Notice::warning("IdentityRestored", message)));
    }
    let message = format!(
        "There are claims of an earlier cluster ({}), but no ConfigMap {} to say whose they are. \
         Restore it, or discard their data with: {}",
        list(observed.claims.iter().map(ResourceExt::name_any)),
        names.identity(),
        names.delete_command("pvc"),
    );
    Err(Problem::fault("IdentityMissing", message))
}

fn decide(cluster: &KafkaCluster, observed: &Observed) -> Result<Recalled, Problem> {
    let rack = &cluster.spec.rack;
    let zones = match &observed.nodes {
        _ if !rack.zones.is_empty() => rack.zones.iter().cloned().collect(),
        Ok(nodes) => discover(cluster, nodes)?,
        Err(error) => return Err(no_zones(error)),
    };
    let uid = cluster.uid().unwrap_or_default();
    let mut identity = Identity::new(&Names::of(cluster), uid, rack.topology_key(), &zones);
    identity.decided_from = Some(placement(cluster));
    identity.first_voters = identity.grow_to(cluster.spec.replicas);
    identity.first_voters.truncate(quorum_size(cluster));
    let message = if zones.is_empty() {
        format!("No node has the label {}, so brokers have no rack.", rack.topology_key())
    } else {
        format!("The cluster's zones are {}.", list(&zones))
    };
    Ok(Recalled::Unrecorded(identity, Notice::normal("ZonesChosen", message)))
}

fn quorum_size(cluster: &KafkaCluster) -> usize {
    let settings = cluster.spec.config.to_text().unwrap_or_default();
    if settings.get("controller.quorum.size").is_some_and(|size| size.trim() == "5") {
        5
    } else {
        3
    }
}

fn discover(cluster: &KafkaCluster, nodes: &[Node]) -> Result<BTreeSet<String>, Problem> {
    let key = cluster.spec.rack.topology_key();
    let usable: Vec<_> = nodes.iter().filter(|it| takes_brokers(it, &cluster.spec.pod)).collect();
    let zone = |node: &Node| node.labels().get(key).filter(|zone| !zone.is_empty()).cloned();
    let zones: BTreeSet<_> = usable.iter().copied().filter_map(zone).collect();
    if usable.is_empty() {
        return Err(no_zones("no node is schedulable for a broker with this spec.pod"));
    }
    // A key that was chosen on purpose and matches nothing is a mistake, not a cluster without zones.
    if zones.is_empty() && key != DEFAULT_TOPOLOGY_KEY {
        return Err(no_zones(&format!("no node that can take a broker has the label {key}")));
    }
    if zones.len() > MAX_ZONES {
        return Err(no_zones(&format!("the label {key} has more than {MAX_ZONES} values")));
    }
    Ok(zones)
}

fn no_zones(cause: &str) -> Problem {
    let message = format!("Cannot discover zones: {cause}. Fix that, or set spec.rack.zones");
    Problem::fault("ZonesNotFound", message)
}
