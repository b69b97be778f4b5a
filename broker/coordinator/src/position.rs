//! Where each group stands in its partitions: what lag is measured from.

use std::collections::BTreeMap;

use klamm_wire::PartitionId;

use crate::group::Group;
use crate::offsets::{TopicsInUse, belongs_to};
use crate::{GroupId, MemberId, Shard, Topics};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupPosition {
    pub group: GroupId,
    pub group_type: &'static str,
    pub state: &'static str,
    pub members: usize,
    /// Those that have a commit or an owner, or belong to a subscribed topic, in order.
    pub partitions: Vec<PartitionPosition>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PartitionPosition {
    pub partition: PartitionId,
    pub commit: Option<Commit>,
    pub owner: Option<MemberId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Commit {
    pub offset: i64,
    pub unix_ms: i64,
}

impl Shard {
    /// Of every group, or `only` of one.
    pub fn positions(&self, only: Option<&str>, topics: &dyn Topics) -> Vec<GroupPosition> {
        let position = |(id, group)| self.position(id, group, topics);
        match only {
            Some(id) => self.groups.get_key_value(id).map(position).into_iter().collect(),
            None => self.groups.iter().map(position).collect(),
        }
    }

    fn position(&self, id: &GroupId, group: &Group, topics: &dyn Topics) -> GroupPosition {
        let mut found: BTreeMap<PartitionId, (Option<Commit>, Option<MemberId>)> = BTreeMap::new();
        if let Some(TopicsInUse::Only(names)) = group.topics_in_use() {
            let subscribed = names.iter().filter_map(|name| topics.by_name(name));
            found.extend(subscribed.flat_map(|it| it.partition_ids()).map(|it| (it, (None, None))));
        }
        for (name, offsets) in self.shared.stored().offsets().get(id).into_iter().flatten() {
            let Some(topic) = topics.by_name(name) else { continue };
            for (&index, offset) in offsets.iter().filter(|(_, it)| belongs_to(it, &topic)) {
                let commit = Commit { offset: offset.offset, unix_ms: offset.commit_timestamp };
                found.entry(PartitionId { topic: topic.id, index }).or_default().0 = Some(commit);
            }
        }
        for (partition, owner) in group.owners(topics) {
            if topics.by_id(partition.topic).is_some() {
                found.entry(partition).or_default().1 = Some(owner);
            }
        }
        let partitions = found.into_iter().map(|(partition, (commit, owner))| PartitionPosition {
            partition,
            commit,
            owner,
        });
        GroupPosition {
            group: id.clone(),
            group_type: group.type_name(),
            state: group.state_name(),
            members: group.member_count(),
            partitions: partitions.collect(),
        }
    }
}
