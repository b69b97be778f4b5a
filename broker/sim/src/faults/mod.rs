//! What goes wrong, and when.

mod ambushes;
mod budget;
mod episodes;
mod levers;

use std::ops::Range;
use std::rc::Rc;

use klamm_wire::{NodeId, PartitionId};
use rand::RngExt;
use rand::seq::SliceRandom;
use tokio::time::{sleep, timeout};

pub use self::budget::Budget;
use self::episodes::Episode;
use crate::clients::{Client, Placement, View};
use crate::clock::ms;
use crate::net::Host;
use crate::plan::pick;
use crate::world::World;

/// Does one episode after another. Several may be at work at once.
///
/// Every fault is a guard, so dropping the future of [`Self::run`] ends them all.
pub struct Saboteur {
    world: Rc<World>,
    budget: Rc<Budget>,
    client: Client,
}

impl Saboteur {
    pub fn new(world: &Rc<World>, budget: &Rc<Budget>, view: View) -> Self {
        let client = Client::new(world, Host::OBSERVER, view);
        Self { world: world.clone(), budget: budget.clone(), client }
    }

    /// Keeps to a few kinds, which reaches deeper states than an even mix of all does.
    pub async fn run(mut self) {
        let mut repertoire = Episode::ALL.to_vec();
        repertoire.shuffle(&mut self.client.random);
        repertoire.truncate(self.pick(&[2, 4, Episode::ALL.len()]));
        loop {
            self.wait(100..1200).await;
            let episode = self.pick(&repertoire);
            self.play(episode).await;
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        pick(&mut self.client.random, choices)
    }

    fn chance(&mut self, share: f64) -> bool {
        self.client.random.random_bool(share)
    }

    async fn wait(&mut self, range_ms: Range<u64>) {
        sleep(ms(self.client.random.random_range(range_ms))).await;
    }

    /// Less than any timeout, about an election, or more than a session.
    async fn linger(&mut self) {
        let range_ms = self.pick(&[10..200, 200..1200, 1200..3500]);
        self.wait(range_ms).await;
    }

    fn shuffled(&mut self, mut nodes: Vec<NodeId>) -> Vec<NodeId> {
        nodes.shuffle(&mut self.client.random);
        nodes
    }

    fn all_but(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        self.world.plan.nodes().into_iter().filter(|node| !nodes.contains(node)).collect()
    }

    async fn controller(&mut self) -> Option<NodeId> {
        self.client.quorum().await.map(|quorum| quorum.leader_id)
    }

    /// Any broker, but more often the controller.
    async fn victim(&mut self) -> NodeId {
        let controller = if self.chance(0.3) { self.controller().await } else { None };
        controller.unwrap_or_else(|| self.client.any_broker())
    }

    /// Asks `informants` for up to four seconds until `wanted` holds of the partition.
    async fn watch(
        &mut self,
        informants: &[NodeId],
        id: PartitionId,
        wanted: impl Fn(&Placement) -> bool,
    ) -> Option<Placement> {
        let watching = async {
            loop {
                let node = self.pick(informants);
                let is_fresh = self.client.refresh_from(node).await;
                match self.client.view.partitions.get(&id) {
                    Some(placement) if is_fresh && wanted(placement) => return placement.clone(),
                    _ => sleep(ms(20)).await,
                }
            }
        };
        timeout(ms(4000), watching).await.ok()
    }
}
