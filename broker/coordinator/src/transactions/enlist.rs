//! The partitions of a transaction, the first of which begins it.

use klamm_wire::{ErrorCode, Serial};

use super::record::{State, Transaction, TransactionTopic};
use super::{Context, Producer, Refusal, Transactions};

impl Transactions {
    /// Adds partitions that exist. Returns which transaction they are now in.
    pub fn enlist<'a>(
        &mut self,
        id: &str,
        producer: Producer,
        partitions: impl Iterator<Item = (&'a str, i32)>,
        context: &Context,
    ) -> Result<Serial, Refusal> {
        let old = self.current(id, producer)?;
        let mut next = old.clone();
        if old.state() != State::Ongoing {
            next = next.begun(context);
        }
        partitions.for_each(|(topic, partition)| next.add(topic, partition));
        let serial = next.serial;
        if next != *old {
            next.check_size(id, context.max_batch_bytes)?;
            self.write(id, next, context);
        }
        Ok(serial)
    }

    /// Returns which transaction the partitions are in, if all of them are.
    pub fn verify<'a>(
        &self,
        id: &str,
        producer: Producer,
        mut partitions: impl Iterator<Item = (&'a str, i32)>,
    ) -> Result<Serial, Refusal> {
        let transaction = self.current(id, producer)?;
        let has_all = partitions.all(|(topic, partition)| transaction.has(topic, partition));
        if has_all && transaction.state() == State::Ongoing {
            Ok(transaction.serial)
        } else {
            Err(ErrorCode::TRANSACTION_ABORTABLE.into())
        }
    }

    fn current(&self, id: &str, producer: Producer) -> Result<&Transaction, Refusal> {
        match self.of(id, producer)? {
            it if it.state().is_ending() && it.successor() == producer => Err(Refusal::Ending),
            it if it.producer() == producer && !it.state().is_ending() => Ok(it),
            _ => Err(ErrorCode::PRODUCER_FENCED.into()),
        }
    }
}

impl Transaction {
    /// The clock keeps the serial rising even if an unclean election has lost the last ones.
    pub(super) fn begun(self, context: &Context) -> Self {
        let serial = Serial(self.serial.0.saturating_add(1).max(context.unix_ms));
        Self { serial, start_ms: context.unix_ms, ..self }.into_state(State::Ongoing)
    }

    fn has(&self, topic: &str, partition: i32) -> bool {
        let topics = self.topics.as_deref().unwrap_or_default();
        let found = topics.binary_search_by(|it| it.name.as_str().cmp(topic));
        found.is_ok_and(|at| topics[at].partitions.binary_search(&partition).is_ok())
    }

    fn add(&mut self, topic: &str, partition: i32) {
        let topics = self.topics.get_or_insert_default();
        let at = topics.binary_search_by(|it| it.name.as_str().cmp(topic)).unwrap_or_else(|at| {
            topics.insert(at, TransactionTopic { name: topic.to_owned(), partitions: Vec::new() });
            at
        });
        if let Err(place) = topics[at].partitions.binary_search(&partition) {
            topics[at].partitions.insert(place, partition);
        }
    }
}
