//! One replica: its log, its role, and the lock that keeps them in step.

use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::Duration;

use klamm_log::{KnownProducer, Log};
use klamm_metadata::messages::LogEnd;
use klamm_metadata::settings::TopicSettings;
use klamm_replication::{Assignment, EpochEnd, Leader, Position, check_leader_epoch};
use klamm_wire::{ErrorCode, LeaderEpoch, NodeId, PartitionId, ProducerId};
use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::debug;

use super::Host;
use super::agenda::Appointment;
use super::upkeep::{Checkpointed, log_config};
use super::watch::{Sight, Watchers};

pub(crate) struct Partition {
    pub id: PartitionId,
    /// Such as `payments-3`, for messages.
    pub name: String,
    pub(super) host: Arc<Host>,
    pub(super) state: Mutex<State>,
    /// Held through a sync, a truncation or the removal of the files, so that none overlap.
    pub(super) disk_turn: Arc<tokio::sync::Mutex<()>>,
    pub(super) watchers: Arc<Watchers>,
    status: watch::Sender<Status>,
}

pub(super) struct State {
    pub log: Log,
    pub role: Role,
    pub leader_epoch: LeaderEpoch,
    /// On a leader, the epoch since which it has led without a break.
    pub leads_since: LeaderEpoch,
    pub high_watermark: i64,
    /// The last stable offset: no transaction below it is open.
    pub stable_offset: i64,
    /// The end of the log, less what `flush.messages` wants synced first.
    pub settled_end: i64,
    pub settings: Arc<TopicSettings>,
    /// The replicas that the rebalance is adding.
    pub rebalanced: Vec<NodeId>,
    pub is_flushing: bool,
    pub checkpointed: Checkpointed,
    pub next_upkeep: Appointment,
    pub next_lag_check: Appointment,
}

/// All that a fetch from or for a replica depends on, apart from its assignment.
struct Fetchable {
    by_all: (Discriminant<Role>, [i64; 3]),
    by_followers: [i64; 5],
}

pub(super) enum Role {
    Leader(Box<Leader>),
    Follower {
        leader: NodeId,
        is_in_isr: bool,
    },
    /// The partition has no leader, so the log stands still.
    Idle,
    /// The disk failed. A repair replaces the whole `Partition`.
    Failed,
    /// The replica is no longer this broker's.
    Removed,
}

/// What those who wait on a partition wait for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Status {
    pub leader_epoch: LeaderEpoch,
    pub is_leader: bool,
    pub leads_since: LeaderEpoch,
    pub is_under_min_isr: bool,
    pub log_end: i64,
    pub settled_end: i64,
    pub high_watermark: i64,
    /// On a leader, the lowest log start that a replica in sync has stored.
    pub low_watermark: i64,
}

impl Status {
    pub fn leads_in(&self, epoch: LeaderEpoch) -> bool {
        self.is_leader && self.leader_epoch == epoch
    }
}

impl Partition {
    pub(super) fn new(
        host: Arc<Host>,
        id: PartitionId,
        name: String,
        mut log: Log,
        settings: Arc<TopicSettings>,
    ) -> Arc<Self> {
        let state = State {
            role: Role::Idle,
            leader_epoch: LeaderEpoch::NONE,
            leads_since: LeaderEpoch::NONE,
            high_watermark: log.stored_high_watermark(),
            stable_offset: log.advance_stable_offset(log.stored_high_watermark()),
            settled_end: log.synced_offset(),
            settings,
            rebalanced: Vec::new(),
            is_flushing: false,
            checkpointed: Checkpointed::new(&log, host.env.now()),
            next_upkeep: Appointment::default(),
            next_lag_check: Appointment::default(),
            log,
        };
        let status = watch::Sender::new(state.status());
        Arc::new(Self {
            id,
            name,
            host,
            state: Mutex::new(state),
            disk_turn: Arc::default(),
            watchers: Arc::default(),
            status,
        })
    }

