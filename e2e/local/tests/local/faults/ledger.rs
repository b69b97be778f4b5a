//! A steady stream of numbered records, and the proof that each is stored once and in order.

use klamm_client::{
    Consumer, OffsetQuery, OffsetReset, Producer, ProducerConfig, ProducerRecord, ReadConfig,
    TopicPartition,
};
use klamm_local_tests::{Cluster, PATIENCE, in_time};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

const TOPIC: &str = "ledger";
const PARTITIONS: i32 = 3;
const RECORDS_PER_ROUND: u64 = 20;

pub struct Ledger {
    /// How many records each partition has acknowledged.
    acknowledged: watch::Receiver<u64>,
    stop: oneshot::Sender<()>,
    writer: JoinHandle<()>,
}

impl Ledger {
    pub async fn start(cluster: &Cluster) -> Self {
        cluster.create_topic(TOPIC, PARTITIONS, &[]).await;
        let config = ProducerConfig { delivery_timeout: PATIENCE, ..ProducerConfig::new(TOPIC) };
        let mut producer = Producer::open(cluster.client_config(), config).await.unwrap();
        let ((stop, mut stopped), (count, acknowledged)) = (oneshot::channel(), watch::channel(0));
        let writer = tokio::spawn(async move {
            while stopped.try_recv() == Err(oneshot::error::TryRecvError::Empty) {
                let first = *count.borrow();
                for number in first..first + RECORDS_PER_ROUND {
                    for partition in (0..PARTITIONS).map(Some) {
                        let value = Some(number.to_string().into());
                        let record = ProducerRecord { partition, value, ..Default::default() };
                        producer.send(record).await.unwrap();
                    }
                }
                producer.flush().await.unwrap();
                count.send_replace(first + RECORDS_PER_ROUND);
            }
        });
        let mut ledger = Self { acknowledged, stop, writer };
        ledger.advances().await;
        ledger
    }

    /// Waits until every partition has acknowledged a write that began after this call.
    pub async fn advances(&mut self) {
        let wanted = *self.acknowledged.borrow() + 2 * RECORDS_PER_ROUND;
        let advanced = self.acknowledged.wait_for(|&count| count >= wanted);
        in_time("writes to go on", advanced).await.expect("the writer has failed");
    }

    pub async fn finish_and_verify(mut self, cluster: &Cluster) {
        self.advances().await;
        self.stop.send(()).unwrap();
        in_time("the last writes", self.writer).await.unwrap();
        let count = *self.acknowledged.borrow();
        let partitions: Vec<_> = (0..PARTITIONS).map(|it| TopicPartition::new(TOPIC, it)).collect();
        let ends = cluster.admin().list_offsets(&partitions, OffsetQuery::Latest).await.unwrap();
        for partition in partitions {
            assert_eq!(ends[&partition].offset.cast_unsigned(), count, "the end of {partition}");
            let read = ReadConfig { reset: OffsetReset::Earliest, rack: None };
            let consumer = Consumer::assign(cluster.client_config(), read, &[partition]).await;
            let (mut consumer, mut next) = (consumer.unwrap(), 0);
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
