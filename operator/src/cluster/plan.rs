//! Decides what one pass does to a cluster.

use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_crds::{ImagePullPolicy, KafkaCluster, MAX_REPLICAS};
use kube::{ResourceExt, api::ObjectMeta};

use super::{
    child::{Child, Kind},
    identity::{Broker, Formed, Identity},
    names::{Names, fingerprint},
    observed::Observed,
    pods, properties,
    recall::{Recalled, recall},
    settings, shared,
    stateful_set::Template,
    unsupported,
};
use crate::{
    Options,
    report::{Notice, Problem, list},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Record(Box<Identity>),
    Apply(Child),
    /// Deletes a pod that is down, so that its set makes a current one.
    ReplacePod {
        name: String,
        uid: String,
    },
    /// Deletes a set of a cluster that has no data.
    DeleteSet(Box<ObjectMeta>),
    /// Fails if the claim has changed since it was seen to be unbound.
    DeleteUnboundClaim(Box<ObjectMeta>),
    /// Tells of the steps before it.
    Announce(Notice),
}

/// The steps are taken in order, and a failure ends them.
#[derive(Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The identity, as it is after the steps. `None` if no objects could be planned.
    pub identity: Option<Identity>,
    /// What keeps the spec from being carried out.
    pub problems: Vec<Problem>,
    /// The pods on an earlier template. `None` until every set has worked out its new revision.
    pub outdated: Option<Vec<String>>,
}

pub fn plan(
    cluster: &KafkaCluster,
    observed: &Observed,
    options: &Options,
    now: Timestamp,
) -> Plan {
    let planned =
        check_the_way(cluster, observed).and_then(|()| match recall(cluster, observed)? {
            Recalled::Recorded(identity) => converge(cluster, &identity, observed, options, now),
            Recalled::Unrecorded(identity, notice) => Ok(Plan {
                steps: vec![Step::Record(Box::new(identity)), Step::Announce(notice)],
                problems: vec![Problem::wait("Starting", "Recording the cluster's identity")],
                ..Plan::default()
            }),
            Recalled::Void(steps) => {
                let message = "The cluster has no data yet, and starts over with its new spec";
                let problems = vec![Problem::wait("StartingOver", message)];
                Ok(Plan { steps, problems, ..Plan::default() })
            }
        });
    planned.unwrap_or_else(|problem| Plan { problems: vec![problem], ..Plan::default() })
}

/// Takes over nothing that is someone else's, and builds on nothing that is about to go.
fn check_the_way(cluster: &KafkaCluster, observed: &Observed) -> Result<(), Problem> {
    let leaving = |what: String| {
        let message =
            format!("Waiting for {what} of an earlier cluster of this name to be deleted");
        Problem::wait("WaitingForCleanup", message)
    };
    for ((kind, name), object) in &observed.children {
        let owner = object.owner_references().iter().find(|owner| owner.controller == Some(true));
        let is_ours = owner.is_some_and(|owner| Some(&owner.uid) == cluster.metadata.uid.as_ref());
        if !is_ours && !Names::of(cluster).has_our_label(&object.metadata) {
            let message = format!("{kind:?} {name} exists, and does not belong to this cluster");
            return Err(Problem::fault("NameConflict", message));
        }
        if !is_ours && owner.is_some() {
            return Err(leaving(format!("{kind:?} {name}")));
        }
    }
    let deleted = observed.claims.iter().find(|claim| claim.metadata.deletion_timestamp.is_some());
    match deleted.filter(|_| observed.children.is_empty()) {
        Some(claim) => Err(leaving(format!("claim {}", claim.name_any()))),
        None => Ok(()),
    }
}

