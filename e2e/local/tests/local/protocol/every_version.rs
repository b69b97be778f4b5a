//! Every advertised version of every API does its job.

use std::collections::BTreeSet;

use klamm_client::Connection;
use klamm_local_tests::{Cluster, eventually};
use klamm_wire::batch::Compression;
use klamm_wire::messages::{
    add_offsets_to_txn, add_partitions_to_txn, alter_client_quotas, alter_configs,
    alter_partition_reassignments, alter_user_scram_credentials, api_versions,
    consumer_group_describe, consumer_group_heartbeat, create_acls, create_partitions,
    create_topics, delete_acls, delete_groups, delete_topics, describe_acls,
    describe_client_quotas, describe_cluster, describe_configs, describe_groups, describe_lag,
    describe_log_dirs, describe_members, describe_quorum, describe_topic_partitions,
    describe_transactions, describe_user_scram_credentials, elect_leaders, find_coordinator,
    heartbeat, incremental_alter_configs, init_producer_id, leave_group, list_config_resources,
    list_groups, list_partition_reassignments, list_transactions, measure_partitions, metadata,
    offset_delete, offset_for_leader_epoch, permits, rebalance, resets, sasl_authenticate,
    sasl_handshake, sync_group, unregister_broker, update_features, validate_settings,
    write_txn_markers,
};
use klamm_wire::quota::{Entity, PRODUCER_BYTE_RATE};
use klamm_wire::{ApiKey, ErrorCode, NodeId, ProducerId, Request};

use super::delete_records::delete_request;
use super::dynamic_settings::producers_request;
use super::groups::{
    PROTOCOL_TYPE, commit_request, coordinator, fetch_offset_request, join_request,
};
use crate::raw::{Ask, LATEST, Partition, batch, builder, only, values};
use crate::transactor::{Transactor, send};

const TOPIC_RESOURCE: i8 = 2;
/// Raft and the controller's envelope, which the brokers' own traffic covers.
const BETWEEN_NODES: std::ops::Range<i16> = 10_000..10_040;

/// The life of a topic and a group, with each API at the advertised version nearest to `round`.
struct Tour {
    connection: Connection,
    round: i16,
    name: String,
    covered: BTreeSet<(ApiKey, i16)>,
}

/// One broker, so that it leads and coordinates everything.
#[tokio::test]
async fn every_advertised_api_works_at_every_advertised_version() {
    let cluster = Cluster::builder(1).steady().start().await;
    let connection = cluster.nodes()[0].connect().await;
    let advertised: BTreeSet<_> = (connection.peer_versions().iter())
        .filter(|(key, _)| !BETWEEN_NODES.contains(&key.0))
        .flat_map(|(&key, versions)| versions.iter().map(move |version| (key, version)))
        .collect();
    let mut tour = Tour { connection, round: 0, name: String::new(), covered: BTreeSet::new() };
    for round in 0..=advertised.iter().map(|&(_, version)| version).max().unwrap() {
        (tour.round, tour.name) = (round, format!("round-{round}"));
        eprintln!("{}", tour.name);
        tour.describe_the_cluster().await;
        let mut partition = tour.create_the_topic(&cluster).await;
        tour.change_its_settings().await;
        tour.write_and_read(&mut partition).await;
        tour.inspect_and_clear_the_log(&mut partition).await;
        tour.try_to_move_it().await;
        tour.prepare_an_upgrade().await;
        tour.ask_for_what_is_absent().await;
        tour.add_a_user().await;
        coordinator(&cluster, &tour.name).await;
        tour.be_a_member().await;
        tour.be_a_consumer_that_lags(&partition).await;
        tour.reset_once(&partition).await;
        tour.keep_an_offset(&partition).await;
        tour.transact(&cluster, &mut partition).await;
        tour.grow_and_delete_the_topic().await;
    }
    let missed = &advertised - &tour.covered;
    assert!(missed.is_empty(), "advertised, and not tried: {missed:?}");
}

