//! `OffsetFetch`. Every version is served in the batched form of version 8, one group at a time.

use std::collections::BTreeSet;

use klamm_wire::messages::offset_fetch::{
    OffsetFetchRequest, OffsetFetchRequestGroup, OffsetFetchRequestTopics, OffsetFetchResponse,
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use klamm_wire::{ErrorCode, LeaderEpoch};

use super::{belongs_to, resolve};
use crate::group::Group;
use crate::record::OffsetCommitValue;
use crate::{Context, GroupRequest, Operation, Shard, Stored, Topics};

const GROUP_ERROR_VERSION: i16 = 2;
const BATCHED_VERSION: i16 = 8;

/// One group of a request.
#[derive(Clone, Debug)]
pub struct FetchOffsets {
    pub group: OffsetFetchRequestGroup,
    /// Refuse a partition whose offset an open transaction may yet change (KIP-447).
    pub require_stable: bool,
}

/// The groups that a request of any version asks about.
pub fn split_offset_fetch(request: OffsetFetchRequest, version: i16) -> Vec<FetchOffsets> {
    let require_stable = request.require_stable;
    let groups = groups_of(request, version).into_iter();
    groups.map(|group| FetchOffsets { group, require_stable }).collect()
}

fn groups_of(request: OffsetFetchRequest, version: i16) -> Vec<OffsetFetchRequestGroup> {
    if version >= BATCHED_VERSION {
        return request.groups;
    }
    let topics = request.topics.map(|topics| {
        let topics = topics.into_iter().map(|topic| OffsetFetchRequestTopics {
            name: topic.name,
            partition_indexes: topic.partition_indexes,
            ..Default::default()
        });
        topics.collect()
    });
    vec![OffsetFetchRequestGroup { group_id: request.group_id, topics, ..Default::default() }]
}

/// The response to a request that [`split_offset_fetch`] took apart.
pub fn join_offset_fetch(
    mut groups: Vec<OffsetFetchResponseGroup>,
    version: i16,
) -> OffsetFetchResponse {
    if version >= BATCHED_VERSION {
        return OffsetFetchResponse { groups, ..Default::default() };
    }
    let group = groups.pop().unwrap_or_default();
    let topics = group.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|p| OffsetFetchResponsePartition {
            partition_index: p.partition_index,
            committed_offset: p.committed_offset,
            committed_leader_epoch: p.committed_leader_epoch,
            metadata: p.metadata,
            error_code: p.error_code,
        });
        OffsetFetchResponseTopic { name: topic.name, partitions: partitions.collect() }
    });
    OffsetFetchResponse {
        topics: topics.collect(),
        error_code: group.error_code,
        ..Default::default()
    }
}

impl GroupRequest for FetchOffsets {
    type Reply = OffsetFetchResponseGroup;

    fn group_id(&self) -> &str {
        &self.group.group_id
    }

    fn refusal(&self, error: ErrorCode, version: i16) -> OffsetFetchResponseGroup {
        // Older Java consumers fail on COORDINATOR_NOT_AVAILABLE here.
        let is_unavailable = error == ErrorCode::COORDINATOR_NOT_AVAILABLE;
        let error_code = if is_unavailable { ErrorCode::NOT_COORDINATOR } else { error };
        let mut topics = Vec::new();
        if version < GROUP_ERROR_VERSION {
            topics
                .extend(self.group.topics.iter().flatten().map(|topic| refused(topic, error_code)));
        }
        OffsetFetchResponseGroup { group_id: self.group_id().to_owned(), topics, error_code }
    }
}

impl Operation for FetchOffsets {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        version: i16,
    ) -> Result<OffsetFetchResponseGroup, ErrorCode> {
        if let Some(Group::Consumer(group)) = shard.groups.get(self.group_id()) {
            group.admit_fetch(self.group.member_id.as_deref(), self.group.member_epoch)?;
        }
        let (stored, group) = (shard.shared.stored(), self.group_id());
        let mut topics = match &self.group.topics {
            Some(wanted) => fetch_some(stored, group, wanted, context.topics, version),
            None => fetch_all(stored, group, context.topics),
        };
        for topic in topics.iter_mut().filter(|_| self.require_stable) {
            for partition in &mut topic.partitions {
                if stored.staged().has(group, &topic.name, partition.partition_index) {
                    *partition =
                        missing(partition.partition_index, ErrorCode::UNSTABLE_OFFSET_COMMIT);
                }
            }
        }
        Ok(OffsetFetchResponseGroup {
            group_id: group.to_owned(),
            topics,
            error_code: ErrorCode::NONE,
        })
    }
}

fn fetch_some(
    stored: &Stored,
    group: &str,
    wanted: &[OffsetFetchRequestTopics],
    topics: &dyn Topics,
    version: i16,
) -> Vec<OffsetFetchResponseTopics> {
    // A partition is answered once: four repeated bytes must not each cost a copy of its metadata.
    let mut answered = BTreeSet::new();
    let answer = |wanted: &OffsetFetchRequestTopics| {
        let topic = match resolve(topics, &wanted.name, wanted.topic_id, version) {
            Ok(topic) => topic,
            // A name that is unknown just has no offsets.
            Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => return refused(wanted, ErrorCode::NONE),
            Err(error) => return refused(wanted, error),
        };
        let partitions = wanted.partition_indexes.iter().filter_map(|&index| {
            match stored.offset(group, topic.name, index).filter(|o| belongs_to(o, &topic)) {
                Some(offset) => answered.insert((topic.id, index)).then(|| found(index, offset)),
                None => Some(missing(index, ErrorCode::NONE)),
            }
        });
        let partitions = partitions.collect();
        OffsetFetchResponseTopics { name: topic.name.to_owned(), topic_id: topic.id, partitions }
    };
    wanted.iter().map(answer).collect()
}

fn fetch_all(stored: &Stored, group: &str, topics: &dyn Topics) -> Vec<OffsetFetchResponseTopics> {
    let offsets = stored.offsets().get(group).into_iter().flatten();
    let answers = offsets.filter_map(|(name, partitions)| {
        let topic = topics.by_name(name)?;
        let current = partitions.iter().filter(|(_, offset)| belongs_to(offset, &topic));
        let partitions = current.map(|(&index, offset)| found(index, offset)).collect();
        Some(OffsetFetchResponseTopics { name: name.clone(), topic_id: topic.id, partitions })
    });
    answers.filter(|topic| !topic.partitions.is_empty()).collect()
}

fn refused(wanted: &OffsetFetchRequestTopics, error: ErrorCode) -> OffsetFetchResponseTopics {
    OffsetFetchResponseTopics {
        name: wanted.name.clone(),
        topic_id: wanted.topic_id,
        partitions: wanted.partition_indexes.iter().map(|&index| missing(index, error)).collect(),
    }
}

fn found(partition_index: i32, offset: &OffsetCommitValue) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions {
        partition_index,
        committed_offset: offset.offset,
        committed_leader_epoch: offset.leader_epoch,
        metadata: Some(offset.metadata.clone()),
        error_code: ErrorCode::NONE,
    }
}

fn missing(partition_index: i32, error_code: ErrorCode) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions {
        partition_index,
        committed_offset: -1,
        committed_leader_epoch: LeaderEpoch::NONE,
        metadata: Some(String::new()),
        error_code,
    }
}
