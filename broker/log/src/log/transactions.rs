//! Which of the log's records belong to transactions that are open or aborted.

use klamm_wire::{ProducerId, Serial};

use super::Log;
use crate::error::Result;
use crate::index::Index;
use crate::segment::SegmentView;

impl Log {
    /// The last stable offset: every transaction with a record below it has a committed marker.
    /// Call whenever the high watermark has moved, which frees the memory of those transactions.
    pub fn advance_stable_offset(&mut self, high_watermark: i64) -> i64 {
        while self.ending.pop_front_if(|offsets| offsets.end <= high_watermark).is_some() {}
        let unstable =
            self.ending.iter().map(|it| it.start).chain(self.producers.first_open_offset());
        unstable.fold(high_watermark, i64::min).max(self.start_offset.min(high_watermark))
    }

    /// Whether [`Self::append_confirmed`] would take a transactional batch of this producer.
    pub fn check_transaction(&self, id: ProducerId, epoch: i16, confirmed: Serial) -> Result<()> {
        self.producers.check_transaction(id, epoch, confirmed)
    }

    /// The segments, from number `first` on, that abort a transaction which began below `offset`.
    pub(super) fn views_of_aborts(&self, first: usize, offset: i64) -> Vec<SegmentView> {
        let aborting = self.segments[first..].iter().filter(|it| it.summary.aborts.from < offset);
        aborting.map(|it| it.view(&self.folder, Index::new(it.summary.index_name()))).collect()
    }
}
