//! A topic, and the records that a test writes to it.

use std::collections::BTreeMap;

use klamm_client::{Producer, ProducerConfig, ProducerRecord, TopicPartition};
use klamm_local_tests::{Cluster, PATIENCE};

pub type Offsets = BTreeMap<TopicPartition, i64>;

pub struct Feed {
    producer: Producer,
    ends: Offsets,
}

impl Feed {
    pub async fn create(cluster: &Cluster, topic: &str, partitions: i32) -> Self {
        cluster.create_topic(topic, partitions, &[]).await;
        let config = ProducerConfig { delivery_timeout: PATIENCE, ..ProducerConfig::new(topic) };
        let producer = Producer::open(cluster.client_config(), config).await.unwrap();
        let ends = (0..partitions).map(|index| (TopicPartition::new(topic, index), 0)).collect();
        Self { producer, ends }
    }

    /// The offset after each partition's last record.
    pub fn ends(&self) -> &Offsets {
        &self.ends
    }

    pub fn partitions(&self) -> Vec<TopicPartition> {
        self.ends.keys().cloned().collect()
    }

    /// Adds a record to every partition.
    pub async fn write(&mut self) {
        self.write_to(&self.partitions()).await;
    }

    pub async fn write_to(&mut self, partitions: &[TopicPartition]) {
        for partition in partitions {
            *self.ends.get_mut(partition).unwrap() += 1;
            let (partition, value) = (Some(partition.partition), Some("value".into()));
            let record = ProducerRecord { partition, value, ..Default::default() };
            self.producer.send(record).await.unwrap();
        }
        self.producer.flush().await.unwrap();
    }
}
