//! What a client writes is what it, and every other client, reads.

use futures::future::join_all;
use klamm_local_tests::{Cluster, eventually_eq};
use klamm_wire::batch::Compression;

use super::driver::Client;
use super::record::{Record, contents, numbered, to_batch};
use crate::raw::{Partition, batch_at, headers, now_ms};

test_each!(keys_headers_and_null_values_reach_a_group);
async fn keys_headers_and_null_values_reach_a_group(client: Client) {
    let (cluster, topic) = (Cluster::shared().await, format!("round-trip-{}", client.name()));
    cluster.create_topic(&topic, 3, &[]).await;
    let mut written = numbered("key", 60);
    written.iter_mut().step_by(7).for_each(|record| record.value = None);
    let began = now_ms();

    client.on(&cluster, &topic).produce(&written).await;
    let read = client.on(&cluster, &topic).consume(&topic, written.len()).await;

    for partition in 0..3 {
        let share: Vec<_> = read.iter().filter(|it| it.partition == partition).cloned().collect();
        assert!(!share.is_empty() && contents(&share).is_sorted(), "{share:?}");
        assert!(share.iter().zip(0..).all(|(it, offset)| it.offset == offset), "{share:?}");
    }
    assert!(read.iter().all(|it| (began..=now_ms()).contains(&it.timestamp)), "{read:?}");
    let mut read = contents(&read);
    read.sort();
    assert_eq!(read, written);
}

test_each!(null_and_empty_stay_apart);
async fn null_and_empty_stay_apart(client: Client) {
    let (cluster, topic) = (Cluster::shared().await, format!("nulls-{}", client.name()));
    let (null, empty) = (|| None, || Some(String::new()));
    let written = [
        Record { key: null(), value: empty(), headers: vec![("h".into(), null())] },
        Record { key: empty(), value: null(), headers: vec![("h".into(), empty())] },
    ];
    Partition::create(&cluster, &topic, &[]).await.append(to_batch(&written)).await;
    assert_eq!(contents(&client.on(&cluster, &topic).seek(1, 2).await), written);
}

test_each!(every_level_of_acks_delivers);
async fn every_level_of_acks_delivers(client: Client) {
    let (cluster, topic) = (Cluster::shared().await, format!("acks-{}", client.name()));
    let mut partition = Partition::create(&cluster, &topic, &[]).await;
    let mut written = Vec::new();
    for acks in ["0", "1", "all"] {
        let records = numbered(acks, 10);
        let producer = client.on(&cluster, &topic).set("enable.idempotence", false);
        producer.set("acks", acks).produce(&records).await;
        written.extend(records);
        let expected = written.len().try_into().unwrap();
        eventually_eq("the records", expected, async || partition.end_offset().await).await;
    }
    let read = Client::Kcat.on(&cluster, &topic).seek(1, written.len()).await;
    assert_eq!(contents(&read), written);
}

test_each!(an_idempotent_producer_numbers_its_batches);
async fn an_idempotent_producer_numbers_its_batches(client: Client) {
    let (cluster, topic) = (Cluster::shared().await, format!("idempotent-{}", client.name()));
    let mut partition = Partition::create(&cluster, &topic, &[]).await;
    let producer = client.on(&cluster, &topic).set("enable.idempotence", true);
    producer.set("batch.size", 2048).produce(&numbered("key", 200)).await;

    assert_eq!(partition.end_offset().await, 200);
    let stored = headers(&partition.fetch(0).await);
    assert!(stored.len() > 5 && stored[0].has_producer_id(), "{stored:?}");
    for batch in &stored {
        assert_eq!(batch.producer_id, stored[0].producer_id);
        assert_eq!(i64::from(batch.base_sequence), batch.base_offset);
    }
}

test_each!(a_seek_by_time_lands_inside_a_batch);
async fn a_seek_by_time_lands_inside_a_batch(client: Client) {
    let (cluster, topic) = (Cluster::shared().await, format!("seek-{}", client.name()));
    let mut partition = Partition::create(&cluster, &topic, &[]).await;
    let at = now_ms() - 1000;
    partition.append(batch_at(Compression::None, &[at, at + 10])).await;
    partition.append(batch_at(Compression::Gzip, &[at + 20, at + 30, at + 5])).await;

    let read = client.on(&cluster, &topic).seek(at + 25, 2).await;
    let places: Vec<_> = read.iter().map(|it| (it.offset, it.timestamp)).collect();
    assert_eq!(places, [(3, at + 30), (4, at + 5)]);
}

async fn every_client_reads_what_every_client_compressed(codec: Compression) {
    let (cluster, topic) = (Cluster::shared().await, format!("codec-{}", codec.name()));
    let mut partition = Partition::create(&cluster, &topic, &[]).await;
    let mut written = Vec::new();
    for writer in Client::ALL {
        let (start, records) = (partition.end_offset().await, numbered(writer.name(), 10));
        let producer = writer.on(&cluster, &topic).set("compression.type", codec.name());
        producer.produce(&records).await;
        written.extend(records);
        // A client that mistrusts the broker's versions falls back to no compression, silently.
        let stored = headers(&partition.fetch(start).await);
        assert!(stored.iter().all(|batch| batch.compression == codec), "{writer:?}: {stored:?}");
    }
    let read_back = async |reader: Client| {
        let group = format!("{topic}-{}", reader.name());
        let read = reader.on(&cluster, &topic).consume(&group, written.len()).await;
        assert_eq!(contents(&read), written, "{reader:?}");
    };
    join_all(Client::ALL.map(read_back)).await;
}

#[tokio::test]
async fn gzip_passes_between_all_clients() {
    every_client_reads_what_every_client_compressed(Compression::Gzip).await;
}

#[tokio::test]
async fn snappy_passes_between_all_clients() {
    every_client_reads_what_every_client_compressed(Compression::Snappy).await;
}

#[tokio::test]
async fn lz4_passes_between_all_clients() {
    every_client_reads_what_every_client_compressed(Compression::Lz4).await;
}

#[tokio::test]
async fn zstd_passes_between_all_clients() {
    every_client_reads_what_every_client_compressed(Compression::Zstd).await;
}

#[tokio::test]
async fn every_client_reads_what_the_broker_compressed() {
    let cluster = Cluster::shared().await;
    // Several blocks of LZ4 and of Snappy.
    let written = numbered("key", 500);
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let topic = format!("recompressed-{codec}");
        let mut partition =
            Partition::create(&cluster, &topic, &[("compression.type", codec)]).await;
        partition.append(to_batch(&written)).await;
        let read_back = async |reader: Client| {
            let read = reader.on(&cluster, &topic).seek(1, written.len()).await;
            assert!(contents(&read) == written, "{reader:?} misread {codec}");
        };
        join_all(Client::ALL.into_iter().filter(|it| *it != Client::Klamm).map(read_back)).await;
    }
}
