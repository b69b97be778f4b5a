//! For each admin request, the response that fails all of it.

use std::collections::BTreeSet;

use klamm_wire::messages::{
    alter_client_quotas, alter_configs, alter_partition_reassignments,
    alter_user_scram_credentials, create_acls, create_partitions, create_topics, delete_acls,
    delete_topics, describe_acls, describe_client_quotas, describe_log_dirs, describe_quorum,
    describe_user_scram_credentials, elect_leaders, incremental_alter_configs,
    list_config_resources, list_partition_reassignments, permits, rebalance, unregister_broker,
    update_features,
};
use klamm_wire::{ErrorCode, Request, TopicId};

pub(super) trait Refusable: Request {
    fn refuse(&self, error_code: ErrorCode, error_message: Option<String>) -> Self::Response;
}

/// For a response with one result for each item of the request.
macro_rules! item_by_item {
    ($($request:ty: |$it:pat_param in $items:ident| $results:ident: $($result:ident)::+ { $($fields:tt)* };)*) => {$(
        impl Refusable for $request {
            #[allow(clippy::needless_update, reason = "some results have further fields")]
            fn refuse(&self, error_code: ErrorCode, error_message: Option<String>) -> Self::Response {
                let results = self.$items.iter().map(|$it| $($result)::+ {
                    error_code,
                    error_message: error_message.clone(),
                    $($fields)*
                    ..Default::default()
                });
                Self::Response { $results: results.collect(), ..Default::default() }
            }
        }
    )*};
}

item_by_item! {
    create_topics::CreateTopicsRequest:
        |it in topics| topics: create_topics::CreatableTopicResult { name: it.name.clone(), };
    create_partitions::CreatePartitionsRequest:
        |it in topics| results: create_partitions::CreatePartitionsTopicResult { name: it.name.clone(), };
    alter_configs::AlterConfigsRequest:
        |it in resources| responses: alter_configs::AlterConfigsResourceResponse {
            resource_type: it.resource_type,
            resource_name: it.resource_name.clone(),
        };
    incremental_alter_configs::IncrementalAlterConfigsRequest:
        |it in resources| responses: incremental_alter_configs::AlterConfigsResourceResponse {
            resource_type: it.resource_type,
            resource_name: it.resource_name.clone(),
        };
    create_acls::CreateAclsRequest: |_ in creations| results: create_acls::AclCreationResult {};
    delete_acls::DeleteAclsRequest: |_ in filters| filter_results: delete_acls::DeleteAclsFilterResult {};
    alter_client_quotas::AlterClientQuotasRequest:
        |it in entries| entries: alter_client_quotas::EntryResult { entity: it.entity.clone(), };
}

macro_rules! with_one_error {
    ($($request:ty),*) => {$(
        impl Refusable for $request {
            fn refuse(&self, error_code: ErrorCode, error_message: Option<String>) -> Self::Response {
                Self::Response { error_code, error_message, ..Default::default() }
            }
        }
    )*};
}

with_one_error!(
    alter_partition_reassignments::AlterPartitionReassignmentsRequest,
    describe_acls::DescribeAclsRequest,
    describe_client_quotas::DescribeClientQuotasRequest,
    describe_quorum::DescribeQuorumRequest,
    describe_user_scram_credentials::DescribeUserScramCredentialsRequest,
    list_partition_reassignments::ListPartitionReassignmentsRequest,
    permits::AlterPermitsRequest,
    permits::DescribePermitsRequest,
    rebalance::AlterRebalanceRequest,
    rebalance::DescribeRebalanceRequest,
    unregister_broker::UnregisterBrokerRequest,
    update_features::UpdateFeaturesRequest
);

impl Refusable for describe_log_dirs::DescribeLogDirsRequest {
    fn refuse(&self, error_code: ErrorCode, _: Option<String>) -> Self::Response {
        Self::Response { error_code, ..Default::default() }
    }
}

impl Refusable for list_config_resources::ListConfigResourcesRequest {
    fn refuse(&self, error_code: ErrorCode, _: Option<String>) -> Self::Response {
        Self::Response { error_code, ..Default::default() }
    }
}

impl Refusable for delete_topics::DeleteTopicsRequest {
    fn refuse(&self, error_code: ErrorCode, error_message: Option<String>) -> Self::Response {
        let named = self.topic_names.iter().map(|name| (Some(name.clone()), TopicId::ZERO));
        let topics = named.chain(self.topics.iter().map(|it| (it.name.clone(), it.topic_id)));
        let responses = topics.map(|(name, topic_id)| delete_topics::DeletableTopicResult {
            name,
            topic_id,
            error_code,
            error_message: error_message.clone(),
        });
        Self::Response { responses: responses.collect(), ..Default::default() }
    }
}

impl Refusable for alter_user_scram_credentials::AlterUserScramCredentialsRequest {
    fn refuse(&self, error_code: ErrorCode, error_message: Option<String>) -> Self::Response {
        let users = self.deletions.iter().map(|it| &it.name);
        let users: BTreeSet<_> = users.chain(self.upsertions.iter().map(|it| &it.name)).collect();
        let results = users.into_iter().map(|user| {
            alter_user_scram_credentials::AlterUserScramCredentialsResult {
                user: user.clone(),
                error_code,
                error_message: error_message.clone(),
            }
        });
        Self::Response { results: results.collect(), ..Default::default() }
    }
}

impl Refusable for elect_leaders::ElectLeadersRequest {
    fn refuse(&self, error_code: ErrorCode, error_message: Option<String>) -> Self::Response {
        let refuse = |&partition_id| elect_leaders::PartitionResult {
            partition_id,
            error_code,
            error_message: error_message.clone(),
        };
        let results =
            self.topic_partitions.iter().flatten().map(|it| elect_leaders::ReplicaElectionResult {
                topic: it.topic.clone(),
                partition_result: it.partitions.iter().map(refuse).collect(),
            });
        Self::Response {
            error_code,
            replica_election_results: results.collect(),
            ..Default::default()
        }
    }
}
