//! The coordinator of the transactional ids in one partition of `__transaction_state`.
//!
//! Its owner does as for a group's [`Shard`](crate::Shard). It also takes each [`Decision`] to its
//! partitions once that has committed, and then calls [`Transactions::complete`].

mod admin;
mod end;
mod enlist;
mod init;
mod record;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::{ErrorCode, ProducerId, Serial};

pub use self::admin::Filter;
pub use self::record::{Record, Stored, TransactionTopic, encode_batches, replay_batches};
use self::record::{State, Transaction};
use crate::timers::Timers;

/// Shared, because each timer and record carries one.
pub type TransactionalId = Arc<str>;

/// No producer gets a higher epoch, so that its transaction can still be ended with the next.
const LAST_EPOCH: i16 = i16::MAX - 1;

#[derive(Clone, Debug)]
pub struct Settings {
    /// `transaction.max.timeout.ms`
    pub max_timeout: Duration,
    /// `transactional.id.expiration.ms`
    pub id_expiration: Duration,
    pub max_ids: usize,
}

impl Default for Settings {
    fn default() -> Self {
        let (max_timeout, id_expiration) = (Duration::from_mins(15), Duration::from_hours(7 * 24));
        Self { max_timeout, id_expiration, max_ids: 100_000 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Context {
    pub now: Duration,
    pub unix_ms: i64,
    pub max_batch_bytes: usize,
    /// One that nobody has had, after [`Refusal::NeedsProducerId`].
    pub fresh_id: Option<ProducerId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Producer {
    pub id: ProducerId,
    pub epoch: i16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Error(ErrorCode),
    /// Ask again once the last transaction's markers are written.
    Ending,
    /// Ask again with [`Context::fresh_id`].
    NeedsProducerId,
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Self {
        Self::Error(code)
    }
}

/// A transaction whose outcome stands, and whose partitions have yet to hear of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub id: TransactionalId,
    pub producer: Producer,
    pub serial: Serial,
    pub is_commit: bool,
    pub topics: Vec<TransactionTopic>,
}

#[derive(Debug, Default)]
pub struct Output {
    pub records: Vec<Record>,
    pub decisions: Vec<Decision>,
    /// Those of them that ran out of time.
    pub timed_out: Vec<TransactionalId>,
}

#[derive(Debug)]
pub struct Transactions {
    settings: Settings,
    all: BTreeMap<TransactionalId, Transaction>,
    timers: Timers<TransactionalId>,
    output: Output,
}

/// An error in the form that a request's version knows.
pub fn suit_version(error: ErrorCode, knows_fenced: bool, knows_abortable: bool) -> ErrorCode {
    match error {
        ErrorCode::PRODUCER_FENCED if !knows_fenced => ErrorCode::INVALID_PRODUCER_EPOCH,
        ErrorCode::TRANSACTION_ABORTABLE if !knows_abortable => ErrorCode::INVALID_TXN_STATE,
        error => error,
    }
}

impl Transactions {
    /// Takes over from whoever wrote `stored`, and outputs the decisions that it left unfinished.
    pub fn new(settings: Settings, stored: Stored, context: &Context) -> Self {
        let (all, timers, output) = Default::default();
        let mut shard = Self { settings, all, timers, output };
        stored.0.into_iter().for_each(|(id, transaction)| shard.adopt(id, transaction, context));
        shard
    }

    pub fn take_output(&mut self) -> Output {
        std::mem::take(&mut self.output)
    }

    pub fn next_deadline(&self) -> Option<Duration> {
        self.timers.next_deadline()
    }

    /// Aborts the transactions that are overdue, and forgets the ids that have long been idle.
    pub fn handle_timers(&mut self, context: &Context) {
        while let Some(id) = self.timers.pop_due(context.now) {
            match self.all.remove(&id) {
                Some(overdue) if overdue.state() == State::Ongoing => {
                    self.output.timed_out.push(id.clone());
                    self.write(&id, overdue.fenced(true), context);
                }
                _ => self.output.records.push(Record { id, value: None }),
            }
        }
    }

    /// The transaction that a request of `producer` is about.
    fn of(&self, id: &str, producer: Producer) -> Result<&Transaction, ErrorCode> {
        if id.is_empty() {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        let known = self.all.get(id).filter(|it| it.has_had(producer.id));
        known.ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
    }

    fn write(&mut self, id: &str, mut transaction: Transaction, context: &Context) {
        transaction.last_update_ms = context.unix_ms;
        let id = TransactionalId::from(id);
        self.output.records.push(Record { id: id.clone(), value: Some(transaction.clone()) });
        self.adopt(id, transaction, context);
    }

    fn adopt(&mut self, id: TransactionalId, transaction: Transaction, context: &Context) {
        // Never more than the whole time, whatever an earlier coordinator's clock said.
        let deadline = |since_ms: i64, time: Duration| {
            let passed = context.unix_ms.saturating_sub(since_ms).try_into().unwrap_or(0);
            context.now.saturating_add(time.saturating_sub(Duration::from_millis(passed)))
        };
        let was_ongoing = self.all.get(&id).is_some_and(|old| old.state() == State::Ongoing);
        match transaction.state() {
            State::Ongoing if was_ongoing => {}
            State::Ongoing => {
                let timeout = Duration::from_millis(transaction.timeout_ms.unsigned_abs().into());
                self.timers.set(id.clone(), deadline(transaction.start_ms, timeout));
            }
            state @ (State::PrepareCommit | State::PrepareAbort) => {
                self.timers.cancel(id.clone());
                self.output.decisions.push(Decision {
                    id: id.clone(),
                    producer: transaction.producer(),
                    serial: transaction.serial,
                    is_commit: state == State::PrepareCommit,
                    topics: transaction.topics.clone().unwrap_or_default(),
                });
            }
            State::Empty | State::CompleteCommit | State::CompleteAbort => {
                let expiration = self.settings.id_expiration;
                self.timers.set(id.clone(), deadline(transaction.last_update_ms, expiration));
            }
        }
        self.all.insert(id, transaction);
    }
}
