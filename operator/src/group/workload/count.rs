//! The number of pods that a workload should have.

use std::time::Duration;

use klamm_client::{GroupType, TopicLag};
use klamm_crds::Workload;

use super::{
    autoscale::{Autoscaler, Partition, Reading},
    set::Set,
};
use crate::{
    group::plan::Facts,
    report::{Notice, count},
};

/// The count in force, and what to announce if the autoscaler has changed it. Unless the workload
/// `is_at_rest`, the lag has no say.
pub fn wanted(
    facts: &Facts,
    workload: &Workload,
    is_at_rest: bool,
    autoscaler: &mut Autoscaler,
) -> (i32, Option<Notice>) {
    let asked = workload.replicas();
    let Some(policy) = workload.autoscale.as_ref().filter(|_| asked > 0) else {
        return (asked, None);
    };
    let Some(set) = facts.set.filter(|set| set.record.asked == Some(asked)) else {
        return (asked.max(policy.min_replicas()).min(policy.max_replicas), None);
    };
    let replicas = set.record.replicas.min(policy.max_replicas);
    let reading = (is_at_rest && replicas == set.replicas()).then(|| reading(facts, set));
    match autoscaler.decide(policy, replicas, reading.flatten()) {
        None => (replicas, None),
        Some(it) => {
            let message =
                format!("Scaling from {replicas} to {} pods, since {}.", it.replicas, it.why);
            (it.replicas, Some(Notice::normal("Autoscaled", message)))
        }
    }
}

/// Offsets that are left in a topic which nobody reads do not count.
fn reading(facts: &Facts, set: &Set) -> Option<Reading> {
    let crew = facts.crew;
    let (staff, _) = crew.split(set.replicas());
    if !crew.is_stable || !set.is_caught_up() || crew.reach() > set.replicas() {
        return None;
    }
    let mut partitions = Vec::new();
    for partition in facts.kafka.lag.topics.iter().flat_map(|topic| &topic.partitions) {
        let Some(owner) = partition.owner.clone() else { continue };
        let records = i64::try_from(partition.lag.total()?).ok()?;
        let age = if records == 0 { Duration::ZERO } else { partition.lag.age? };
        let (has_commit, end) = (partition.committed.is_some(), partition.end_offset?);
        partitions.push(Partition { owner, has_commit, end, records, age });
    }
    let members = facts.kafka.members();
    let members_per_pod = match crew.is_anonymous {
        true => members.len().div_ceil(staff.len().max(1)),
        false => staff.iter().map(|consumer| consumer.members.len()).max()?,
    };
    let free = seats(facts).saturating_sub(crew.outsiders().len());
    let ceiling = count(free.checked_div(members_per_pod).filter(|_| !partitions.is_empty())?);
    let is_complete = staff.iter().all(|consumer| crew.has_joined(consumer));
    Some(Reading {
        at: crew.now,
        ceiling,
        members_per_pod: count(members_per_pod),
        is_complete,
        partitions,
    })
}

/// The most members that would each get a partition. The range assignor, which classic clients
/// use by default, deals out each topic by itself.
fn seats(facts: &Facts) -> usize {
    // Between the rounds of a cooperative rebalance, the partitions that move have no owner.
    let is_read = |topic: &&TopicLag| topic.partitions.iter().any(|it| it.owner.is_some());
    let sizes = facts.kafka.lag.topics.iter().filter(is_read).map(|topic| topic.partitions.len());
    match facts.kafka.roster.as_ref().map(|roster| &roster.group_type) {
        Some(GroupType::Consumer) => sizes.sum(),
        _ => sizes.max().unwrap_or(0),
    }
}