fn converge(
    cluster: &KafkaCluster,
    recorded: &Identity,
    observed: &Observed,
    options: &Options,
    now: Timestamp,
) -> Result<Plan, Problem> {
    let choice = settings::choose(cluster, observed)?;
    let (mut identity, news) = advance(cluster, recorded.clone(), observed, now);
    let behaviour = properties::behaviour(cluster, &identity, &choice.accepted.settings);
    let image = cluster.spec.image.as_ref().or(recorded.image.as_ref());
    let pull_policy = cluster.spec.image_pull_policy.map(ImagePullPolicy::as_str);
    let pull_policy = pull_policy.or(recorded.image_pull_policy.as_deref());
    let template = Template {
        cluster,
        topology_key: &recorded.topology_key,
        image: image.unwrap_or(&options.broker_image),
        pull_policy: pull_policy.unwrap_or(&options.broker_image_pull_policy),
        settings_fingerprint: fingerprint(&properties::render(&behaviour)),
    };
    let zones = identity.zones.iter().filter(|zone| zone.brokers > 0);
    let sets: Vec<_> = zones.map(|zone| template.stateful_set(zone, observed)).collect();

    let outdated = outdated_pods(&identity, &sets, observed);
    let is_up = |broker: Broker| observed.pods.get(&broker.pod).is_some_and(pods::is_ready);
    // One ready broker pins the first image, or a new default would outdate a cluster that serves.
    let has_run_well = match recorded.image {
        Some(_) => identity.brokers().all(is_up),
        None => identity.brokers().any(is_up),
    };
    if outdated.as_ref().is_some_and(Vec::is_empty) && has_run_well {
        identity.image = Some(template.image.to_owned());
        identity.image_pull_policy = Some(template.pull_policy.to_owned());
    }

    // The record comes first and the file second: no pod may start on what could be forgotten.
    let mut steps = Vec::new();
    if identity != *recorded {
        steps.push(Step::Record(Box::new(identity.clone())));
        steps.extend(news.into_iter().map(Step::Announce));
    }
    let config_map = shared::config_map(cluster, &identity, &choice.accepted, behaviour)
        .map_err(|error| Problem::fault("ReconcileFailed", error.to_string()))?;
    let apply = |child: Child| {
        let live = observed.child(child.kind, &child.name);
        (!live.is_some_and(|live| child.is_in_force(live))).then_some(Step::Apply(child))
    };
    steps.extend(apply(config_map));
    steps.extend(choice.warning.map(Step::Announce));
    steps.extend(shared::network_and_budget(cluster).into_iter().chain(sets).filter_map(apply));

    let down = outdated.iter().flatten().find(|pod| pods::is_down(pod));
    steps.extend(
        down.map(|pod| Step::ReplacePod {
            name: pod.name_any(),
            uid: pod.uid().unwrap_or_default(),
        }),
    );

    let outdated = outdated.map(|pods| pods.into_iter().map(ResourceExt::name_any).collect());
    let mut problems = Vec::from_iter(choice.problem);
    problems.extend(unsupported::all(cluster, &identity, observed));
    Ok(Plan { steps, identity: Some(identity), problems, outdated })
}

/// Adds brokers and the cluster id to the identity. Nothing ever leaves it.
fn advance(
    cluster: &KafkaCluster,
    mut identity: Identity,
    observed: &Observed,
    now: Timestamp,
) -> (Identity, Vec<Notice>) {
    let mut news = Vec::new();
    // A broker that was added by scaling a set by hand may hold data by now.
    for zone in &mut identity.zones {
        let set = observed.child(Kind::StatefulSet, &zone.stateful_set);
        let live = set.and_then(|set| i32::try_from(set.data["spec"]["replicas"].as_i64()?).ok());
        zone.brokers = zone.brokers.max(live.unwrap_or(0).min(MAX_REPLICAS));
    }
    // New brokers may be meant for a new zone, and could not be taken back from an old one.
    if unsupported::zone_change(cluster, &identity).is_none() {
        let added = list(identity.grow_to(cluster.spec.replicas));
        let message = format!("Adding brokers {added}. Existing partitions stay where they are.");
        news.extend((!added.is_empty()).then(|| Notice::normal("ScalingOut", message)));
    }
    if let (None, Some(Ok(live))) = (&identity.formed, &observed.brokers) {
        identity.formed = Some(Formed { cluster_id: live.cluster_id.clone(), time: Time(now) });
        news.push(Notice::normal("Formed", format!("The cluster id is {}.", live.cluster_id)));
    }
    (identity, news)
}

fn outdated_pods<'a>(
    identity: &Identity,
    sets: &[Child],
    observed: &'a Observed,
) -> Option<Vec<&'a Pod>> {
    let mut outdated = Vec::new();
    for broker in identity.brokers() {
        let Some(pod) = observed.pods.get(&broker.pod) else { continue };
        let intent = sets.iter().find(|set| set.name == broker.stateful_set)?;
        let set = observed.child(Kind::StatefulSet, &intent.name)?;
        if !intent.was_applied_to(set) {
            return None;
        }
        outdated.extend(pods::is_outdated(pod, set)?.then_some(pod));
    }
    Some(outdated)
}
