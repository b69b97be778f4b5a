//! A follower's side of a fetch: what to ask for, and what to do with the answer.

use std::sync::Arc;

use bytes::Bytes;
use klamm_log::LogError;
use klamm_replication::{EpochEnd, follower_high_watermark, truncation_point};
use klamm_wire::batch::BatchHeader;
use klamm_wire::messages::fetch::{FetchPartition, PartitionData};
use klamm_wire::{ErrorCode, NodeId};
use tracing::{info, warn};

use super::partition::{Partition, Role, State};
use super::read::LEFT_BEHIND;

#[derive(Debug, thiserror::Error)]
pub(super) enum FollowError {
    #[error("the leader answered {0}")]
    Leader(ErrorCode),
    #[error(transparent)]
    Log(#[from] LogError),
}

enum Cut {
    Diverged(EpochEnd),
    /// This log ends before the leader's starts. The leader says who produced before that, if it can.
    RestartAt(i64, Option<Bytes>),
    /// This log ends after the leader's, and has no epoch to compare.
    To(i64),
    /// The others have dropped tombstones or markers that this log may lack.
    Everything,
}

impl Partition {
    /// What to fetch next from `from`, if that is still the leader.
    pub(super) fn next_fetch(&self, from: NodeId) -> Option<FetchPartition> {
        let state = self.state.lock();
        matches!(state.role, Role::Follower { leader, .. } if leader == from).then(|| {
            FetchPartition {
                partition: self.id.index,
                current_leader_epoch: state.leader_epoch,
                fetch_offset: state.log.end_offset(),
                last_fetched_epoch: state.last_epoch(),
                log_start_offset: state.log.stored_start_offset(),
                partition_max_bytes: self.host.config.replication.fetch_max_bytes,
                high_watermark: state.high_watermark,
                klamm_clean_offset: state.log.stored_clean_offset(),
                klamm_safe_below: state.log.safe_below(),
                ..FetchPartition::default()
            }
        })
    }

    pub(super) async fn take_fetched(
        self: &Arc<Self>,
        asked: &FetchPartition,
        data: &PartitionData,
    ) -> Result<(), FollowError> {
        let cut = match data.error_code {
            ErrorCode::NONE if data.diverging_epoch.end_offset >= 0 => {
                let (epoch, end_offset) =
                    (data.diverging_epoch.epoch, data.diverging_epoch.end_offset);
                Cut::Diverged(EpochEnd { epoch, end_offset })
            }
            ErrorCode::NONE => match self.contradicted_epoch(asked, data) {
                Some(on_leader) => Cut::Diverged(on_leader),
                None => return Ok(self.change_log(asked, |state| self.extend(state, data))?),
            },
            ErrorCode::OFFSET_OUT_OF_RANGE if asked.fetch_offset < data.log_start_offset => {
                Cut::RestartAt(
                    data.log_start_offset,
                    data.records.clone().filter(|it| !it.is_empty()),
                )
            }
            LEFT_BEHIND => Cut::Everything,
            ErrorCode::OFFSET_OUT_OF_RANGE if data.high_watermark >= 0 => {
                Cut::To(data.high_watermark)
            }
            error_code => return Err(FollowError::Leader(error_code)),
        };
        let (turn, partition, asked) =
            (self.disk_turn.clone().lock_owned().await, self.clone(), asked.clone());
        let work = move || {
            let _turn = turn;
            partition.change_log(&asked, |state| partition.cut(state, cut))
        };
        Ok(self.host.env.blocking(work).await?)
    }

    /// The leader goes on in an older epoch than this log ends in. No CRC covers a batch's epoch,
    /// so recovery may have taken a damaged one for a new one. A replica in the ISR is counted on
    /// for its records, and lags out of it first.
    fn contradicted_epoch(&self, asked: &FetchPartition, data: &PartitionData) -> Option<EpochEnd> {
        let epoch = BatchHeader::parse(data.records.as_ref()?).ok()?.leader_epoch;
        let is_contradicted = epoch < asked.last_fetched_epoch
            && matches!(self.state.lock().role, Role::Follower { is_in_isr: false, .. });
        is_contradicted.then_some(EpochEnd { epoch, end_offset: asked.fetch_offset })
    }

    /// Drops an answer that was asked for in another epoch or at another offset (KAFKA-18991).
    fn change_log(
        self: &Arc<Self>,
        asked: &FetchPartition,
        change: impl FnOnce(&mut State) -> Result<(), LogError>,
    ) -> Result<(), LogError> {
        self.update(|state| {
            let is_wanted = matches!(state.role, Role::Follower { .. })
                && state.leader_epoch == asked.current_leader_epoch
                && state.log.end_offset() == asked.fetch_offset;
            if !is_wanted {
                return Ok(());
            }
            change(state).inspect_err(|error| self.check_storage(state, error))
        })
    }

    fn extend(&self, state: &mut State, data: &PartitionData) -> Result<(), LogError> {
        state.log.note_clean_everywhere(data.klamm_clean_everywhere);
        if let Some(records) = data.records.as_ref().filter(|records| !records.is_empty()) {
            if !self.has_room_for(state, records.len()) {
                return Ok(());
            }
            state.log.append_as_follower(records, state.leader_epoch, self.host.env.unix_ms())?;
        }
        let log_end = state.log.end_offset();
        state.high_watermark =
            follower_high_watermark(state.high_watermark, data.high_watermark, log_end);
        let start = data.log_start_offset.min(state.high_watermark);
        if start > state.log.start_offset() {
            state.log.advance_start(start)?;
        }
        Ok(())
    }

    /// The leader's high watermark is not taken here: what remains may diverge too (KAFKA-14704).
    fn cut(&self, state: &mut State, cut: Cut) -> Result<(), LogError> {
        let (name, old_end) = (&self.name, state.log.end_offset());
        match cut {
            Cut::Diverged(on_leader) => {
                match truncation_point(on_leader, state.end_of_epoch(on_leader.epoch)) {
                    point if point < old_end => state.log.truncate_to(point)?,
                    // Retention has emptied the log, and only its memory of an epoch diverges.
                    _ if state.log.start_offset() == old_end => {
                        state.log.inherit_start(old_end, state.log.producers_before_start()?)?;
                    }
                    _ => {}
                }
            }
            Cut::Everything => {
                warn!("copying {name} anew, since it was compacted while this replica was away");
                state.log.reset_to(0)?;
                state.high_watermark = 0;
            }
            Cut::To(offset) => state.log.truncate_to(offset)?,
            Cut::RestartAt(offset, Some(producers)) => {
                state.log.inherit_start(offset, producers)?
            }
            Cut::RestartAt(offset, None) => state.log.reset_to(offset)?,
        }
        let (start, end) = (state.log.start_offset(), state.log.end_offset());
        if end < state.high_watermark {
            warn!(
                "{name} loses the committed offsets {end} to {}: its leader lacks them",
                state.high_watermark - 1
            );
        } else {
            info!(
                "the log of {name} now ends at {end} instead of {old_end}, to match its leader's"
            );
        }
        state.high_watermark = state.high_watermark.clamp(start, end);
        Ok(())
    }
}
