//! What a group's status should say, and whether it is time to write it.

use std::{cmp::Reverse, collections::BTreeMap};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_client::GroupLag;
use klamm_crds::{ConsumerGroup, ConsumerGroupStatus, MAX_TOPICS_IN_STATUS, TopicLag};

use crate::report::{Conditions, Notice, Problem, count, list};

/// Lag changes all the time, and every write reaches etcd and each watcher.
const MIN_SECONDS_BETWEEN_WRITES: i64 = 10;

/// The status to write now, if any, and the event that goes with it.
pub fn next_status(
    group: &ConsumerGroup,
    observed: &Result<GroupLag, Problem>,
    now: Timestamp,
) -> Option<(ConsumerGroupStatus, Option<Notice>)> {
    let previous = group.status.clone().unwrap_or_default();
    let generation = group.metadata.generation;
    // Figures that could not be read are left out: old ones would pass for current.
    let (figures, problem) = match observed {
        Ok(lag) => (figures(lag), missing_topics(group, lag)),
        Err(problem) => (ConsumerGroupStatus::default(), Some(problem.clone())),
    };
    let conditions = Conditions { previous: &previous.conditions, generation, now };
    let well = Notice::normal("Observed", "The group's state and lag are known.");
    let (ready, notice) = conditions.ready(problem.as_slice(), well);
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
    if status == previous || (is_too_soon && !is_urgent) {
        return None;
    }
    Some((ConsumerGroupStatus { last_update_time: Some(Time(now)), ..status }, notice))
}

fn figures(lag: &GroupLag) -> ConsumerGroupStatus {
    let signed = |lag: u64| i64::try_from(lag).unwrap_or(i64::MAX);
    let mut by_topic = BTreeMap::<&str, u64>::new();
    for partition in &lag.partitions {
        let sum = by_topic.entry(&partition.partition.topic).or_default();
        *sum = sum.saturating_add(partition.lag);
    }
    let entry = |(name, lag): (&str, u64)| TopicLag { name: name.to_owned(), lag: signed(lag) };
    let mut topics: Vec<_> = by_topic.into_iter().map(entry).collect();
    topics.sort_by_key(|topic| Reverse(topic.lag));
    topics.truncate(MAX_TOPICS_IN_STATUS);
    let group = lag.group.as_ref();
    ConsumerGroupStatus {
        state: Some(group.map_or("Absent".to_owned(), |group| group.state.to_string())),
        member_count: Some(count(group.map_or(0, |group| group.members.len()))),
        lag: Some(signed(lag.total())),
        topics,
        ..Default::default()
    }
}

/// Only the spec's topics count: a group may well hold offsets of a topic that is long gone.
fn missing_topics(group: &ConsumerGroup, lag: &GroupLag) -> Option<Problem> {
    let missing = list(group.spec.topics.iter().filter(|name| lag.missing_topics.contains(name)));
    let message = format!("spec.topics names topics that do not exist: {missing}");
    (!missing.is_empty()).then(|| Problem::fault("TopicNotFound", message))
}

#[cfg(test)]
mod tests {
    use klamm_client::{GroupDescription, GroupMember, GroupState, PartitionLag, TopicPartition};
    use klamm_crds::ConsumerGroupSpec;
    use serde_json::json;

    use super::*;

    fn billing() -> ConsumerGroup {
        let spec = ConsumerGroupSpec { topics: vec!["payments".into()], ..Default::default() };
        let mut group = ConsumerGroup::new("billing", spec);
        group.metadata.generation = Some(1);
        group
    }

    fn lag(partitions: &[(&str, u64)]) -> GroupLag {
        let partition = |(&(topic, lag), index): (&(&str, u64), i32)| PartitionLag {
            partition: TopicPartition::new(topic, index),
            committed: None,
            end_offset: 0,
            lag,
        };
        let partitions = partitions.iter().zip(0..).map(partition).collect();
        GroupLag { group: None, partitions, missing_topics: Vec::new() }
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
        assert_eq!(status["topics"], json!([{"name": "payments", "lag": 0}]));
        assert_eq!(status["state"], "Absent");
        assert_eq!(status["conditions"][0]["status"], "True");
    }

    #[test]
    fn state_and_members_come_from_the_coordinator() {
        let member = GroupMember {
            member_id: "m".into(),
            instance_id: None,
            client_id: "c".into(),
            client_host: "h".into(),
            subscription: Vec::new(),
            assignment: Vec::new(),
        };
        let group = Some(GroupDescription {
            group_id: "billing".into(),
            state: GroupState::Stable,
            protocol_type: "consumer".into(),
            protocol: "range".into(),
            members: vec![member; 2],
        });
        let status = status_for(GroupLag { group, ..lag(&[("a", 1), ("b", 5), ("a", 2)]) });
        assert_eq!((&status["state"], &status["memberCount"]), (&json!("Stable"), &json!(2)));
        assert_eq!(status["topics"], json!([{"name": "b", "lag": 5}, {"name": "a", "lag": 3}]));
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
