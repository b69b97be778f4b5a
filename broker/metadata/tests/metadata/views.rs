use klamm_metadata::{OFFSETS_TOPIC, view};
use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_topic_partitions::{
    Cursor, DescribeTopicPartitionsRequest, TopicRequest,
};
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic, MetadataResponse};
use klamm_wire::{ErrorCode, Message, NodeId, TopicId, Uuid};

use crate::cluster::{After, Cluster, LISTENER, MIN_ISR, nodes, numbers, topic};

fn by_name(name: &str) -> MetadataRequestTopic {
    MetadataRequestTopic { name: Some(name.into()), topic_id: TopicId::ZERO }
}

fn by_id(topic_id: TopicId) -> MetadataRequestTopic {
    MetadataRequestTopic { name: None, topic_id }
}

/// The response as a client of this version reads it.
fn metadata(
    cluster: &Cluster,
    topics: Option<Vec<MetadataRequestTopic>>,
    version: i16,
) -> MetadataResponse {
    let request = MetadataRequest { topics, ..MetadataRequest::default() };
    let response = view::metadata(&cluster.image, &request, version, LISTENER, "id");
    MetadataResponse::decode(&mut response.to_bytes(version).unwrap(), version).unwrap()
}

fn outcomes(response: &MetadataResponse) -> Vec<(Option<&str>, ErrorCode)> {
    response.topics.iter().map(|topic| (topic.name.as_deref(), topic.error_code)).collect()
}

#[test]
fn null_means_all_topics_and_empty_does_only_in_version_zero() {
    let (cluster, _) = Cluster::with_partition(&[]);
    for version in MetadataRequest::VERSIONS.iter() {
        assert_eq!(metadata(&cluster, None, version).topics.len(), 1);
        assert_eq!(
            metadata(&cluster, Some(vec![]), version).topics.len(),
            usize::from(version == 0)
        );
    }
}

