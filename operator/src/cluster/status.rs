//! What a cluster's status says.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use klamm_crds::{
    KafkaCluster, KafkaClusterStatus, ZoneStatus,
    condition::{self, AVAILABLE, Condition, RESTART_REQUIRED, STORAGE_GROWTH_PENDING},
};

use super::{
    identity::{Broker, IDENTITY_KEY, Identity, Zone},
    names::Names,
    observed::Observed,
    plan::Plan,
    pods::{self, Trouble},
    scaling::{self, Reply},
    unsupported,
};
use crate::report::{Conditions, Notice, Problem, count, list};

/// The status, and the events for what is new. It rests on what was observed and replied.
pub fn status(
    cluster: &KafkaCluster,
    observed: &Observed,
    plan: &Plan,
    reply: &Reply,
    now: Timestamp,
) -> (KafkaClusterStatus, Vec<Notice>) {
    let names = Names::of(cluster);
    let identity = plan.identity.clone().or_else(|| observed.identity(&names).ok().flatten());
    let previous = cluster.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let conditions = Conditions { previous, generation: cluster.metadata.generation, now };
    let unavailable = unavailability(&names, observed);
    let last_figures = cluster.status.as_ref().and_then(|status| status.rebalance.as_ref());
    let live = identity.as_ref().and_then(|identity| observed.live(identity)?.as_ref().ok());
    let figures = scaling::status::figures(last_figures, live.map(|it| &it.rebalance), reply, now);

    let mut problems = plan.problems.clone();
    if let Some(identity) = &plan.identity {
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
        // Whoever waits for an edit must not see Ready before it is known what has to restart.
        if problems.is_empty() && plan.outdated.is_none() {
            problems.push(Problem::wait("Updating", "Updating the StatefulSets"));
        }
        problems.sort_by_key(|problem| !problem.is_fault);
        // Last, so that this reason also says that it is safe to restart the next pod.
        let restart = plan.outdated.as_deref().and_then(restart_advice);
        problems.extend(restart.map(|advice| Problem::fault(RESTART_REQUIRED, advice)));
    }

    let restart = restart_required(&conditions, plan);
    let (growth, growth_notice) = storage_growth(&conditions, cluster, observed);
    let (moving, moving_notice) = scaling::status::rebalancing(&conditions, figures.as_ref());
    let well = Notice::normal("Running", "Every broker is ready.");
    let (ready, notice) = conditions.ready(&problems, well);
    let available = match &unavailable {
        Some(problem) => conditions.set(AVAILABLE, false, problem.reason, &problem.message),
        None => conditions.set(AVAILABLE, true, "Serving", "The cluster answers clients."),
    };

    let zones = identity.iter().flat_map(|identity| &identity.zones);
    let ready_in = |zone: &Zone| {
        let is_up = |broker: &Broker| observed.pods.get(&broker.pod).is_some_and(pods::is_ready);
        count(zone.brokers().filter(is_up).count())
    };
    let zone_status = |zone: &Zone| {
        let name = zone.name.clone().filter(|_| zone.brokers > 0 || !zone.unused)?;
        Some(ZoneStatus { name, replicas: zone.brokers, ready_replicas: ready_in(zone) })
    };
    let status = KafkaClusterStatus {
        observed_generation: cluster.metadata.generation,
        conditions: [ready, available].into_iter().chain(restart).chain([growth, moving]).collect(),
        bootstrap_servers: Some(names.bootstrap_servers()),
        cluster_id: identity.as_ref().and_then(Identity::cluster_id).map(str::to_owned),
        replicas: Some(identity.as_ref().map_or(0, Identity::broker_count)),
        ready_replicas: Some(zones.clone().map(ready_in).sum()),
        selector: Some(names.selector_text()),
        zones: zones.filter_map(zone_status).collect(),
        topic_defaults: identity.as_ref().and_then(|identity| identity.defaults),
        rebalance: figures,
    };
    (status, notice.into_iter().chain(growth_notice).chain(moving_notice).collect())
}

/// No data should be trusted to a cluster until its file forbids forming another one.
fn unavailability(names: &Names, observed: &Observed) -> Option<Problem> {
    let live = match &observed.brokers {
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
                 deleted; the operator never forces it"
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
    (all_new && observed.brokers.is_none()).then(|| Problem::fault("DataMissing", message))
}

fn restart_required(conditions: &Conditions, plan: &Plan) -> Option<Condition> {
    let Some(outdated) = &plan.outdated else {
        return condition::find(conditions.previous, RESTART_REQUIRED).cloned();
    };
    Some(match restart_advice(outdated) {
        Some(advice) => conditions.set(RESTART_REQUIRED, true, "PodsOutdated", &advice),
        None => conditions.set(RESTART_REQUIRED, false, "UpToDate", "Every pod is current."),
    })
}

fn restart_advice(outdated: &[String]) -> Option<String> {
    let message = format!(
        "These pods run an earlier image, resources or configuration: {}. Delete them one at a \
         time, and wait for each new pod to be ready.",
        list(outdated)
    );
    (!outdated.is_empty()).then_some(message)
}

fn storage_growth(
    conditions: &Conditions,
    cluster: &KafkaCluster,
    observed: &Observed,
) -> (Condition, Option<Notice>) {
    let Some(advice) = unsupported::growth(&cluster.spec.storage, &observed.claims) else {
        let message = "No claim is smaller than the spec asks.";
        return (conditions.set(STORAGE_GROWTH_PENDING, false, "UpToDate", message), None);
    };
    let pending = conditions.set(STORAGE_GROWTH_PENDING, true, "ClaimsTooSmall", &advice);
    let is_news = !condition::is_true(conditions.previous, STORAGE_GROWTH_PENDING);
    (pending, is_news.then(|| Notice::warning(STORAGE_GROWTH_PENDING, advice)))
}
