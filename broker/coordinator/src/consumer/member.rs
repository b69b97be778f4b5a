//! One member of a consumer group.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::messages::consumer_group_heartbeat::member_epoch;
use klamm_wire::{PartitionId, TopicId};

use crate::Partitions;
use crate::classic::millis;
use crate::record::MemberProfile;

/// Partitions, each with the epoch in which the member got it (KIP-1251).
pub(super) type Grants = BTreeMap<PartitionId, i32>;

#[derive(Clone, Debug, Default)]
pub(super) struct Member {
    pub profile: MemberProfile,
    pub epoch: i32,
    /// The epoch that it still names if the reply with `epoch` was lost.
    pub previous_epoch: i32,
    pub target: Partitions,
    pub assigned: Grants,
    /// It has been told to give these up, and has not said that it did.
    pub revoking: Grants,
    /// Others still held a part of its target when it last asked.
    pub awaits_release: bool,
    /// It has told this coordinator that it owns just what it is assigned.
    pub has_confirmed: bool,
}

impl Member {
    pub fn is_classic(&self) -> bool {
        self.profile.classic.is_some()
    }

    /// A static member that has left, and whose partitions wait for its return.
    pub fn is_away(&self) -> bool {
        self.epoch == member_epoch::LEAVE_FOR_NOW
    }

    pub fn is_settled(&self, target_epoch: i32) -> bool {
        self.epoch == target_epoch
            && self.revoking.is_empty()
            && !self.awaits_release
            && self.assigned.len() == self.target.len()
    }

    pub fn holdings(&self) -> impl Iterator<Item = PartitionId> {
        self.assigned.keys().chain(self.revoking.keys()).copied()
    }

    pub fn granted_in(&self, partition: PartitionId) -> Option<i32> {
        self.assigned.get(&partition).or_else(|| self.revoking.get(&partition)).copied()
    }

    pub fn rebalance_timeout(&self) -> Duration {
        millis(self.profile.rebalance_timeout_ms)
    }
}

impl MemberProfile {
    pub(super) fn subscribe_to(&mut self, mut names: Vec<String>) {
        names.sort_unstable();
        names.dedup();
        self.subscribed_topic_names = names;
    }
}

/// Gathers sorted partitions by topic, as every message lists them.
pub(super) fn by_topic<'a>(
    partitions: impl IntoIterator<Item = &'a PartitionId>,
) -> Vec<(TopicId, Vec<i32>)> {
    let mut topics: Vec<(TopicId, Vec<i32>)> = Vec::new();
    for partition in partitions {
        match topics.last_mut() {
            Some((topic, indexes)) if *topic == partition.topic => indexes.push(partition.index),
            _ => topics.push((partition.topic, vec![partition.index])),
        }
    }
    topics
}

pub(super) fn in_topic(topic: TopicId, indexes: &[i32]) -> impl Iterator<Item = PartitionId> {
    indexes.iter().map(move |&index| PartitionId { topic, index })
}
