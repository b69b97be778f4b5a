//! One broker's replica on a disk in memory. The tests play the controller and the other brokers.

mod deleting;
mod following;
mod idling;
mod leading;
mod moving;
mod repairing;
mod throttling;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use klamm_log::disk::MemoryDisk;
use klamm_metadata::record::{BrokerRecord, PartitionRecord, TopicRecord, TopicSettingRecord};
use klamm_metadata::{Endpoint, Image, Reassignment, Record};
use klamm_wire::batch::{self, BatchBuilder, Compression};
use klamm_wire::messages::fetch::{
    FetchPartition, FetchResponse, FetchableTopicResponse, PartitionData,
};
use klamm_wire::{BrokerEpoch, ErrorCode, LeaderEpoch, NodeId, PartitionId, TopicId, Uuid};

use super::directories::Departed;
use super::{Appended, Fetcher, Isolation, Partition, Replicas, fetcher};
use crate::Env;
use crate::config::Config;
use crate::data_dir::DataDir;
use crate::network::Dialers;

const ID: PartitionId = PartitionId { topic: TopicId(Uuid([7; 16])), index: 0 };
const SECOND: PartitionId = PartitionId { index: 1, ..ID };
const ME: NodeId = NodeId(1);
const OTHER: NodeId = NodeId(2);
const THIRD: NodeId = NodeId(3);
const NEW: NodeId = NodeId(4);
const IN_MY_RACK: Fetcher =
    Fetcher::Consumer { rack: Some(""), isolation: Isolation::ReadUncommitted };

struct Stage {
    disk: MemoryDisk,
    replicas: Replicas,
    image: Image,
}

impl Stage {
    /// A partition on this broker, one other, and a third that lags, which `leader` leads in epoch 0.
    async fn led_by(leader: NodeId) -> Self {
        let settings = [
            ("node.id", "1"),
            ("listeners", "PLAINTEXT://one:9092,CONTROLLER://one:9093"),
            ("controller.listener.names", "CONTROLLER"),
            ("controller.quorum.voters", "1@one:9093"),
            ("log.dirs", "/data"),
        ];
        let settings = settings.into_iter().map(|(name, value)| (name.into(), value.into()));
        let config = Arc::new(Config::from_settings(settings.collect()).unwrap());
        let disk = MemoryDisk::new(0);
        let env = Env::system_on(disk.mount()).unwrap();
        let (dir, _) = DataDir::open(&env, &config).await.unwrap();
        let replicas =
            Replicas::new(&env, config.clone(), Dialers::new(&env, &config).unwrap().brokers, &dir);
        let mut stage = Self { disk, replicas, image: Image::default() };
        stage.commit(&[TopicRecord { id: ID.topic, name: "t".into() }.into()]);
        stage.elect(leader, &[ME, OTHER]);
        stage
    }

    /// The process is killed, and the next one starts from the image as it is then.
    async fn restart(&mut self) {
        self.disk.crash();
        let config = self.replicas.host.config.clone();
        let env = Env::system_on(self.disk.mount()).unwrap();
        let (dir, _) = DataDir::open(&env, &config).await.unwrap();
        self.replicas =
            Replicas::new(&env, config.clone(), Dialers::new(&env, &config).unwrap().brokers, &dir);
        self.replicas.apply(&self.image, None);
    }

    fn commit(&mut self, records: &[Record]) -> Vec<Departed> {
        let previous = self.image.clone();
        self.image.apply(records);
        let departed = self.replicas.apply(&self.image, Some(&previous));
        self.replicas.applied.send_replace(Arc::new(self.image.clone()));
        departed
    }

    /// The partition's next record.
    fn changed(&self, change: impl FnOnce(&mut PartitionRecord)) -> Record {
        let now = self.image.partition(ID).unwrap();
        let mut record = PartitionRecord {
            id: ID,
            replicas: now.replicas.clone(),
            isr: now.isr.clone(),
            leader: now.leader.unwrap(),
            leader_epoch: now.leader_epoch,
            partition_epoch: now.partition_epoch + 1,
            reassignment: now.reassignment.as_deref().cloned(),
            ..PartitionRecord::default()
        };
        change(&mut record);
        record.into()
    }

    fn change(&mut self, change: impl FnOnce(&mut PartitionRecord)) -> Vec<Departed> {
        self.commit(&[self.changed(change)])
    }

    fn start_move(&mut self, to: &[NodeId], is_managed: bool) {
        self.change(|it| {
            let from = std::mem::replace(&mut it.replicas, to.to_vec());
            it.replicas.extend(from.iter().filter(|node| !to.contains(node)));
            it.reassignment = Some(Reassignment { from, to: to.to_vec(), is_managed });
        });
    }

