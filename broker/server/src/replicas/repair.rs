//! Takes a replica whose storage fails out of service, and brings it back when that is safe.
//!
//! A repair may shorten the log. So it waits until the metadata shows the replica as failed, which
//! puts it out of the ISR and ends its claim to lead.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use klamm_log::{Log, LogError};
use klamm_metadata::Image;
use klamm_wire::{NodeId, PartitionId};
use tokio::time::sleep;
use tracing::{debug, error, info};

use super::directories::remove_dir;
use super::partition::{Role, State};
use super::upkeep::log_config;
use super::{Partition, Replicas, reserve};
use crate::broker::Broker;

const CHECK_EVERY: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);

/// From the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fault {
    /// A write or a sync failed. Opening the log anew checks and rewrites what was not synced.
    Unwritable,
    /// Something stored did not come back as it was written.
    Damaged,
    /// The same above the high watermark of the last replica in sync. No follower can get past it,
    /// so nothing can be committed for as long as this replica leads.
    DamagedTail,
    /// The disk refused a read while the log was being opened or salvaged.
    Unreadable,
    /// A newer release wrote it, so it must be left alone.
    NewerFormat,
}

impl Fault {
    pub fn of(error: &LogError) -> Self {
        match error {
            LogError::NewerVersion { .. } => Self::NewerFormat,
            LogError::Damaged { .. } => Self::Damaged,
            _ if error.is_failed_read() => Self::Unreadable,
            _ => Self::Unwritable,
        }
    }
}

impl Partition {
    /// Fails the replica if `error` says that its disk cannot be trusted.
    pub(super) fn check_storage(&self, state: &mut State, error: &LogError) {
        if state.log.is_poisoned() {
            self.fail(state, Fault::of(error), error);
        } else if matches!(error, LogError::Damaged { .. } | LogError::Io { .. })
            && state.is_spare()
        {
            self.fail(state, Fault::Damaged, error);
        } else if matches!(error, LogError::Damaged { offset, .. } if *offset >= state.high_watermark)
        {
            self.fail(state, Fault::DamagedTail, error);
        }
    }

    /// Takes `bytes` of the disk's room. With none left, the replica gives way if another can serve.
    pub(super) fn has_room_for(&self, state: &mut State, bytes: usize) -> bool {
        let has_room = self.host.reserve.take(bytes);
        if !has_room && state.is_spare() {
            self.fail(state, Fault::Unwritable, "the disk is full");
        }
        has_room
    }

    fn fail(&self, state: &mut State, fault: Fault, cause: impl Display) {
        if state.is_in_service() {
            error!("taking the replica of {} out of service: {cause}", self.name);
            state.role = Role::Failed;
        }
        if matches!(state.role, Role::Failed) {
            self.host.note_failure(self.id, fault);
        }
    }
}

impl State {
    /// The last replica in sync goes on serving what it can.
    fn is_spare(&self) -> bool {
        !matches!(&self.role, Role::Leader(leader) if leader.assignment().isr.len() == 1)
    }
}

/// When a replica is next tried. The pause grows while it keeps failing, since each return costs
/// the partition a leader epoch.
struct Attempts {
    pause: Duration,
    next_at: Duration,
}

pub(super) async fn run(broker: Arc<Broker>) {
    let (replicas, env) = (&broker.replicas, &broker.env);
    let mut attempts = BTreeMap::<PartitionId, Attempts>::new();
    loop {
        sleep(CHECK_EVERY).await;
        attempts.retain(|_, it| env.now() < it.next_at + LONGEST_PAUSE);
        for id in replicas.failed() {
            let image = replicas.applied_image();
            let me = broker.lifecycle.registration_in(&image);
            let is_due = attempts.get(&id).is_none_or(|it| it.next_at <= env.now());
            if !is_due || !me.is_some_and(|me| me.failed_partitions.contains(&id)) {
                continue;
            }
            let pause = attempts.get(&id).map_or(CHECK_EVERY, |it| it.pause) * 2;
            let pause = pause.min(LONGEST_PAUSE);
            attempt(&broker, image, id, pause == LONGEST_PAUSE).await;
            attempts.insert(id, Attempts { pause, next_at: env.now() + pause });
        }
    }
}

async fn attempt(broker: &Arc<Broker>, image: Arc<Image>, id: PartitionId, has_lasted: bool) {
    let repair_turn = broker.replicas.repair_turn.clone().lock_owned().await;
    let turn = match broker.replicas.get(id) {
        Some(old) => Some(old.disk_turn.clone().lock_owned().await),
        None => None,
    };
    let worker = broker.clone();
    let work = move || {
        let _turns = (repair_turn, turn);
        worker.replicas.try_repair(&image, id, has_lasted);
    };
    broker.env.blocking(work).await;
}

