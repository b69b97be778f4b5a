//! The requests that brokers send to the controller.

use klamm_wire::{
    ApiKey, BrokerEpoch, DirectoryId, ErrorCode, LeaderEpoch, NodeId, PartitionId, ProducerId, Uuid,
};

use crate::Endpoint;
use crate::features::supported_levels;

klamm_wire::messages! {
    /// Sent at start, and again whenever a request is answered with `STALE_BROKER_EPOCH`.
    pub struct RegisterBrokerRequest [
        0..=0, flexible 0.., key ApiKey(10_020) => RegisterBrokerResponse
    ] {
        node: NodeId,
        /// Random for each run of the process. A repeat gets the same epoch.
        incarnation: Uuid,
        directory: DirectoryId,
        rack: Option<String>,
        endpoints: Vec<Endpoint>,
        /// The epoch under which the last run synced every log and stopped, or `NONE`.
        clean_shutdown_epoch: BrokerEpoch = BrokerEpoch::NONE,
        min_feature_level: i16 = *supported_levels().start(),
        max_feature_level: i16 = *supported_levels().end(),
    }

    pub struct RegisterBrokerResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        error_message: Option<String>,
        /// The version of the first image that holds this registration.
        epoch: BrokerEpoch = BrokerEpoch::NONE,
    }

    pub struct BrokerHeartbeatRequest [
        0..=0, flexible 0.., key ApiKey(10_021) => BrokerHeartbeatResponse
    ] {
        node: NodeId,
        epoch: BrokerEpoch = BrokerEpoch::NONE,
        /// The image that the broker has acted on.
        image_version: u64,
        /// Asks for a controlled shutdown, which cannot be taken back.
        want_stop: bool,
        /// Every replica whose storage has failed. One that is no longer listed has been repaired.
        failed_partitions: Vec<PartitionId>,
        /// In every heartbeat, for each replica whose partition awaits log ends.
        log_ends: Vec<LogEnd>,
    }

    #[derive(Eq)]
    pub struct LogEnd {
        id: PartitionId,
        /// The partition's epoch in the broker's image. The log must not change under it.
        leader_epoch: LeaderEpoch = LeaderEpoch::NONE,
        /// The epoch of the last batch, or `NONE` if there is none.
        last_epoch: LeaderEpoch = LeaderEpoch::NONE,
        end_offset: i64,
        /// The log cannot lead, and `end_offset` is the last high watermark that it stored.
        is_damaged: bool,
    }

    pub struct BrokerHeartbeatResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        fenced: bool = true,
        /// From `image_version` on, the broker leads nothing and is in no ISR.
        may_stop: bool,
        /// The controller's image, with all that this heartbeat changed.
        image_version: u64,
    }

    pub struct AlterIsrRequest [0..=0, flexible 0.., key ApiKey(10_022) => AlterIsrResponse] {
        node: NodeId,
        epoch: BrokerEpoch = BrokerEpoch::NONE,
        partitions: Vec<AlterIsrPartition>,
    }

    #[derive(Eq)]
    pub struct AlterIsrPartition {
        id: PartitionId,
        leader_epoch: LeaderEpoch,
        partition_epoch: i32,
        isr: Vec<IsrMember>,
    }

    #[derive(Copy, Eq)]
    pub struct IsrMember {
        node: NodeId,
        /// The epoch that it fetches with. May be `NONE` for a member that is in the ISR already.
        epoch: BrokerEpoch = BrokerEpoch::NONE,
    }

    pub struct AlterIsrResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        /// In the order of the request, or empty if the whole request was refused.
        partitions: Vec<AlterIsrResult>,
    }

    #[derive(Eq)]
    pub struct AlterIsrResult {
        id: PartitionId,
        error_code: ErrorCode,
        /// The partition's epoch now, whether or not it was changed; -1 if it does not exist.
        partition_epoch: i32 = -1,
    }

    pub struct AllocateProducerIdsRequest [
        0..=0, flexible 0.., key ApiKey(10_023) => AllocateProducerIdsResponse
    ] {
        node: NodeId,
        epoch: BrokerEpoch = BrokerEpoch::NONE,
    }

    pub struct AllocateProducerIdsResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        first: ProducerId = ProducerId::NONE,
        count: i32,
    }
}
