//! What compaction may drop while a replica is away, and what it does for the coordinators.

use std::collections::BTreeMap;

use bytes::Bytes;
use klamm_client::TopicPartition;
use klamm_local_tests::{Cluster, Node, eventually, eventually_eq};
use klamm_wire::ErrorCode;
use klamm_wire::batch::{BatchBuilder, Compression, MAX_DECOMPRESSED_SIZE};
use klamm_wire::messages::fetch::FetchRequest;

use crate::raw::{Ask, Partition, batches, headers, now_ms, ok, only};
use crate::transactor::{Transactor, send};

async fn eager_cluster() -> Cluster {
    Cluster::builder(3)
        .steady()
        .set("replica.selector.class", "org.apache.kafka.common.replica.RackAwareReplicaSelector")
        .set("log.flush.offset.checkpoint.interval.ms", 100)
        .set("log.cleaner.backoff.ms", 50)
        .set("log.cleaner.max.compaction.lag.ms", 100)
        .set("log.cleaner.delete.retention.ms", 0)
        .set("offsets.topic.num.partitions", 1)
        .start()
        .await
}

fn keyed(key: &str, value: Option<&str>) -> BatchBuilder {
    let mut builder = BatchBuilder::new(Compression::None);
    builder.push(now_ms(), Some(key.as_bytes()), value.map(str::as_bytes), &[]);
    builder
}

fn plain(key: &str, value: Option<&str>) -> Bytes {
    keyed(key, value).build().unwrap()
}

/// Every record that `node` has, committed or not, as `key=value`. A marker is `|`.
async fn contents(node: &Node, partition: &Partition) -> Result<Vec<String>, ErrorCode> {
    let (mut connection, mut offset, mut found) = (node.connect().await, 0, Vec::new());
    loop {
        let request =
            FetchRequest { rack_id: node.rack().into(), ..partition.fetch_request(offset) };
        let fetched = only(only(connection.ask(&request).await.responses).partitions);
        ok(fetched.error_code)?;
        for batch in batches(&fetched) {
            for record in batch.records(MAX_DECOMPRESSED_SIZE).unwrap().iter().map(Result::unwrap) {
                let text = |bytes: Option<&[u8]>| {
                    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
                };
                let pair = format!("{}={}", text(record.key), text(record.value));
                found.push(if batch.header().is_control { "|".into() } else { pair });
            }
            offset = batch.header().next_offset();
        }
        if offset >= fetched.high_watermark {
            return Ok(found);
        }
    }
}

async fn until_it_has(node: &Node, partition: &Partition, expected: &str) {
    let found = async || contents(node, partition).await.map(|records| records.join(" "));
    eventually_eq(&format!("the records of broker {}", node.id()), Ok(expected.to_owned()), found)
        .await;
}

/// Enough compactions on the leader to drop all that may be dropped.
async fn compact_fully(cluster: &Cluster, partition: &mut Partition, before: &str) {
    for round in ["1", "2", "3"] {
        partition.append(plain("round", Some(round))).await;
        let expected = format!("{before} round={round}");
        until_it_has(cluster.node(partition.leader), partition, expected.trim()).await;
    }
}

async fn write_in_transaction(producer: &Transactor, partition: &mut Partition, key: &str) {
    let (id, epoch) = (producer.producer_id, producer.epoch);
    let batch = keyed(key, Some("1")).producer(id, epoch, 0).transactional().build().unwrap();
    let mut request = partition.produce_request(batch);
    request.transactional_id = Some(producer.id.clone());
    eventually("the write", async || ok(send(partition, &request, 13).await)).await;
}

