//! `DescribeLogDirs`, of the one directory that a broker has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use klamm_metadata::Image;
use klamm_wire::PartitionId;
use klamm_wire::messages::describe_log_dirs::{
    DescribableLogDirTopic, DescribeLogDirsPartition, DescribeLogDirsRequest,
    DescribeLogDirsResponse, DescribeLogDirsResult, DescribeLogDirsTopic,
};

use super::RequestContext;
use crate::broker::Broker;

pub(super) async fn describe(
    broker: &Arc<Broker>,
    _: &RequestContext,
    request: DescribeLogDirsRequest,
) -> DescribeLogDirsResponse {
    let image = broker.image();
    let wanted = request.topics.map(|topics| partitions_named(&image, &topics));
    let mut by_topic = BTreeMap::<_, Vec<_>>::new();
    for replica in broker.replicas.all() {
        if wanted.as_ref().is_none_or(|wanted| wanted.contains(&replica.id))
            && let Some(topic) = image.topic(replica.id.topic)
        {
            // The lag is behind the replica's own high watermark, which never passes its end.
            by_topic.entry(&topic.name).or_default().push(DescribeLogDirsPartition {
                partition_index: replica.id.index,
                partition_size: signed(replica.size_bytes()),
                ..Default::default()
            });
        }
    }
    let topics = (by_topic.into_iter())
        .map(|(name, partitions)| DescribeLogDirsTopic { name: name.clone(), partitions });
    let (topics, space) = (topics.collect(), broker.replicas.disk_space().await);
    let dir = &broker.config.data_dir;
    let result = DescribeLogDirsResult {
        log_dir: std::path::absolute(dir).as_ref().unwrap_or(dir).display().to_string(),
        topics,
        total_bytes: space.map_or(-1, |it| signed(it.total_bytes)),
        usable_bytes: space.map_or(-1, |it| signed(it.free_bytes)),
        is_cordoned: image.draining().contains(&broker.config.node_id),
        ..Default::default()
    };
    DescribeLogDirsResponse { results: vec![result], ..Default::default() }
}

fn partitions_named(image: &Image, topics: &[DescribableLogDirTopic]) -> BTreeSet<PartitionId> {
    let known = topics.iter().filter_map(|it| Some((image.topic_named(&it.topic)?.id, it)));
    known
        .flat_map(|(topic, it)| {
            it.partitions.iter().map(move |&index| PartitionId { topic, index })
        })
        .collect()
}

fn signed(bytes: u64) -> i64 {
    bytes.try_into().unwrap_or(i64::MAX)
}
