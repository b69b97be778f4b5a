//! Groups whose members join, commit, freeze, leave and crash.

mod auditor;
mod classic;
mod consumer;
mod member;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::future::pending;
use std::time::Duration;

use futures::future::{join, join_all};
use klamm_wire::PartitionId;
use rand::RngExt;
use tokio::time::sleep;

use self::member::Member;
use super::Client;
use crate::checks::GroupHistory;
use crate::clock::{self, ms};
use crate::net::Host;
use crate::plan::pick;

const MEAN_LIFE: Duration = ms(1800);
const MEAN_ABSENCE: Duration = ms(400);
/// For this long, a mixed group's newcomers favour one protocol, so that the other dies out.
const TIDE: Duration = ms(3500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Classic,
    Consumer,
    /// It has members of both protocols, and so migrates up and down.
    Mixed,
}

struct Group {
    name: String,
    kind: Kind,
    /// Whether classic members keep their partitions while they rejoin.
    is_cooperative: bool,
    /// With their topics' names.
    partitions: BTreeMap<PartitionId, String>,
    history: RefCell<GroupHistory>,
}

impl Group {
    fn topics(&self) -> Vec<String> {
        BTreeSet::from_iter(self.partitions.values()).into_iter().cloned().collect()
    }
}

/// Ends once the faults have stopped, the group has converged, and its offsets have been checked.
pub async fn run(mut client: Client, kind: Kind, ids: Vec<PartitionId>) {
    let (world, view) = (client.world.clone(), client.view.clone());
    let group = Group {
        name: format!("{kind:?}").to_lowercase(),
        kind,
        is_cooperative: client.random.random_bool(0.4),
        partitions: ids.iter().map(|id| (*id, view.partitions[id].topic.clone())).collect(),
        history: RefCell::default(),
    };
    for (&id, topic) in &group.partitions {
        let name = format!("group {}, {topic}-{}", group.name, id.index);
        group.history.borrow_mut().track(id, name);
    }
    let seats = pick(&mut client.random, &[2, 3, 3, 4]);
    let seat = |seat| {
        let host = Host::CLIENTS[seat % Host::CLIENTS.len()];
        occupy(Client::new(&world, host, view.clone()), &group, seat)
    };
    let work = join(join_all((0..seats).map(seat)), auditor::keep_auditing(&mut client, &group));
    let convergence = async {
        while !group.history.borrow().has_converged(seats) {
            sleep(ms(50)).await;
        }
    };
    tokio::select! {
        _ = work => {}
        () = convergence => {}
    }
    auditor::audit(&mut client, &group).await;
}

/// Runs one member after another. The one that is there when the faults stop stays.
async fn occupy(mut client: Client, group: &Group, seat: usize) {
    let world = client.world.clone();
    // As in Kafka, a static member that restarts in the midst of a cooperative rebalance asks for
    // no second round, and leaves a partition unassigned.
    let may_be_static = group.kind == Kind::Consumer || !group.is_cooperative;
    let is_static = may_be_static && client.random.random_bool(0.4);
    let instance = is_static.then(|| format!("instance-{seat}"));
    loop {
        let is_classic = match group.kind {
            Kind::Classic => true,
            Kind::Consumer => false,
            Kind::Mixed => {
                let is_ebb = (clock::now().as_millis() / TIDE.as_millis()).is_multiple_of(2);
                is_ebb == client.random.random_bool(0.9)
            }
        };
        let life = client.random.random_range(Duration::ZERO..MEAN_LIFE * 2);
        let end = async {
            sleep(life).await;
            if world.is_calm.get() {
                pending::<()>().await;
            }
        };
        let crashes = client.random.random_bool(0.3);
        let mut member = Member::new(&mut client, group, seat, instance.clone());
        let work = async {
            if is_classic {
                classic::take_part(&mut member).await;
            } else {
                consumer::take_part(&mut member).await;
            }
        };
        tokio::select! {
            () = end => {}
            () = work => {}
        }
        if crashes {
            member.log("crashes");
            world.count("group members that crashed");
        } else {
            member.release(&member.held()).await;
            member.log("leaves");
            if is_classic {
                classic::leave(&mut member).await;
            } else {
                consumer::leave(&mut member).await;
            }
            world.count("group members that left");
        }
        client.idle(MEAN_ABSENCE).await;
    }
}
