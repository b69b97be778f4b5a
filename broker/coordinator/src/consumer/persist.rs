//! A consumer group as records, and back.
//!
//! A change may take several batches, and a failover may keep only the first few. So a group
//! counts only while it has its header, and a member only while it has its profile and its
//! assignment. Loading clears away the rest, and starts a new epoch if a partition is left over.

use klamm_wire::PartitionId;

use super::ConsumerGroup;
use super::member::{Grants, Member, by_topic, in_topic};
use crate::classic::MAX_MEMBER_ID_BYTES;
use crate::record::{
    BATCH_OVERHEAD, ConsumerGroupValue, CurrentAssignmentValue, MemberProfile, RECORD_OVERHEAD,
    Record, StoredPartitions, TargetAssignmentValue, TargetEpochValue, member_state,
};
use crate::shard::Shared;
use crate::stored::{StoredGroup, StoredMember};
use crate::{Cause, Context, GroupId, MemberId, Partitions};

/// Upper bounds on the parts of an assignment's record. A topic can be in both of its lists.
const ASSIGNMENT_FIXED_BYTES: usize = 32;
const TOPIC_BYTES: usize = 2 * 33;
const PARTITION_BYTES: usize = 8;

impl ConsumerGroup {
    /// Writes what differs from the log.
    pub(super) fn save_header(&self, shared: &mut Shared) {
        let header = Some(ConsumerGroupValue {
            epoch: self.epoch,
            metadata_hash: self.topics_hash,
            empty_since: self.empty_since,
        });
        let target_epoch = Some(TargetEpochValue {
            assignment_epoch: self.target_epoch,
            assignment_timestamp: self.target_made_at,
        });
        let stored = shared.stored().consumer_groups().get(&self.id);
        let is_new_header = stored.is_none_or(|it| it.header != header);
        if stored.is_none_or(|it| it.target_epoch != target_epoch) {
            shared.write(Record::TargetEpoch { group: self.id.clone(), value: target_epoch });
        }
        if is_new_header {
            shared.write(Record::ConsumerGroup { group: self.id.clone(), value: header });
        }
    }

    /// Writes what differs from the log, which is tombstones if there is no such member.
    pub(super) fn save_member(&self, id: &MemberId, shared: &mut Shared) {
        let wanted = self.members.get(id).map(Member::stored).unwrap_or_default();
        write_member(&self.id, id, wanted, shared);
    }

    pub fn from_records(id: GroupId, stored: &StoredGroup) -> Option<Self> {
        let (header, target) = (stored.header.as_ref()?, stored.target_epoch.as_ref()?);
        let mut group = Self {
            epoch: header.epoch,
            target_epoch: target.assignment_epoch,
            target_made_at: target.assignment_timestamp,
            topics_hash: header.metadata_hash,
            empty_since: header.empty_since,
            ..Self::new(id, 0)
        };
        for (id, member) in &stored.members {
            if let Some(member) = Member::from_stored(member) {
                group.insert_member(id.clone(), member);
            }
        }
        Some(group)
    }

    /// Starts the timers of a group that was just loaded, and mends what was cut short.
    pub fn resume(&mut self, shared: &mut Shared, context: &Context) {
        let stored = stored_members(&self.id, shared);
        let remnants: Vec<_> = stored.iter().filter(|id| !self.members.contains_key(*id)).collect();
        self.topics_changed(&[], shared, context);
        let lacks_a_member = self.is_empty() && self.empty_since < 0;
        let has_a_gap = self.target_epoch == self.epoch && !self.targets_cover_the_topics(context);
        if lacks_a_member || has_a_gap {
            self.advance(Cause::CoordinatorMoved, shared, context);
        }
        for id in remnants {
            self.save_member(id, shared);
        }
        for (id, member) in &self.members {
            self.start_session(id, shared, context);
            if !member.revoking.is_empty() {
                shared.timers.set(self.overdue_timer(id), context.now + member.rebalance_timeout());
            }
        }
    }
}

/// Deletes every record that a consumer group of this id has, its header first.
pub(crate) fn erase(group: &GroupId, shared: &mut Shared) {
    let Some(stored) = shared.stored().consumer_groups().get(group) else { return };
    let has_target_epoch = stored.target_epoch.is_some();
    if stored.header.is_some() {
        shared.write(Record::ConsumerGroup { group: group.clone(), value: None });
    }
    if has_target_epoch {
        shared.write(Record::TargetEpoch { group: group.clone(), value: None });
    }
    for member in stored_members(group, shared) {
        write_member(group, &member, StoredMember::default(), shared);
    }
}

