//! The balancer at work, with the test in the place of the shell and of the leaders.

use std::time::Duration;

use klamm_metadata::limits::MAX_COPIES_PER_BROKER;
use klamm_metadata::{Image, Preview, Sizes};
use klamm_wire::messages::create_partitions::{CreatePartitionsRequest, CreatePartitionsTopic};
use klamm_wire::messages::rebalance::{
    AlterRebalanceRequest, DescribeRebalanceResponse, TopicFactor, WantedMove, action, throttle,
};
use klamm_wire::{ErrorCode, NodeId};
use proptest::prelude::*;

use crate::cluster::{After, Cluster, MIN_ISR, nodes, numbers, topic};

const FILE: &[(&str, &str)] = &[(MIN_ISR, "2")];

fn start() -> AlterRebalanceRequest {
    AlterRebalanceRequest { action: action::START, ..Default::default() }
}

fn even_out() -> AlterRebalanceRequest {
    AlterRebalanceRequest { even_out: true, ..start() }
}

fn drain(brokers: &[i32]) -> AlterRebalanceRequest {
    AlterRebalanceRequest { drain: Some(nodes(brokers)), ..start() }
}

fn factor(factor: i16) -> AlterRebalanceRequest {
    AlterRebalanceRequest { factors: vec![TopicFactor { topic: "t".into(), factor }], ..start() }
}

impl Cluster {
    /// Six brokers, with the 24 partitions of "t" on the first three.
    fn just_grown() -> Self {
        let mut cluster = Self::new(3, FILE);
        cluster.create(topic("t", 24, 3));
        (4..=6).for_each(|node| cluster.restart(node, After::Wipe));
        cluster
    }

    fn ask(&mut self, request: &AlterRebalanceRequest) -> Result<(), String> {
        self.call(request).error_message.map_or(Ok(()), Err)
    }

    fn plan_and_tick(&mut self) {
        if let Some(survey) = self.controller.survey(&self.image) {
            self.controller.adopt(survey.plan(&Sizes::default()));
        }
        self.tick();
    }

    /// Brings up to `count` partitions in sync, as far as their brokers run. Returns the replicas
    /// that this has copied.
    fn catch_up(&mut self, count: usize) -> usize {
        let (image, mut copied) = (self.image.clone(), 0);
        let behind = image.partitions().filter_map(|(id, partition)| {
            let mut live = numbers(&partition.replicas);
            live.retain(|node| self.broker(*node).is_active());
            let copies = partition
                .adding()
                .filter(|it| live.contains(&it.0) && !partition.isr.contains(it))
                .count();
            (partition.leader.is_some() && live.len() > partition.isr.len())
                .then_some((id, copies, live))
        });
        for (id, copies, live) in Vec::from_iter(behind.take(count)) {
            assert_eq!(self.alter_isr(id, &live), ErrorCode::NONE);
            copied += copies;
        }
        copied
    }

    /// Returns the replicas that were copied.
    fn finish(&mut self) -> usize {
        let mut copied = 0;
        for _ in 0..200 {
            self.plan_and_tick();
            copied += self.catch_up(usize::MAX);
        }
        assert!(!self.progress().is_running, "{:?}", self.progress());
        copied
    }

    fn grow(&mut self, name: &str, count: i32) -> ErrorCode {
        let topics = vec![CreatePartitionsTopic { name: name.into(), count, assignments: None }];
        self.call(&CreatePartitionsRequest { topics, ..Default::default() }).results[0].error_code
    }

    fn progress(&self) -> DescribeRebalanceResponse {
        self.controller.describe_rebalance(&self.image)
    }

    /// Each broker's replicas and leaders.
    fn loads(&self) -> Vec<(i32, i32)> {
        self.progress().brokers.iter().map(|it| (it.replicas, it.leaders)).collect()
    }
}

#[test]
fn new_brokers_are_filled_a_few_copies_at_a_time_across_a_failover() {
    let mut cluster = Cluster::just_grown();
    let request = AlterRebalanceRequest { action: action::PLAN, ..even_out() };
    let (image, sizes) = (cluster.image.clone(), Sizes::default());
    let planned = Preview { request: request.clone(), image, sizes }.respond().moves.len();
    cluster.ask(&request).unwrap();
    assert!(!cluster.progress().is_running);

    cluster.ask(&even_out()).unwrap();
    for _ in 0..3 {
        cluster.plan_and_tick();
    }
    assert_eq!(cluster.image.rebalance_throttle(), Some(50 << 20));
    assert_eq!(usize::try_from(cluster.progress().partitions_left), Ok(planned));
    for node in (4..=6).map(NodeId) {
        let copies = cluster.image.moving().filter(|(_, it)| it.adding().any(|it| it == node));
        assert!((1..=MAX_COPIES_PER_BROKER).contains(&copies.count()));
    }
    let copied = cluster.catch_up(2);
    cluster.fail_over(FILE);
    assert_eq!(copied + cluster.finish(), 36);
    assert_eq!(cluster.loads(), [(12, 4); 6]);
    assert_eq!(cluster.image.rebalance_throttle(), None);

    cluster.ask(&even_out()).unwrap();
    assert_eq!(cluster.finish(), 0);
}

