//! Moving a group's offsets. The brokers' record, not the status, keeps that to once for each id.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_client::{Error, ResetRecord, ResetTarget, TopicPartition};
use klamm_crds::{
    ConsumerGroup, MAX_OFFSETS, OffsetReset, OffsetResetStatus, PartitionOffset, ResetPhase,
    ResetTo,
};

use super::{
    memory::Memory,
    observed::Lookup,
    plan::{Facts, Plan, Step},
    workload::name_of,
};
use crate::report::{Problem, list, sentences};

pub const RESETTING: &str = "Resetting";

/// The spec's reset, unless the status shows it done.
pub fn pending(group: &ConsumerGroup) -> Option<&OffsetReset> {
    let last = group.status.as_ref().and_then(|status| status.offset_reset.as_ref());
    let done = last.filter(|last| last.phase == ResetPhase::Done);
    group.spec.offset_reset.as_ref().filter(|wanted| done.is_none_or(|done| done.id != wanted.id))
}

pub fn target(reset: &OffsetReset) -> Result<ResetTarget, Error> {
    let entry = |it: &PartitionOffset| (TopicPartition::new(&it.topic, it.partition), it.offset);
    Ok(match (reset.to, &reset.time) {
        (ResetTo::Earliest, _) => ResetTarget::Earliest,
        (ResetTo::Latest, _) => ResetTarget::Latest,
        (ResetTo::Time, Some(time)) => ResetTarget::Time(time.0.as_millisecond()),
        (ResetTo::Time, None) => return Err(Error::Invalid("it has no time".into())),
        (ResetTo::Offsets, _) => ResetTarget::Offsets(reset.offsets.iter().map(entry).collect()),
    })
}

pub fn invalid(error: &Error) -> Problem {
    Problem::fault("InvalidOffsetReset", format!("spec.offsetReset cannot run: {}", error.cause()))
}

pub fn failed_lookup(error: &Error) -> Lookup {
    match error.cause() {
        Error::NoSuchTopic(_) => {
            Lookup::Invalid(Problem { reason: "TopicNotFound", ..invalid(error) })
        }
        Error::Invalid(_) => Lookup::Invalid(invalid(error)),
        _ => Lookup::Unknown(Problem::from_kafka(error)),
    }
}

/// Returns whether the workload must be stopped.
pub fn plan(facts: &Facts, memory: &Memory, plan: &mut Plan) -> bool {
    let (Some(wanted), Some(lookup)) = (pending(facts.group), &facts.kafka.reset) else {
        let last = facts.previous.offset_reset.clone();
        plan.status.offset_reset = last.filter(|last| last.phase == ResetPhase::Done);
        return false;
    };
    let id = &wanted.id;
    // A new workload must not read what the reset is meant to skip.
    let is_new = facts.set.is_none() && facts.group.spec.workload.is_some();
    let was_stopped = is_new || facts.set.is_some_and(|set| set.record.is_stopped);
    let refusal = memory.refused_reset.as_ref().filter(|(refused, _)| refused == wanted);
    let outsiders = list(facts.crew.outsiders().iter().map(|member| name_of(member)));
    let (phase, problem, must_stop) = match (lookup, refusal) {
        (Lookup::Used(record), _) => {
            plan.status.offset_reset = Some(done(record));
            return false;
        }
        (Lookup::Invalid(it), _) | (_, Some((_, it))) => (ResetPhase::Waiting, it.clone(), false),
        (Lookup::Unknown(problem), _) => (ResetPhase::Waiting, problem.clone(), was_stopped),
        // Stopping the workload now would only make the wait an outage.
        (Lookup::Planned(_), _) if !outsiders.is_empty() => {
            let message = format!(
                "Reset {id} waits for the group to be empty. Stop the members that this resource \
                 does not run: {outsiders}"
            );
            (ResetPhase::Waiting, Problem::wait("ResetWaiting", message), was_stopped)
        }
        (Lookup::Planned(_), _) if !facts.has_stopped() => {
            let message = format!("Stopping the consumers for reset {id}");
            (ResetPhase::Stopping, Problem::wait(RESETTING, message), true)
        }
        (Lookup::Planned(offsets), _) => {
            plan.steps.push((Step::Reset { id: id.clone(), offsets: offsets.clone() }, None));
            let phase = if was_stopped { ResetPhase::Stopping } else { ResetPhase::Waiting };
            (phase, Problem::wait(RESETTING, format!("Moving the offsets for reset {id}")), true)
        }
    };
    plan.problems.push(problem);
    plan.status.offset_reset = Some(OffsetResetStatus {
        id: id.clone(),
        phase,
        time: None,
        previous_offsets: Vec::new(),
        message: None,
    });
    must_stop
}

fn done(record: &ResetRecord) -> OffsetResetStatus {
    let changes = || record.offsets.iter().flatten();
    let previous = changes().filter_map(|(it, change)| {
        let (topic, partition) = (it.topic.clone(), it.partition);
        Some(PartitionOffset { topic, partition, offset: change.previous? })
    });
    let mut previous: Vec<_> = previous.collect();
    let (known, uncommitted) = (previous.len(), changes().count() - previous.len());
    previous.truncate(MAX_OFFSETS);
    let gaps = [
        record.offsets.is_none().then(|| "The brokers no longer keep this reset's offsets".into()),
        (known > MAX_OFFSETS).then(|| format!("Only {MAX_OFFSETS} of {known} offsets are listed")),
        (uncommitted > 0).then(|| format!("{uncommitted} of the partitions had no commit")),
    ];
    let gaps = sentences(gaps.iter().flatten().map(String::as_str));
    OffsetResetStatus {
        id: record.id.clone(),
        phase: ResetPhase::Done,
        time: Timestamp::from_second(record.time_ms / 1000).ok().map(Time),
        previous_offsets: previous,
        message: Some(gaps).filter(|gaps| !gaps.is_empty()),
    }
}