impl Replicas {
    /// Blocks on the disk. A replica that is fit again is opened with the next image.
    pub(super) fn try_repair(&self, image: &Image, id: PartitionId, has_lasted: bool) {
        // Under both locks, or a replica on its way back into service could pass for failed.
        let repaired = self.repaired.lock();
        let fault = self.host.failed.lock().get(&id).copied().filter(|_| !repaired.contains(&id));
        drop(repaired);
        match fault.map_or(Ok(false), |fault| self.mend(image, id, fault)) {
            Ok(true) => {
                self.repaired.lock().insert(id);
                self.disk_work_done.notify_one();
            }
            Ok(false) => {}
            Err(error) => {
                debug!("cannot repair {} yet: {error}", self.dir_of(id).display());
                let fault = Fault::of(&error);
                if let Some(known) = self.host.failed.lock().get_mut(&id) {
                    *known = fault.max(*known);
                }
                // A read that fails may yet succeed, and that log may be the longest.
                if fault == Fault::Damaged || (fault == Fault::Unreadable && has_lasted) {
                    self.note_damage(id);
                }
            }
        }
    }

    /// An election that waits for a damaged log has to hear that no end will be reported.
    fn note_damage(&self, id: PartitionId) {
        let found = Log::high_watermark_in(self.host.env.disk().clone(), self.dir_of(id));
        let failed = self.host.failed.lock();
        if failed.contains_key(&id) {
            let mut damaged = self.damaged.lock();
            let known = damaged.entry(id).or_default();
            *known = found.unwrap_or(0).max(*known);
        }
    }

    /// Whether no election could prefer this replica, once emptied, to one that merely lags.
    /// It takes the newest image, since a salvage may have run for long.
    fn can_do_without(&self, id: PartitionId) -> bool {
        let image = self.applied_image();
        image.partition(id).is_some_and(|it| {
            let has_failed = |node: NodeId| {
                node == self.node()
                    || image.broker(node).is_some_and(|it| it.failed_partitions.contains(&id))
            };
            let sound = it.replicas.iter().filter(|&&node| !has_failed(node)).count();
            let wanted = image.min_isr(id).min(sound);
            it.leader.is_some() && !it.isr.contains(&self.node()) && it.isr.len() >= wanted
        })
    }

    /// Returns whether the log is now durable, and fit for service.
    fn mend(&self, image: &Image, id: PartitionId, fault: Fault) -> Result<bool, LogError> {
        let (env, dir) = (&self.host.env, self.dir_of(id));
        let (settings, now_ms) = (self.settings(image, id.topic), env.unix_ms());
        let config = || log_config(&settings);
        let open = || Log::open(env.disk().clone(), &dir, config(), now_ms);
        let salvage = || Log::salvage(env.disk().clone(), &dir, config(), now_ms);
        let is_other = |leader: NodeId| leader != self.node();
        // Only what another replica can give back is cut off, unless the topic accepts a loss.
        let has_source = image.partition(id).and_then(|it| it.leader).is_some_and(is_other);
        let mut log = match fault {
            Fault::NewerFormat => return Ok(false),
            Fault::Damaged | Fault::DamagedTail if has_source => salvage()?,
            Fault::DamagedTail if settings.unclean_leader_election => salvage()?,
            // It would open, have the longest log, and be elected again.
            Fault::DamagedTail => {
                self.note_damage(id);
                return Ok(false);
            }
            Fault::Unreadable if has_source => match salvage() {
                Err(error) if error.is_failed_read() && self.can_do_without(id) => {
                    error!("dropping a replica, to copy it anew from its leader: {error}");
                    self.note_removal(&dir, remove_dir(&**env.disk(), &dir));
                    open()?
                }
                salvaged => salvaged?,
            },
            _ => match open() {
                Err(LogError::Damaged { .. }) if settings.unclean_leader_election => salvage()?,
                opened => opened?,
            },
        };
        let high_watermark = log.stored_high_watermark();
        log.apply_retention(now_ms, high_watermark)?;
        log.sync(high_watermark)?;
        // With no leader it is needed for reads, room or not.
        let is_fit = !has_source || env.disk().space(&dir).ok().is_none_or(reserve::has_headroom);
        if is_fit {
            info!(
                "{} is back in service, with a log up to offset {}",
                dir.display(),
                log.end_offset()
            );
        }
        Ok(is_fit)
    }
}
