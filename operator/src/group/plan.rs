//! What must change for a group to match its spec.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use klamm_client::{ConfigChange, StaticMember, TopicPartition};
use klamm_crds::{ConsumerGroup, ConsumerGroupStatus};
use serde_json::Value;

use super::{
    figures,
    memory::Memory,
    observed::{Access, Kafka, Observed},
    reset, settings,
    workload::{self, Crew, Set},
};
use crate::{
    pause::paused,
    report::{Notice, Problem},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Configure(Vec<ConfigChange>),
    /// The set's whole intent.
    ApplySet(Value),
    /// Only its count and its record, which leaves the template as it is.
    PatchSet(Value),
    /// By its UID.
    DeleteSet(Option<String>),
    DeletePod(Box<Pod>),
    RemoveMembers(Vec<StaticMember>),
    Reset {
        id: String,
        offsets: BTreeMap<TopicPartition, i64>,
    },
}

#[derive(Debug, Default)]
pub struct Plan {
    /// Each with what to announce once it is taken. None depends on the success of another.
    pub steps: Vec<(Step, Option<Notice>)>,
    pub warnings: Vec<Notice>,
    /// The most telling first.
    pub problems: Vec<Problem>,
    /// The status, but for its conditions.
    pub status: ConsumerGroupStatus,
}

impl Plan {
    /// Whether something is under way that should end within seconds.
    pub fn is_in_motion(&self) -> bool {
        let soon = [workload::ROLLING, workload::SCALING, workload::NOT_READY, reset::RESETTING];
        self.problems.iter().any(|problem| !problem.is_fault && soon.contains(&problem.reason))
    }
}

/// What the parts of a plan go by.
pub struct Facts<'a> {
    pub group: &'a ConsumerGroup,
    pub previous: &'a ConsumerGroupStatus,
    pub kafka: &'a Kafka,
    /// The resource's own StatefulSet.
    pub set: Option<&'a Set<'a>>,
    pub crew: &'a Crew<'a>,
}

pub fn plan(
    group: &ConsumerGroup,
    observed: &Observed,
    memory: &mut Memory,
    now: Timestamp,
) -> Plan {
    let previous = &group.status.clone().unwrap_or_default();
    let claim = Set::claim(group, observed.set.as_ref());
    let set = claim.as_ref().ok().and_then(Option::as_ref);
    let kafka = match &observed.access {
        Access::Served(kafka) => kafka,
        Access::Blocked(problem) => {
            return hold(group, set, previous, problem, group.spec.workload.is_some());
        }
        Access::Excluded(problem) => {
            return hold(group, set, &ConsumerGroupStatus::default(), problem, false);
        }
    };
    let crew = match &claim {
        Ok(_) => Crew::muster(group, set, &observed.pods, kafka, &mut memory.sightings, now),
        Err(_) => Crew::nobody(kafka, now),
    };
    let facts = &Facts { group, previous, kafka, set, crew: &crew };

    let mut plan = Plan { status: figures::of(kafka, &crew, now), ..Plan::default() };
    plan.problems.extend(group.spec.workload.as_ref().and(claim.as_ref().err()).cloned());
    plan.problems.extend(observed.draft.as_ref().and_then(|it| it.as_ref().err()).cloned());
    settings::plan(facts, &mut plan);
    plan.problems.extend(figures::missing_topics(group, &kafka.lag));
    let must_stop = reset::plan(facts, memory, &mut plan);
    if claim.is_ok() {
        workload::plan(facts, observed.draft.as_ref(), must_stop, memory, &mut plan);
    }
    plan.problems.extend(figures::unknown_lag(&kafka.lag));
    plan
}

/// Without the brokers, consumers that `may_run` are left exactly as they are.
fn hold(
    group: &ConsumerGroup,
    set: Option<&Set>,
    kept: &ConsumerGroupStatus,
    problem: &Problem,
    may_run: bool,
) -> Plan {
    // Figures that could not be read are left out: old ones would pass for current.
    let status = ConsumerGroupStatus {
        managed_settings: kept.managed_settings.clone(),
        offset_reset: kept.offset_reset.clone(),
        roll: set.and(kept.roll.clone()),
        replicas: set.map(Set::replicas).or(group.spec.workload.as_ref().map(|_| 0)),
        selector: group.spec.workload.as_ref().map(|_| workload::selector(group)),
        ..Default::default()
    };
    let unwanted = set.filter(|set| set.is_owned() && !may_run && paused(group).is_none());
    let steps = unwanted.map(Set::deletion).into_iter().collect();
    Plan { steps, problems: vec![problem.clone()], status, ..Plan::default() }
}
