//! What a cluster's status says.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use klamm_crds::{
    CertificatesStatus, KafkaCluster, KafkaClusterStatus, ListenerType, REPLACE_ANNOTATION,
    ZoneStatus,
    condition::{self, AVAILABLE, EVICTION_ALLOWED, STORAGE_GROWTH_PENDING},
};

use super::{
    certificates::Side,
    growth,
    identity::{Broker, IDENTITY_KEY, Identity, Zone},
    maintenance,
    names::Names,
    observed::Observed,
    plan::Plan,
    pods::{self, Trouble},
    scaling::{self, Reply},
    step::Outcome,
};
use crate::report::{Conditions, Notice, Problem, count, list};

/// The status, and the events for what is new. It rests on what was observed and replied. What
/// only a plan can tell stays as it was if no objects could be planned.
pub fn status(
    cluster: &KafkaCluster,
    observed: &Observed,
    plan: &Plan,
    outcome: &Outcome,
    now: Timestamp,
) -> (KafkaClusterStatus, Vec<Notice>) {
    let names = Names::of(cluster);
    let identity = plan.identity.clone().or_else(|| observed.identity(&names).ok().flatten());
    let last = cluster.status.clone().unwrap_or_default();
    let conditions =
        Conditions { previous: &last.conditions, generation: cluster.metadata.generation, now };
    let unavailable = unavailability(&names, observed);
    let live = identity.as_ref().and_then(|identity| observed.live(identity)?.as_ref().ok());
    let (moves, reply) = (live.map(|live| &live.rebalance), &outcome.reply);
    let figures = scaling::status::figures(last.rebalance.as_ref(), moves, reply, now);
    let roll = plan.roll.as_ref().map(|it| maintenance::status::roll(it, outcome.denied.as_ref()));
    let (mut roll, rolling) = roll.unzip();

    let mut problems = plan.problems.clone();
    let mut growth = (condition::find(&last.conditions, STORAGE_GROWTH_PENDING).cloned(), None);
    if let Some(identity) = &plan.identity {
        problems.extend(outcome.troubles.iter().cloned().chain(rolling));
        let mut health = pod_problems(&names, identity, observed);
        if health.is_empty() {
            health.extend(unavailable.clone().or_else(|| unregistered(identity, observed)));
        }
        problems.extend(health);
        if let Reply::Refused(problem) = reply {
            problems.push(problem.clone());
        } else if !plan.pending.is_empty() {
            problems.extend(plan.pending.iter().cloned());
            problems.extend(scaling::status::hindrance(figures.as_ref()));
        }
        problems.sort_by_key(|problem| !problem.is_fault);
        let refusal = outcome.growth_refusal.as_deref();
        let (pending, notice) =
            growth::condition(&conditions, cluster, identity, observed, refusal);
        growth = (Some(pending), notice);
    } else {
        roll = last.roll;
    }

    let eviction =
        plan.budget.as_ref().map(|it| maintenance::status::eviction_allowed(&conditions, it));
    let eviction =
        eviction.or_else(|| condition::find(&last.conditions, EVICTION_ALLOWED).cloned());
    let (moving, moving_notice) = scaling::status::rebalancing(&conditions, figures.as_ref());
    let well = Notice::normal("Running", "Every broker is ready.");
    let (ready, notice) = conditions.ready(&problems, well);
    let available = match &unavailable {
        Some(problem) => conditions.set(AVAILABLE, false, problem.reason, &problem.message),
        None => conditions.set(AVAILABLE, true, "Serving", "The cluster answers clients."),
    };

    let has_restarted = plan.identity.as_ref().filter(|_| plan.is_current && roll.is_none());
    let listeners = plan.listeners.clone().unwrap_or(last.listeners);
    let internal = listeners.iter().find(|listener| listener.type_ == ListenerType::Internal);
    let status = KafkaClusterStatus {
        bootstrap_servers: internal.and_then(|listener| listener.bootstrap_servers.clone()),
        listeners,
        certificates: certificates(plan, outcome).or(last.certificates),
        observed_generation: cluster.metadata.generation,
        conditions: [ready, available]
            .into_iter()
            .chain(eviction)
            .chain(growth.0)
            .chain([moving])
            .collect(),
        rebalance: figures,
        restarted_for: has_restarted.map_or(last.restarted_for, |it| it.restart.clone()),
        roll,
        feature_level: live.map(|it| it.permits.feature_level.into()).or(last.feature_level),
        ..brokers(&names, identity.as_ref(), observed)
    };
    (status, notice.into_iter().chain(growth.1).chain(moving_notice).collect())
}

/// With the pod that holds a renewal up.
fn certificates(plan: &Plan, outcome: &Outcome) -> Option<CertificatesStatus> {
    let mut status = plan.certificates.clone()?;
    for (side, failure) in &outcome.unverified {
        let authority = match side {
            Side::Brokers => &mut status.brokers_authority,
            Side::Clients => &mut status.clients_authority,
        };
        authority.waiting_for = authority.waiting_for.take().map(|it| format!("{it} ({failure})"));
    }
    Some(status)
}

