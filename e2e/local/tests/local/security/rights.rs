//! Every version of every API is refused without each right that it needs, and served with them.
//!
//! The rights here are written down from Kafka's source, apart from the broker's own table.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ops::RangeBounds;

use klamm_client::{Admin, Connection};
use klamm_local_tests::Cluster;
use klamm_wire::acl::Operation::{self, *};
use klamm_wire::acl::ResourceType::{self, Cluster as Whole, Group, Topic, TransactionalId};
use klamm_wire::messages::*;
use klamm_wire::quota::Entity;
use klamm_wire::{ApiKey, NodeId, Request};
use tokio::net::TcpStream;

use super::secured::{start_with_scram, with_scram};
use super::{SCRAM, add_user, allow, log_in, logged, login, replace_acls};
use crate::protocol::delete_records::delete_request;
use crate::protocol::dynamic_settings::producers_request;
use crate::protocol::groups::{commit_request, coordinator, fetch_offset_request};
use crate::raw::{Ask, LATEST, Partition, batch};
use crate::transactor::Transactor;

/// Of the topic, the group and the transactional id.
const NAME: &str = "guarded";
const NODE: Right = (ClusterAction, Whole);

type Right = (Operation, ResourceType);

struct Probe {
    admin: Admin,
    connection: Connection,
    covered: BTreeSet<(ApiKey, i16)>,
}

fn name() -> String {
    NAME.to_owned()
}

fn names() -> Vec<String> {
    vec![name()]
}

/// A message with only these fields set.
macro_rules! with {
    ($($message:ident)::+ { $($field:ident: $value:expr),* }) => {{
        let mut message = $($message)::+::default();
        $(message.$field = $value;)*
        message
    }};
}

#[tokio::test]
async fn every_api_is_refused_without_each_of_its_rights_and_served_with_them() {
    let cluster = start_with_scram(with_scram(1)).await;
    let mut partition = Partition::create(&cluster, NAME, &[]).await;
    coordinator(&cluster, NAME).await.1.ask(&commit_request(NAME, &partition, 0, "")).await;
    let mut producer = Transactor::init(&cluster, NAME, 600_000).await;
    producer.write(&mut partition, "open").await;
    add_user(&cluster.admin(), "probe").await;
    let connection = log_in(cluster.nodes()[0].listener("SASL"), "probe").await;
    let advertised = connection.peer_versions().clone();
    let mut probe = Probe { admin: cluster.admin(), connection, covered: BTreeSet::new() };

    // First, while the log still has room for refusals.
    between_nodes(&cluster, &advertised.keys().copied().collect()).await;
    probe.records(&partition, &mut producer).await;
    probe.groups(&partition).await;
    probe.group_tools().await;
    probe.transactions(&partition, &producer).await;
    probe.settings().await;
    probe.the_cluster().await;
    probe.topics(&partition).await;

    // These need nothing, here as in Kafka. `visibility` tests what `DescribeCluster` holds back.
    let open = [
        ApiKey::API_VERSIONS,
        ApiKey::SASL_HANDSHAKE,
        ApiKey::SASL_AUTHENTICATE,
        ApiKey::DESCRIBE_CLUSTER,
        ApiKey::VALIDATE_SETTINGS,
    ];
    let versions =
        advertised.iter().flat_map(|(&key, it)| it.iter().map(move |version| (key, version)));
    let missed: Vec<_> =
        versions.filter(|it| !probe.covered.contains(it) && !open.contains(&it.0)).collect();
    assert_eq!(
        missed,
        [0, 1, 2].map(|version| (ApiKey::PRODUCE, version)),
        "only those that nobody is served"
    );
}

/// What only the controller listener serves ends the connection of anyone but a node.
async fn between_nodes(cluster: &Cluster, for_clients: &BTreeSet<ApiKey>) {
    let node = &cluster.nodes()[0];
    let address = node.controller_address().unwrap();
    let served = log_in(address, "probe").await.peer_versions().clone();
    let own: Vec<_> = served.into_keys().filter(|key| !for_clients.contains(key)).collect();
    assert!(!own.is_empty());
    for key in own {
        let (mut near, mut socket) =
            (tokio::io::duplex(1 << 16), TcpStream::connect(address).await.unwrap());
        let security = klamm_client::Security { tls: None, login: Some(login(SCRAM, "probe")) };
        tokio::select! {
            opened = security.open(near.0, "", "probe") => drop(opened.unwrap()),
            _ = tokio::io::copy_bidirectional(&mut near.1, &mut socket) => panic!("no login"),
        }
        let mut socket = crate::raw::Socket(socket);
        socket
            .send_bytes(
                &[&[0, 0, 0, 11][..], &key.0.to_be_bytes(), b"\0\0\0\0\0\x09\xff\xff\0"].concat(),
            )
            .await;
        assert_eq!(socket.receive_frame().await, None);
        logged(node, &format!("it sent {key}, which only nodes may")).await;
    }
}

