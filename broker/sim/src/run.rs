//! Runs one seed.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rand::RngExt;

use crate::machine::Supervisor;
use crate::process::Process;
use crate::world::World;
use crate::{clock, story};

/// Simulated time stands still while a task spins, so only a real clock can notice.
const REAL_TIME_LIMIT: Duration = Duration::from_secs(300);

pub struct Outcome {
    /// Covers every byte on the network, every fault, and how much each disk was used.
    pub digest: u64,
    pub simulated: Duration,
    pub counts: BTreeMap<&'static str, u64>,
    pub violation: Option<String>,
    /// The cluster and what was done to it.
    pub account: String,
}

/// Runs on a new thread, so that no thread-local state carries over. `None` if the run hangs.
pub fn run(seed: u64) -> Option<Outcome> {
    let (done, outcome) = mpsc::channel();
    thread::spawn(move || done.send(simulate(seed)));
    outcome.recv_timeout(REAL_TIME_LIMIT).ok()
}

fn simulate(seed: u64) -> Outcome {
    let world = Rc::new(World::new(seed));
    let supervisor = |node| Supervisor::new(world.clone(), node);
    let mut brokers: Vec<_> = world.plan.nodes().into_iter().map(supervisor).collect();
    let mut clients =
        Process::start("clients", world.random().random(), story::tell(world.clone()));
    let ticking = AssertUnwindSafe(|| {
        while world.violation.borrow().is_none() && clients.step().is_none() {
            brokers.iter_mut().for_each(Supervisor::tick);
            clock::tick();
            world.net.lock().deliver();
        }
    });
    if catch_unwind(ticking).is_err() {
        world.fail("a task panicked, with the message above");
    }
    conclude(&world)
}

fn conclude(world: &World) -> Outcome {
    let (schedule, mut digest) = (world.schedule.take(), DefaultHasher::new());
    (world.net.lock().digest(), &schedule).hash(&mut digest);
    for node in world.plan.nodes() {
        let disk = &world.machine(node).disk;
        (disk.calls(), disk.syncs(), disk.used_bytes()).hash(&mut digest);
    }
    let mut account = world.plan.to_string();
    for (at, event) in schedule {
        let _ = writeln!(account, "{:9.3} {event}", at.as_secs_f64());
    }
    Outcome {
        digest: digest.finish(),
        simulated: clock::now(),
        counts: world.counts.take(),
        violation: world.violation.take(),
        account,
    }
}
