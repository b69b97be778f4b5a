//! `ListPartitionReassignments`.

use std::collections::{BTreeMap, BTreeSet};

use klamm_wire::PartitionId;
use klamm_wire::messages::list_partition_reassignments::{
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
    OngoingPartitionReassignment, OngoingTopicReassignment,
};

use crate::Image;

pub fn list_reassignments(
    image: &Image,
    request: &ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    let wanted: Option<BTreeSet<_>> = request.topics.as_ref().map(|topics| {
        let known = topics.iter().filter_map(|it| Some((image.topic_named(&it.name)?, it)));
        let ids = known.flat_map(|(topic, it)| {
            let indexes = it.partition_indexes.iter().filter(|it| topic.partition(**it).is_some());
            indexes.map(|&index| PartitionId { topic: topic.id, index })
        });
        ids.collect()
    });
    let mut by_topic = BTreeMap::<_, Vec<_>>::new();
    for (id, partition) in image.moving() {
        if let Some(topic) = image.topic(id.topic)
            && wanted.as_ref().is_none_or(|wanted| wanted.contains(&id))
        {
            by_topic.entry(&topic.name).or_default().push(OngoingPartitionReassignment {
                partition_index: id.index,
                replicas: partition.replicas.clone(),
                adding_replicas: partition.adding().collect(),
                removing_replicas: partition.removing().collect(),
            });
        }
    }
    let topics = (by_topic.into_iter())
        .map(|(name, partitions)| OngoingTopicReassignment { name: name.clone(), partitions });
    ListPartitionReassignmentsResponse {
        error_message: None,
        topics: topics.collect(),
        ..Default::default()
    }
}