impl Tour {
    async fn ask<R: Request>(&mut self, request: &R) -> R::Response {
        let versions = self.connection.peer_versions()[&R::KEY];
        let version = self.round.clamp(versions.min, versions.max);
        self.covered.insert((R::KEY, version));
        self.connection.ask_at(request, version).await
    }

    async fn describe_the_cluster(&mut self) {
        let hello = api_versions::ApiVersionsRequest {
            client_software_name: "tour".into(),
            client_software_version: "1".into(),
        };
        assert_eq!(self.ask(&hello).await.api_keys.len(), self.connection.peer_versions().len());
        let cluster = self.ask(&describe_cluster::DescribeClusterRequest::default()).await;
        assert_eq!(only(cluster.brokers).broker_id.0, 1);
        let log = describe_quorum::TopicRequest {
            topic_name: "__cluster_metadata".into(),
            partitions: vec![Default::default()],
        };
        let quorum = self.ask(&describe_quorum::DescribeQuorumRequest { topics: vec![log] }).await;
        assert_eq!(only(only(quorum.topics).partitions).leader_id.0, 1);
    }

    async fn create_the_topic(&mut self, cluster: &Cluster) -> Partition {
        let name = self.name.clone();
        let topic = create_topics::CreatableTopic {
            name: name.clone(),
            num_partitions: 1,
            replication_factor: 1,
            ..Default::default()
        };
        let create =
            create_topics::CreateTopicsRequest { topics: vec![topic], ..Default::default() };
        assert_eq!(only(self.ask(&create).await.topics).error_code, ErrorCode::NONE);
        assert_eq!(
            only(self.ask(&create).await.topics).error_code,
            ErrorCode::TOPIC_ALREADY_EXISTS
        );
        let admin = cluster.admin();
        let created =
            eventually("the topic", async || admin.describe_topic(&name).await.unwrap()).await;

        let wanted =
            metadata::MetadataRequestTopic { name: Some(name.clone()), ..Default::default() };
        let request =
            metadata::MetadataRequest { topics: Some(vec![wanted]), ..Default::default() };
        assert_eq!(only(only(self.ask(&request).await.topics).partitions).leader_id.0, 1);
        let request = describe_topic_partitions::DescribeTopicPartitionsRequest {
            topics: vec![describe_topic_partitions::TopicRequest { name: name.clone() }],
            ..Default::default()
        };
        assert_eq!(only(only(self.ask(&request).await.topics).partitions).leader_id.0, 1);
        let wanted = elect_leaders::TopicPartitions { topic: name, partitions: vec![0] };
        let request = elect_leaders::ElectLeadersRequest {
            topic_partitions: Some(vec![wanted]),
            ..Default::default()
        };
        let elected =
            only(only(self.ask(&request).await.replica_election_results).partition_result);
        assert_eq!(elected.error_code, ErrorCode::ELECTION_NOT_NEEDED);
        Partition::open(cluster, &created, 0).await
    }

