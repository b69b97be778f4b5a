//! The requests that are fuzzed. A test compares the list with the declarations in the source.

use klamm_metadata::messages as metadata;
use klamm_wire::messages as wire;

use super::Api;

macro_rules! apis {
    ($($request:ty,)*) => { &[$(Api::of::<$request>(),)*] };
}

pub const APIS: &[Api] = apis![
    wire::add_offsets_to_txn::AddOffsetsToTxnRequest,
    wire::add_partitions_to_txn::AddPartitionsToTxnRequest,
    wire::alter_client_quotas::AlterClientQuotasRequest,
    wire::alter_configs::AlterConfigsRequest,
    wire::alter_partition_reassignments::AlterPartitionReassignmentsRequest,
    wire::alter_user_scram_credentials::AlterUserScramCredentialsRequest,
    wire::api_versions::ApiVersionsRequest,
    wire::consumer_group_describe::ConsumerGroupDescribeRequest,
    wire::consumer_group_heartbeat::ConsumerGroupHeartbeatRequest,
    wire::create_acls::CreateAclsRequest,
    wire::create_partitions::CreatePartitionsRequest,
    wire::create_topics::CreateTopicsRequest,
    wire::delete_acls::DeleteAclsRequest,
    wire::delete_groups::DeleteGroupsRequest,
    wire::delete_records::DeleteRecordsRequest,
    wire::delete_topics::DeleteTopicsRequest,
    wire::describe_acls::DescribeAclsRequest,
    wire::describe_client_quotas::DescribeClientQuotasRequest,
    wire::describe_cluster::DescribeClusterRequest,
    wire::describe_configs::DescribeConfigsRequest,
    wire::describe_groups::DescribeGroupsRequest,
    wire::describe_lag::DescribeLagRequest,
    wire::describe_log_dirs::DescribeLogDirsRequest,
    wire::describe_members::DescribeMembersRequest,
    wire::describe_producers::DescribeProducersRequest,
    wire::describe_quorum::DescribeQuorumRequest,
    wire::describe_topic_partitions::DescribeTopicPartitionsRequest,
    wire::describe_transactions::DescribeTransactionsRequest,
    wire::describe_user_scram_credentials::DescribeUserScramCredentialsRequest,
    wire::elect_leaders::ElectLeadersRequest,
    wire::end_txn::EndTxnRequest,
    wire::fetch::FetchRequest,
    wire::find_coordinator::FindCoordinatorRequest,
    wire::heartbeat::HeartbeatRequest,
    wire::incremental_alter_configs::IncrementalAlterConfigsRequest,
    wire::init_producer_id::InitProducerIdRequest,
    wire::join_group::JoinGroupRequest,
    wire::leave_group::LeaveGroupRequest,
    wire::list_config_resources::ListConfigResourcesRequest,
    wire::list_groups::ListGroupsRequest,
    wire::list_offsets::ListOffsetsRequest,
    wire::list_partition_reassignments::ListPartitionReassignmentsRequest,
    wire::list_transactions::ListTransactionsRequest,
    wire::measure_partitions::MeasurePartitionsRequest,
    wire::metadata::MetadataRequest,
    wire::offset_commit::OffsetCommitRequest,
    wire::offset_delete::OffsetDeleteRequest,
    wire::offset_fetch::OffsetFetchRequest,
    wire::offset_for_leader_epoch::OffsetForLeaderEpochRequest,
    wire::permits::AlterPermitsRequest,
    wire::permits::DescribePermitsRequest,
    wire::produce::ProduceRequest,
    wire::rebalance::AlterRebalanceRequest,
    wire::rebalance::DescribeRebalanceRequest,
    wire::resets::ResetOffsetsRequest,
    wire::resets::DescribeResetsRequest,
    wire::sasl_authenticate::SaslAuthenticateRequest,
    wire::sasl_handshake::SaslHandshakeRequest,
    wire::sync_group::SyncGroupRequest,
    wire::txn_offset_commit::TxnOffsetCommitRequest,
    wire::unregister_broker::UnregisterBrokerRequest,
    wire::update_features::UpdateFeaturesRequest,
    wire::validate_settings::ValidateSettingsRequest,
    wire::write_txn_markers::WriteTxnMarkersRequest,
    metadata::RegisterBrokerRequest,
    metadata::BrokerHeartbeatRequest,
    metadata::AlterIsrRequest,
    metadata::AllocateProducerIdsRequest,
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;
    use std::path::Path;

    use super::APIS;

    /// The names of the structs under `dir` that are public and are declared with a key.
    fn find_requests(dir: &Path, found: &mut BTreeSet<String>) {
        for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                find_requests(&path, found);
            } else if path.extension().is_some_and(|it| it == "rs") {
                let source = fs::read_to_string(path).unwrap();
                let code = source.lines().filter(|line| !line.trim().starts_with("//"));
                for declaration in code.collect::<String>().split("pub struct ").skip(1) {
                    let (name, rest) = declaration.split_once(' ').unwrap_or_default();
                    let brackets = rest.strip_prefix('[').and_then(|it| it.split(']').next());
                    found.extend(brackets.filter(|it| it.contains("=>")).map(|_| name.to_owned()));
                }
            }
        }
    }

    #[test]
    fn every_public_request_is_listed() {
        let mut declared = BTreeSet::new();
        find_requests(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), &mut declared);
        let listed = APIS.iter().map(|api| (api.name)().rsplit(':').next().unwrap().to_owned());
        let listed = BTreeSet::from_iter(listed);
        let differing = Vec::from_iter(declared.symmetric_difference(&listed));
        assert!(differing.is_empty(), "bring the list in {} up to date: {differing:?}", file!());
    }
}
