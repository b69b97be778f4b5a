//! The one list of APIs. Requests are routed by it and `ApiVersions` is answered from it, so
//! nothing can be advertised that is not served. Each is screened by its [`Guarded`] first.

use std::sync::Arc;

use bytes::Bytes;
use klamm_metadata::view;
use klamm_wire::frame::decode_request;
use klamm_wire::messages::{
    add_offsets_to_txn, add_partitions_to_txn, alter_client_quotas, alter_configs,
    alter_partition_reassignments, alter_user_scram_credentials, api_versions,
    consumer_group_describe, consumer_group_heartbeat, create_acls, create_partitions,
    create_topics, delete_acls, delete_groups, delete_records, delete_topics, describe_acls,
    describe_client_quotas, describe_cluster, describe_configs, describe_groups, describe_lag,
    describe_log_dirs, describe_members, describe_producers, describe_quorum,
    describe_topic_partitions, describe_transactions, describe_user_scram_credentials,
    elect_leaders, end_txn, fetch, find_coordinator, heartbeat, incremental_alter_configs,
    init_producer_id, join_group, leave_group, list_config_resources, list_groups, list_offsets,
    list_partition_reassignments, list_transactions, measure_partitions, metadata, offset_commit,
    offset_delete, offset_fetch, offset_for_leader_epoch, permits, produce, rebalance, resets,
    sasl_authenticate, sasl_handshake, sync_group, txn_offset_commit, unregister_broker,
    update_features, validate_settings, write_txn_markers,
};
use klamm_wire::{ApiKey, DecodeError, Message, Request, VersionRange};