    async fn change_its_settings(&mut self) {
        let request = validate_settings::ValidateSettingsRequest {
            resource_type: TOPIC_RESOURCE,
            settings: vec![validate_settings::Setting {
                name: "flush.ms".into(),
                value: "7".into(),
            }],
        };
        assert_eq!(only(self.ask(&request).await.results).message, None);

        let resource = alter_configs::AlterConfigsResource {
            resource_type: TOPIC_RESOURCE,
            resource_name: self.name.clone(),
            configs: vec![alter_configs::AlterableConfig {
                name: "retention.ms".into(),
                value: Some("-1".into()),
            }],
        };
        let request =
            alter_configs::AlterConfigsRequest { resources: vec![resource], validate_only: false };
        assert_eq!(only(self.ask(&request).await.responses).error_code, ErrorCode::NONE);

        let resource = incremental_alter_configs::AlterConfigsResource {
            resource_type: TOPIC_RESOURCE,
            resource_name: self.name.clone(),
            configs: vec![incremental_alter_configs::AlterableConfig {
                name: "segment.ms".into(),
                config_operation: 0,
                value: Some("777".into()),
            }],
        };
        let request = incremental_alter_configs::IncrementalAlterConfigsRequest {
            resources: vec![resource],
            validate_only: false,
        };
        assert_eq!(only(self.ask(&request).await.responses).error_code, ErrorCode::NONE);

        let resource = describe_configs::DescribeConfigsResource {
            resource_type: TOPIC_RESOURCE,
            resource_name: self.name.clone(),
            configuration_keys: Some(vec!["retention.ms".into(), "segment.ms".into()]),
        };
        let request = describe_configs::DescribeConfigsRequest {
            resources: vec![resource],
            include_synonyms: true,
            include_documentation: true,
        };
        let configs = only(self.ask(&request).await.results).configs;
        let found: BTreeSet<_> =
            configs.iter().map(|it| (&*it.name, it.value.as_deref())).collect();
        assert_eq!(found, [("retention.ms", Some("-1")), ("segment.ms", Some("777"))].into());
    }

    async fn write_and_read(&mut self, partition: &mut Partition) {
        let request = init_producer_id::InitProducerIdRequest {
            transactional_id: None,
            ..Default::default()
        };
        let producer = self.ask(&request).await;
        assert_eq!((producer.error_code, producer.producer_epoch), (ErrorCode::NONE, 0));

        let written = self.ask(&partition.produce_request(batch(&["a", "b"]))).await;
        let written = only(only(written.responses).partition_responses);
        if self.round < 3 {
            assert_eq!(written.error_code, ErrorCode::UNSUPPORTED_VERSION);
            partition.append(batch(&["a", "b"])).await;
        } else {
            assert_eq!((written.error_code, written.base_offset), (ErrorCode::NONE, 0));
        }

        let fetched = self.ask(&partition.fetch_request(0)).await;
        assert_eq!(values(&only(only(fetched.responses).partitions)), ["a", "b"]);
        let listed = self.ask(&partition.list_offsets_request(LATEST)).await;
        assert_eq!(only(only(listed.topics).partitions).offset, 2);
        let request = offset_for_leader_epoch::OffsetForLeaderEpochRequest {
            topics: vec![offset_for_leader_epoch::OffsetForLeaderTopic {
                topic: self.name.clone(),
                partitions: vec![Default::default()],
            }],
            ..Default::default()
        };
        assert_eq!(only(only(self.ask(&request).await.topics).partitions).end_offset, 2);
    }

    async fn inspect_and_clear_the_log(&mut self, partition: &mut Partition) {
        let records = builder(Compression::None, &["c"]).producer(ProducerId(7), 0, 0);
        partition.append(records.build().unwrap()).await;
        let described = self.ask(&producers_request(&self.name)).await;
        let producer = only(only(only(described.topics).partitions).active_producers);
        assert_eq!(producer.producer_id, ProducerId(7));

        let topic = describe_log_dirs::DescribableLogDirTopic {
            topic: self.name.clone(),
            partitions: vec![0],
        };
        let request = describe_log_dirs::DescribeLogDirsRequest { topics: Some(vec![topic]) };
        let replica = only(only(only(self.ask(&request).await.results).topics).partitions);
        assert!(replica.partition_size > 0);

        // It waits for a checkpoint, so the rounds beyond its last version go without.
        if self.round <= self.connection.peer_versions()[&ApiKey::DELETE_RECORDS].max {
            let deleted = self.ask(&delete_request(&self.name, 1)).await;
            assert_eq!(only(only(deleted.topics).partitions).low_watermark, 1);
        }

        let request = list_config_resources::ListConfigResourcesRequest::default();
        let listed = self.ask(&request).await.config_resources;
        assert_eq!(listed.iter().any(|it| it.resource_name == self.name), self.round > 0);
    }

