//! The records of `__transaction_state`, in Kafka's format. Each holds all there is of its id.

use std::collections::BTreeMap;

use bytes::Bytes;
use klamm_wire::batch::{BatchBuilder, Compression};
use klamm_wire::{ErrorCode, Message, ProducerId, Serial};

use super::{Producer, TransactionalId};
use crate::record::{
    BATCH_OVERHEAD, RECORD_OVERHEAD, RecordError, decode_value, encode_prefixed, encode_value,
    for_each_batch, for_each_record, pack, take_prefix,
};

const KEY_TYPE: i16 = 0;
const VALUE_VERSION: i16 = 1;
/// For the tagged fields that a transaction gains on its way to the end.
const ROOM_TO_GROW: usize = 64;

klamm_wire::messages! {
    struct Key [0..=0] {
        transactional_id: String,
    }

    pub struct Transaction [0..=1, flexible 1..] {
        producer_id: ProducerId,
        /// The id whose epochs ran out.
        previous_id: ProducerId [1.., tag 0] = ProducerId::NONE,
        /// The id that takes over once this transaction has ended.
        next_id: ProducerId [1.., tag 1] = ProducerId::NONE,
        epoch: i16,
        timeout_ms: i32,
        status: i8,
        /// In the order of their names.
        topics: Option<Vec<TransactionTopic>>,
        last_update_ms: i64,
        start_ms: i64 = -1,
        /// Klamm's own, which other readers skip. It rises with each transaction.
        serial: Serial [1.., tag 10_000] = Serial::NONE,
        /// Likewise. The epoch before the last rise, if its producer may go on with the new one.
        last_epoch: i16 [1.., tag 10_001] = -1,
    }

    pub struct TransactionTopic {
        name: String,
        /// In order.
        partitions: Vec<i32>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Empty = 0,
    Ongoing = 1,
    PrepareCommit = 2,
    PrepareAbort = 3,
    CompleteCommit = 4,
    CompleteAbort = 5,
}

impl State {
    /// Each with its name in Kafka's APIs.
    pub const ALL: [(Self, &str); 6] = [
        (Self::Empty, "Empty"),
        (Self::Ongoing, "Ongoing"),
        (Self::PrepareCommit, "PrepareCommit"),
        (Self::PrepareAbort, "PrepareAbort"),
        (Self::CompleteCommit, "CompleteCommit"),
        (Self::CompleteAbort, "CompleteAbort"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn is_ending(self) -> bool {
        matches!(self, Self::PrepareCommit | Self::PrepareAbort)
    }

    fn numbered(status: i8) -> Option<Self> {
        Some(Self::ALL.get(usize::try_from(status).ok()?)?.0)
    }
}

impl Transaction {
    pub(super) fn state(&self) -> State {
        State::numbered(self.status).unwrap_or(State::Empty)
    }

    pub(super) fn into_state(self, state: State) -> Self {
        Self { status: state as i8, ..self }
    }

    pub(super) fn producer(&self) -> Producer {
        Producer { id: self.producer_id, epoch: self.epoch }
    }

    pub(super) fn has_had(&self, id: ProducerId) -> bool {
        id != ProducerId::NONE && [self.producer_id, self.previous_id, self.next_id].contains(&id)
    }

    /// Whether the last rise of the epoch was this producer's own, and its answer got lost.
    pub(super) fn has_just_replaced(&self, producer: Producer) -> bool {
        let before = if self.epoch == 0 { self.previous_id } else { self.producer_id };
        self.last_epoch >= 0 && producer == Producer { id: before, epoch: self.last_epoch }
    }

    /// Refuses what could not be stored later on.
    pub(super) fn check_size(&self, id: &str, max_batch_bytes: usize) -> Result<(), ErrorCode> {
        let value = self.to_bytes(VALUE_VERSION).map_err(|_| ErrorCode::INVALID_REQUEST)?;
        let size = BATCH_OVERHEAD + RECORD_OVERHEAD + ROOM_TO_GROW + id.len() + value.len();
        if size <= max_batch_bytes { Ok(()) } else { Err(ErrorCode::POLICY_VIOLATION) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub(super) id: TransactionalId,
    pub(super) value: Option<Transaction>,
}

/// The last record of each id.
#[derive(Debug, Default, PartialEq)]
pub struct Stored(pub(super) BTreeMap<TransactionalId, Transaction>);

pub fn encode_batches(
    records: &[Record],
    unix_ms: i64,
    max_batch_bytes: usize,
) -> Result<Vec<Bytes>, RecordError> {
    let encode = |Record { id, value }: &Record| {
        let key = encode_prefixed(KEY_TYPE, &Key { transactional_id: id.to_string() }, 0)?;
        Ok((key, encode_value(value, VALUE_VERSION)?))
    };
    pack(
        &BatchBuilder::new(Compression::None),
        records.iter().map(encode),
        unix_ms,
        max_batch_bytes,
    )
}

/// Replays the whole batches in `bytes`, and returns the offset after the last, if there is one.
pub fn replay_batches(bytes: &[u8], stored: &mut Stored) -> Result<Option<i64>, RecordError> {
    let mut replay = |mut key: Bytes, value| {
        let id = match take_prefix(&mut key)? {
            KEY_TYPE => TransactionalId::from(Key::decode(&mut key, 0)?.transactional_id),
            other => return Err(RecordError::NewerType(other)),
        };
        match decode_value::<Transaction>(value)? {
            Some(it) if State::numbered(it.status).is_none() => {
                return Err(RecordError::NewerState(it.status));
            }
            Some(transaction) => stored.0.insert(id, transaction),
            None => stored.0.remove(&id),
        };
        Ok(())
    };
    for_each_batch(bytes, |batch| for_each_record(batch, &mut replay))
}
