//! Transactional producers. Each transaction writes to the journal and to every partition of the
//! table, and stages an offset.

use std::collections::BTreeMap;

use klamm_wire::batch::{BatchBuilder, Compression};
use klamm_wire::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnTopic,
};
use klamm_wire::messages::end_txn::EndTxnRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use klamm_wire::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use klamm_wire::{ErrorCode, NodeId, PartitionId, ProducerId, Request};
use rand::RngExt;

use super::committer::{GROUPS, TRANSACTIONS, find_coordinator_of};
use super::{BROKER_TIMEOUT_MS, Client, TIMEOUT};
use crate::checks::{Outcome, Write};
use crate::clock::{self, ms};

const TRANSACTION_TIMEOUT_MS: i32 = 2500;
const KEYS: usize = 3;
/// How often a request that has failed is left to arrive late, if it does.
const GIVING_UP: f64 = 0.1;

/// What a producer may hear when its transaction has timed out, or a late copy of its own
/// `InitProducerId` has fenced it. A deposed leader may find a gap in its sequence.
const ENDINGS: [ErrorCode; 5] = [
    ErrorCode::PRODUCER_FENCED,
    ErrorCode::INVALID_PRODUCER_EPOCH,
    ErrorCode::INVALID_TXN_STATE,
    ErrorCode::TRANSACTION_ABORTABLE,
    ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// It adds its partitions itself, and keeps its epoch.
    Old,
    /// KIP-890.
    New,
}

#[derive(Clone, Copy)]
enum Target {
    Coordinator(i8),
    Leader(PartitionId),
}

struct Transactor {
    client: Client,
    flow: Flow,
    /// Also the name of its group.
    id: String,
    producer: (ProducerId, i16),
    sequences: BTreeMap<PartitionId, i32>,
    /// A key that has been deleted is never written again, so that its return would show.
    keys: BTreeMap<(PartitionId, usize), u32>,
    coordinators: BTreeMap<i8, NodeId>,
    /// In the old flow, nothing stops a late `EndTxn` from ending the next transaction.
    may_have_stray_end: bool,
}

/// Ends once a transaction that it began after the faults has committed.
pub async fn transact(client: Client, flow: Flow, journal: PartitionId, table: Vec<PartitionId>) {
    let (world, (sequences, keys, coordinators)) = (client.world.clone(), Default::default());
    let (id, producer) = (format!("{flow:?}"), (ProducerId::NONE, -1));
    let mut it = Transactor {
        client,
        flow,
        id,
        producer,
        sequences,
        keys,
        coordinators,
        may_have_stray_end: false,
    };
    loop {
        while it.init().await.is_none() {}
        loop {
            let is_last = world.is_calm.get();
            match it.transaction(journal, &table).await {
                Some(Outcome::Committed) if is_last => return,
                Some(_) if !it.may_have_stray_end => it.client.idle(ms(100)).await,
                _ => break,
            }
        }
    }
}

impl Transactor {
    async fn init(&mut self) -> Option<()> {
        let request = InitProducerIdRequest {
            transactional_id: Some(self.id.clone()),
            transaction_timeout_ms: TRANSACTION_TIMEOUT_MS,
            ..Default::default()
        };
        let answer =
            self.send(Target::Coordinator(TRANSACTIONS), &request, 5, |it| it.error_code).await?;
        (self.producer, self.may_have_stray_end) =
            ((answer.producer_id, answer.producer_epoch), false);
        self.sequences.clear();
        Some(())
    }

    /// `None` if the producer has to start again.
    async fn transaction(
        &mut self,
        journal: PartitionId,
        table: &[PartitionId],
    ) -> Option<Outcome> {
        let mut writes =
            vec![Write { partition: journal, key: self.id.clone(), is_tombstone: false }];
        writes.extend(table.iter().chain(&table[..1]).map(|partition| self.choose(*partition)));
        let world = self.client.world.clone();
        let number = world.accounts.borrow_mut().begin(&self.id, writes.clone());
        let is_whole = self.write_all(number, &writes).await.is_some();
        let is_commit = is_whole && self.client.random.random_bool(0.7);
        if !world.is_calm.get() && self.client.random.random_bool(0.03) {
            world.count("transactions left to time out");
            self.client.idle(ms(1500)).await;
        }
        if is_commit {
            world.accounts.borrow_mut().note(number, Outcome::InDoubt);
        }
        self.end(is_commit).await?;
        world.count(if is_commit { "committed transactions" } else { "aborted transactions" });
        let outcome = if is_commit { Outcome::Committed } else { Outcome::NoCommitAsked };
        world.accounts.borrow_mut().note(number, outcome);
        // The old flow cannot tell whether a write that it gave up has taken its sequence.
        (is_whole || self.flow == Flow::New).then_some(outcome)
    }

    fn choose(&mut self, partition: PartitionId) -> Write {
        let slot = self.client.random.random_range(0..KEYS);
        let life = self.keys.entry((partition, slot)).or_default();
        let key = format!("{}-{}-{slot}-{life}", self.id, partition.index);
        let is_tombstone = self.client.random.random_bool(0.25);
        *life += u32::from(is_tombstone);
        Write { partition, key, is_tombstone }
    }

