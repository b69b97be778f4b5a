//! Transactions, request by request.

use klamm_local_tests::{Cluster, eventually, eventually_eq};
use klamm_wire::ErrorCode;
use klamm_wire::messages::fetch::FetchRequest;
use klamm_wire::messages::list_offsets::ListOffsetsRequest;
use klamm_wire::messages::offset_fetch::OffsetFetchRequest;
use serde_json::json;

use super::groups::{coordinator, fetch_offset_request};
use crate::faults::cli::{self, fails_saying, klamm};
use crate::raw::{Ask, LATEST, Partition, batch, headers, ok, only};
use crate::transactor::{Transactor, send};

const LONG: i32 = 600_000;

async fn stable_offset(partition: &mut Partition) -> i64 {
    let request =
        ListOffsetsRequest { isolation_level: 1, ..partition.list_offsets_request(LATEST) };
    only(only(partition.connection.ask(&request).await.topics).partitions).offset
}

#[tokio::test]
async fn every_replica_stops_at_an_open_transaction_and_lists_the_aborted_by_offset() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "stable-offset", &[]).await;
    let mut producers = Vec::new();
    partition.append(batch(&["plain"])).await;
    for id in ["isolation-a", "isolation-b", "isolation-c"] {
        producers.push(Transactor::init(&cluster, id, LONG).await);
        producers.last_mut().unwrap().write(&mut partition, id).await;
    }
    producers[1].end(false).await;
    eventually_eq("the first marker", 5, async || partition.end_offset().await).await;
    assert_eq!(stable_offset(&mut partition).await, 1);
    producers[0].end(false).await;

    let expected = [(producers[0].producer_id, 1), (producers[1].producer_id, 2)];
    for node in cluster.nodes() {
        let rack_id = node.rack().to_owned();
        let request = FetchRequest { isolation_level: 1, rack_id, ..partition.fetch_request(0) };
        let mut connection = node.connect().await;
        let fetched = eventually("the stable offset to move", async || {
            let fetched = only(only(connection.ask(&request).await.responses).partitions);
            (fetched.last_stable_offset == 3).then_some(fetched)
        })
        .await;
        assert_eq!((headers(&fetched).len(), fetched.high_watermark), (3, 6));
        let aborted = fetched.aborted_transactions.unwrap();
        assert_eq!(
            Vec::from_iter(aborted.iter().map(|it| (it.producer_id, it.first_offset))),
            expected
        );
    }
}

#[tokio::test]
async fn a_write_outside_its_transaction_or_after_its_end_is_refused_and_nothing_hangs() {
    let cluster = Cluster::shared().await;
    let mut partition = Partition::create(&cluster, "late-write", &[]).await;
    let mut producer = Transactor::init(&cluster, "late-write", LONG).await;
    let write = producer.produce_request(&partition, "late");
    assert_eq!(send(&mut partition, &write, 10).await, ErrorCode::INVALID_TXN_STATE);

    producer.connection.ask_at(&producer.add_request(&partition), 3).await;
    assert_eq!(
        producer.connection.ask_at(&producer.end_request(false), 4).await.error_code,
        ErrorCode::NONE
    );
    assert_eq!(send(&mut partition, &write, 11).await, ErrorCode::TRANSACTION_ABORTABLE);

    producer.end(false).await;
    assert_eq!(send(&mut partition, &write, 13).await, ErrorCode::INVALID_PRODUCER_EPOCH);
    assert_eq!((partition.end_offset().await, stable_offset(&mut partition).await), (1, 1));
}

#[tokio::test]
async fn a_timeout_or_a_successor_aborts_the_transaction_and_fences_its_producer() {
    let cluster = Cluster::shared().await;
    for (name, timeout_ms) in [("timed-out", 2000), ("succeeded", LONG)] {
        let mut partition = Partition::create(&cluster, name, &[]).await;
        let mut producer = Transactor::init(&cluster, name, timeout_ms).await;
        producer.write(&mut partition, "lost").await;
        if timeout_ms == LONG {
            Transactor::init(&cluster, name, LONG).await;
        }
        eventually_eq("the abort", 2, async || stable_offset(&mut partition).await).await;
        let write = producer.produce_request(&partition, "late");
        assert_eq!(send(&mut partition, &write, 13).await, ErrorCode::INVALID_PRODUCER_EPOCH);
        for (version, error) in
            [(1, ErrorCode::INVALID_PRODUCER_EPOCH), (4, ErrorCode::PRODUCER_FENCED)]
        {
            assert_eq!(
                producer.connection.ask_at(&producer.end_request(true), version).await.error_code,
                error
            );
        }
    }
}

