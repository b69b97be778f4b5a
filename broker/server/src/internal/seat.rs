//! One partition's coordinator, kept in step with its log.
//!
//! A request changes the state and appends its records under one lock, and waits for the commit
//! after releasing it. So the log's order is the state's, and any number of writes replicate at once.

use std::sync::Arc;

use bytes::Bytes;
use klamm_coordinator::record::RecordError;
use klamm_metadata::Image;
use klamm_wire::{ErrorCode, LeaderEpoch, Serial};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::why_not_serving;
use crate::broker::Broker;
use crate::replicas::{AppendError, Appended, Partition};

pub(crate) struct Seat<T> {
    pub partition: Arc<Partition>,
    /// Cancelled when the replica leaves this broker.
    pub(super) retired: CancellationToken,
    /// The tenant has new work or an earlier deadline, or is gone.
    pub changed: Notify,
    state: Mutex<State<T>>,
}

enum State<T> {
    Unloaded,
    /// The log holds something that this release cannot read.
    Unreadable,
    Loaded(Box<T>),
}

/// A reply that may not leave before the log is committed as far as it was when it was made.
#[must_use]
pub(crate) struct Held<T> {
    reply: Result<T, ErrorCode>,
    after: Option<(Arc<Partition>, Appended)>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StepError {
    /// Before anything has changed.
    #[error("{0}")]
    Refused(ErrorCode),
    #[error(transparent)]
    Encode(#[from] RecordError),
    #[error(transparent)]
    Append(#[from] AppendError),
}

impl From<ErrorCode> for StepError {
    fn from(code: ErrorCode) -> Self {
        Self::Refused(code)
    }
}

impl<T> Held<T> {
    /// For a reply that only reports, and that nobody builds on.
    pub fn release_uncommitted(self) -> Result<T, ErrorCode> {
        self.reply
    }

    pub async fn release(self, deadline: Instant) -> Result<T, ErrorCode> {
        if let Some((partition, appended)) = &self.after {
            partition.committed(appended, deadline).await.map_err(|error| match error {
                ErrorCode::NOT_LEADER_OR_FOLLOWER => ErrorCode::NOT_COORDINATOR,
                _ => ErrorCode::COORDINATOR_NOT_AVAILABLE,
            })?;
        }
        self.reply
    }
}

impl<T> Seat<T> {
    pub(super) fn new(partition: Arc<Partition>) -> Self {
        let (retired, changed) = (CancellationToken::new(), Notify::new());
        Self { partition, retired, changed, state: Mutex::new(State::Unloaded) }
    }

    pub fn load(&self, tenant: T) {
        *self.state.lock() = State::Loaded(Box::new(tenant));
    }

    pub(super) fn unload(&self) {
        *self.state.lock() = State::Unloaded;
    }

    pub(super) fn mark_unreadable(&self) {
        *self.state.lock() = State::Unreadable;
    }

    pub fn hold<R>(&self, reply: Result<R, ErrorCode>, after: Option<Appended>) -> Held<R> {
        Held { reply, after: after.map(|last| (self.partition.clone(), last)) }
    }

    pub fn with_tenant<R>(
        &self,
        broker: &Broker,
        step: impl FnOnce(&mut T) -> Result<R, StepError>,
    ) -> Result<R, ErrorCode> {
        let mut state = self.state.lock();
        let outcome = match &mut *state {
            State::Unloaded => return Err(why_not_serving(broker, self.partition.id)),
            State::Unreadable => return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE),
            State::Loaded(tenant) => step(tenant),
        };
        outcome.map_err(|error| match error {
            StepError::Refused(code) => code,
            // The tenant has applied what the log lacks, so it has to be read from the log again.
            error => {
                warn!("unloading {}, since a write failed: {error}", self.partition.name);
                *state = State::Unloaded;
                self.changed.notify_one();
                ErrorCode::NOT_COORDINATOR
            }
        })
    }

    /// The metadata to go by, and the largest batch, if this broker leads in `epoch`.
    ///
    /// So a record names only topics that are older than the next change of leader. The next
    /// coordinator then knows all of those topics, and takes none for deleted.
    pub fn outlook(
        &self,
        broker: &Broker,
        epoch: LeaderEpoch,
    ) -> Result<(Arc<Image>, usize), ErrorCode> {
        let settings =
            self.partition.settings_as_leader().map_err(|_| ErrorCode::NOT_COORDINATOR)?;
        let image = broker.image();
        if image.partition(self.partition.id).is_none_or(|it| it.leader_epoch != epoch) {
            return Err(ErrorCode::NOT_COORDINATOR);
        }
        Ok((image, settings.max_message_bytes))
    }

    /// Below min ISR too: a refusal would cost a reload, and nothing commits until it is met.
    pub fn append(
        &self,
        last: &mut Appended,
        batches: Vec<Bytes>,
        confirmed: Serial,
    ) -> Result<(), AppendError> {
        for batch in batches {
            *last = self.partition.append_confirmed(last.leader_epoch, &batch, false, confirmed)?;
        }
        Ok(())
    }
}
