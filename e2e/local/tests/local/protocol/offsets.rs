//! `ListOffsets`, and the leader epoch on requests.

use klamm_local_tests::{Cluster, eventually};
use klamm_wire::batch::Compression;
use klamm_wire::{ErrorCode, LeaderEpoch};

use crate::raw::{Ask, EARLIEST, LATEST, MAX_TIMESTAMP, Partition, batch, batch_at, now_ms, only};

#[tokio::test]
async fn each_special_timestamp_is_served_from_the_version_that_introduced_it() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "special-timestamps", &[]).await;
    let at = now_ms();
    partition.append(batch_at(Compression::None, &[at, at + 1, at])).await;
    // The earliest local offset, the latest tiered one, and the earliest that awaits an upload.
    let tiering = [(-4, 8, 0), (-5, 9, -1), (-6, 11, -1)];
    let plain = [(LATEST, 1, 3), (EARLIEST, 1, 0), (MAX_TIMESTAMP, 7, 1), (-7, i16::MAX, -1)];
    for (timestamp, since, offset) in plain.into_iter().chain(tiering) {
        let request = partition.list_offsets_request(timestamp);
        for version in 1..=11 {
            let listed = partition.connection.ask_at(&request, version).await;
            let listed = only(only(listed.topics).partitions);
            let expected = match version >= since {
                true => (ErrorCode::NONE, offset),
                false => (ErrorCode::UNSUPPORTED_VERSION, -1),
            };
            assert_eq!((listed.error_code, listed.offset), expected, "{timestamp} in v{version}");
        }
    }
}

#[tokio::test]
async fn the_max_timestamp_gives_the_records_offset_and_not_the_batchs() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "max-timestamp", &[]).await;
    assert_eq!(partition.list_offset(MAX_TIMESTAMP).await.offset, -1);
    for (round, codec) in (1..).zip(Compression::ALL) {
        let newest = now_ms() + round * 1000;
        let base =
            partition.append(batch_at(codec, &[newest - 2, newest, newest, newest - 1])).await;
        partition.append(batch(&["older"])).await;
        let found = partition.list_offset(MAX_TIMESTAMP).await;
        assert_eq!((found.offset, found.timestamp), (base + 1, newest), "{codec:?}");
    }
}

#[tokio::test]
async fn a_search_by_time_finds_the_first_record_that_is_recent_enough() {
    let cluster = Cluster::shared().await;
    let settings = [("index.interval.bytes", "100"), ("retention.ms", "-1")];
    let mut partition = Partition::create(&cluster, "by-time", &settings).await;
    // Upwards on the whole, but not from one record to the next.
    let timestamps: Vec<i64> = (0..60).map(|n| 1000 + 3 * n + (n * 7) % 20).collect();
    for (timestamps, codec) in timestamps.chunks(4).zip(Compression::ALL.into_iter().cycle()) {
        partition.append(batch_at(codec, timestamps)).await;
    }
    for wanted in 995..1200 {
        let expected = (0..).zip(timestamps.iter().copied()).find(|&(_, at)| at >= wanted);
        let found = partition.list_offset(wanted).await;
        assert_eq!((found.offset, found.timestamp), expected.unwrap_or((-1, -1)), "{wanted}");
    }
}

#[tokio::test]
async fn an_older_leader_epoch_is_fenced_and_a_newer_one_is_unknown() {
    let cluster = Cluster::builder(1).steady().start().await;
    Partition::create(&cluster, "epochs", &[]).await.append(batch(&["a"])).await;
    let node = &cluster.nodes()[0];
    node.stop().await;
    node.start();
    node.ready().await;
    let topic = eventually("a leader in a later epoch", async || {
        let topic = cluster.admin().describe_topic("epochs").await.unwrap()?;
        let partition = &topic.partitions[0];
        (partition.leader.is_some() && partition.leader_epoch > LeaderEpoch(0)).then_some(topic)
    })
    .await;
    let current = topic.partitions[0].leader_epoch.0;
    let mut partition = Partition::open(&cluster, &topic, 0).await;

    for (epoch, error) in [
        (current - 1, ErrorCode::FENCED_LEADER_EPOCH),
        (current, ErrorCode::NONE),
        (current + 1, ErrorCode::UNKNOWN_LEADER_EPOCH),
        (LeaderEpoch::NONE.0, ErrorCode::NONE),
    ] {
        let mut fetch = partition.fetch_request(0);
        fetch.topics[0].partitions[0].current_leader_epoch = LeaderEpoch(epoch);
        let fetched = partition.fetch_with(&fetch).await;
        assert_eq!(
            (fetched.error_code, fetched.records.unwrap().is_empty()),
            (error, !error.is_ok())
        );

        let mut list = partition.list_offsets_request(LATEST);
        list.topics[0].partitions[0].current_leader_epoch = LeaderEpoch(epoch);
        let listed = only(only(partition.connection.ask(&list).await.topics).partitions);
        assert_eq!((listed.error_code, listed.offset), (error, if error.is_ok() { 1 } else { -1 }));
    }
}
