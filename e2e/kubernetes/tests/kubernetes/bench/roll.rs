//! How long three brokers take to roll under load, from the edit until `Ready`.

use std::time::Instant;

use anyhow::Result;
use klamm_crds::KafkaCluster;
use serde_json::json;

use crate::harness::{
    Restarts, WatchedLoad,
    manifest::{CLUSTER, broker_image},
    node_fault_scenario,
};

const ROUNDS: usize = 5;

#[tokio::test]
async fn three_brokers() -> Result<()> {
    node_fault_scenario("bench-roll", async |namespace, _| {
        // Pinned, so that a debug build can go back and forth too.
        let spec = json!({"replicas": 3, "featureLevel": 1});
        let client = WatchedLoad::prepare(namespace, spec).await?;
        let load = WatchedLoad::start(&client, 0).await?;
        let restarts = Restarts::watch(namespace).await?;

        let mut times = Vec::new();
        for suffix in ["-next", ""].into_iter().cycle().take(ROUNDS) {
            let start = Instant::now();
            namespace.edit::<KafkaCluster>(CLUSTER, json!({"image": broker_image(suffix)})).await?;
            namespace.ready::<KafkaCluster>(CLUSTER).await?;
            times.push(start.elapsed());
            let stopped = restarts.so_far();
            let roll = restarts.until_rest(3).await?;
            roll.assert_each_once(&namespace.brokers().await?);
            assert_eq!(stopped, roll.stopped, "it was ready too early");
        }
        let longest_write = load.finish().await?;

        println!("\nA roll of three brokers, from the edit until Ready, to within 0.5 s");
        println!("  rounds         {times:.1?}");
        times.sort();
        println!("  median         {:.1?}", times[ROUNDS / 2]);
        println!("  longest write  {longest_write:.2?}\n");
        Ok(())
    })
    .await
}