/// The part of the status that says which brokers there are.
fn brokers(names: &Names, identity: Option<&Identity>, observed: &Observed) -> KafkaClusterStatus {
    let zones = identity.iter().flat_map(|identity| &identity.zones);
    let ready_in = |zone: &Zone| {
        let is_up = |broker: &Broker| observed.pods.get(&broker.pod).is_some_and(pods::is_ready);
        count(zone.brokers().filter(is_up).count())
    };
    let zone_status = |zone: &Zone| {
        let name = zone.name.clone().filter(|_| zone.brokers > 0 || !zone.unused)?;
        Some(ZoneStatus { name, replicas: zone.brokers, ready_replicas: ready_in(zone) })
    };
    KafkaClusterStatus {
        cluster_id: identity.and_then(Identity::cluster_id).map(str::to_owned),
        replicas: Some(identity.map_or(0, Identity::broker_count)),
        ready_replicas: Some(zones.clone().map(ready_in).sum()),
        selector: Some(names.selector_text()),
        zones: zones.filter_map(zone_status).collect(),
        topic_defaults: identity.and_then(|identity| identity.defaults),
        ..KafkaClusterStatus::default()
    }
}

/// No data should be trusted to a cluster until its file forbids forming another one.
fn unavailability(names: &Names, observed: &Observed) -> Option<Problem> {
    let live = match observed.brokers.as_ref().filter(|_| observed.has_ready_pod()) {
        None => return Some(Problem::wait("NoBrokerReady", "No broker is ready.")),
        Some(Err(problem)) => return Some(problem.clone()),
        Some(Ok(live)) => &live.cluster_id,
    };
    let in_file = observed.config_entry(names, IDENTITY_KEY);
    let in_file = in_file.and_then(|text| Identity::decode(text).ok());
    match in_file.as_ref().and_then(Identity::cluster_id) {
        None => Some(Problem::wait("Starting", "Recording the cluster id.")),
        Some(id) if id == live => None,
        Some(id) => Some(Problem::fault(
            "ClusterIdMismatch",
            format!("The brokers belong to cluster {live}, but {id} is recorded."),
        )),
    }
}

fn unregistered(identity: &Identity, observed: &Observed) -> Option<Problem> {
    let live = &observed.brokers.as_ref()?.as_ref().ok()?.brokers;
    let missing = identity.brokers().filter(|broker| !live.iter().any(|it| it.id == broker.id));
    let missing = list(missing.map(|broker| broker.pod));
    let message = format!("The controller does not count these brokers as live: {missing}");
    (!missing.is_empty()).then(|| Problem::wait("BrokersNotLive", message))
}

fn pod_problems(names: &Names, identity: &Identity, observed: &Observed) -> Vec<Problem> {
    let mut troubled = BTreeMap::<Trouble, Vec<String>>::new();
    for Broker { pod, .. } in identity.brokers() {
        if let Some(trouble) = pods::trouble(observed.pods.get(&pod)) {
            troubled.entry(trouble).or_default().push(pod);
        }
    }
    let problems = troubled.into_iter().map(|(trouble, pods)| describe(&trouble, &list(pods)));
    new_claims(names, identity, observed).into_iter().chain(problems).collect()
}

fn describe(trouble: &Trouble, pods: &str) -> Problem {
    let fault = |reason, what, why| Problem::fault(reason, format!("{what} {pods}: {why}"));
    match trouble {
        Trouble::Failed(why) => fault("BrokerFailed", "The broker exited in", why),
        Trouble::ImagePull(why) => fault("ImagePullFailed", "Cannot pull the image of", why),
        Trouble::Unschedulable(why) => fault("Unschedulable", "Cannot schedule", why),
        Trouble::CannotStart(why) => fault("BrokerFailed", "Cannot start the container of", why),
        Trouble::Terminating => Problem::wait(
            "PodTerminating",
            format!(
                "Terminating: {pods}. A pod on a dead node stays so until that node returns or is \
                 deleted, or its claim is annotated with {REPLACE_ANNOTATION}=true"
            ),
        ),
        Trouble::NotCreated => Problem::wait(
            "Starting",
            format!("Not created yet: {pods}. If that lasts, the StatefulSet's events say why"),
        ),
        Trouble::Starting => Problem::wait("Starting", format!("Not ready yet: {pods}")),
    }
}

/// Restored claims are new too, so this can only be a hint.
fn new_claims(names: &Names, identity: &Identity, observed: &Observed) -> Option<Problem> {
    // After a move to other zones, the first claims are rightly gone.
    let formed = identity.formed.as_ref().filter(|_| identity.zones.iter().all(|it| !it.unused))?;
    let mut created = observed.claims.iter().map(|claim| &claim.metadata.creation_timestamp);
    let all_new = created.all(|time| time.as_ref() > Some(&formed.time));
    let message = format!(
        "Every claim is newer than cluster {}. Unless they were restored, its data is lost, and \
         the brokers will wait for it for ever. To start empty, delete this resource, then run: {}",
        formed.cluster_id,
        names.delete_command("pvc,configmap"),
    );
    (all_new && !observed.has_ready_pod() && !matches!(observed.brokers, Some(Ok(_))))
        .then(|| Problem::fault("DataMissing", message))
}