    /// There is nowhere to go, which the controller has to find out.
    async fn try_to_move_it(&mut self) {
        use alter_partition_reassignments::{
            AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
        };
        for (replicas, expected) in [
            (Some(vec![NodeId(1)]), ErrorCode::NONE),
            (Some(vec![NodeId(2)]), ErrorCode::INVALID_REPLICA_ASSIGNMENT),
            (None, ErrorCode::NO_REASSIGNMENT_IN_PROGRESS),
        ] {
            let partitions = vec![ReassignablePartition { partition_index: 0, replicas }];
            let topics = vec![ReassignableTopic { name: self.name.clone(), partitions }];
            let request = AlterPartitionReassignmentsRequest { topics, ..Default::default() };
            let result = only(only(self.ask(&request).await.responses).partitions);
            assert_eq!(result.error_code, expected);
        }

        let request = rebalance::AlterRebalanceRequest {
            action: rebalance::action::START,
            factors: vec![rebalance::TopicFactor { topic: self.name.clone(), factor: 2 }],
            ..Default::default()
        };
        assert_eq!(self.ask(&request).await.error_code, ErrorCode::INVALID_REPLICATION_FACTOR);
        let state = self.ask(&rebalance::DescribeRebalanceRequest {}).await;
        let broker = only(state.brokers);
        assert!(!state.is_running && broker.is_voter && broker.replicas > 0, "{broker:?}");

        let request = unregister_broker::UnregisterBrokerRequest { broker_id: NodeId(2) };
        assert_eq!(self.ask(&request).await.error_code, ErrorCode::BROKER_ID_NOT_REGISTERED);
    }

    async fn prepare_an_upgrade(&mut self) {
        let (holder, brokers) = (self.name.clone(), vec![NodeId(1)]);
        let take = permits::AlterPermitsRequest { holder, brokers, ..Default::default() };
        let granted = self.ask(&take).await;
        assert_eq!((granted.obstacle, granted.exposes_quorum), (None, true));
        let broker = only(self.ask(&permits::DescribePermitsRequest {}).await.brokers);
        assert_eq!(broker.permit_holder.as_ref(), Some(&self.name));
        let give_back = permits::AlterPermitsRequest { action: permits::action::RETURN, ..take };
        assert_eq!(self.ask(&give_back).await.error_code, ErrorCode::NONE);

        for (level, expected) in [(1, ErrorCode::NONE), (2, ErrorCode::INVALID_UPDATE_VERSION)] {
            let feature_updates = vec![update_features::FeatureUpdateKey {
                feature: update_features::KLAMM_VERSION.into(),
                max_version_level: level,
                ..Default::default()
            }];
            let request =
                update_features::UpdateFeaturesRequest { feature_updates, ..Default::default() };
            let response = self.ask(&request).await;
            assert_eq!(response.error_code, expected);
            assert_eq!(response.results.len(), usize::from(level == 1 && self.round < 2));
        }
    }

    async fn ask_for_what_is_absent(&mut self) {
        let described = self.ask(&describe_acls::DescribeAclsRequest::default()).await;
        let create = create_acls::CreateAclsRequest { creations: vec![Default::default()] };
        let created = only(self.ask(&create).await.results);
        let delete = delete_acls::DeleteAclsRequest { filters: vec![Default::default()] };
        let deleted = only(self.ask(&delete).await.filter_results);
        let codes = [described.error_code, created.error_code, deleted.error_code];
        assert_eq!(codes, [ErrorCode::SECURITY_DISABLED; 3]);

        // Their work on a listener that takes them is in `security::logins`.
        let handshake = self.ask(&sasl_handshake::SaslHandshakeRequest::default()).await;
        let token = self.ask(&sasl_authenticate::SaslAuthenticateRequest::default()).await;
        assert_eq!([handshake.error_code, token.error_code], [ErrorCode::ILLEGAL_SASL_STATE; 2]);
        let request = list_partition_reassignments::ListPartitionReassignmentsRequest::default();
        let moves = self.ask(&request).await;
        assert_eq!((moves.error_code, moves.topics), (ErrorCode::NONE, vec![]));
    }

