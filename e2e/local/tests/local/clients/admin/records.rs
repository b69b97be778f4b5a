//! The calls of `kafka-get-offsets`, and those by which a UI shows and clears a partition.

use klamm_local_tests::Cluster;
use klamm_wire::ProducerId;
use klamm_wire::batch::{BatchBuilder, Compression};

use super::JavaAdmin;
use crate::raw::{Partition, batch, batch_at, now_ms};

#[tokio::test]
async fn offsets_are_listed_by_place_and_by_time() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "admin-offsets", &[]).await;
    let at = now_ms() - 1000;
    partition.append(batch_at(Compression::Zstd, &[at, at + 10, at + 90, at + 20])).await;
    partition.append(batch_at(Compression::None, &[at + 30])).await;

    let mut admin = JavaAdmin::start(&cluster).await;
    for (query, offset, timestamp) in [
        ("earliest".to_owned(), 0, -1),
        ("earliest-local".to_owned(), 0, -1),
        ("latest-tiered".to_owned(), -1, -1),
        ("earliest-pending-upload".to_owned(), -1, -1),
        ("latest".to_owned(), 5, -1),
        ("max-timestamp".to_owned(), 2, at + 90),
        ((at + 1).to_string(), 1, at + 10),
        ((at + 91).to_string(), -1, -1),
    ] {
        let command = format!("list-offset admin-offsets {query}");
        admin.check(&command, &format!("{offset} {timestamp}")).await;
    }
}

#[tokio::test]
async fn records_are_deleted_up_to_an_offset() {
    let cluster = Cluster::shared().await;
    Partition::create(&cluster, "admin-cleared", &[]).await.append(batch(&["a", "b", "c"])).await;
    let mut admin = JavaAdmin::start(&cluster).await;
    admin.check("delete-records admin-cleared 4", "OffsetOutOfRangeException").await;
    admin.check("delete-records admin-cleared 1", "1").await;
    admin.check("list-offset admin-cleared earliest", "1 -1").await;
    admin.check("delete-records admin-cleared -1", "3").await;
    admin.check("list-offset admin-cleared max-timestamp", "-1 -1").await;
}

#[tokio::test]
async fn the_leader_and_its_followers_describe_the_producers() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "admin-producers", &[]).await;
    let mut admin = JavaAdmin::start(&cluster).await;
    admin.check("describe-producers admin-producers", "").await;

    let at = now_ms();
    let mut records = BatchBuilder::new(Compression::None).producer(ProducerId(7), 2, 0);
    records.push(at - 1, None, None, &[]);
    records.push(at, None, None, &[]);
    partition.append(records.build().unwrap()).await;
    let expected = format!("7:epoch=2,sequence=1,at={at},in-transaction=false");
    admin.check("describe-producers admin-producers", &expected).await;
    let follower = partition.followers(&cluster)[0].id();
    admin.check(&format!("describe-producers admin-producers {follower}"), &expected).await;
}
