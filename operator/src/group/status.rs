//! What a group's status should say, and whether it is time to write it.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_crds::{ConsumerGroup, ConsumerGroupStatus, ResetPhase};

use super::{alarms, memory::Memory, observed::Observed, plan::Plan};
use crate::report::{Conditions, Notice};

/// Lag changes all the time, and every write reaches etcd and each watcher.
const MIN_SECONDS_BETWEEN_WRITES: i64 = 10;
/// How far an estimated time may be off, besides a tenth of its distance from now.
const TOLERANCE_SECONDS: i64 = 60;

/// The status to write now, if any, and the events that go with it.
pub fn next(
    group: &ConsumerGroup,
    observed: &Observed,
    plan: &Plan,
    memory: &mut Memory,
    now: Timestamp,
) -> Option<(ConsumerGroupStatus, Vec<Notice>)> {
    let previous = group.status.clone().unwrap_or_default();
    let generation = group.metadata.generation;
    let conditions = Conditions { previous: &previous.conditions, generation, now };
    let well = match group.spec.workload {
        Some(_) => Notice::normal("Running", "Every pod is ready and has joined the group."),
        None => Notice::normal("Observed", "The group's state and lag are known."),
    };
    let (ready, notice) = conditions.ready(&plan.problems, well);
    let is_parked = plan.status.replicas == Some(0);
    let (alarms, raised) = alarms::next(&conditions, observed.kafka(), is_parked, memory);
    let status = ConsumerGroupStatus {
        observed_generation: generation,
        conditions: [ready].into_iter().chain(alarms).collect(),
        group_id: Some(group.group_id().to_owned()),
        last_update_time: previous.last_update_time.clone(),
        ..plan.status.clone()
    };
    let notices = reset_done(&status, &previous).into_iter().chain(notice).chain(raised);
    let notices: Vec<_> = notices.collect();

    let is_urgent = !notices.is_empty() || progress(&status) != progress(&previous);
    let is_too_soon = previous.last_update_time.as_ref().is_some_and(|last| {
        (0..MIN_SECONDS_BETWEEN_WRITES).contains(&(now.as_second() - last.0.as_second()))
    });
    if says_the_same(&status, &previous, now) || (is_too_soon && !is_urgent) {
        return None;
    }
    Some((ConsumerGroupStatus { last_update_time: Some(Time(now)), ..status }, notices))
}

/// What someone may be waiting for, and what later passes go by.
fn progress(status: &ConsumerGroupStatus) -> impl PartialEq {
    (
        (status.observed_generation, status.replicas, status.ready_replicas),
        (&status.roll, &status.offset_reset, &status.managed_settings),
    )
}

fn reset_done(new: &ConsumerGroupStatus, old: &ConsumerGroupStatus) -> Option<Notice> {
    let reset = new.offset_reset.as_ref().filter(|_| new.offset_reset != old.offset_reset)?;
    let time = reset.time.as_ref().filter(|_| reset.phase == ResetPhase::Done)?;
    let message =
        format!("Reset {} moved the offsets at {}, and will not again.", reset.id, time.0);
    Some(Notice::normal("OffsetsReset", message))
}

/// The status holds moments and not durations, which would change with every second. Each pass
/// estimates them anew, so a small difference is no news.
fn says_the_same(new: &ConsumerGroupStatus, old: &ConsumerGroupStatus, now: Timestamp) -> bool {
    let from_now = |time: &Option<Time>| time.as_ref().map(|it| it.0.as_second() - now.as_second());
    let until = |time: &Option<Time>| from_now(time).map(|seconds| seconds.max(0));
    let is_near = |new: Option<i64>, old: Option<i64>| match new.zip(old) {
        Some((new, old)) => (new - old).abs() <= TOLERANCE_SECONDS + new.abs() / 10,
        None => new == old,
    };
    let timeless = |status: &ConsumerGroupStatus| ConsumerGroupStatus {
        oldest_unread_time: None,
        expected_loss_time: None,
        ..status.clone()
    };
    timeless(new) == timeless(old)
        && is_near(from_now(&new.oldest_unread_time), from_now(&old.oldest_unread_time))
        && is_near(until(&new.expected_loss_time), until(&old.expected_loss_time))
}