use self::Audience::{Anyone, Clients, Nodes};
use super::guard::{Guarded, Verdict};
use super::{RequestContext, Started, acls, admin, cluster, log_dirs, offsets, producer_ids};
use crate::broker::Broker;
use crate::controller::EnvelopeRequest;
use crate::network::Door;
use crate::quorum::messages as raft;
use crate::{groups, lag, security, transactions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Audience {
    /// On every listener but the controller's, once the broker has started.
    Clients,
    /// On the listener that takes Raft.
    Nodes,
    Anyone,
}

pub(super) struct Api {
    pub key: ApiKey,
    pub versions: VersionRange,
    pub audience: Audience,
    pub start: fn(Arc<Broker>, RequestContext, Bytes) -> Result<Started, DecodeError>,
}

macro_rules! api {
    ($audience:expr, $request:ty, |$broker:ident, $context:ident, $body:ident| $response:expr) => {
        Api {
            key: <$request>::KEY,
            versions: <$request>::VERSIONS,
            audience: $audience,
            start: |$broker, $context, frame| {
                let mut $body = decode_request::<$request>(frame, $context.version)?;
                Ok(Started::in_turn(async move {
                    let response = match $body.screen(&$context.access, $context.version) {
                        Verdict::Refuse(response) => response,
                        verdict => verdict.amend($response),
                    };
                    $context.encode::<$request>(&response)
                }))
            },
        }
    };
    ($audience:expr, $request:ty, $handler:path) => {
        api!($audience, $request, |broker, context, body| $handler(&broker, &context, body).await)
    };
}

static APIS: &[Api] = &[
    Api {
        key: ApiKey::PRODUCE,
        versions: produce::ProduceRequest::VERSIONS,
        audience: Clients,
        start: super::produce::start,
    },
    api!(Clients, fetch::FetchRequest, super::fetch::handle),
    api!(Clients, list_offsets::ListOffsetsRequest, offsets::list),
    api!(Clients, metadata::MetadataRequest, cluster::metadata),
    api!(Clients, offset_commit::OffsetCommitRequest, groups::offset_commit),
    api!(Clients, offset_fetch::OffsetFetchRequest, groups::offset_fetch),
    api!(Clients, find_coordinator::FindCoordinatorRequest, super::find_coordinator::handle),
    api!(Clients, join_group::JoinGroupRequest, groups::join_group),
    api!(Clients, heartbeat::HeartbeatRequest, groups::heartbeat),
    api!(Clients, leave_group::LeaveGroupRequest, groups::leave_group),
    api!(Clients, sync_group::SyncGroupRequest, groups::sync_group),
    api!(
        Clients,
        consumer_group_heartbeat::ConsumerGroupHeartbeatRequest,
        groups::consumer_group_heartbeat
    ),
    api!(
        Clients,
        consumer_group_describe::ConsumerGroupDescribeRequest,
        groups::consumer_group_describe
    ),
    api!(Clients, describe_groups::DescribeGroupsRequest, groups::describe_groups),
    api!(Clients, list_groups::ListGroupsRequest, groups::list_groups),
    api!(Anyone, api_versions::ApiVersionsRequest, |broker, context, request| {
        cluster::api_versions(&broker.image(), &context, &request)
    }),
    api!(Clients, create_topics::CreateTopicsRequest, admin::forward),
    api!(Clients, delete_topics::DeleteTopicsRequest, admin::forward),
    api!(Clients, delete_records::DeleteRecordsRequest, super::delete_records::handle),
    api!(Clients, init_producer_id::InitProducerIdRequest, producer_ids::init),
    api!(
        Clients,
        offset_for_leader_epoch::OffsetForLeaderEpochRequest,
        |broker, context, request| offsets::for_leader_epoch(&broker, request)
    ),
    api!(Clients, add_partitions_to_txn::AddPartitionsToTxnRequest, transactions::add_partitions),
    api!(Clients, add_offsets_to_txn::AddOffsetsToTxnRequest, transactions::add_offsets),
    api!(Clients, end_txn::EndTxnRequest, transactions::end),
    api!(Clients, write_txn_markers::WriteTxnMarkersRequest, transactions::write_markers),
    api!(Clients, txn_offset_commit::TxnOffsetCommitRequest, groups::txn_offset_commit),
    api!(Clients, describe_acls::DescribeAclsRequest, |broker, context, it| acls::describe(
        &broker, &it
    )),
    api!(Clients, create_acls::CreateAclsRequest, acls::alter),
    api!(Clients, delete_acls::DeleteAclsRequest, acls::alter),
    api!(Anyone, sasl_handshake::SaslHandshakeRequest, |_broker, context, request| {
        security::handshake(&context.connection, &request, context.version)
    }),
    api!(Anyone, sasl_authenticate::SaslAuthenticateRequest, |broker, context, request| {
        security::authenticate(&broker, &context.connection, request).await?
    }),
    api!(Clients, describe_configs::DescribeConfigsRequest, |broker, context, request| {
        cluster::describe_configs(&broker, &request)
    }),
    api!(Clients, alter_configs::AlterConfigsRequest, admin::forward),
    api!(Clients, describe_log_dirs::DescribeLogDirsRequest, log_dirs::describe),
    api!(Clients, create_partitions::CreatePartitionsRequest, admin::forward),
    api!(Clients, delete_groups::DeleteGroupsRequest, groups::delete_groups),
    api!(Clients, elect_leaders::ElectLeadersRequest, admin::forward),
    api!(Clients, incremental_alter_configs::IncrementalAlterConfigsRequest, admin::forward),
    api!(
        Clients,
        list_partition_reassignments::ListPartitionReassignmentsRequest,
        |broker, context, request| klamm_metadata::view::list_reassignments(
            &broker.image(),
            &request
        )
    ),
    api!(
        Clients,
        alter_partition_reassignments::AlterPartitionReassignmentsRequest,
        admin::forward
    ),
    api!(Clients, unregister_broker::UnregisterBrokerRequest, admin::forward),
    api!(Clients, rebalance::AlterRebalanceRequest, admin::forward),
    api!(Clients, rebalance::DescribeRebalanceRequest, admin::forward),
    api!(Clients, permits::AlterPermitsRequest, admin::forward),
    api!(Clients, permits::DescribePermitsRequest, admin::forward),
    api!(Clients, update_features::UpdateFeaturesRequest, admin::forward),
    api!(Clients, offset_delete::OffsetDeleteRequest, groups::offset_delete),
    api!(
        Clients,
        describe_client_quotas::DescribeClientQuotasRequest,
        |broker, context, request| view::describe_quotas(&broker.image(), &request)
    ),
    api!(Clients, alter_client_quotas::AlterClientQuotasRequest, admin::forward),
    api!(Clients, alter_user_scram_credentials::AlterUserScramCredentialsRequest, admin::forward),
    api!(
        Clients,
        describe_user_scram_credentials::DescribeUserScramCredentialsRequest,
        |broker, context, request| view::describe_users(&broker.image(), &request)
    ),
    api!(Anyone, describe_quorum::DescribeQuorumRequest, admin::forward),
    api!(Clients, describe_cluster::DescribeClusterRequest, |broker, context, request| {
        cluster::describe(&broker, &context, &request)
    }),
    api!(Clients, describe_producers::DescribeProducersRequest, |broker, context, request| {
        super::describe_producers::handle(&broker, &request)
    }),
    api!(
        Clients,
        describe_transactions::DescribeTransactionsRequest,
        |broker, context, request| transactions::describe(&broker, &request)
    ),
    api!(Clients, list_transactions::ListTransactionsRequest, |broker, context, request| {
        transactions::list(&broker, &request)
    }),
    api!(Clients, list_config_resources::ListConfigResourcesRequest, |broker, context, request| {
        view::list_config_resources(&broker.image(), &request, context.version, context.listener())
    }),
    api!(
        Clients,
        describe_topic_partitions::DescribeTopicPartitionsRequest,
        |broker, context, request| {
            cluster::describe_topic_partitions(&broker, &context, &request)
        }
    ),
    api!(Nodes, raft::DiscoverRequest, |broker, context, it| broker.quorum.handle_discover(it)),
    api!(Nodes, raft::AppendRequest, |broker, context, it| broker.quorum.handle_append(it).await),
    api!(Nodes, raft::VoteRequest, |broker, context, it| broker.quorum.handle_vote(it).await),
    api!(Nodes, raft::SnapshotRequest, |broker, context, it| broker
        .quorum
        .handle_snapshot(it)
        .await),
    api!(Nodes, raft::TransferRequest, |broker, context, it| broker
        .quorum
        .handle_transfer(it)
        .await),
    api!(Nodes, EnvelopeRequest, |broker, context, envelope| {
        context.connection.broker.get_or_init(|| envelope.sender);
        broker.active_controller.open_envelope(&envelope).await
    }),
    api!(Clients, validate_settings::ValidateSettingsRequest, |_broker, context, request| {
        klamm_metadata::settings::validate_settings(&request)
    }),
    api!(Clients, describe_lag::DescribeLagRequest, lag::describe),
    api!(Clients, measure_partitions::MeasurePartitionsRequest, lag::measure_partitions),
    api!(Clients, describe_members::DescribeMembersRequest, groups::describe_members),
    api!(Clients, resets::ResetOffsetsRequest, groups::reset_offsets),
    api!(Clients, resets::DescribeResetsRequest, groups::describe_resets),
];

pub(super) fn served_on(door: &Door) -> impl Iterator<Item = &'static Api> {
    APIS.iter().filter(|api| match api.audience {
        Clients => !door.listener.is_controller,
        Nodes => door.takes_raft,
        Anyone => true,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::security::rights::{NODE, Right, needs};

    const MANUAL: &str = include_str!("../../../../docs/security.md");

    #[test]
    fn the_table_of_rights_has_every_api_that_is_served_and_no_other() {
        let served: BTreeSet<_> = APIS.iter().map(|api| api.key).collect();
        let listed: BTreeSet<_> =
            (0..=i16::MAX).map(ApiKey).filter(|key| needs(*key).is_some()).collect();
        assert_eq!(served, listed);
        for api in APIS.iter().filter(|api| api.audience == Nodes) {
            assert_eq!(needs(api.key).unwrap().always, [NODE]);
        }
    }

    #[test]
    fn the_manual_gives_the_rights_of_every_api() {
        let list = |rights: &[Right]| {
            Vec::from_iter(rights.iter().map(|(op, kind)| format!("{kind} {op}"))).join(", ")
        };
        let mut rows: Vec<(String, Vec<String>)> = Vec::new();
        for api in APIS {
            let needs = needs(api.key).unwrap();
            let rights = format!("{} | {}", list(needs.always), list(needs.sometimes));
            match rows.iter_mut().find(|(other, _)| *other == rights) {
                Some((_, names)) => names.push(api.key.to_string()),
                None => rows.push((rights, vec![api.key.to_string()])),
            }
        }
        let rows =
            rows.iter().map(|(rights, names)| format!("| {} | {rights} |\n", names.join(", ")));
        let table: String = rows.collect();
        assert!(MANUAL.contains(&table), "the table should be:\n{table}");
    }
}
