//! What the brokers know of a group, as its status shows it.

use std::cmp::Reverse;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use klamm_client::{GroupLag, GroupType, LagVerdict, RosterMember};
use klamm_crds::{
    ConsumerGroup, ConsumerGroupStatus, GroupProtocol, MAX_MEMBERS_IN_STATUS,
    MAX_PARTITIONS_IN_STATUS, MAX_TOPICS_IN_STATUS, MemberStatus, TopicLag,
};

use super::{observed::Kafka, workload::Crew};
use crate::report::{Problem, count, list, shorten};

/// Clients choose their names, and may make them as long as they like.
const MAX_NAME_BYTES: usize = 256;

pub fn of(kafka: &Kafka, crew: &Crew, now: Timestamp) -> ConsumerGroupStatus {
    let (measured, roster) = (&kafka.lag, kafka.roster.as_ref());
    // Kubernetes stores whole seconds.
    let moment = |time: Timestamp| Timestamp::from_second(time.as_second()).ok().map(Time);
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
        state: Some(roster.map_or("Absent".to_owned(), |roster| roster.state.to_string())),
        member_count: Some(count(kafka.members().len())),
        protocol: roster.and_then(|roster| match roster.group_type {
            GroupType::Classic => Some(GroupProtocol::Classic),
            GroupType::Consumer => Some(GroupProtocol::Consumer),
            GroupType::Other(_) => None,
        }),
        generation: roster.map(|roster| roster.generation),
        members: members(kafka, crew),
        lag: lag.total().map(signed),
        oldest_unread_time: age.and_then(|age| now.checked_sub(age).ok()).and_then(moment),
        verdict: Some(verdict_name(lag.verdict)),
        skew_percent: measured.skew_percent.map(i32::from),
        expected_loss_time: lag
            .time_to_loss
            .and_then(|left| now.checked_add(left).ok())
            .and_then(moment),
        lost_records: Some(signed(lag.lost_records)).filter(|lost| *lost > 0),
        topics,
        ..Default::default()
    }
}

fn members(kafka: &Kafka, crew: &Crew) -> Vec<MemberStatus> {
    let mut members: Vec<_> = kafka.members().iter().collect();
    // By instance, so that a restart does not shuffle the list.
    members.sort_by_key(|member| member.instance_id.as_ref().map(|id| (id.len(), id)));
    let text = |text: &String| shorten(text, MAX_NAME_BYTES);
    let mut room = MAX_PARTITIONS_IN_STATUS;
    let describe = |member: &RosterMember| {
        let listed = member.assignment.iter().take(room);
        let partitions: Vec<_> = listed.map(|it| partition_name(&it.topic, it.partition)).collect();
        room -= partitions.len();
        MemberStatus {
            id: text(&member.member_id),
            instance_id: member.instance_id.as_ref().map(text),
            pod: crew.pod_of(member).map(str::to_owned),
            client_id: text(&member.client_id),
            rack: member.rack.as_ref().filter(|rack| !rack.is_empty()).map(text),
            partition_count: count(member.assignment.len()),
            partitions,
        }
    };
    members.into_iter().take(MAX_MEMBERS_IN_STATUS).map(describe).collect()
}

pub fn partition_name(topic: &str, index: i32) -> String {
    format!("{}-{index}", shorten(topic, MAX_NAME_BYTES))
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

pub fn unknown_lag(measured: &GroupLag) -> Option<Problem> {
    let partitions = measured.topics.iter().flat_map(|topic| {
        let unknown = topic.partitions.iter().filter(|it| it.error.is_some());
        unknown.map(|it| partition_name(&topic.name, it.index))
    });
    let message = match list(partitions) {
        none if none.is_empty() => "The group has more partitions than a broker measures".into(),
        partitions => format!("No leader answers for the partitions {partitions}"),
    };
    measured.lag.total().is_none().then(|| Problem::fault("LagUnknown", message))
}

/// Only the spec's topics count: a group may well hold offsets of a topic that is long gone.
pub fn missing_topics(group: &ConsumerGroup, lag: &GroupLag) -> Option<Problem> {
    let missing = list(group.spec.topics.iter().filter(|name| lag.missing_topics.contains(name)));
    let message = format!("spec.topics names topics that do not exist: {missing}");
    (!missing.is_empty()).then(|| Problem::fault("TopicNotFound", message))
}