impl Probe {
    async fn needs<R: Request<Response: Debug>>(&mut self, rights: &[Right], request: R) {
        self.needs_at(.., rights, request).await;
    }

    async fn needs_at<R: Request<Response: Debug>>(
        &mut self,
        versions: impl RangeBounds<i16>,
        rights: &[Right],
        request: R,
    ) {
        self.check(versions, rights, request, |answer| answer.contains("_AUTHORIZATION_FAILED"))
            .await;
    }

    /// For a request whose answer leaves out what the caller may not see.
    async fn lists<R: Request<Response: Debug>>(
        &mut self,
        versions: impl RangeBounds<i16>,
        rights: &[Right],
        request: R,
    ) {
        self.check(versions, rights, request, |answer| !answer.contains(NAME)).await;
    }

    async fn check<R: Request<Response: Debug>>(
        &mut self,
        versions: impl RangeBounds<i16>,
        rights: &[Right],
        request: R,
        is_refusal: fn(&str) -> bool,
    ) {
        let versions: Vec<_> = R::VERSIONS.iter().filter(|it| versions.contains(it)).collect();
        for missing in rights.iter().map(Some).chain([None]) {
            let held = rights
                .iter()
                .filter(|it| Some(*it) != missing)
                .map(|&(op, kind)| allow("probe", op, kind, NAME));
            // A right to something else must not help.
            let elsewhere =
                missing.filter(|it| it.1 != Whole).map(|it| allow("probe", All, it.1, "elsewhere"));
            replace_acls(&self.admin, &held.chain(elsewhere).collect::<Vec<_>>()).await;
            for &version in &versions {
                let answer = format!("{:?}", self.connection.ask_at(&request, version).await);
                assert_eq!(
                    is_refusal(&answer),
                    missing.is_some(),
                    "{} v{version} without {missing:?}: {answer}",
                    R::KEY
                );
                self.covered.insert((R::KEY, version));
            }
        }
    }

    async fn records(&mut self, partition: &Partition, producer: &mut Transactor) {
        self.needs_at(3.., &[(Write, Topic)], partition.produce_request(batch(&["a"]))).await;
        let transactional = producer.produce_request(partition, "b");
        self.needs_at(3.., &[(Write, Topic), (Write, TransactionalId)], transactional).await;
        self.needs(&[(Read, Topic)], partition.fetch_request(0)).await;
        let mut follower =
            fetch::FetchRequest { replica_id: NodeId(2), ..partition.fetch_request(0) };
        follower.replica_state.replica_id = NodeId(2);
        self.needs_at(7.., &[NODE], follower.clone()).await;
        self.lists(..7, &[NODE], follower).await;
        self.needs(&[NODE], measure_partitions::MeasurePartitionsRequest::default()).await;
        self.needs(&[(Describe, Topic)], partition.list_offsets_request(LATEST)).await;
        let topics = vec![offset_for_leader_epoch::OffsetForLeaderTopic {
            topic: name(),
            partitions: vec![Default::default()],
        }];
        self.needs(
            &[(Describe, Topic)],
            with!(offset_for_leader_epoch::OffsetForLeaderEpochRequest { topics: topics }),
        )
        .await;
        self.needs(&[(Read, Topic)], producers_request(NAME)).await;
        self.needs(&[(Delete, Topic)], delete_request(NAME, i64::MAX)).await;
    }

    async fn groups(&mut self, partition: &Partition) {
        let find = find_coordinator::FindCoordinatorRequest {
            key: name(),
            key_type: 0,
            coordinator_keys: names(),
        };
        self.needs(&[(Describe, Group)], find.clone()).await;
        self.needs_at(
            1..,
            &[(Describe, TransactionalId)],
            find_coordinator::FindCoordinatorRequest { key_type: 1, ..find },
        )
        .await;
        let member = &[(Read, Group)];
        self.needs(member, with!(join_group::JoinGroupRequest { group_id: name() })).await;
        self.needs(member, with!(sync_group::SyncGroupRequest { group_id: name() })).await;
        self.needs(member, with!(heartbeat::HeartbeatRequest { group_id: name() })).await;
        self.needs(member, with!(leave_group::LeaveGroupRequest { group_id: name() })).await;
        let beat = with!(consumer_group_heartbeat::ConsumerGroupHeartbeatRequest {
            group_id: name(),
            subscribed_topic_names: Some(names())
        });
        self.needs(&[(Read, Group), (Describe, Topic)], beat).await;
        self.needs(&[(Read, Group), (Read, Topic)], commit_request(NAME, partition, 0, "")).await;
        self.needs(&[(Describe, Group), (Describe, Topic)], fetch_offset_request(NAME, partition))
            .await;
    }

