//! Incremental fetches.

use klamm_client::Connection;
use klamm_local_tests::{Cluster, eventually};
use klamm_wire::ErrorCode;
use klamm_wire::messages::fetch::{FetchRequest, FetchResponse, ForgottenTopic};

use crate::raw::{Ask, Partition, batch, only, values};

struct Session {
    connection: Connection,
    version: i16,
    id: i32,
    epoch: i32,
}

impl Session {
    async fn on(cluster: &Cluster, version: i16) -> Self {
        Self { connection: cluster.nodes()[0].connect().await, version, id: 0, epoch: 0 }
    }

    async fn send(&mut self, request: FetchRequest) -> FetchResponse {
        let request = FetchRequest { session_id: self.id, session_epoch: self.epoch, ..request };
        let response = self.connection.ask_at(&request, self.version).await;
        (self.id, self.epoch) =
            (response.session_id, if response.session_id == 0 { 0 } else { self.epoch + 1 });
        response
    }

    /// Each partition in the response, as its index and its values.
    async fn fetch(&mut self, request: FetchRequest) -> Vec<String> {
        let response = self.send(request).await;
        assert_eq!(response.error_code, ErrorCode::NONE);
        let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
        partitions.map(|it| format!("{}:{}", it.partition_index, values(it).join(","))).collect()
    }
}

fn from(positions: &[(&Partition, i64)]) -> FetchRequest {
    let topics =
        positions.iter().flat_map(|(partition, offset)| partition.fetch_request(*offset).topics);
    FetchRequest { topics: topics.collect(), ..Default::default() }
}

/// One broker, so that it leads every partition, and with a single slot.
#[tokio::test]
async fn a_session_reports_what_is_new_takes_turns_and_ends_cleanly() {
    let cluster = Cluster::builder(1)
        .steady()
        .set("max.incremental.fetch.session.cache.slots", "1")
        .start()
        .await;
    let mut session = Session::on(&cluster, 0).await;
    for version in [7, 18] {
        let topic = cluster.create_topic(&format!("v{version}"), 2, &[]).await;
        let mut first = Partition::open(&cluster, &topic, 0).await;
        let mut second = Partition::open(&cluster, &topic, 1).await;
        (session.version, session.epoch) = (version, 0);
        assert_eq!(session.fetch(from(&[(&first, 0), (&second, 0)])).await, ["0:", "1:"]);
        assert_ne!(session.id, 0);
        assert_eq!(session.fetch(from(&[])).await, [""; 0]);

        second.append(batch(&["a"])).await;
        assert_eq!(session.fetch(from(&[])).await, ["1:a"]);
        assert_eq!(session.fetch(from(&[(&second, 1)])).await, [""; 0]);

        first.append(batch(&["b"])).await;
        first.append(batch(&["c"])).await;
        second.append(batch(&["d"])).await;
        let one_batch = |request| FetchRequest { max_bytes: 1, ..request };
        assert_eq!(session.fetch(one_batch(from(&[]))).await, ["0:b", "1:"]);
        assert_eq!(session.fetch(one_batch(from(&[(&first, 1)]))).await, ["1:d"]);

        let forgotten =
            ForgottenTopic { topic: topic.name.clone(), topic_id: topic.id, partitions: vec![1] };
        let request = FetchRequest { forgotten_topics_data: vec![forgotten], ..from(&[]) };
        assert_eq!(session.fetch(request).await, ["0:c"]);

        // An error is repeated for as long as it holds.
        for request in [from(&[(&first, 99)]), from(&[])] {
            let partition = &session.send(request).await.responses[0].partitions[0];
            assert_eq!(partition.error_code, ErrorCode::OFFSET_OUT_OF_RANGE);
        }

        let mut other = Session::on(&cluster, version).await;
        assert_eq!(other.fetch(from(&[(&second, 1)])).await, ["1:d"]);
        assert_eq!(other.id, 0, "the only slot is taken");
        (other.id, other.epoch) = (session.id, session.epoch);
        assert_eq!(other.send(from(&[])).await.error_code, ErrorCode::FETCH_SESSION_ID_NOT_FOUND);

        session.epoch += 1;
        assert_eq!(
            session.send(from(&[])).await.error_code,
            ErrorCode::INVALID_FETCH_SESSION_EPOCH
        );
        assert_eq!(session.fetch(from(&[(&second, 1)])).await, ["1:d"]);
        session.version = 7 + 18 - version;
        assert_eq!(
            session.send(from(&[])).await.error_code,
            ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR
        );
    }

    let partition = Partition::create(&cluster, "last", &[]).await;
    session.fetch(from(&[(&partition, 0)])).await;
    assert_ne!(session.id, 0);
    let mut heir = Session::on(&cluster, 18).await;
    drop(session);
    eventually("a closed connection to free its slot", async || {
        heir.fetch(from(&[(&partition, 0)])).await;
        heir.id != 0
    })
    .await;
}

#[tokio::test]
async fn a_partition_that_sleeps_in_a_session_ends_a_long_poll_with_its_records_or_its_error() {
    let cluster = Cluster::builder(1).steady().start().await;
    let topic = cluster.create_topic("sleepy", 2, &[]).await;
    let first = Partition::open(&cluster, &topic, 0).await;
    let mut second = Partition::open(&cluster, &topic, 1).await;
    let mut session = Session::on(&cluster, 18).await;
    assert_eq!(session.fetch(from(&[(&first, 0), (&second, 0)])).await, ["0:", "1:"]);

    let long = |request| FetchRequest { min_bytes: 1, max_wait_ms: i32::MAX, ..request };
    let (fetched, _) = tokio::join!(session.fetch(long(from(&[]))), second.append(batch(&["a"])));
    assert_eq!(fetched, ["1:a"]);
    assert_eq!(session.fetch(from(&[(&second, 1)])).await, [""; 0]);

    let admin = cluster.admin();
    let (response, deleted) =
        tokio::join!(session.send(long(from(&[]))), admin.delete_topic(topic.id));
    deleted.unwrap();
    assert!(!only(response.responses).partitions[0].error_code.is_ok());
}

/// The followers' polls never end by themselves, so each write shows that one was woken or hurried.
#[tokio::test]
async fn followers_take_up_new_and_sleeping_partitions_without_waiting_for_their_polls() {
    let cluster = Cluster::builder(2)
        .steady()
        .set("replica.fetch.wait.max.ms", 3_600_000)
        .set("replica.lag.time.max.ms", 3_600_000)
        .start()
        .await;
    let mut partitions = Vec::new();
    for name in ["a", "b", "c"] {
        let topic = cluster.create_topic(name, 2, &[]).await;
        for index in 0..2 {
            partitions.push(Partition::open(&cluster, &topic, index).await);
        }
        for partition in &mut partitions {
            partition.append(batch(&[name])).await;
        }
    }
    assert_eq!(values(&partitions[0].fetch(0).await), ["a", "b", "c"]);
}
