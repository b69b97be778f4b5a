//! The repertoire, and its plain episodes: one fault, for a while.

use klamm_wire::NodeId;
use rand::RngExt;

use super::Saboteur;
use super::levers::{DiskTrouble, Fault, hosts};
use crate::clients::permits;
use crate::clock::ms;
use crate::net::{Host, Obstacle, Traffic};

#[derive(Clone, Copy)]
pub enum Episode {
    Crash,
    Restart,
    PermittedRestart,
    PowerLoss,
    Wipe,
    Pause,
    Partition,
    Delay,
    ResetConnections,
    SlowDisk,
    DiskErrors,
    FullDisk,
    BitRot,
    Blackout,
    LastReplicaStanding,
    FailoverChain,
    RacingRejoin,
}

impl Episode {
    /// One that is listed twice is played twice as often.
    pub const ALL: &[Self] = &[
        Self::Crash,
        Self::Restart,
        Self::PermittedRestart,
        Self::PowerLoss,
        Self::Wipe,
        Self::Pause,
        Self::Partition,
        Self::Partition,
        Self::Delay,
        Self::ResetConnections,
        Self::SlowDisk,
        Self::DiskErrors,
        Self::FullDisk,
        Self::BitRot,
        Self::Blackout,
        Self::LastReplicaStanding,
        Self::FailoverChain,
        Self::RacingRejoin,
    ];
}

impl Saboteur {
    /// `None` if the budget or the state of the cluster cut the episode short.
    pub(super) async fn play(&mut self, episode: Episode) -> Option<()> {
        let node = self.victim().await;
        let after_calls = self.chance(0.5).then(|| self.client.random.random_range(0..60));
        let _fault = match episode {
            Episode::Crash => self.crash(node, after_calls),
            Episode::Restart => self.terminate(node),
            Episode::PermittedRestart => {
                permits::take(&mut self.client, node).await.then_some(())?;
                // Others ask, and moves and elections go on, while the permit is out.
                self.linger().await;
                self.terminate(node)
            }
            Episode::PowerLoss => self.cut_power(node, after_calls),
            Episode::Wipe => self.wipe(node),
            Episode::Pause => self.pause(node),
            Episode::Partition => self.disturb_network(node, false),
            Episode::Delay => self.disturb_network(node, true),
            Episode::SlowDisk => {
                let delay = ms(self.pick(&[30, 300, 2500]));
                self.slow_disk(node, delay)
            }
            Episode::DiskErrors => {
                let rate = DiskTrouble::ErrorRate(self.pick(&[0.01, 0.1, 1.0]));
                self.trouble_disk(node, after_calls.map_or(rate, DiskTrouble::OneError))?
            }
            Episode::FullDisk => {
                let room = self.client.random.random_range(0..2000);
                self.trouble_disk(node, DiskTrouble::Full(room))?
            }
            Episode::ResetConnections => {
                self.reset_connections(node);
                return Some(());
            }
            Episode::BitRot => return self.bit_rot(node).await,
            Episode::Blackout => return self.blackout(node).await,
            Episode::LastReplicaStanding => return self.last_replica_standing().await,
            Episode::FailoverChain => return self.failover_chain().await,
            Episode::RacingRejoin => return self.racing_rejoin().await,
        };
        self.linger().await;
        Some(())
    }

    /// Comes between `node`, perhaps with a companion, and one or all of the others.
    fn disturb_network(&mut self, node: NodeId, only_delays: bool) -> Fault {
        let mut far = self.shuffled(self.all_but(&[node]));
        let mut near = vec![node];
        match self.client.random.random_range(0..4) {
            0 => far.truncate(1),
            1 => near.extend(far.pop()),
            _ => {}
        }
        let (mut near, mut far) = (hosts(&near), hosts(&far));
        for client in Host::CLIENTS {
            match self.client.random.random_range(0..4) {
                0 => near.push(client),
                1 => far.push(client),
                _ => {}
            }
        }
        let traffic = self.pick(&[Traffic::All, Traffic::All, Traffic::Control, Traffic::Data]);
        let delay = only_delays.then(|| ms(self.pick(&[20, 100, 400, 1500])));
        let (out, back) = ((&near, &far), (&far, &near));
        let ways = self.pick(&[vec![out], vec![back], vec![out, back], vec![out, back]]);
        Fault::all(ways.into_iter().map(|(from, to)| {
            self.obstruct(Obstacle { from: from.clone(), to: to.clone(), traffic, delay })
        }))
    }

    /// Some damage shows only when a log is opened, so the budget is held until after a restart.
    async fn bit_rot(&mut self, node: NodeId) -> Option<()> {
        let _spent = self.rot(node)?;
        self.linger().await;
        let _down = self.crash(node, None);
        self.wait(10..200).await;
        Some(())
    }
}
