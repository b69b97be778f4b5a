//! What the parts of one run share.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use klamm_wire::NodeId;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tracing::info;

use crate::checks::{Accounts, Ledger};
use crate::clock;
use crate::machine::Machine;
use crate::net::{Fabric, Net};
use crate::plan::Plan;

pub struct World {
    pub plan: Plan,
    pub net: Net,
    pub ledger: RefCell<Ledger>,
    pub accounts: RefCell<Accounts>,
    /// Set when the faults have stopped.
    pub is_calm: Cell<bool>,
    /// Every fault, restart and phase so far.
    pub schedule: RefCell<Vec<(Duration, String)>>,
    /// How often each kind of thing happened, to show what the runs cover.
    pub counts: RefCell<BTreeMap<&'static str, u64>>,
    /// The first broken promise.
    pub violation: RefCell<Option<String>>,
    /// What has yet to happen, for the message if it never does.
    pub awaited: RefCell<BTreeSet<String>>,
    machines: BTreeMap<NodeId, RefCell<Machine>>,
    random: RefCell<StdRng>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let plan = Plan::new(&mut random);
        let machine = |node| (node, RefCell::new(Machine::new(random.random())));
        Self {
            machines: plan.nodes().into_iter().map(machine).collect(),
            plan,
            net: Arc::new(Mutex::new(Fabric::new(random.random()))),
            ledger: RefCell::default(),
            accounts: RefCell::default(),
            is_calm: Cell::new(false),
            schedule: RefCell::default(),
            counts: RefCell::default(),
            violation: RefCell::default(),
            awaited: RefCell::default(),
            random: RefCell::new(random),
        }
    }

    pub fn machine(&self, node: NodeId) -> RefMut<'_, Machine> {
        self.machines[&node].borrow_mut()
    }

    /// A generator of the caller's own.
    pub fn random(&self) -> StdRng {
        StdRng::from_rng(&mut *self.random.borrow_mut())
    }

    pub fn note(&self, event: impl Into<String>) {
        let event = event.into();
        info!("{event}");
        self.schedule.borrow_mut().push((clock::now(), event));
    }

    pub fn count(&self, what: &'static str) {
        *self.counts.borrow_mut().entry(what).or_default() += 1;
    }

    /// Ends the run with this tick.
    pub fn fail(&self, violation: impl Into<String>) {
        self.violation.borrow_mut().get_or_insert(violation.into());
    }

    pub fn check(&self, outcome: Result<(), String>) {
        if let Err(violation) = outcome {
            self.fail(violation);
        }
    }

    pub async fn awaiting<T>(&self, what: impl Into<String>, work: impl Future<Output = T>) -> T {
        let what = what.into();
        self.awaited.borrow_mut().insert(what.clone());
        let result = work.await;
        self.awaited.borrow_mut().remove(&what);
        result
    }
}
