//! A shard's durable state: the last record of each key.

use std::collections::BTreeMap;

use crate::GroupId;
use crate::record::{GroupMetadataValue, OffsetCommitValue, Record};

/// By topic name, then by partition.
pub(crate) type GroupOffsets = BTreeMap<String, BTreeMap<i32, OffsetCommitValue>>;

/// [`Stored::replay`] alone changes it, whether the shard is loading or live.
#[derive(Debug, Default, PartialEq)]
pub struct Stored {
    groups: BTreeMap<GroupId, GroupMetadataValue>,
    offsets: BTreeMap<GroupId, GroupOffsets>,
    offset_count: usize,
}

impl Stored {
    pub fn replay(&mut self, record: Record) {
        match record {
            Record::Group { group, value: Some(value) } => {
                self.groups.insert(group, value);
            }
            Record::Group { group, value: None } => {
                self.groups.remove(&group);
            }
            Record::Offset { group, topic, partition, value: Some(value) } => {
                let partitions = self.offsets.entry(group).or_default().entry(topic).or_default();
                if partitions.insert(partition, value).is_none() {
                    self.offset_count += 1;
                }
            }
            Record::Offset { group, topic, partition, value: None } => {
                self.remove_offset(&group, &topic, partition);
            }
        }
    }

    fn remove_offset(&mut self, group: &str, topic: &str, partition: i32) {
        let Some(topics) = self.offsets.get_mut(group) else { return };
        let Some(partitions) = topics.get_mut(topic) else { return };
        if partitions.remove(&partition).is_some() {
            self.offset_count -= 1;
        }
        if partitions.is_empty() {
            topics.remove(topic);
        }
        if topics.is_empty() {
            self.offsets.remove(group);
        }
    }

    pub(crate) fn groups(&self) -> &BTreeMap<GroupId, GroupMetadataValue> {
        &self.groups
    }

    pub(crate) fn offsets(&self) -> &BTreeMap<GroupId, GroupOffsets> {
        &self.offsets
    }

    pub(crate) fn offset(
        &self,
        group: &str,
        topic: &str,
        partition: i32,
    ) -> Option<&OffsetCommitValue> {
        self.offsets.get(group)?.get(topic)?.get(&partition)
    }

    pub(crate) fn offset_count(&self) -> usize {
        self.offset_count
    }
}
