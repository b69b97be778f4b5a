//! A disk is replaced.

use klamm_client::{ConfigChange, ConfigResource};
use klamm_local_tests::{Cluster, eventually};

use super::standing_where;
use crate::faults::cli::{fails_saying, klamm, start};
use crate::faults::ledger::{Ledger, ledger_bytes};
use crate::faults::partition_where;
use crate::raw::{LATEST, Partition, batch};

async fn set_rate(cluster: &Cluster, rate: u64) {
    let (name, value) = ("replica.refill.throttled.rate".into(), rate.to_string());
    let change = [ConfigChange::Set { name, value }];
    cluster.admin().alter_configs(&ConfigResource::ClusterDefaults, &change).await.unwrap();
}

#[tokio::test]
async fn an_empty_disk_refills_under_its_throttle_and_what_it_alone_held_comes_back_empty() {
    let cluster = Cluster::builder(3).steady().start().await;
    let mut ledger = Ledger::start_bulky(&cluster, 1).await;
    klamm(&cluster, "topics create lonely --partitions 1 --replication-factor 1").await;
    let (admin, first) = (cluster.admin(), &cluster.nodes()[0]);
    partition_where(first, "lonely", "a leader", |it| it.leader.is_some()).await;
    let topic = first.admin().describe_topic("lonely").await.unwrap().unwrap();
    let mut lonely = Partition::open(&cluster, &topic, 0).await;
    lonely.append(batch(&["doomed"])).await;
    let (node, other) = (cluster.node(lonely.leader), lonely.followers(&cluster)[0]);

    let take = |id| format!("cluster permit take {id} --replace-disk");
    fails_saying(start(&cluster, &take(node.id())), "lonely-0 could lose records").await;
    let permit = klamm(&cluster, &(take(node.id()) + " --discard-data --wait")).await;
    assert_eq!(permit["discarded_partitions"]["names"][0], "lonely-0");
    set_rate(&cluster, 1024).await;
    node.stop().await;
    node.wipe();
    eventually("its session to end", async || {
        !admin.describe_cluster().await.unwrap().fenced.is_empty()
    })
    .await;
    let to_copy = ledger_bytes(other).await;
    node.start();

    standing_where(&cluster, node, "a refill", |it| it.is_up && it.is_refilling).await;
    eventually("the copy to begin", async || ledger_bytes(node).await > 0).await;
    ledger.advances_by(200).await;
    assert!(ledger_bytes(node).await < to_copy && !node.is_ready().await);
    fails_saying(start(&cluster, &take(other.id())), "is still refilling").await;
    let mut lonely = Partition::open(&cluster, &topic, 0).await;
    assert_eq!(lonely.list_offset(LATEST).await.offset, 0);

    set_rate(&cluster, 1 << 30).await;
    standing_where(&cluster, node, "its end", |it| !it.is_refilling && it.behind.total == 0).await;
    node.ready().await;
    ledger.finish_and_verify(&cluster).await;
}