    pub fn status(&self) -> Status {
        *self.status.borrow()
    }

    pub fn subscribe(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// The topic's settings, if this broker leads the partition.
    pub fn settings_as_leader(&self) -> Result<Arc<TopicSettings>, ErrorCode> {
        let state = self.state.lock();
        state.leader(LeaderEpoch::NONE).map(|_| state.settings.clone())
    }

    /// Whether this broker leads the partition and cannot accept `acks=all` for it.
    pub fn lacks_replicas(&self) -> bool {
        self.status().is_leader
            && match &mut self.state.lock().role {
                Role::Leader(leader) => self.host.lacks_replicas(leader),
                _ => false,
            }
    }

    pub fn knows_producer(&self, producer: ProducerId) -> bool {
        self.state.lock().log.knows_producer(producer)
    }

    pub fn producers(&self) -> Result<Vec<KnownProducer>, ErrorCode> {
        let state = self.state.lock();
        state.check_epoch(LeaderEpoch::NONE).map(|()| state.log.producers().collect())
    }

    /// Changes the state under its lock, and then tells those who wait on it.
    pub(super) fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let before = state.fetchable();
        let result = change(&mut state);
        state.settle();
        let after = state.fetchable();
        if after.by_all != before.by_all {
            self.watchers.tell(Sight::Committed);
        } else if after.by_followers != before.by_followers {
            self.watchers.tell(Sight::Everything);
        }
        self.book_upkeep(&mut state);
        self.book_lag_check(&mut state);
        if matches!(state.role, Role::Leader(_)) && state.flush_is_due() && !state.is_flushing {
            state.is_flushing = true;
            self.host.env.spawn(self.clone().flush_as_leader());
        }
        let status = state.status();
        self.status.send_if_modified(|old| std::mem::replace(old, status) != status);
        result
    }

    pub(super) fn assign(
        self: &Arc<Self>,
        leader: Option<NodeId>,
        assignment: Assignment,
        rebalanced: Vec<NodeId>,
        settings: Arc<TopicSettings>,
    ) {
        let (me, now) = (self.host.config.node_id, self.host.env.now());
        self.update(|state| {
            state.log.set_config(log_config(&settings));
            (state.settings, state.rebalanced) = (settings, rebalanced);
            let is_same_epoch = state.leader_epoch == assignment.leader_epoch;
            state.leader_epoch = assignment.leader_epoch;
            match (&mut state.role, leader) {
                (Role::Failed | Role::Removed, _) => {}
                (Role::Leader(current), _) if is_same_epoch => current.reassign(assignment, now),
                (role, Some(leader)) if leader == me => {
                    debug!("leading {} in epoch {}", self.name, assignment.leader_epoch);
                    if !matches!(role, Role::Leader(_)) {
                        state.leads_since = assignment.leader_epoch;
                    }
                    let position = Position {
                        log_start: state.log.start_offset(),
                        log_end: state.log.end_offset(),
                        high_watermark: state.high_watermark,
                    };
                    *role = Role::Leader(Box::new(Leader::new(me, assignment, position, now)));
                }
                (role, Some(leader)) => {
                    *role = Role::Follower { leader, is_in_isr: assignment.isr.contains(&me) };
                }
                (role, None) => *role = Role::Idle,
            }
        });
        self.watchers.tell(Sight::Committed);
    }

    /// Stops leading or following, unless the replica is out of service anyway.
    pub(super) fn stand_by(self: &Arc<Self>) {
        self.update(|state| {
            if state.is_in_service() {
                state.role = Role::Idle;
            }
        });
    }

    /// Where the log ends, while it stands still for want of a leader.
    pub(super) fn idle_log_end(&self) -> Option<LogEnd> {
        let state = self.state.lock();
        matches!(state.role, Role::Idle).then(|| LogEnd {
            id: self.id,
            leader_epoch: state.leader_epoch,
            last_epoch: state.last_epoch(),
            end_offset: state.log.end_offset(),
            is_damaged: false,
        })
    }
}

