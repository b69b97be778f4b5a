//! What must change for a topic to match its spec.

use k8s_openapi::jiff::Timestamp;
use klamm_client::{ConfigChange, NewTopic, TopicDescription};
use klamm_crds::{KafkaCluster, THROTTLE_SETTINGS, Topic, TopicStatus};
use klamm_wire::messages::rebalance::{AlterRebalanceRequest, DescribeRebalanceResponse};

use super::{
    factor::{self, Factor},
    ownership::managed_id,
};
use crate::{
    moves::MIN_ISR,
    overrides::{self, Overrides},
    report::{Conditions, Notice, Problem, count, list},
};

/// Falling back to the default of one of these can delete records.
const RETENTION_SETTINGS: [&str; 3] = ["cleanup.policy", "retention.bytes", "retention.ms"];

/// A topic as Kafka has it.
#[derive(Clone, Debug)]
pub struct Live {
    pub description: TopicDescription,
    pub overrides: Overrides,
    /// What the controller is moving, if it was asked and has answered.
    pub rebalance: Option<DescribeRebalanceResponse>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Create(NewTopic),
    GrowTo(i32),
    Configure(Vec<ConfigChange>),
    /// Only if the steps before it have succeeded, since they may lower min ISR.
    ChangeFactor(AlterRebalanceRequest),
}

#[derive(Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// What would still be wrong after the steps.
    pub problems: Vec<Problem>,
    /// Whether the resource manages the live topic, and so may record its id.
    pub manages: bool,
    /// The replication factor of the topic that it manages.
    pub factor: Option<i32>,
}

pub fn plan(topic: &Topic, cluster: &KafkaCluster, live: Option<&Live>) -> Plan {
    let plan = wanted_overrides(topic).and_then(|wanted| match live {
        None => create(topic, cluster, wanted),
        Some(live) => {
            check_adoption(topic, live, &wanted).map(|()| correct(topic, cluster, live, wanted))
        }
    });
    plan.unwrap_or_else(|problem| Plan { problems: vec![problem], ..Plan::default() })
}

fn wanted_overrides(topic: &Topic) -> Result<Overrides, Problem> {
    let text = topic.spec.config.to_text();
    let mut wanted = text.map_err(|error| Problem::fault("InvalidConfig", error.to_string()))?;
    let min_isr = topic.spec.min_in_sync_replicas;
    wanted.extend(min_isr.map(|count| (MIN_ISR.to_owned(), count.to_string())));
    Ok(wanted)
}

fn create(topic: &Topic, cluster: &KafkaCluster, configs: Overrides) -> Result<Plan, Problem> {
    let running = cluster.status.as_ref().and_then(|status| status.replicas);
    let brokers = running.unwrap_or(cluster.spec.replicas);
    // The default in force may be yet to rise. It falls only on the spec's word.
    let in_force = cluster.status.as_ref().and_then(|status| status.topic_defaults);
    let size = brokers.max(in_force.map_or(1, |defaults| defaults.replication_factor));
    let default = cluster.spec.topic_defaults.replication_factor(size);
    let factor = topic.spec.replication_factor.unwrap_or(default);
    check_min_isr(topic, factor)?;
    let replication_factor = i16::try_from(factor).ok().filter(|_| factor <= brokers);
    if replication_factor.is_none() {
        return Err(factor::not_enough_brokers(factor, brokers));
    }
    let (name, partitions) = (topic.topic_name().to_owned(), topic.spec.partitions);
    let step = Step::Create(NewTopic { name, partitions, replication_factor, configs });
    Ok(Plan { steps: vec![step], ..Plan::default() })
}

fn check_min_isr(topic: &Topic, factor: i32) -> Result<(), Problem> {
    match topic.spec.min_in_sync_replicas {
        Some(min_isr) if min_isr > factor => Err(Problem::fault(
            "MinInSyncReplicasTooHigh",
            format!("minInSyncReplicas is {min_isr}, above the replication factor of {factor}"),
        )),
        _ => Ok(()),
    }
}

