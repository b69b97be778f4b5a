//! What an operator configures, and the fixed bounds on a shard's memory.

use std::time::Duration;

use crate::Assignor;

/// The defaults are Kafka's.
#[derive(Clone, Debug)]
pub struct Settings {
    /// `group.min.session.timeout.ms`
    pub min_session_timeout: Duration,
    /// `group.max.session.timeout.ms`
    pub max_session_timeout: Duration,
    /// `group.initial.rebalance.delay.ms`
    pub initial_rebalance_delay: Duration,
    /// `group.max.size`
    pub max_group_size: usize,
    /// `offset.metadata.max.bytes`
    pub max_offset_metadata: usize,
    /// `offsets.retention.minutes`
    pub offsets_retention: Duration,
    /// `offsets.retention.check.interval.ms`
    pub retention_check_interval: Duration,
    pub consumer: ConsumerSettings,
    pub limits: Limits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            min_session_timeout: Duration::from_secs(6),
            max_session_timeout: Duration::from_mins(30),
            initial_rebalance_delay: Duration::from_secs(3),
            max_group_size: usize::MAX,
            max_offset_metadata: 4096,
            offsets_retention: Duration::from_hours(7 * 24),
            retention_check_interval: Duration::from_mins(10),
            consumer: ConsumerSettings::default(),
            limits: Limits::default(),
        }
    }
}

/// For groups of the consumer protocol.
#[derive(Clone, Debug)]
pub struct ConsumerSettings {
    /// `group.consumer.max.size`
    pub max_size: usize,
    /// `group.consumer.assignors`. The first is the default.
    pub assignors: Vec<Assignor>,
    /// The two directions of `group.consumer.migration.policy`.
    pub may_upgrade: bool,
    pub may_downgrade: bool,
}

impl Default for ConsumerSettings {
    fn default() -> Self {
        Self {
            max_size: usize::MAX,
            assignors: vec![Assignor::Uniform, Assignor::Range],
            may_upgrade: true,
            may_downgrade: true,
        }
    }
}

/// Bounds on one shard. They refuse growth only: a log that holds more still loads.
#[derive(Clone, Debug)]
pub struct Limits {
    pub groups: usize,
    pub offsets: usize,
    /// Members and pending members of all groups. A member parks one request at most, so this
    /// bounds the parked replies too.
    pub members: usize,
    /// Ids that `MEMBER_ID_REQUIRED` handed out and that have not come back yet.
    pub pending_members_per_group: usize,
    pub protocols_per_member: usize,
    /// Used ids are never forgotten, so at either limit a new one is refused.
    pub resets: usize,
    pub resets_per_group: usize,
    /// The offsets that the records of resets hold.
    pub reset_offsets: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            groups: 100_000,
            offsets: 2_000_000,
            members: 100_000,
            pending_members_per_group: 10_000,
            protocols_per_member: 64,
            resets: 100_000,
            resets_per_group: 1000,
            reset_offsets: 2_000_000,
        }
    }
}