#[test]
fn a_draining_broker_is_emptied_even_if_it_is_dead_and_gets_nothing_new() {
    let mut cluster = Cluster::just_grown();
    cluster.fence(&[1]);
    cluster.ask(&drain(&[1, 6])).unwrap();
    assert_eq!(cluster.finish(), 24);
    cluster.restart(6, After::Crash);
    assert_eq!(cluster.create(topic("later", 12, 4)).error_code, ErrorCode::NONE);
    assert_eq!((cluster.loads()[0], cluster.loads()[5]), ((0, 0), (0, 0)));
    assert_eq!(cluster.reassign(Some(&[2, 3, 6])), ErrorCode::INVALID_REPLICA_ASSIGNMENT);
    assert_eq!(cluster.unregister(1), Ok(()));
    assert_eq!(Vec::from_iter(cluster.image.draining()), [&NodeId(6)]);
    assert_eq!(Image::decode(cluster.image.encode().unwrap()).unwrap(), cluster.image);
}

#[test]
fn moves_wait_for_a_broker_that_is_down_and_go_elsewhere_once_it_is_drained() {
    let mut cluster = Cluster::just_grown();
    cluster.ask(&even_out()).unwrap();
    cluster.plan_and_tick();
    cluster.fence(&[4]);
    for _ in 0..20 {
        cluster.plan_and_tick();
        cluster.catch_up(usize::MAX);
    }
    assert!(cluster.progress().obstacle.unwrap().contains("waits for broker 4, which is down"));
    cluster.ask(&drain(&[4])).unwrap();
    cluster.finish();
    assert_eq!(cluster.loads()[3], (0, 0));
}

#[test]
fn a_drain_takes_over_a_clients_move_to_the_dead_broker() {
    let mut cluster = Cluster::just_grown();
    cluster.reassign(Some(&[4, 2, 3]));
    cluster.fence(&[4]);
    cluster.ask(&drain(&[4])).unwrap();
    cluster.finish();
    assert_eq!(cluster.unregister(4), Ok(()));
}

#[test]
fn a_factor_changes_both_ways_and_new_partitions_take_it_at_once() {
    let mut cluster = Cluster::just_grown();
    for wanted in [5, 2] {
        cluster.ask(&factor(wanted)).unwrap();
        let count = i32::try_from(cluster.image.partitions().count()).unwrap() + 1;
        assert_eq!(cluster.grow("t", count), ErrorCode::NONE);
        let factors = |image: &Image| Vec::from_iter(image.partitions().map(|(_, it)| it.factor()));
        assert_eq!(factors(&cluster.image).last(), Some(&wanted.try_into().unwrap()));
        cluster.finish();
        assert!(factors(&cluster.image).iter().all(|it| i16::try_from(*it) == Ok(wanted)));
    }
}

#[test]
fn cancelling_takes_back_what_is_under_way_and_the_throttle_with_it() {
    let mut cluster = Cluster::just_grown();
    let before = cluster.loads();
    cluster.ask(&drain(&[1])).unwrap();
    cluster.plan_and_tick();
    cluster
        .ask(&AlterRebalanceRequest { action: action::THROTTLE, throttle: 4096, ..start() })
        .unwrap();
    assert_eq!(cluster.image.rebalance_throttle(), Some(4096));
    assert_eq!(Image::decode(cluster.image.encode().unwrap()).unwrap(), cluster.image);
    cluster.ask(&AlterRebalanceRequest { action: action::CANCEL, ..drain(&[]) }).unwrap();
    assert_eq!((cluster.finish(), cluster.loads()), (0, before));
    assert_eq!(cluster.progress().throttle, throttle::UNLIMITED);
}

#[test]
fn marking_a_broker_starts_nothing_and_a_newcomer_may_leave_the_throttle_be() {
    let mut cluster = Cluster::just_grown();
    cluster.ask(&AlterRebalanceRequest { action: action::MARK, ..drain(&[1]) }).unwrap();
    assert!(cluster.progress().brokers[0].is_draining && !cluster.progress().is_running);
    for throttle in [2048, 4096] {
        cluster.ask(&AlterRebalanceRequest { throttle, keeps_throttle: true, ..start() }).unwrap();
        assert_eq!(cluster.image.rebalance_throttle(), Some(2048));
    }
}

fn own_move(partition: i32) -> AlterRebalanceRequest {
    let moves = vec![WantedMove { topic: "t".into(), partition, replicas: nodes(&[4, 2, 3]) }];
    AlterRebalanceRequest { moves, ..start() }
}

