//! The conditions that warn of how a group reads. None of them affects `Ready`.

use std::time::Duration;

use klamm_client::{GroupLag, GroupState, LagVerdict, PartitionLag};
use klamm_crds::condition::{self, Condition, IDLE_MEMBERS, RETENTION_AT_RISK, SKEWED, STALLED};

use super::{
    figures::partition_name,
    memory::{Memory, between},
    observed::Kafka,
    workload::name_of,
};
use crate::report::{Conditions, Notice, list};

/// How long a condition must be contradicted without a break before it changes.
const RAISE_AFTER: Duration = Duration::from_secs(15);
const CLEAR_AFTER: Duration = Duration::from_secs(30);
/// Less than this is no skew: one record in flight makes a partition hot.
const SKEW_RECORDS: u64 = 100;
const SKEW_AGE: Duration = Duration::from_secs(30);

/// What one look shows.
enum Sign {
    /// With the condition's reason and message, which holds no figure that moves.
    Bad(&'static str, String),
    Good,
    Unknown,
}

/// The conditions, and a warning for each that has turned true. A group that `is_parked` has been
/// scaled to zero.
pub fn next(
    conditions: &Conditions,
    kafka: Option<&Kafka>,
    is_parked: bool,
    memory: &mut Memory,
) -> (Vec<Condition>, Vec<Notice>) {
    let sign = |look: &dyn Fn(&Kafka) -> Sign| kafka.map_or(Sign::Unknown, look);
    let signs = [
        (STALLED, sign(&|it| stalled(&it.lag, is_parked))),
        (SKEWED, sign(&|it| skewed(&it.lag))),
        (IDLE_MEMBERS, sign(&idle)),
        (RETENTION_AT_RISK, sign(&|it| at_risk(&it.lag))),
    ];
    let (mut all, mut raised) = (Vec::new(), Vec::new());
    for (type_, sign) in signs {
        let holds = condition::is_true(conditions.previous, type_);
        let flips = if matches!((&sign, holds), (Sign::Bad(..), false) | (Sign::Good, true)) {
            let since = *memory.doubts.entry(type_).or_insert(conditions.now);
            between(since, conditions.now) >= if holds { CLEAR_AFTER } else { RAISE_AFTER }
        } else {
            memory.doubts.remove(type_);
            false
        };
        let last = condition::find(conditions.previous, type_);
        all.extend(match (sign, holds != flips, last) {
            (Sign::Bad(reason, message), true, _) => {
                raised.extend(flips.then(|| Notice::warning(type_, message.clone())));
                Some(conditions.set(type_, true, reason, &message))
            }
            (_, true, Some(last)) => Some(conditions.set(type_, true, &last.reason, &last.message)),
            (_, _, None) if kafka.is_none() => None,
            _ => Some(conditions.set(type_, false, "NotSeen", "")),
        });
    }
    (all, raised)
}

/// Bad if any partition is `chosen`.
fn among(
    lag: &GroupLag,
    reason: &'static str,
    words: &str,
    chosen: impl Fn(&PartitionLag) -> bool,
) -> Sign {
    let partitions = lag.topics.iter().flat_map(|topic| {
        let chosen = topic.partitions.iter().filter(|it| chosen(it));
        chosen.map(|it| partition_name(&topic.name, it.index))
    });
    match list(partitions) {
        names if !names.is_empty() => Sign::Bad(reason, format!("{words}: {names}.")),
        _ if lag.lag.total().is_none() => Sign::Unknown,
        _ => Sign::Good,
    }
}

fn stalled(lag: &GroupLag, is_parked: bool) -> Sign {
    let (reason, words) = match lag.lag.verdict {
        _ if is_parked => return Sign::Good,
        LagVerdict::Stopped => ("NoConsumer", "Records wait, and nobody reads them"),
        LagVerdict::Stalled => ("CommitsStuck", "Records wait, and the commits do not move"),
        LagVerdict::Unknown => return Sign::Unknown,
        _ => return Sign::Good,
    };
    among(lag, reason, words, |it| it.lag.verdict >= LagVerdict::Stalled)
}

fn skewed(lag: &GroupLag) -> Sign {
    among(lag, "HotPartitions", "Far behind the rest of their topic", |it| {
        it.is_hot && it.lag.records >= SKEW_RECORDS && it.lag.age >= Some(SKEW_AGE)
    })
}

/// Three quarters of the oldest unread record's life are over.
fn at_risk(lag: &GroupLag) -> Sign {
    if lag.lag.lost_records > 0 {
        let words = "Retention has deleted unread records";
        return among(lag, "RecordsLost", words, |it| it.lag.lost_records > 0);
    }
    among(lag, "LossAhead", "Retention will soon delete unread records", |it| {
        it.lag.time_to_loss.zip(it.lag.age).is_some_and(|(left, age)| left <= age / 3)
    })
}

fn idle(kafka: &Kafka) -> Sign {
    let members = kafka.members();
    if !members.is_empty() && kafka.roster.iter().any(|it| it.state != GroupState::Stable) {
        return Sign::Unknown;
    }
    match list(members.iter().filter(|member| member.assignment.is_empty()).map(name_of)) {
        none if none.is_empty() => Sign::Good,
        names => Sign::Bad("NoPartitions", format!("Members without a partition: {names}.")),
    }
}