    async fn write_all(&mut self, number: usize, writes: &[Write]) -> Option<()> {
        if self.flow == Flow::Old {
            self.enlist(writes).await?;
        }
        for write in writes {
            self.produce(number, write).await?;
        }
        let partition = TxnOffsetCommitRequestPartition {
            committed_offset: number.try_into().ok()?,
            ..Default::default()
        };
        let name = self.topic_of(writes[0].partition);
        let request = TxnOffsetCommitRequest {
            transactional_id: self.id.clone(),
            group_id: self.id.clone(),
            producer_id: self.producer.0,
            producer_epoch: self.producer.1,
            topics: vec![TxnOffsetCommitRequestTopic { name, partitions: vec![partition] }],
            ..Default::default()
        };
        let version = self.version(4, 5);
        let staged = self.send(Target::Coordinator(GROUPS), &request, version, |it| {
            it.topics[0].partitions[0].error_code
        });
        staged.await.map(drop)
    }

    async fn enlist(&mut self, writes: &[Write]) -> Option<()> {
        let (to, (producer_id, producer_epoch)) =
            (Target::Coordinator(TRANSACTIONS), self.producer);
        let topic = |it: &Write| AddPartitionsToTxnTopic {
            name: self.topic_of(it.partition),
            partitions: vec![it.partition.index],
        };
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.id.clone(),
            v3_and_below_producer_id: producer_id,
            v3_and_below_producer_epoch: producer_epoch,
            v3_and_below_topics: writes.iter().map(topic).collect(),
            ..Default::default()
        };
        self.send(to, &request, 3, |it| {
            it.results_by_topic_v3_and_below[0].results_by_partition[0].partition_error_code
        })
        .await?;
        let (transactional_id, group_id) = (self.id.clone(), self.id.clone());
        let request =
            AddOffsetsToTxnRequest { transactional_id, producer_id, producer_epoch, group_id };
        self.send(to, &request, 4, |it| it.error_code).await.map(drop)
    }

    async fn produce(&mut self, number: usize, write: &Write) -> Option<()> {
        let (id, sequence) = (write.partition, self.sequences.entry(write.partition).or_default());
        let builder = BatchBuilder::new(Compression::None).producer(
            self.producer.0,
            self.producer.1,
            *sequence,
        );
        let (mut builder, value) = (builder.transactional(), number.to_string());
        *sequence += 1;
        builder.push(
            clock::unix_ms(),
            Some(write.key.as_bytes()),
            (!write.is_tombstone).then_some(value.as_bytes()),
            &[],
        );
        let partition_data =
            vec![PartitionProduceData { index: id.index, records: builder.build().ok() }];
        let request = ProduceRequest {
            transactional_id: Some(self.id.clone()),
            acks: -1,
            timeout_ms: BROKER_TIMEOUT_MS,
            topic_data: vec![TopicProduceData {
                name: self.topic_of(id),
                topic_id: id.topic,
                partition_data,
            }],
        };
        let version = self.version(11, 13);
        self.send(Target::Leader(id), &request, version, |it| {
            it.responses[0].partition_responses[0].error_code
        })
        .await
        .map(drop)
    }

    async fn end(&mut self, committed: bool) -> Option<()> {
        let (transactional_id, (producer_id, producer_epoch)) = (self.id.clone(), self.producer);
        let request = EndTxnRequest { transactional_id, producer_id, producer_epoch, committed };
        let version = self.version(4, 5);
        let answer = self
            .send(Target::Coordinator(TRANSACTIONS), &request, version, |it| it.error_code)
            .await?;
        if self.flow == Flow::New {
            self.producer = (answer.producer_id, answer.producer_epoch);
            self.sequences.clear();
        }
        Some(())
    }

    /// Retries until it succeeds, hears that the transaction has ended, or gives up.
    async fn send<R: Request>(
        &mut self,
        to: Target,
        request: &R,
        version: i16,
        code: impl Fn(&R::Response) -> ErrorCode,
    ) -> Option<R::Response> {
        loop {
            if let Some(node) = self.find(to).await {
                match self.client.call_at(node, request, version, TIMEOUT).await {
                    Some(answer) if ENDINGS.contains(&code(&answer)) => return None,
                    Some(answer)
                        if self.client.accepts(node, &R::KEY.to_string(), code(&answer)) =>
                    {
                        return Some(answer);
                    }
                    Some(_) => {}
                    None => {
                        self.may_have_stray_end |=
                            self.flow == Flow::Old && R::KEY == EndTxnRequest::KEY
                    }
                }
            }
            self.coordinators.clear();
            self.client.back_off().await;
            if self.client.random.random_bool(GIVING_UP) {
                return None;
            }
        }
    }

    async fn find(&mut self, target: Target) -> Option<NodeId> {
        match target {
            Target::Leader(id) => self.client.view.partitions[&id].leader,
            Target::Coordinator(kind) => match self.coordinators.get(&kind) {
                Some(node) => Some(*node),
                None => Some(
                    *self
                        .coordinators
                        .entry(kind)
                        .or_insert(find_coordinator_of(&mut self.client, kind).await?),
                ),
            },
        }
    }

    fn version(&self, old: i16, new: i16) -> i16 {
        if self.flow == Flow::Old { old } else { new }
    }

    fn topic_of(&self, id: PartitionId) -> String {
        self.client.view.partitions[&id].topic.clone()
    }
}