    /// Starts the next leader epoch.
    fn elect(&mut self, leader: NodeId, isr: &[NodeId]) {
        let epoch = self.image.partition(ID).map_or(0, |it| it.leader_epoch.0 + 1);
        let record = PartitionRecord {
            id: ID,
            replicas: vec![ME, OTHER, THIRD],
            isr: isr.to_vec(),
            leader,
            leader_epoch: LeaderEpoch(epoch),
            partition_epoch: epoch,
            ..PartitionRecord::default()
        };
        self.commit(&[record.into()]);
    }

    fn set(&mut self, name: &str, value: &str) {
        let (name, value) = (name.into(), Some(value.into()));
        self.commit(&[TopicSettingRecord { topic: ID.topic, name, value }.into()]);
    }

    fn add_second(&mut self, leader: NodeId, isr: &[NodeId]) {
        let (replicas, isr) = (vec![ME, OTHER, THIRD], isr.to_vec());
        let (id, leader_epoch) = (SECOND, LeaderEpoch(0));
        let record =
            PartitionRecord { id, replicas, isr, leader, leader_epoch, ..Default::default() };
        self.commit(&[record.into()]);
    }

    /// A follower of the other broker that is out of sync.
    async fn lagging() -> Self {
        let mut stage = Self::led_by(OTHER).await;
        let endpoints =
            vec![Endpoint { listener: "PLAINTEXT".into(), host: "two".into(), port: 1 }];
        stage.commit(&[BrokerRecord { node: OTHER, endpoints, ..BrokerRecord::default() }.into()]);
        stage.elect(OTHER, &[OTHER]);
        stage
    }

    fn fetcher(&self) -> fetcher::Fetcher<'_> {
        let mut orders = self.replicas.fetch_orders(&self.image, BrokerEpoch(1));
        let ((leader, lane), orders) = orders.pop_last().unwrap();
        fetcher::Fetcher::new(&self.replicas.host, leader, lane, orders)
    }

    fn partition(&self) -> Arc<Partition> {
        self.replicas.get(ID).unwrap()
    }

    fn segment(&self, base_offset: i64) -> PathBuf {
        self.replicas.dir_of(ID).join(format!("{base_offset:020}.log"))
    }

    fn append(&self, batch: BatchBuilder) -> Appended {
        let bytes = batch.build().unwrap();
        self.partition().append(LeaderEpoch::NONE, &bytes, true).unwrap()
    }

    /// The other broker fetches, with a log that ends at `offset` in `last_epoch`.
    fn hear_fetch(&self, last_epoch: i32, offset: i64) {
        let wanted = FetchPartition { last_fetched_epoch: LeaderEpoch(last_epoch), ..at(offset) };
        self.partition().count_fetch(&wanted, OTHER, BrokerEpoch(1), &self.image).unwrap();
    }

    /// This broker fetches from the other, which answers with `data`.
    async fn follow(&self, data: PartitionData) {
        let partition = self.partition();
        partition.take_fetched(&partition.next_fetch(OTHER).unwrap(), &data).await.unwrap();
    }

    /// The offsets that a consumer gets from the start.
    fn consume(&self) -> Result<Vec<i64>, ErrorCode> {
        let partition = self.partition();
        let answer = partition.plan_fetch(&at(0), IN_MY_RACK, usize::MAX, true, &self.image)?;
        let (bytes, _) = partition.read(&answer.plan.unwrap())?;
        Ok(batch::batches(&bytes).map(|it| it.unwrap().header().base_offset).collect())
    }
}

fn at(fetch_offset: i64) -> FetchPartition {
    FetchPartition { fetch_offset, ..FetchPartition::default() }
}

/// Stamped far in the future, so that it never expires.
fn record() -> BatchBuilder {
    let mut builder = BatchBuilder::new(Compression::None);
    builder.push(i64::MAX / 2, None, Some(b"value"), &[]);
    builder
}

/// A leader's answer, with a batch for each of `offsets`.
fn fetched(epoch: i32, offsets: std::ops::Range<i64>, high_watermark: i64) -> PartitionData {
    let batch = |offset| record().base_offset(offset).leader_epoch(LeaderEpoch(epoch)).build();
    let records: Bytes = offsets.flat_map(|offset| batch(offset).unwrap()).collect();
    PartitionData { high_watermark, records: Some(records), ..PartitionData::default() }
}

fn response(partition_index: i32, data: PartitionData) -> FetchResponse {
    let partitions = vec![PartitionData { partition_index, ..data }];
    let topic = FetchableTopicResponse { topic_id: ID.topic, partitions, ..Default::default() };
    FetchResponse { responses: vec![topic], ..FetchResponse::default() }
}

fn asked(round: &fetcher::Round) -> Vec<i32> {
    round.asked.iter().map(|(id, _)| id.index).collect()
}
