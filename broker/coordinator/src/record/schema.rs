//! The keys and values, named as in Kafka's schemas.

use bytes::Bytes;
use klamm_wire::{LeaderEpoch, TopicId};

klamm_wire::messages! {
    pub(super) struct OffsetCommitKey [0..=0] {
        group: String,
        topic: String,
        partition: i32,
    }

    pub struct OffsetCommitValue [0..=4, flexible 4..] {
        offset: i64,
        leader_epoch: LeaderEpoch [3..] = LeaderEpoch::NONE,
        metadata: String,
        commit_timestamp: i64,
        expire_timestamp: i64 [1] = -1,
        topic_id: TopicId [4.., tag 0],
        /// Klamm's own, which other readers skip. For a commit that brings its own retention,
        /// Kafka falls back to version 1 and so loses the topic id.
        tagged_expire_timestamp: i64 [4.., tag 10_000] = -1,
    }

    pub(super) struct GroupMetadataKey [0..=0] {
        group: String,
    }

    pub struct GroupMetadataValue [0..=4, flexible 4..] {
        protocol_type: String,
        generation: i32,
        protocol: Option<String>,
        leader: Option<String>,
        current_state_timestamp: i64 [2..] = -1,
        members: Vec<MemberMetadata>,
    }

    pub struct MemberMetadata {
        member_id: String,
        group_instance_id: Option<String> [3..],
        client_id: String,
        client_host: String,
        rebalance_timeout: i32 [1..] = -1,
        session_timeout: i32,
        subscription: Bytes,
        assignment: Bytes,
    }
}

impl OffsetCommitValue {
    /// When the offset expires, if its committer said so.
    pub(crate) fn expiry(&self) -> Option<i64> {
        Some(self.expire_timestamp.max(self.tagged_expire_timestamp)).filter(|at| *at >= 0)
    }
}
