//! A transactional producer, request by request.

use klamm_client::Connection;
use klamm_local_tests::{Cluster, eventually};
use klamm_wire::batch::Compression;
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnTopic,
};
use klamm_wire::messages::end_txn::EndTxnRequest;
use klamm_wire::messages::find_coordinator::FindCoordinatorRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::ProduceRequest;
use klamm_wire::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use klamm_wire::{ErrorCode, NodeId, ProducerId};

use crate::raw::{Ask, Partition, builder, ok, only};

pub struct Transactor {
    pub id: String,
    pub producer_id: ProducerId,
    pub epoch: i16,
    pub coordinator: NodeId,
    pub connection: Connection,
    sequence: i32,
}

impl Transactor {
    pub async fn init(cluster: &Cluster, id: &str, transaction_timeout_ms: i32) -> Self {
        let find = FindCoordinatorRequest {
            key_type: 1,
            coordinator_keys: vec![id.into()],
            ..Default::default()
        };
        let init = InitProducerIdRequest {
            transactional_id: Some(id.into()),
            transaction_timeout_ms,
            ..Default::default()
        };
        let mut any = cluster.nodes()[0].connect().await;
        eventually("a producer id", async || {
            let found = only(any.ask(&find).await.coordinators);
            ok(found.error_code)?;
            let (coordinator, id) = (found.node_id, id.to_owned());
            let mut connection = cluster.node(coordinator).connect().await;
            let given = connection.ask(&init).await;
            let (producer_id, epoch) = (given.producer_id, given.producer_epoch);
            ok(given.error_code).map(|()| Self {
                id,
                producer_id,
                epoch,
                coordinator,
                connection,
                sequence: 0,
            })
        })
        .await
    }

    /// For the next record, of one partition only.
    pub fn produce_request(&mut self, partition: &Partition, value: &str) -> ProduceRequest {
        let records = builder(Compression::None, &[value]).transactional();
        let records =
            records.producer(self.producer_id, self.epoch, self.sequence).build().unwrap();
        self.sequence += 1;
        ProduceRequest {
            transactional_id: Some(self.id.clone()),
            ..partition.produce_request(records)
        }
    }

    /// In the flow of KIP-890, as is [`Self::end`].
    pub async fn write(&mut self, partition: &mut Partition, value: &str) {
        let request = self.produce_request(partition, value);
        eventually("the write", async || ok(send(partition, &request, 13).await)).await;
    }

    pub async fn end(&mut self, committed: bool) {
        let answer = self.connection.ask(&self.end_request(committed)).await;
        assert_eq!(answer.error_code, ErrorCode::NONE);
        (self.producer_id, self.epoch, self.sequence) =
            (answer.producer_id, answer.producer_epoch, 0);
    }

    pub fn end_request(&self, committed: bool) -> EndTxnRequest {
        let (transactional_id, producer_id) = (self.id.clone(), self.producer_id);
        EndTxnRequest { transactional_id, producer_id, producer_epoch: self.epoch, committed }
    }

    /// In the form of version 3 and below.
    pub fn add_request(&self, partition: &Partition) -> AddPartitionsToTxnRequest {
        let topic = AddPartitionsToTxnTopic {
            name: partition.topic.clone(),
            partitions: vec![partition.index],
        };
        AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.id.clone(),
            v3_and_below_producer_id: self.producer_id,
            v3_and_below_producer_epoch: self.epoch,
            v3_and_below_topics: vec![topic],
            ..Default::default()
        }
    }

    /// For partition 0, in the group that has this producer's name.
    pub fn offset_request(&self, topic: &str, committed_offset: i64) -> TxnOffsetCommitRequest {
        let partitions =
            vec![TxnOffsetCommitRequestPartition { committed_offset, ..Default::default() }];
        TxnOffsetCommitRequest {
            transactional_id: self.id.clone(),
            group_id: self.id.clone(),
            producer_id: self.producer_id,
            producer_epoch: self.epoch,
            topics: vec![TxnOffsetCommitRequestTopic { name: topic.into(), partitions }],
            ..Default::default()
        }
    }
}

pub async fn send(partition: &mut Partition, request: &ProduceRequest, version: i16) -> ErrorCode {
    only(only(partition.connection.ask_at(request, version).await.responses).partition_responses)
        .error_code
}
