//! Requests about the cluster as a whole, and about settings.

use klamm_wire::ErrorCode;
use klamm_wire::acl::{CLUSTER_NAME, Operation, ResourceType};
use klamm_wire::messages::validate_settings::resource_type::{GROUP, TOPIC};
use klamm_wire::messages::{
    alter_client_quotas, alter_configs, alter_partition_reassignments,
    alter_user_scram_credentials, api_versions, create_acls, delete_acls, describe_acls,
    describe_client_quotas, describe_cluster, describe_configs, describe_log_dirs, describe_quorum,
    describe_user_scram_credentials, elect_leaders, fetch, incremental_alter_configs,
    list_config_resources, list_partition_reassignments, measure_partitions, permits, rebalance,
    sasl_authenticate, sasl_handshake, unregister_broker, update_features, validate_settings,
};

use super::{Guarded, Verdict, withhold};
use crate::api::refusal::Refusable;
use crate::controller::EnvelopeRequest;
use crate::quorum::messages as raft;
use crate::security::Access;

macro_rules! unscreened {
    ($($request:ty),*) => {$(
        impl Guarded for $request {
            fn screen<'a>(&mut self, _: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
                Verdict::Serve
            }
        }
    )*};
}

// These need no right.
unscreened!(
    api_versions::ApiVersionsRequest,
    sasl_handshake::SaslHandshakeRequest,
    sasl_authenticate::SaslAuthenticateRequest,
    validate_settings::ValidateSettingsRequest
);
// Anyone but a node has been hung up on before these are decoded.
unscreened!(
    EnvelopeRequest,
    raft::DiscoverRequest,
    raft::AppendRequest,
    raft::VoteRequest,
    raft::SnapshotRequest,
    raft::TransferRequest
);
// Its handler checks each topic, since a session holds those that the request leaves out.
unscreened!(fetch::FetchRequest);

macro_rules! on_the_cluster {
    ($($request:ty),*) => {$(
        impl Guarded for $request {
            fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
                Verdict::unless(access.check_cluster(), |error| self.refuse(error, None))
            }
        }
    )*};
}

on_the_cluster!(
    alter_client_quotas::AlterClientQuotasRequest,
    alter_partition_reassignments::AlterPartitionReassignmentsRequest,
    alter_user_scram_credentials::AlterUserScramCredentialsRequest,
    create_acls::CreateAclsRequest,
    delete_acls::DeleteAclsRequest,
    describe_acls::DescribeAclsRequest,
    describe_client_quotas::DescribeClientQuotasRequest,
    describe_log_dirs::DescribeLogDirsRequest,
    describe_quorum::DescribeQuorumRequest,
    describe_user_scram_credentials::DescribeUserScramCredentialsRequest,
    elect_leaders::ElectLeadersRequest,
    list_config_resources::ListConfigResourcesRequest,
    list_partition_reassignments::ListPartitionReassignmentsRequest,
    permits::AlterPermitsRequest,
    permits::DescribePermitsRequest,
    rebalance::AlterRebalanceRequest,
    rebalance::DescribeRebalanceRequest,
    unregister_broker::UnregisterBrokerRequest,
    update_features::UpdateFeaturesRequest
);

impl Guarded for measure_partitions::MeasurePartitionsRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        Verdict::unless(access.check_node(), |error_code| Self::Response {
            error_code,
            ..Default::default()
        })
    }
}

impl Guarded for describe_cluster::DescribeClusterRequest {
    fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
        Verdict::Serve.censoring(access, |response: &mut Self::Response| {
            narrow_cluster_operations(access, &mut response.cluster_authorized_operations)
        })
    }
}

pub(super) fn narrow_cluster_operations(access: &Access, operations: &mut i32) {
    access.narrow(operations, ResourceType::Cluster, CLUSTER_NAME);
    if *operations != i32::MIN && !access.has_on_cluster(Operation::Describe) {
        *operations = 0;
    }
}

fn check_settings(access: &Access, resource_type: i8, name: &str) -> Result<(), ErrorCode> {
    match resource_type {
        TOPIC => access.check(ResourceType::Topic, name),
        GROUP => access.check(ResourceType::Group, name),
        _ => access.check_cluster(),
    }
}

macro_rules! on_each_resource {
    ($($api:ident::$request:ident => $list:ident: $result:ident;)*) => {$(
        impl Guarded for $api::$request {
            fn screen<'a>(&mut self, access: &'a Access, _: i16) -> Verdict<'a, Self::Response> {
                withhold(
                    &mut self.resources,
                    |it| check_settings(access, it.resource_type, &it.resource_name),
                    |it, error_code| {
                        let mut result = $api::$result { error_code, error_message: None, ..Default::default() };
                        (result.resource_type, result.resource_name) = (it.resource_type, it.resource_name.clone());
                        result
                    },
                    |response| &mut response.$list,
                )
            }
        }
    )*};
}

on_each_resource! {
    describe_configs::DescribeConfigsRequest => results: DescribeConfigsResult;
    alter_configs::AlterConfigsRequest => responses: AlterConfigsResourceResponse;
    incremental_alter_configs::IncrementalAlterConfigsRequest => responses: AlterConfigsResourceResponse;
}
