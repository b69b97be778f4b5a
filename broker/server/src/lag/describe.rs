//! `DescribeLag`.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_coordinator::lag::Skew;
use klamm_coordinator::{GroupPosition, PartitionPosition};
use klamm_metadata::Image;
use klamm_wire::messages::describe_lag::{
    DescribeLagRequest, DescribeLagResponse, DescribedGroup, DescribedPartition, DescribedTopic,
};

use super::summary::{GroupSummary, TopicSummary};
use super::survey::{PartitionSurvey, Survey};
use crate::api::RequestContext;
use crate::broker::Broker;
use crate::groups;

pub(crate) async fn describe(
    broker: &Arc<Broker>,
    _context: &RequestContext,
    request: DescribeLagRequest,
) -> DescribeLagResponse {
    let (previous, only) = (broker.lag.latest(), request.group_id.as_deref());
    let mut groups = match groups::positions(broker, only, super::MAX_SURVEYED) {
        Ok(groups) => groups,
        Err(error_code) => return DescribeLagResponse { error_code, ..Default::default() },
    };
    let exists = !groups.is_empty();
    let mut missing_topics = Vec::new();
    if let Some(id) = only {
        let mut group = groups.pop().unwrap_or_else(|| absent(id));
        missing_topics = add_topics(&mut group, request.also_topics, &broker.image());
        groups = vec![group];
    }

    let survey = Survey::take(broker, &previous, groups).await;
    let image = broker.image();
    let groups = survey.groups.iter().map(|(id, group)| {
        let summary = GroupSummary::of(group, &image);
        DescribedGroup {
            group_id: id.to_string(),
            group_state: exists.then(|| group.state.to_owned()),
            member_count: group.members.try_into().unwrap_or(i32::MAX),
            figures: summary.lag.into(),
            skew_percent: percent(summary.skew),
            topics: summary.topics.iter().filter(|_| only.is_some()).map(describe_topic).collect(),
        }
    });
    DescribeLagResponse { groups: groups.collect(), missing_topics, ..Default::default() }
}

fn absent(id: &str) -> GroupPosition {
    GroupPosition {
        group: id.into(),
        group_type: "",
        state: "",
        members: 0,
        partitions: Vec::new(),
        left_out: 0,
    }
}

/// Returns the names of the topics that do not exist.
fn add_topics(group: &mut GroupPosition, names: Vec<String>, image: &Image) -> Vec<String> {
    let listed: BTreeSet<_> = group.partitions.iter().map(|it| it.partition).collect();
    let mut missing = Vec::new();
    for name in BTreeSet::from_iter(names) {
        let Some(topic) = image.topic_named(&name) else {
            missing.push(name);
            continue;
        };
        let untouched = topic.indexed().map(|(id, _)| id).filter(|id| !listed.contains(id));
        let position = |partition| PartitionPosition { partition, commit: None, owner: None };
        group.partitions.extend(untouched.map(position));
    }
    missing
}

fn describe_topic(topic: &TopicSummary) -> DescribedTopic {
    let partition = |&(index, it): &(i32, &PartitionSurvey)| DescribedPartition {
        index,
        error_code: it.offsets.clone().err().unwrap_or_default(),
        committed_offset: it.committed.unwrap_or(-1),
        start_offset: it.offsets.as_ref().map_or(-1, |offsets| offsets.start),
        end_offset: it.offsets.as_ref().map_or(-1, |offsets| offsets.end),
        owner: it.owner.as_deref().map(str::to_owned),
        is_hot: topic.skew.is_some_and(|skew| skew.is_hot(it.lag.records)),
        figures: it.lag.into(),
    };
    DescribedTopic {
        name: topic.name.to_owned(),
        figures: topic.lag.into(),
        skew_percent: percent(topic.skew),
        partitions: topic.partitions.iter().map(partition).collect(),
    }
}

fn percent(skew: Option<Skew>) -> i8 {
    skew.map_or(-1, |skew| skew.percent.cast_signed())
}
