//! Looks at a cluster, and changes topics behind the operator's back.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use futures::executor::block_on;
use klamm_e2e::report::{Broker, Cluster, Partition, Settings};
use rdkafka::{
    admin::{
        AdminClient, AdminOptions, AlterConfig, NewTopic, ResourceSpecifier, TopicReplication,
    },
    metadata::MetadataTopic,
};

use crate::client::{Bootstrap, REQUEST_TIMEOUT, Verbose};

type Admin = AdminClient<Verbose>;

fn connect(bootstrap: &Bootstrap) -> Result<Admin> {
    Ok(bootstrap.config().create_with_context(Verbose)?)
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT))
}

pub fn describe(bootstrap: &Bootstrap) -> Result<Cluster> {
    let admin = connect(bootstrap)?;
    let metadata = admin.inner().fetch_metadata(None, REQUEST_TIMEOUT)?;
    let id = admin.inner().fetch_cluster_id(REQUEST_TIMEOUT).context("no cluster id")?;
    let mut brokers = BTreeMap::new();
    for broker in metadata.brokers() {
        // librdkafka's metadata leaves the rack out.
        let mut throttles = settings(&admin, ResourceSpecifier::Broker(broker.id()))?;
        let rack = throttles.remove("broker.rack");
        // Not that of refills, which is there for good.
        throttles.retain(|name, rate| {
            name.ends_with("replication.throttled.rate") && rate.parse() != Ok(i64::MAX)
        });
        brokers.insert(broker.id(), Broker { host: broker.host().to_owned(), rack, throttles });
    }
    let topics = metadata.topics().iter().map(|topic| (topic.name().to_owned(), partitions(topic)));
    Ok(Cluster { id, brokers, topics: topics.collect() })
}

fn partitions(topic: &MetadataTopic) -> Vec<Partition> {
    let mut partitions: Vec<_> = topic.partitions().iter().collect();
    partitions.sort_by_key(|partition| partition.id());
    partitions
        .into_iter()
        .map(|partition| Partition {
            leader: partition.leader(),
            replicas: partition.replicas().to_vec(),
            in_sync: partition.isr().to_vec(),
        })
        .collect()
}

pub fn topic_settings(bootstrap: &Bootstrap, topic: &str) -> Result<Settings> {
    settings(&connect(bootstrap)?, ResourceSpecifier::Topic(topic))
}

pub fn broker_settings(bootstrap: &Bootstrap, id: i32) -> Result<Settings> {
    settings(&connect(bootstrap)?, ResourceSpecifier::Broker(id))
}

fn settings(admin: &Admin, resource: ResourceSpecifier<'_>) -> Result<Settings> {
    let mut results = block_on(admin.describe_configs([&resource], &options()))?;
    let entries = results.pop().context("an empty answer")??.entries;
    // The crate drops a resource's error code, and leaves only this sign of it.
    ensure!(!entries.is_empty(), "the settings of {resource:?} could not be read");
    Ok(entries.into_iter().filter_map(|entry| Some((entry.name, entry.value?))).collect())
}

pub fn create_topic(bootstrap: &Bootstrap, topic: &str, partitions: i32) -> Result<()> {
    let admin = connect(bootstrap)?;
    let topic = NewTopic::new(topic, partitions, TopicReplication::Fixed(-1));
    for result in block_on(admin.create_topics([&topic], &options()))? {
        result.map_err(|(topic, code)| anyhow!("creating {topic}: {code}"))?;
    }
    Ok(())
}

pub fn replace_settings(bootstrap: &Bootstrap, topic: &str, settings: &[String]) -> Result<()> {
    let admin = connect(bootstrap)?;
    let mut change = AlterConfig::new(ResourceSpecifier::Topic(topic));
    for setting in settings {
        let (name, value) =
            setting.split_once('=').with_context(|| format!("{setting:?} is not NAME=VALUE"))?;
        change = change.set(name, value);
    }
    for result in block_on(admin.alter_configs([&change], &options()))? {
        result.map_err(|(_, code)| anyhow!("changing {topic}: {code}"))?;
    }
    Ok(())
}
