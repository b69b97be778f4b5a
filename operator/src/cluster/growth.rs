//! Grows the claims to `storage.size`, and has new claims made at that size.

use std::collections::BTreeSet;

use k8s_openapi::{api::core::v1::PersistentVolumeClaim, apimachinery::pkg::api::resource};
use klamm_crds::{
    KafkaCluster, Quantity,
    condition::{self, Condition, STORAGE_GROWTH_PENDING},
};
use kube::{ResourceExt, api::DynamicObject};

use super::{
    child::{Child, Kind},
    identity::Identity,
    observed::Observed,
    step::Step,
};
use crate::report::{Conditions, Notice, list, sentences};

fn is_below(amount: Option<&resource::Quantity>, size: &Quantity) -> bool {
    amount.is_some_and(|it| Quantity::from(it.clone()).thousandths() < size.thousandths())
}

fn requested(claim: &PersistentVolumeClaim) -> Option<&resource::Quantity> {
    claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?.get("storage")
}

fn capacity(claim: &PersistentVolumeClaim) -> Option<&resource::Quantity> {
    claim.status.as_ref()?.capacity.as_ref()?.get("storage")
}

/// The brokers' claims that are too small. Without `size` the user asks for no growth, even if the
/// default is larger. The claim of a broker that has left grows if that broker returns.
fn small_claims<'a>(
    cluster: &KafkaCluster,
    identity: &Identity,
    observed: &'a Observed,
) -> Vec<&'a PersistentVolumeClaim> {
    let Some(size) = &cluster.spec.storage.size else { return Vec::new() };
    let in_use: BTreeSet<_> = identity.brokers().map(|broker| broker.claim()).collect();
    let is_small = |claim: &&PersistentVolumeClaim| {
        in_use.contains(&claim.name_any())
            && claim.metadata.deletion_timestamp.is_none()
            && (is_below(requested(claim), size) || is_below(capacity(claim), size))
    };
    observed.claims.iter().filter(is_small).collect()
}

/// Kubernetes lets only a bound claim grow.
pub fn grow_claims(cluster: &KafkaCluster, identity: &Identity, observed: &Observed) -> Vec<Step> {
    let size = cluster.spec.storage.size();
    let mut claims = small_claims(cluster, identity, observed);
    claims.retain(|claim| {
        let phase = claim.status.as_ref().and_then(|status| status.phase.as_deref());
        phase == Some("Bound") && is_below(requested(claim), &size)
    });
    claims.iter().map(|it| Step::GrowClaim { name: it.name_any(), size: size.clone() }).collect()
}

/// The sets that would make claims too small. A claim template is immutable, so they must be made
/// again. That waits until Kubernetes has accepted the rest of their `intents`, or it might fail.
pub fn small_sets<'a>(
    cluster: &KafkaCluster,
    intents: &[Child],
    observed: &'a Observed,
) -> Vec<&'a DynamicObject> {
    let Some(size) = &cluster.spec.storage.size else { return Vec::new() };
    let small = |intent: &Child| {
        let set = observed.child(Kind::StatefulSet, &intent.name)?;
        let claim = &set.data["spec"]["volumeClaimTemplates"][0]["spec"];
        let amount = Quantity::from(claim["resources"]["requests"]["storage"].as_str()?);
        let is_small = amount.thousandths() < size.thousandths();
        (is_small && intent.was_applied_to(set) && set.metadata.deletion_timestamp.is_none())
            .then_some(set)
    };
    intents.iter().filter_map(small).collect()
}

/// The condition, and the event if its reason is new. `refusal` has the API server's words.
pub fn condition(
    conditions: &Conditions,
    cluster: &KafkaCluster,
    identity: &Identity,
    observed: &Observed,
    refusal: Option<&str>,
) -> (Condition, Option<Notice>) {
    let claims = small_claims(cluster, identity, observed);
    let small = format!(
        "These claims are smaller than {}: {}",
        cluster.spec.storage.size(),
        list(claims.iter().map(|claim| claim.name_any()))
    );
    let notice = match refusal {
        _ if claims.is_empty() => {
            Notice::normal("UpToDate", "No claim is smaller than the spec asks.")
        }
        None => {
            let hint = "If that lasts, their events say why";
            Notice::normal("Growing", sentences([small.as_str(), hint]))
        }
        Some(refusal) => {
            let advice = "Set allowVolumeExpansion on their StorageClass if its driver can grow \
                          volumes, or replace the disks one by one";
            Notice::warning("ExpansionRefused", sentences([small.as_str(), refusal, advice]))
        }
    };
    let last = condition::find(conditions.previous, STORAGE_GROWTH_PENDING);
    let is_news = last.map_or(!claims.is_empty(), |last| last.reason != notice.reason);
    let condition =
        conditions.set(STORAGE_GROWTH_PENDING, !claims.is_empty(), notice.reason, &notice.message);
    (condition, is_news.then_some(notice))
}
