//! What a group's status should say, and whether it is time to write it.

use std::cmp::Reverse;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_client::{GroupLag, LagVerdict};
use klamm_crds::{ConsumerGroup, ConsumerGroupStatus, MAX_TOPICS_IN_STATUS, TopicLag};

use crate::report::{Conditions, Notice, Problem, count, list};

/// Lag changes all the time, and every write reaches etcd and each watcher.
const MIN_SECONDS_BETWEEN_WRITES: i64 = 10;
/// How far an estimated time may be off, besides a tenth of its distance from now.
const TOLERANCE_SECONDS: i64 = 60;

/// The status to write now, if any, and the event that goes with it.
pub fn next_status(
    group: &ConsumerGroup,
    observed: &Result<GroupLag, Problem>,
    now: Timestamp,
) -> Option<(ConsumerGroupStatus, Option<Notice>)> {
    let previous = group.status.clone().unwrap_or_default();
    let generation = group.metadata.generation;
    // Figures that could not be read are left out: old ones would pass for current.
    let (figures, problems) = match observed {
        Ok(lag) => (figures(lag, now), [unknown_lag(lag), missing_topics(group, lag)]),
        Err(problem) => (ConsumerGroupStatus::default(), [Some(problem.clone()), None]),
    };
    let problems: Vec<_> = problems.into_iter().flatten().collect();
    let conditions = Conditions { previous: &previous.conditions, generation, now };
    let well = Notice::normal("Observed", "The group's state and lag are known.");
    let (ready, notice) = conditions.ready(&problems, well);
    let status = ConsumerGroupStatus {
        observed_generation: generation,
        conditions: vec![ready],
        group_id: Some(group.group_id().to_owned()),
        last_update_time: previous.last_update_time.clone(),
        ..figures
    };

    let is_urgent = notice.is_some() || previous.observed_generation != generation;
    let is_too_soon = previous.last_update_time.as_ref().is_some_and(|last| {
        (0..MIN_SECONDS_BETWEEN_WRITES).contains(&(now.as_second() - last.0.as_second()))
    });
    if says_the_same(&status, &previous, now) || (is_too_soon && !is_urgent) {
        return None;
    }
    Some((ConsumerGroupStatus { last_update_time: Some(Time(now)), ..status }, notice))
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

fn figures(measured: &GroupLag, now: Timestamp) -> ConsumerGroupStatus {
    let signed = |lag: u64| i64::try_from(lag).unwrap_or(i64::MAX);
    let topics = measured.topics.iter().filter_map(|topic| {
        Some(TopicLag {
            name: topic.name.clone(),
            lag: signed(topic.lag.total()?),
            verdict: Some(verdict_name(topic.lag.verdict)),
            skew_percent: topic.skew_percent.map(i32::from),
        })
    });
    let mut topics: Vec<_> = topics.collect();
    topics.sort_by_key(|topic| Reverse(topic.lag));
    topics.truncate(MAX_TOPICS_IN_STATUS);
    let lag = &measured.lag;
    let age = lag.age.filter(|_| lag.records > 0);
    ConsumerGroupStatus {
        state: Some(measured.state.as_ref().map_or("Absent".to_owned(), ToString::to_string)),
        member_count: Some(count(measured.members)),
        lag: lag.total().map(signed),
        oldest_unread_time: age.and_then(|age| now.checked_sub(age).ok()).map(Time),
        verdict: Some(verdict_name(lag.verdict)),
        skew_percent: measured.skew_percent.map(i32::from),
        expected_loss_time: lag.time_to_loss.and_then(|left| now.checked_add(left).ok()).map(Time),
        lost_records: Some(signed(lag.lost_records)).filter(|lost| *lost > 0),
        topics,
        ..Default::default()
    }
}

fn verdict_name(verdict: LagVerdict) -> String {
    let name = match verdict {
        LagVerdict::Ok => "Ok",
        LagVerdict::Unknown => "Unknown",
        LagVerdict::Rewound => "Rewound",
        LagVerdict::FallingBehind => "FallingBehind",
        LagVerdict::Stalled => "Stalled",
        LagVerdict::Stopped => "Stopped",
    };
    name.to_owned()
}

fn unknown_lag(measured: &GroupLag) -> Option<Problem> {
    let partitions = measured.topics.iter().flat_map(|topic| {
        let unknown = topic.partitions.iter().filter(|it| it.error.is_some());
        unknown.map(|it| format!("{}-{}", topic.name, it.index))
    });
    let message = match list(partitions) {
        none if none.is_empty() => "The group has more partitions than a broker measures".into(),
        partitions => format!("No leader answers for the partitions {partitions}"),
    };
    measured.lag.total().is_none().then(|| Problem::fault("LagUnknown", message))
}

/// Only the spec's topics count: a group may well hold offsets of a topic that is long gone.
fn missing_topics(group: &ConsumerGroup, lag: &GroupLag) -> Option<Problem> {
    let missing = list(group.spec.topics.iter().filter(|name| lag.missing_topics.contains(name)));
    let message = format!("spec.topics names topics that do not exist: {missing}");
    (!missing.is_empty()).then(|| Problem::fault("TopicNotFound", message))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use klamm_client::{GroupState, Lag, PartitionLag};
    use klamm_crds::ConsumerGroupSpec;
    use klamm_wire::ErrorCode;
    use serde_json::json;

    use super::*;

    fn billing() -> ConsumerGroup {
        let spec = ConsumerGroupSpec { topics: vec!["payments".into()], ..Default::default() };
        let mut group = ConsumerGroup::new("billing", spec);
        group.metadata.generation = Some(1);
        group
    }

    fn lag(topics: &[(&str, u64)]) -> GroupLag {
        let topic = |&(name, records): &(&str, u64)| klamm_client::TopicLag {
            name: name.to_owned(),
            lag: Lag { records, ..Lag::CAUGHT_UP },
            skew_percent: None,
            partitions: Vec::new(),
        };
        GroupLag {
            state: None,
            members: 0,
            lag: Lag { records: topics.iter().map(|(_, records)| records).sum(), ..Lag::CAUGHT_UP },
            skew_percent: None,
            topics: topics.iter().map(topic).collect(),
            missing_topics: Vec::new(),
        }
    }

    fn stopped(age_seconds: u64, seconds_to_loss: u64) -> GroupLag {
        let mut measured = lag(&[("payments", 5)]);
        measured.lag.age = Some(Duration::from_secs(age_seconds));
        measured.lag.time_to_loss = Some(Duration::from_secs(seconds_to_loss));
        measured.lag.verdict = LagVerdict::Stopped;
        measured
    }

    /// Runs a pass at `second`. Returns whether it wrote.
    fn pass(group: &mut ConsumerGroup, observed: Result<GroupLag, Problem>, second: i64) -> bool {
        let next = next_status(group, &observed, Timestamp::from_second(second).unwrap());
        next.map(|(status, _)| group.status = Some(status)).is_some()
    }

    fn status_for(observed: GroupLag) -> serde_json::Value {
        let mut group = billing();
        assert!(pass(&mut group, Ok(observed), 0));
        serde_json::to_value(group.status).unwrap()
    }

    #[test]
    fn a_lag_of_zero_is_shown() {
        let status = status_for(lag(&[("payments", 0)]));
        assert_eq!((&status["lag"], &status["memberCount"]), (&json!(0), &json!(0)));
        assert_eq!(status["topics"], json!([{"name": "payments", "lag": 0, "verdict": "Ok"}]));
        assert_eq!(status.get("oldestUnreadTime"), None);
        assert_eq!(status["state"], "Absent");
        assert_eq!(status["conditions"][0]["status"], "True");
    }

    #[test]
    fn state_and_members_come_from_the_coordinator() {
        let status =
            status_for(GroupLag { state: Some(GroupState::Stable), members: 2, ..lag(&[]) });
        assert_eq!((&status["state"], &status["memberCount"]), (&json!("Stable"), &json!(2)));
    }

    #[test]
    fn durations_become_moments() {
        let status = status_for(GroupLag { skew_percent: Some(80), ..stopped(60, 3600) });
        assert_eq!(status["oldestUnreadTime"], "1969-12-31T23:59:00Z");
        assert_eq!(status["expectedLossTime"], "1970-01-01T01:00:00Z");
        assert_eq!((&status["verdict"], &status["skewPercent"]), (&json!("Stopped"), &json!(80)));
    }

    #[test]
    fn time_that_merely_passes_is_not_written() {
        let mut group = billing();
        for (second, age, left, writes) in [
            (0, 100, 5000, true),
            (1000, 1101, 3999, false),
            (2000, 2100, 1000, true),
            (3000, 3100, 0, false),
            (90_000, 90_100, 0, false),
        ] {
            assert_eq!(pass(&mut group, Ok(stopped(age, left)), second), writes, "{second}");
        }
    }

    #[test]
    fn an_unknown_partition_takes_the_sums_that_it_is_part_of_and_no_others() {
        let mut measured = lag(&[("a", 1), ("b", 5)]);
        measured.lag.unknown_partitions = 1;
        measured.topics[1].lag.unknown_partitions = 1;
        measured.topics[1].partitions.push(PartitionLag {
            index: 3,
            committed: None,
            start_offset: None,
            end_offset: None,
            owner: None,
            is_hot: false,
            lag: Lag::UNKNOWN,
            error: Some(ErrorCode::LEADER_NOT_AVAILABLE),
        });
        let status = status_for(measured);
        assert_eq!(status.get("lag"), None);
        assert_eq!(status["topics"], json!([{"name": "a", "lag": 1, "verdict": "Ok"}]));
        assert_eq!(status["conditions"][0]["reason"], "LagUnknown");
        assert_eq!(status["conditions"][0]["message"], "No leader answers for the partitions b-3.");
    }

    #[test]
    fn only_the_worst_topics_are_listed_but_all_are_counted() {
        let names: Vec<_> = (1..=200).map(|number| (format!("t{number}"), number)).collect();
        let partitions: Vec<_> = names.iter().map(|(name, lag)| (name.as_str(), *lag)).collect();
        let status = status_for(lag(&partitions));
        assert_eq!(status["topics"].as_array().unwrap().len(), MAX_TOPICS_IN_STATUS);
        assert_eq!(status["topics"][0]["name"], "t200");
        assert_eq!(status["lag"], 20_100);
    }

    #[test]
    fn moving_figures_are_written_at_a_limited_rate_and_still_ones_never() {
        let mut group = billing();
        for (second, behind, writes) in
            [(0, 9, true), (5, 8, false), (9, 7, false), (10, 0, true), (500, 0, false)]
        {
            assert_eq!(pass(&mut group, Ok(lag(&[("payments", behind)])), second), writes);
        }
    }

    #[test]
    fn trouble_and_edits_are_reported_at_once_and_leave_no_stale_lag() {
        let mut group = billing();
        pass(&mut group, Ok(lag(&[("payments", 0)])), 0);
        group.metadata.generation = Some(2);
        assert!(pass(&mut group, Ok(lag(&[("payments", 0)])), 1));
        assert!(pass(&mut group, Err(Problem::fault("KafkaError", "no leader")), 2));
        assert_eq!(group.status.unwrap().lag, None);
    }

    #[test]
    fn only_a_missing_topic_of_the_spec_is_a_problem() {
        let reason = |missing: &str| {
            let observed = GroupLag { missing_topics: vec![missing.into()], ..lag(&[]) };
            status_for(observed)["conditions"][0]["reason"].clone()
        };
        assert_eq!(reason("payments"), "TopicNotFound");
        assert_eq!(reason("long-gone"), "Observed");
    }
}
