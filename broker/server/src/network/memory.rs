//! The one pool that requests and responses take their memory from.
//!
//! Whoever finds it empty waits, and meanwhile connections that hold memory and do not use it are
//! closed: see [`transfer`](super::transfer).

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// Up to here nothing waits, so heartbeats and the like pass whatever the others do.
pub(super) const SMALL_BYTES: usize = 32 << 10;
/// Above this, the last quarter of the pool is left to others.
pub(super) const LARGE_BYTES: usize = 2 << 20;
const SMALLEST_SHARE_BYTES: usize = 1 << 20;

pub(crate) struct Memory {
    limit: usize,
    /// A snapshot may be larger than the pool, and take as long as it needs.
    is_for_raft: bool,
    used: AtomicUsize,
    waiters: AtomicUsize,
    freed: Notify,
    /// One lease at a time may exceed the limit, or half-read frames would wait for each other.
    overdraft: Arc<Semaphore>,
}

pub(crate) struct Lease {
    memory: Arc<Memory>,
    bytes: usize,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl Memory {
    pub fn new(limit: usize) -> Arc<Self> {
        Self::build(limit, false)
    }

    pub fn for_raft(limit: usize) -> Arc<Self> {
        Self::build(limit, true)
    }

    fn build(limit: usize, is_for_raft: bool) -> Arc<Self> {
        let (used, waiters) = Default::default();
        Arc::new(Self {
            limit,
            is_for_raft,
            used,
            waiters,
            freed: Notify::new(),
            overdraft: Arc::new(Semaphore::new(1)),
        })
    }

    pub fn lease(self: &Arc<Self>) -> Lease {
        Lease { memory: self.clone(), bytes: 0, overdraft: None }
    }

    pub fn used(&self) -> usize {
        self.used.load(SeqCst)
    }

    /// For a response whose size is the broker's choice. It shrinks as the pool fills.
    pub fn fair_share(&self) -> usize {
        (self.limit.saturating_sub(self.used()) / 8).max(SMALLEST_SHARE_BYTES)
    }

    pub(super) fn is_short(&self) -> bool {
        self.waiters.load(SeqCst) > 0 || (self.used() > self.limit && !self.is_for_raft)
    }

    /// Whether even those that keep up have to give back what they have held for long.
    pub(super) fn is_reclaiming(&self) -> bool {
        !self.is_for_raft && self.is_short()
    }

    /// Only responses can bring this about, since their size is known only once they exist.
    pub(super) fn is_overrun(&self) -> bool {
        self.used() / 2 > self.limit && !self.is_for_raft
    }
}

impl Lease {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// For memory that is in use already.
    pub fn add(&mut self, bytes: usize) {
        self.memory.used.fetch_add(bytes, SeqCst);
        self.bytes += bytes;
    }

    /// For an ordinary frame that is yet to come. Such frames get a quarter of the pool at most.
    pub fn try_advance(&mut self, bytes: usize) -> bool {
        bytes <= LARGE_BYTES && self.try_grow_within(bytes, self.memory.limit / 4)
    }

    pub fn try_grow(&mut self, bytes: usize) -> bool {
        let (total, limit) = (self.bytes + bytes, self.memory.limit);
        let ceiling = match total {
            _ if total <= SMALL_BYTES || self.overdraft.is_some() => usize::MAX,
            ..=LARGE_BYTES => limit,
            _ => limit - limit / 4,
        };
        self.try_grow_within(bytes, ceiling)
    }

    fn try_grow_within(&mut self, bytes: usize, ceiling: usize) -> bool {
        let fits = |used: usize| used.checked_add(bytes).filter(|it| *it <= ceiling);
        let has_grown = self.memory.used.fetch_update(SeqCst, SeqCst, fits).is_ok();
        self.bytes += if has_grown { bytes } else { 0 };
        has_grown
    }

    pub async fn grow(&mut self, bytes: usize) {
        if self.try_grow(bytes) {
            return;
        }
        let memory = self.memory.clone();
        let _waiting = Waiting::on(&memory);
        let mut overdraft = std::pin::pin!(memory.overdraft.clone().acquire_owned());
        loop {
            let freed = memory.freed.notified();
            if self.try_grow(bytes) {
                return;
            }
            tokio::select! {
                biased;
                () = freed => {}
                permit = &mut overdraft => {
                    self.overdraft = permit.ok();
                    return self.add(bytes);
                }
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.memory.used.fetch_sub(self.bytes, SeqCst);
        if self.bytes > 0 && self.memory.waiters.load(SeqCst) > 0 {
            self.memory.freed.notify_waiters();
        }
    }
}

struct Waiting<'a>(&'a Memory);

impl<'a> Waiting<'a> {
    fn on(memory: &'a Memory) -> Self {
        memory.waiters.fetch_add(1, SeqCst);
        Self(memory)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiters.fetch_sub(1, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const MIB: usize = 1 << 20;

    fn take(memory: &Arc<Memory>, bytes: usize) -> Option<Lease> {
        let mut lease = memory.lease();
        lease.grow(bytes).now_or_never().map(|()| lease)
    }

    #[test]
    fn one_lease_may_overdraw_and_the_next_waits_until_there_is_room() {
        let memory = Memory::new(16 * MIB);
        let (first, mut overdrawn) =
            (take(&memory, 10 * MIB).unwrap(), take(&memory, 4 * MIB).unwrap());
        assert!(overdrawn.overdraft.is_some() && overdrawn.try_grow(MIB));
        let mut third = memory.lease();
        let mut waiting = Box::pin(third.grow(3 * MIB));
        assert!((&mut waiting).now_or_never().is_none() && memory.is_short());
        drop(first);
        assert!(waiting.now_or_never().is_some() && !memory.is_short());
        drop((overdrawn, third));
        assert_eq!(memory.used(), 0);
    }

    #[test]
    fn frames_that_are_only_announced_get_a_quarter_of_the_pool_at_most() {
        let memory = Memory::new(16 * MIB);
        let advance = |bytes| Some(memory.lease()).take_if(|lease| lease.try_advance(bytes));
        assert!(advance(3 * MIB).is_none());
        let held = Vec::from_iter(std::iter::from_fn(|| advance(MIB)));
        assert_eq!((held.len(), memory.used()), (4, 4 * MIB));
    }

    #[test]
    fn large_leases_leave_room_for_ordinary_ones_and_small_ones_never_wait() {
        let memory = Memory::new(16 * MIB);
        let _large = [take(&memory, 9 * MIB).unwrap(), take(&memory, 4 * MIB).unwrap()];
        assert!(take(&memory, 3 * MIB).is_none());
        let _ordinary = [take(&memory, 2 * MIB).unwrap(), take(&memory, MIB).unwrap()];
        assert!(take(&memory, MIB).is_none() && take(&memory, SMALL_BYTES).is_some());
    }
}
