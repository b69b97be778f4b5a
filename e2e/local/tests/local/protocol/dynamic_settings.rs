//! Broker settings that change while the broker runs.

use klamm_client::Connection;
use klamm_local_tests::{Cluster, eventually, eventually_eq};
use klamm_wire::batch::Compression;
use klamm_wire::messages::describe_producers::{DescribeProducersRequest, TopicRequest};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResource, AlterableConfig, IncrementalAlterConfigsRequest,
};
use klamm_wire::messages::metadata::MetadataRequest;
use klamm_wire::messages::validate_settings::resource_type::{BROKER, TOPIC};
use klamm_wire::{ErrorCode, ProducerId};

use crate::raw::{Ask, EARLIEST, Partition, batch, builder, only};

const ALL_BROKERS: (i8, &str) = (BROKER, "");
const BROKER_1: (i8, &str) = (BROKER, "1");

async fn lone_broker() -> Cluster {
    Cluster::builder(1).steady().set("log.retention.check.interval.ms", 100).start().await
}

/// With no value, removes the override.
async fn set(connection: &mut Connection, resource: (i8, &str), name: &str, value: Option<&str>) {
    let config = AlterableConfig {
        name: name.to_owned(),
        config_operation: value.is_none().into(),
        value: value.map(str::to_owned),
    };
    let resource = AlterConfigsResource {
        resource_type: resource.0,
        resource_name: resource.1.to_owned(),
        configs: vec![config],
    };
    let request =
        IncrementalAlterConfigsRequest { resources: vec![resource], validate_only: false };
    let result = only(connection.ask(&request).await.responses);
    assert_eq!(result.error_code, ErrorCode::NONE, "{result:?}");
}

pub fn producers_request(topic: &str) -> DescribeProducersRequest {
    let topic = TopicRequest { name: topic.to_owned(), partition_indexes: vec![0] };
    DescribeProducersRequest { topics: vec![topic] }
}

#[tokio::test]
async fn a_default_for_topics_reaches_those_that_exist() {
    let cluster = lone_broker().await;
    let mut partition = Partition::create(&cluster, "defaults", &[]).await;
    for (resource, limit, expected) in [
        (ALL_BROKERS, Some("10"), ErrorCode::MESSAGE_TOO_LARGE),
        (BROKER_1, Some("1000"), ErrorCode::NONE),
        (BROKER_1, None, ErrorCode::MESSAGE_TOO_LARGE),
        (ALL_BROKERS, None, ErrorCode::NONE),
    ] {
        set(&mut partition.connection, resource, "message.max.bytes", limit).await;
        let produce = async || partition.produce(batch(&["a"])).await.error_code;
        eventually_eq("the new limit", expected, produce).await;
    }
    let end = partition.end_offset().await;
    set(&mut partition.connection, ALL_BROKERS, "log.retention.ms", Some("1")).await;
    eventually_eq("retention", end, async || partition.list_offset(EARLIEST).await.offset).await;
}

#[tokio::test]
async fn a_shorter_producer_id_expiration_forgets_the_idle_producers() {
    let cluster = lone_broker().await;
    let mut partition = Partition::create(&cluster, "expiry", &[]).await;
    let records = builder(Compression::None, &["a"]).producer(ProducerId(7), 0, 0);
    partition.append(records.build().unwrap()).await;
    let count = async |connection: &mut Connection| {
        let described = connection.ask(&producers_request("expiry")).await;
        only(only(described.topics).partitions).active_producers.len()
    };
    assert_eq!(count(&mut partition.connection).await, 1);
    set(&mut partition.connection, BROKER_1, "producer.id.expiration.ms", Some("1")).await;
    eventually_eq("no producers", 0, async || count(&mut partition.connection).await).await;
}

#[tokio::test]
async fn a_connection_above_a_limit_is_closed_until_the_limit_is_raised() {
    let cluster = lone_broker().await;
    let node = &cluster.nodes()[0];
    let mut open = node.connect().await;
    let is_served = async || Connection::handshake(node.socket().await, "limits").await.is_ok();
    for (name, raise) in [
        ("max.connections", ("max.connections", "100")),
        ("max.connections.per.ip", ("max.connections.per.ip.overrides", "127.0.0.1:100")),
    ] {
        set(&mut open, ALL_BROKERS, name, Some("1")).await;
        eventually_eq("a connection to be refused", false, is_served).await;
        eventually("the reason", async || node.log().contains(&format!("the limit ({name})")))
            .await;
        assert_eq!(open.ask(&MetadataRequest::default()).await.brokers.len(), 1);
        set(&mut open, BROKER_1, raise.0, Some(raise.1)).await;
        eventually("a connection to be served", is_served).await;
    }
}

#[tokio::test]
async fn a_setting_that_is_stored_to_no_effect_is_warned_about() {
    let cluster = lone_broker().await;
    let mut partition = Partition::create(&cluster, "inert", &[("preallocate", "true")]).await;
    set(&mut partition.connection, (TOPIC, "inert"), "compression.gzip.level", Some("1")).await;
    set(&mut partition.connection, BROKER_1, "compression.lz4.level", Some("1")).await;
    for name in ["preallocate", "compression.gzip.level", "compression.lz4.level"] {
        let warning = format!("is stored, but {name} has no effect");
        eventually(&warning, async || cluster.nodes()[0].log().contains(&warning)).await;
    }
}