pub(super) fn can_store(
    group: &GroupId,
    member: &MemberId,
    profile: &MemberProfile,
    context: &Context,
) -> bool {
    let (group, member, value) = (group.clone(), member.clone(), Some(profile.clone()));
    Record::Profile { group, member, value }.fits(context.max_batch_bytes)
}

/// The partition from which on one member's record would be too large, if there is one.
pub(super) fn first_unstorable(
    group: &str,
    partitions: &Partitions,
    context: &Context,
) -> Option<PartitionId> {
    let key_bytes = group.len() + MAX_MEMBER_ID_BYTES;
    let mut bytes = BATCH_OVERHEAD + RECORD_OVERHEAD + ASSIGNMENT_FIXED_BYTES + key_bytes;
    let mut last_topic = None;
    partitions.iter().copied().find(|partition| {
        let is_new_topic = last_topic.replace(partition.topic) != Some(partition.topic);
        bytes += PARTITION_BYTES + if is_new_topic { TOPIC_BYTES } else { 0 };
        bytes > context.max_batch_bytes
    })
}

fn stored_members(group: &GroupId, shared: &Shared) -> Vec<MemberId> {
    let stored = shared.stored().consumer_groups().get(group);
    stored.into_iter().flat_map(|it| it.members.keys()).cloned().collect()
}

fn write_member(group: &GroupId, member: &MemberId, wanted: StoredMember, shared: &mut Shared) {
    let absent = StoredMember::default();
    let stored = shared.stored().consumer_groups().get(group);
    let stored = stored.and_then(|it| it.members.get(member)).unwrap_or(&absent);
    let key = || (group.clone(), member.clone());
    let mut records = Vec::new();
    if wanted.profile != stored.profile {
        let (group, member) = key();
        records.push(Record::Profile { group, member, value: wanted.profile });
    }
    if wanted.target != stored.target {
        let (group, member) = key();
        records.push(Record::Target { group, member, value: wanted.target });
    }
    if wanted.assignment != stored.assignment {
        let (group, member) = key();
        records.push(Record::Assignment { group, member, value: wanted.assignment });
    }
    records.into_iter().for_each(|record| shared.write(record));
}

impl Member {
    fn stored(&self) -> StoredMember {
        let target = by_topic(&self.target).into_iter().map(|(topic_id, partitions)| {
            StoredPartitions { topic_id, partitions, assignment_epochs: None }
        });
        let assignment = CurrentAssignmentValue {
            member_epoch: self.epoch,
            previous_member_epoch: self.previous_epoch,
            state: match (self.revoking.is_empty(), self.awaits_release) {
                (false, _) => member_state::UNREVOKED_PARTITIONS,
                (true, true) => member_state::UNRELEASED_PARTITIONS,
                (true, false) => member_state::STABLE,
            },
            assigned_partitions: store_grants(&self.assigned),
            partitions_pending_revocation: store_grants(&self.revoking),
        };
        StoredMember {
            profile: Some(self.profile.clone()),
            target: Some(TargetAssignmentValue { topic_partitions: target.collect() }),
            assignment: Some(assignment),
        }
    }

    fn from_stored(stored: &StoredMember) -> Option<Self> {
        let (profile, assignment) = (stored.profile.clone()?, stored.assignment.as_ref()?);
        let target = stored.target.iter().flat_map(|it| &it.topic_partitions);
        Some(Self {
            profile,
            epoch: assignment.member_epoch,
            previous_epoch: assignment.previous_member_epoch,
            target: target.flat_map(|it| in_topic(it.topic_id, &it.partitions)).collect(),
            assigned: load_grants(&assignment.assigned_partitions),
            revoking: load_grants(&assignment.partitions_pending_revocation),
            awaits_release: assignment.state == member_state::UNRELEASED_PARTITIONS,
            has_confirmed: false,
        })
    }
}

fn store_grants(grants: &Grants) -> Vec<StoredPartitions> {
    let mut epochs = grants.values().copied();
    let topics = by_topic(grants.keys()).into_iter().map(|(topic_id, partitions)| {
        let assignment_epochs = Some(epochs.by_ref().take(partitions.len()).collect());
        StoredPartitions { topic_id, partitions, assignment_epochs }
    });
    topics.collect()
}

fn load_grants(stored: &[StoredPartitions]) -> Grants {
    let grants = stored.iter().flat_map(|topic| {
        let epochs = topic.assignment_epochs.iter().flatten().copied().chain(std::iter::repeat(0));
        in_topic(topic.topic_id, &topic.partitions).zip(epochs)
    });
    grants.collect()
}
