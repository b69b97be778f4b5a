//! Keeps a producer's second batch from overtaking a first that was refused.
//!
//! A log takes any sequence from a producer that it does not know, since it may have forgotten it.
//! So if the first batch meets a leader that is not ready, the one pipelined behind it would be
//! stored, and the retry of the first refused as out of order.

use std::time::Duration;

use klamm_wire::ProducerId;
use klamm_wire::batch::BatchHeader;
use parking_lot::Mutex;

/// What was in flight behind a refused batch arrives well within this.
const WATCH_FOR: Duration = Duration::from_secs(30);

/// One for each connection, since a connection has one producer.
#[derive(Default)]
pub(crate) struct FirstBatchGuard(Mutex<Option<(ProducerId, Duration)>>);

impl FirstBatchGuard {
    pub(super) fn note_refusal(&self, batch: &BatchHeader, now: Duration) {
        if batch.has_producer_id() && batch.base_sequence == 0 {
            *self.0.lock() = Some((batch.producer_id, now + WATCH_FOR));
        }
    }

    /// Whether `batch` may go only to a log that has its producer's earlier ones.
    pub(super) fn may_overtake(&self, batch: &BatchHeader, now: Duration) -> bool {
        let is_watched = |(producer, until)| producer == batch.producer_id && now < until;
        batch.base_sequence != 0 && self.0.lock().is_some_and(is_watched)
    }
}
