//! One partition's shard, kept in step with its log.
//!
//! A request changes the shard and appends its records under one lock, and waits for the commit
//! after releasing it. So the log's order is the shard's, and any number of writes replicate at once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::record::{Record, RecordError, encode_batches};
use klamm_coordinator::{Caller, Context, Event, GroupPosition, Operation, Shard, Ticket};
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use klamm_wire::{ErrorCode, LeaderEpoch, TopicId};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::surroundings::Surroundings;
use super::why_not_serving;
use crate::broker::Broker;
use crate::replicas::{AppendError, Appended, Partition};

/// Clients retry what a limit refuses, and must not fill the broker's log that way.
const LIMIT_WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Coordinator {
    pub partition: Arc<Partition>,
    /// Cancelled when the replica leaves this broker.
    pub retired: CancellationToken,
    /// The shard's next deadline has come closer, or the shard is gone.
    pub changed: Notify,
    state: Mutex<State>,
}

enum State {
    Unloaded,
    /// The log holds something that this release cannot read.
    Unreadable,
    Loaded(Box<Loaded>),
}

/// Dropping it answers everything that is parked with `NOT_COORDINATOR`.
struct Loaded {
    shard: Shard,
    /// The last write, which replies wait for. It also names the leader epoch.
    last: Appended,
    next_ticket: u64,
    joins: Parked<JoinGroupResponse>,
    syncs: Parked<SyncGroupResponse>,
    next_limit_warning: Duration,
}

type Parked<T> = BTreeMap<Ticket, oneshot::Sender<Held<T>>>;

/// A reply that may not leave before the log is committed as far as it was when it was made.
#[must_use]
pub(super) struct Held<T> {
    reply: Result<T, ErrorCode>,
    after: Option<(Arc<Partition>, Appended)>,
}

#[derive(Debug, thiserror::Error)]
enum WriteError {
    #[error(transparent)]
    Encode(#[from] RecordError),
    #[error(transparent)]
    Append(#[from] AppendError),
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

impl Coordinator {
    pub fn new(partition: Arc<Partition>) -> Self {
        let (retired, changed) = (CancellationToken::new(), Notify::new());
        Self { partition, retired, changed, state: Mutex::new(State::Unloaded) }
    }

    /// Starts to serve. The log must be committed up to `end_offset`, and end there.
    pub fn load(
        &self,
        broker: &Broker,
        leader_epoch: LeaderEpoch,
        end_offset: i64,
        make_shard: impl FnOnce(&Context) -> Shard,
    ) -> Result<(), ErrorCode> {
        let mut state = self.state.lock();
        let surroundings = self.surroundings(broker, leader_epoch)?;
        let context = surroundings.context();
        *state = State::Loaded(Box::new(Loaded {
            shard: make_shard(&context),
            last: Appended {
                leader_epoch,
                base_offset: end_offset,
                end_offset,
                timestamp: -1,
                log_start_offset: -1,
            },
            next_ticket: 0,
            joins: Parked::new(),
            syncs: Parked::new(),
            next_limit_warning: Duration::ZERO,
        }));
        drop(state);
        self.step(broker, |_, _| ()).map(drop)
    }

    pub fn unload(&self) {
        *self.state.lock() = State::Unloaded;
    }

    pub fn mark_unreadable(&self) {
        *self.state.lock() = State::Unreadable;
    }

    /// Fires the timers that are due, and returns when the next one is.
    pub fn handle_timers(&self, broker: &Broker) -> Result<Option<Duration>, ErrorCode> {
        let step = self.step(broker, |loaded, context| {
            loaded.shard.handle_timers(context);
            loaded.shard.next_deadline()
        });
        step.map(|(deadline, _)| deadline)
    }

    pub fn topics_changed(&self, broker: &Broker, created: &[TopicId], some_are_gone: bool) {
        // A shard that is not loaded does this when it is.
        let _ = self.step(broker, |loaded, context| {
            if some_are_gone {
                loaded.shard.drop_deleted_topics(context);
            }
            loaded.shard.topics_changed(created, context);
        });
    }

    pub fn positions(
        &self,
        broker: &Broker,
        only: Option<&str>,
        limit: usize,
    ) -> Result<Vec<GroupPosition>, ErrorCode> {
        let step = self
            .step(broker, |loaded, context| loaded.shard.positions(only, limit, context.topics));
        step.map(|(positions, _)| positions)
    }

    pub fn apply<O: Operation>(
        &self,
        broker: &Broker,
        operation: &O,
        version: i16,
    ) -> Result<Held<O::Reply>, ErrorCode> {
        let (reply, last) = self
            .step(broker, |loaded, context| operation.apply(&mut loaded.shard, context, version))?;
        let must_wait = !reply.as_ref().is_ok_and(|reply| operation.may_skip_commit(reply));
        Ok(Held { reply, after: must_wait.then(|| (self.partition.clone(), last)) })
    }

    pub fn list(
        &self,
        broker: &Broker,
        request: &ListGroupsRequest,
    ) -> Result<Vec<ListedGroup>, ErrorCode> {
        self.step(broker, |loaded, _| loaded.shard.list_groups(request)).map(|(groups, _)| groups)
    }

    pub async fn join(
        &self,
        broker: &Broker,
        request: &JoinGroupRequest,
        caller: &Caller<'_>,
    ) -> Result<Held<JoinGroupResponse>, ErrorCode> {
        let (waiter, answer) = oneshot::channel();
        self.step(broker, |loaded, context| {
            let ticket = loaded.new_ticket();
            loaded.joins.insert(ticket, waiter);
            loaded.shard.join_group(ticket, request, caller, broker.env.random_uuid().0, context);
        })?;
        answer.await.map_err(|_| ErrorCode::NOT_COORDINATOR)
    }

    pub async fn sync(
        &self,
        broker: &Broker,
        request: &SyncGroupRequest,
    ) -> Result<Held<SyncGroupResponse>, ErrorCode> {
        let (waiter, answer) = oneshot::channel();
        self.step(broker, |loaded, context| {
            let ticket = loaded.new_ticket();
            loaded.syncs.insert(ticket, waiter);
            loaded.shard.sync_group(ticket, request, context);
        })?;
        answer.await.map_err(|_| ErrorCode::NOT_COORDINATOR)
    }

    /// Runs `change` and carries out what the shard asks for. Also returns the last write.
    fn step<T>(
        &self,
        broker: &Broker,
        change: impl FnOnce(&mut Loaded, &Context) -> T,
    ) -> Result<(T, Appended), ErrorCode> {
        let mut state = self.state.lock();
        let loaded = match &mut *state {
            State::Unloaded => return Err(why_not_serving(broker, self.partition.id)),
            State::Unreadable => return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE),
            State::Loaded(loaded) => loaded,
        };
        let surroundings = self.surroundings(broker, loaded.last.leader_epoch)?;
        let context = surroundings.context();
        let deadline = |shard: &Shard| shard.next_deadline().unwrap_or(Duration::MAX);
        let old_deadline = deadline(&loaded.shard);
        let result = change(loaded, &context);

        let output = loaded.shard.take_output();
        if let Err(error) = self.append(loaded, &output.records, &context) {
            // The shard has applied what the log lacks, so it has to be read from the log again.
            warn!("unloading the groups of {}, since a write failed: {error}", self.partition.name);
            *state = State::Unloaded;
            self.changed.notify_one();
            return Err(ErrorCode::NOT_COORDINATOR);
        }
        self.answer(&mut loaded.joins, output.joins, loaded.last);
        self.answer(&mut loaded.syncs, output.syncs, loaded.last);
        for event in output.events {
            loaded.report(&event, context.now);
        }
        if deadline(&loaded.shard) < old_deadline {
            self.changed.notify_one();
        }
        Ok((result, loaded.last))
    }

    fn surroundings<'a>(
        &self,
        broker: &'a Broker,
        epoch: LeaderEpoch,
    ) -> Result<Surroundings<'a>, ErrorCode> {
        let settings =
            self.partition.settings_as_leader().map_err(|_| ErrorCode::NOT_COORDINATOR)?;
        // Offsets are accepted only for topics that are older than the next change of leader. So
        // the next coordinator knows all of those topics, and takes none for deleted.
        let image = broker.image();
        if image.partition(self.partition.id).is_none_or(|it| it.leader_epoch != epoch) {
            return Err(ErrorCode::NOT_COORDINATOR);
        }
        Ok(Surroundings { broker, image, max_batch_bytes: settings.max_message_bytes })
    }

