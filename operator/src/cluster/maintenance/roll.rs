//! Restarts the brokers that are due, as fast as the cluster can spare them.

use k8s_openapi::jiff::SignedDuration;
use klamm_crds::{MAX_NAMES_IN_ROLL, RollStatus, RollUnit};
use klamm_wire::messages::permits::purpose;

use super::{Facts, Turn, Wait, causes, disruption::permitted, member::Member};
use crate::{
    cluster::{chore::Chore, pods, step::Step},
    report::{Notice, count, list},
};

/// Ample for a broker to register, which it does before it recovers its logs.
const REGISTRATION_PATIENCE: SignedDuration = SignedDuration::from_secs(60);

/// `None` at rest. A roll ends only when its last broker is back in full.
pub(super) fn turn(facts: &Facts) -> Option<Turn> {
    let next = next(facts);
    let reason = match next.first() {
        Some(first) => causes::of(first),
        None => facts.last_roll()?.reason.clone(),
    };
    let (steps, wait) = match go_ahead(facts, &next) {
        Err((chore, wait)) => (Vec::from_iter(chore.map(Step::Tend)), wait),
        Ok(_) if next.is_empty() => return None,
        Ok(steps) => (steps, "the next pods to stop".into()),
    };
    let due = facts.members.iter().filter(|member| member.must_restart());
    Some(Turn { steps, status: status(&next, reason, due.count(), wait) })
}

pub(super) fn status(next: &[&Member], reason: String, left: usize, wait: Wait) -> RollStatus {
    RollStatus {
        pods: next.iter().take(MAX_NAMES_IN_ROLL).map(|it| it.broker.pod.clone()).collect(),
        reason,
        pods_left: count(left),
        waiting_for: wait.what,
        blocking_partitions: wait.partitions.into_iter().take(MAX_NAMES_IN_ROLL).collect(),
    }
}

/// A broker that the cluster does without already goes first, and the controller last, so that
/// its role moves only once.
fn next<'a>(facts: &'a Facts) -> Vec<&'a Member<'a>> {
    let mut due: Vec<_> = facts.members.iter().filter(|it| it.must_restart()).collect();
    let health = |it: &&&Member| (it.pod.is_some_and(pods::is_ready), it.impairment().is_none());
    if let Some(impaired) = due.iter().min_by_key(health)
        && impaired.impairment().is_some()
    {
        return vec![impaired];
    }
    let is_controller = |it: &Member| facts.permits.is_some_and(|p| p.controller == it.broker.id);
    let last_set = due.iter().find(|it| is_controller(it)).map(|it| &it.intent.name);
    due.sort_by_key(|it| (Some(&it.intent.name) == last_set, is_controller(it)));
    let by_zone = facts.cluster.spec.roll.by == Some(RollUnit::Zone)
        && !facts.identity.zone_names().is_empty();
    let first_set = due.first().map(|it| &it.intent.name);
    due.retain(|member| Some(&member.intent.name) == first_set);
    due.truncate(if by_zone { usize::MAX } else { 1 });
    due
}

/// The steps that restart `next`, or else what the roll waits for.
fn go_ahead(facts: &Facts, next: &[&Member]) -> Result<Vec<Step>, (Option<Chore>, Wait)> {
    if let [first] = next
        && !first.is_serving()
    {
        if first.pod.is_some_and(pods::is_down) {
            return Err((None, format!("{} to be replaced", first.broker.pod).into()));
        }
        if is_locked_out(facts, first) {
            return Ok(restart(next));
        }
    }
    // Whatever is wrong with a new pod might be wrong with the next.
    let others = || facts.members.iter().filter(|member| !member.must_restart());
    if facts.permits.is_none() {
        let down = others().find(|member| !member.pod.is_some_and(pods::is_ready));
        return Err((
            None,
            down.and_then(Member::impairment).unwrap_or("the controller to answer".into()),
        ));
    }
    if let Some(wait) = others().find_map(Member::impairment) {
        return Err((None, wait));
    }
    if let Some(member) = others().find(|it| it.standing.is_some_and(|it| it.leaderships_away > 0))
    {
        let wait = format!("{} to lead its partitions again", member.broker.pod);
        return Err((Some(Chore::ElectPreferredLeaders), wait.into()));
    }
    let Some(first) = next.first() else { return Ok(Vec::new()) };
    if !first.is_up()
        && !first.pod.is_some_and(pods::is_ready)
        && !has_never_registered(facts, first)
    {
        return Err((None, format!("{} to recover its logs", first.broker.pod).into()));
    }
    if let Some(wait) = facts.bar_to_permits() {
        return Err((None, wait));
    }
    let batches = [next, &next[..1]];
    Ok(permitted(purpose::RESTART, &batches[..next.len().min(2)], restart))
}

fn has_had_time(facts: &Facts, member: &Member) -> bool {
    let started = member.pod.and_then(pods::running_since);
    started.is_some_and(|started| facts.now.duration_since(started) > REGISTRATION_PATIENCE)
}

/// Registering would have ended its permit. So it is not recovering, but cannot reach the others.
fn has_never_registered(facts: &Facts, member: &Member) -> bool {
    has_had_time(facts, member) && member.standing.is_none_or(|it| it.permit_holder.is_some())
}

/// Whether there can be no controller to ask until this broker has a pod that works.
fn is_locked_out(facts: &Facts, member: &Member) -> bool {
    let is_ready = |member: &Member| member.pod.is_some_and(pods::is_ready);
    let is_half_of_a_pair = facts.members.len() == 2 && facts.members.iter().any(is_ready);
    facts.permits.is_none()
        && !is_ready(member)
        && has_had_time(facts, member)
        && (facts.identity.formed.is_none() || is_half_of_a_pair)
}

fn restart(batch: &[&Member]) -> Vec<Step> {
    let pods = batch.iter().filter_map(|member| member.pod);
    let mut steps: Vec<_> =
        pods.map(|pod| Step::DeletePod(Box::new(pod.metadata.clone()))).collect();
    steps.extend(batch.first().map(|first| {
        let pods = list(batch.iter().map(|member| &member.broker.pod));
        let message = format!("Restarting {pods}, since {}.", causes::of(first));
        Step::Announce(Notice::normal("Restarting", message))
    }));
    steps
}
