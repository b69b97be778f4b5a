//! A shard's durable state: the last record of each key.

use std::collections::BTreeMap;

use klamm_wire::ProducerId;

use crate::record::{
    ConsumerGroupValue, CurrentAssignmentValue, GroupMetadataValue, MemberProfile,
    OffsetCommitValue, Record, ResetValue, TargetAssignmentValue, TargetEpochValue,
};
use crate::staged::Staged;
use crate::{GroupId, MemberId};

/// By topic name, then by partition.
pub(crate) type GroupOffsets = BTreeMap<String, BTreeMap<i32, OffsetCommitValue>>;

/// Only the log's records and markers change it, whether the shard is loading or live.
#[derive(Debug, Default, PartialEq)]
pub struct Stored {
    groups: BTreeMap<GroupId, GroupMetadataValue>,
    consumer_groups: BTreeMap<GroupId, StoredGroup>,
    offsets: BTreeMap<GroupId, GroupOffsets>,
    offset_count: usize,
    staged: Staged,
    /// By group and id. They are no part of a group, and stay when it goes.
    resets: BTreeMap<GroupId, BTreeMap<String, ResetValue>>,
    reset_count: usize,
    reset_offset_count: usize,
}

/// The records of one consumer group. Any may be missing, since a write can be cut short.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct StoredGroup {
    pub header: Option<ConsumerGroupValue>,
    pub target_epoch: Option<TargetEpochValue>,
    pub members: BTreeMap<MemberId, StoredMember>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct StoredMember {
    pub profile: Option<MemberProfile>,
    pub target: Option<TargetAssignmentValue>,
    pub assignment: Option<CurrentAssignmentValue>,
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
            Record::Offset { group, topic, partition, value } => {
                self.staged.supersede(&group, &topic, partition);
                match value {
                    Some(value) => self.set_offset(group, topic, partition, value),
                    None => self.remove_offset(&group, &topic, partition),
                }
            }
            Record::ConsumerGroup { group, value } => {
                self.edit_group(group, |it| it.header = value)
            }
            Record::TargetEpoch { group, value } => {
                self.edit_group(group, |it| it.target_epoch = value);
            }
            Record::Profile { group, member, value } => {
                self.edit_member(group, member, |it| it.profile = value);
            }
            Record::Target { group, member, value } => {
                self.edit_member(group, member, |it| it.target = value);
            }
            Record::Assignment { group, member, value } => {
                self.edit_member(group, member, |it| it.assignment = value);
            }
            Record::Reset { group, id, value } => self.set_reset(group, id, value),
        }
    }

    /// Only offsets are ever written in a transaction.
    pub(crate) fn stage(&mut self, producer: ProducerId, record: Record) {
        if let Record::Offset { group, topic, partition, value: Some(value) } = record {
            self.staged.add(producer, group, (topic, partition), value);
        }
    }

    pub(crate) fn end_transaction(&mut self, producer: ProducerId, is_commit: bool) {
        for (group, (topic, partition), value) in self.staged.end(producer, is_commit) {
            self.set_offset(group, topic, partition, value);
        }
    }

    fn set_offset(&mut self, group: GroupId, topic: String, index: i32, value: OffsetCommitValue) {
        let partitions = self.offsets.entry(group).or_default().entry(topic).or_default();
        if partitions.insert(index, value).is_none() {
            self.offset_count += 1;
        }
    }

    fn set_reset(&mut self, group: GroupId, id: String, value: Option<ResetValue>) {
        edit_or_drop(&mut self.resets, group, |resets| {
            if let Some(old) = resets.remove(&id) {
                self.reset_count -= 1;
                self.reset_offset_count -= old.offset_count();
            }
            if let Some(new) = value {
                self.reset_count += 1;
                self.reset_offset_count += new.offset_count();
                resets.insert(id, new);
            }
        });
    }

    fn edit_group(&mut self, group: GroupId, edit: impl FnOnce(&mut StoredGroup)) {
        edit_or_drop(&mut self.consumer_groups, group, edit);
    }

    fn edit_member(
        &mut self,
        group: GroupId,
        member: MemberId,
        edit: impl FnOnce(&mut StoredMember),
    ) {
        self.edit_group(group, |group| edit_or_drop(&mut group.members, member, edit));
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

    pub(crate) fn consumer_groups(&self) -> &BTreeMap<GroupId, StoredGroup> {
        &self.consumer_groups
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

    pub(crate) fn staged(&self) -> &Staged {
        &self.staged
    }

    /// With those that are staged.
    pub(crate) fn offset_count(&self) -> usize {
        self.offset_count + self.staged.len()
    }

    pub(crate) fn reset(&self, group: &str, id: &str) -> Option<&ResetValue> {
        self.resets.get(group)?.get(id)
    }

    pub(crate) fn resets_of(&self, group: &str) -> impl Iterator<Item = (&String, &ResetValue)> {
        self.resets.get(group).into_iter().flatten()
    }

    pub(crate) fn reset_count(&self) -> usize {
        self.reset_count
    }

    pub(crate) fn reset_offset_count(&self) -> usize {
        self.reset_offset_count
    }
}

/// Edits an entry that starts as the default, and keeps none that ends as the default.
fn edit_or_drop<K: Clone + Ord, V: Default + PartialEq>(
    map: &mut BTreeMap<K, V>,
    key: K,
    edit: impl FnOnce(&mut V),
) {
    let value = map.entry(key.clone()).or_default();
    edit(value);
    if *value == V::default() {
        map.remove(&key);
    }
}
