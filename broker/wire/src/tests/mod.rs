//! The crate's tests. `kafka-protocol` is the independent implementation that they compare with.

mod batch;
mod codec;
mod frames;
mod hostile;
mod ids;
mod reference;
mod round_trip;
pub(crate) mod sample;
mod sasl;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

/// Runs `test` on generated inputs, the same ones every time.
fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |input| {
        test(input);
        Ok(())
    });
    outcome.unwrap();
}

/// The most memory that `action` holds at once.
fn peak_memory(action: impl FnOnce()) -> usize {
    allocation_counter::measure(action).bytes_max.try_into().unwrap()
}

/// Calls a macro with the list of Kafka's APIs: the module, and the messages in it.
macro_rules! with_kafka_apis {
    ($callback:ident) => {
        $callback! {
            add_offsets_to_txn: AddOffsetsToTxnRequest, AddOffsetsToTxnResponse;
            add_partitions_to_txn: AddPartitionsToTxnRequest, AddPartitionsToTxnResponse;
            alter_client_quotas: AlterClientQuotasRequest, AlterClientQuotasResponse;
            alter_configs: AlterConfigsRequest, AlterConfigsResponse;
            alter_partition_reassignments: AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse;
            alter_user_scram_credentials: AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse;
            api_versions: ApiVersionsRequest, ApiVersionsResponse;
            consumer_group_describe: ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse;
            consumer_group_heartbeat: ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse;
            create_acls: CreateAclsRequest, CreateAclsResponse;
            create_partitions: CreatePartitionsRequest, CreatePartitionsResponse;
            create_topics: CreateTopicsRequest, CreateTopicsResponse;
            delete_acls: DeleteAclsRequest, DeleteAclsResponse;
            delete_groups: DeleteGroupsRequest, DeleteGroupsResponse;
            delete_records: DeleteRecordsRequest, DeleteRecordsResponse;
            delete_topics: DeleteTopicsRequest, DeleteTopicsResponse;
            describe_acls: DescribeAclsRequest, DescribeAclsResponse;
            describe_client_quotas: DescribeClientQuotasRequest, DescribeClientQuotasResponse;
            describe_cluster: DescribeClusterRequest, DescribeClusterResponse;
            describe_configs: DescribeConfigsRequest, DescribeConfigsResponse;
            describe_groups: DescribeGroupsRequest, DescribeGroupsResponse;
            describe_log_dirs: DescribeLogDirsRequest, DescribeLogDirsResponse;
            describe_producers: DescribeProducersRequest, DescribeProducersResponse;
            describe_quorum: DescribeQuorumRequest, DescribeQuorumResponse;
            describe_topic_partitions: DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse;
            describe_transactions: DescribeTransactionsRequest, DescribeTransactionsResponse;
            describe_user_scram_credentials: DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse;
            elect_leaders: ElectLeadersRequest, ElectLeadersResponse;
            end_txn: EndTxnRequest, EndTxnResponse;
            fetch: FetchRequest, FetchResponse;
            find_coordinator: FindCoordinatorRequest, FindCoordinatorResponse;
            heartbeat: HeartbeatRequest, HeartbeatResponse;
            incremental_alter_configs: IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse;
            init_producer_id: InitProducerIdRequest, InitProducerIdResponse;
            join_group: JoinGroupRequest, JoinGroupResponse;
            leave_group: LeaveGroupRequest, LeaveGroupResponse;
            list_config_resources: ListConfigResourcesRequest, ListConfigResourcesResponse;
            list_groups: ListGroupsRequest, ListGroupsResponse;
            list_offsets: ListOffsetsRequest, ListOffsetsResponse;
            list_partition_reassignments: ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse;
            list_transactions: ListTransactionsRequest, ListTransactionsResponse;
            metadata: MetadataRequest, MetadataResponse;
            offset_commit: OffsetCommitRequest, OffsetCommitResponse;
            offset_delete: OffsetDeleteRequest, OffsetDeleteResponse;
            offset_fetch: OffsetFetchRequest, OffsetFetchResponse;
            offset_for_leader_epoch: OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse;
            produce: ProduceRequest, ProduceResponse;
            sasl_authenticate: SaslAuthenticateRequest, SaslAuthenticateResponse;
            sasl_handshake: SaslHandshakeRequest, SaslHandshakeResponse;
            sync_group: SyncGroupRequest, SyncGroupResponse;
            txn_offset_commit: TxnOffsetCommitRequest, TxnOffsetCommitResponse;
            unregister_broker: UnregisterBrokerRequest, UnregisterBrokerResponse;
            update_features: UpdateFeaturesRequest, UpdateFeaturesResponse;
            write_txn_markers: WriteTxnMarkersRequest, WriteTxnMarkersResponse;
        }
    };
}
use with_kafka_apis;

/// Makes a test for each module of messages, which calls the generic function `test` on each.
macro_rules! test_every_message {
    () => {
        $crate::tests::with_kafka_apis!(test_every_message);
        test_every_message! {
            consumer_protocol: ConsumerProtocolSubscription, ConsumerProtocolAssignment;
            describe_lag: DescribeLagRequest, DescribeLagResponse;
            describe_members: DescribeMembersRequest, DescribeMembersResponse;
            measure_partitions: MeasurePartitionsRequest, MeasurePartitionsResponse;
            permits: AlterPermitsRequest, AlterPermitsResponse, DescribePermitsRequest, DescribePermitsResponse;
            rebalance: AlterRebalanceRequest, AlterRebalanceResponse, DescribeRebalanceRequest, DescribeRebalanceResponse;
            resets: ResetOffsetsRequest, ResetOffsetsResponse, DescribeResetsRequest, DescribeResetsResponse;
            validate_settings: ValidateSettingsRequest, ValidateSettingsResponse;
        }
    };
    ($($module:ident: $($message:ident),+;)+) => {$(
        #[test]
        fn $module() {
            $(test::<$crate::messages::$module::$message>();)+
        }
    )+};
}
use test_every_message;
