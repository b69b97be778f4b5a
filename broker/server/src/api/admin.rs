//! Requests that any broker takes and the controller decides.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_metadata::settings::{Operation, shortfall};
use klamm_wire::Request;
use klamm_wire::messages::validate_settings::resource_type::TOPIC;
use klamm_wire::messages::{
    alter_client_quotas, alter_configs, alter_partition_reassignments,
    alter_user_scram_credentials, create_acls, create_partitions, create_topics, delete_acls,
    delete_topics, describe_quorum, elect_leaders, incremental_alter_configs, permits, rebalance,
    unregister_broker, update_features,
};
use tokio::time::timeout;
use tracing::warn;

use super::refusal::Refusable;
use super::{RequestContext, millis};
use crate::broker::Broker;
use crate::controller::ControllerError;

/// For a request that has no time limit of its own, or asks not to wait.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(60);
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) trait Forwarded: Refusable {
    fn timeout_ms(&self) -> i32 {
        0
    }

    /// Of the settings that were stored, those that do less than in Kafka. The protocol has no
    /// place for a warning, so the broker logs it.
    fn shortfalls(&self, _response: &Self::Response) -> BTreeSet<String> {
        BTreeSet::new()
    }
}

pub(super) async fn forward<R: Forwarded>(
    broker: &Arc<Broker>,
    context: &RequestContext,
    request: R,
) -> R::Response {
    let limit = Some(millis(request.timeout_ms())).filter(|it| !it.is_zero());
    let limit = limit.map_or(DEFAULT_TIMEOUT, |it| it.min(LONGEST_TIMEOUT));
    let response = execute(broker, &request, context.version, limit).await;
    for warning in response.iter().flat_map(|response| request.shortfalls(response)) {
        warn!("a setting from {} is stored, but {warning}", context.connection.peer);
    }
    response.unwrap_or_else(|error| request.refuse(error.error_code(), Some(error.to_string())))
}

/// Returns once this broker shows the change too, so that a client reads what it has written.
pub(super) async fn execute<R: Request>(
    broker: &Broker,
    request: &R,
    version: i16,
    limit: Duration,
) -> Result<R::Response, ControllerError> {
    let (response, decided_at) = broker.controller.forward(request, version, limit).await?;
    let mut images = broker.replicas.applied();
    // The change is made whether or not this broker keeps up.
    let _ = timeout(CATCH_UP_TIMEOUT, images.wait_for(|image| image.version() >= decided_at)).await;
    Ok(response)
}

impl Forwarded for create_topics::CreateTopicsRequest {
    fn timeout_ms(&self) -> i32 {
        self.timeout_ms
    }

    fn shortfalls(&self, response: &Self::Response) -> BTreeSet<String> {
        let created =
            response.topics.iter().filter(|it| it.error_code.is_ok() && !self.validate_only);
        let created: BTreeSet<_> = created.map(|topic| &topic.name).collect();
        (self.topics.iter().filter(|topic| created.contains(&topic.name)))
            .flat_map(|topic| &topic.configs)
            .filter_map(|it| shortfall(TOPIC, &it.name, it.value.as_deref()?))
            .collect()
    }
}

macro_rules! forwarded_config_change {
    ($($api:ident::$request:ident, $is_addition:expr;)*) => {$(
        impl Forwarded for $api::$request {
            fn shortfalls(&self, response: &Self::Response) -> BTreeSet<String> {
                let is_addition: fn(&&$api::AlterableConfig) -> bool = $is_addition;
                let changed = (self.resources.iter().zip(&response.responses))
                    .filter(|(_, result)| result.error_code.is_ok() && !self.validate_only);
                let shortfalls = changed.flat_map(|(resource, _)| {
                    resource.configs.iter().filter(is_addition).filter_map(|it| {
                        shortfall(resource.resource_type, &it.name, it.value.as_deref()?)
                    })
                });
                shortfalls.collect()
            }
        }
    )*};
}

forwarded_config_change! {
    alter_configs::AlterConfigsRequest, |_| true;
    incremental_alter_configs::IncrementalAlterConfigsRequest,
        |it| matches!(it.config_operation.try_into(), Ok(Operation::Set | Operation::Append));
}

macro_rules! forwarded {
    ($($request:ty $([$timeout:ident])?),*) => {$(
        impl Forwarded for $request {
            $(fn timeout_ms(&self) -> i32 {
                self.$timeout
            })?
        }
    )*};
}

forwarded!(
    alter_client_quotas::AlterClientQuotasRequest,
    alter_partition_reassignments::AlterPartitionReassignmentsRequest[timeout_ms],
    alter_user_scram_credentials::AlterUserScramCredentialsRequest,
    create_acls::CreateAclsRequest,
    create_partitions::CreatePartitionsRequest[timeout_ms],
    delete_acls::DeleteAclsRequest,
    delete_topics::DeleteTopicsRequest[timeout_ms],
    describe_quorum::DescribeQuorumRequest,
    elect_leaders::ElectLeadersRequest[timeout_ms],
    permits::AlterPermitsRequest,
    permits::DescribePermitsRequest,
    rebalance::AlterRebalanceRequest,
    rebalance::DescribeRebalanceRequest,
    unregister_broker::UnregisterBrokerRequest,
    update_features::UpdateFeaturesRequest[timeout_ms]
);
