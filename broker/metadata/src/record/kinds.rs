//! The fields of each kind of record.
//!
//! These are stored. A field is never changed or removed: a new one comes with a new version of its
//! record, which is written only from the feature level on at which every broker can read it.

use std::collections::BTreeMap;

use klamm_wire::acl::Acl;
use klamm_wire::quota::{Entity, Rates};
use klamm_wire::sasl::{Credential, Hash};
use klamm_wire::{BrokerEpoch, DirectoryId, LeaderEpoch, NodeId, PartitionId, TopicId, Uuid};

klamm_wire::messages! {
    /// Finalizes the cluster's feature level.
    pub struct FeatureLevelRecord [0..=0, flexible 0..] {
        level: i16,
    }

    /// Publishes `min.insync.replicas` from the active controller's file.
    pub struct DefaultMinIsrRecord [0..=0, flexible 0..] {
        /// 0 if the file does not set it.
        replicas: i32,
    }

    /// Every producer id below `next` has been handed out.
    pub struct ProducerIdsRecord [0..=0, flexible 0..] {
        next: i64,
    }

    /// Registers a broker, fenced, in place of any earlier registration.
    pub struct BrokerRecord [0..=0, flexible 0..] {
        node: NodeId,
        epoch: BrokerEpoch,
        incarnation: Uuid,
        directory: DirectoryId,
        rack: Option<String>,
        endpoints: Vec<Endpoint>,
        min_feature_level: i16,
        max_feature_level: i16,
    }

    /// The advertised address of one listener.
    #[derive(Eq)]
    pub struct Endpoint {
        listener: String,
        host: String,
        port: u16,
    }

    pub struct BrokerStatusRecord [0..=0, flexible 0..] {
        node: NodeId,
        fenced: bool,
        fenced_at: u64,
        stopping: bool,
    }

    /// Names all the replicas that are out of service under a broker's present registration.
    pub struct FailedReplicasRecord [0..=0, flexible 0..] {
        node: NodeId,
        partitions: Vec<PartitionId>,
    }

    /// Gives a broker a permit to stop, or with no holder takes it back.
    pub struct PermitRecord [0..=0, flexible 0..] {
        node: NodeId,
        holder: Option<String>,
    }

    /// A broker has come back on an empty disk, or has since been in all of its ISRs.
    pub struct RefillRecord [0..=0, flexible 0..] {
        node: NodeId,
        is_refilling: bool,
    }

    /// Creates a topic. Its settings and partitions follow in the same batch.
    pub struct TopicRecord [0..=0, flexible 0..] {
        id: TopicId,
        name: String,
    }

    pub struct RemoveTopicRecord [0..=0, flexible 0..] {
        id: TopicId,
    }

    /// The whole state of a partition: one that exists, or the next one of its topic.
    pub struct PartitionRecord [0..=0, flexible 0..] {
        id: PartitionId,
        replicas: Vec<NodeId>,
        isr: Vec<NodeId>,
        leader: NodeId = NodeId::NONE,
        leader_epoch: LeaderEpoch,
        partition_epoch: i32,
        eligible: Vec<NodeId>,
        last_known: Vec<NodeId>,
        is_unled_since_recovery: bool,
        reassignment: Option<Reassignment>,
    }

    /// A move that is under way.
    #[derive(Eq)]
    pub struct Reassignment {
        /// The replicas before it, which a cancellation goes back to.
        from: Vec<NodeId>,
        to: Vec<NodeId>,
        /// It is part of the rebalance, and under its throttle.
        is_managed: bool,
    }

    /// Starts or changes the rebalance, or with none ends it.
    pub struct RebalanceRecord [0..=0, flexible 0..] {
        rebalance: Option<Rebalance>,
    }

    /// What the balancer has been asked to do.
    #[derive(Eq)]
    pub struct Rebalance {
        evens_out: bool,
        /// The replication factors to reach.
        factors: BTreeMap<TopicId, i16>,
        /// Bytes a second into or out of any one broker, or -1 for no limit.
        throttle: i64,
    }

    /// Names all the brokers that are to be empty.
    pub struct DrainingRecord [0..=0, flexible 0..] {
        nodes: Vec<NodeId>,
    }

    /// Forgets a broker until it registers again.
    pub struct UnregisterRecord [0..=0, flexible 0..] {
        node: NodeId,
    }

    /// Sets a topic's override, or with no value removes it.
    pub struct TopicSettingRecord [0..=0, flexible 0..] {
        topic: TopicId,
        name: String,
        value: Option<String>,
    }

    /// Sets one broker's override, or with no value removes it.
    pub struct BrokerSettingRecord [0..=0, flexible 0..] {
        node: NodeId,
        name: String,
        value: Option<String>,
    }

    /// Sets a group's override, or with no value removes it.
    pub struct GroupSettingRecord [0..=0, flexible 0..] {
        group: String,
        name: String,
        value: Option<String>,
    }

    /// Adds an ACL, or removes it.
    pub struct AclRecord [0..=0, flexible 0..] {
        acl: Acl,
        exists: bool,
    }

    /// Sets a user's password for one SCRAM mechanism, or with no credential removes it.
    pub struct PasswordRecord [0..=0, flexible 0..] {
        user: String,
        hash: Hash,
        credential: Option<Credential>,
    }

    /// Names all the quotas of an entity.
    pub struct QuotaRecord [0..=0, flexible 0..] {
        entity: Entity,
        rates: Rates,
    }

    /// The quorum was rebuilt from one survivor, whose log may have lacked the last decisions.
    pub struct RecoveryRecord [0..=0, flexible 0..] {
        /// The image version jumps to this.
        version: u64,
    }

    /// Sets a default for all brokers, or with no value removes it.
    pub struct ClusterSettingRecord [0..=0, flexible 0..] {
        name: String,
        value: Option<String>,
    }
}
