//! One run from start to end: set up, work under faults, heal, and check.

use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use klamm_wire::PartitionId;
use rand::RngExt;
use tokio::task::{JoinHandle, spawn_local};
use tokio::time::{sleep, timeout};

use crate::checks::{
    audit_replicas, until_isrs_are_whole, until_no_strays, until_voters_are_whole,
};
use crate::clients::groups::{self, Kind};
use crate::clients::transactor::{Flow, transact};
use crate::clients::{
    Client, View, admin, committed_reader, committer, consumer, mover, permits, producer,
};
use crate::clock::ms;
use crate::faults::{Budget, Saboteur};
use crate::net::Host;
use crate::plan::{pick, rack_of};
use crate::world::World;

const MAIN_TOPIC: &str = "main";
const EXPIRING_TOPIC: &str = "expiring";
const OFFSETS_TOPIC: &str = "__consumer_offsets";
const TRANSACTIONS_TOPIC: &str = "__transaction_state";
const JOURNAL_TOPIC: &str = "journal";
const TABLE_TOPIC: &str = "table";
const FAULTY_TIME: Duration = Duration::from_secs(12);
const TROUBLED_FORMATIONS: f64 = 0.15;
/// From the last fault until every check has passed.
const HEALING_TIME: Duration = Duration::from_secs(30);

pub async fn tell(world: Rc<World>) {
    let budget = Rc::new(Budget::closed());
    let mut observer = Client::new(&world, Host::OBSERVER, View::default());
    if observer.random.random_bool(TROUBLED_FORMATIONS) {
        let _ = timeout(ms(2500), Saboteur::new(&world, &budget, View::default()).run()).await;
    }
    if in_time(&world, set_up(&mut observer)).await.is_none() {
        return;
    }
    budget.open();
    world.note("the cluster is whole, and the workload starts");
    let workload = Workload::start(&mut observer);

    let view = &observer.view;
    let saboteurs = 0..pick(&mut observer.random, &[1, 1, 2, 2, 3]);
    let sabotage = join_all(saboteurs.map(|_| Saboteur::new(&world, &budget, view.clone()).run()));
    let refill = budget.refill(Client::new(&world, Host::OBSERVER, view.clone()));
    let _ = timeout(FAULTY_TIME, futures::future::join(sabotage, refill)).await;

    world.note("the faults have stopped");
    world.is_calm.set(true);
    in_time(&world, check(&mut observer, workload)).await;
}

/// For a time with no faults, and so with no permit out either.
async fn in_time(world: &Rc<World>, work: impl Future<Output = ()>) -> Option<()> {
    let returning = permits::keep_returning(Client::new(world, Host::OBSERVER, View::default()));
    let outcome = tokio::select! {
        biased;
        outcome = timeout(HEALING_TIME, work) => outcome.ok(),
        () = returning => None,
    };
    if outcome.is_none() {
        let awaited = Vec::from_iter(world.awaited.take()).join("; ");
        world.fail(format!("no progress for {HEALING_TIME:?} with no fault, awaiting: {awaited}"));
    }
    outcome
}

async fn set_up(observer: &mut Client) {
    let world = observer.world.clone();
    until_brokers_are_ready(&world).await;
    let creation = async {
        admin::create_for_sure(observer, MAIN_TOPIC, 2, &[]).await;
        let settings = [("retention.ms", "1500"), ("segment.ms", "500")];
        admin::create_for_sure(observer, EXPIRING_TOPIC, 1, &settings).await;
        admin::create_for_sure(observer, JOURNAL_TOPIC, 1, &[]).await;
        let settings = [("cleanup.policy", "compact"), ("segment.ms", "400")];
        admin::create_for_sure(observer, TABLE_TOPIC, 2, &settings).await;
        for (topic, kind) in
            [(OFFSETS_TOPIC, committer::GROUPS), (TRANSACTIONS_TOPIC, committer::TRANSACTIONS)]
        {
            while observer.view.of_topic(topic).is_empty() {
                if let Some(node) = committer::find_coordinator_of(observer, kind).await {
                    observer.refresh_from(node).await;
                }
                sleep(ms(20)).await;
            }
        }
    };
    world.awaiting("the first topics", creation).await;
    world.awaiting("all voters", until_voters_are_whole(observer)).await;
    for (&id, placement) in &observer.view.partitions {
        let name = format!("{}-{}", placement.topic, id.index);
        let is_compacted =
            [TABLE_TOPIC, OFFSETS_TOPIC, TRANSACTIONS_TOPIC].contains(&&*placement.topic);
        world.ledger.borrow_mut().track(id, name, placement.topic == EXPIRING_TOPIC, is_compacted);
    }
}

