//! Runs a group's consumers as the static members of a StatefulSet.

mod autoscale;
mod consumer;
mod count;
mod crew;
mod entrance;
mod members;
mod roll;
mod set;
mod template;
#[cfg(test)]
mod traces;
mod wait;

use klamm_crds::condition::{self, READY};

#[cfg(test)]
pub use self::template::digest;
use self::wait::Wait;
pub use self::{
    autoscale::Autoscaler,
    consumer::Sighting,
    crew::{Crew, name_of},
    entrance::Entrance,
    set::{Record, Set, manifest, selector},
    template::{Draft, refusal},
};
use super::{
    memory::Memory,
    plan::{Facts, Plan, Step},
};
use crate::report::{self, Problem};

pub const ROLLING: &str = "Rolling";
pub const SCALING: &str = "Scaling";
pub const NOT_READY: &str = "ConsumersNotReady";

impl Facts<'_> {
    /// Whether no pod and no member of the workload is left, and none will come.
    pub fn has_stopped(&self) -> bool {
        self.crew.reach() == 0 && self.set.is_none_or(|it| it.replicas() == 0 && it.is_caught_up())
    }
}

pub fn plan(
    facts: &Facts,
    draft: Option<&Result<Draft, Problem>>,
    must_stop: bool,
    memory: &mut Memory,
    plan: &mut Plan,
) {
    let (group, crew) = (facts.group, facts.crew);
    if let Some(set) = facts.set.filter(|_| group.spec.workload.is_none() && facts.has_stopped()) {
        plan.problems.push(Problem::wait(SCALING, "Removing the workload"));
        return plan.steps.push(set.deletion());
    }
    let (mut record, live) = match (facts.set, &group.spec.workload) {
        (Some(set), _) => (set.record.clone(), set.replicas()),
        (None, Some(_)) => (Record::default(), 0),
        (None, None) => return,
    };
    let accepted = draft.and_then(|draft| draft.as_ref().ok());
    let is_rolling = accepted.is_some() || facts.previous.roll.is_some();
    let is_at_rest = !must_stop && !is_rolling;
    let workload = group.spec.workload.as_ref();
    let wanted = workload.map(|it| count::wanted(facts, it, is_at_rest, &mut memory.autoscaler));
    let (in_force, notice) = wanted.unwrap_or_default();
    let replicas = if must_stop { 0 } else { in_force };

    let is_caught_up = facts.set.is_some_and(Set::is_caught_up);
    let in_doubt = if is_caught_up { 0 } else { record.reach };
    record.reach = crew.reach().max(live).max(replicas).max(in_doubt);
    record.asked = workload.map(|workload| workload.replicas());
    (record.replicas, record.is_stopped) = (in_force, must_stop);
    let is_new_template = accepted.is_some_and(|it| it.stamp.intent != record.template.intent);
    let write = match (accepted, facts.set) {
        (Some(draft), _) => {
            record.template = draft.stamp.clone();
            Some(Step::ApplySet(manifest(group, &draft.template, replicas, &record)))
        }
        (None, Some(set)) => {
            record.template.stored.get_or_insert_with(|| set.stored_template());
            set.patch(replicas, &record)
        }
        (None, None) => None,
    };
    plan.status.replicas = Some(if write.is_some() { replicas } else { live });
    plan.steps.extend(write.map(|step| (step, notice)));

    let (staff, _) = crew.split(replicas);
    let joined = staff.iter().filter(|consumer| crew.has_joined(consumer)).count();
    plan.status.ready_replicas = Some(report::count(joined));
    plan.status.selector = Some(selector(group));
    members::remove(facts, live.max(replicas), plan);
    members::warn(facts, staff, memory, plan);

    let pods = staff.iter().filter(|it| it.pod.is_some() && !it.is_leaving).count();
    let is_settled = is_caught_up && live == replicas;
    match (facts.set, draft, &facts.previous.roll) {
        (None, Some(Err(_)), _) => {}
        _ if must_stop => plan.problems.extend(stuck_departure(facts)),
        (Some(_), _, _) if is_new_template && pods > 0 => {
            roll::report(&Wait::for_group("Kubernetes to take up the template"), pods, plan);
        }
        (Some(_), Some(Err(_)), _) if is_settled => report_pods(facts, replicas, plan),
        (Some(_), Some(Ok(_)), None) if is_settled => report_pods(facts, replicas, plan),
        (Some(set), None, _) if is_settled => {
            if !roll::plan(facts, set, plan) {
                report_pods(facts, replicas, plan);
            }
        }
        (_, _, Some(roll)) => {
            plan.status.roll = Some(roll.clone());
            plan.problems.push(Problem::wait(ROLLING, format!("Waiting for {}", roll.waiting_for)));
        }
        _ => plan.problems.push(Problem::wait(SCALING, format!("Scaling to {replicas} pods"))),
    }
}

/// The reset says that the consumers are stopping, but not that one of them cannot.
fn stuck_departure(facts: &Facts) -> Option<Problem> {
    let waits = facts.crew.consumers.iter().map(|it| Wait::for_departure(facts, it));
    Some(Wait::worst(waits)?.problem(SCALING, NOT_READY)).filter(|problem| problem.is_fault)
}

/// Outside a roll, the workload is ready when its pods, and no others, have joined.
fn report_pods(facts: &Facts, replicas: i32, plan: &mut Plan) {
    let crew = facts.crew;
    let (staff, departing) = crew.split(replicas);
    let ready = condition::find(&facts.previous.conditions, READY);
    let is_scaling = crew.reach() > replicas || ready.is_none_or(|ready| ready.reason == SCALING);
    let arrivals = staff.iter().filter(|it| !crew.has_joined(it));
    let departures = departing.iter().filter(|it| it.pod.is_some() || !it.members.is_empty());
    let waits = (arrivals.map(|it| Wait::for_arrival(facts, it)))
        .chain(departures.map(|it| Wait::for_departure(facts, it)))
        .chain((is_scaling && replicas > 0 && !crew.is_stable).then(Wait::for_stability));
    let reason = if is_scaling { SCALING } else { NOT_READY };
    plan.problems.extend(Wait::worst(waits).map(|wait| wait.problem(reason, NOT_READY)));
}
