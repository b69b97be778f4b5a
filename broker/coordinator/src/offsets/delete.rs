//! `OffsetDelete` (KIP-496).

use klamm_wire::ErrorCode;
use klamm_wire::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteResponse, OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
};

use crate::record::Record;
use crate::{Context, GroupRequest, Operation, Shard};

impl GroupRequest for OffsetDeleteRequest {
    type Reply = OffsetDeleteResponse;

    fn group_id(&self) -> &str {
        &self.group_id
    }

    fn refusal(&self, error_code: ErrorCode, _version: i16) -> OffsetDeleteResponse {
        OffsetDeleteResponse { error_code, ..Default::default() }
    }
}

impl Operation for OffsetDeleteRequest {
    fn apply(
        &self,
        shard: &mut Shard,
        context: &Context,
        _version: i16,
    ) -> Result<OffsetDeleteResponse, ErrorCode> {
        if self.group_id.is_empty() {
            return Err(ErrorCode::INVALID_GROUP_ID);
        }
        let (id, group) =
            shard.groups.get_key_value(self.group_id()).ok_or(ErrorCode::GROUP_ID_NOT_FOUND)?;
        let in_use = group.topics_in_use().ok_or(ErrorCode::NON_EMPTY_GROUP)?;
        let mut delete = |topic: &str, partition| {
            if !context.topics.by_name(topic).is_some_and(|topic| topic.has_partition(partition)) {
                return ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
            }
            if in_use.may_include(topic) {
                return ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC;
            }
            let stored = shard.shared.stored();
            if stored.offset(id, topic, partition).is_some()
                || stored.staged().has(id, topic, partition)
            {
                let (group, topic) = (id.clone(), topic.to_owned());
                shard.shared.write(Record::Offset { group, topic, partition, value: None });
            }
            ErrorCode::NONE
        };
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|p| OffsetDeleteResponsePartition {
                partition_index: p.partition_index,
                error_code: delete(&topic.name, p.partition_index),
            });
            OffsetDeleteResponseTopic { name: topic.name.clone(), partitions: partitions.collect() }
        });
        Ok(OffsetDeleteResponse { topics: topics.collect(), ..Default::default() })
    }
}
