//! A leader's deletion of its oldest records, and the wait until no failover can bring them back.

use std::sync::Arc;

use klamm_wire::{ErrorCode, LeaderEpoch};
use tokio::time::{Instant, timeout_at};
use tracing::info;

use super::partition::{Partition, Role, Status};

impl Partition {
    /// Deletes the records below `offset`, or all that are committed. Returns the offset.
    pub fn delete_below(self: &Arc<Self>, offset: Option<i64>) -> Result<i64, ErrorCode> {
        self.update(|state| {
            let is_current = state.leader(LeaderEpoch::NONE)?.is_current(state.high_watermark);
            if !state.settings.may_delete_records {
                return Err(ErrorCode::POLICY_VIOLATION);
            }
            // More may be committed than a new leader knows yet.
            if !is_current && offset.is_none_or(|offset| offset > state.high_watermark) {
                return Err(ErrorCode::LEADER_NOT_AVAILABLE);
            }
            let offset = offset.unwrap_or(state.high_watermark);
            if !(0..=state.high_watermark).contains(&offset) {
                return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
            }
            if offset > state.log.start_offset() {
                let advanced = state.log.advance_start(offset);
                advanced.inspect_err(|it| self.check_storage(state, it)).map_err(|it| it.code())?;
                info!("a client moved the start of {} to {offset}", self.name);
            }
            if let Role::Leader(leader) = &mut state.role {
                leader.require_start(offset);
            }
            Ok(offset)
        })
    }

    /// Waits until the whole ISR has stored a start of `offset` or more, and returns the lowest.
    pub async fn deleted(&self, offset: i64, deadline: Instant) -> Result<i64, ErrorCode> {
        let mut statuses = self.subscribe();
        let is_over = |status: &Status| !status.is_leader || status.low_watermark >= offset;
        match timeout_at(deadline, statuses.wait_for(is_over)).await {
            Ok(Ok(status)) if status.is_leader => Ok(status.low_watermark),
            Ok(_) => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            Err(_) => Err(ErrorCode::REQUEST_TIMED_OUT),
        }
    }
}
