//! Keeps a producer's second batch from overtaking a first that was refused.
//!
//! A log takes any sequence from a producer that it does not know, since it may have forgotten it.
//! So if the first batch meets a leader that is not ready, the one pipelined behind it would be
//! stored, and the retry of the first refused as out of order.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_wire::batch::BatchHeader;
use klamm_wire::{PartitionId, ProducerId};
use parking_lot::Mutex;

/// What was in flight behind a refused batch arrives well within this.
const WATCH_FOR: Duration = Duration::from_secs(30);
const MAX_PARTITIONS: usize = 1024;

/// One for each connection, since a connection has one producer.
#[derive(Default)]
pub(crate) struct FirstBatchGuard(Mutex<Option<Watch>>);

struct Watch {
    producer: ProducerId,
    until: Duration,
    /// A batch at sequence 0 was refused, perhaps for a topic that the broker did not know.
    is_everywhere: bool,
    /// The epoch and the lowest sequence that each has refused.
    partitions: BTreeMap<PartitionId, (i16, i32)>,
}

impl FirstBatchGuard {
    pub(super) fn note_refusal(&self, at: Option<PartitionId>, batch: &BatchHeader, now: Duration) {
        if !batch.has_producer_id() {
            return;
        }
        let (mut guard, producer) = (self.0.lock(), batch.producer_id);
        guard.take_if(|watch| watch.producer != producer || watch.until <= now);
        let watch = guard.get_or_insert_with(|| Watch {
            producer,
            until: now + WATCH_FOR,
            is_everywhere: false,
            partitions: BTreeMap::new(),
        });
        let refused = (batch.producer_epoch, batch.base_sequence);
        if batch.base_sequence == 0 {
            (watch.is_everywhere, watch.until) = (true, now + WATCH_FOR);
        } else if let Some(id) = at.filter(|_| watch.partitions.len() < MAX_PARTITIONS) {
            let lowest = watch.partitions.entry(id).or_insert(refused);
            if refused.0 != lowest.0 || refused.1 <= lowest.1 {
                (*lowest, watch.until) = (refused, now + WATCH_FOR);
            }
        }
    }

    /// Whether `batch` may go only to a log that has its producer's earlier ones.
    pub(super) fn may_overtake(&self, at: PartitionId, batch: &BatchHeader, now: Duration) -> bool {
        let is_later = |&(epoch, sequence): &(i16, i32)| {
            epoch == batch.producer_epoch && sequence < batch.base_sequence
        };
        let is_watched = |watch: &Watch| {
            watch.producer == batch.producer_id
                && now < watch.until
                && (watch.is_everywhere || watch.partitions.get(&at).is_some_and(is_later))
        };
        batch.base_sequence != 0 && self.0.lock().as_ref().is_some_and(is_watched)
    }
}
