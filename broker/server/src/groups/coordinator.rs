//! The groups of one partition, kept in step with its log.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use klamm_coordinator::record::{RecordError, encode_batches, encode_staged, replay_batches};
use klamm_coordinator::{Caller, Context, Event, GroupPosition, Operation, Shard, Stored, Ticket};
use klamm_wire::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use klamm_wire::messages::list_groups::{ListGroupsRequest, ListedGroup};
use klamm_wire::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use klamm_wire::messages::txn_offset_commit::{TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use klamm_wire::{ErrorCode, LeaderEpoch, ProducerId, Serial, TopicId};
use tokio::sync::oneshot;
use tokio::time::timeout_at;
use tracing::{info, warn};

use super::settings::settings;
use super::surroundings::Surroundings;
use crate::broker::Broker;
use crate::internal::{Held, InternalTopic, Seat, StepError, Tenant};
use crate::replicas::{AppendError, Appended};

/// Clients retry what a limit refuses, and must not fill the broker's log that way.
const LIMIT_WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub(super) type Coordinator = Seat<Loaded>;

/// Dropping it answers everything that is parked with `NOT_COORDINATOR`.
pub(crate) struct Loaded {
    shard: Shard,
    /// The last write, which replies wait for. It also names the leader epoch.
    last: Appended,
    next_ticket: u64,
    joins: Parked<JoinGroupResponse>,
    syncs: Parked<SyncGroupResponse>,
    next_limit_warning: Duration,
}

type Parked<T> = BTreeMap<Ticket, oneshot::Sender<Held<T>>>;

/// The producer and epoch in whose transaction offsets are staged.
type Stager = ((ProducerId, i16), Serial);

impl Tenant for Loaded {
    const TOPIC: InternalTopic = InternalTopic::Offsets;

    type Stored = Stored;

    fn replay(batches: &[u8], stored: &mut Stored) -> Result<Option<i64>, RecordError> {
        replay_batches(batches, stored)
    }

    async fn serve(
        broker: &Broker,
        seat: &Coordinator,
        stored: Stored,
        log: Appended,
    ) -> Result<Infallible, ErrorCode> {
        let surroundings = seat.surroundings(broker, log.leader_epoch)?;
        seat.load(Self {
            shard: Shard::new(settings(&broker.config.groups), stored, &surroundings.context()),
            last: log,
            next_ticket: 0,
            joins: Parked::new(),
            syncs: Parked::new(),
            next_limit_warning: Duration::ZERO,
        });
        drop(surroundings);
        loop {
            let (deadline, _) = seat.step(broker, |loaded, context| {
                loaded.shard.handle_timers(context);
                loaded.shard.next_deadline()
            })?;
            match deadline {
                Some(at) => _ = timeout_at(broker.env.instant(at), seat.changed.notified()).await,
                None => seat.changed.notified().await,
            }
        }
    }
}

impl Coordinator {
    pub fn topics_changed(&self, broker: &Broker, created: &[TopicId], some_are_gone: bool) {
        // A shard that is not loaded does this when it is.
        let _ = self.step(broker, |loaded, context| {
            if some_are_gone {
                loaded.shard.drop_deleted_topics(context);
            }
            loaded.shard.topics_changed(created, context);
        });
    }

    pub fn rights_changed(&self, broker: &Broker) {
        let _ = self.step(broker, |loaded, context| loaded.shard.rights_changed(context));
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
        Ok(self.hold(reply, must_wait.then_some(last)))
    }

    /// The inner error is the log's, which has the last word on a producer.
    pub fn stage(
        &self,
        broker: &Broker,
        request: &TxnOffsetCommitRequest,
        version: i16,
        confirmed: Serial,
    ) -> Result<Result<Held<TxnOffsetCommitResponse>, AppendError>, ErrorCode> {
        let (id, epoch) = (request.producer_id, request.producer_epoch);
        let (reply, last) =
            self.step_for(broker, Some(((id, epoch), confirmed)), |loaded, context| {
                self.partition.check_transaction(id, epoch, confirmed)?;
                Ok(request.apply(&mut loaded.shard, context, version))
            })?;
        Ok(reply.map(|reply| self.hold(reply, Some(last))))
    }

    /// Appends a marker and applies it in one step, so it is not acknowledged before it counts.
    pub fn end_transaction(
        &self,
        broker: &Broker,
        marker: &[u8],
        producer: ProducerId,
        is_commit: bool,
    ) -> Result<Appended, ErrorCode> {
        let (appended, _) = self.step(broker, |loaded, _| {
            let appended = self.partition.append(loaded.last.leader_epoch, marker, true)?;
            if !appended.is_duplicate {
                loaded.shard.end_transaction(producer, is_commit);
                loaded.last = appended;
            }
            Ok(appended)
        })?;
        appended.map_err(|error: AppendError| error.code())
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
        self.step_for(broker, None, change)
    }

    fn step_for<T>(
        &self,
        broker: &Broker,
        stager: Option<Stager>,
        change: impl FnOnce(&mut Loaded, &Context) -> T,
    ) -> Result<(T, Appended), ErrorCode> {
        self.with_tenant(broker, |loaded| {
            let surroundings = self.surroundings(broker, loaded.last.leader_epoch)?;
            let context = surroundings.context();
            let deadline = |shard: &Shard| shard.next_deadline().unwrap_or(Duration::MAX);
            let old_deadline = deadline(&loaded.shard);
            // What loading has left to write must not come after a marker that `change` appends.
            self.carry_out(loaded, None, &context)?;
            let result = change(loaded, &context);
            self.carry_out(loaded, stager, &context)?;
            if deadline(&loaded.shard) < old_deadline {
                self.changed.notify_one();
            }
            Ok((result, loaded.last))
        })
    }

    fn carry_out(
        &self,
        loaded: &mut Loaded,
        stager: Option<Stager>,
        context: &Context,
    ) -> Result<(), StepError> {
        let (output, Context { unix_ms, max_batch_bytes, .. }) =
            (loaded.shard.take_output(), *context);
        let batches = encode_batches(&output.records, unix_ms, max_batch_bytes)?;
        self.append(&mut loaded.last, batches, Serial::NONE)?;
        if let Some((producer, confirmed)) = stager {
            let batches = encode_staged(&output.staged, producer, unix_ms, max_batch_bytes)?;
            self.append(&mut loaded.last, batches, confirmed)?;
        }
        self.answer(&mut loaded.joins, output.joins, loaded.last);
        self.answer(&mut loaded.syncs, output.syncs, loaded.last);
        output.events.iter().for_each(|event| loaded.report(event, context.now));
        Ok(())
    }

    fn surroundings<'a>(
        &self,
        broker: &'a Broker,
        epoch: LeaderEpoch,
    ) -> Result<Surroundings<'a>, ErrorCode> {
        let (image, max_batch_bytes) = self.outlook(broker, epoch)?;
        Ok(Surroundings { broker, image, max_batch_bytes })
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
                let _ = waiter.send(self.hold(reply, Some(last)));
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
