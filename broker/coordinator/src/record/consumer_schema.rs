//! The keys and values of groups that use the consumer protocol, laid out as in Kafka's schemas.

use bytes::Bytes;
use klamm_wire::TopicId;

/// Values of [`CurrentAssignmentValue::state`].
pub mod member_state {
    pub const STABLE: i8 = 0;
    pub const UNREVOKED_PARTITIONS: i8 = 1;
    pub const UNRELEASED_PARTITIONS: i8 = 2;
}

klamm_wire::messages! {
    pub(super) struct MemberKey [0..=0] {
        group: String,
        member: String,
    }

    pub struct ConsumerGroupValue [0..=0, flexible 0..] {
        epoch: i32,
        metadata_hash: i64 [0.., tag 0],
        /// Klamm's own, which other readers skip: when the last member left.
        empty_since: i64 [0.., tag 10_000] = -1,
    }

    pub struct TargetEpochValue [0..=0, flexible 0..] {
        assignment_epoch: i32,
        assignment_timestamp: i64 [0.., tag 0],
    }

    /// What a member says of itself.
    pub struct MemberProfile [0..=0, flexible 0..] {
        instance_id: Option<String>,
        rack_id: Option<String>,
        client_id: String,
        client_host: String,
        /// Sorted, each once.
        subscribed_topic_names: Vec<String>,
        subscribed_topic_regex: Option<String>,
        rebalance_timeout_ms: i32 = -1,
        server_assignor: Option<String>,
        /// Present while it speaks the classic protocol.
        classic: Option<ClassicProfile> [0.., tag 0],
        /// Whose rights bound what its regular expression matches. Empty if it has none.
        principal: String [0.., tag 10_000],
    }

    pub struct ClassicProfile {
        session_timeout_ms: i32,
        supported_protocols: Vec<ClassicProtocol>,
    }

    pub struct ClassicProtocol {
        name: String,
        metadata: Bytes,
    }

    pub struct TargetAssignmentValue [0..=0, flexible 0..] {
        topic_partitions: Vec<StoredPartitions>,
    }

    pub struct CurrentAssignmentValue [0..=0, flexible 0..] {
        member_epoch: i32,
        previous_member_epoch: i32,
        state: i8,
        assigned_partitions: Vec<StoredPartitions>,
        partitions_pending_revocation: Vec<StoredPartitions>,
    }

    pub struct StoredPartitions {
        topic_id: TopicId,
        partitions: Vec<i32>,
        /// One for each partition, in a current assignment.
        assignment_epochs: Option<Vec<i32>> [0.., tag 0],
    }
}
