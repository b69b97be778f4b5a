//! The calls of `kafka-reassign-partitions`. See `clients/java/ReassignDriver.java`.

use klamm_client::{ConfigResource, ConfigSource};
use klamm_local_tests::{Cluster, eventually, eventually_eq};

use super::{all_know, settled};
use crate::clients::installed::{Run, java};
use crate::faults::ledger::{Ledger, TOPIC, ledger_bytes};

/// Waits until the topic and each broker have that many throttle settings.
async fn until_throttle_settings(cluster: &Cluster, expected: usize) {
    for node in cluster.nodes() {
        for resource in [ConfigResource::Topic(TOPIC.into()), ConfigResource::Broker(node.id())] {
            eventually_eq("the throttle settings", expected, async || {
                let mut settings = node.admin().describe_configs(&resource).await.unwrap();
                settings
                    .retain(|it| matches!(it.source, ConfigSource::Topic | ConfigSource::Broker));
                settings.iter().filter(|it| it.name.contains("throttled")).count()
            })
            .await;
        }
    }
}

#[tokio::test]
async fn kafkas_throttle_holds_a_move_back_until_it_is_raised() {
    let cluster = Cluster::builder(3).steady().set("default.replication.factor", 2).start().await;
    let mut ledger = Ledger::start_bulky(&cluster, 1).await;
    let home = cluster.admin().describe_topic(TOPIC).await.unwrap().unwrap().partitions.remove(0);
    let (old, kept) = (home.replicas[0], home.replicas[1]);
    let joiner = cluster.nodes().iter().find(|node| !home.replicas.contains(&node.id())).unwrap();
    let new = joiner.id();
    let program = java("ReassignDriver").await;
    let program = program.args([&cluster.bootstrap(), TOPIC, &format!("{new},{kept}")]);
    let mut tool = Run::start("reassign", program.interactive());

    for is_cancelled in [true, false] {
        let to_copy = ledger_bytes(cluster.node(old)).await;
        assert_eq!(tool.ask("--execute --throttle 1024").await, "started");
        all_know(&cluster, true).await;
        until_throttle_settings(&cluster, 2).await;
        eventually("the copy to begin", async || ledger_bytes(joiner).await > 0).await;
        // Both old replicas acknowledge these, so the throttle does not hold the follower back.
        ledger.advances_by(200).await;
        assert!(ledger_bytes(joiner).await < to_copy);
        let listed =
            format!("ledger-0 replicas=[{new}, {kept}, {old}] adding=[{new}] removing=[{old}]");
        assert_eq!(tool.ask("--list").await, listed);
        assert_eq!(tool.ask("--verify").await, "in progress");

        let (first, second) = if is_cancelled {
            assert_eq!(tool.ask("--cancel").await, "cancelled");
            (old, kept)
        } else {
            assert_eq!(tool.ask("--execute --throttle 1000000000 --additional").await, "started");
            (new, kept)
        };
        settled(&cluster).await;
        assert_eq!(tool.ask("--list").await, "");
        assert_eq!(tool.ask("--verify").await, format!("at [{first}, {second}]"));
        until_throttle_settings(&cluster, 0).await;
    }
    ledger.finish_and_verify(&cluster).await;
}
