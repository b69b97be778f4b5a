//! Quotas hold a client back even if it ignores what the responses say.

use std::time::{Duration, Instant};

use klamm_local_tests::Cluster;
use klamm_wire::ErrorCode;
use klamm_wire::quota::{Entity, Party, Rates};

use crate::raw::{Ask, Partition, batch, only, values};

const RATE: u64 = 100_000;
const BATCH_BYTES: usize = 50_000;
/// Six batches, less the burst of one second and the last batch, which is paid for afterwards.
const AT_LEAST: Duration = Duration::from_millis(1500);

#[tokio::test]
async fn writes_and_reads_are_held_to_their_rates_and_followers_are_not() {
    let cluster = Cluster::builder(2).steady().start().await;
    let everyone = Entity { user: Some(Party::DEFAULT), client_id: None };
    let admin = cluster.admin();
    admin.set_quota(&everyone, Rates { produce: Some(RATE), fetch: Some(1) }).await.unwrap();
    let mut partition = Partition::create(&cluster, "t", &[]).await;
    let (request, start) =
        (partition.produce_request(batch(&[&"x".repeat(BATCH_BYTES)])), Instant::now());
    for _ in 0..6 {
        // The follower is the same anonymous user, whose quota would never let it fetch this.
        let written = only(partition.connection.ask(&request).await.responses);
        assert!(only(written.partition_responses).error_code.is_ok());
    }
    assert!(start.elapsed() >= AT_LEAST, "{:?}", start.elapsed());

    let leader = cluster.node(partition.leader).admin();
    leader.set_quota(&everyone, Rates { produce: Some(1), fetch: Some(RATE) }).await.unwrap();
    let (mut offset, start) = (0, Instant::now());
    while offset < 6 {
        offset += i64::try_from(values(&partition.fetch(offset).await).len()).unwrap();
    }
    assert!(start.elapsed() >= AT_LEAST - Duration::from_millis(500), "{:?}", start.elapsed());
}

#[tokio::test]
async fn a_response_says_how_long_to_wait_and_lifting_the_quota_ends_the_wait() {
    let cluster = Cluster::builder(1).steady().start().await;
    let (admin, mut partition) = (cluster.admin(), Partition::create(&cluster, "t", &[]).await);
    let client = Entity { user: None, client_id: Some(Party::named("klamm-tests")) };
    admin.set_quota(&client, Rates { produce: Some(10), fetch: Some(10) }).await.unwrap();
    let request = partition.produce_request(batch(&[&"x".repeat(BATCH_BYTES)]));
    let produced = partition.connection.ask(&request).await.throttle_time_ms;
    let fetched = partition.connection.ask(&partition.fetch_request(0)).await.throttle_time_ms;
    for wait_ms in [produced, fetched] {
        assert!((4_990_000..5_100_000).contains(&wait_ms), "{wait_ms}");
    }
    let (lifted, answer) = tokio::join!(
        admin.set_quota(&client, Rates::default()),
        partition.connection.ask(&request)
    );
    assert_eq!((lifted.unwrap(), answer.throttle_time_ms), ((), 0));
}

#[tokio::test]
async fn a_client_far_over_its_quota_is_answered_before_it_gives_up_and_nothing_lands_later() {
    let cluster = Cluster::builder(1).steady().start().await;
    let (admin, mut partition) = (cluster.admin(), Partition::create(&cluster, "t", &[]).await);
    let client = Entity { user: None, client_id: Some(Party::named("klamm-tests")) };
    admin.set_quota(&client, Rates { produce: Some(10), fetch: Some(10) }).await.unwrap();
    let mut write = partition.produce_request(batch(&[&"x".repeat(BATCH_BYTES)]));
    let mut read = partition.fetch_request(0);
    (write.timeout_ms, read.max_wait_ms) = (200, 100);
    for (error_code, records) in [(ErrorCode::NONE, 1), (ErrorCode::REQUEST_TIMED_OUT, 0)] {
        let written = partition.connection.ask(&write).await;
        assert!((4_900_000..5_100_000).contains(&written.throttle_time_ms), "{written:?}");
        assert_eq!(only(only(written.responses).partition_responses).error_code, error_code);
        let fetched = partition.connection.ask(&read).await;
        assert!((4_900_000..5_100_000).contains(&fetched.throttle_time_ms), "{fetched:?}");
        let fetched = only(only(fetched.responses).partitions);
        assert_eq!((values(&fetched).len(), fetched.high_watermark), (records, 1));
    }
}