    fn append(
        &self,
        loaded: &mut Loaded,
        records: &[Record],
        context: &Context,
    ) -> Result<(), WriteError> {
        if records.is_empty() {
            return Ok(());
        }
        for batch in encode_batches(records, context.unix_ms, context.max_batch_bytes)? {
            // Below min ISR too: a refusal would cost a reload, and nothing commits until it is met.
            loaded.last =
                self.partition.append(loaded.last.leader_epoch, &mut Vec::from(batch), false)?;
        }
        Ok(())
    }

    fn answer<T>(
        &self,
        parked: &mut Parked<T>,
        replies: Vec<(Ticket, Result<T, ErrorCode>)>,
        last: Appended,
    ) {
        for (ticket, reply) in replies {
            if let Some(waiter) = parked.remove(&ticket) {
                // Its client may have hung up.
                let _ = waiter.send(Held { reply, after: Some((self.partition.clone(), last)) });
            }
        }
    }
}

impl Loaded {
    fn new_ticket(&mut self) -> Ticket {
        self.next_ticket += 1;
        Ticket(self.next_ticket)
    }

    fn report(&mut self, event: &Event, now: Duration) {
        match event {
            Event::Rebalancing { group, cause } => info!("group {group:?} rebalances: {cause}"),
            Event::Settled { group, generation, members } => {
                info!("group {group:?} has {members} members in generation {generation}");
            }
            Event::Migrated { group, to_protocol } => {
                info!("group {group:?} has gone over to the {to_protocol} protocol");
            }
            Event::LimitReached { group, limit } if now >= self.next_limit_warning => {
                self.next_limit_warning = now + LIMIT_WARNING_INTERVAL;
                warn!("refusing requests of group {group:?} at the limit of {limit}");
            }
            Event::LimitReached { .. } => {}
        }
    }
}
