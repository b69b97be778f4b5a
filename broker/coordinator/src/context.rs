//! What a shard is told about the world on each call.

use std::time::Duration;

use klamm_wire::{PartitionId, TopicId};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Monotonic time, for timers.
    pub now: Duration,
    /// Wall time, for the timestamps that outlive a coordinator.
    pub unix_ms: i64,
    /// Must be no older than the view that any earlier coordinator of this shard had: the offsets
    /// of a topic that is missing here are dropped.
    pub topics: &'a dyn Topics,
    pub configs: &'a dyn GroupConfigs,
    /// The largest batch that the log accepts. No record is output that would not fit in one.
    pub max_batch_bytes: usize,
}

/// Who sent a request, and in which version.
#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    pub version: i16,
    pub client_id: &'a str,
    pub client_host: &'a str,
    pub principal: &'a str,
}

/// The topics that exist now.
pub trait Topics {
    fn by_name(&self, name: &str) -> Option<TopicInfo<'_>>;
    fn by_id(&self, id: TopicId) -> Option<TopicInfo<'_>>;
    fn names(&self) -> Vec<&str>;
    /// Whether ACLs let a member know of a topic. Its host is as in [`Caller`].
    fn is_visible(&self, name: &str, principal: &str, client_host: &str) -> bool;
    /// The racks that hold a replica of the partition, in any order.
    fn racks(&self, partition: PartitionId) -> Vec<&str>;
}

/// The settings that a group may have of its own.
pub trait GroupConfigs {
    fn timing(&self, group: &str) -> Timing;
}

/// What the broker decides for members of the consumer protocol. The defaults are Kafka's.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    /// The least time between two runs of the assignor.
    pub assignment_interval: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            session_timeout: Duration::from_secs(45),
            heartbeat_interval: Duration::from_secs(5),
            assignment_interval: Duration::from_secs(1),
        }
    }
}

/// The same for every group.
impl GroupConfigs for Timing {
    fn timing(&self, _group: &str) -> Timing {
        *self
    }
}

#[derive(Clone, Copy, Debug)]
pub struct TopicInfo<'a> {
    pub id: TopicId,
    pub name: &'a str,
    pub partitions: usize,
}

impl TopicInfo<'_> {
    pub(crate) fn has_partition(&self, index: i32) -> bool {
        usize::try_from(index).is_ok_and(|index| index < self.partitions)
    }

    pub(crate) fn partition_ids(&self) -> impl Iterator<Item = PartitionId> + use<> {
        let topic = self.id;
        (0..).take(self.partitions).map(move |index| PartitionId { topic, index })
    }
}
