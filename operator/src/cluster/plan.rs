//! Decides what one pass does to a cluster.

use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_crds::{ImagePullPolicy, KafkaCluster};
use kube::{ResourceExt, api::ObjectMeta};

use super::{
    child::{Child, Kind},
    identity::{Broker, Evening, Formed, Identity},
    names::{Names, fingerprint},
    observed::Observed,
    pods, properties,
    recall::{Recalled, recall},
    scaling::{self, Request, Scaling},
    settings, shared,
    stateful_set::Template,
    unsupported,
};
use crate::{
    Options,
    report::{Notice, Problem},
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
    /// Deletes a set of a cluster that has no data, or of a zone that has no brokers left.
    DeleteSet(Box<ObjectMeta>),
    /// Fails if the claim has changed since it was seen to be unbound.
    DeleteUnboundClaim(Box<ObjectMeta>),
    Ask(Request),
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
    /// What scaling has yet to do. The state of the pods is told first.
    pub pending: Vec<Problem>,
    /// Whether this pass sets something going in the brokers.
    pub awaits_the_brokers: bool,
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
    let Scaling { mut identity, news, requests, starts_evening, pending } =
        advance(cluster, recorded.clone(), observed, now);
    let behaviour = properties::behaviour(&identity, &choice.accepted.settings);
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
    steps.extend(emptied_sets(&identity, observed));

    let down = outdated.iter().flatten().find(|pod| pods::is_down(pod));
    steps.extend(
        down.map(|pod| Step::ReplacePod {
            name: pod.name_any(),
            uid: pod.uid().unwrap_or_default(),
        }),
    );
    let awaits_the_brokers = !requests.is_empty() || identity != *recorded;
    steps.extend(requests.into_iter().map(Step::Ask));
    if starts_evening {
        identity.progress.evening = Some(Evening::Started);
        steps.push(Step::Record(Box::new(identity.clone())));
    }

    let outdated = outdated.map(|pods| pods.into_iter().map(ResourceExt::name_any).collect());
    let mut problems = Vec::from_iter(choice.problem);
    problems.extend(unsupported::all(cluster, &identity, observed));
    Ok(Plan { steps, identity: Some(identity), problems, pending, awaits_the_brokers, outdated })
}

fn advance(
    cluster: &KafkaCluster,
    mut identity: Identity,
    observed: &Observed,
    now: Timestamp,
) -> Scaling {
    let mut formed = None;
    if let (None, Some(Ok(live))) = (&identity.formed, &observed.brokers) {
        identity.formed = Some(Formed { cluster_id: live.cluster_id.clone(), time: Time(now) });
        formed = Some(Notice::normal("Formed", format!("The cluster id is {}.", live.cluster_id)));
    }
    let mut scaling = scaling::plan(cluster, identity, observed, now);
    scaling.news.splice(..0, formed);
    scaling
}

/// A zone's set goes with its last broker. The claims stay.
fn emptied_sets(identity: &Identity, observed: &Observed) -> impl Iterator<Item = Step> {
    let emptied = identity.zones.iter().filter(|zone| zone.brokers == 0);
    let sets = emptied.filter_map(|zone| observed.child(Kind::StatefulSet, &zone.stateful_set));
    let staying = sets.filter(|set| set.metadata.deletion_timestamp.is_none());
    staying.map(|set| Step::DeleteSet(Box::new(set.metadata.clone())))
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
