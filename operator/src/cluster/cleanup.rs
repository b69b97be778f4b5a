//! Deletes a cluster's data, under `storage.deleteClaims`.
//!
//! A finalizer does this, not owner references: only the spec at the moment of deletion may
//! decide, even if the operator was down when it last changed.

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, PersistentVolumeClaim, Secret},
};
use klamm_crds::KafkaCluster;
use kube::{ResourceExt, api::ListParams};

use super::{act::delete, names::Names, observe::observe_data, observed::Observed};
use crate::{
    context::Context,
    error::{Result, WhileTrying},
    report::{Notice, list},
    runner::Watched,
};

pub const FINALIZER: &str = "klamm.dev/delete-claims";

/// Returns whether it is done. Only objects that bear this cluster's labels are touched.
pub async fn delete_data(context: &Context, cluster: &KafkaCluster) -> Result<bool> {
    // A set would make a claim again, and a claim without the identity would block a new cluster.
    if !(delete_all::<StatefulSet>(context, cluster).await?
        && delete_all::<PersistentVolumeClaim>(context, cluster).await?)
    {
        return Ok(false);
    }
    let left = observe_data(context, cluster).await?;
    match reason_to_keep_identity(&Names::of(cluster), &left) {
        Some(warning) => {
            context.publish(cluster, &warning).await;
            Ok(true)
        }
        None => {
            delete_authorities(context, cluster).await?;
            delete_all::<ConfigMap>(context, cluster).await
        }
    }
}

async fn delete_authorities(context: &Context, cluster: &KafkaCluster) -> Result<()> {
    let names = Names::of(cluster);
    let found = context.api::<Secret>(cluster).get_metadata_opt(&names.authorities()).await;
    match found.trying_to(format!("read Secret {}", names.authorities()))? {
        Some(found) if names.has_our_label(&found.metadata) => {
            delete(context, &Secret { metadata: found.metadata, ..Default::default() }).await
        }
        _ => Ok(()),
    }
}

/// Without the identity, a new cluster would not see unlabelled claims, and yet might mount them.
pub fn reason_to_keep_identity(names: &Names, left: &Observed) -> Option<Notice> {
    let staying = left.claims.iter().filter(|claim| claim.metadata.deletion_timestamp.is_none());
    let staying = list(staying.map(ResourceExt::name_any));
    let cause = match left.identity(names) {
        Err(_) => "it cannot be read, and may name claims that remain".to_owned(),
        Ok(Some(_)) if !staying.is_empty() => {
            format!(
                "it names claims that lack the cluster's labels and were not deleted: {staying}"
            )
        }
        Ok(_) => return None,
    };
    let message = format!("Kept ConfigMap {}, since {cause}.", names.identity());
    Some(Notice::warning("IdentityKept", message))
}

/// Returns whether there was nothing left to delete. What is terminating will go by itself.
async fn delete_all<K: Watched>(context: &Context, cluster: &KafkaCluster) -> Result<bool> {
    let ours = ListParams::default().labels(&Names::of(cluster).selector_text());
    let listed = context.api::<K>(cluster).list(&ours).await;
    let mut remaining = listed.trying_to(format!("list {}", K::plural(&())))?.items;
    remaining.retain(|object| object.meta().deletion_timestamp.is_none());
    for object in &remaining {
        delete(context, object).await?;
    }
    Ok(remaining.is_empty())
}