impl Host {
    pub(super) fn lacks_replicas(&self, leader: &mut Leader) -> bool {
        let fetched_at = self.fetched_at.lock();
        leader.credit_level_followers(|node| fetched_at.get(&node).copied());
        drop(fetched_at);
        leader.is_under_min_isr() || leader.hears_too_few(self.max_silence(), self.env.now())
    }

    /// A healthy follower fetches at least this often.
    fn max_silence(&self) -> Duration {
        self.config.quorum.session_timeout + self.config.replication.fetch_wait_max
    }
}

impl State {
    pub fn is_in_service(&self) -> bool {
        !matches!(self.role, Role::Failed | Role::Removed)
    }

    /// Refuses a request that names another epoch, or that this replica cannot serve at all.
    pub fn check_epoch(&self, requested: LeaderEpoch) -> Result<(), ErrorCode> {
        match self.role {
            Role::Failed => Err(ErrorCode::KAFKA_STORAGE_ERROR),
            Role::Removed => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            _ => check_leader_epoch(requested, self.leader_epoch),
        }
    }

    pub fn leader(&self, requested: LeaderEpoch) -> Result<&Leader, ErrorCode> {
        self.check_epoch(requested)?;
        match &self.role {
            Role::Leader(leader) => Ok(leader),
            _ => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
        }
    }

    pub fn leader_mut(&mut self, requested: LeaderEpoch) -> Result<&mut Leader, ErrorCode> {
        self.check_epoch(requested)?;
        match &mut self.role {
            Role::Leader(leader) => Ok(leader),
            _ => Err(ErrorCode::NOT_LEADER_OR_FOLLOWER),
        }
    }

    pub fn last_epoch(&self) -> LeaderEpoch {
        self.log.last_epoch().unwrap_or(LeaderEpoch::NONE)
    }

    pub fn end_of_epoch(&self, wanted: LeaderEpoch) -> EpochEnd {
        let (epoch, end_offset) = self.log.end_of_epoch(wanted);
        EpochEnd { epoch: epoch.unwrap_or(wanted), end_offset }
    }

    pub fn flush_is_due(&self) -> bool {
        let unsynced = (self.log.end_offset() - self.log.synced_offset()).unsigned_abs();
        self.settings.flush_messages.is_some_and(|limit| unsynced >= limit)
    }

    fn settle(&mut self) {
        let end = self.log.end_offset();
        let settled = if self.flush_is_due() { self.log.synced_offset() } else { end };
        self.settled_end = self.settled_end.max(settled).min(end);
        if let Role::Leader(leader) = &self.role {
            self.high_watermark =
                self.high_watermark.max(leader.high_watermark().min(self.settled_end));
            if self.settings.compact {
                self.log
                    .note_clean_everywhere(leader.clean_everywhere(self.log.stored_clean_offset()));
            }
        }
        self.stable_offset = self.log.advance_stable_offset(self.high_watermark);
    }

    fn fetchable(&self) -> Fetchable {
        let log = &self.log;
        Fetchable {
            by_all: (
                discriminant(&self.role),
                [self.high_watermark, self.stable_offset, log.start_offset()],
            ),
            by_followers: [
                log.end_offset(),
                log.stored_start_offset(),
                log.stored_clean_offset(),
                log.clean_everywhere(),
                log.safe_below(),
            ],
        }
    }

    fn status(&self) -> Status {
        let leader = self.leader(LeaderEpoch::NONE).ok();
        Status {
            leader_epoch: self.leader_epoch,
            is_leader: leader.is_some(),
            leads_since: self.leads_since,
            is_under_min_isr: leader.is_some_and(Leader::is_under_min_isr),
            log_end: self.log.end_offset(),
            settled_end: self.settled_end,
            high_watermark: self.high_watermark,
            low_watermark: leader.map_or(0, |it| it.low_watermark(self.log.stored_start_offset())),
        }
    }
}
