//! The one table of what each API needs. An API that is missing from it is refused to everyone.

use klamm_wire::ApiKey;
use klamm_wire::acl::Operation::{
    self, Alter, AlterConfigs, ClusterAction, Create, Delete, Describe, DescribeConfigs,
    IdempotentWrite, Read, Write,
};
use klamm_wire::acl::ResourceType::{self, Cluster, Group, Topic, TransactionalId};

pub(crate) type Right = (Operation, ResourceType);

#[derive(Debug)]
pub(crate) struct Needs {
    /// On each resource of that type which a request names, or its response would list.
    pub always: &'static [Right],
    /// For some forms of the request, or in place of the others.
    pub sometimes: &'static [Right],
}

macro_rules! table {
    ($($($key:pat_param)|+ => [$($always:expr),*] $(or [$($sometimes:expr),*])?,)*) => {
        pub(crate) fn needs(key: ApiKey) -> Option<&'static Needs> {
            match key {
                $($($key)|+ => Some(&Needs { always: &[$($always),*], sometimes: &[$($($sometimes),*)?] }),)*
                _ => None,
            }
        }
    };
}

/// Only on the controller's and the inter-broker listener, with or without an authorizer.
pub(crate) const NODE: Right = (ClusterAction, Cluster);

table! {
    ApiKey::API_VERSIONS | ApiKey::SASL_HANDSHAKE | ApiKey::SASL_AUTHENTICATE => [],
    ApiKey::VALIDATE_SETTINGS => [],
    ApiKey::DESCRIBE_CLUSTER => [] or [(Describe, Cluster)],

    ApiKey::PRODUCE => [(Write, Topic), (Write, TransactionalId)],
    ApiKey::FETCH => [(Read, Topic)] or [NODE],
    ApiKey::METADATA => [(Describe, Topic)] or [(Create, Topic), (Create, Cluster), (Describe, Cluster)],
    ApiKey::LIST_OFFSETS | ApiKey::OFFSET_FOR_LEADER_EPOCH | ApiKey::DESCRIBE_TOPIC_PARTITIONS => [(Describe, Topic)],
    ApiKey::DESCRIBE_PRODUCERS => [(Read, Topic)],
    ApiKey::CREATE_TOPICS => [(Create, Topic)] or [(Create, Cluster), (DescribeConfigs, Topic)],
    ApiKey::CREATE_PARTITIONS => [(Alter, Topic)],
    ApiKey::DELETE_TOPICS => [(Delete, Topic)] or [(Delete, Cluster), (Describe, Topic)],
    ApiKey::DELETE_RECORDS => [(Delete, Topic)],

    ApiKey::FIND_COORDINATOR => [(Describe, Group), (Describe, TransactionalId)],
    ApiKey::JOIN_GROUP | ApiKey::SYNC_GROUP | ApiKey::HEARTBEAT | ApiKey::LEAVE_GROUP => [(Read, Group)],
    ApiKey::CONSUMER_GROUP_HEARTBEAT => [(Read, Group), (Describe, Topic)],
    ApiKey::OFFSET_COMMIT => [(Read, Group), (Read, Topic)],
    ApiKey::RESET_OFFSETS => [(Read, Group), (Read, Topic)] or [(Describe, Topic)],
    ApiKey::OFFSET_DELETE => [(Delete, Group), (Read, Topic)],
    ApiKey::OFFSET_FETCH | ApiKey::CONSUMER_GROUP_DESCRIBE | ApiKey::DESCRIBE_LAG | ApiKey::DESCRIBE_RESETS
        | ApiKey::DESCRIBE_MEMBERS => [(Describe, Group), (Describe, Topic)],
    ApiKey::DESCRIBE_GROUPS => [(Describe, Group)],
    ApiKey::LIST_GROUPS => [(Describe, Group)] or [(Describe, Cluster)],
    ApiKey::DELETE_GROUPS => [(Delete, Group)],

    ApiKey::INIT_PRODUCER_ID => [(Write, TransactionalId)] or [(IdempotentWrite, Cluster), (Write, Topic)],
    ApiKey::ADD_PARTITIONS_TO_TXN => [(Write, TransactionalId), (Write, Topic)] or [NODE],
    ApiKey::ADD_OFFSETS_TO_TXN => [(Write, TransactionalId), (Read, Group)],
    ApiKey::TXN_OFFSET_COMMIT => [(Write, TransactionalId), (Read, Group), (Read, Topic)],
    ApiKey::END_TXN => [(Write, TransactionalId)],
    ApiKey::WRITE_TXN_MARKERS => [(Alter, Cluster)] or [NODE],
    ApiKey::DESCRIBE_TRANSACTIONS => [(Describe, TransactionalId), (Describe, Topic)],
    ApiKey::LIST_TRANSACTIONS => [(Describe, TransactionalId)],

    ApiKey::DESCRIBE_CONFIGS => [(DescribeConfigs, Topic), (DescribeConfigs, Group), (DescribeConfigs, Cluster)],
    ApiKey::ALTER_CONFIGS | ApiKey::INCREMENTAL_ALTER_CONFIGS => [(AlterConfigs, Topic), (AlterConfigs, Group), (AlterConfigs, Cluster)],
    ApiKey::LIST_CONFIG_RESOURCES | ApiKey::DESCRIBE_CLIENT_QUOTAS => [(DescribeConfigs, Cluster)],
    ApiKey::ALTER_CLIENT_QUOTAS => [(AlterConfigs, Cluster)],
    ApiKey::DESCRIBE_ACLS | ApiKey::DESCRIBE_USER_SCRAM_CREDENTIALS | ApiKey::DESCRIBE_LOG_DIRS
        | ApiKey::DESCRIBE_QUORUM | ApiKey::LIST_PARTITION_REASSIGNMENTS | ApiKey::DESCRIBE_REBALANCE
        | ApiKey::DESCRIBE_PERMITS => [(Describe, Cluster)],
    ApiKey::CREATE_ACLS | ApiKey::DELETE_ACLS | ApiKey::ALTER_USER_SCRAM_CREDENTIALS
        | ApiKey::ELECT_LEADERS | ApiKey::ALTER_PARTITION_REASSIGNMENTS | ApiKey::UNREGISTER_BROKER
        | ApiKey::UPDATE_FEATURES | ApiKey::ALTER_REBALANCE | ApiKey::ALTER_PERMITS => [(Alter, Cluster)],

    ApiKey::MEASURE_PARTITIONS | ApiKey::CONTROLLER_ENVELOPE | ApiKey::DISCOVER
        | ApiKey::RAFT_APPEND | ApiKey::RAFT_VOTE | ApiKey::RAFT_SNAPSHOT | ApiKey::RAFT_TRANSFER => [NODE],
}
