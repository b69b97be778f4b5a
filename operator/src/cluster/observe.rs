//! Reads a cluster from Kubernetes and from its brokers.
//!
//! Watches only say when to look. The reads are live, so no decision rests on a stale cache.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Node, PersistentVolumeClaim, Pod};
use klamm_client::{Admin, ConfigResource, ConfigSource, SettingScope};
use klamm_crds::{KafkaCluster, LISTENER_LABEL};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams, TypeMeta},
};

use super::{
    child::Kind,
    identity::{Broker, Identity},
    listeners::{self, InForce},
    names::Names,
    observed::Observed,
    pods,
    scaling::{Live, defaults::INTERNAL_TOPICS},
    settings::Accepted,
};
use crate::{
    context::{Context, now},
    error::{Result, WhileTrying},
    moves::Copies,
    report::Problem,
    secrets::Sealed,
};

/// Reads at once, where there is one for each broker.
const CONCURRENCY: usize = 16;

pub async fn observe(context: &Context, cluster: &KafkaCluster) -> Result<Observed> {
    let names = Names::of(cluster);
    let mut observed = observe_data(context, cluster).await?;
    let identity = observed.identity(&names).ok().flatten();

    let sets = identity.iter().flat_map(|identity| &identity.zones);
    let sets = sets.map(|zone| (Kind::StatefulSet, zone.stateful_set.clone()));
    let others = [
        (Kind::ConfigMap, names.config()),
        (Kind::ConfigMap, names.clients_ca()),
        (Kind::NetworkPolicy, names.brokers()),
        (Kind::Service, names.bootstrap_service()),
        (Kind::Service, names.brokers()),
        (Kind::PodDisruptionBudget, names.brokers()),
    ];
    let brokers: Vec<_> = identity.iter().flat_map(Identity::brokers).collect();
    read_children(context, cluster, sets.chain(others).collect(), &brokers, &mut observed).await?;
    read_secrets(context, cluster, &mut observed).await?;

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
        ask_brokers(context, cluster, brokers, &mut observed).await;
    }
    Ok(observed)
}

/// The `named` objects, and the listeners' Services: those that exist, and those that will.
async fn read_children(
    context: &Context,
    cluster: &KafkaCluster,
    mut named: Vec<(Kind, String)>,
    brokers: &[Broker],
    observed: &mut Observed,
) -> Result<()> {
    let names = Names::of(cluster);
    let ours = ListParams::default().labels(&format!("{},{LISTENER_LABEL}", names.selector_text()));
    let services = child_api(context, cluster, Kind::Service).list(&ours).await;
    for mut service in services.trying_to("list Services")? {
        // The items of a list lack their kind, without which they would look edited.
        let resource = Kind::Service.resource();
        service.types = Some(TypeMeta { api_version: resource.api_version, kind: resource.kind });
        observed.children.insert((Kind::Service, service.name_any()), service);
    }
    let wanted = listeners::service_names(cluster, brokers).into_iter();
    named.extend(
        wanted.map(|it| (Kind::Service, it)).filter(|it| !observed.children.contains_key(it)),
    );
    let reads = stream::iter(named).map(|(kind, name)| async move {
        let found = child_api(context, cluster, kind).get_opt(&name).await;
        let found = found.trying_to(format!("read {kind:?} {name}"));
        found.map(|found| Some(((kind, name), found?)))
    });
    let found: Vec<_> = reads.buffer_unordered(CONCURRENCY).try_collect().await?;
    observed.children.extend(found.into_iter().flatten());
    // Someone's own policy of that name is in the way only if the operator is to write one.
    let is_in_the_way = |it: &DynamicObject| {
        cluster.spec.network_policy.enabled || names.has_our_label(&it.metadata)
    };
    observed.children.retain(|(kind, _), it| *kind != Kind::NetworkPolicy || is_in_the_way(it));
    Ok(())
}

async fn read_secrets(
    context: &Context,
    cluster: &KafkaCluster,
    observed: &mut Observed,
) -> Result<()> {
    let names = &Names::of(cluster);
    let in_force = InForce::last(names, observed).unwrap_or_default();
    let listeners = cluster.spec.listeners.iter().chain(&in_force.all);
    let brought = listeners.filter_map(|listener| listener.certificate_secret.as_ref());
    let brought = brought.chain(&cluster.spec.certificates.broker_secret).map(|it| it.name.clone());
    let all: BTreeSet<_> = brought.chain([names.authorities(), names.certificates()]).collect();
    let reads: Vec<_> =
        all.iter().map(|name| Sealed::read(context, &names.namespace, name)).collect();
    let found = try_join_all(reads).await?.into_iter().flatten();
    observed.secrets = found.map(|secret| (secret.name().to_owned(), secret)).collect();
    if let Some(mounted) = observed.secrets.get(&names.certificates()) {
        context.use_certificates(cluster, &mounted.data);
    }
    Ok(())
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

async fn ask_brokers(
    context: &Context,
    cluster: &KafkaCluster,
    mut brokers: Vec<Broker>,
    observed: &mut Observed,
) {
    let admin = match context.admin(cluster).await {
        Ok(admin) => admin,
        Err(problem) => return observed.brokers = Some(Err(problem)),
    };
    let description = admin.describe_cluster().await;
    let unchecked = Accepted::unchecked(cluster, observed);
    if let Some(settings) = unchecked.filter(|_| description.is_ok()) {
        let verdicts = admin.validate_settings(SettingScope::Broker, &settings).await;
        observed.verdicts = Some(verdicts.map_err(|error| Problem::from_kafka(&error)));
    }
    if let Ok(description) = &description
        && cluster.spec.listeners.iter().any(listeners::has_own_addresses)
    {
        brokers.retain(|it| observed.pods.get(&it.pod).is_some_and(pods::is_ready));
        brokers.retain(|it| description.brokers.iter().any(|live| live.id == it.id));
        observed.advertised = ask_for_addresses(&admin, brokers).await;
    }
    if description.is_ok() {
        let live = ask_about_data(&admin).await;
        observed.live = Some(live.map_err(|error| Problem::from_kafka(&error)));
    }
    observed.brokers = Some(description.map_err(|error| Problem::from_kafka(&error)));
}

/// A broker that does not say is left out.
async fn ask_for_addresses(admin: &Admin, brokers: Vec<Broker>) -> BTreeMap<String, String> {
    let answers = stream::iter(brokers).map(|broker| async move {
        let settings = admin.describe_configs(&ConfigResource::Broker(broker.id)).await.ok()?;
        let advertised = settings.into_iter().find(|it| it.name == "advertised.listeners")?;
        Some((broker.pod, advertised.value?))
    });
    answers.buffer_unordered(CONCURRENCY).filter_map(std::future::ready).collect().await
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
