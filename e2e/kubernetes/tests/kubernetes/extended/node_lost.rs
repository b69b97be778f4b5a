//! A zone's node dies or is cut off under load, and then two are down at once.

use anyhow::{Context, Result, ensure};
use klamm_crds::{KafkaCluster, Topic};
use serde_json::json;

use crate::harness::{
    Fault, KafkaClient, Namespace, eventually,
    manifest::{self, CLUSTER},
    node_fault_scenario,
};

const TOPIC: &str = "numbers";
const PROBE: &str = "probe";
const RECORDS_PER_FAULT: u64 = 30_000;
const RECORDS_PER_SECOND: u32 = 2_000;

struct Broker {
    id: i32,
    host: String,
    node: String,
}

#[tokio::test]
async fn writes_go_on_without_one_zone_and_are_refused_without_two() -> Result<()> {
    node_fault_scenario("node-lost", async |namespace, faults| {
        namespace.apply(manifest::cluster(json!({"replicas": 3}))).await?;
        for topic in [TOPIC, PROBE] {
            namespace.apply(manifest::topic(topic, json!({"partitions": 6}))).await?;
            namespace.ready::<Topic>(topic).await?;
        }
        namespace.ready::<KafkaCluster>(CLUSTER).await?;
        let client = KafkaClient::start(namespace, CLUSTER).await?;
        let (survivor, victims) = split_brokers(namespace, &client).await?;
        let client = client.through(&survivor.host);

        let mut written = 0;
        for (victim, fault) in victims.iter().zip([Fault::Killed, Fault::CutOff]) {
            let partitions = client.in_sync(TOPIC).await?;
            assert!(partitions.iter().any(|each| each.leader == victim.id), "it leads nothing");
            let end = written + RECORDS_PER_FAULT;
            let hold_at = end - RECORDS_PER_FAULT / 5;
            let mut producer =
                client.start_producing(TOPIC, written..end, RECORDS_PER_SECOND, hold_at)?;
            producer.until_acknowledged(RECORDS_PER_FAULT / 10).await?;
            faults.inflict(&victim.node, fault).await?;
            assert_eq!(producer.finish().await?.acknowledged, RECORDS_PER_FAULT);
            client.consume("readers", TOPIC, written..end).await?;
            faults.heal().await?;
            written = end;
        }

        client.in_sync(TOPIC).await?;
        let led = client.in_sync(PROBE).await?.iter().position(|each| each.leader == survivor.id);
        let led = led.context("the survivor leads nothing")?;
        for victim in &victims {
            faults.inflict(&victim.node, Fault::Killed).await?;
        }
        eventually("acks=all is refused", async || {
            let error = client.try_write(PROBE, led).await?;
            assert!(error.is_some(), "a write was acknowledged with one replica");
            ensure!(error.as_ref().is_some_and(|it| it.contains("NotEnoughReplicas")), "{error:?}");
            Ok(())
        })
        .await?;
        faults.heal().await?;
        client.in_sync(TOPIC).await?;
        client.consume("newcomers", TOPIC, 0..written).await.map(drop)
    })
    .await
}

/// The broker on the client's node, and the two others.
async fn split_brokers(
    namespace: &Namespace,
    client: &KafkaClient<'_>,
) -> Result<(Broker, Vec<Broker>)> {
    let mut brokers = Vec::new();
    for (id, broker) in client.describe().await?.brokers {
        let node = namespace.node_of(broker.host.split('.').next().unwrap_or_default()).await?;
        brokers.push(Broker { id, host: broker.host, node });
    }
    let node = client.node().await?;
    let beside = brokers.iter().position(|broker| broker.node == node);
    let survivor = brokers.remove(beside.context("no broker runs beside the client")?);
    assert_eq!(brokers.len(), 2);
    Ok((survivor, brokers))
}
