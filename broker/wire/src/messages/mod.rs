//! Requests and responses, one module per API, over the stable versions of Kafka 4.3.
//!
//! Names and defaults are those of Kafka's schemas. That has one trap: a nullable field whose
//! schema does not make null the default starts as `Some` of an empty value. Its declaration
//! shows that. [`messages!`](crate::messages!) explains the notation.

pub mod add_offsets_to_txn;
pub mod add_partitions_to_txn;
pub mod alter_client_quotas;
pub mod alter_configs;
pub mod alter_partition_reassignments;
pub mod alter_user_scram_credentials;
pub mod api_versions;
pub mod consumer_group_describe;
pub mod consumer_group_heartbeat;
pub mod consumer_protocol;
pub mod create_acls;
pub mod create_partitions;
pub mod create_topics;
pub mod delete_acls;
pub mod delete_groups;
pub mod delete_records;
pub mod delete_topics;
pub mod describe_acls;
pub mod describe_client_quotas;
pub mod describe_cluster;
pub mod describe_configs;
pub mod describe_groups;
pub mod describe_lag;
pub mod describe_log_dirs;
pub mod describe_members;
pub mod describe_producers;
pub mod describe_quorum;
pub mod describe_topic_partitions;
pub mod describe_transactions;
pub mod describe_user_scram_credentials;
pub mod elect_leaders;
pub mod end_txn;
pub mod fetch;
pub mod find_coordinator;
pub mod heartbeat;
pub mod incremental_alter_configs;
pub mod init_producer_id;
pub mod join_group;
pub mod leave_group;
pub mod list_config_resources;
pub mod list_groups;
pub mod list_offsets;
pub mod list_partition_reassignments;
pub mod list_transactions;
pub mod measure_partitions;
pub mod metadata;
pub mod offset_commit;
pub mod offset_delete;
pub mod offset_fetch;
pub mod offset_for_leader_epoch;
pub mod permits;
pub mod produce;
pub mod rebalance;
pub mod resets;
pub mod sasl_authenticate;
pub mod sasl_handshake;
pub mod sync_group;
pub mod txn_offset_commit;
pub mod unregister_broker;
pub mod update_features;
pub mod validate_settings;
pub mod write_txn_markers;

/// [`messages!`](crate::messages!), plus what the tests need to fill in every field.
macro_rules! declare {
    ($($declarations:tt)*) => {
        crate::messages! { $($declarations)* }
        #[cfg(test)]
        crate::tests::sample::implement! { $($declarations)* }
    };
}
pub(crate) use declare;