#[tokio::test]
async fn a_staged_offset_counts_once_the_transaction_is_complete_and_a_marker_is_no_lag() {
    let (cluster, name) = (Cluster::shared().await, "staged");
    let mut partition = Partition::create(&cluster, name, &[]).await;
    let mut producer = Transactor::init(&cluster, name, LONG).await;
    let (_, mut group) = coordinator(&cluster, name).await;
    producer.write(&mut partition, "only").await;
    let stage = producer.offset_request(name, 1);
    eventually("the staging", async || {
        ok(only(only(group.ask(&stage).await.topics).partitions).error_code)
    })
    .await;

    let fetch =
        OffsetFetchRequest { require_stable: true, ..fetch_offset_request(name, &partition) };
    let mut offset = async || only(only(only(group.ask(&fetch).await.groups).topics).partitions);
    assert_eq!(offset().await.error_code, ErrorCode::UNSTABLE_OFFSET_COMMIT);
    producer.end(true).await;
    let admin = cluster.admin();
    let state = async || admin.describe_transaction(name).await.unwrap().unwrap().state;
    eventually_eq("the markers", "CompleteCommit".to_owned(), state).await;
    assert_eq!(offset().await.committed_offset, 1);
    let lag = admin.settled_group_lag(name, &[]).await.unwrap().lag;
    assert_eq!((partition.end_offset().await, lag.total()), (2, Some(0)));
}

#[tokio::test]
async fn a_transaction_ends_although_one_of_its_topics_has_been_deleted() {
    let (cluster, name) = (Cluster::shared().await, "deleted-in-transaction");
    let mut partition = Partition::create(&cluster, name, &[]).await;
    let (mut producer, admin) = (Transactor::init(&cluster, name, LONG).await, cluster.admin());
    producer.write(&mut partition, "gone").await;
    admin.delete_topic(partition.topic_id).await.unwrap();
    producer.end(true).await;
    let state = async || admin.describe_transaction(name).await.unwrap().unwrap().state;
    eventually_eq("the end", "CompleteCommit".to_owned(), state).await;
}

#[tokio::test]
async fn the_command_line_shows_an_open_transaction_and_aborts_all_of_it_or_nothing() {
    let (cluster, name) = (Cluster::shared().await, "by-hand");
    let mut partition = Partition::create(&cluster, name, &[]).await;
    Transactor::init(&cluster, name, LONG).await.write(&mut partition, "stuck").await;
    let described = klamm(&cluster, "transactions describe by-hand").await;
    assert_eq!(
        (&described["state"], &described["partitions"]),
        (&json!("Ongoing"), &json!([{"topic": name, "partition": 0}]))
    );
    assert!(
        klamm(&cluster, "transactions list --open").await.as_array().unwrap().contains(&described)
    );
    assert_eq!(
        klamm(&cluster, "transactions describe -t by-hand -p 0").await[0]["start_offset"],
        0
    );

    let refused = async |line, words| fails_saying(cli::start(&cluster, line), words).await;
    refused("transactions abort -t by-hand -p 0 --start-offset 0", "does not hang").await;
    refused("transactions describe nobody", "no transactional id").await;
    klamm(&cluster, "transactions abort by-hand").await;
    assert_eq!(stable_offset(&mut partition).await, 2);
    refused("transactions abort by-hand", "no transaction to abort").await;
}

#[tokio::test]
async fn a_transaction_whose_coordinator_has_forgotten_it_is_aborted_in_its_partition() {
    let cluster = Cluster::builder(1).steady().start().await;
    let mut partition = Partition::create(&cluster, "t", &[]).await;
    Transactor::init(&cluster, "forgotten", LONG).await.write(&mut partition, "stuck").await;
    let state = cluster.admin().describe_topic("__transaction_state").await.unwrap().unwrap();
    cluster.admin().delete_topic(state.id).await.unwrap();
    klamm(&cluster, "transactions abort -t t -p 0 --start-offset 0").await;
    assert_eq!(stable_offset(&mut partition).await, 2);
}

#[tokio::test]
async fn nothing_is_aborted_in_a_partition_while_a_coordinator_is_down() {
    let builder = Cluster::builder(3).steady().set("transaction.state.log.replication.factor", 1);
    let cluster = builder.start().await;
    let mut partition = Partition::create(&cluster, "t", &[]).await;
    let mut producer = Transactor::init(&cluster, "live", LONG).await;
    producer.write(&mut partition, "open").await;
    cluster.node(producer.coordinator).stop().await;
    eventually("a coordinator to be missed", async || {
        let state = cluster.admin().describe_topic("__transaction_state").await.ok()??;
        state.partitions.iter().any(|it| it.leader.is_none()).then_some(())
    })
    .await;
    let abort = cli::start(&cluster, "transactions abort -t t -p 0 --start-offset 0");
    fails_saying(abort, "it has no leader").await;
}
