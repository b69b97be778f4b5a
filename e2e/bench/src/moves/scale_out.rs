//! From three brokers to six, while producers write to the partitions that move.

use std::time::{Duration, Instant};

use anyhow::Result;
use klamm_client::{PartitionDescription, TopicDescription};
use klamm_local_tests::Cluster;
use klamm_wire::NodeId;
use klamm_wire::messages::rebalance::AlterRebalanceRequest;
use tokio::time::sleep;

use crate::MEGABYTE;
use crate::latency::{self, Writers};
use crate::traffic::{HEADINGS, Moved, TOPIC, add_brokers, fill, start_rebalance};

const PARTITIONS: i32 = 48;
/// The three new brokers must get their share, which is half of all replicas.
const FEWEST_COPIES: i32 = PARTITIONS * 3 / 2;
const WARM_UP: Duration = Duration::from_secs(3);

pub async fn run(rate: u64, time: Duration, writes_per_second: u32) -> Result<()> {
    let mut cluster = Cluster::builder(3)
        .steady()
        .set("leader.imbalance.check.interval.seconds", 1)
        .start()
        .await;
    cluster.create_topic(TOPIC, PARTITIONS, &[]).await;
    // Each new broker gets half of the partitions.
    fill(&cluster, PARTITIONS, 2 * rate * time.as_secs()).await?;
    add_brokers(&mut cluster, 3).await;

    let writers = Writers::start(&cluster, PARTITIONS, writes_per_second).await?;
    sleep(WARM_UP).await;
    let calm_from = Instant::now();
    sleep(time).await;
    let balance = AlterRebalanceRequest { even_out: true, ..Default::default() };
    let moved = Moved::by(&cluster, start_rebalance(&cluster, balance, rate)).await?;
    let writes = writers.finish().await?;

    println!("{HEADINGS}");
    moved.report("3 to 6 brokers", rate);
    let replicas = counts(&cluster, &moved.after, |it, node| it.replicas.contains(&node));
    let leaders = counts(&cluster, &moved.after, |it, node| it.leader == Some(node));
    println!("\nReplicas on each broker: {replicas:?}. Leaders: {leaders:?}.");
    println!(
        "Copied {} replicas ({} MB), which is {:.2} times the minimum of {FEWEST_COPIES}.\n",
        moved.copies,
        moved.bytes / MEGABYTE,
        moved.copies as f64 / f64::from(FEWEST_COPIES),
    );
    println!("{}", latency::HEADINGS);
    latency::report("Before the move", &writes, calm_from..calm_from + time);
    latency::report("During it", &writes, moved.began..moved.began + moved.took);
    Ok(())
}

fn counts(
    cluster: &Cluster,
    topic: &TopicDescription,
    is_counted: fn(&PartitionDescription, NodeId) -> bool,
) -> Vec<usize> {
    let count = |node| topic.partitions.iter().filter(|it| is_counted(it, node)).count();
    cluster.nodes().iter().map(|node| count(node.id())).collect()
}
