//! Reads record batches, for consumers and for followers.

use bytes::Bytes;

use crate::{
    ApiKey, BrokerEpoch, DirectoryId, ErrorCode, LeaderEpoch, NodeId, ProducerId, TopicId,
};

super::declare! {
    pub struct FetchRequest [4..=18, flexible 12.., key ApiKey::FETCH => FetchResponse] {
        cluster_id: Option<String> [12.., tag 0],
        replica_id: NodeId [4..=14] = NodeId::NONE,
        replica_state: ReplicaState [15.., tag 1],
        max_wait_ms: i32,
        min_bytes: i32,
        max_bytes: i32 = i32::MAX,
        isolation_level: i8,
        session_id: i32 [7..],
        session_epoch: i32 [7..] = -1,
        topics: Vec<FetchTopic>,
        forgotten_topics_data: Vec<ForgottenTopic> [7..],
        rack_id: String [11..],
    }

    pub struct ReplicaState {
        replica_id: NodeId = NodeId::NONE,
        replica_epoch: BrokerEpoch = BrokerEpoch::NONE,
    }

    pub struct FetchTopic {
        topic: String [4..=12],
        topic_id: TopicId [13..],
        partitions: Vec<FetchPartition>,
    }

    pub struct FetchPartition {
        partition: i32,
        current_leader_epoch: LeaderEpoch [9..] = LeaderEpoch::NONE,
        fetch_offset: i64,
        last_fetched_epoch: LeaderEpoch [12..] = LeaderEpoch::NONE,
        log_start_offset: i64 [5..] = -1,
        partition_max_bytes: i32,
        replica_directory_id: DirectoryId [17.., tag 0],
        high_watermark: i64 [18.., tag 1] = i64::MAX,
        /// Klamm's own: how far the follower has compacted its log.
        klamm_clean_offset: i64 [18.., tag 10_000],
        /// Likewise: below what it needs no tombstone or marker.
        klamm_safe_below: i64 [18.., tag 10_001] = i64::MAX,
    }

    pub struct ForgottenTopic {
        topic: String [7..=12],
        topic_id: TopicId [13..],
        partitions: Vec<i32>,
    }

    pub struct FetchResponse [4..=18, flexible 12..] {
        throttle_time_ms: i32,
        error_code: ErrorCode [7..],
        session_id: i32 [7..],
        responses: Vec<FetchableTopicResponse>,
        node_endpoints: Vec<NodeEndpoint> [16.., tag 0],
    }

    pub struct FetchableTopicResponse {
        topic: String [4..=12],
        topic_id: TopicId [13..],
        partitions: Vec<PartitionData>,
    }

    pub struct PartitionData {
        partition_index: i32,
        error_code: ErrorCode,
        high_watermark: i64,
        last_stable_offset: i64 = -1,
        log_start_offset: i64 [5..] = -1,
        diverging_epoch: EpochEndOffset [12.., tag 0],
        current_leader: LeaderIdAndEpoch [12.., tag 1],
        snapshot_id: SnapshotId [12.., tag 2],
        /// Klamm's own, for a follower: how far every replica has compacted its log.
        klamm_clean_everywhere: i64 [18.., tag 10_000],
        aborted_transactions: Option<Vec<AbortedTransaction>> = Some(Vec::new()),
        preferred_read_replica: NodeId [11..] = NodeId::NONE,
        records: Option<Bytes> = Some(Bytes::new()),
    }

    pub struct EpochEndOffset {
        epoch: LeaderEpoch = LeaderEpoch::NONE,
        end_offset: i64 = -1,
    }

    pub struct LeaderIdAndEpoch {
        leader_id: NodeId = NodeId::NONE,
        leader_epoch: LeaderEpoch = LeaderEpoch::NONE,
    }

    pub struct SnapshotId {
        end_offset: i64 = -1,
        epoch: LeaderEpoch = LeaderEpoch::NONE,
    }

    pub struct AbortedTransaction {
        producer_id: ProducerId,
        first_offset: i64,
    }

    pub struct NodeEndpoint {
        node_id: NodeId,
        host: String,
        port: i32,
        rack: Option<String>,
    }
}
