//! `Fetch`, as consumers use it.

use std::time::{Duration, Instant};

use klamm_local_tests::{Cluster, eventually_eq};
use klamm_wire::batch::Compression;
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::{ErrorCode, NodeId};

use crate::raw::{Ask, Partition, Socket, batch, builder, only, values};

/// Far longer than any test waits.
const FOREVER_MS: i32 = i32::MAX;

#[tokio::test]
async fn records_are_empty_and_never_null() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "never-null", &[]).await;
    let mut missing = partition.fetch_request(0);
    missing.topics[0].partitions[0].partition = 1;
    for (request, error) in [
        (partition.fetch_request(0), ErrorCode::NONE),
        (partition.fetch_request(1), ErrorCode::OFFSET_OUT_OF_RANGE),
        (partition.fetch_request(-1), ErrorCode::OFFSET_OUT_OF_RANGE),
        (missing, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION),
    ] {
        let fetched = partition.fetch_with(&request).await;
        assert_eq!((fetched.error_code, fetched.records), (error, Some("".into())));
    }
}

#[tokio::test]
async fn an_offset_inside_a_batch_gets_the_whole_batch() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "whole-batch", &[]).await;
    partition.append(batch(&["a"])).await;
    partition.append(batch(&["b", "c", "d"])).await;
    let fetched = partition.fetch(2).await;
    assert_eq!(values(&fetched), ["b", "c", "d"]);
    assert_eq!((fetched.log_start_offset, fetched.high_watermark), (0, 4));
}

#[tokio::test]
async fn only_the_first_batch_may_exceed_a_limit() {
    let cluster = Cluster::shared().await;
    // With four partitions on three brokers, two share a leader.
    let topic = cluster.create_topic("over-the-limit", 4, &[]).await;
    let mut partitions = Vec::new();
    for index in 0..4 {
        let mut partition = Partition::open(&cluster, &topic, index).await;
        partition.append(batch(&["first"])).await;
        partition.append(batch(&["second"])).await;
        partitions.push(partition);
    }
    partitions.sort_by_key(|partition| partition.leader);
    let at = partitions.windows(2).position(|two| two[0].leader == two[1].leader).unwrap();
    let mut both = partitions[at].fetch_request(0);
    both.topics[0].partitions.append(&mut partitions[at + 1].fetch_request(0).topics[0].partitions);

    let mut each_limited = both.clone();
    each_limited.topics[0].partitions.iter_mut().for_each(|it| it.partition_max_bytes = 1);
    for request in [each_limited, FetchRequest { max_bytes: 1, ..both }] {
        let fetched = only(partitions[at].connection.ask(&request).await.responses).partitions;
        assert_eq!(fetched.iter().map(values).collect::<Vec<_>>(), [vec!["first"], vec![]]);
    }
}

#[tokio::test]
async fn aborted_transactions_are_listed_only_under_read_committed() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "isolation", &[]).await;
    partition.append(batch(&["a", "b"])).await;
    for (isolation_level, aborted) in [(0, None), (1, Some(Vec::new()))] {
        let request = FetchRequest { isolation_level, ..partition.fetch_request(0) };
        let fetched = partition.fetch_with(&request).await;
        assert_eq!(values(&fetched), ["a", "b"]);
        assert_eq!((fetched.aborted_transactions, fetched.last_stable_offset), (aborted, 2));
    }
}

#[tokio::test]
async fn zstd_is_withheld_from_a_client_that_predates_it() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "zstd-too-new", &[]).await;
    partition.append(builder(Compression::Zstd, &["a"]).build().unwrap()).await;
    let request = partition.fetch_request(0);
    for (version, error) in [(9, ErrorCode::UNSUPPORTED_COMPRESSION_TYPE), (10, ErrorCode::NONE)] {
        let response = partition.connection.ask_at(&request, version).await;
        assert_eq!(only(only(response.responses).partitions).error_code, error);
    }
}

#[tokio::test]
async fn a_long_poll_wakes_on_a_write() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "long-poll", &[]).await;
    let mut socket = Socket::to(cluster.node(partition.leader)).await;
    for offset in 0..20 {
        let request = partition.fetch_request(offset);
        socket.send(&FetchRequest { min_bytes: 1, max_wait_ms: FOREVER_MS, ..request }, 1).await;
        partition.append(batch(&[&offset.to_string()])).await;
        let fetched = only(only(socket.receive::<FetchRequest>(1).await.responses).partitions);
        assert_eq!(values(&fetched), [offset.to_string()]);
    }
}