    async fn add_a_user(&mut self) {
        let upsertions = vec![alter_user_scram_credentials::ScramCredentialUpsertion {
            name: self.name.clone(),
            mechanism: 1,
            iterations: 5000,
            salt: "salt".into(),
            salted_password: vec![7; 32].into(),
        }];
        let add = alter_user_scram_credentials::AlterUserScramCredentialsRequest {
            upsertions,
            deletions: vec![],
        };
        assert_eq!(only(self.ask(&add).await.results).error_code, ErrorCode::NONE);
        let users =
            Some(vec![describe_user_scram_credentials::UserName { name: self.name.clone() }]);
        let request =
            describe_user_scram_credentials::DescribeUserScramCredentialsRequest { users };
        assert_eq!(only(only(self.ask(&request).await.results).credential_infos).iterations, 5000);

        let entity = Entity::user(&self.name).to_wire();
        let ops = vec![alter_client_quotas::OpData {
            key: PRODUCER_BYTE_RATE.into(),
            value: 9.0,
            remove: false,
        }];
        let entries = vec![alter_client_quotas::EntryData { entity: entity.clone(), ops }];
        let set = alter_client_quotas::AlterClientQuotasRequest { entries, validate_only: false };
        assert_eq!(only(self.ask(&set).await.entries).error_code, ErrorCode::NONE);
        let all = self.ask(&describe_client_quotas::DescribeClientQuotasRequest::default()).await;
        let own = all.entries.unwrap().into_iter().find(|it| it.entity == entity).unwrap();
        assert_eq!(only(own.values).value, 9.0);
    }

    async fn be_a_member(&mut self) {
        let group_id = self.name.clone();
        let request = find_coordinator::FindCoordinatorRequest {
            key: group_id.clone(),
            key_type: 0,
            coordinator_keys: vec![group_id.clone()],
        };
        let found = self.ask(&request).await;
        assert_eq!(found.coordinators.first().map_or(found.node_id, |it| it.node_id).0, 1);

        let mut joined = self.ask(&join_request(&group_id, "")).await;
        if joined.error_code == ErrorCode::MEMBER_ID_REQUIRED {
            joined = self.ask(&join_request(&group_id, &joined.member_id)).await;
        }
        assert_eq!((joined.error_code, joined.members.len()), (ErrorCode::NONE, 1));
        let (generation_id, member_id) = (joined.generation_id, joined.member_id);
        let request = sync_group::SyncGroupRequest {
            group_id: group_id.clone(),
            generation_id,
            member_id: member_id.clone(),
            group_instance_id: None,
            protocol_type: Some(PROTOCOL_TYPE.into()),
            protocol_name: joined.protocol_name,
            assignments: vec![sync_group::SyncGroupRequestAssignment {
                member_id: member_id.clone(),
                assignment: "share".into(),
            }],
        };
        assert_eq!(self.ask(&request).await.assignment, "share");
        let request = heartbeat::HeartbeatRequest {
            group_id: group_id.clone(),
            generation_id,
            member_id: member_id.clone(),
            group_instance_id: None,
        };
        assert_eq!(self.ask(&request).await.error_code, ErrorCode::NONE);

        let request = describe_groups::DescribeGroupsRequest {
            groups: vec![group_id.clone()],
            include_authorized_operations: true,
        };
        let described = only(self.ask(&request).await.groups);
        assert_eq!(only(described.members).member_assignment, "share");
        eventually("the group to be listed", async || {
            let listed = self.ask(&list_groups::ListGroupsRequest::default()).await.groups;
            listed.iter().any(|group| group.group_id == group_id)
        })
        .await;

        let leaver =
            leave_group::MemberIdentity { member_id: member_id.clone(), ..Default::default() };
        let request = leave_group::LeaveGroupRequest { group_id, member_id, members: vec![leaver] };
        let left = self.ask(&request).await;
        assert!(left.error_code.is_ok() && left.members.iter().all(|it| it.error_code.is_ok()));
    }