#[test]
fn what_cannot_be_done_is_refused_whole_and_says_why() {
    let mut cluster = Cluster::just_grown();
    let version = cluster.image.version();
    for (request, words) in [
        (drain(&[1, 2, 3, 4]), "Topic 't' is to have 3 replicas, and only 2"),
        (drain(&[1, 2, 3, 4, 5, 6]), "has to stay"),
        (drain(&[9]), "Broker 9 is not registered"),
        (factor(7), "only 6"),
        (factor(0), "at least 1"),
        (own_move(99), "t-99: No such partition"),
        (AlterRebalanceRequest { even_out: true, ..own_move(0) }, "would undo"),
        (AlterRebalanceRequest { throttle: 50, ..even_out() }, "at least 1024 bytes"),
        (AlterRebalanceRequest { action: 9, ..start() }, "no action 9"),
    ] {
        assert!(cluster.ask(&request).unwrap_err().contains(words), "{words}");
    }
    assert_eq!(cluster.image.version(), version);
}

#[test]
fn progress_gives_a_rate_and_an_estimate_or_says_that_writes_outrun_the_copy() {
    for (written_per_second, is_outpaced, seconds_left) in
        [(0, false, 80), (50, false, 180), (100, true, -1)]
    {
        let mut cluster = Cluster::just_grown();
        cluster.ask(&own_move(0)).unwrap();
        cluster.plan_and_tick();
        let (id, leader) =
            cluster.image.moving().map(|(id, it)| (id, it.leader.unwrap())).next().unwrap();
        for second in 0..=20 {
            let sizes = [
                ((id, leader), 10_000 + written_per_second * second),
                ((id, NodeId(4)), 100 * second),
            ];
            let now = cluster.now + Duration::from_secs(second);
            cluster.controller.note_sizes(&cluster.image, &Sizes(sizes.into()), now);
            assert!(second >= 10 || !cluster.progress().is_outpaced);
        }
        let progress = cluster.progress();
        assert_eq!(u64::try_from(progress.bytes_left), Ok(8000 + 20 * written_per_second));
        let figures = (progress.bytes_per_second, progress.is_outpaced, progress.seconds_left);
        assert_eq!(figures, (100, is_outpaced, seconds_left));
    }
}

#[derive(Clone, Debug)]
enum Event {
    Ask(AlterRebalanceRequest),
    Reassign(Option<Vec<i32>>),
    Work,
    CatchUp(usize),
    Fence(i32),
    Restart(i32),
    FailOver,
}

fn event() -> impl Strategy<Value = Event> {
    let brokers = |count| prop::sample::subsequence(Vec::from_iter(1..=6), count).prop_shuffle();
    prop_oneof![
        2 => Just(Event::Ask(even_out())),
        2 => brokers(0..3).prop_map(|it| Event::Ask(drain(&it))),
        1 => (2..5_i16).prop_map(|it| Event::Ask(factor(it))),
        1 => Just(Event::Ask(AlterRebalanceRequest { action: action::CANCEL, ..start() })),
        2 => prop::option::of(brokers(2..5)).prop_map(Event::Reassign),
        10 => Just(Event::Work),
        6 => (1..9_usize).prop_map(Event::CatchUp),
        1 => (1..=6).prop_map(Event::Fence),
        2 => (1..=6).prop_map(Event::Restart),
        1 => Just(Event::FailOver),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn any_intents_among_any_faults_keep_enough_copies_and_come_to_rest(
        events in prop::collection::vec(event(), 0..60),
    ) {
        let mut cluster = Cluster::just_grown();
        for event in events {
            match event {
                Event::Ask(request) => _ = cluster.ask(&request),
                Event::Reassign(replicas) => _ = cluster.reassign(replicas.as_deref()),
                Event::Work => cluster.plan_and_tick(),
                Event::CatchUp(count) => _ = cluster.catch_up(count),
                Event::Fence(node) => cluster.fence(&[node]),
                Event::Restart(node) => cluster.restart(node, After::CleanStop),
                Event::FailOver => cluster.fail_over(FILE),
            }
            for (_, it) in cluster.image.partitions() {
                let complete = [&it.isr[..], &it.eligible].concat();
                prop_assert!(complete.len() >= 2 && complete.iter().all(|node| it.replicas.contains(node)), "{it:?}");
                prop_assert_eq!(it.leader.is_some_and(|node| it.isr.contains(&node)), !it.isr.is_empty());
            }
        }
        (1..=6).for_each(|node| cluster.restart(node, After::CleanStop));
        // A cancellation may have put more replicas back than the brokers that stay can hold.
        prop_assume!(cluster.ask(&start()).is_ok());
        cluster.finish();
        prop_assert_eq!(cluster.image.moving().count(), 0);
        prop_assert!(cluster.progress().brokers.iter().all(|it| !it.is_draining || it.replicas == 0));
    }
}
