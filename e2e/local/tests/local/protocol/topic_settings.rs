//! The topic settings that decide what is accepted, and how it is stored.

use klamm_client::{ConfigChange, ConfigResource};
use klamm_local_tests::{Cluster, eventually};
use klamm_wire::ErrorCode;
use klamm_wire::batch::{BatchBuilder, Compression, TimestampType};

use super::produce::assert_refused;
use crate::raw::{Partition, batch, batch_at, builder, headers, now_ms, ok, only, values};

const HOUR_MS: i64 = 3_600_000;

pub async fn change(cluster: &Cluster, topic: &str, name: &str, value: &str) {
    let change = ConfigChange::Set { name: name.into(), value: value.into() };
    cluster.admin().alter_configs(&ConfigResource::Topic(topic.into()), &[change]).await.unwrap();
}

#[tokio::test]
async fn max_message_bytes_limits_a_batch_as_it_is_stored_and_changes_at_once() {
    let (cluster, topic) = (Cluster::shared().await, "max-message-bytes");
    let (fits, over) = ("x".repeat(1000), "x".repeat(1001));
    let limit = batch(&[&fits]).len().to_string();
    let mut partition = Partition::create(&cluster, topic, &[("max.message.bytes", &limit)]).await;
    partition.append(batch(&[&fits])).await;
    assert_refused(&partition.produce(batch(&[&over])).await, ErrorCode::MESSAGE_TOO_LARGE);
    partition.append(builder(Compression::Gzip, &[&over, &over]).build().unwrap()).await;

    // Above what a follower asks for at a time, too.
    let huge = batch(&[&"x".repeat(3 << 20)]);
    change(&cluster, topic, "max.message.bytes", &huge.len().to_string()).await;
    eventually("the new limit", async || ok(partition.produce(huge.clone()).await.error_code))
        .await;
    assert_eq!(values(&partition.fetch(3).await)[0].len(), 3 << 20);
}

#[tokio::test]
async fn compression_type_decides_the_stored_codec_whatever_was_sent() {
    let cluster = Cluster::shared().await;
    for stored in Compression::ALL {
        let name = if stored == Compression::None { "uncompressed" } else { stored.name() };
        let topic = format!("stored-as-{name}");
        let mut partition =
            Partition::create(&cluster, &topic, &[("compression.type", name)]).await;
        for sent in Compression::ALL {
            partition.append(builder(sent, &[sent.name()]).build().unwrap()).await;
        }
        let fetched = partition.fetch(0).await;
        assert!(headers(&fetched).iter().all(|batch| batch.compression == stored), "{name}");
        assert_eq!(values(&fetched), Compression::ALL.map(Compression::name));
    }
}

#[tokio::test]
async fn log_append_time_replaces_the_producers_clock() {
    let cluster = Cluster::shared().await;
    let settings = [("message.timestamp.type", "LogAppendTime")];
    let mut partition = Partition::create(&cluster, "append-time", &settings).await;
    let began = now_ms();
    let written = partition.produce(batch_at(Compression::Lz4, &[1, began + 9 * HOUR_MS])).await;
    let stamp = written.log_append_time_ms;
    assert!((began..=now_ms()).contains(&stamp), "{written:?}");

    let stored = only(headers(&partition.fetch(0).await));
    assert_eq!(
        (stored.timestamp_type, stored.max_timestamp),
        (TimestampType::LogAppendTime, stamp)
    );
    let found = partition.list_offset(began).await;
    assert_eq!((found.offset, found.timestamp), (0, stamp));

    let mut plain = Partition::create(&cluster, "create-time", &[]).await;
    assert_eq!(plain.produce(batch(&["a"])).await.log_append_time_ms, -1);
}

#[tokio::test]
async fn a_timestamp_out_of_bounds_fails_its_batch_and_is_pointed_out() {
    let cluster = Cluster::shared().await;
    let (before, after) = ((2 * HOUR_MS).to_string(), (4 * HOUR_MS).to_string());
    let settings =
        [("message.timestamp.before.max.ms", &*before), ("message.timestamp.after.max.ms", &after)];
    let mut partition = Partition::create(&cluster, "timestamp-bounds", &settings).await;
    let hours = |offset| batch_at(Compression::None, &[now_ms(), now_ms() + offset * HOUR_MS]);
    for offset in [-3, 5] {
        let refusal = partition.produce(hours(offset)).await;
        assert_refused(&refusal, ErrorCode::INVALID_TIMESTAMP);
        assert_eq!(only(refusal.record_errors).batch_index, 1);
    }
    assert_eq!(partition.append(hours(-1)).await, 0);
    assert_eq!(partition.append(hours(3)).await, 2);
}

#[tokio::test]
async fn a_compacted_topic_refuses_records_that_have_no_key() {
    let cluster = Cluster::shared().await;
    let settings = [("cleanup.policy", "compact")];
    let mut partition = Partition::create(&cluster, "compacted", &settings).await;
    let mut records = BatchBuilder::new(Compression::Snappy);
    records.push(now_ms(), Some(b"key"), None, &[]);
    let tombstone = records.clone().build().unwrap();
    records.push(now_ms(), None, Some(b"value"), &[]);

    let refusal = partition.produce(records.build().unwrap()).await;
    assert_refused(&refusal, ErrorCode::INVALID_RECORD);
    assert_eq!(only(refusal.record_errors).batch_index, 1);
    assert_eq!(partition.append(tombstone).await, 0);
}
