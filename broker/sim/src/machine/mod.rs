//! A broker's machine: its disk, and a supervisor that keeps the broker running on it.

mod seams;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use klamm_log::disk::MemoryDisk;
use klamm_server::env::Seams;
use klamm_server::{Env, Error, Server};
use klamm_wire::NodeId;
use parking_lot::Mutex;
use rand::RngExt;
use tokio::sync::oneshot;

use self::seams::{Tasks, WorldClock};
use crate::clock::{self, ms};
use crate::net::{Host, Sockets};
use crate::process::Process;
use crate::world::World;

const RESTART_AFTER_ERROR: Duration = ms(300);

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blow {
    Crash,
    PowerLoss,
    Wipe,
}

/// What the faults want of a machine. Faults may overlap, hence the counts.
pub struct Machine {
    pub disk: MemoryDisk,
    /// Strikes at the end of this tick, or of the one in which the disk halts.
    pub blow: Option<Blow>,
    pub waits_for_halt: bool,
    /// The count of disk calls from which on none has an effect.
    pub halts_at: Option<u64>,
    pub kept_down: u32,
    pub pauses: u32,
    pub disk_faults: u32,
    /// What all disk work takes on top.
    pub disk_delay: Arc<Mutex<Duration>>,
    /// Stands for `SIGTERM`.
    pub terminate: Option<oneshot::Sender<()>>,
    pub is_ready: bool,
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        Self {
            disk: MemoryDisk::new(seed),
            blow: None,
            waits_for_halt: false,
            halts_at: None,
            kept_down: 0,
            pauses: 0,
            disk_faults: 0,
            disk_delay: Arc::default(),
            terminate: None,
            is_ready: false,
        }
    }

    fn has_halted(&self) -> bool {
        self.halts_at.is_some_and(|call| self.disk.calls() >= call)
    }
}

pub struct Supervisor {
    world: Rc<World>,
    node: NodeId,
    process: Option<Process<Result<(), Error>>>,
    start_at: Duration,
    /// A broker may end with an error only if its disk has given it one.
    has_met_disk_fault: bool,
}

impl Supervisor {
    pub fn new(world: Rc<World>, node: NodeId) -> Self {
        Self { world, node, process: None, start_at: Duration::ZERO, has_met_disk_fault: false }
    }

    pub fn tick(&mut self) {
        let (world, node) = (self.world.clone(), self.node);
        if self.process.is_none() && self.may_start() {
            self.start();
        }
        self.has_met_disk_fault |= world.machine(node).disk_faults > 0;
        let is_paused = world.machine(node).pauses > 0;
        let exit = self.process.as_mut().filter(|_| !is_paused).and_then(Process::step);
        if let Some(blow) = self.due_blow() {
            return self.strike(blow);
        }
        match exit {
            None => return,
            Some(Ok(())) => world.note(format!("broker {node} has stopped")),
            Some(Err(error)) if self.has_met_disk_fault => {
                world.note(format!("broker {node} gives up: {error}"));
                self.start_at = clock::now() + RESTART_AFTER_ERROR;
            }
            Some(Err(error)) => world.fail(format!("broker {node} ended on a sound disk: {error}")),
        }
        self.end_process();
    }

    fn may_start(&self) -> bool {
        let machine = self.world.machine(self.node);
        machine.kept_down == 0 && machine.blow.is_none() && clock::now() >= self.start_at
    }

    fn start(&mut self) {
        let (world, node) = (self.world.clone(), self.node);
        world.note(format!("broker {node} starts"));
        world.net.lock().power_on(Host::of(node));
        let (terminate, terminated) = oneshot::channel();
        world.machine(node).terminate = Some(terminate);
        let (name, seed) = (format!("broker-{node}"), world.random().random());
        self.process = Some(Process::start(&name, seed, run_broker(world, node, terminated)));
        self.has_met_disk_fault = false;
    }

    fn due_blow(&self) -> Option<Blow> {
        let mut machine = self.world.machine(self.node);
        let is_due = !machine.waits_for_halt || machine.has_halted() || self.process.is_none();
        machine.blow.take_if(|_| is_due)
    }

    fn strike(&mut self, blow: Blow) {
        let (world, host) = (self.world.clone(), Host::of(self.node));
        if world.machine(self.node).has_halted() {
            // The process ran on to the tick's end, which nobody may come to know.
            world.net.lock().unsend(host);
            world.count("blows within disk work");
        }
        self.end_process();
        let mut machine = world.machine(self.node);
        match blow {
            Blow::Crash => return,
            Blow::PowerLoss => machine.disk.lose_power(),
            Blow::Wipe => machine.disk = MemoryDisk::new(world.random().random()),
        }
        world.net.lock().power_off(host);
    }

    /// Tasks are dropped in no fixed order, so they lose the disk and the network first.
    fn end_process(&mut self) {
        self.world.net.lock().end_process(Host::of(self.node));
        let mut machine = self.world.machine(self.node);
        machine.disk.crash();
        (machine.is_ready, machine.halts_at, machine.terminate) = (false, None, None);
        drop(machine);
        self.process = None;
    }
}

/// As `klamm_server::run`, on the simulated seams.
async fn run_broker(
    world: Rc<World>,
    node: NodeId,
    mut terminated: oneshot::Receiver<()>,
) -> Result<(), Error> {
    let tasks = Tasks {
        random: Mutex::new(world.random()),
        slow_share: world.plan.slow_disk_work,
        delay: world.machine(node).disk_delay.clone(),
    };
    let env = Env::new(Seams {
        network: Arc::new(Sockets { net: world.net.clone(), host: Host::of(node) }),
        disk: world.machine(node).disk.mount(),
        clock: Arc::new(WorldClock),
        executor: Arc::new(tasks),
        random: world.random(),
    });
    let mut server = Server::start(world.plan.config(node), env).await?;
    let outcome = loop {
        // `failed` and `ready` cannot be awaited together, so they take turns until it is ready.
        let is_ready = futures::FutureExt::now_or_never(server.ready()).is_some();
        world.machine(node).is_ready = is_ready;
        tokio::select! {
            biased;
            error = server.failed() => break Err(error),
            _ = &mut terminated => break Ok(()),
            () = tokio::time::sleep(ms(100)), if !is_ready => {}
        }
    };
    world.machine(node).is_ready = false;
    outcome.and(server.shutdown().await)
}
