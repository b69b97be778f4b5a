//! Brings the pods to the set's template, one at a time and without a rebalance.

use std::cmp::Reverse;

use klamm_crds::WorkloadRoll;

use super::{ROLLING, consumer::Consumer, set::Set, wait::Wait};
use crate::{
    cluster::pods,
    group::plan::{Facts, Plan, Step},
    report::{Notice, count},
};

/// Returns whether a roll is under way. The set's controller must have caught up.
pub fn plan(facts: &Facts, set: &Set, plan: &mut Plan) -> bool {
    let crew = facts.crew;
    let (staff, departing) = crew.split(set.replicas());
    let is_outdated =
        |it: &Consumer| it.pod.is_some_and(|pod| pods::is_outdated(pod, set.live) == Some(true));
    let pods_left = staff.iter().filter(|it| is_outdated(it)).count();
    if pods_left == 0 && facts.previous.roll.is_none() {
        return false;
    }
    let candidates = || staff.iter().filter(|it| is_outdated(it) && !it.is_leaving);
    let is_idle = |it: &Consumer| it.reads_nothing() && !(crew.is_anonymous && it.is_ready());

    // These take nothing from the group, so mending the template heals them at once.
    let down: Vec<_> = candidates().filter(|it| is_idle(it) && !it.is_ready()).collect();
    if let Some(first) = down.first() {
        down.iter().for_each(|consumer| restart(consumer, plan));
        return report(&stopping(first), pods_left, plan);
    }

    // The least healthy goes first, since it would hold up every other.
    let next =
        candidates().min_by_key(|it| (!is_idle(it), crew.has_joined(it), Reverse(it.ordinal)));
    let is_next_idle = next.is_some_and(is_idle);
    let holds_up = |other: &&Consumer| {
        if next.is_some_and(|next| next.ordinal == other.ordinal) {
            false
        } else if is_outdated(other) && !other.is_leaving {
            // It need not be ready: the new template may be the cure.
            !is_next_idle && !crew.is_proven(other)
        } else {
            !(other.is_ready() && crew.is_proven(other))
        }
    };
    let arrivals = staff.iter().filter(holds_up).map(|it| Wait::for_arrival(facts, it));
    let departures = departing.iter().filter(|it| it.ordinal + 1 == crew.reach());
    let wait = Wait::worst(arrivals.chain(departures.map(|it| Wait::for_departure(facts, it))));
    let is_calm = crew.is_stable || is_next_idle || staff.is_empty();
    match (wait.or_else(|| (!is_calm).then(Wait::for_stability)), next) {
        (Some(wait), _) => report(&wait, pods_left, plan),
        (None, Some(next)) => {
            restart(next, plan);
            report(&stopping(next), pods_left, plan)
        }
        (None, None) => false,
    }
}

fn stopping(consumer: &Consumer) -> Wait {
    let name = &consumer.name;
    Wait { pod: Some(name.clone()), what: format!("{name} to stop"), trouble: None }
}

fn restart(consumer: &Consumer, plan: &mut Plan) {
    let message = format!("Restarting {} with the new template.", consumer.name);
    let step = consumer.pod.map(|pod| Step::DeletePod(Box::new(pod.clone())));
    plan.steps.extend(step.map(|step| (step, Some(Notice::normal("PodRestarted", message)))));
}

pub fn report(wait: &Wait, pods_left: usize, plan: &mut Plan) -> bool {
    let (pod, waiting_for) = (wait.pod.clone(), wait.what.clone());
    plan.status.roll = Some(WorkloadRoll { pod, pods_left: count(pods_left), waiting_for });
    plan.problems.push(wait.problem(ROLLING, "RollStalled"));
    true
}
