//! Transactions, as their coordinators and as their partitions know them.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::messages::describe_producers::{DescribeProducersRequest, TopicRequest};
use klamm_wire::messages::describe_transactions::{DescribeTransactionsRequest, TransactionState};
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::list_transactions::ListTransactionsRequest;
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarker, WritableTxnMarkerTopic, WriteTxnMarkersRequest,
};
use klamm_wire::{ErrorCode, ProducerId};
use tokio::time::Instant;

use crate::cluster::Topics;
use crate::{Address, Admin, Result, TopicPartition};

/// A transactional id, and its present or last transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub id: String,
    /// Kafka's name for it, such as `Ongoing`.
    pub state: String,
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    pub timeout: Duration,
    /// Since the epoch, by the coordinator's clock. `None` unless it is open or being ended.
    pub started_ms: Option<i64>,
    pub partitions: Vec<TopicPartition>,
}

/// One that holds a partition's `read_committed` consumers back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenTransaction {
    pub producer_id: ProducerId,
    pub producer_epoch: i16,
    pub coordinator_epoch: i32,
    pub first_offset: i64,
}

impl Admin {
    /// In the order of their ids.
    pub async fn list_transactions(&self) -> Result<Vec<Transaction>> {
        let attempt = |deadline| async move {
            let mut all = BTreeMap::new();
            for answer in
                self.call_every_broker(&ListTransactionsRequest::default(), deadline).await?
            {
                answer.check("the transactions", answer.body.error_code, None)?;
                let ids =
                    answer.body.transaction_states.iter().map(|it| it.transactional_id.clone());
                let found = self.describe_at(&answer.from, ids.collect(), deadline).await?;
                all.extend(found.into_iter().map(|it| (it.id.clone(), it)));
            }
            Ok(all.into_values().collect())
        };
        self.cluster.retry(attempt).await
    }

    /// `None` if the cluster does not know the id.
    pub async fn describe_transaction(&self, id: &str) -> Result<Option<Transaction>> {
        let attempt = |deadline| async move {
            let coordinator = self.cluster.transaction_coordinator(id, deadline).await?;
            Ok(self.describe_at(&coordinator, vec![id.to_owned()], deadline).await?.pop())
        };
        self.cluster.retry(attempt).await
    }

    /// Aborts the id's open transaction, by taking the id over. Its producer must start again.
    pub async fn fence_producer(&self, transaction: &Transaction) -> Result<()> {
        let request = &InitProducerIdRequest {
            transactional_id: Some(transaction.id.clone()),
            transaction_timeout_ms: crate::config::wire_millis(transaction.timeout),
            ..Default::default()
        };
        let attempt = |deadline| async move {
            let coordinator =
                self.cluster.transaction_coordinator(&transaction.id, deadline).await?;
            let answer = self.cluster.call(&coordinator, request, deadline).await?;
            answer.check(
                format!("transactional id {}", transaction.id),
                answer.body.error_code,
                None,
            )
        };
        self.cluster.retry(attempt).await
    }

    /// The oldest first.
    pub async fn open_transactions(
        &self,
        partition: &TopicPartition,
    ) -> Result<Vec<OpenTransaction>> {
        let topic = TopicRequest {
            name: partition.topic.clone(),
            partition_indexes: vec![partition.partition],
        };
        let request = &DescribeProducersRequest { topics: vec![topic] };
        let attempt = |deadline| async move {
            let answer = self
                .cluster
                .call(&self.leader_of(partition, deadline).await?, request, deadline)
                .await?;
            let found = answer.only(&answer.only(&answer.body.topics)?.partitions)?;
            answer.check(partition, found.error_code, found.error_message.as_deref())?;
            let open = found.active_producers.iter().filter(|it| it.current_txn_start_offset >= 0);
            let mut open = Vec::from_iter(open.map(|it| OpenTransaction {
                producer_id: it.producer_id,
                producer_epoch: it.producer_epoch.try_into().unwrap_or(i16::MAX),
                coordinator_epoch: it.coordinator_epoch,
                first_offset: it.current_txn_start_offset,
            }));
            open.sort_by_key(|it| it.first_offset);
            Ok(open)
        };
        self.cluster.retry(attempt).await
    }

    /// Aborts it in this one partition, and tells no coordinator.
    pub async fn abort_in_partition(
        &self,
        partition: &TopicPartition,
        open: &OpenTransaction,
    ) -> Result<()> {
        let topic = WritableTxnMarkerTopic {
            name: partition.topic.clone(),
            partition_indexes: vec![partition.partition],
        };
        let marker = WritableTxnMarker {
            producer_id: open.producer_id,
            producer_epoch: open.producer_epoch,
            topics: vec![topic],
            coordinator_epoch: open.coordinator_epoch,
            ..Default::default()
        };
        let request = &WriteTxnMarkersRequest { markers: vec![marker] };
        let attempt = |deadline| async move {
            let answer = self
                .cluster
                .call(&self.leader_of(partition, deadline).await?, request, deadline)
                .await?;
            let topic = answer.only(&answer.only(&answer.body.markers)?.topics)?;
            answer.check(partition, answer.only(&topic.partitions)?.error_code, None)
        };
        self.cluster.retry(attempt).await
    }

    async fn leader_of(&self, partition: &TopicPartition, deadline: Instant) -> Result<Address> {
        let topics = Topics::Named(std::slice::from_ref(&partition.topic));
        let metadata = self.cluster.metadata(topics, deadline).await?;
        let address = metadata.leader(partition).and_then(|leader| metadata.brokers.get(&leader));
        address.cloned().ok_or_else(|| metadata.why_no_leader(partition))
    }

    async fn describe_at(
        &self,
        coordinator: &Address,
        ids: Vec<String>,
        deadline: Instant,
    ) -> Result<Vec<Transaction>> {
        let request = DescribeTransactionsRequest { transactional_ids: ids };
        let (answer, mut found) =
            (self.cluster.call(coordinator, &request, deadline).await?, Vec::new());
        for state in &answer.body.transaction_states {
            if state.error_code != ErrorCode::TRANSACTIONAL_ID_NOT_FOUND {
                answer.check(
                    format!("transactional id {}", state.transactional_id),
                    state.error_code,
                    None,
                )?;
                found.push(Transaction::from_wire(state));
            }
        }
        Ok(found)
    }
}

impl Transaction {
    fn from_wire(state: &TransactionState) -> Self {
        let partitions = state.topics.iter().flat_map(|it| {
            it.partitions.iter().map(|index| TopicPartition::new(&it.topic, *index))
        });
        let is_open =
            ["Ongoing", "PrepareCommit", "PrepareAbort"].contains(&&*state.transaction_state);
        Self {
            id: state.transactional_id.clone(),
            state: state.transaction_state.clone(),
            producer_id: state.producer_id,
            producer_epoch: state.producer_epoch,
            timeout: Duration::from_millis(state.transaction_timeout_ms.unsigned_abs().into()),
            started_ms: is_open.then_some(state.transaction_start_time_ms),
            partitions: partitions.collect(),
        }
    }
}
