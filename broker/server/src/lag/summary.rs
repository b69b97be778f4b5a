//! A group's partitions, summed up by topic and in all.

use klamm_coordinator::lag::{Skew, skew, total};
use klamm_metadata::Image;
use klamm_wire::messages::describe_lag::Lag;

use super::survey::{GroupSurvey, PartitionSurvey};

pub(super) struct GroupSummary<'a> {
    pub lag: Lag,
    /// That of the topic with the most lag.
    pub skew: Option<Skew>,
    /// In the order of their names.
    pub topics: Vec<TopicSummary<'a>>,
}

pub(super) struct TopicSummary<'a> {
    pub name: &'a str,
    pub lag: Lag,
    pub skew: Option<Skew>,
    pub partitions: Vec<(i32, &'a PartitionSurvey)>,
}

impl<'a> GroupSummary<'a> {
    /// Leaves out the topics that have been deleted since the survey.
    pub fn of(group: &'a GroupSurvey, image: &'a Image) -> Self {
        let partitions = Vec::from_iter(&group.partitions);
        let runs = partitions.chunk_by(|(a, _), (b, _)| a.topic == b.topic);
        let topics = runs.filter_map(|run| {
            let lags = || run.iter().map(|(_, partition)| partition.lag);
            Some(TopicSummary {
                name: &image.topic(run[0].0.topic)?.name,
                lag: total(lags()),
                skew: skew(lags().filter_map(|lag| lag.total())),
                partitions: run.iter().map(|(id, partition)| (id.index, *partition)).collect(),
            })
        });
        let mut topics: Vec<_> = topics.collect();
        topics.sort_by_key(|topic| topic.name);
        let unknown_partitions = group.left_out.try_into().unwrap_or(u32::MAX);
        let left_out = (group.left_out > 0).then_some(Lag { unknown_partitions, ..Lag::UNKNOWN });
        Self {
            lag: total(topics.iter().map(|topic| topic.lag).chain(left_out)),
            skew: topics.iter().max_by_key(|topic| topic.lag.records).and_then(|topic| topic.skew),
            topics,
        }
    }
}
