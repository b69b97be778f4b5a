//! Random edits, crashes and operator deaths. The world itself fails any removal of a member that
//! runs, and any reset that is repeated or meets a member.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};

use super::world::{PROTOCOLS, World};
use crate::report::Problem;

#[derive(Clone, Debug)]
enum Event {
    Image(&'static str),
    Scale(i32),
    Reset(u8),
    Crash(Index),
    Evict(Index),
    Outage(bool),
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        4 => select(&["v1", "v2", "v3", "deaf", "absent", ""][..]).prop_map(Event::Image),
        3 => (0..6).prop_map(Event::Scale),
        1 => (0..3u8).prop_map(Event::Reset),
        1 => any::<Index>().prop_map(Event::Crash),
        1 => any::<Index>().prop_map(Event::Evict),
        1 => prop::bool::weighted(0.3).prop_map(Event::Outage),
    ]
}

/// For each second, the writes after which the operator dies.
fn seconds() -> impl Strategy<Value = Vec<usize>> {
    vec(prop_oneof![6 => Just(usize::MAX), 1 => 0..3usize], 0..20)
}

fn happen(world: &mut World, event: Event) {
    let (now, count) = (world.now, world.kubernetes.pods.len().max(1));
    let mut pods = world.kubernetes.pods.values_mut();
    match event {
        Event::Image(image) => world.set_image(image),
        Event::Scale(replicas) => world.scale(replicas),
        Event::Reset(id) => world.ask_for_reset(&id.to_string()),
        Event::Crash(pod) => pods.nth(pod.index(count)).into_iter().for_each(|it| it.crash(now)),
        Event::Evict(pod) => {
            pods.nth(pod.index(count)).into_iter().for_each(|it| it.deleted = Some(now));
        }
        Event::Outage(is_on) => world.outage = is_on.then(|| Problem::fault("KafkaError", "down")),
    }
}

/// The operator stops a pod that reads only while all the others read.
fn pass(world: &mut World, writes: usize) {
    let replicas = world.kubernetes.set.as_ref().unwrap()["spec"]["replicas"].as_u64().unwrap();
    let before = world.readers();
    world.pass_cut_short(writes);
    let after = world.readers();
    assert!(after == before || (after + 1 == before && before as u64 >= replicas));
}

proptest! {
    #![proptest_config(Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn at_most_one_reader_is_stopped_and_the_workload_converges(
        protocol in select(&PROTOCOLS[..]),
        turns in vec((event(), seconds()), 1..12),
    ) {
        let mut world = World::running(protocol, "v1");
        for (event, seconds) in turns {
            happen(&mut world, event);
            for writes in seconds {
                world.tick();
                pass(&mut world, writes);
            }
        }

        happen(&mut world, Event::Outage(false));
        world.set_image("last");
        world.until_ready();
        let replicas = world.group.spec.workload.as_ref().unwrap().replicas().try_into().unwrap();
        prop_assert_eq!(world.images(), vec!["last"; replicas]);
        prop_assert_eq!((world.readers(), world.coordinator.members.len()), (replicas, replicas));
        let reset = world.group.spec.offset_reset.as_ref();
        prop_assert!(reset.is_none_or(|it| world.coordinator.resets.contains_key(&it.id)));
    }

    #[test]
    fn edits_of_the_template_and_operator_deaths_cause_no_rebalance(
        protocol in select(&PROTOCOLS[..]),
        turns in vec((select(&["v1", "v2", "v3", ""][..]), seconds()), 1..8),
    ) {
        let mut world = World::running(protocol, "v1");
        let generation = world.coordinator.generation;
        for (image, seconds) in turns {
            world.set_image(image);
            for writes in seconds {
                world.tick();
                pass(&mut world, writes);
            }
        }
        world.set_image("last");
        world.until_ready();
        prop_assert_eq!((world.images(), world.coordinator.generation), (vec!["last"; 3], generation));
    }
}
