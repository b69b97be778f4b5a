//! Reads a cluster from Kubernetes and from its brokers.
//!
//! Watches only say when to look. The reads are live, so no decision rests on a stale cache.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Node, PersistentVolumeClaim, Pod};
use klamm_client::{Admin, ConfigResource, ConfigSource, SettingScope};
use klamm_crds::KafkaCluster;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams},
};

use super::{
    child::Kind,
    identity::Identity,
    names::Names,
    observed::Observed,
    scaling::{Live, defaults::INTERNAL_TOPICS},
    settings::Accepted,
};
use crate::{
    context::{Context, now},
    error::{Result, WhileTrying},
    moves::Copies,
    report::Problem,
};

pub async fn observe(context: &Context, cluster: &KafkaCluster) -> Result<Observed> {
    let names = Names::of(cluster);
    let mut observed = observe_data(context, cluster).await?;
    let identity = observed.identity(&names).ok().flatten();

    let sets = identity.iter().flat_map(|identity| &identity.zones);
    let sets = sets.map(|zone| (Kind::StatefulSet, zone.stateful_set.clone()));
    let others = [
        (Kind::ConfigMap, names.config()),
        (Kind::Service, names.bootstrap_service()),
        (Kind::Service, names.brokers()),
        (Kind::PodDisruptionBudget, names.brokers()),
    ];
    let children = sets.chain(others).map(|(kind, name)| async move {
        let found = child_api(context, cluster, kind).get_opt(&name).await;
        let found = found.trying_to(format!("read {kind:?} {name}"));
        found.map(|found| Some(((kind, name), found?)))
    });
    let children = try_join_all(children.collect::<Vec<_>>()).await?;
    observed.children = children.into_iter().flatten().collect();

    // After the budget, so that an eviction which has left its status shows in the pods.
    let ours = ListParams::default().labels(&names.selector_text());
    let pods = context.api::<Pod>(cluster).list(&ours).await.trying_to("list pods")?;
    observed.pods = pods.into_iter().map(|pod| (pod.name_any(), pod)).collect();

    let is_new = observed.claims.is_empty() && observed.stateful_sets().next().is_none();
    if is_new && cluster.spec.rack.zones.is_empty() {
        let nodes = Api::<Node>::all(context.client.clone()).list(&ListParams::default()).await;
        let nodes = nodes.trying_to("list nodes");
        observed.nodes = nodes.map(|nodes| nodes.items).map_err(|error| error.to_string());
    }
    if observed.may_get_an_answer(now()) {
        ask_brokers(context, cluster, &mut observed).await;
    }
    Ok(observed)
}

pub fn child_api(context: &Context, cluster: &KafkaCluster, kind: Kind) -> Api<DynamicObject> {
    let namespace = cluster.namespace().unwrap_or_default();
    Api::namespaced_with(context.client.clone(), &namespace, &kind.resource())
}

/// Only the identity's ConfigMap and the claims: what outlives the resource.
pub async fn observe_data(context: &Context, cluster: &KafkaCluster) -> Result<Observed> {
    let names = Names::of(cluster);
    let record = context.api::<ConfigMap>(cluster).get_opt(&names.identity()).await;
    let mut observed =
        Observed { record: record.trying_to("read the identity")?, ..Observed::default() };
    let identity = observed.identity(&names).ok().flatten();

    let api = context.api::<PersistentVolumeClaim>(cluster);
    let ours = ListParams::default().labels(&names.selector_text());
    observed.claims = api.list(&ours).await.trying_to("list claims")?.items;
    // Restored claims may lack their labels, so not finding one by label proves nothing.
    let mut missing: BTreeSet<_> =
        identity.iter().flat_map(Identity::brokers).map(|broker| broker.claim()).collect();
    for claim in &observed.claims {
        missing.remove(&claim.name_any());
    }
    if !missing.is_empty() {
        let all = api.list(&ListParams::default()).await.trying_to("list claims")?;
        observed.claims.extend(all.into_iter().filter(|claim| missing.contains(&claim.name_any())));
    }
    Ok(observed)
}

async fn ask_brokers(context: &Context, cluster: &KafkaCluster, observed: &mut Observed) {
    let admin = match context.admin(cluster) {
        Ok(admin) => admin,
        Err(problem) => return observed.brokers = Some(Err(problem)),
    };
    let description = admin.describe_cluster().await;
    let unchecked = Accepted::unchecked(cluster, observed);
    if let Some(settings) = unchecked.filter(|_| description.is_ok()) {
        let verdicts = admin.validate_settings(SettingScope::Broker, &settings).await;
        observed.verdicts = Some(verdicts.map_err(|error| Problem::from_kafka(&error)));
    }
    if description.is_ok() {
        let live = ask_about_data(&admin).await;
        observed.live = Some(live.map_err(|error| Problem::from_kafka(&error)));
    }
    observed.brokers = Some(description.map_err(|error| Problem::from_kafka(&error)));
}

async fn ask_about_data(admin: &Admin) -> klamm_client::Result<Live> {
    let settings = admin.describe_configs(&ConfigResource::ClusterDefaults).await?.into_iter();
    let settings = settings.filter(|setting| setting.source == ConfigSource::ClusterDefault);
    let mut internal_topics = BTreeMap::new();
    for name in INTERNAL_TOPICS {
        internal_topics.extend(admin.describe_topic(name).await?.map(|it| (name, Copies::of(&it))));
    }
    Ok(Live {
        settings: settings.filter_map(|setting| Some((setting.name, setting.value?))).collect(),
        internal_topics,
        voters: admin.describe_quorum().await?.voters.iter().map(|voter| voter.id).collect(),
        permits: admin.describe_permits().await?,
        // Last, so that what a removal rests on is as fresh as it can be.
        rebalance: admin.describe_rebalance().await?,
    })
}
