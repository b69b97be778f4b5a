//! `EndTxn`, and the end of a transaction that its producer did not ask for.

use klamm_wire::{ErrorCode, ProducerId};

use super::record::{State, Transaction};
use super::{Context, Decision, LAST_EPOCH, Producer, Refusal, Transactions};

impl Transactions {
    /// Returns what the producer is from now on. One that `takes_new_epoch` follows KIP-890, so a
    /// request that comes late cannot be taken for one about its next transaction.
    pub fn end(
        &mut self,
        id: &str,
        producer: Producer,
        is_commit: bool,
        takes_new_epoch: bool,
        context: &Context,
    ) -> Result<Producer, Refusal> {
        let old = self.of(id, producer)?;
        let is_current = producer == old.successor();
        let was_commit = match old.state() {
            State::PrepareCommit | State::CompleteCommit => Some(true),
            State::PrepareAbort | State::CompleteAbort => Some(false),
            State::Empty | State::Ongoing => None,
        };
        let is_retry = if takes_new_epoch { old.has_just_replaced(producer) } else { is_current };
        let mut next = match (old.state(), was_commit) {
            // A timeout has used up its last epoch. In the older flow, `init` gives it a new id.
            (state, _) if old.successor().epoch > LAST_EPOCH => {
                if !takes_new_epoch || !is_retry {
                    return Err(ErrorCode::PRODUCER_FENCED.into());
                } else if is_commit {
                    return Err(ErrorCode::INVALID_TXN_STATE.into());
                } else if state.is_ending() {
                    return Err(Refusal::Ending);
                }
                let renewed = old.clone().renewed(producer.epoch, context)?;
                let successor = renewed.producer();
                self.write(id, renewed, context);
                return Ok(successor);
            }
            (_, Some(was_commit)) if is_retry && was_commit == is_commit => {
                return Ok(old.successor());
            }
            (_, Some(_)) if is_retry => return Err(ErrorCode::INVALID_TXN_STATE.into()),
            _ if !is_current => return Err(ErrorCode::PRODUCER_FENCED.into()),
            (State::Ongoing, _) => old.clone(),
            (state, _) if state.is_ending() => return Err(Refusal::Ending),
            // The producer cannot know whether any of its writes has begun the transaction.
            _ if takes_new_epoch && !is_commit => old.clone().begun(context),
            _ => return Err(ErrorCode::INVALID_TXN_STATE.into()),
        };
        if takes_new_epoch {
            if next.epoch >= LAST_EPOCH {
                next.next_id = context.fresh_id.ok_or(Refusal::NeedsProducerId)?;
            }
            (next.last_epoch, next.epoch) = (next.epoch, next.epoch.saturating_add(1));
        }
        let successor = next.successor();
        let state = if is_commit { State::PrepareCommit } else { State::PrepareAbort };
        self.write(id, next.into_state(state), context);
        Ok(successor)
    }

    /// Call once each partition of `decision` has committed its marker.
    pub fn complete(&mut self, decision: &Decision, context: &Context) {
        let is_it = |it: &&Transaction| it.serial == decision.serial && it.state().is_ending();
        let Some(old) = self.all.get(&decision.id).filter(is_it).cloned() else { return };
        let Producer { id: producer_id, epoch } = old.successor();
        let previous_id =
            if producer_id == old.producer_id { old.previous_id } else { old.producer_id };
        let next_id = ProducerId::NONE;
        let next = Transaction { producer_id, previous_id, next_id, epoch, topics: None, ..old };
        let state = if decision.is_commit { State::CompleteCommit } else { State::CompleteAbort };
        self.write(&decision.id, next.into_state(state), context);
    }
}

impl Transaction {
    /// Aborted, under an epoch that refuses its producer's further writes. If that producer
    /// `may_recover`, it gets this epoch for the asking (KIP-588).
    pub(super) fn fenced(self, may_recover: bool) -> Self {
        let (epoch, last_epoch) =
            (self.epoch.saturating_add(1), if may_recover { self.epoch } else { -1 });
        Self { epoch, last_epoch, ..self }.into_state(State::PrepareAbort)
    }

    /// The producer of the next transaction.
    pub(super) fn successor(&self) -> Producer {
        match self.next_id {
            ProducerId::NONE => self.producer(),
            id => Producer { id, epoch: 0 },
        }
    }
}
