//! Every request to the controller travels in one envelope, which says whether it found the
//! controller and which metadata version its answer rests on.

use std::future::Future;

use bytes::Bytes;
use klamm_metadata::ControllerRequest;
use klamm_metadata::messages::{
    AllocateProducerIdsRequest, AlterIsrRequest, BrokerHeartbeatRequest, RegisterBrokerRequest,
};
use klamm_wire::messages::alter_client_quotas::AlterClientQuotasRequest;
use klamm_wire::messages::alter_configs::AlterConfigsRequest;
use klamm_wire::messages::alter_partition_reassignments::AlterPartitionReassignmentsRequest;
use klamm_wire::messages::alter_user_scram_credentials::AlterUserScramCredentialsRequest;
use klamm_wire::messages::create_acls::CreateAclsRequest;
use klamm_wire::messages::create_partitions::CreatePartitionsRequest;
use klamm_wire::messages::create_topics::CreateTopicsRequest;
use klamm_wire::messages::delete_acls::DeleteAclsRequest;
use klamm_wire::messages::delete_topics::DeleteTopicsRequest;
use klamm_wire::messages::describe_quorum::DescribeQuorumRequest;
use klamm_wire::messages::elect_leaders::ElectLeadersRequest;
use klamm_wire::messages::incremental_alter_configs::IncrementalAlterConfigsRequest;
use klamm_wire::messages::permits::{AlterPermitsRequest, DescribePermitsRequest};
use klamm_wire::messages::rebalance::{AlterRebalanceRequest, DescribeRebalanceRequest};
use klamm_wire::messages::unregister_broker::UnregisterBrokerRequest;
use klamm_wire::messages::update_features::UpdateFeaturesRequest;
use klamm_wire::{ApiKey, ErrorCode, Message, NodeId, Request};

use super::ActiveController;
use crate::quorum::format::Generation;
use crate::quorum::messages::JoinRequest;

klamm_wire::messages! {
    pub(crate) struct EnvelopeRequest [0..=0, flexible 0.., key ApiKey::CONTROLLER_ENVELOPE => EnvelopeResponse] {
        cluster: String,
        generation: Generation,
        sender: NodeId,
        api_key: ApiKey,
        api_version: i16,
        body: Bytes,
    }

    pub(crate) struct EnvelopeResponse [0..=0, flexible 0..] {
        error_code: ErrorCode,
        image_version: u64,
        body: Bytes,
    }
}

impl ActiveController {
    pub async fn open_envelope(&self, envelope: &EnvelopeRequest) -> EnvelopeResponse {
        match self.route(envelope).await {
            Ok(body) => {
                let image_version = self.quorum.image().version();
                EnvelopeResponse { error_code: ErrorCode::NONE, image_version, body }
            }
            Err(error_code) => EnvelopeResponse { error_code, ..EnvelopeResponse::default() },
        }
    }

    async fn route(&self, envelope: &EnvelopeRequest) -> Result<Bytes, ErrorCode> {
        if envelope.cluster != self.quorum.cluster_id()
            || envelope.generation != self.quorum.generation()
        {
            return Err(ErrorCode::INCONSISTENT_CLUSTER_ID);
        }
        self.check_active()?;
        match envelope.api_key {
            BrokerHeartbeatRequest::KEY => answer(envelope, |it| self.heartbeat(it)).await,
            RegisterBrokerRequest::KEY => self.decide_on::<RegisterBrokerRequest>(envelope).await,
            AlterIsrRequest::KEY => self.decide_on::<AlterIsrRequest>(envelope).await,
            AllocateProducerIdsRequest::KEY => {
                self.decide_on::<AllocateProducerIdsRequest>(envelope).await
            }
            CreateTopicsRequest::KEY => self.decide_on::<CreateTopicsRequest>(envelope).await,
            DeleteTopicsRequest::KEY => self.decide_on::<DeleteTopicsRequest>(envelope).await,
            CreatePartitionsRequest::KEY => {
                self.decide_on::<CreatePartitionsRequest>(envelope).await
            }
            AlterConfigsRequest::KEY => self.decide_on::<AlterConfigsRequest>(envelope).await,
            IncrementalAlterConfigsRequest::KEY => {
                self.decide_on::<IncrementalAlterConfigsRequest>(envelope).await
            }
            CreateAclsRequest::KEY => self.decide_on::<CreateAclsRequest>(envelope).await,
            DeleteAclsRequest::KEY => self.decide_on::<DeleteAclsRequest>(envelope).await,
            AlterClientQuotasRequest::KEY => {
                self.decide_on::<AlterClientQuotasRequest>(envelope).await
            }
            AlterUserScramCredentialsRequest::KEY => {
                self.decide_on::<AlterUserScramCredentialsRequest>(envelope).await
            }
            ElectLeadersRequest::KEY => self.decide_on::<ElectLeadersRequest>(envelope).await,
            AlterPartitionReassignmentsRequest::KEY => {
                self.decide_on::<AlterPartitionReassignmentsRequest>(envelope).await
            }
            UnregisterBrokerRequest::KEY => {
                self.decide_on::<UnregisterBrokerRequest>(envelope).await
            }
            AlterRebalanceRequest::KEY => answer(envelope, |it| self.alter_rebalance(it)).await,
            DescribeRebalanceRequest::KEY => {
                answer(envelope, async |_: DescribeRebalanceRequest| self.describe_rebalance())
                    .await
            }
            AlterPermitsRequest::KEY => answer(envelope, |it| self.alter_permits(it)).await,
            DescribePermitsRequest::KEY => {
                answer(envelope, |_: DescribePermitsRequest| self.describe_permits()).await
            }
            UpdateFeaturesRequest::KEY => answer(envelope, |it| self.update_features(it)).await,
            JoinRequest::KEY => {
                answer(envelope, async |it: JoinRequest| Ok(self.quorum.handle_join(it).await))
                    .await
            }
            DescribeQuorumRequest::KEY => {
                answer(envelope, async |it: DescribeQuorumRequest| Ok(self.quorum.describe(&it)))
                    .await
            }
            _ => Err(ErrorCode::UNSUPPORTED_VERSION),
        }
    }

    async fn decide_on<R: ControllerRequest>(
        &self,
        envelope: &EnvelopeRequest,
    ) -> Result<Bytes, ErrorCode> {
        answer(envelope, |request: R| self.execute(request, envelope.api_version)).await
    }
}

async fn answer<R: Request, F: Future<Output = Result<R::Response, ErrorCode>>>(
    envelope: &EnvelopeRequest,
    handle: impl FnOnce(R) -> F,
) -> Result<Bytes, ErrorCode> {
    let version = envelope.api_version;
    if !R::VERSIONS.contains(version) {
        return Err(ErrorCode::UNSUPPORTED_VERSION);
    }
    let request = R::decode(&mut envelope.body.clone(), version);
    let response = handle(request.map_err(|_| ErrorCode::INVALID_REQUEST)?).await?;
    response.to_bytes(version).map_err(|_| ErrorCode::UNKNOWN_SERVER_ERROR)
}
