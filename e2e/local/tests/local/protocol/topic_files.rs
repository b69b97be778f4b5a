//! What retention, flushing and deletion do to a topic's files.

use std::fs;
use std::path::PathBuf;

use klamm_local_tests::{Cluster, Node, Program, Scratch, eventually, eventually_eq};
use klamm_wire::ErrorCode;
use klamm_wire::batch::Compression;
use klamm_wire::messages::produce::ProduceRequest;

use super::groups::{commit_request, coordinator, fetch_offset_request};
use super::produce::assert_refused;
use super::topic_settings::change;
use crate::raw::{Ask, EARLIEST, Partition, batch, batch_at, now_ms, only, values};

const MEBIBYTE: &str = "1048576";

fn dir_of(node: &Node, partition: &Partition) -> PathBuf {
    node.data_dir().join(format!("partitions/{}-{}", partition.topic_id, partition.index))
}

/// The first offset of each segment, which is its name.
fn segments(node: &Node, partition: &Partition) -> Vec<i64> {
    let files = fs::read_dir(dir_of(node, partition)).into_iter().flatten().flatten();
    let offset = |file: fs::DirEntry| file.file_name().to_str()?.strip_suffix(".log")?.parse().ok();
    let mut offsets: Vec<_> = files.filter_map(offset).collect();
    offsets.sort_unstable();
    offsets
}

async fn await_segments(cluster: &Cluster, partition: &Partition, expected: &[i64]) {
    for node in cluster.nodes() {
        let what = format!("the segments on node {}", node.id());
        eventually_eq(&what, expected.to_vec(), async || segments(node, partition)).await;
    }
}

/// Files go at the next full sync, which `flush.ms` brings forward.
const ONE_BATCH_PER_SEGMENT: [(&str, &str); 2] = [("segment.bytes", MEBIBYTE), ("flush.ms", "0")];

fn over_half_a_segment() -> String {
    "x".repeat(600 << 10)
}

#[tokio::test]
async fn retention_bytes_drops_the_oldest_segments_on_every_replica() {
    let (cluster, topic) = (Cluster::shared().await, "retention-bytes");
    let mut partition = Partition::create(&cluster, topic, &ONE_BATCH_PER_SEGMENT).await;
    for _ in 0..5 {
        partition.append(batch(&[&over_half_a_segment()])).await;
    }
    await_segments(&cluster, &partition, &[0, 1, 2, 3, 4]).await;

    change(&cluster, topic, "retention.bytes", MEBIBYTE).await;
    await_segments(&cluster, &partition, &[3, 4]).await;
    assert_eq!(partition.list_offset(EARLIEST).await.offset, 3);
    assert_eq!(partition.fetch(2).await.error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
    assert!(values(&partition.fetch(3).await)[0] == over_half_a_segment());
}

#[tokio::test]
async fn retention_ms_drops_old_records_and_the_offsets_go_on() {
    let (cluster, topic) = (Cluster::shared().await, "retention-ms");
    let mut partition = Partition::create(&cluster, topic, &[("flush.ms", "0")]).await;
    let yesterday = now_ms() - 86_400_000;
    partition.append(batch_at(Compression::None, &[yesterday, yesterday])).await;
    await_segments(&cluster, &partition, &[0]).await;

    change(&cluster, topic, "retention.ms", "3600000").await;
    await_segments(&cluster, &partition, &[]).await;
    assert_eq!(partition.append(batch(&["today"])).await, 2);
    let fetched = partition.fetch(2).await;
    assert_eq!((values(&fetched), fetched.log_start_offset), (vec!["today".into()], 2));
}

#[tokio::test]
async fn segment_ms_starts_a_new_segment() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "segment-ms", &[("segment.ms", "50")]).await;
    let leader = cluster.node(partition.leader);
    eventually("a second segment", async || {
        partition.append(batch(&["small"])).await;
        segments(leader, &partition).len() > 1
    })
    .await;
}

#[tokio::test]
async fn flush_messages_syncs_the_segment_before_the_acknowledgement() {
    let settings =
        Cluster::builder(1).steady().set("log.flush.offset.checkpoint.interval.ms", i32::MAX);
    let (scratch, cluster) = (Scratch::new("strace"), settings.build());
    let (node, trace) = (&cluster.nodes()[0], scratch.path().join("syncs"));
    // It writes a call's line before it lets the call return.
    let strace = Program::new("strace")
        .args(["--daemonize", "--follow-forks", "--seccomp-bpf", "--decode-fds=path"])
        .args(["--successful-only", "--trace=fsync,fdatasync", "--output"]);
    node.start_under(strace.arg(&trace));
    cluster.ready().await;
    let syncs = |partition: &Partition| {
        let segment = format!("{}-0/{:020}.log>", partition.topic_id, 0);
        fs::read_to_string(&trace).unwrap().matches(&segment).count()
    };

    let mut lazy = Partition::create(&cluster, "lazy", &[]).await;
    let mut eager = Partition::create(&cluster, "eager", &[("flush.messages", "3")]).await;
    for written in 1..=9 {
        lazy.append(batch(&["a"])).await;
        let acks = if written % 2 == 0 { 1 } else { -1 };
        let request = ProduceRequest { acks, ..eager.produce_request(batch(&["a"])) };
        eager.connection.ask(&request).await;
        assert_eq!((syncs(&lazy), syncs(&eager)), (0, written / 3), "after {written} records");
    }

    change(&cluster, "lazy", "flush.ms", "10").await;
    eventually("flush.ms to sync", async || syncs(&lazy) > 0).await;
}

#[tokio::test]
async fn a_topic_that_is_deleted_and_created_again_keeps_nothing() {
    let (cluster, name) = (Cluster::shared().await, "reborn");
    let mut old = Partition::create(&cluster, name, &[("max.message.bytes", "200")]).await;
    old.append(batch(&["old", "old"])).await;
    await_segments(&cluster, &old, &[0]).await;
    let (_, mut coordinator) = coordinator(&cluster, name).await;
    let committed = coordinator.ask(&commit_request(name, &old, 2, "")).await;
    assert_eq!(only(only(committed.topics).partitions).error_code, ErrorCode::NONE);

    cluster.admin().delete_topic(old.topic_id).await.unwrap();
    let mut new = Partition::create(&cluster, name, &[]).await;
    assert_ne!(new.topic_id, old.topic_id);
    assert_refused(&old.produce(batch(&["late"])).await, ErrorCode::UNKNOWN_TOPIC_ID);
    assert_eq!(old.fetch(0).await.error_code, ErrorCode::UNKNOWN_TOPIC_ID);

    let fetched = coordinator.ask_at(&fetch_offset_request(name, &new), 9).await;
    assert_eq!(only(only(only(fetched.groups).topics).partitions).committed_offset, -1);
    let long = "new".repeat(100);
    assert_eq!(new.append(batch(&[&long])).await, 0);
    assert_eq!(values(&new.fetch(0).await), [long]);

    let old_id = old.topic_id.to_string();
    for node in cluster.nodes() {
        eventually("the old files to go", async || {
            let mut dirs = fs::read_dir(dir_of(node, &old).parent().unwrap()).unwrap().flatten();
            dirs.all(|dir| !dir.file_name().to_string_lossy().contains(&old_id))
        })
        .await;
    }
}
