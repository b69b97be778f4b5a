//! What a leader can say about the records that a consumer has yet to read.

use std::ops::Range;
use std::sync::Arc;

use klamm_log::{RetentionOutlook, TimestampedOffset};
use klamm_wire::{ErrorCode, LeaderEpoch};

use super::Partition;

impl Partition {
    /// From the log's start to the high watermark. A new leader knows the latter only once its
    /// followers have fetched, and answers `OFFSET_NOT_AVAILABLE` until then.
    pub fn committed_offsets(&self) -> Result<Range<i64>, ErrorCode> {
        let state = self.state.lock();
        if !state.leader(LeaderEpoch::NONE)?.is_current(state.high_watermark) {
            return Err(ErrorCode::OFFSET_NOT_AVAILABLE);
        }
        Ok(state.log.start_offset()..state.high_watermark)
    }

    /// The first record from `offset` on and below `end`, not counting markers.
    pub async fn record_at(
        self: &Arc<Self>,
        offset: i64,
        end: i64,
    ) -> Result<Option<TimestampedOffset>, ErrorCode> {
        let plan = {
            let state = self.state.lock();
            state.leader(LeaderEpoch::NONE)?;
            state.log.plan_record_at(offset, end).map_err(|error| error.code())?
        };
        let found = self.host.env.blocking(move || plan.find()).await;
        found.map_err(|error| self.read_failed(&error))
    }

    /// When retention takes the first record at or after `offset`, if there is one.
    pub fn retention_outlook(&self, offset: i64) -> Option<RetentionOutlook> {
        self.state.lock().log.retention_outlook(offset)
    }

    pub fn size_bytes(&self) -> u64 {
        self.state.lock().log.size_bytes()
    }
}
