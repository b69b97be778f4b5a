//! A leader's writes, and the wait until they may be acknowledged.

use std::sync::Arc;

use klamm_log::LogError;
use klamm_wire::{ErrorCode, LeaderEpoch, ProducerId, Serial};
use tokio::time::{Instant, timeout_at};

use super::partition::{Partition, Role, Status};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Appended {
    pub leader_epoch: LeaderEpoch,
    pub base_offset: i64,
    /// The offset after the batch's last record.
    pub end_offset: i64,
    pub timestamp: i64,
    /// Nothing was written, and the rest describes the original.
    pub is_duplicate: bool,
    pub log_start_offset: i64,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum AppendError {
    #[error("{0}")]
    Refused(ErrorCode),
    #[error("fewer than min.insync.replicas ({0}) replicas are in sync and answering")]
    NotEnoughReplicas(usize),
    #[error("the leader's disk is full")]
    DiskFull,
    #[error(transparent)]
    Log(LogError),
}

impl Appended {
    /// Stands for all that a log holds when its coordinator takes over.
    pub fn up_to(end_offset: i64, leader_epoch: LeaderEpoch) -> Self {
        let (base_offset, timestamp, log_start_offset) = (end_offset, -1, -1);
        Self {
            leader_epoch,
            base_offset,
            end_offset,
            timestamp,
            is_duplicate: false,
            log_start_offset,
        }
    }
}

impl AppendError {
    pub fn needs_confirmation(&self) -> bool {
        matches!(self, Self::Log(LogError::Unconfirmed(_)))
    }

    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Refused(code) => *code,
            Self::NotEnoughReplicas(_) => ErrorCode::NOT_ENOUGH_REPLICAS,
            Self::DiskFull => ErrorCode::KAFKA_STORAGE_ERROR,
            Self::Log(error) => error.code(),
        }
    }
}

impl Partition {
    /// Appends one valid batch, if this broker leads in `epoch`, or in any epoch given `NONE`.
    pub fn append(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        batch: &[u8],
        needs_min_isr: bool,
    ) -> Result<Appended, AppendError> {
        self.append_confirmed(epoch, batch, needs_min_isr, Serial::NONE)
    }

    /// The same, once a coordinator has said which transaction the batch is in.
    pub fn append_confirmed(
        self: &Arc<Self>,
        epoch: LeaderEpoch,
        batch: &[u8],
        needs_min_isr: bool,
        confirmed: Serial,
    ) -> Result<Appended, AppendError> {
        let env = &self.host.env;
        self.update(|state| {
            let leader = state.leader_mut(epoch).map_err(AppendError::Refused)?;
            // Whatever the acks, since it credits the followers that this write will leave behind.
            if self.host.lacks_replicas(leader) && needs_min_isr {
                return Err(AppendError::NotEnoughReplicas(leader.assignment().min_isr));
            }
            if !self.has_room_for(state, batch.len()) {
                return Err(AppendError::DiskFull);
            }
            let appended =
                state.log.append_confirmed(batch, state.leader_epoch, confirmed, env.unix_ms());
            let appended = appended.inspect_err(|error| self.check_storage(state, error));
            let appended = appended.map_err(AppendError::Log)?;
            if let Role::Leader(leader) = &mut state.role {
                leader.record_append(state.log.end_offset(), env.now());
            }
            Ok(Appended {
                leader_epoch: state.leader_epoch,
                base_offset: appended.base_offset,
                end_offset: appended.last_offset + 1,
                timestamp: appended.timestamp,
                is_duplicate: appended.duplicate,
                log_start_offset: state.log.start_offset(),
            })
        })
    }

    /// Whether [`Self::append_confirmed`] would take a transactional batch of this producer.
    pub fn check_transaction(
        &self,
        id: ProducerId,
        epoch: i16,
        confirmed: Serial,
    ) -> Result<(), AppendError> {
        self.state.lock().log.check_transaction(id, epoch, confirmed).map_err(AppendError::Log)
    }

    /// Waits until the whole ISR has the batch. After an error it may yet be committed.
    pub async fn committed(&self, appended: &Appended, deadline: Instant) -> Result<(), ErrorCode> {
        self.wait(appended, deadline, |status| {
            if status.high_watermark >= appended.end_offset {
                Some(Ok(()))
            } else {
                status.is_under_min_isr.then_some(Err(ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND))
            }
        })
        .await
    }

    /// Waits for the sync that `flush.messages` asks of the leader, if it asks for one.
    pub async fn settled(&self, appended: &Appended, deadline: Instant) -> Result<(), ErrorCode> {
        let is_settled = |status: &Status| status.settled_end >= appended.end_offset;
        self.wait(appended, deadline, |status| is_settled(status).then_some(Ok(()))).await
    }

    async fn wait(
        &self,
        appended: &Appended,
        deadline: Instant,
        verdict: impl Fn(&Status) -> Option<Result<(), ErrorCode>>,
    ) -> Result<(), ErrorCode> {
        let mut statuses = self.subscribe();
        loop {
            let status = *statuses.borrow_and_update();
            // Once the replica has followed, the same offsets may hold other records. A new epoch
            // alone, as at the end of a move, leaves them as they are.
            if !status.is_leader || status.leads_since > appended.leader_epoch {
                return Err(ErrorCode::NOT_LEADER_OR_FOLLOWER);
            }
            if let Some(verdict) = verdict(&status) {
                return verdict;
            }
            if !matches!(timeout_at(deadline, statuses.changed()).await, Ok(Ok(()))) {
                return Err(ErrorCode::REQUEST_TIMED_OUT);
            }
        }
    }
}
