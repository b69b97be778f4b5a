//! The state and members of groups that use the consumer protocol (KIP-848).

use crate::{ApiKey, ErrorCode, TopicId};

/// Values of [`Member::member_type`].
pub mod member_type {
    pub const CLASSIC: i8 = 0;
    pub const CONSUMER: i8 = 1;
}

super::declare! {
    pub struct ConsumerGroupDescribeRequest [
        0..=1, flexible 0.., key ApiKey::CONSUMER_GROUP_DESCRIBE => ConsumerGroupDescribeResponse
    ] {
        group_ids: Vec<String>,
        include_authorized_operations: bool,
    }

    pub struct ConsumerGroupDescribeResponse [0..=1, flexible 0..] {
        throttle_time_ms: i32,
        groups: Vec<DescribedGroup>,
    }

    pub struct DescribedGroup {
        error_code: ErrorCode,
        error_message: Option<String>,
        group_id: String,
        group_state: String,
        group_epoch: i32,
        assignment_epoch: i32,
        assignor_name: String,
        members: Vec<Member>,
        authorized_operations: i32 = i32::MIN,
    }

    pub struct Member {
        member_id: String,
        instance_id: Option<String>,
        rack_id: Option<String>,
        member_epoch: i32,
        client_id: String,
        client_host: String,
        subscribed_topic_names: Vec<String>,
        subscribed_topic_regex: Option<String>,
        assignment: Assignment,
        target_assignment: Assignment,
        member_type: i8 [1..] = -1,
    }

    pub struct Assignment {
        topic_partitions: Vec<TopicPartitions>,
    }

    pub struct TopicPartitions {
        topic_id: TopicId,
        topic_name: String,
        partitions: Vec<i32>,
    }
}
