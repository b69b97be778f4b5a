//! Files that are torn, rotten or gone, and a disk that fills.

use std::fs;
use std::path::PathBuf;

use klamm_local_tests::{Cluster, Node, Program, eventually};
use klamm_wire::ErrorCode;

use super::{partition_where, reopen};
use crate::raw::{Partition, batch, values};

fn directory(node: &Node, partition: &Partition) -> PathBuf {
    node.data_dir().join(format!("partitions/{}-0", partition.topic_id))
}

fn segment(node: &Node, partition: &Partition) -> PathBuf {
    let mut files =
        fs::read_dir(directory(node, partition)).unwrap().map(|entry| entry.unwrap().path());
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

#[tokio::test]
async fn after_a_clean_stop_the_last_leader_leads_again_unless_its_log_is_gone() {
    let cluster = Cluster::builder(3).set("broker.session.timeout.ms", i32::MAX).start().await;
    let mut partition = Partition::create(&cluster, "t", &[]).await;
    partition.append(batch(&["kept"])).await;
    let [behind, eligible, last] = [0, 1, 2].map(|index| &cluster.nodes()[index]);
    for is_gone in [false, true] {
        for node in [behind, eligible, last] {
            node.stop().await;
        }
        if is_gone {
            fs::remove_dir_all(directory(last, &partition)).unwrap();
        }
        behind.start();
        last.start();
        // It is unfenced, and so elected if at all, by the time that it answers.
        let leader = partition_where(last, "t", "the topic", |_| true).await.leader;
        assert_eq!(leader, (!is_gone).then_some(last.id()));
        eligible.start();
        cluster.ready().await;
        let mut partition = reopen(&cluster, last, "t", |_| true).await;
        assert_eq!(values(&partition.fetch(0).await), ["kept"]);
    }
}

/// Gives the broker a file system of its own, in namespaces that end with it.
fn start_on_a_small_disk(node: &Node) {
    let mount = r#"mkdir data && mount -t tmpfs -o size=8m tmpfs data && exec "$@""#;
    let unshare = Program::new("unshare").args(["--map-root-user", "--mount"]);
    node.start_under(unshare.args(["sh", "-c", mount, "sh"]));
}

#[tokio::test]
async fn a_leader_whose_disk_fills_gives_way_and_returns_whole_once_there_is_room() {
    let cluster = Cluster::builder(3).steady().build();
    let (small, witness) = (&cluster.nodes()[0], &cluster.nodes()[1]);
    start_on_a_small_disk(small);
    cluster.nodes()[1..].iter().for_each(Node::start);
    cluster.ready().await;
    // Far less than the 5% of the disk between where writes stop and where replicas return.
    let filler = "x".repeat(100_000);
    let mut ballast = Partition::create(&cluster, "ballast", &[]).await;
    for _ in 0..50 {
        ballast.append(batch(&[&filler])).await;
    }
    let topic = cluster.create_topic("t", 3, &[]).await;
    let index = topic.partitions.iter().find(|it| it.leader == Some(small.id())).unwrap().index;
    let admin = witness.admin();
    let led_by_small = async |is_wanted: bool| {
        let moved = eventually("the leadership to move", async || {
            let topic = admin.describe_topic("t").await.ok()??;
            ((topic.partition(index)?.leader? == small.id()) == is_wanted).then_some(topic)
        });
        Partition::open(&cluster, &moved.await, index).await
    };

    let (mut partition, mut acknowledged) = (led_by_small(true).await, Vec::new());
    let refusal = loop {
        assert!(acknowledged.len() < 84, "more was written than the disk holds");
        let value = format!("{}{filler}", acknowledged.len());
        match partition.produce(batch(&[&value])).await.error_code {
            ErrorCode::NONE => acknowledged.push(value),
            refusal => break refusal,
        }
    };
    assert_eq!(refusal, ErrorCode::KAFKA_STORAGE_ERROR);
    led_by_small(false).await.append(batch(&["while it was full"])).await;
    acknowledged.push("while it was full".to_owned());

    assert_eq!(small.gauge("klamm_failed_replicas").await, Some(1));
    admin.delete_topic(ballast.topic_id).await.unwrap();
    let served = values(&led_by_small(true).await.fetch(0).await);
    assert!(served == acknowledged, "the records differ");
}
