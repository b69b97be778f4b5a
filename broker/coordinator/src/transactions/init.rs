//! `InitProducerId`: a producer takes its transactional id over, or recovers from an error.

use std::time::Duration;

use klamm_wire::{ErrorCode, ProducerId};

use super::record::{State, Transaction};
use super::{Context, LAST_EPOCH, Producer, Record, Refusal, TransactionalId, Transactions};

impl Transactions {
    /// A producer that recovers says what it `had` (KIP-360). One that starts fences any other.
    pub fn init(
        &mut self,
        id: &str,
        timeout_ms: i32,
        had: Option<Producer>,
        context: &Context,
    ) -> Result<Producer, Refusal> {
        let timeout = u64::try_from(timeout_ms).map(Duration::from_millis);
        if id.is_empty() {
            return Err(ErrorCode::INVALID_REQUEST.into());
        }
        if !timeout.is_ok_and(|it| !it.is_zero() && it <= self.settings.max_timeout) {
            return Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT.into());
        }
        let next = match self.all.get(id).cloned() {
            Some(old) => self.succeed(id, old, had, context)?,
            None => {
                let producer_id = context.fresh_id.ok_or(Refusal::NeedsProducerId)?;
                Transaction { producer_id, ..Transaction::default() }
            }
        };
        let next = Transaction { timeout_ms, start_ms: -1, ..next }.into_state(State::Empty);
        next.check_size(id, context.max_batch_bytes)?;
        if !self.all.contains_key(id) && self.all.len() >= self.settings.max_ids {
            self.forget_the_longest_idle()?;
        }
        let producer = next.producer();
        self.write(id, next, context);
        Ok(producer)
    }

    /// Some applications take a new id for each transaction, and never come back to the old.
    fn forget_the_longest_idle(&mut self) -> Result<(), ErrorCode> {
        let is_idle = |id: &&TransactionalId| {
            self.all.get(*id).is_some_and(|it| it.state() != State::Ongoing)
        };
        let id = self.timers.iter().find(is_idle).cloned().ok_or(ErrorCode::POLICY_VIOLATION)?;
        self.timers.cancel(id.clone());
        self.all.remove(&id);
        self.output.records.push(Record { id, value: None });
        Ok(())
    }

    fn succeed(
        &mut self,
        id: &str,
        old: Transaction,
        had: Option<Producer>,
        context: &Context,
    ) -> Result<Transaction, Refusal> {
        if old.state().is_ending() {
            return Err(Refusal::Ending);
        }
        let is_ongoing = old.state() == State::Ongoing;
        let is_retry = !is_ongoing && had.is_some_and(|had| old.has_just_replaced(had));
        if !is_retry && had.is_some_and(|had| had != old.producer()) {
            return Err(ErrorCode::PRODUCER_FENCED.into());
        }
        if is_ongoing {
            self.write(id, old.fenced(had.is_some()), context);
            return Err(Refusal::Ending);
        }
        let last_epoch = had.map_or(-1, |had| had.epoch);
        Ok(if is_retry && old.epoch <= LAST_EPOCH {
            old
        } else if old.epoch < LAST_EPOCH {
            Transaction { epoch: old.epoch + 1, last_epoch, ..old }
        } else {
            old.renewed(last_epoch, context)?
        })
    }
}

impl Transaction {
    /// Under a new producer id, since the old has no epoch left.
    pub(super) fn renewed(self, last_epoch: i16, context: &Context) -> Result<Self, Refusal> {
        let producer_id = context.fresh_id.ok_or(Refusal::NeedsProducerId)?;
        let (previous_id, next_id) = (self.producer_id, ProducerId::NONE);
        Ok(Self { producer_id, previous_id, next_id, epoch: 0, last_epoch, ..self })
    }
}
