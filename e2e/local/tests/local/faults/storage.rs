//! Files that are torn or rotten.

use std::fs;
use std::path::PathBuf;

use klamm_local_tests::{Cluster, Node};
use klamm_wire::ErrorCode;

use super::{partition_where, reopen};
use crate::raw::{Partition, batch, values};

fn segment(node: &Node, partition: &Partition) -> PathBuf {
    let dir = node.data_dir().join(format!("partitions/{}-0", partition.topic_id));
    let mut files = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    files.find(|path| path.extension().is_some_and(|it| it == "log")).unwrap()
}

#[tokio::test]
async fn a_torn_tail_is_cut_off_at_the_next_start() {
    let cluster =
        Cluster::builder(1).set("log.flush.offset.checkpoint.interval.ms", 3_600_000).start().await;
    let (node, mut partition) = (&cluster.nodes()[0], Partition::create(&cluster, "t", &[]).await);
    partition.append(batch(&["whole"])).await;
    partition.append(batch(&["torn"])).await;
    node.kill();
    let file = fs::File::options().write(true).open(segment(node, &partition)).unwrap();
    file.set_len(file.metadata().unwrap().len() - 3).unwrap();

    node.start();
    node.ready().await;
    let mut partition = reopen(&cluster, node, "t", |_| true).await;
    assert_eq!(partition.append(batch(&["next"])).await, 1);
    assert_eq!(values(&partition.fetch(0).await), ["whole", "next"]);
}

#[tokio::test]
async fn a_rotten_batch_is_never_served_and_is_copied_anew() {
    let cluster = Cluster::start(3).await;
    let mut partition = Partition::create(&cluster, "t", &[]).await;
    for value in ["one", "precious", "three"] {
        partition.append(batch(&[value])).await;
    }
    let (rotten, witness) = (cluster.node(partition.leader), partition.followers(&cluster)[0]);
    let path = segment(rotten, &partition);
    let mut bytes = fs::read(&path).unwrap();
    let at = bytes.windows(8).position(|it| it == b"precious").unwrap();
    bytes[at] ^= 1;
    fs::write(&path, bytes).unwrap();

    let epoch = partition_where(witness, "t", "the topic", |_| true).await.leader_epoch;
    assert_eq!(values(&partition.fetch(0).await), ["one"]);
    assert_eq!(partition.fetch(1).await.error_code, ErrorCode::KAFKA_STORAGE_ERROR);
    partition_where(witness, "t", "the leadership to move", |it| it.leader_epoch > epoch).await;
    let mut repaired = reopen(&cluster, witness, "t", |leader| leader == rotten.id()).await;
    assert_eq!(values(&repaired.fetch(0).await), ["one", "precious", "three"]);
}
