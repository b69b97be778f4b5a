//! Where each group stands in its partitions: what lag is measured from.

use std::collections::{BTreeMap, BTreeSet};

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
    /// How many more there are.
    pub left_out: usize,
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
    /// Of every group, or `only` of one, with at most `limit` partitions each. A few bytes of
    /// subscription can stand for any number of them.
    pub fn positions(
        &self,
        only: Option<&str>,
        limit: usize,
        topics: &dyn Topics,
    ) -> Vec<GroupPosition> {
        let position = |(id, group)| self.position(id, group, limit, topics);
        match only {
            Some(id) => self.groups.get_key_value(id).map(position).into_iter().collect(),
            None => self.groups.iter().map(position).collect(),
        }
    }

    fn position(
        &self,
        id: &GroupId,
        group: &Group,
        limit: usize,
        topics: &dyn Topics,
    ) -> GroupPosition {
        let names = match group.topics_in_use() {
            Some(TopicsInUse::Only(names)) => names,
            _ => BTreeSet::new(),
        };
        let subscribed = names.iter().filter_map(|name| topics.by_name(name));
        let subscribed: BTreeMap<_, _> = subscribed.map(|topic| (topic.id, topic)).collect();
        let mut known: BTreeMap<PartitionId, (Option<Commit>, Option<MemberId>)> = BTreeMap::new();
        for (name, offsets) in self.shared.stored().offsets().get(id).into_iter().flatten() {
            let Some(topic) = topics.by_name(name) else { continue };
            for (&index, offset) in offsets.iter().filter(|(_, it)| belongs_to(it, &topic)) {
                let commit = Commit { offset: offset.offset, unix_ms: offset.commit_timestamp };
                known.entry(PartitionId { topic: topic.id, index }).or_default().0 = Some(commit);
            }
        }
        for (partition, owner) in group.owners(topics) {
            if topics.by_id(partition.topic).is_some() {
                known.entry(partition).or_default().1 = Some(owner);
            }
        }
        let others: Vec<_> =
            known.keys().copied().filter(|it| !subscribed.contains_key(&it.topic)).collect();
        let count = others.len() + subscribed.values().map(|it| it.partitions).sum::<usize>();
        let all = subscribed.values().flat_map(|topic| topic.partition_ids()).chain(others);
        let found: BTreeMap<_, _> =
            all.take(limit).map(|it| (it, known.remove(&it).unwrap_or_default())).collect();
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
            left_out: count.saturating_sub(limit),
        }
    }
}

/// The highest limit for each group that keeps groups of these sizes within `room` together.
pub fn fair_limit(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (served, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - served);
        if *size > share {
            return share;
        }
        room -= size;
    }
    // Even if they have grown since they were counted.
    sizes.last().copied().unwrap_or(0) + room / sizes.len().max(1)
}
