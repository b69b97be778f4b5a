//! Keeps the partitions from taking the last of the disk.
//!
//! On a disk with no byte left the metadata log stops too, and with it the broker, which could then
//! neither serve reads nor delete anything to make room.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use klamm_log::disk::Space;
use tokio::time::sleep;
use tracing::{info, warn};

use super::Replicas;
use crate::broker::Broker;

const MEASURE_EVERY: Duration = Duration::from_millis(500);
const LARGEST_RESERVE_BYTES: u64 = 64 << 20;
const LARGEST_MARGIN_BYTES: u64 = 512 << 20;

pub(super) struct Reserve {
    /// What appends may still take: the last measurement, less what they have taken since.
    spare_bytes: AtomicU64,
    /// The part of that which compaction must leave them until the next measurement.
    margin_bytes: AtomicU64,
}

impl Default for Reserve {
    fn default() -> Self {
        Self { spare_bytes: AtomicU64::new(u64::MAX), margin_bytes: AtomicU64::new(0) }
    }
}

impl Reserve {
    pub fn take(&self, bytes: usize) -> bool {
        self.take_leaving(bytes, 0)
    }

    pub fn take_for_compaction(&self, bytes: usize) -> bool {
        bytes == 0 || self.take_leaving(bytes, self.margin_bytes.load(Ordering::Relaxed))
    }

    fn take_leaving(&self, bytes: usize, margin: u64) -> bool {
        let take = |spare: u64| spare.checked_sub(bytes as u64).filter(|left| *left >= margin);
        self.spare_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok()
    }
}

fn reserve_bytes(space: Space) -> u64 {
    LARGEST_RESERVE_BYTES.min(space.total_bytes / 20)
}

/// Whether a replica that came back now would not fail again at once.
pub(super) fn has_headroom(space: Space) -> bool {
    space.free_bytes >= 2 * reserve_bytes(space)
}

impl Replicas {
    /// `None` on a file system that cannot tell its size.
    pub async fn disk_space(&self) -> Option<Space> {
        let (disk, dir) = (self.host.env.disk().clone(), self.dir.clone());
        let space = self.host.env.blocking(move || disk.space(&dir)).await;
        space.ok().filter(|space| space.total_bytes > 0)
    }
}

pub(super) async fn keep_measuring(broker: Arc<Broker>) {
    let (replicas, mut had_headroom) = (&broker.replicas, true);
    loop {
        // Where the size is unknown, writes fail by themselves when it is time.
        let space = replicas.disk_space().await;
        let spare = space.map_or(u64::MAX, |it| it.free_bytes.saturating_sub(reserve_bytes(it)));
        replicas.host.reserve.spare_bytes.store(spare, Ordering::Relaxed);
        let margin = space.map_or(0, |it| LARGEST_MARGIN_BYTES.min(it.total_bytes / 20));
        replicas.host.reserve.margin_bytes.store(margin, Ordering::Relaxed);
        let has_headroom = space.is_none_or(has_headroom);
        match (std::mem::replace(&mut had_headroom, has_headroom), has_headroom) {
            (true, false) => warn!("the disk is nearly full: writes stop after {spare} more bytes"),
            (false, true) => info!("the disk has room again"),
            _ => {}
        }
        sleep(MEASURE_EVERY).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compaction_leaves_room_for_appends() {
        let reserve = Reserve { spare_bytes: 100.into(), margin_bytes: 60.into() };
        assert!(reserve.take_for_compaction(40) && !reserve.take_for_compaction(1));
        assert!(reserve.take(60) && reserve.take_for_compaction(0));
    }
}
