//! Decides what one pass does to a cluster.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_crds::{
    ImagePullPolicy, KafkaCluster, RollStatus,
    condition::{self, EVICTION_ALLOWED},
};
use kube::{ResourceExt, api::DynamicObject};

use super::{
    child::{Child, Kind},
    dynamic, growth,
    identity::{Broker, Evening, Formed, Identity},
    maintenance::{self, Maintenance, budget::Budget},
    names::{Names, fingerprint},
    observed::Observed,
    pods, properties,
    recall::{Recalled, recall},
    scaling::{self, Scaling},
    settings::{self, Accepted},
    shared,
    stateful_set::Template,
    step::Step,
    unsupported,
};
use crate::{
    Options,
    pause::paused,
    report::{Notice, Problem},
};

/// The steps are taken in order, and a failure ends them.
#[derive(Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The identity, as it is after the steps. `None` if no objects could be planned.
    pub identity: Option<Identity>,
    /// What keeps the spec from being carried out.
    pub problems: Vec<Problem>,
    /// What is still to happen. The state of the pods is told first.
    pub pending: Vec<Problem>,
    /// Whether this pass sets something going in the brokers.
    pub awaits_the_brokers: bool,
    /// `None` if it is left as it is.
    pub budget: Option<Budget>,
    pub roll: Option<RollStatus>,
    /// Whether every pod is known to be on its set's template.
    pub is_current: bool,
}

pub fn plan(
    cluster: &KafkaCluster,
    observed: &Observed,
    options: &Options,
    now: Timestamp,
) -> Plan {
    if let Some(problem) = paused(cluster) {
        return stand_back(cluster, observed, problem);
    }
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
    planned.unwrap_or_else(|problem| stand_back(cluster, observed, problem))
}

/// Leaves no budget open that no one would close. After that it is the user's to edit.
fn stand_back(cluster: &KafkaCluster, observed: &Observed, problem: Problem) -> Plan {
    let names = Names::of(cluster);
    let was_open =
        cluster.status.iter().any(|it| condition::is_true(&it.conditions, EVICTION_ALLOWED));
    let live = observed.child(Kind::PodDisruptionBudget, &names.brokers());
    let is_ours = live.is_some_and(|live| is_controlled_by(live, cluster));
    let budget = Budget::Closed(format!("the cluster to leave the state {}", problem.reason));
    let budget = (was_open && is_ours).then_some(budget);
    let steps = budget.iter().map(|budget| Step::Apply(budget.child(cluster))).collect();
    Plan { steps, budget, problems: vec![problem], ..Plan::default() }
}

fn is_controlled_by(object: &DynamicObject, cluster: &KafkaCluster) -> bool {
    let mut controllers = object.owner_references().iter().filter(|it| it.controller == Some(true));
    controllers.any(|owner| Some(&owner.uid) == cluster.metadata.uid.as_ref())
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
        let is_ours = is_controlled_by(object, cluster);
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
    let Scaling { mut identity, news, requests, starts_evening, mut pending } =
        advance(cluster, recorded.clone(), observed, now);
    let live = observed.live(&identity).and_then(|live| live.as_ref().ok());
    let settings =
        live.and_then(|it| dynamic::follow(cluster, &choice.accepted, it, &mut identity.progress));
    pending
        .extend(settings.as_ref().map(|_| Problem::wait("Updating", "Applying dynamic settings")));
    identity.restart = maintenance::restart_request(cluster).or(identity.restart);

    let basis = identity.clone();
    let template = template(cluster, &basis, &choice.accepted, options);
    let zones = identity.zones.iter().filter(|zone| zone.brokers > 0);
    let sets: Vec<_> = zones.map(|zone| template.stateful_set(zone, observed)).collect();
    let Maintenance { budget, steps: upkeep, roll, problems, pending: left, is_current } =
        maintenance::plan(cluster, &identity, &sets, observed, now);
    if is_current && has_run_well(&identity, observed) {
        identity.image = Some(template.image.to_owned());
        identity.image_pull_policy = Some(template.pull_policy.to_owned());
    }

    // The record comes first and the file second: no pod may start on what could be forgotten.
    let mut steps = Vec::new();
    if identity != *recorded {
        steps.push(Step::Record(Box::new(identity.clone())));
        steps.extend(news.into_iter().map(Step::Announce));
    }
    let config_map = shared::config_map(cluster, &identity, &choice.accepted)
        .map_err(|error| Problem::fault("ReconcileFailed", error.to_string()))?;
    steps.extend(apply(config_map, observed));
    steps.extend(choice.warning.map(Step::Announce));
    let shared = shared::services(cluster).into_iter().chain([budget.child(cluster)]);
    steps.extend(shared.filter_map(|child| apply(child, observed)));
    steps.extend(settings.map(Step::Tend));
    steps.extend(growth::grow_claims(cluster, &identity, observed));
    steps.extend(sets.into_iter().filter_map(|set| apply(set, observed)));
    steps.extend(emptied_sets(&identity, observed));
    steps.extend(upkeep);

    let awaits_the_brokers = !requests.is_empty()
        || identity != *recorded
        || steps.iter().any(|step| matches!(step, Step::Tend(_)));
    steps.extend(requests.into_iter().map(Step::Ask));
    if starts_evening {
        identity.progress.evening = Some(Evening::Started);
        steps.push(Step::Record(Box::new(identity.clone())));
    }

    let misplaced = unsupported::all(cluster, &identity, observed);
    let problems = choice.problem.into_iter().chain(misplaced).chain(problems).collect();
    pending.extend(left);
    let (identity, budget) = (Some(identity), Some(budget));
    Ok(Plan { steps, identity, problems, pending, awaits_the_brokers, budget, roll, is_current })
}

fn template<'a>(
    cluster: &'a KafkaCluster,
    identity: &'a Identity,
    accepted: &Accepted,
    options: &'a Options,
) -> Template<'a> {
    let image = cluster.spec.image.as_ref().or(identity.image.as_ref());
    let pull_policy = cluster.spec.image_pull_policy.map(ImagePullPolicy::as_str);
    let pull_policy = pull_policy.or(identity.image_pull_policy.as_deref());
    let basis = properties::behaviour(identity, &accepted.basis);
    Template {
        cluster,
        topology_key: &identity.topology_key,
        image: image.unwrap_or(&options.broker_image),
        pull_policy: pull_policy.unwrap_or(&options.broker_image_pull_policy),
        settings_fingerprint: fingerprint(&properties::render(&basis)),
        restart: identity.restart.as_deref(),
    }
}

/// One ready broker pins the first image, or a new default would outdate a cluster that serves.
fn has_run_well(identity: &Identity, observed: &Observed) -> bool {
    let is_up = |broker: Broker| observed.pods.get(&broker.pod).is_some_and(pods::is_ready);
    match identity.image {
        Some(_) => identity.brokers().all(is_up),
        None => identity.brokers().any(is_up),
    }
}

/// An object that is on its way out is made again once it has gone.
fn apply(child: Child, observed: &Observed) -> Option<Step> {
    let live = observed.child(child.kind, &child.name);
    let is_needless = live
        .is_some_and(|live| live.metadata.deletion_timestamp.is_some() || child.is_in_force(live));
    (!is_needless).then_some(Step::Apply(child))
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