/// Whoever adopts a topic may not know its settings, so leaving one out is no order to drop it.
fn check_adoption(topic: &Topic, live: &Live, wanted: &Overrides) -> Result<(), Problem> {
    let at_risk = |name: &str| RETENTION_SETTINGS.contains(&name) && !wanted.contains_key(name);
    let dropped = live.overrides.iter().filter(|(name, _)| at_risk(name));
    let dropped = list(dropped.map(|(name, value)| format!("{name}={value}")));
    if dropped.is_empty() || managed_id(topic) == Some(live.description.id) {
        return Ok(());
    }
    let message = format!(
        "The topic exists with {dropped}, which spec.config leaves out. Adopting it like this \
         could delete records. Add the setting to spec.config, with the value that you want"
    );
    Err(Problem::fault("AdoptionUnsafe", message))
}

fn correct(topic: &Topic, cluster: &KafkaCluster, live: &Live, mut wanted: Overrides) -> Plan {
    let mut plan = Plan { manages: true, ..Plan::default() };
    let partitions = count(live.description.partitions.len());
    match topic.spec.partitions {
        Some(more) if more > partitions => plan.steps.push(Step::GrowTo(more)),
        Some(fewer) if fewer < partitions => plan.problems.push(Problem::fault(
            "TooManyPartitions",
            format!(
                "The topic has {partitions} partitions, and Kafka cannot remove any. Raise \
                 spec.partitions from {fewer} to {partitions}"
            ),
        )),
        _ => {}
    }

    let Factor { present, request, problem } =
        factor::plan(topic, cluster, &live.description, live.rebalance.as_ref());
    let factor = topic.spec.replication_factor.unwrap_or(present);
    let too_high = check_min_isr(topic, factor).err();
    let too_early = factor > present && raises_min_isr(cluster, &live.overrides, &wanted);
    plan.factor = Some(present);
    plan.problems.extend(problem.into_iter().chain(too_high.clone()));
    if too_high.is_some() || too_early {
        wanted.remove(MIN_ISR);
        wanted.extend(live.overrides.get(MIN_ISR).map(|kept| (MIN_ISR.to_owned(), kept.clone())));
    }

    let changes =
        overrides::changes(&live.overrides, &wanted, |name| !THROTTLE_SETTINGS.contains(&name));
    plan.steps.extend((!changes.is_empty()).then_some(Step::Configure(changes)));
    plan.steps.extend(request.map(Step::ChangeFactor));

    let leaderless = live.description.partitions.iter().filter(|each| each.leader.is_none());
    let leaderless = list(leaderless.map(|partition| partition.index));
    if !leaderless.is_empty() {
        let message = format!("These partitions have no leader: {leaderless}");
        plan.problems.push(Problem::fault("PartitionsOffline", message));
    }
    plan
}

/// Whether the minimum in force would be higher with the `wanted` settings.
fn raises_min_isr(cluster: &KafkaCluster, live: &Overrides, wanted: &Overrides) -> bool {
    let in_force = cluster.status.as_ref().and_then(|status| status.topic_defaults);
    let default = in_force.map(|defaults| defaults.min_in_sync_replicas);
    let min_isr = |own: &Overrides| own.get(MIN_ISR).and_then(|it| it.parse().ok()).or(default);
    min_isr(wanted) > min_isr(live)
}

/// Completes `facts` into a status, with the event for a new reason.
pub fn status(
    topic: &Topic,
    facts: TopicStatus,
    problems: &[Problem],
    now: Timestamp,
) -> (TopicStatus, Option<Notice>) {
    let generation = topic.metadata.generation;
    let previous = topic.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let well = Notice::normal("Reconciled", "The topic matches its spec.");
    let (ready, notice) = Conditions { previous, generation, now }.ready(problems, well);
    let status = TopicStatus {
        observed_generation: generation,
        conditions: vec![ready],
        topic_name: Some(topic.topic_name().to_owned()),
        ..facts
    };
    (status, notice)
}
