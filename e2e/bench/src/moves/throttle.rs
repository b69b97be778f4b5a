//! Moves against their throttle. A rebalance drains one of four brokers onto the other in its rack,
//! and Kafka's own API and settings bring the replicas back.

use std::time::Duration;

use anyhow::{Result, bail};
use klamm_client::{Admin, ConfigChange, ConfigResource, TopicDescription};
use klamm_local_tests::Cluster;
use klamm_wire::NodeId;
use klamm_wire::messages::rebalance::{AlterRebalanceRequest, action};

use crate::traffic::{HEADINGS, Moved, TOPIC, add_brokers, fill, settled, start_rebalance};

const PARTITIONS: i32 = 12;
const DRAINED: NodeId = NodeId(1);

/// The rates rise, so that each adds to the data of the one before.
pub async fn run(rates: impl Iterator<Item = u64>, time: Duration) -> Result<()> {
    let mut cluster = Cluster::builder(3)
        .steady()
        .set("leader.imbalance.check.interval.seconds", 1)
        .start()
        .await;
    cluster.create_topic(TOPIC, PARTITIONS, &[]).await;
    add_brokers(&mut cluster, 1).await;
    let (admin, home, mut stored) = (cluster.admin(), settled(&cluster).await?, 0);
    println!("{HEADINGS}");
    for rate in rates {
        fill(&cluster, PARTITIONS, rate * time.as_secs() - stored).await?;
        stored = rate * time.as_secs();

        let drain = AlterRebalanceRequest { drain: Some(vec![DRAINED]), ..Default::default() };
        let drained = Moved::by(&cluster, start_rebalance(&cluster, drain, rate)).await?;
        drained.report("A rebalance", rate);
        let (action, drain) = (action::CANCEL, Some(Vec::new()));
        admin
            .alter_rebalance(&AlterRebalanceRequest { action, drain, ..Default::default() })
            .await?;

        set_kafkas_throttle(&cluster, Some(rate)).await?;
        Moved::by(&cluster, reassign(&admin, &home)).await?.report("Kafka's settings", rate);
        set_kafkas_throttle(&cluster, None).await?;
    }
    Ok(())
}

async fn set_kafkas_throttle(cluster: &Cluster, rate: Option<u64>) -> Result<()> {
    let both_sides = |setting: &str, value: Option<String>| {
        ["leader", "follower"].map(|side| {
            let name = format!("{side}.replication.throttled.{setting}");
            match value.clone() {
                Some(value) => ConfigChange::Set { name, value },
                None => ConfigChange::Delete { name },
            }
        })
    };
    let (admin, topic) = (cluster.admin(), ConfigResource::Topic(TOPIC.to_owned()));
    admin.alter_configs(&topic, &both_sides("replicas", rate.map(|_| "*".to_owned()))).await?;
    for node in cluster.nodes() {
        let changes = both_sides("rate", rate.map(|rate| rate.to_string()));
        admin.alter_configs(&ConfigResource::Broker(node.id()), &changes).await?;
    }
    Ok(())
}

async fn reassign(admin: &Admin, to: &TopicDescription) -> Result<()> {
    let replicas = to.partitions.iter().map(|partition| Some(partition.replicas.clone()));
    let moves = to.topic_partitions().zip(replicas).collect();
    match admin.alter_reassignments(&moves).await?.pop_first() {
        Some((_, refusal)) => bail!(refusal),
        None => Ok(()),
    }
}
