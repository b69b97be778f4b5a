//! `Metadata`, and admin requests to any broker.

use klamm_local_tests::{Cluster, eventually};
use klamm_wire::ErrorCode;
use klamm_wire::messages::create_topics::{CreatableTopic, CreateTopicsRequest};
use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};
use klamm_wire::messages::metadata::{MetadataRequest, MetadataRequestTopic};

use crate::raw::{Ask, ok, only};

fn about(name: &str, allow_auto_topic_creation: bool) -> MetadataRequest {
    let topic = MetadataRequestTopic { name: Some(name.into()), ..Default::default() };
    MetadataRequest { topics: Some(vec![topic]), allow_auto_topic_creation, ..Default::default() }
}

#[tokio::test]
async fn null_means_all_topics_and_empty_means_all_only_in_version_0() {
    let cluster = Cluster::shared().await;
    cluster.create_topic("listed", 1, &[]).await;
    let mut connection = cluster.nodes()[0].connect().await;
    let all = MetadataRequest { topics: None, ..Default::default() };
    let empty = MetadataRequest { topics: Some(Vec::new()), ..Default::default() };
    for version in 0..=13 {
        let topics =
            connection.ask_at(if version == 0 { &empty } else { &all }, version).await.topics;
        assert!(topics.iter().any(|it| it.name.as_deref() == Some("listed")), "v{version}");
        assert_eq!(connection.ask_at(&empty, version).await.topics.is_empty(), version > 0);
    }
}

#[tokio::test]
async fn every_broker_names_a_live_controller_and_takes_admin_requests_itself() {
    let cluster = Cluster::shared().await;
    for node in cluster.nodes() {
        let mut connection = node.connect().await;
        let described = connection.ask(&MetadataRequest::default()).await;
        assert!(described.brokers.iter().any(|it| it.node_id == described.controller_id));

        let name = format!("created-through-{}", node.id());
        let topic = CreatableTopic {
            name: name.clone(),
            num_partitions: 2,
            replication_factor: 3,
            ..Default::default()
        };
        let request = CreateTopicsRequest { topics: vec![topic], ..Default::default() };
        assert_eq!(only(connection.ask(&request).await.topics).error_code, ErrorCode::NONE);
        eventually("the topic", async || {
            only(connection.ask(&about(&name, false)).await.topics).partitions.len() == 2
        })
        .await;
    }
}

#[tokio::test]
async fn asking_for_a_topic_creates_it_only_if_the_client_allows_that() {
    let cluster = Cluster::shared().await;
    let mut connection = cluster.nodes()[0].connect().await;
    let unknown = only(connection.ask(&about("not-on-demand", false)).await.topics);
    assert_eq!(unknown.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    let invalid = only(connection.ask(&about("on demand", true)).await.topics);
    assert_eq!(invalid.error_code, ErrorCode::INVALID_TOPIC_EXCEPTION);

    let created = eventually("the topic", async || {
        let topic = only(connection.ask(&about("on-demand", true)).await.topics);
        ok(topic.error_code).map(|()| topic)
    });
    assert_eq!(only(created.await.partitions).replica_nodes.len(), 3);
    assert_eq!(only(connection.ask(&about("not-on-demand", false)).await.topics), unknown);
}

#[tokio::test]
async fn asking_for_a_topic_creates_nothing_where_the_broker_forbids_it() {
    let cluster =
        Cluster::builder(1).steady().set("auto.create.topics.enable", false).start().await;
    let mut connection = cluster.nodes()[0].connect().await;
    let unknown = only(connection.ask(&about("on-demand", true)).await.topics);
    assert_eq!(unknown.error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    cluster.create_topic("later", 1, &[]).await;
    assert_eq!(only(cluster.admin().list_topics().await.unwrap()).name, "later");
}

#[tokio::test]
async fn a_topic_describes_all_its_settings_with_types_sources_and_synonyms() {
    const SET_ON_TOPIC: i8 = 1;
    const DEFAULT: i8 = 5;
    let cluster = Cluster::shared().await;
    cluster.create_topic("described", 1, &[("retention.ms", "1234")]).await;
    let resource = DescribeConfigsResource {
        resource_type: 2,
        resource_name: "described".into(),
        configuration_keys: None,
    };
    let request = DescribeConfigsRequest {
        resources: vec![resource],
        include_synonyms: true,
        ..Default::default()
    };
    let configs = only(cluster.nodes()[0].connect().await.ask(&request).await.results).configs;
    assert!(configs.iter().all(|it| it.config_type > 0 && it.config_source > 0), "{configs:?}");

    let find = |name| configs.iter().find(|it| it.name == name).unwrap_or_else(|| panic!("{name}"));
    let retention = find("retention.ms");
    assert_eq!((retention.value.as_deref(), retention.config_source), (Some("1234"), SET_ON_TOPIC));
    assert_eq!(
        (&*retention.synonyms[0].name, retention.synonyms[0].source),
        ("retention.ms", SET_ON_TOPIC)
    );
    // Tools look for the settings of features that are not built, too.
    for (name, synonym, value) in [
        ("segment.bytes", "log.segment.bytes", "1073741824"),
        ("delete.retention.ms", "log.cleaner.delete.retention.ms", "86400000"),
        ("min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio", "0.5"),
    ] {
        let entry = find(name);
        assert_eq!((entry.value.as_deref(), entry.config_source), (Some(value), DEFAULT));
        assert_eq!(only(entry.synonyms.clone()).name, synonym);
    }
}
