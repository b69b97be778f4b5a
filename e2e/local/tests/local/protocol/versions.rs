//! `ApiVersions`.

use std::collections::BTreeMap;

use klamm_local_tests::Cluster;
use klamm_wire::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::{ApiKey, ErrorCode, Message};

use crate::raw::{Ask, Partition, Socket, batch, only};

/// Key, name and stable versions, as Kafka 4.3 advertises them.
const KAFKA_4_3: [(i16, &str, i16, i16); 54] = [
    // It serves 3 and up.
    (0, "Produce", 0, 13),
    (1, "Fetch", 4, 18),
    (2, "ListOffsets", 1, 11),
    (3, "Metadata", 0, 13),
    (8, "OffsetCommit", 2, 10),
    (9, "OffsetFetch", 1, 10),
    (10, "FindCoordinator", 0, 6),
    (11, "JoinGroup", 0, 9),
    (12, "Heartbeat", 0, 4),
    (13, "LeaveGroup", 0, 5),
    (14, "SyncGroup", 0, 5),
    (15, "DescribeGroups", 0, 6),
    (16, "ListGroups", 0, 5),
    (17, "SaslHandshake", 0, 1),
    (18, "ApiVersions", 0, 4),
    (19, "CreateTopics", 2, 7),
    (20, "DeleteTopics", 1, 6),
    (21, "DeleteRecords", 0, 2),
    (22, "InitProducerId", 0, 5),
    (23, "OffsetForLeaderEpoch", 2, 4),
    (24, "AddPartitionsToTxn", 0, 5),
    (25, "AddOffsetsToTxn", 0, 4),
    (26, "EndTxn", 0, 5),
    (27, "WriteTxnMarkers", 1, 2),
    (28, "TxnOffsetCommit", 0, 5),
    (29, "DescribeAcls", 1, 3),
    (30, "CreateAcls", 1, 3),
    (31, "DeleteAcls", 1, 3),
    (32, "DescribeConfigs", 1, 4),
    (33, "AlterConfigs", 0, 2),
    (35, "DescribeLogDirs", 1, 5),
    (36, "SaslAuthenticate", 0, 2),
    (37, "CreatePartitions", 0, 3),
    (42, "DeleteGroups", 0, 2),
    (43, "ElectLeaders", 0, 2),
    (44, "IncrementalAlterConfigs", 0, 1),
    (45, "AlterPartitionReassignments", 0, 1),
    (46, "ListPartitionReassignments", 0, 0),
    (47, "OffsetDelete", 0, 0),
    (48, "DescribeClientQuotas", 0, 1),
    (49, "AlterClientQuotas", 0, 1),
    (50, "DescribeUserScramCredentials", 0, 0),
    (51, "AlterUserScramCredentials", 0, 0),
    (55, "DescribeQuorum", 0, 2),
    (57, "UpdateFeatures", 0, 2),
    (60, "DescribeCluster", 0, 2),
    (61, "DescribeProducers", 0, 0),
    (64, "UnregisterBroker", 0, 0),
    (65, "DescribeTransactions", 0, 0),
    (66, "ListTransactions", 0, 2),
    (68, "ConsumerGroupHeartbeat", 0, 1),
    (69, "ConsumerGroupDescribe", 0, 1),
    (74, "ListConfigResources", 0, 1),
    (75, "DescribeTopicPartitions", 0, 0),
];
const FIRST_KLAMM_KEY: i16 = 10_000;

/// So the APIs of share groups and streams groups are not advertised either.
#[tokio::test]
async fn exactly_the_served_apis_are_advertised_with_kafkas_ranges() {
    let cluster = Cluster::shared().await;
    let connection = cluster.nodes()[0].connect().await;
    let advertised: BTreeMap<_, _> = (connection.peer_versions().iter())
        .filter(|(key, _)| key.0 < FIRST_KLAMM_KEY)
        .map(|(key, versions)| ((key.0, key.to_string()), (versions.min, versions.max)))
        .collect();
    let expected = KAFKA_4_3.map(|(key, name, min, max)| ((key, name.to_owned()), (min, max)));
    assert_eq!(advertised, expected.into());
}

#[tokio::test]
async fn api_versions_from_the_future_gets_error_35_in_version_0_and_stays_connected() {
    let cluster = Cluster::shared().await;
    let mut socket = Socket::to(&cluster.nodes()[0]).await;
    // Key 18, version 99, correlation id 7, client id "new", and a body that nobody knows yet.
    socket.send_bytes(b"\0\0\0\x10\0\x12\0\x63\0\0\0\x07\0\x03new\xff\xff\xff").await;
    // Correlation id 7, error 35, and one entry: key 18 in versions 0 to 4.
    let refusal = b"\0\0\0\x07\0\x23\0\0\0\x01\0\x12\0\0\0\x04";
    assert_eq!(socket.receive_frame().await.unwrap(), refusal[..]);

    socket.send(&MetadataRequest::default(), 8).await;
    assert_eq!(socket.receive::<MetadataRequest>(8).await.brokers.len(), 3);
}

#[tokio::test]
async fn a_flexible_header_keeps_its_two_byte_client_id_length() {
    let cluster = Cluster::shared().await;
    let mut socket = Socket::to(&cluster.nodes()[0]).await;
    // Version 3, client id "id" and no tags; then compact strings for software "a", version "1".
    socket.send_bytes(b"\0\0\0\x12\0\x12\0\x03\0\0\0\x01\0\x02id\0\x02a\x021\0").await;
    // This response alone has no tags after its correlation id.
    let mut body = socket.receive_frame().await.unwrap().split_off(4);
    let response = ApiVersionsResponse::decode(&mut body, 3).unwrap();
    assert_eq!((response.error_code, body.len()), (ErrorCode::NONE, 0));
    assert!(response.api_keys.iter().any(|api| api.api_key == ApiKey::PRODUCE));
}

#[tokio::test]
async fn a_malformed_software_name_is_refused() {
    let cluster = Cluster::shared().await;
    let request = ApiVersionsRequest {
        client_software_name: "two words".to_owned(),
        client_software_version: "1".to_owned(),
    };
    let response = cluster.nodes()[0].connect().await.ask(&request).await;
    assert_eq!(response.error_code, ErrorCode::INVALID_REQUEST);
}

/// librdkafka before 2.11.1 compresses only if it sees version 0.
#[tokio::test]
async fn produce_0_to_2_is_advertised_and_refused() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "old-produce", &[]).await;
    assert_eq!(partition.connection.peer_versions()[&ApiKey::PRODUCE].min, 0);
    let request = partition.produce_request(batch(&["a"]));
    for version in 0..=2 {
        let response = partition.connection.ask_at(&request, version).await;
        let refusal = only(only(response.responses).partition_responses);
        assert_eq!((refusal.error_code, refusal.base_offset), (ErrorCode::UNSUPPORTED_VERSION, -1));
    }
    assert_eq!(partition.append(batch(&["b"])).await, 0);
}
