//! `OffsetCommit`.

use klamm_wire::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
    OffsetCommitResponse, OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use klamm_wire::{ErrorCode, PartitionId, ProducerId};

use super::resolve;
use crate::group::Group;
use crate::record::{BATCH_OVERHEAD, OffsetCommitValue, RECORD_OVERHEAD, Record};
use crate::{Context, GroupRequest, Operation, Shard, TopicInfo};

const GROUP_NOT_FOUND_VERSION: i16 = 9;

/// The value of `retention_time_ms` that leaves retention to the broker.
const BROKER_RETENTION: i64 = -1;

/// The versions, lengths, numbers and tagged fields in an offset's key and value.
const OFFSET_FIXED_BYTES: usize = 66;

/// A partition whose offset is to be stored.
type Accepted<'a> = (TopicInfo<'a>, &'a OffsetCommitRequestPartition);

impl GroupRequest for OffsetCommitRequest {
    type Reply = OffsetCommitResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error: ErrorCode, _version: i16) -> OffsetCommitResponse {
        respond(self, |_, _| error)
    }
}

impl Operation for OffsetCommitRequest {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        version: i16,
    ) -> Result<OffsetCommitResponse, ErrorCode> {
        let admission = admit(self, shard, context, version);
        commit(self, admission, None, shard, context, version)
    }
}

/// With a `producer`, the offsets wait for the end of its transaction.
pub(super) fn commit(
    request: &OffsetCommitRequest,
    admission: Result<(), ErrorCode>,
    producer: Option<ProducerId>,
    shard: &mut Shard,
    context: &Context,
    version: i16,
) -> Result<OffsetCommitResponse, ErrorCode> {
    let max_metadata = shard.shared.settings.max_offset_metadata;
    let mut accepted = Vec::new();
    let response = respond(request, |topic, partition| {
        let checked = resolve(context.topics, &topic.name, topic.topic_id, version)
            .and_then(|topic| check(topic, partition, admission, max_metadata));
        checked.map(|entry| accepted.push(entry)).err().unwrap_or(ErrorCode::NONE)
    });
    if !accepted.is_empty() {
        store(request, &accepted, producer, shard, context)?;
    }
    Ok(response)
}

pub(super) fn admit(
    request: &OffsetCommitRequest,
    shard: &mut Shard,
    context: &Context,
    version: i16,
) -> Result<(), ErrorCode> {
    let generation = request.generation_id_or_member_epoch;
    match shard.groups.get(request.group_id()) {
        Some(Group::Consumer(group)) => {
            let partitions = request.topics.iter().flat_map(|wanted| {
                let topic = resolve(context.topics, &wanted.name, wanted.topic_id, version).ok();
                wanted.partitions.iter().map(|it| it.partition_index).filter_map(move |index| {
                    let topic = topic.filter(|topic| topic.has_partition(index))?;
                    Some(PartitionId { topic: topic.id, index })
                })
            });
            group.admit_commit(&request.member_id, generation, partitions, version)
        }
        Some(Group::Classic(group)) => {
            let instance = request.group_instance_id.as_deref();
            group.admit_commit(&request.member_id, instance, generation, &mut shard.shared, context)
        }
        None if generation < 0 => Ok(()),
        None if version >= GROUP_NOT_FOUND_VERSION => Err(ErrorCode::GROUP_ID_NOT_FOUND),
        None => Err(ErrorCode::ILLEGAL_GENERATION),
    }
}

fn check<'a>(
    topic: TopicInfo<'a>,
    partition: &'a OffsetCommitRequestPartition,
    admission: Result<(), ErrorCode>,
    max_metadata: usize,
) -> Result<Accepted<'a>, ErrorCode> {
    if !topic.has_partition(partition.partition_index) {
        return Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    }
    admission?;
    // Kafka counts UTF-16 units, whatever the setting's name says.
    if metadata(partition).encode_utf16().count() > max_metadata {
        return Err(ErrorCode::OFFSET_METADATA_TOO_LARGE);
    }
    Ok((topic, partition))
}

/// Stores all of `accepted`, in one batch, or none.
fn store(
    request: &OffsetCommitRequest,
    accepted: &[Accepted],
    producer: Option<ProducerId>,
    shard: &mut Shard,
    context: &Context,
) -> Result<(), ErrorCode> {
    let per_record = RECORD_OVERHEAD + OFFSET_FIXED_BYTES + request.group_id.len();
    let bytes = accepted.iter().map(|(topic, p)| per_record + topic.name.len() + metadata(p).len());
    if BATCH_OVERHEAD + bytes.sum::<usize>() > context.max_batch_bytes {
        shard.shared.report_limit(&request.group_id, "max.message.bytes of the offsets topic");
        return Err(ErrorCode::INVALID_COMMIT_OFFSET_SIZE);
    }
    let stored = shard.shared.stored();
    let added = accepted
        .iter()
        .filter(|(topic, p)| {
            stored.offset(&request.group_id, topic.name, p.partition_index).is_none()
        })
        .count();
    if added > 0 && stored.offset_count() + added > shard.shared.settings.limits.offsets {
        shard.shared.report_limit(&request.group_id, "offsets per coordinator partition");
        return Err(ErrorCode::POLICY_VIOLATION);
    }

    let group = shard.ensure_group(&request.group_id, context)?;
    let expiry = (request.retention_time_ms != BROKER_RETENTION)
        .then(|| context.unix_ms.saturating_add(request.retention_time_ms).max(0));
    for (topic, partition) in accepted {
        let value = OffsetCommitValue {
            offset: partition.committed_offset,
            leader_epoch: partition.committed_leader_epoch,
            metadata: metadata(partition).to_owned(),
            commit_timestamp: context.unix_ms,
            topic_id: topic.id,
            tagged_expire_timestamp: expiry.unwrap_or(-1),
            ..Default::default()
        };
        let record = Record::Offset {
            group: group.clone(),
            topic: topic.name.to_owned(),
            partition: partition.partition_index,
            value: Some(value),
        };
        match producer {
            Some(producer) => shard.shared.stage(producer, record),
            None => shard.shared.write(record),
        }
    }
    Ok(())
}

fn metadata(partition: &OffsetCommitRequestPartition) -> &str {
    partition.committed_metadata.as_deref().unwrap_or_default()
}

fn respond<'a>(
    request: &'a OffsetCommitRequest,
    mut decide: impl FnMut(&'a OffsetCommitRequestTopic, &'a OffsetCommitRequestPartition) -> ErrorCode,
) -> OffsetCommitResponse {
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|partition| OffsetCommitResponsePartition {
            partition_index: partition.partition_index,
            error_code: decide(topic, partition),
        });
        OffsetCommitResponseTopic {
            name: topic.name.clone(),
            topic_id: topic.topic_id,
            partitions: partitions.collect(),
        }
    });
    OffsetCommitResponse { topics: topics.collect(), ..Default::default() }
}