    async fn be_a_consumer_that_lags(&mut self, partition: &Partition) {
        let (group_id, topic_id) = (self.name.clone(), partition.topic_id);
        let mut request = consumer_group_heartbeat::ConsumerGroupHeartbeatRequest {
            group_id: group_id.clone(),
            member_id: "tourist".into(),
            rebalance_timeout_ms: 60_000,
            subscribed_topic_names: Some(vec![partition.topic.clone()]),
            topic_partitions: Some(Vec::new()),
            ..Default::default()
        };
        let assigned = only(self.ask(&request).await.assignment.unwrap().topic_partitions);
        assert_eq!((assigned.topic_id, assigned.partitions), (topic_id, vec![0]));
        let describe = consumer_group_describe::ConsumerGroupDescribeRequest {
            group_ids: vec![group_id.clone()],
            include_authorized_operations: true,
        };
        assert_eq!(only(only(self.ask(&describe).await.groups).members).member_id, "tourist");
        let describe = describe_members::DescribeMembersRequest { group_id: group_id.clone() };
        assert_eq!(only(only(self.ask(&describe).await.members).assignment).partitions, [0]);

        let probes = vec![measure_partitions::Probe { topic_id, ..Default::default() }];
        let measure = measure_partitions::MeasurePartitionsRequest { probes };
        let end_offset = only(self.ask(&measure).await.measurements).high_watermark;
        assert!(end_offset > 0);
        let lag =
            describe_lag::DescribeLagRequest { group_id: Some(group_id), also_topics: Vec::new() };
        let lag = only(only(only(self.ask(&lag).await.groups).topics).partitions);
        assert_eq!((lag.end_offset, lag.owner.as_deref()), (end_offset, Some("tourist")));

        request.member_epoch = consumer_group_heartbeat::member_epoch::LEAVE;
        assert_eq!(self.ask(&request).await.error_code, ErrorCode::NONE);
    }

    async fn reset_once(&mut self, partition: &Partition) {
        let partitions = vec![resets::WantedOffset { index: 0, offset: 1 }];
        let request = resets::ResetOffsetsRequest {
            group_id: self.name.clone(),
            reset_id: "once".into(),
            topics: vec![resets::WantedTopic { name: partition.topic.clone(), partitions }],
        };
        let done = self.ask(&request).await;
        assert_eq!((done.error_code, done.is_repeat), (ErrorCode::NONE, false));
        let request = resets::DescribeResetsRequest { group_id: self.name.clone(), reset_id: None };
        assert_eq!(self.ask(&request).await.resets, [done.reset]);
    }

    async fn keep_an_offset(&mut self, partition: &Partition) {
        let group_id = self.name.clone();
        let committed = self.ask(&commit_request(&group_id, partition, 2, "note")).await;
        assert_eq!(only(only(committed.topics).partitions).error_code, ErrorCode::NONE);
        let fetched = self.ask(&fetch_offset_request(&group_id, partition)).await;
        let found = if fetched.groups.is_empty() {
            let found = only(only(fetched.topics).partitions);
            (found.committed_offset, found.metadata)
        } else {
            let found = only(only(only(fetched.groups).topics).partitions);
            (found.committed_offset, found.metadata)
        };
        assert_eq!(found, (2, Some("note".into())));

        let request = offset_delete::OffsetDeleteRequest {
            group_id: group_id.clone(),
            topics: vec![offset_delete::OffsetDeleteRequestTopic {
                name: partition.topic.clone(),
                partitions: vec![Default::default()],
            }],
        };
        let deleted = only(only(self.ask(&request).await.topics).partitions);
        assert_eq!(deleted.error_code, ErrorCode::NONE);
        let request = delete_groups::DeleteGroupsRequest { groups_names: vec![group_id] };
        assert_eq!(only(self.ask(&request).await.results).error_code, ErrorCode::NONE);
    }

