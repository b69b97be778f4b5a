//! Random edits, evictions, failures and operator deaths. The world itself fails any deletion of a
//! running broker's pod that has no permit, and any restart or eviction beside another.

use klamm_crds::{PAUSED_ANNOTATION, REPLACE_ANNOTATION, RESTART_ANNOTATION, RollUnit};
use kube::ResourceExt;
use proptest::{
    collection::vec,
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::world::{World, crashing, id_of, ready};
use crate::cluster::pods;

#[derive(Clone, Debug)]
enum Event {
    Image(u8),
    Setting(&'static str, u8),
    RestartAll(u8),
    ByZone(bool),
    LargerDisks,
    OneMoreBroker,
    Pause(bool),
    Restart,
    Replace,
    Evict,
    EvictInMidPass,
    Crash,
    Lag,
    Silence(bool),
    Linger(bool),
    /// Every pod starts, and every replica catches up.
    Recover,
}

fn event() -> impl Strategy<Value = Event> {
    let rarely = || prop::bool::weighted(0.3);
    prop_oneof![
        5 => (0..3u8).prop_map(Event::Image),
        2 => (prop::sample::select(&["a", "live.a"][..]), 0..2u8).prop_map(|it| Event::Setting(it.0, it.1)),
        1 => (0..2u8).prop_map(Event::RestartAll),
        1 => any::<bool>().prop_map(Event::ByZone),
        1 => Just(Event::LargerDisks),
        1 => Just(Event::OneMoreBroker),
        1 => rarely().prop_map(Event::Pause),
        1 => Just(Event::Restart),
        1 => Just(Event::Replace),
        4 => Just(Event::Evict),
        6 => Just(Event::EvictInMidPass),
        1 => Just(Event::Crash),
        1 => Just(Event::Lag),
        1 => rarely().prop_map(Event::Silence),
        1 => rarely().prop_map(Event::Linger),
        8 => Just(Event::Recover),
    ]
}

/// For each pass, the steps after which the operator dies, and whether Kubernetes acts after it.
fn passes() -> impl Strategy<Value = Vec<(usize, bool)>> {
    vec((prop_oneof![3 => Just(usize::MAX), 1 => 0..3usize], prop::bool::weighted(0.8)), 0..5)
}

fn happen(world: &mut World, event: Event, pod: String) {
    let (metadata, spec) = (&mut world.cluster.metadata, &mut world.cluster.spec);
    let mut annotate =
        |name: &str, value| metadata.annotations.get_or_insert_default().insert(name.into(), value);
    match event {
        Event::Image(number) => spec.image = Some(format!("broker:{number}")),
        Event::Setting(name, value) => _ = spec.config.0.insert(name.into(), value.into()),
        Event::RestartAll(value) => _ = annotate(RESTART_ANNOTATION, value.to_string()),
        Event::ByZone(by_zone) => spec.roll.by = by_zone.then_some(RollUnit::Zone),
        Event::LargerDisks => {
            spec.storage.size = Some(format!("{}Gi", 10 + world.second).as_str().into())
        }
        Event::OneMoreBroker => spec.replicas += 1,
        Event::Pause(is_paused) => _ = annotate(PAUSED_ANNOTATION, is_paused.to_string()),
        Event::Restart => {
            _ = world.pod(&pod).annotations_mut().insert(RESTART_ANNOTATION.into(), "x".into())
        }
        Event::Replace => {
            let claim = world.claim(&format!("data-{pod}"));
            claim.annotations_mut().insert(REPLACE_ANNOTATION.into(), "true".into());
        }
        Event::Evict => _ = world.evict(&pod),
        Event::EvictInMidPass => world.eviction_in_mid_pass = Some(pod),
        Event::Crash => world.set_pod(&pod, crashing("error")),
        Event::Lag => _ = world.controller.gate.behind.insert(id_of(&pod)),
        Event::Silence(is_silent) => world.controller.is_silent = is_silent,
        Event::Linger(linger) => world.pods_linger = linger,
        Event::Recover => {
            world.pod_names().iter().for_each(|pod| world.set_pod(pod, ready()));
            world.controller.gate.behind.clear();
        }
    }
    world.register();
}

proptest! {
    #![proptest_config(Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn the_gate_is_never_exceeded_and_every_roll_ends(
        replicas in 3..7i32,
        turns in vec((event(), any::<Index>(), passes()), 1..20),
    ) {
        let mut world = World::with_data(json!({"replicas": replicas, "image": "broker:0"}));
        for (event, pod, passes) in turns {
            world.tick();
            let pod = pod.get(&world.pod_names()).clone();
            happen(&mut world, event, pod);
            for (steps, ticks) in passes {
                world.pass_cut_short(steps);
                if ticks {
                    world.tick();
                }
            }
        }

        for event in [Event::Pause(false), Event::Silence(false), Event::Linger(false), Event::Recover] {
            happen(&mut world, event, String::new());
        }
        world.finish_roll();
        world.assert_at_rest(world.cluster.spec.replicas);
        for set in world.observed.stateful_sets() {
            let mut pods = world.observed.pods.iter().filter(|it| it.0.starts_with(&set.name_any()));
            prop_assert!(pods.all(|(_, pod)| pods::is_outdated(pod, set) == Some(false)));
        }
        let marked = world.observed.claims.iter().filter(|it| !it.annotations().is_empty());
        prop_assert_eq!(marked.count(), 0);
        prop_assert_eq!(world.settle(), []);
    }
}