#[tokio::test]
async fn a_replica_that_was_away_still_gets_the_tombstone_and_the_abort() {
    let cluster = eager_cluster().await;
    let mut partition = Partition::create(&cluster, "t", &[("cleanup.policy", "compact")]).await;
    let mut producer = Transactor::init(&cluster, "p", 600_000).await;
    let away =
        *partition.followers(&cluster).iter().find(|it| it.id() != producer.coordinator).unwrap();
    partition.append(plain("deleted", Some("1"))).await;
    write_in_transaction(&producer, &mut partition, "aborted").await;
    away.stop().await;

    partition.append(plain("deleted", None)).await;
    producer.end(false).await;
    write_in_transaction(&producer, &mut partition, "committed").await;
    producer.end(true).await;
    until_it_has(cluster.node(partition.leader), &partition, "deleted= | committed=1 |").await;
    compact_fully(&cluster, &mut partition, "deleted= | committed=1 |").await;

    away.start();
    cluster.ready().await;
    for node in cluster.nodes() {
        until_it_has(node, &partition, "committed=1 | round=3").await;
    }
}

#[tokio::test]
async fn a_replica_that_was_not_assigned_meanwhile_does_not_bring_its_old_log_back() {
    comes_back_with_an_old_log(false).await;
}

#[tokio::test]
async fn nor_does_it_when_the_partition_is_below_min_isr() {
    comes_back_with_an_old_log(true).await;
}

async fn comes_back_with_an_old_log(is_below_min_isr: bool) {
    let cluster = eager_cluster().await;
    let mut partition = Partition::create(&cluster, "t", &[("cleanup.policy", "compact")]).await;
    let [stays, away] = partition.followers(&cluster)[..] else { panic!("two followers") };
    let (admin, leader) = (cluster.admin(), partition.leader);
    let assign = async |replicas| {
        let moves = BTreeMap::from([(TopicPartition::new("t", 0), Some(replicas))]);
        assert!(admin.alter_reassignments(&moves).await.unwrap().is_empty());
    };
    partition.append(plain("deleted", Some("1"))).await;
    away.stop().await;
    assign(vec![leader, stays.id()]).await;

    partition.append(plain("deleted", None)).await;
    compact_fully(&cluster, &mut partition, "").await;
    assign(vec![leader, stays.id(), away.id()]).await;
    if is_below_min_isr {
        stays.stop().await;
    }
    away.start();
    away.ready().await;
    until_it_has(away, &partition, "round=3").await;
}

#[tokio::test]
async fn a_consumer_is_not_answered_with_empty_batches_alone() {
    let cluster = eager_cluster().await;
    // Under `delete` too, segments of different ages are not merged.
    let settings = [("cleanup.policy", "compact,delete"), ("retention.ms", "1")];
    let mut partition = Partition::create(&cluster, "t", &settings).await;
    for value in ["1", "2", "3"] {
        let mut batch = BatchBuilder::new(Compression::None);
        batch.push(now_ms() + 600_000, Some(b"key"), Some(value.as_bytes()), &[]);
        partition.append(batch.build().unwrap()).await;
        until_it_has(cluster.node(partition.leader), &partition, &format!("key={value}")).await;
    }
    let fetched = partition.fetch(0).await;
    assert_eq!(Vec::from_iter(headers(&fetched).iter().map(|it| it.base_offset)), [2]);
}

#[tokio::test]
async fn the_offsets_topic_shrinks_to_the_live_offsets() {
    let (cluster, place) = (eager_cluster().await, TopicPartition::new("t", 0));
    cluster.create_topic("t", 1, &[]).await;
    let admin = cluster.admin();
    for offset in 0..50 {
        admin.set_offsets("g", &BTreeMap::from([(place.clone(), offset)])).await.unwrap();
    }
    let topic = admin.describe_topic("__consumer_offsets").await.unwrap().unwrap();
    let offsets = Partition::open(&cluster, &topic, 0).await;
    for node in cluster.nodes() {
        eventually_eq("one record", Ok(1), async || {
            contents(node, &offsets).await.map(|it| it.len())
        })
        .await;
    }
    cluster.node(offsets.leader).kill();
    assert_eq!(admin.committed_offsets("g").await.unwrap()[&place], 49);
}