    async fn group_tools(&mut self) {
        let describe = &[(Describe, Group)];
        self.needs(describe, with!(describe_groups::DescribeGroupsRequest { groups: names() }))
            .await;
        self.needs(
            describe,
            with!(consumer_group_describe::ConsumerGroupDescribeRequest { group_ids: names() }),
        )
        .await;
        self.needs(describe, describe_members::DescribeMembersRequest { group_id: name() }).await;
        self.needs(describe, with!(resets::DescribeResetsRequest { group_id: name() })).await;
        self.lists(.., describe, list_groups::ListGroupsRequest::default()).await;
        self.lists(.., &[(Describe, Whole)], list_groups::ListGroupsRequest::default()).await;
        self.lists(.., describe, describe_lag::DescribeLagRequest::default()).await;
        let lag = describe_lag::DescribeLagRequest { group_id: Some(name()), also_topics: names() };
        self.needs(&[(Describe, Group), (Describe, Topic)], lag).await;
        let topics =
            vec![resets::WantedTopic { name: name(), partitions: vec![Default::default()] }];
        self.needs(
            &[(Read, Group), (Read, Topic)],
            resets::ResetOffsetsRequest { group_id: name(), reset_id: name(), topics },
        )
        .await;
        let topics = vec![offset_delete::OffsetDeleteRequestTopic {
            name: name(),
            partitions: vec![Default::default()],
        }];
        self.needs(
            &[(Delete, Group), (Read, Topic)],
            offset_delete::OffsetDeleteRequest { group_id: name(), topics },
        )
        .await;
        self.needs(
            &[(Delete, Group)],
            delete_groups::DeleteGroupsRequest { groups_names: names() },
        )
        .await;
    }

    async fn transactions(&mut self, partition: &Partition, producer: &Transactor) {
        let (write, describe) = ((Write, TransactionalId), &[(Describe, TransactionalId)]);
        self.needs(
            describe,
            describe_transactions::DescribeTransactionsRequest { transactional_ids: names() },
        )
        .await;
        self.lists(.., describe, list_transactions::ListTransactionsRequest::default()).await;
        self.needs_at(..4, &[write, (Write, Topic)], producer.add_request(partition)).await;
        self.needs_at(4.., &[NODE], producer.add_request(partition)).await;
        let add = with!(add_offsets_to_txn::AddOffsetsToTxnRequest {
            transactional_id: name(),
            group_id: name()
        });
        self.needs(&[write, (Read, Group)], add).await;
        self.needs(&[write, (Read, Group), (Read, Topic)], producer.offset_request(NAME, 0)).await;
        self.needs(&[write], producer.end_request(false)).await;
        self.needs(
            &[write],
            with!(init_producer_id::InitProducerIdRequest { transactional_id: Some(name()) }),
        )
        .await;
        self.needs(
            &[(IdempotentWrite, Whole)],
            with!(init_producer_id::InitProducerIdRequest { transactional_id: None }),
        )
        .await;
        for (is_commit, right) in [(true, NODE), (false, (Alter, Whole))] {
            let topics = vec![write_txn_markers::WritableTxnMarkerTopic {
                name: name(),
                partition_indexes: vec![9],
            }];
            let markers = vec![with!(write_txn_markers::WritableTxnMarker {
                transaction_result: is_commit,
                topics: topics
            })];
            self.needs(&[right], write_txn_markers::WriteTxnMarkersRequest { markers }).await;
        }
    }

    async fn settings(&mut self) {
        for (code, kind) in [(2, Topic), (32, Group), (4, Whole), (8, Whole)] {
            let resources = vec![with!(describe_configs::DescribeConfigsResource {
                resource_type: code,
                resource_name: name()
            })];
            self.needs(
                &[(DescribeConfigs, kind)],
                with!(describe_configs::DescribeConfigsRequest { resources: resources }),
            )
            .await;
            let resources = vec![with!(alter_configs::AlterConfigsResource {
                resource_type: code,
                resource_name: name()
            })];
            self.needs(
                &[(AlterConfigs, kind)],
                with!(alter_configs::AlterConfigsRequest { resources: resources }),
            )
            .await;
            let resources = vec![with!(incremental_alter_configs::AlterConfigsResource {
                resource_type: code,
                resource_name: name()
            })];
            self.needs(
                &[(AlterConfigs, kind)],
                with!(incremental_alter_configs::IncrementalAlterConfigsRequest {
                    resources: resources
                }),
            )
            .await;
        }
        self.needs(
            &[(DescribeConfigs, Whole)],
            list_config_resources::ListConfigResourcesRequest::default(),
        )
        .await;
        self.needs(
            &[(DescribeConfigs, Whole)],
            describe_client_quotas::DescribeClientQuotasRequest::default(),
        )
        .await;
        let entries =
            vec![with!(alter_client_quotas::EntryData { entity: Entity::user("probe").to_wire() })];
        self.needs(
            &[(AlterConfigs, Whole)],
            with!(alter_client_quotas::AlterClientQuotasRequest { entries: entries }),
        )
        .await;
    }

