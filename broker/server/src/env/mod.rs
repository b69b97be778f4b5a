//! The broker's seams: all that it knows of the network, the disk, time, chance and threads.
//!
//! The monotonic clock is `tokio::time`, which a simulator already controls.

mod network;
mod resolver;
mod system;

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use klamm_log::disk::Disk;
use klamm_wire::Uuid;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{Instrument, Span};

pub use crate::config::Address;
pub use network::{Acceptor, Network, Stream};

/// The time of day, for record timestamps and retention. No protocol decision rests on it.
pub trait WallClock: Send + Sync {
    fn unix_ms(&self) -> i64;
}

/// Which threads a task runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Clients and replication, which write to the disk and may stall with it.
    Data,
    /// Raft and heartbeats, kept apart so that load does not look like a failure.
    Control,
}

pub trait Executor: Send + Sync {
    fn spawn(&self, lane: Lane, task: BoxFuture<'static, ()>);
    /// Runs work that may wait on the disk.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);
}

pub struct Seams {
    pub network: Arc<dyn Network>,
    pub disk: Arc<dyn Disk>,
    pub clock: Arc<dyn WallClock>,
    pub executor: Arc<dyn Executor>,
    pub random: StdRng,
}

/// One broker's view of the world. Clones share it.
#[derive(Clone)]
pub struct Env(Arc<Shared>);

struct Shared {
    network: Arc<dyn Network>,
    disk: Arc<dyn Disk>,
    clock: Arc<dyn WallClock>,
    executor: Arc<dyn Executor>,
    random: Mutex<StdRng>,
    started: Instant,
    tasks: TaskTracker,
    stopped: CancellationToken,
}

impl Env {
    pub fn new(seams: Seams) -> Self {
        Self(Arc::new(Shared {
            network: seams.network,
            disk: seams.disk,
            clock: seams.clock,
            executor: seams.executor,
            random: Mutex::new(seams.random),
            started: Instant::now(),
            tasks: TaskTracker::new(),
            stopped: CancellationToken::new(),
        }))
    }

    pub(crate) fn network(&self) -> &dyn Network {
        &*self.0.network
    }

    pub(crate) fn disk(&self) -> &Arc<dyn Disk> {
        &self.0.disk
    }

    /// Monotonic time, as the pure cores take it.
    pub(crate) fn now(&self) -> Duration {
        self.0.started.elapsed()
    }

    /// The instant at which [`Self::now`] returns `time`.
    pub(crate) fn instant(&self, time: Duration) -> Instant {
        self.0.started + time
    }

    pub(crate) fn unix_ms(&self) -> i64 {
        self.0.clock.unix_ms()
    }

    /// A generator of the caller's own, seeded from the broker's.
    pub(crate) fn random(&self) -> StdRng {
        StdRng::from_rng(&mut *self.0.random.lock())
    }

    pub(crate) fn random_uuid(&self) -> Uuid {
        Uuid::from_random(self.0.random.lock().random())
    }

    /// Runs a task on the data lane until it ends or the broker stops.
    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.spawn_on(Lane::Data, task);
    }

    pub(crate) fn spawn_on(&self, lane: Lane, task: impl Future<Output = ()> + Send + 'static) {
        // Boxed, or the wrapper would keep room for it twice.
        let (stopped, task) = (self.0.stopped.clone(), Box::pin(task));
        let task = async move { stopped.run_until_cancelled(task).await.unwrap_or_default() };
        let task = self.0.tasks.track_future(task).instrument(Span::current());
        self.0.executor.spawn(lane, Box::pin(task));
    }

    /// Runs `task` on another lane and returns its result.
    pub(crate) async fn run_on<T: Send + 'static>(
        &self,
        lane: Lane,
        task: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let (done, result) = oneshot::channel();
        let task = async move { drop(done.send(task.await)) };
        self.0.executor.spawn(lane, Box::pin(task.instrument(Span::current())));
        outcome(result).await
    }

    /// Runs disk work off the async threads. It runs to its end even if the caller goes away.
    pub(crate) async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let (done, result) = oneshot::channel();
        let (span, running) = (Span::current(), self.0.tasks.token());
        self.0.executor.spawn_blocking(Box::new(move || {
            drop(done.send(span.in_scope(work)));
            drop(running);
        }));
        outcome(result).await
    }

    /// Ends every spawned task, and waits for them and for disk work under way.
    pub(crate) async fn stop_tasks(&self) {
        self.cancel_tasks();
        self.0.tasks.close();
        self.0.tasks.wait().await;
    }

    pub(crate) fn cancel_tasks(&self) {
        self.0.stopped.cancel();
    }
}

async fn outcome<T>(result: oneshot::Receiver<T>) -> T {
    match result.await {
        Ok(value) => value,
        // The work panicked or the runtime is going away: either ends the caller too.
        Err(_) => std::future::pending().await,
    }
}