async fn until_brokers_are_ready(world: &World) {
    for node in world.plan.nodes() {
        let readiness = async {
            while !world.machine(node).is_ready {
                sleep(ms(50)).await;
            }
        };
        world.awaiting(format!("broker {node} to be ready"), readiness).await;
    }
}

/// Each client ends once a request that it began after the faults has succeeded.
struct Workload {
    others: Vec<JoinHandle<()>>,
    committer: JoinHandle<committer::Commits>,
    admin: JoinHandle<admin::Topics>,
}

impl Workload {
    fn start(observer: &mut Client) -> Self {
        let (world, view) = (observer.world.clone(), observer.view.clone());
        let mut hosts = Host::CLIENTS.into_iter().cycle();
        let mut client =
            || Client::new(&world, hosts.next().unwrap_or(Host::OBSERVER), view.clone());
        let name = |id| world.ledger.borrow_mut().of(id).name.clone();
        let main = view.of_topic(MAIN_TOPIC);
        let partitions: Vec<PartitionId> = [&main[..], &view.of_topic(EXPIRING_TOPIC)].concat();
        let mut others = Vec::new();
        for &id in partitions.iter().chain(&main[..1]) {
            let what = format!("write {} to {}", others.len(), name(id));
            others.push(spawn(&world, what, producer::write_idempotently(client(), id)));
        }
        for &id in &partitions {
            let what = format!("a careless write to {}", name(id));
            others.push(spawn(&world, what, producer::write_carelessly(client(), id)));
            for rack in [String::new(), rack_of(observer.any_broker())] {
                let what = format!("a read of {} in {rack:?}", name(id));
                others.push(spawn(&world, what, consumer::read(client(), id, rack)));
            }
        }
        for kind in [Kind::Mixed, pick(&mut observer.random, &[Kind::Classic, Kind::Consumer])] {
            let auditor = Client::new(&world, Host::OBSERVER, view.clone());
            let what = format!("a full assignment in the {kind:?} group");
            others.push(spawn(&world, what, groups::run(auditor, kind, partitions.clone())));
        }
        let (journal, table) = (view.of_topic(JOURNAL_TOPIC)[0], view.of_topic(TABLE_TOPIC));
        for flow in [Flow::Old, Flow::New] {
            let what = format!("a transaction of the {flow:?} flow");
            others.push(spawn(&world, what, transact(client(), flow, journal, table.clone())));
        }
        for id in [journal, table[0]] {
            let what = format!("a committed read of {}", name(id));
            others.push(spawn(&world, what, committed_reader::read(client(), id)));
        }
        if world.plan.moves_replicas {
            let (shuffling, mut settler) = (mover::shuffle(client()), client());
            others.push(spawn(&world, "the end of every move", async move {
                shuffling.await;
                mover::settle(&mut settler).await;
            }));
        }
        Self {
            others,
            committer: spawn(&world, "a commit", committer::commit_offsets(client(), main[0])),
            admin: spawn(&world, "a new topic", admin::churn(client(), MAIN_TOPIC)),
        }
    }
}

fn spawn<T: 'static>(
    world: &Rc<World>,
    what: impl Into<String>,
    work: impl Future<Output = T> + 'static,
) -> JoinHandle<T> {
    let (world, what) = (world.clone(), what.into());
    spawn_local(async move { world.awaiting(what, work).await })
}

async fn check(observer: &mut Client, workload: Workload) {
    let world = observer.world.clone();
    join_all(workload.others).await;
    let commits = workload.committer.await.expect("a panic ends the run");
    let topics = workload.admin.await.expect("a panic ends the run");
    until_brokers_are_ready(&world).await;
    let check_broker = async |node| {
        let client = &mut Client::new(&world, Host::OBSERVER, observer.view.clone());
        let what = format!("the right topics on broker {node}");
        world.awaiting(what, admin::until_topics_match(client, node, &topics)).await;
        let what = format!("whole ISRs on broker {node}");
        world.awaiting(what, until_isrs_are_whole(client, node)).await;
        let what = format!("every committed record on broker {node}");
        world.awaiting(what, audit_replicas(client, node)).await;
        let what = format!("no stray replica on broker {node}");
        world.awaiting(what, until_no_strays(client, node)).await;
    };
    join_all(world.plan.nodes().into_iter().map(check_broker)).await;
    world.awaiting("all voters", until_voters_are_whole(observer)).await;
    world.awaiting("the committed offsets", committer::check_commits(observer, &commits)).await;
    let (journal, table) =
        (observer.view.of_topic(JOURNAL_TOPIC)[0], observer.view.of_topic(TABLE_TOPIC));
    let transactions = committed_reader::check_all(observer, journal, &table);
    world.awaiting("the end of every transaction, on every replica", transactions).await;
    let mut ledger = world.ledger.borrow_mut();
    ledger.tracked().into_iter().for_each(|id| world.check(ledger.of(id).check_sequences()));
}
