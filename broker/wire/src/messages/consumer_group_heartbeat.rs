//! Joining, staying in and leaving a group, and taking up its partitions (KIP-848).

use crate::{ApiKey, ErrorCode, TopicId};

/// Values of [`ConsumerGroupHeartbeatRequest::member_epoch`] that are no epoch.
pub mod member_epoch {
    pub const JOIN: i32 = 0;
    pub const LEAVE: i32 = -1;
    /// A static member leaves, and means to return within its session.
    pub const LEAVE_FOR_NOW: i32 = -2;
}

super::declare! {
    /// A null, or a timeout of -1, means "as before".
    pub struct ConsumerGroupHeartbeatRequest [
        0..=1, flexible 0.., key ApiKey::CONSUMER_GROUP_HEARTBEAT => ConsumerGroupHeartbeatResponse
    ] {
        group_id: String,
        member_id: String,
        member_epoch: i32,
        instance_id: Option<String>,
        rack_id: Option<String>,
        rebalance_timeout_ms: i32 = -1,
        subscribed_topic_names: Option<Vec<String>>,
        subscribed_topic_regex: Option<String> [1..],
        server_assignor: Option<String>,
        topic_partitions: Option<Vec<TopicPartitions>>,
    }

    pub struct TopicPartitions {
        topic_id: TopicId,
        partitions: Vec<i32>,
    }

    pub struct ConsumerGroupHeartbeatResponse [0..=1, flexible 0..] {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        member_id: Option<String>,
        member_epoch: i32,
        heartbeat_interval_ms: i32,
        assignment: Option<Assignment>,
    }

    pub struct Assignment {
        topic_partitions: Vec<TopicPartitions>,
    }
}