#[test]
fn topics_are_found_by_name_once_each() {
    let (mut cluster, _) = Cluster::with_partition(&[]);
    cluster.create(topic(OFFSETS_TOPIC, 1, 1));
    let wanted = ["t", "none", "t", "a b", OFFSETS_TOPIC].map(by_name);
    let response = metadata(&cluster, Some(wanted.into()), 13);
    let expected = [
        (Some("t"), ErrorCode::NONE),
        (Some("none"), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
        (Some("a b"), ErrorCode::INVALID_TOPIC_EXCEPTION),
        (Some(OFFSETS_TOPIC), ErrorCode::NONE),
    ];
    assert_eq!(outcomes(&response), expected);
    assert!(response.topics.iter().map(|t| t.is_internal).eq([false, false, false, true]));
}

#[test]
fn topics_are_found_by_id_from_version_twelve() {
    let (cluster, id) = Cluster::with_partition(&[]);
    let wanted = Some(vec![by_id(id.topic), by_id(TopicId(Uuid([7; 16])))]);
    let found = metadata(&cluster, wanted.clone(), 12);
    assert_eq!(
        outcomes(&found),
        [(Some("t"), ErrorCode::NONE), (None, ErrorCode::UNKNOWN_TOPIC_ID)]
    );
    let refused = metadata(&cluster, wanted, 11);
    assert_eq!(outcomes(&refused), [(Some(""), ErrorCode::INVALID_REQUEST); 2]);
}

#[test]
fn fenced_brokers_are_unlisted_and_their_replicas_offline() {
    let (mut cluster, id) = Cluster::with_partition(&[]);
    cluster.fence(&[1]);
    cluster.fail_replica(3, id);
    let response = metadata(&cluster, None, 13);
    let brokers: Vec<_> =
        response.brokers.iter().map(|b| (b.node_id.0, &*b.host, b.port)).collect();
    assert_eq!(brokers, [(2, "b2", 9092), (3, "b3", 9092)]);
    let partition = &response.topics[0].partitions[0];
    assert_eq!((partition.error_code, partition.leader_id), (ErrorCode::NONE, NodeId(2)));
    assert_eq!(numbers(&partition.replica_nodes), [1, 2, 3]);
    assert_eq!(numbers(&partition.offline_replicas), [1, 3]);

    let oldest = &metadata(&cluster, None, 0).topics[0].partitions[0];
    assert_eq!(oldest.error_code, ErrorCode::REPLICA_NOT_AVAILABLE);
    assert_eq!(numbers(&oldest.replica_nodes), [2, 3]);

    cluster.fence(&[2]);
    let offline = &metadata(&cluster, None, 13).topics[0].partitions[0];
    assert_eq!(
        (offline.error_code, offline.leader_id),
        (ErrorCode::LEADER_NOT_AVAILABLE, NodeId::NONE)
    );
}

#[test]
fn a_leader_without_the_clients_listener_is_reported() {
    let mut cluster = Cluster::new(2, &[]);
    let mut elsewhere = cluster.registration(1, After::CleanStop);
    elsewhere.endpoints[0].listener = "OTHER".into();
    cluster.call(&elsewhere);
    cluster.heartbeat(1);
    cluster.add_topic("t", &[&[1, 2]], &[]);
    for (version, code) in
        [(5, ErrorCode::LEADER_NOT_AVAILABLE), (6, ErrorCode::LISTENER_NOT_FOUND)]
    {
        let response = metadata(&cluster, None, version);
        assert_eq!(response.topics[0].partitions[0].error_code, code);
        assert_eq!((response.brokers.len(), response.controller_id), (1, NodeId(2)));
    }
}

#[test]
fn the_controller_id_is_a_live_broker_that_is_staying() {
    let mut cluster = Cluster::new(3, &[]);
    cluster.fence(&[1]);
    cluster.stop(2);
    for (expected, then_fence) in [(3, 3), (2, 2), (-1, 2)] {
        assert_eq!(metadata(&cluster, None, 13).controller_id, NodeId(expected));
        cluster.fence(&[then_fence]);
    }
}

#[test]
fn every_operation_is_allowed_but_listed_only_on_request() {
    let (cluster, _) = Cluster::with_partition(&[]);
    for (asked, on_topic, on_cluster) in [(true, 3576, 8096), (false, i32::MIN, i32::MIN)] {
        let request = MetadataRequest {
            topics: None,
            include_topic_authorized_operations: asked,
            include_cluster_authorized_operations: asked,
            ..MetadataRequest::default()
        };
        let response = view::metadata(&cluster.image, &request, 10, LISTENER, "id");
        assert_eq!(response.topics[0].topic_authorized_operations, on_topic);
        assert_eq!(response.cluster_authorized_operations, on_cluster);
    }
}

#[test]
fn a_cluster_is_described_with_fenced_brokers_on_request() {
    let mut cluster = Cluster::new(2, &[]);
    cluster.fence(&[1]);
    let describe = |endpoint_type, include_fenced_brokers| {
        let request =
            DescribeClusterRequest { endpoint_type, include_fenced_brokers, ..Default::default() };
        view::describe_cluster(&cluster.image, &request, 2, LISTENER, "id")
    };
    for (include, expected) in [(false, &[(2, false)][..]), (true, &[(1, true), (2, false)])] {
        let response = describe(1, include);
        let brokers: Vec<_> =
            response.brokers.iter().map(|b| (b.broker_id.0, b.is_fenced)).collect();
        assert_eq!(brokers, expected);
        assert_eq!((&*response.cluster_id, response.controller_id), ("id", NodeId(2)));
    }
    assert_eq!(describe(2, false).error_code, ErrorCode::MISMATCHED_ENDPOINT_TYPE);
    assert_eq!(describe(3, false).error_code, ErrorCode::UNSUPPORTED_ENDPOINT_TYPE);
}

#[test]
fn paging_lists_every_partition_once_whatever_the_page_size() {
    let mut cluster = Cluster::new(1, &[]);
    for (name, count) in [("c", 1), ("a", 3), ("b", 2)] {
        cluster.create(topic(name, count, 1));
    }
    for (asked, page_size) in [(i32::MIN, 1), (0, 1), (2, 2), (3, 3), (i32::MAX, 4)] {
        let mut request = DescribeTopicPartitionsRequest {
            response_partition_limit: asked,
            ..Default::default()
        };
        let mut pages = Vec::new();
        while pages.is_empty() || request.cursor.is_some() {
            let response = view::describe_topic_partitions(&cluster.image, &request, LISTENER, 4);
            let page = response.topics.iter().flat_map(|topic| {
                let name = topic.name.as_deref().unwrap();
                topic.partitions.iter().map(move |p| format!("{name}{}", p.partition_index))
            });
            pages.push(page.collect::<Vec<_>>());
            request.cursor = response.next_cursor;
        }
        assert_eq!(
            pages,
            ["a0", "a1", "a2", "b0", "b1", "c0"].chunks(page_size).collect::<Vec<_>>()
        );
    }
}

#[test]
fn described_partitions_show_eligible_replicas_and_bad_names_and_cursors_are_refused() {
    let (mut cluster, id) = Cluster::with_partition(&[(MIN_ISR, "3")]);
    cluster.fence(&[2]);
    cluster.restart(3, After::Crash);
    let describe = |cursor: Option<(&str, i32)>| {
        let request = DescribeTopicPartitionsRequest {
            topics: ["t", "none", "a b"].map(|name| TopicRequest { name: name.into() }).into(),
            cursor: cursor
                .map(|(name, partition_index)| Cursor { topic_name: name.into(), partition_index }),
            ..Default::default()
        };
        view::describe_topic_partitions(&cluster.image, &request, LISTENER, 100).topics
    };
    let topics = describe(None);
    let expected = [
        ErrorCode::INVALID_TOPIC_EXCEPTION,
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode::NONE,
    ];
    assert!(topics.iter().map(|topic| topic.error_code).eq(expected));
    assert_eq!(topics[2].topic_id, id.topic);
    assert_eq!(topics[2].partitions[0].eligible_leader_replicas, Some(nodes(&[2])));
    assert_eq!(topics[2].partitions[0].last_known_elr, Some(nodes(&[3])));

    assert_eq!(describe(Some(("t", i32::MAX)))[0].partitions, []);
    for cursor in [("unlisted", 0), ("t", -1)] {
        assert!(
            describe(Some(cursor)).iter().map(|t| t.error_code).eq([ErrorCode::INVALID_REQUEST; 3])
        );
    }
}