    async fn the_cluster(&mut self) {
        let (describe, alter) = (&[(Describe, Whole)], &[(Alter, Whole)]);
        self.needs(describe, describe_acls::DescribeAclsRequest::default()).await;
        self.needs(
            describe,
            describe_user_scram_credentials::DescribeUserScramCredentialsRequest::default(),
        )
        .await;
        self.needs(describe, describe_quorum::DescribeQuorumRequest::default()).await;
        self.needs(
            describe,
            list_partition_reassignments::ListPartitionReassignmentsRequest::default(),
        )
        .await;
        self.needs(describe, rebalance::DescribeRebalanceRequest {}).await;
        self.needs(describe, permits::DescribePermitsRequest {}).await;
        self.needs_at(3.., describe, describe_log_dirs::DescribeLogDirsRequest { topics: None })
            .await;
        self.lists(..3, describe, describe_log_dirs::DescribeLogDirsRequest { topics: None }).await;

        self.needs(
            alter,
            create_acls::CreateAclsRequest {
                creations: vec![allow("probe", All, Whole, "").into()],
            },
        )
        .await;
        self.needs(alter, delete_acls::DeleteAclsRequest { filters: vec![Default::default()] })
            .await;
        let deletions = vec![Default::default()];
        self.needs(
            alter,
            with!(alter_user_scram_credentials::AlterUserScramCredentialsRequest {
                deletions: deletions
            }),
        )
        .await;
        let wanted =
            Some(vec![elect_leaders::TopicPartitions { topic: name(), partitions: vec![0] }]);
        self.needs(alter, with!(elect_leaders::ElectLeadersRequest { topic_partitions: wanted }))
            .await;
        self.needs(
            alter,
            alter_partition_reassignments::AlterPartitionReassignmentsRequest::default(),
        )
        .await;
        self.needs(alter, unregister_broker::UnregisterBrokerRequest { broker_id: NodeId(9) })
            .await;
        self.needs(alter, update_features::UpdateFeaturesRequest::default()).await;
        self.needs(
            alter,
            with!(rebalance::AlterRebalanceRequest { action: rebalance::action::PLAN }),
        )
        .await;
        self.needs(alter, permits::AlterPermitsRequest::default()).await;
    }

    async fn topics(&mut self, partition: &Partition) {
        let describe = &[(Describe, Topic)];
        let topics = Some(vec![with!(metadata::MetadataRequestTopic { name: Some(name()) })]);
        let by_name = with!(metadata::MetadataRequest { topics: topics });
        self.needs(describe, by_name.clone()).await;
        self.lists(.., describe, with!(metadata::MetadataRequest { topics: None })).await;
        let topics =
            Some(vec![metadata::MetadataRequestTopic { name: None, topic_id: partition.topic_id }]);
        self.lists(12.., describe, with!(metadata::MetadataRequest { topics: topics })).await;
        let topics = vec![describe_topic_partitions::TopicRequest { name: name() }];
        self.needs(
            describe,
            with!(describe_topic_partitions::DescribeTopicPartitionsRequest { topics: topics }),
        )
        .await;
        self.lists(
            ..,
            describe,
            describe_topic_partitions::DescribeTopicPartitionsRequest::default(),
        )
        .await;
        let topics = vec![with!(create_partitions::CreatePartitionsTopic { name: name() })];
        self.needs(
            &[(Alter, Topic)],
            with!(create_partitions::CreatePartitionsRequest { topics: topics }),
        )
        .await;
        let topics = vec![with!(create_topics::CreatableTopic { name: name() })];
        let create = with!(create_topics::CreateTopicsRequest { topics: topics });
        self.needs(&[(Create, Topic)], create.clone()).await;
        self.needs(&[(Create, Whole)], create).await;

        let topics =
            vec![delete_topics::DeleteTopicState { name: None, topic_id: partition.topic_id }];
        self.needs_at(
            6..,
            &[(Delete, Topic)],
            with!(delete_topics::DeleteTopicsRequest { topics: topics }),
        )
        .await;
        let topics = vec![with!(delete_topics::DeleteTopicState { name: Some(name()) })];
        self.needs(
            &[(Delete, Topic)],
            with!(delete_topics::DeleteTopicsRequest { topics: topics, topic_names: names() }),
        )
        .await;
        // It is gone now, so asking for it would create it.
        self.needs(&[(Describe, Topic), (Create, Topic)], by_name).await;
    }
}