#[tokio::test]
async fn a_long_poll_holds_out_for_min_bytes() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "min-bytes", &[]).await;
    let records = batch(&["x".repeat(1000).as_str()]);
    let min_bytes = (5 * records.len()).try_into().unwrap();
    let request = FetchRequest { min_bytes, max_wait_ms: FOREVER_MS, ..partition.fetch_request(0) };
    let mut socket = Socket::to(cluster.node(partition.leader)).await;
    socket.send(&request, 1).await;
    for _ in 0..5 {
        partition.append(records.clone()).await;
    }
    let fetched = only(only(socket.receive::<FetchRequest>(1).await.responses).partitions);
    assert_eq!(values(&fetched).len(), 5);
}

#[tokio::test]
async fn a_long_poll_ends_after_max_wait_with_what_there_is() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "max-wait", &[]).await;
    partition.append(batch(&["little"])).await;
    let request = FetchRequest { min_bytes: 1000, max_wait_ms: 200, ..partition.fetch_request(0) };
    let began = Instant::now();
    assert_eq!(values(&partition.fetch_with(&request).await), ["little"]);
    assert!(began.elapsed() >= Duration::from_millis(200));
}

#[tokio::test]
async fn a_consumer_is_sent_to_the_replica_in_its_rack_and_reads_there() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "by-rack", &[]).await;
    partition.append(batch(&["a"])).await;
    let waiting =
        FetchRequest { min_bytes: 1, max_wait_ms: FOREVER_MS, ..partition.fetch_request(0) };
    let from = |rack: &str| FetchRequest { rack_id: rack.into(), ..waiting.clone() };

    for follower in partition.followers(&cluster) {
        let request = from(follower.rack());
        let sent_on = partition.fetch_with(&request).await;
        assert_eq!((sent_on.preferred_read_replica, values(&sent_on).len()), (follower.id(), 0));
        let mut connection = follower.connect().await;
        let fetched = only(only(connection.ask(&request).await.responses).partitions);
        assert_eq!(values(&fetched), ["a"]);
        // Clients before version 11 know nothing of this, and must go to the leader.
        let refused = only(only(connection.ask_at(&request, 10).await.responses).partitions);
        assert_eq!(refused.error_code, ErrorCode::NOT_LEADER_OR_FOLLOWER);
    }
    for rack in [cluster.node(partition.leader).rack(), "elsewhere", ""] {
        let fetched = partition.fetch_with(&from(rack)).await;
        assert_eq!((fetched.preferred_read_replica, values(&fetched).len()), (NodeId::NONE, 1));
    }
}

#[tokio::test]
async fn a_long_poll_on_a_follower_wakes_on_a_write() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "follower-poll", &[]).await;
    partition.append(batch(&["a"])).await;
    let follower = partition.followers(&cluster)[0];
    let request = FetchRequest { rack_id: follower.rack().into(), ..partition.fetch_request(1) };
    let mut connection = follower.connect().await;
    eventually_eq("the follower's high watermark", 1, async || {
        only(only(connection.ask(&request).await.responses).partitions).high_watermark
    })
    .await;

    let mut socket = Socket::to(follower).await;
    socket.send(&FetchRequest { min_bytes: 1, max_wait_ms: FOREVER_MS, ..request }, 1).await;
    partition.append(batch(&["b"])).await;
    let fetched = only(only(socket.receive::<FetchRequest>(1).await.responses).partitions);
    assert_eq!(values(&fetched), ["b"]);
}

#[tokio::test]
async fn max_bytes_holds_for_reads_that_start_at_the_end_of_a_large_batch() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "mid-batch", &[]).await;
    partition.append(batch(&[&*"x".repeat(100); 1000])).await;
    let mut request = FetchRequest { max_bytes: 250_000, ..partition.fetch_request(999) };
    request.topics[0].partitions = vec![request.topics[0].partitions[0].clone(); 100];
    let fetched = only(partition.connection.ask(&request).await.responses).partitions;
    let bytes: usize = fetched.iter().map(|it| it.records.as_ref().unwrap().len()).sum();
    assert!((100_000..=250_000).contains(&bytes), "{bytes}");
}
