//! A coordinator's life: load when its replica comes to lead, run the timers, unload when that ends.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use klamm_coordinator::record::RecordError;
use klamm_wire::{ErrorCode, LeaderEpoch};
use tokio::time::sleep;
use tracing::{debug, error, warn};

use super::{Seat, Tenant};
use crate::broker::Broker;
use crate::replicas::{Appended, Partition, Status};

const READ_BYTES: usize = 1 << 20;
const RELOAD_PAUSE: Duration = Duration::from_secs(1);

enum Interruption {
    /// Trying again cannot help.
    Unreadable(i64, RecordError),
    ReadFailed(i64, ErrorCode),
    /// A write failed, or the leadership is about to end.
    Unloaded,
}

pub(super) async fn follow_leadership<T: Tenant>(broker: Arc<Broker>, coordinator: Arc<Seat<T>>) {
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

pub(crate) async fn until(partition: &Partition, condition: impl FnMut(&Status) -> bool) -> Status {
    // The partition holds the sender, so this cannot fail.
    let status = partition.subscribe().wait_for(condition).await.map(|status| *status);
    match status {
        Ok(status) => status,
        Err(_) => pending().await,
    }
}

async fn lead<T: Tenant>(broker: &Broker, coordinator: &Seat<T>, epoch: LeaderEpoch) -> Infallible {
    let name = &coordinator.partition.name;
    loop {
        let Err(interruption) = load_and_serve(broker, coordinator, epoch).await;
        match interruption {
            Interruption::Unreadable(offset, error) => {
                error!("cannot coordinate {name}: from offset {offset} on, {error}");
                coordinator.mark_unreadable();
                return pending().await;
            }
            Interruption::ReadFailed(offset, error)
                if coordinator.partition.status().leads_in(epoch) =>
            {
                warn!("cannot load {name} yet: reading offset {offset} gave {error}");
            }
            Interruption::ReadFailed(..) | Interruption::Unloaded => {}
        }
        coordinator.unload();
        sleep(RELOAD_PAUSE).await;
    }
}

async fn load_and_serve<T: Tenant>(
    broker: &Broker,
    coordinator: &Seat<T>,
    epoch: LeaderEpoch,
) -> Result<Infallible, Interruption> {
    let (partition, env) = (&coordinator.partition, &broker.env);
    // Only the loaded shard writes to this log, so its end stands still until then.
    let (started, end) = (env.now(), partition.status().log_end);
    let stored = replay::<T>(partition, epoch, end).await?;
    until(partition, |status| status.leads_in(epoch) && status.high_watermark >= end).await;
    debug!("loaded {} up to offset {end} in {:?}", partition.name, env.now() - started);
    let served = T::serve(broker, coordinator, stored, Appended::up_to(end, epoch)).await;
    served.map_err(|_| Interruption::Unloaded)
}

async fn replay<T: Tenant>(
    partition: &Arc<Partition>,
    epoch: LeaderEpoch,
    end: i64,
) -> Result<T::Stored, Interruption> {
    let (mut stored, mut offset) = (T::Stored::default(), partition.start_offset());
    while offset < end {
        let bytes = partition.read_as_leader(epoch, offset, READ_BYTES).await;
        let bytes = bytes.map_err(|error| Interruption::ReadFailed(offset, error))?;
        let next = T::replay(&bytes, &mut stored)
            .map_err(|error| Interruption::Unreadable(offset, error))?;
        // Serving with a part of the log missing would rewind consumers.
        offset = next
            .filter(|&next| next > offset)
            .ok_or(Interruption::ReadFailed(offset, ErrorCode::OFFSET_OUT_OF_RANGE))?;
    }
    Ok(stored)
}
