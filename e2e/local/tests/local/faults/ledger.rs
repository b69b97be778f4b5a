//! A steady stream of numbered records, and the proof that each is stored once and in order.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use klamm_client::{
    Consumer, ConsumerRecord, GroupConfig, OffsetQuery, OffsetReset, Producer, ProducerConfig,
    ProducerRecord, ReadConfig, TopicPartition,
};
use klamm_local_tests::{Cluster, Node, PATIENCE, eventually, in_time};
use klamm_wire::messages::describe_log_dirs::{DescribableLogDirTopic, DescribeLogDirsRequest};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::raw::{Ask, only};

pub const TOPIC: &str = "ledger";
const GROUP: &str = "auditors";
const RECORDS_PER_ROUND: u64 = 20;
const FROM_THE_START: ReadConfig = ReadConfig { reset: OffsetReset::Earliest, rack: None };

pub struct Ledger {
    partitions: i32,
    /// How many records each partition has acknowledged.
    acknowledged: watch::Receiver<u64>,
    stop: oneshot::Sender<()>,
    writer: JoinHandle<()>,
    auditor: Option<Auditor>,
}

impl Ledger {
    pub async fn start(cluster: &Cluster) -> Self {
        Self::write(cluster, 3, None, Duration::ZERO).await
    }

    /// One that a group reads. At 1 KiB a second, any of its partitions takes longer to copy than a
    /// test waits, so that throttle holds a move for as long as the test likes.
    pub async fn start_bulky(cluster: &Cluster, partitions: i32) -> Self {
        let padding = Bytes::from_static(&[b'x'; 1024]);
        let mut ledger =
            Self::write(cluster, partitions, Some(padding), Duration::from_millis(100)).await;
        ledger.auditor = Some(Auditor::join(cluster, partitions).await);
        ledger.advances_by(PATIENCE.as_secs()).await;
        ledger
    }

    async fn write(
        cluster: &Cluster,
        partitions: i32,
        key: Option<Bytes>,
        pause: Duration,
    ) -> Self {
        cluster.create_topic(TOPIC, partitions, &[]).await;
        let config = ProducerConfig { delivery_timeout: PATIENCE, ..ProducerConfig::new(TOPIC) };
        let mut producer = Producer::open(cluster.client_config(), config).await.unwrap();
        let ((stop, mut stopped), (count, acknowledged)) = (oneshot::channel(), watch::channel(0));
        let writer = tokio::spawn(async move {
            while stopped.try_recv() == Err(oneshot::error::TryRecvError::Empty) {
                let first = *count.borrow();
                for number in first..first + RECORDS_PER_ROUND {
                    for partition in (0..partitions).map(Some) {
                        let (key, value) = (key.clone(), Some(number.to_string().into()));
                        let record = ProducerRecord { partition, key, value, headers: Vec::new() };
                        producer.send(record).await.unwrap();
                    }
                }
                producer.flush().await.unwrap();
                count.send_replace(first + RECORDS_PER_ROUND);
                if !pause.is_zero() {
                    sleep(pause).await;
                }
            }
        });
        let mut ledger = Self { partitions, acknowledged, stop, writer, auditor: None };
        ledger.advances().await;
        ledger
    }

    /// Waits until every partition has acknowledged a write that began after this call.
    pub async fn advances(&mut self) {
        self.advances_by(2 * RECORDS_PER_ROUND).await;
    }

    pub async fn advances_by(&mut self, records: u64) {
        let wanted = *self.acknowledged.borrow() + records;
        let advanced = self.acknowledged.wait_for(|&count| count >= wanted);
        in_time("writes to go on", advanced).await.expect("the writer has failed");
    }

    pub async fn finish_and_verify(mut self, cluster: &Cluster) {
        self.advances().await;
        self.stop.send(()).unwrap();
        in_time("the last writes", self.writer).await.unwrap();
        let count = *self.acknowledged.borrow();
        let partitions: Vec<_> =
            (0..self.partitions).map(|it| TopicPartition::new(TOPIC, it)).collect();
        let ends = cluster.admin().list_offsets(&partitions, OffsetQuery::Latest).await.unwrap();
        if let Some(auditor) = self.auditor {
            auditor.finish(cluster, count).await;
        }
        for partition in partitions {
            assert_eq!(ends[&partition].offset.cast_unsigned(), count, "the end of {partition}");
            let assigned = [partition];
            let consumer = Consumer::assign(cluster.client_config(), FROM_THE_START, &assigned);
            let (mut consumer, mut next) = (consumer.await.unwrap(), 0);
            while next < count {
                let mut delivery = in_time("records", consumer.receive()).await.unwrap();
                for record in delivery.records() {
                    assert_eq!(record.value.as_deref(), Some(next.to_string().as_bytes()));
                    next += 1;
                }
                delivery.mark_processed(delivery.records().len());
            }
        }
    }
}

/// The size of partition 0 on `node`.
pub async fn ledger_bytes(node: &Node) -> i64 {
    let topic = DescribableLogDirTopic { topic: TOPIC.to_owned(), partitions: vec![0] };
    let request = DescribeLogDirsRequest { topics: Some(vec![topic]) };
    let topics = only(node.connect().await.ask(&request).await.results).topics;
    topics.iter().flat_map(|topic| &topic.partitions).map(|it| it.partition_size).sum()
}

/// A member of a group that reads along. It may see a record twice, but must skip none.
struct Auditor {
    partitions: i32,
    reader: JoinHandle<()>,
}

impl Auditor {
    /// Returns once it has committed, so that the topic of offsets exists and holds something.
    async fn join(cluster: &Cluster, partitions: i32) -> Self {
        let group = GroupConfig::new(GROUP, vec![TOPIC.to_owned()]);
        let consumer = Consumer::join(cluster.client_config(), FROM_THE_START, group).await;
        let (mut consumer, mut unread) = (consumer.unwrap(), BTreeMap::new());
        let reader = tokio::spawn(async move {
            loop {
                let mut delivery = consumer.receive().await.unwrap();
                let next = unread.entry(delivery.partition().partition).or_insert(0);
                for ConsumerRecord { offset, value, .. } in delivery.records() {
                    assert_eq!(value.as_deref(), Some(offset.to_string().as_bytes()));
                    assert!(offset <= next, "the group skipped from {next} to {offset}");
                    *next = (offset + 1).max(*next);
                }
                delivery.mark_processed(delivery.records().len());
            }
        });
        let auditor = Self { partitions, reader };
        auditor.has_committed(cluster, 1).await;
        auditor
    }

    async fn finish(self, cluster: &Cluster, count: u64) {
        self.has_committed(cluster, count).await;
        self.reader.abort();
    }

    async fn has_committed(&self, cluster: &Cluster, count: u64) {
        let admin = cluster.admin();
        eventually("the group's commits", async || {
            assert!(!self.reader.is_finished(), "the group's reader has failed");
            let offsets = admin.committed_offsets(GROUP).await.unwrap();
            let offset = |index| offsets.get(&TopicPartition::new(TOPIC, index));
            (0..self.partitions).all(|index| offset(index) >= Some(&count.cast_signed()))
        })
        .await;
    }
}
