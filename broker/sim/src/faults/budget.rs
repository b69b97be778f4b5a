//! The promise holds while at most one broker has lost data and not yet caught up.

use std::cell::Cell;
use std::rc::Rc;

use klamm_wire::NodeId;
use tokio::sync::watch;
use tokio::time::sleep;

use super::levers::Fault;
use crate::checks::{until_damage_is_undone, until_voters_are_whole};
use crate::clients::Client;
use crate::clock::ms;

pub struct Budget {
    /// Closed until the cluster has first been whole.
    is_open: Cell<bool>,
    damage: watch::Sender<Option<Damage>>,
}

#[derive(Clone, Copy)]
struct Damage {
    node: NodeId,
    /// How many faults are still doing it.
    ongoing: u32,
    is_wiped: bool,
}

impl Budget {
    pub fn closed() -> Self {
        Self { is_open: Cell::new(false), damage: watch::Sender::new(None) }
    }

    pub fn open(&self) {
        self.is_open.set(true);
    }

    /// Allows faults that lose data on `node` for as long as the result is held.
    pub(super) fn spend(self: &Rc<Self>, node: NodeId, wipes: bool) -> Option<Fault> {
        let old = self.damage.borrow().unwrap_or(Damage { node, ongoing: 0, is_wiped: false });
        if !self.is_open.get() || old.node != node {
            return None;
        }
        let (ongoing, is_wiped) = (old.ongoing + 1, old.is_wiped || wipes);
        self.damage.send_replace(Some(Damage { node, ongoing, is_wiped }));
        let budget = self.clone();
        Some(Fault::new(move || {
            budget.damage.send_modify(|it| it.iter_mut().for_each(|damage| damage.ongoing -= 1));
        }))
    }

    /// Frees the budget whenever the damaged broker proves that it has everything again.
    pub async fn refill(&self, mut client: Client) {
        let mut changes = self.damage.subscribe();
        loop {
            let damage = changes.borrow_and_update().filter(|it| it.ongoing == 0);
            let recovery = async {
                let Some(damage) = damage else { return std::future::pending().await };
                // The last blow lands, and what was uncommitted at the time gets its verdict.
                sleep(ms(100)).await;
                until_damage_is_undone(&mut client, damage.node).await;
                if damage.is_wiped {
                    until_voters_are_whole(&mut client).await;
                }
                damage.node
            };
            let node = tokio::select! {
                biased;
                _ = changes.changed() => continue,
                node = recovery => node,
            };
            client.world.note(format!("broker {node} has caught up"));
            self.damage.send_replace(None);
        }
    }
}
