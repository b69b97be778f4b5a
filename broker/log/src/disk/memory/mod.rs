//! A disk in memory that crashes, loses power and fails on request, the same way for one seed.

mod mount;
mod node;

use std::io;
use std::path::Path;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};

use super::Disk;
use mount::Mount;
use node::{Dir, Node, Shared};

/// One machine's disk. A process uses it through [`MemoryDisk::mount`]. Clones are the same disk.
///
/// Relative paths start at the root, which always exists.
#[derive(Clone, Debug)]
pub struct MemoryDisk(Shared<Machine>);

#[derive(Debug)]
struct Machine {
    root: Shared<Dir>,
    random: Random,
    /// Counts crashes. Handles from before the last one are dead.
    life: u64,
    /// Each lock file, with a token that lives as long as its guard.
    locks: Vec<(Shared<node::File>, Weak<()>)>,
    capacity_bytes: Option<usize>,
    error_rate: f64,
    calls: u64,
    syncs: u64,
    failing_call: Option<u64>,
    halting_call: Option<u64>,
}

impl MemoryDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Machine {
            root: Shared::default(),
            random: Random::seed_from_u64(seed),
            life: 0,
            locks: Vec::new(),
            capacity_bytes: None,
            error_rate: 0.0,
            calls: 0,
            syncs: 0,
            failing_call: None,
            halting_call: None,
        })))
    }

    /// The disk as a process sees it. It and its files fail every call after the next crash.
    pub fn mount(&self) -> Arc<dyn Disk> {
        Arc::new(Mount::new(self.0.clone()))
    }

    /// Kills the process. All that it wrote stays, and is no more durable than before.
    /// Faults planned with [`Self::fail_after`] and [`Self::halt_after`] are called off.
    pub fn crash(&self) {
        let mut machine = self.0.lock();
        machine.life += 1;
        machine.locks.clear();
        machine.failing_call = None;
        machine.halting_call = None;
    }

    /// Crashes, and keeps an arbitrary part of each file's and directory's unsynced changes.
    pub fn lose_power(&self) {
        self.crash();
        let mut machine = self.0.lock();
        Node::Dir(machine.root.clone()).lose_power(&mut machine.random);
    }

    /// Lets `calls` more calls through, and fails the one after them.
    pub fn fail_after(&self, calls: u64) {
        let mut machine = self.0.lock();
        machine.failing_call = Some(machine.calls.saturating_add(calls));
    }

    /// Lets `calls` more calls through. Later ones fail with no effect until the next crash,
    /// which so lands in the middle of an operation.
    pub fn halt_after(&self, calls: u64) {
        let mut machine = self.0.lock();
        machine.halting_call = Some(machine.calls.saturating_add(calls));
    }

    /// Fails this share of all calls. A failed write may be partly done, and the writes that a
    /// failed sync covered never become durable.
    pub fn set_error_rate(&self, share: f64) {
        self.0.lock().error_rate = share;
    }

    /// Fails every read of a file from now on, as bad sectors do.
    pub fn spoil(&self, path: &Path) -> io::Result<()> {
        self.0.lock().file(path).map(|file| file.lock().is_unreadable = true)
    }

    /// Limits the sum of all files' lengths.
    pub fn set_capacity(&self, bytes: Option<usize>) {
        self.0.lock().capacity_bytes = bytes;
    }

    pub fn used_bytes(&self) -> usize {
        self.0.lock().used_bytes()
    }

    /// How many calls have been made, of any kind.
    pub fn calls(&self) -> u64 {
        self.0.lock().calls
    }

    /// How many files and directories have been synced.
    pub fn syncs(&self) -> u64 {
        self.0.lock().syncs
    }
}

impl Machine {
    /// Counts a call. The outer error is a dead process's, the inner one an injected fault.
    fn admit(&mut self, life: u64) -> io::Result<io::Result<()>> {
        if life != self.life || self.halting_call.is_some_and(|call| self.calls >= call) {
            return Err(io::Error::other("the process has crashed"));
        }
        let fails = self.failing_call == Some(self.calls)
            || (self.error_rate > 0.0 && self.random.random::<f64>() < self.error_rate);
        self.calls += 1;
        Ok(if fails { Err(io::Error::other("injected I/O error")) } else { Ok(()) })
    }

    fn used_bytes(&self) -> usize {
        Node::Dir(self.root.clone()).used_bytes()
    }

    fn free_bytes(&self) -> usize {
        self.capacity_bytes.map_or(usize::MAX, |bytes| bytes.saturating_sub(self.used_bytes()))
    }
}
