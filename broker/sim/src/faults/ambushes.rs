//! Episodes of several faults, timed to hit the moments in which replication has lost data before.

use klamm_wire::{NodeId, PartitionId};

use super::Saboteur;
use super::levers::{Fault, hosts};
use crate::clock::ms;
use crate::net::{Obstacle, Traffic};

/// A partition with all of its replicas in sync.
struct Target {
    id: PartitionId,
    leader: NodeId,
    /// In the order in which they would be elected.
    followers: Vec<NodeId>,
}

impl Saboteur {
    async fn target(&mut self, not_led_by: Option<NodeId>) -> Option<Target> {
        let node = self.client.any_broker();
        self.client.refresh_from(node).await.then_some(())?;
        let tracked = self.world.ledger.borrow().tracked();
        let targets = tracked.into_iter().filter_map(|id| {
            let it = self.client.view.partitions.get(&id)?;
            let leader = it.leader.filter(|_| it.leader != not_led_by)?;
            let followers = it.replicas.iter().copied().filter(|node| *node != leader).collect();
            (it.isr.len() == it.replicas.len()).then_some((id, leader, followers))
        });
        let targets: Vec<_> = targets.collect();
        let (id, leader, followers) = (!targets.is_empty()).then(|| self.pick(&targets))?;
        Some(Target { id, leader, followers })
    }

    /// Ends the faults one by one, in any order.
    async fn relent(&mut self, mut faults: Vec<Fault>) {
        while !faults.is_empty() {
            let index = self.pick(&Vec::from_iter(0..faults.len()));
            drop(faults.swap_remove(index));
            let range_ms = self.pick(&[0..20, 200..1500]);
            self.wait(range_ms).await;
        }
    }

    /// Every broker goes down at once. All that the budget allows lose power.
    pub(super) async fn blackout(&mut self, first: NodeId) -> Option<()> {
        let nodes = std::iter::once(first).chain(self.all_but(&[first]));
        let faults = nodes.map(|node| self.cut_power(node, None)).collect();
        self.wait(10..300).await;
        self.relent(faults).await;
        Some(())
    }

    /// The ISR shrinks to its leader, which then loses data (KIP-966).
    pub(super) async fn last_replica_standing(&mut self) -> Option<()> {
        let Target { id, leader, followers } = self.target(None).await?;
        let mut faults = Vec::new();
        for follower in self.shuffled(followers) {
            faults.push(match self.pick(&[0, 1, 2]) {
                0 => self.crash(follower, None),
                1 => self.terminate(follower),
                _ => self.part(&hosts(&[leader]), &hosts(&[follower]), Traffic::Data),
            });
            self.watch(&[leader], id, |it| !it.isr.contains(&follower)).await;
            self.wait(0..400).await;
        }
        let blow = if self.chance(0.3) { self.wipe(leader) } else { self.cut_power(leader, None) };
        self.wait(10..500).await;
        drop(blow);
        self.linger().await;
        self.relent(faults).await;
        Some(())
    }

    /// Leaders fail in a row, while their followers have a stale high watermark (KIP-101).
    pub(super) async fn failover_chain(&mut self) -> Option<()> {
        let Target { id, leader, followers } = self.target(None).await?;
        let (from, to) = (hosts(&[leader]), hosts(&followers));
        let lag = Obstacle { from, to: to.clone(), traffic: Traffic::Data, delay: Some(ms(100)) };
        let lag = self.obstruct(lag);
        self.wait(200..600).await;
        let apart = self.chance(0.7).then(|| self.part(&to, &to, Traffic::Data));
        let deaf = self.cut(&hosts(&[leader]), &to, Traffic::Data);
        drop(lag);
        self.wait(0..100).await;
        let first = self.crash(leader, None);
        self.wait(10..30).await;
        drop((deaf, first));
        let _away = self.part(&hosts(&[leader]), &to, Traffic::Data);
        let is_new = |node: &NodeId| *node != leader;
        let next = self.watch(&followers, id, |it| it.leader.as_ref().is_some_and(is_new)).await?;
        self.wait(0..100).await;
        let second = self.crash(next.leader?, None);
        self.wait(10..1500).await;
        drop(apart);
        self.linger().await;
        drop(second);
        Some(())
    }

    /// A follower rejoins the ISR without the leader hearing of it, falls behind again, and is
    /// elected (KIP-497).
    pub(super) async fn racing_rejoin(&mut self) -> Option<()> {
        let controller = self.controller().await?;
        let Target { id, leader, followers } = self.target(Some(controller)).await?;
        let (heir, near) = (followers[0], hosts(&[leader]));
        let apart = self.cut(&hosts(&[heir]), &near, Traffic::Data);
        self.watch(&[leader], id, |it| !it.isr.contains(&heir)).await?;
        let deaf = self.cut(&hosts(&self.all_but(&[leader])), &near, Traffic::Control);
        drop(apart);
        self.watch(&[controller], id, |it| it.isr.contains(&heir)).await?;
        let apart = self.cut(&near, &hosts(&[heir]), Traffic::Data);
        self.wait(100..500).await;
        let _down = self.crash(leader, None);
        drop(deaf);
        self.linger().await;
        drop(apart);
        Some(())
    }
}
