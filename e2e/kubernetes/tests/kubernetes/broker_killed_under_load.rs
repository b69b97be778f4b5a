//! The main promise: no acknowledged record is lost, doubled or reordered when a leader crashes,
//! or when every broker stops at once.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{Node, Pod};
use klamm_crds::{ConsumerGroup, DEFAULT_TOPOLOGY_KEY, KafkaCluster, Topic};
use klamm_e2e::report::Partition;
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::harness::{
    KafkaClient, Killer, Namespace, eventually,
    manifest::{self, CLUSTER},
    scenario,
};

const TOPIC: &str = "numbers";
const GROUP: &str = "readers";
const PARTITIONS: usize = 6;
const RECORDS: u64 = 100_000;

/// The kill comes once this many records are acknowledged, while more are on their way.
const KILL_AFTER: u64 = 20_000;
const RECORDS_PER_SECOND: u32 = 4_000;
/// The rest wait for the kill, however slow the machine is.
const HOLD_AT: u64 = 80_000;

/// A broker's pod, and the zone of the node that it runs on.
struct Broker {
    pod: Pod,
    zone: String,
}

#[tokio::test]
async fn every_record_survives_a_killed_leader_and_the_deletion_of_all_pods() -> Result<()> {
    scenario("broker-killed", async |namespace| {
        let spec =
            json!({"partitions": PARTITIONS, "replicationFactor": 3, "minInSyncReplicas": 2});
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        namespace.apply(manifest::topic(TOPIC, spec)).await?;
        namespace.apply(manifest::consumer_group(GROUP, TOPIC)).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        namespace.ready::<Topic>(TOPIC).await?;

        let brokers = three_brokers_in_three_zones(namespace, &client).await?;
        let partitions = client.in_sync(TOPIC).await?;
        assert_eq!(partitions.len(), PARTITIONS);
        assert_one_replica_in_each_zone(&partitions, &brokers);
        client.has_settings(TOPIC, &[("min.insync.replicas", "2")]).await?;

        produce_while_killing(namespace, &client, &brokers, partitions[0].leader).await?;
        lag_becomes(namespace, RECORDS).await?;
        let consumed = client.consume(GROUP, TOPIC, 0..RECORDS).await?;
        let offsets: Vec<_> = consumed.end_offsets.iter().copied().map(Some).collect();
        assert_eq!(client.committed(GROUP, TOPIC).await?, offsets);
        lag_becomes(namespace, 0).await?;
        assert_one_replica_in_each_zone(&client.in_sync("__consumer_offsets").await?, &brokers);

        client.in_sync(TOPIC).await?;
        let before = client.describe().await?;
        namespace.delete_broker_pods().await?;
        assert_one_replica_in_each_zone(&client.in_sync(TOPIC).await?, &brokers);
        let after = client.describe().await?;
        assert_eq!((after.id, after.brokers), (before.id, before.brokers));
        assert_eq!(client.committed(GROUP, TOPIC).await?, offsets);
        assert_eq!(client.consume("newcomers", TOPIC, 0..RECORDS).await?, consumed);

        // The first group carries on exactly where it stopped.
        client.produce(TOPIC, RECORDS..RECORDS + 600).await?;
        lag_becomes(namespace, 600).await?;
        client.consume(GROUP, TOPIC, RECORDS..RECORDS + 600).await?;
        lag_becomes(namespace, 0).await
    })
    .await
}

/// The brokers by id. Each one's rack must be the zone of its node.
async fn three_brokers_in_three_zones(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
) -> Result<BTreeMap<i32, Broker>> {
    let mut brokers = BTreeMap::new();
    for (id, broker) in client.describe().await?.brokers {
        let pod = namespace.pod_ready(broker.host.split('.').next().unwrap_or_default()).await?;
        let node = namespace.node_of(&pod.name_any()).await?;
        let node = Api::<Node>::all(namespace.client.clone()).get(&node).await?;
        let zone = node.labels().get(DEFAULT_TOPOLOGY_KEY).context("a node has no zone")?.clone();
        assert_eq!(broker.rack.as_ref(), Some(&zone), "the rack of broker {id}");
        brokers.insert(id, Broker { pod, zone });
    }
    let zones: BTreeSet<_> = brokers.values().map(|broker| &broker.zone).collect();
    assert_eq!((brokers.len(), zones.len()), (3, 3), "brokers and zones: {zones:?}");
    assert_eq!(namespace.of_the_cluster::<Pod>().await?.len(), 3);
    Ok(brokers)
}

fn assert_one_replica_in_each_zone(partitions: &[Partition], brokers: &BTreeMap<i32, Broker>) {
    for partition in partitions {
        let zones: BTreeSet<_> = partition.replicas.iter().map(|id| &brokers[id].zone).collect();
        assert_eq!((partition.replicas.len(), zones.len()), (3, 3), "{partition:?}");
    }
}

async fn produce_while_killing(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
    brokers: &BTreeMap<i32, Broker>,
    victim: i32,
) -> Result<()> {
    let killer = Killer::stand_by(namespace, &brokers[&victim].pod).await?;
    let partitions = client.in_sync(TOPIC).await?;
    assert!(partitions.iter().any(|each| each.leader == victim), "{victim} no longer leads");

    let mut producer = client.start_producing(TOPIC, 0..RECORDS, RECORDS_PER_SECOND, HOLD_AT)?;
    producer.until_acknowledged(KILL_AFTER).await?;
    killer.kill().await?;
    assert_eq!(producer.finish().await?.acknowledged, RECORDS);
    killer.confirm().await
}

async fn lag_becomes(namespace: &Namespace, lag: u64) -> Result<()> {
    let lag = i64::try_from(lag)?;
    eventually(&format!("the ConsumerGroup shows a lag of {lag}"), async || {
        let status = namespace.api::<ConsumerGroup>().get(GROUP).await?.status;
        ensure!(status.as_ref().and_then(|status| status.lag) == Some(lag), "{status:?}");
        Ok(())
    })
    .await?;
    namespace.ready::<ConsumerGroup>(GROUP).await.map(drop)
}
