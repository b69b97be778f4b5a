//! Single faults. Those that lose data are had only within the budget.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use klamm_log::disk::{Disk, MemoryDisk};
use klamm_wire::NodeId;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::Saboteur;
use crate::machine::{Blow, Machine};
use crate::net::{Host, Obstacle, Traffic};
use crate::plan::PARTITIONS_DIR;

/// Lasts until it is dropped.
#[must_use]
pub struct Fault(Option<Box<dyn FnOnce()>>);

impl Fault {
    pub fn new(end: impl FnOnce() + 'static) -> Self {
        Self(Some(Box::new(end)))
    }

    pub fn all(faults: impl IntoIterator<Item = Fault>) -> Self {
        let faults: Vec<_> = faults.into_iter().collect();
        Self::new(move || drop(faults))
    }
}

impl Drop for Fault {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|end| end());
    }
}

#[derive(Clone, Copy, Debug)]
pub enum DiskTrouble {
    /// Fails the one call after this many.
    OneError(u64),
    ErrorRate(f64),
    /// Has room for this many more bytes.
    Full(usize),
}

pub fn hosts(nodes: &[NodeId]) -> Vec<Host> {
    nodes.iter().copied().map(Host::of).collect()
}

impl Saboteur {
    fn begin(&self, kind: &'static str, detail: String, end: impl FnOnce() + 'static) -> Fault {
        let world = self.world.clone();
        world.count(kind);
        world.note(format!("+ {kind}: {detail}"));
        Fault::new(move || {
            world.note(format!("- {kind}: {detail}"));
            end();
        })
    }