    async fn transact(&mut self, cluster: &Cluster, partition: &mut Partition) {
        let mut producer = Transactor::init(cluster, &self.name, 60_000).await;
        let (transactional_id, group_id) = (self.name.clone(), self.name.clone());
        let (producer_id, producer_epoch) = (producer.producer_id, producer.epoch);
        let mut add = producer.add_request(partition);
        add.transactions.push(add_partitions_to_txn::AddPartitionsToTxnTransaction {
            transactional_id: transactional_id.clone(),
            producer_id,
            producer_epoch,
            verify_only: false,
            topics: add.v3_and_below_topics.clone(),
        });
        let mut added = self.ask(&add).await;
        let topics = added
            .results_by_transaction
            .pop()
            .map_or(added.results_by_topic_v3_and_below, |it| it.topic_results);
        assert_eq!(only(only(topics).results_by_partition).partition_error_code, ErrorCode::NONE);
        let write = producer.produce_request(partition, "in a transaction");
        assert_eq!(send(partition, &write, self.round.clamp(3, 13)).await, ErrorCode::NONE);

        let add = add_offsets_to_txn::AddOffsetsToTxnRequest {
            transactional_id,
            producer_id,
            producer_epoch,
            group_id,
        };
        assert_eq!(self.ask(&add).await.error_code, ErrorCode::NONE);
        let staged = self.ask(&producer.offset_request(&self.name, 1)).await;
        assert_eq!(only(only(staged.topics).partitions).error_code, ErrorCode::NONE);

        let transactional_ids = vec![self.name.clone()];
        let described = self
            .ask(&describe_transactions::DescribeTransactionsRequest { transactional_ids })
            .await;
        assert_eq!(only(described.transaction_states).topics.len(), 2);
        let list = list_transactions::ListTransactionsRequest {
            state_filters: vec!["Ongoing".into()],
            ..Default::default()
        };
        assert_eq!(only(self.ask(&list).await.transaction_states).producer_id, producer_id);

        let topic = write_txn_markers::WritableTxnMarkerTopic {
            name: self.name.clone(),
            partition_indexes: vec![0],
        };
        let marker = write_txn_markers::WritableTxnMarker {
            producer_id,
            producer_epoch,
            topics: vec![topic],
            ..Default::default()
        };
        let written =
            self.ask(&write_txn_markers::WriteTxnMarkersRequest { markers: vec![marker] }).await;
        assert_eq!(only(only(only(written.markers).topics).partitions).error_code, ErrorCode::NONE);
        assert_eq!(self.ask(&producer.end_request(false)).await.error_code, ErrorCode::NONE);
    }

    async fn grow_and_delete_the_topic(&mut self) {
        let name = self.name.clone();
        let topic = create_partitions::CreatePartitionsTopic {
            name: name.clone(),
            count: 2,
            assignments: None,
        };
        let grow = create_partitions::CreatePartitionsRequest {
            topics: vec![topic],
            ..Default::default()
        };
        assert_eq!(only(self.ask(&grow).await.results).error_code, ErrorCode::NONE);
        assert_eq!(only(self.ask(&grow).await.results).error_code, ErrorCode::INVALID_PARTITIONS);

        let topic =
            delete_topics::DeleteTopicState { name: Some(name.clone()), ..Default::default() };
        let delete = delete_topics::DeleteTopicsRequest {
            topics: vec![topic],
            topic_names: vec![name],
            timeout_ms: 60_000,
        };
        assert_eq!(only(self.ask(&delete).await.responses).error_code, ErrorCode::NONE);
        let again = only(self.ask(&delete).await.responses);
        assert_eq!(again.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    }
}
