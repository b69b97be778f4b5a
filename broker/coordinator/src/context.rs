//! What a shard is told about the world on each call.

use std::time::Duration;

use klamm_wire::TopicId;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Monotonic time, for timers.
    pub now: Duration,
    /// Wall time, for the timestamps that outlive a coordinator.
    pub unix_ms: i64,
    /// Must be no older than the view that any earlier coordinator of this shard had: the offsets
    /// of a topic that is missing here are dropped.
    pub topics: &'a dyn Topics,
    /// The largest batch that the log accepts. No record is output that would not fit in one.
    pub max_batch_bytes: usize,
}

/// Who sent a request, and in which version.
#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    pub version: i16,
    pub client_id: &'a str,
    pub client_host: &'a str,
}

/// The topics that exist now.
pub trait Topics {
    fn by_name(&self, name: &str) -> Option<TopicInfo<'_>>;
    fn by_id(&self, id: TopicId) -> Option<TopicInfo<'_>>;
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
}