    fn on_machine(
        &self,
        (kind, detail): (&'static str, String),
        node: NodeId,
        begin: impl FnOnce(&mut Machine),
        end: impl FnOnce(&mut Machine) + 'static,
    ) -> Fault {
        let world = self.world.clone();
        begin(&mut world.machine(node));
        self.begin(kind, format!("broker {node}{detail}"), move || end(&mut world.machine(node)))
    }

    /// Keeps the broker down. With `after_calls`, the blow falls in the middle of disk work.
    fn strike(&self, node: NodeId, blow: Blow, after_calls: Option<u64>) -> Fault {
        let kind = match blow {
            Blow::Crash => "crash",
            Blow::PowerLoss => "power loss",
            Blow::Wipe => "wiped disk",
        };
        let detail = after_calls.map(|calls| format!(", {calls} disk calls from now"));
        let begin = |machine: &mut Machine| {
            machine.waits_for_halt = machine.blow.is_none() && after_calls.is_some();
            if let Some(calls) = after_calls.filter(|_| machine.waits_for_halt) {
                machine.disk.halt_after(calls);
                machine.halts_at = Some(machine.disk.calls() + calls);
            }
            machine.blow = machine.blow.max(Some(blow));
            machine.kept_down += 1;
        };
        self.on_machine((kind, detail.unwrap_or_default()), node, begin, |machine| {
            machine.waits_for_halt = false;
            machine.kept_down -= 1;
        })
    }

    pub(super) fn crash(&self, node: NodeId, after_calls: Option<u64>) -> Fault {
        self.strike(node, Blow::Crash, after_calls)
    }

    /// Only a crash, if the budget is spent. With `flush.messages=1` it costs nothing.
    pub(super) fn cut_power(&self, node: NodeId, after_calls: Option<u64>) -> Fault {
        if self.world.plan.flushes {
            return self.strike(node, Blow::PowerLoss, after_calls);
        }
        match self.budget.spend(node, false) {
            Some(spent) => Fault::all([self.strike(node, Blow::PowerLoss, after_calls), spent]),
            None => self.crash(node, after_calls),
        }
    }

    /// Only a crash, if the budget is spent.
    pub(super) fn wipe(&self, node: NodeId) -> Fault {
        if self.world.plan.drains_voters {
            return self.cut_power(node, None);
        }
        match self.budget.spend(node, true) {
            Some(spent) => Fault::all([self.strike(node, Blow::Wipe, None), spent]),
            None => self.crash(node, None),
        }
    }

    pub(super) fn terminate(&self, node: NodeId) -> Fault {
        let begin = |machine: &mut Machine| {
            machine.terminate.take().map(|signal| signal.send(()));
            machine.kept_down += 1;
        };
        self.on_machine(("graceful stop", String::new()), node, begin, |it| it.kept_down -= 1)
    }

    pub(super) fn pause(&self, node: NodeId) -> Fault {
        self.on_machine(("pause", String::new()), node, |it| it.pauses += 1, |it| it.pauses -= 1)
    }

    pub(super) fn slow_disk(&self, node: NodeId, delay: Duration) -> Fault {
        let begin = |machine: &mut Machine| *machine.disk_delay.lock() += delay;
        let end = move |machine: &mut Machine| *machine.disk_delay.lock() -= delay;
        self.on_machine(("slow disk", format!(", {delay:?}")), node, begin, end)
    }

    pub(super) fn trouble_disk(&self, node: NodeId, trouble: DiskTrouble) -> Option<Fault> {
        let spent = self.budget.spend(node, false)?;
        let kind =
            if matches!(trouble, DiskTrouble::Full(_)) { "full disk" } else { "disk errors" };
        let begin = |machine: &mut Machine| {
            let disk = &machine.disk;
            match trouble {
                DiskTrouble::OneError(calls) => disk.fail_after(calls),
                DiskTrouble::ErrorRate(share) => disk.set_error_rate(share),
                DiskTrouble::Full(room) => disk.set_capacity(Some(disk.used_bytes() + room)),
            }
            machine.disk_faults += 1;
        };
        let end = |machine: &mut Machine| {
            machine.disk.fail_after(u64::MAX);
            machine.disk.set_error_rate(0.0);
            machine.disk.set_capacity(None);
            machine.disk_faults -= 1;
        };
        Some(Fault::all([
            self.on_machine((kind, format!(", {trouble:?}")), node, begin, end),
            spent,
        ]))
    }

    /// Flips one bit in a file of a partition. The result holds the budget.
    pub(super) fn rot(&mut self, node: NodeId) -> Option<Fault> {
        let spent = self.budget.spend(node, false)?;
        let disk = self.world.machine(node).disk.clone();
        let (path, position) = self.flip_bit(&disk).ok()?;
        self.world.count("bit rot");
        self.world.note(format!("bit rot: broker {node}, byte {position} of {}", path.display()));
        Some(spent)
    }

    fn flip_bit(&mut self, disk: &MemoryDisk) -> io::Result<(PathBuf, u64)> {
        let (disk, random) = (disk.mount(), &mut self.client.random);
        let files = partition_files(&*disk)?;
        let (path, len) =
            files.choose_weighted(random, |(_, len)| *len).map_err(io::Error::other)?.clone();
        let (file, position, mut byte) = (disk.open(&path)?, random.random_range(0..len), [0]);
        file.read_at(position, &mut byte)?;
        file.write_at(position, &[byte[0] ^ (1 << random.random_range(0..8))])?;
        Ok((path, position))
    }

    pub(super) fn obstruct(&self, obstacle: Obstacle) -> Fault {
        let names = |hosts: &[Host]| hosts.iter().map(|host| host.0).collect::<Vec<_>>();
        let Obstacle { from, to, traffic, delay } = &obstacle;
        let mut detail = format!("{:?} to {:?}, {traffic:?}", names(from), names(to));
        detail.extend(delay.map(|delay| format!(", {delay:?}")));
        let (kind, net) = (if delay.is_some() { "delay" } else { "cut" }, self.world.net.clone());
        net.lock().obstruct(obstacle.clone());
        self.begin(kind, detail, move || net.lock().clear(&obstacle))
    }

    pub(super) fn cut(&self, from: &[Host], to: &[Host], traffic: Traffic) -> Fault {
        self.obstruct(Obstacle { from: from.into(), to: to.into(), traffic, delay: None })
    }

    pub(super) fn part(&self, some: &[Host], others: &[Host], traffic: Traffic) -> Fault {
        Fault::all([self.cut(some, others, traffic), self.cut(others, some, traffic)])
    }

    pub(super) fn reset_connections(&self, node: NodeId) {
        self.world.count("reset connections");
        self.world.note(format!("reset connections: broker {node}"));
        self.world.net.lock().reset_connections(Host::of(node));
    }
}

fn partition_files(disk: &dyn Disk) -> io::Result<Vec<(PathBuf, u64)>> {
    let (root, mut files) = (Path::new(PARTITIONS_DIR), Vec::new());
    for dir in disk.list(root)?.into_iter().map(|entry| root.join(entry.name)) {
        files.extend(disk.list(&dir)?.into_iter().map(|file| (dir.join(file.name), file.len)));
    }
    Ok(files)
}
