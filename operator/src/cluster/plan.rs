//! Decides what one pass does to a cluster.

use std::collections::BTreeSet;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_crds::{
    CertificatesStatus, ImagePullPolicy, KafkaCluster, LISTENER_LABEL, ListenerStatus,
    RESTART_ANNOTATION, RollStatus,
    condition::{self, EVICTION_ALLOWED},
};
use kube::{ResourceExt, api::DynamicObject};

use super::{
    certificates,
    child::{Child, Kind},
    dynamic, growth,
    identity::{Broker, Evening, Formed, Identity},
    listeners::{self, InForce},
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
    /// `None` if they are left as they are.
    pub listeners: Option<Vec<ListenerStatus>>,
    pub certificates: Option<CertificatesStatus>,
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
    planned.unwrap_or_else(|problem| {
        let mut plan = stand_back(cluster, observed, problem);
        keep_certificates(cluster, observed, now, &mut plan);
        plan
    })
}

/// Whatever else is wrong, the certificates of brokers that run must not expire.
fn keep_certificates(cluster: &KafkaCluster, observed: &Observed, now: Timestamp, plan: &mut Plan) {
    let names = Names::of(cluster);
    let is_ours = |name: &str| {
        observed.child(Kind::ConfigMap, name).is_some_and(|it| is_controlled_by(it, cluster))
    };
    let listeners = InForce::last(&names, observed).filter(|_| is_ours(&names.config()));
    if let Some(Ok(renewal)) = listeners.map(|it| certificates::plan(cluster, &it, observed, now)) {
        let published = is_ours(&names.clients_ca()).then(|| apply(renewal.published, observed));
        plan.steps.extend(renewal.steps.into_iter().chain(published.flatten()));
        plan.problems.extend(renewal.problems);
        plan.certificates = Some(renewal.status);
    }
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
    identity.restart = maintenance::request(cluster, RESTART_ANNOTATION).or(identity.restart);
    let (names, offered) = (Names::of(cluster), listeners::choose(cluster, &identity, observed)?);
    let listeners = &offered.in_force;
    let renewal = certificates::plan(cluster, listeners, observed, now)?;

    let basis = identity.clone();
    let template = template(cluster, &basis, &choice.accepted, listeners, options);
    let zones = identity.zones.iter().filter(|zone| zone.brokers > 0);
    let sets: Vec<_> = zones.map(|zone| template.stateful_set(zone, observed)).collect();
    let Maintenance { budget, steps: upkeep, roll, problems, pending: left, is_current } =
        maintenance::plan(cluster, &identity, &sets, observed, now);
    if is_current && has_run_well(&identity, observed) {
        identity.image = Some(template.image.to_owned());
        identity.image_pull_policy = Some(template.pull_policy.to_owned());
    }

    // Nothing may hold the certificates up. Then the record comes before the file: no pod may start
    // on what could be forgotten.
    let mut steps = renewal.steps;
    steps.extend(apply(renewal.published, observed));
    if identity != *recorded {
        steps.push(Step::Record(Box::new(identity.clone())));
        steps.extend(news.into_iter().map(Step::Announce));
    }
    let config_map = shared::config_map(cluster, &identity, &choice.accepted, listeners)
        .map_err(|error| Problem::fault("ReconcileFailed", error.to_string()))?;
    steps.extend(apply(config_map, observed));
    steps.extend(choice.warning.map(Step::Announce));
    let shared =
        shared::services(cluster, &listeners.all).into_iter().chain([budget.child(cluster)]);
    steps.extend(shared.filter_map(|child| apply(child, observed)));
    steps.extend(expose(cluster, &offered, observed, options));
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
    let exposure = renewal.problems.into_iter().chain(offered.problems.iter().cloned());
    let problems =
        choice.problem.into_iter().chain(misplaced).chain(exposure).chain(problems).collect();
    pending.extend(left);
    let (identity, budget) = (Some(identity), Some(budget));
    let (listeners, certificates) =
        (Some(listeners.status(&names, observed)), Some(renewal.status));
    Ok(Plan {
        steps,
        identity,
        problems,
        pending,
        awaits_the_brokers,
        budget,
        roll,
        is_current,
        listeners,
        certificates,
    })
}

/// The policy comes before the Services, so that no port is ever open wider than the spec says.
fn expose(
    cluster: &KafkaCluster,
    offered: &listeners::Choice,
    observed: &Observed,
    options: &Options,
) -> Vec<Step> {
    let (names, listeners) = (Names::of(cluster), &offered.in_force);
    let policy = listeners::network_policy(cluster, listeners, options);
    let wanted: BTreeSet<_> =
        offered.services.iter().chain(&policy).map(|it| (it.kind, &it.name)).collect();
    let surplus = observed.children.iter().filter(|((kind, name), live)| {
        (*kind == Kind::NetworkPolicy || live.labels().contains_key(LISTENER_LABEL))
            && !wanted.contains(&(*kind, name))
            && is_controlled_by(live, cluster)
            && live.metadata.deletion_timestamp.is_none()
    });
    let mut steps: Vec<_> = surplus
        .map(|((kind, _), it)| Step::Withdraw(*kind, Box::new(it.metadata.clone())))
        .collect();
    steps.extend(policy.and_then(|policy| apply(policy, observed)));
    let services = offered.services.iter().filter(|service| needs_applying(service, observed));
    steps.extend(services.cloned().map(Step::Offer));
    // A pod may be waiting for its address.
    steps.extend((!listeners.are_written(&names, observed)).then_some(Step::Hasten));
    steps.extend(listeners.restarts(&names, observed));
    steps
}

fn template<'a>(
    cluster: &'a KafkaCluster,
    identity: &'a Identity,
    accepted: &Accepted,
    listeners: &'a InForce,
    options: &'a Options,
) -> Template<'a> {
    let image = cluster.spec.image.as_ref().or(identity.image.as_ref());
    let pull_policy = cluster.spec.image_pull_policy.map(ImagePullPolicy::as_str);
    let pull_policy = pull_policy.or(identity.image_pull_policy.as_deref());
    let basis = properties::behaviour(cluster, identity, &listeners.all, &accepted.basis);
    Template {
        cluster,
        listeners: &listeners.all,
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

fn apply(child: Child, observed: &Observed) -> Option<Step> {
    needs_applying(&child, observed).then_some(Step::Apply(child))
}

/// An object that is on its way out is made again once it has gone.
fn needs_applying(child: &Child, observed: &Observed) -> bool {
    let live = observed.child(child.kind, &child.name);
    !live.is_some_and(|live| live.metadata.deletion_timestamp.is_some() || child.is_in_force(live))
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
