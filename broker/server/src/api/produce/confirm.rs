//! A transaction's first batch in a partition, which waits for a word from its coordinator.

use std::sync::Arc;

use bytes::Bytes;
use klamm_coordinator::transactions::Producer;
use klamm_wire::batch::{BatchHeader, TimestampType};
use klamm_wire::{ErrorCode, LeaderEpoch, Serial};

use super::{ACKS_ALL, ENLISTING_VERSION, Refusal, TopicWrites, Written};
use crate::api::RequestContext;
use crate::broker::Broker;
use crate::replicas::Partition;
use crate::transactions;

pub(super) struct Unconfirmed {
    pub topic: String,
    pub partition: Arc<Partition>,
    pub header: BatchHeader,
    pub batch: Bytes,
    pub timestamp_type: TimestampType,
}

impl std::fmt::Debug for Unconfirmed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.header.fmt(f)
    }
}

impl Unconfirmed {
    fn producer(&self) -> Producer {
        Producer { id: self.header.producer_id, epoch: self.header.producer_epoch }
    }

    fn append(&self, serial: Serial, acks: i16) -> Result<Written, Refusal> {
        let Self { partition, batch, timestamp_type, .. } = self;
        let appended =
            partition.append_confirmed(LeaderEpoch::NONE, batch, acks == ACKS_ALL, serial)?;
        Ok(Written { partition: partition.clone(), appended, timestamp_type: *timestamp_type })
    }
}

/// Asks once for the whole request, and then appends or refuses each batch that has waited.
pub(super) async fn confirm_all(
    broker: &Broker,
    context: &RequestContext,
    transactional_id: Option<String>,
    writes: &mut [TopicWrites],
    acks: i16,
) {
    let outcomes = writes.iter().flat_map(|topic| &topic.partitions);
    let waiting = Vec::from_iter(outcomes.filter_map(|(_, outcome)| match outcome {
        Err(Refusal::Unconfirmed(waiting)) => Some(&**waiting),
        _ => None,
    }));
    let Some(producer) = waiting.first().map(|first| first.producer()) else { return };
    let serial = match transactional_id {
        None => Err(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED),
        _ if waiting.iter().any(|it| it.producer() != producer) => {
            Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
        }
        Some(id) => {
            let partitions = waiting.iter().map(|it| (it.topic.clone(), it.partition.id.index));
            let may_add = context.version >= ENLISTING_VERSION;
            transactions::confirm(broker, id, producer, partitions.collect(), may_add).await
        }
    };
    for (_, outcome) in writes.iter_mut().flat_map(|topic| &mut topic.partitions) {
        let Err(Refusal::Unconfirmed(waiting)) = outcome else { continue };
        let written = serial.map_err(refusal).and_then(|serial| waiting.append(serial, acks));
        if written.is_err() {
            let at = Some(waiting.partition.id);
            context.connection.first_batch.note_refusal(at, &waiting.header, broker.env.now());
        }
        *outcome = written;
    }
}

fn refusal(code: ErrorCode) -> Refusal {
    match code {
        ErrorCode::TRANSACTION_ABORTABLE => {
            Refusal::Because(code, "the partition is in no open transaction of this producer")
        }
        ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED => {
            Refusal::Because(code, "a transactional batch needs a transactional id")
        }
        // The one error that every producer retries, and that makes none look for another leader.
        ErrorCode::COORDINATOR_NOT_AVAILABLE => Refusal::Because(
            ErrorCode::NOT_ENOUGH_REPLICAS,
            "the transaction's coordinator is not available",
        ),
        _ => Refusal::Code(code),
    }
}
