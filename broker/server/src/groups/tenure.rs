//! A coordinator's life: load when its replica comes to lead, run the timers, unload when that ends.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::record::{RecordError, replay_batches};
use klamm_coordinator::{Assignor, ConsumerSettings, Limits, Settings, Shard, Stored};
use klamm_wire::{ErrorCode, LeaderEpoch};
use tokio::time::{sleep, timeout_at};
use tracing::{debug, error, warn};

use super::coordinator::Coordinator;
use crate::broker::Broker;
use crate::config;
use crate::replicas::{Partition, Status};

const READ_BYTES: usize = 1 << 20;
const RELOAD_PAUSE: Duration = Duration::from_secs(1);

enum Interruption {
    /// Trying again cannot help.
    Unreadable(i64, RecordError),
    ReadFailed(i64, ErrorCode),
    /// A write failed, or the leadership is about to end.
    Unloaded,
}

pub(super) async fn follow_leadership(broker: Arc<Broker>, coordinator: Arc<Coordinator>) {
    let partition = &coordinator.partition;
    let terms = async {
        loop {
            let epoch = until(partition, |status| status.is_leader).await.leader_epoch;
            tokio::select! {
                biased;
                _ = until(partition, |status| !status.leads_in(epoch)) => coordinator.unload(),
                never = lead(&broker, &coordinator, epoch) => match never {},
            }
        }
    };
    let _: Option<Infallible> = coordinator.retired.run_until_cancelled(terms).await;
    coordinator.unload();
}

async fn until(partition: &Partition, condition: impl FnMut(&Status) -> bool) -> Status {
    // The partition holds the sender, so this cannot fail.
    let status = partition.subscribe().wait_for(condition).await.map(|status| *status);
    match status {
        Ok(status) => status,
        Err(_) => pending().await,
    }
}

async fn lead(broker: &Broker, coordinator: &Coordinator, epoch: LeaderEpoch) -> Infallible {
    let name = &coordinator.partition.name;
    loop {
        let Err(interruption) = load_and_serve(broker, coordinator, epoch).await;
        match interruption {
            Interruption::Unreadable(offset, error) => {
                error!("cannot coordinate the groups of {name}: from offset {offset} on, {error}");
                coordinator.mark_unreadable();
                return pending().await;
            }
            Interruption::ReadFailed(offset, error)
                if coordinator.partition.status().leads_in(epoch) =>
            {
                warn!("cannot load the groups of {name} yet: reading offset {offset} gave {error}");
            }
            Interruption::ReadFailed(..) | Interruption::Unloaded => {}
        }
        coordinator.unload();
        sleep(RELOAD_PAUSE).await;
    }
}

async fn load_and_serve(
    broker: &Broker,
    coordinator: &Coordinator,
    epoch: LeaderEpoch,
) -> Result<Infallible, Interruption> {
    let (partition, env) = (&coordinator.partition, &broker.env);
    // Only the loaded shard writes to this log, so its end stands still until then.
    let (started, end) = (env.now(), partition.status().log_end);
    let stored = replay(partition, epoch, end).await?;
    until(partition, |status| status.high_watermark >= end).await;
    let settings = settings(&broker.config.groups);
    coordinator
        .load(broker, epoch, end, |context| Shard::new(settings, stored, context))
        .map_err(|_| Interruption::Unloaded)?;
    debug!(
        "loaded the groups of {} up to offset {end} in {:?}",
        partition.name,
        env.now() - started
    );
    loop {
        match coordinator.handle_timers(broker).map_err(|_| Interruption::Unloaded)? {
            Some(deadline) => {
                _ = timeout_at(env.instant(deadline), coordinator.changed.notified()).await
            }
            None => coordinator.changed.notified().await,
        }
    }
}

async fn replay(
    partition: &Arc<Partition>,
    epoch: LeaderEpoch,
    end: i64,
) -> Result<Stored, Interruption> {
    let (mut stored, mut offset) = (Stored::default(), partition.start_offset());
    while offset < end {
        let bytes = partition.read_as_leader(epoch, offset, READ_BYTES).await;
        let bytes = bytes.map_err(|error| Interruption::ReadFailed(offset, error))?;
        let next = replay_batches(&bytes, &mut stored)
            .map_err(|error| Interruption::Unreadable(offset, error))?;
        // Serving with a part of the log missing would rewind consumers.
        offset = next
            .filter(|&next| next > offset)
            .ok_or(Interruption::ReadFailed(offset, ErrorCode::OFFSET_OUT_OF_RANGE))?;
    }
    Ok(stored)
}

fn settings(config: &config::Groups) -> Settings {
    Settings {
        min_session_timeout: config.min_session_timeout,
        max_session_timeout: config.max_session_timeout,
        initial_rebalance_delay: config.initial_rebalance_delay,
        max_group_size: config.max_size,
        max_offset_metadata: config.offset_metadata_max_bytes,
        offsets_retention: config.offsets_retention,
        retention_check_interval: config.offsets_retention_check_interval,
        consumer: ConsumerSettings {
            max_size: config.consumer.max_size,
            assignors: config
                .consumer
                .assignors
                .iter()
                .filter_map(|it| Assignor::named(it))
                .collect(),
            may_upgrade: config.consumer.may_upgrade,
            may_downgrade: config.consumer.may_downgrade,
        },
        limits: Limits::default(),
    }
}
