//! Random edits, faults and operator deaths. The world itself fails any pass that stops a broker
//! with a replica or a vote, or two brokers at once.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, subsequence},
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::world::{World, crashing, parse, ready};
use crate::{cluster::scaling::defaults::OFFSETS_TOPIC, moves::MIN_ISR};

#[derive(Clone, Debug)]
enum Event {
    Replicas(i32),
    Zones(Vec<&'static str>),
    Factor(Option<i32>),
    Auto(bool),
    Revert,
    Crash(Index),
    Start(Index),
    StartAll,
    Cancel,
    Undrain,
    Silence(bool),
    Linger(bool),
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        6 => (1..8).prop_map(Event::Replicas),
        2 => subsequence(vec!["a", "b", "c", "d"], 0..=4).prop_map(Event::Zones),
        2 => prop::option::of(1..4).prop_map(Event::Factor),
        1 => prop::bool::weighted(0.7).prop_map(Event::Auto),
        3 => Just(Event::Revert),
        1 => any::<Index>().prop_map(Event::Crash),
        2 => any::<Index>().prop_map(Event::Start),
        5 => Just(Event::StartAll),
        1 => Just(Event::Cancel),
        1 => Just(Event::Undrain),
        1 => prop::bool::weighted(0.3).prop_map(Event::Silence),
        1 => any::<bool>().prop_map(Event::Linger),
    ]
}

/// For each pass, the steps after which the operator dies.
fn passes() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![2 => Just(usize::MAX), 1 => 0..5usize], 0..8)
}

fn happen(world: &mut World, event: Event) {
    let (pods, spec) = (world.pod_names(), &mut world.cluster.spec);
    match event {
        Event::Replicas(replicas) => spec.replicas = replicas,
        Event::Zones(zones) => spec.rack.zones = parse(json!(zones)),
        Event::Factor(factor) => spec.topic_defaults.replication_factor = factor,
        Event::Auto(auto) => spec.rebalance.auto = Some(auto),
        Event::Crash(pod) => world.set_pod(pod.get::<String>(&pods), crashing("error")),
        Event::Start(pod) => world.set_pod(pod.get::<String>(&pods), ready()),
        Event::StartAll => pods.iter().for_each(|pod| world.set_pod(pod, ready())),
        Event::Cancel => world.controller.rebalance = None,
        Event::Undrain => world.controller.draining.clear(),
        Event::Silence(is_silent) => world.controller.is_silent = is_silent,
        Event::Linger(linger) => world.pods_linger = linger,
        Event::Revert => {}
    }
    let spec = &mut world.cluster.spec;
    let factor = &mut spec.topic_defaults.replication_factor;
    *factor = factor.map(|factor| factor.min(spec.replicas));
}

fn heal(world: &mut World) {
    (world.controller.is_silent, world.pods_linger) = (false, false);
    world.cluster.spec.rebalance.auto = None;
    // Each round may bring new pods.
    for _ in 0..3 {
        world.start_all();
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_broker_in_use_is_removed_and_the_cluster_reaches_its_spec(
        first in 1..6i32,
        turns in vec((event(), passes()), 1..14),
    ) {
        let mut world = World::with_data(json!({"replicas": first}));
        world.controller.create_topic("orders", 1);
        let mut earlier = world.cluster.spec.clone();
        for (event, passes) in turns {
            let before = world.cluster.spec.clone();
            if matches!(event, Event::Revert) {
                world.cluster.spec = earlier.clone();
            }
            happen(&mut world, event);
            if world.cluster.spec != before {
                earlier = before;
            }
            for steps in passes {
                let factor = world.identity().defaults.unwrap().replication_factor;
                world.pass_cut_short(steps);
                world.tick();
                let has_fallen = world.identity().defaults.unwrap().replication_factor < factor;
                prop_assert!(!has_fallen || world.cluster.spec.topic_defaults != Default::default());
            }
        }

        heal(&mut world);
        let replicas = world.cluster.spec.replicas;
        if world.reason() == "ScaleInBlocked" {
            world.assert_not_ready("ScaleInBlocked", &format!("replicationFactor to {replicas}"));
            world.cluster.spec.topic_defaults.replication_factor = Some(replicas);
            heal(&mut world);
        }
        world.assert_at_rest(replicas);
        let (defaults, controller) = (&world.cluster.spec.topic_defaults, &world.controller);
        let copies = controller.copies(OFFSETS_TOPIC).unwrap().fewest;
        prop_assert!(copies >= defaults.replication_factor(replicas));
        prop_assert_eq!(controller.setting(MIN_ISR), defaults.min_in_sync_replicas(replicas));
        let zones = world.cluster.status.clone().unwrap().zones;
        let (wanted, count) = (&world.cluster.spec.rack.zones, i32::try_from(zones.len()).unwrap());
        prop_assert!(zones.iter().all(|zone| (zone.replicas * count - replicas).abs() < count));
        prop_assert!(wanted.is_empty() || zones.iter().all(|zone| wanted.contains(&zone.name)));
        prop_assert_eq!(world.settle(), []);
    }
}
