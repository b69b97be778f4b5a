use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::json;

use super::world::{World, crashing, parse, ready, replaced};
use crate::cluster::{child::Kind, pods};

#[test]
fn scale_out_fills_the_emptiest_zone_and_restarts_nothing() {
    let mut world = World::running(json!({"replicas": 4}));
    let template = world.template("main-b");
    assert_eq!(replaced(&world.edit(json!({"replicas": 5}))), [""; 0]);
    world.assert_not_ready("Starting", "main-b-1001");
    world.start_all();
    assert_eq!((world.reason(), world.template("main-b")), ("Running", template));
}

#[test]
fn a_zone_gets_its_set_with_its_first_broker() {
    let mut world = World::running(json!({"replicas": 1}));
    assert_eq!(world.observed.stateful_sets().count(), 1);
    world.edit(json!({"replicas": 3}));
    assert_eq!(world.pod_names(), ["main-a-0", "main-b-1000", "main-c-2000"]);
    assert_eq!(world.identity().first_voters, [0]);
}

#[test]
fn an_edit_that_cannot_be_carried_out_is_reported_and_removes_nothing() {
    let original = json!({"replicas": 3, "storage": {"size": "1Gi"}});
    for (spec, reason, words) in [
        (json!({"replicas": 3, "rack": {"topologyKey": "k"}}), "ZoneChangeNotSupported", "label"),
        (json!({"replicas": 3, "storage": {"className": "ssd"}}), "StorageClassMismatch", "ssd"),
    ] {
        let mut world = World::running(original.clone());
        assert_eq!(world.edit(spec), []);
        world.assert_not_ready(reason, words);
        assert_eq!(world.condition("Available").status, "True");
        world.edit(original.clone());
        assert_eq!(world.reason(), "Running");
    }
}

#[test]
fn brokers_without_a_rack_get_none() {
    let mut world = World::new(json!({"replicas": 1}));
    world.observed.nodes = Ok(vec![parse(json!({}))]);
    world.settle();
    world.start_all();
    assert_eq!(world.edit(json!({"replicas": 2, "rack": {"zones": ["a"]}})), []);
    world.assert_not_ready("ZoneChangeNotSupported", "No broker is added");
}

#[test]
fn growth_that_is_not_applied_has_its_own_condition_and_leaves_the_cluster_ready() {
    let mut world = World::running(json!({"replicas": 1, "storage": {"size": "1Gi"}}));
    assert_eq!(world.edit(json!({"replicas": 1, "storage": {"size": "2Gi"}})), []);
    world.settle();
    let growth = world.condition("StorageGrowthPending");
    assert_eq!((world.reason(), &*growth.status), ("Running", "True"));
    assert!(growth.message.contains("data-main-a-0"), "{}", growth.message);
    assert_eq!(world.events.iter().filter(|event| event.is_warning).count(), 1);

    let grown = json!({"resources": {"requests": {"storage": "2Gi"}}});
    world.observed.claims[0].spec = Some(parse(grown));
    world.settle();
    assert_eq!(world.condition("StorageGrowthPending").status, "False");
}

#[test]
fn spelling_out_what_holds_already_is_no_edit() {
    let mut world = World::running(json!({"replicas": 3}));
    let rack = json!({"zones": ["c", "b", "a"]});
    assert_eq!(
        world.edit(json!({"replicas": 3, "rack": rack, "storage": {"size": "10240Mi"}})),
        []
    );
    assert_eq!(world.reason(), "Running");
}

#[test]
fn a_cluster_that_is_made_again_smaller_strands_no_disk() {
    let mut world = World::with_data(json!({"replicas": 4}));
    world.recreate(json!({"replicas": 3}));
    world.settle();
    assert_eq!(world.pod_names().len(), 4);
    world.start_all();
    world.assert_at_rest(3);
}

#[test]
fn a_set_that_was_scaled_by_hand_is_set_back_only_after_a_drain() {
    for by_hand in [0, 2] {
        let mut world = World::with_data(json!({"replicas": 3}));
        let set = world.observed.children.get_mut(&(Kind::StatefulSet, "main-b".into())).unwrap();
        set.data["spec"]["replicas"] = json!(by_hand);
        if by_hand > 1 {
            world.tick();
            world.set_pod("main-b-1001", ready());
            world.pass_cut_short(0);
            world.controller.create_topic("late", 3);
        }
        world.pass();
        assert_eq!(world.child(Kind::StatefulSet, "main-b")["spec"]["replicas"], by_hand.max(1));
        world.settle();
        world.assert_at_rest(3);
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 24,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_growth_or_crash_stops_a_running_broker_or_unbalances_the_zones(
        turns in vec((2..8i32, 0..3, 0..3, any::<prop::sample::Index>()), 1..6)
    ) {
        let mut world = World::running(json!({"replicas": 2}));
        let mut most = 2;
        for (replicas, image, setting, victim) in turns {
            world.set_pod(victim.get::<String>(&world.pod_names()), crashing("error"));
            let mut running = world.observed.pods.clone();
            running.retain(|_, pod| pods::is_ready(pod));

            let image = format!("broker:{image}");
            most = replicas.max(most);
            world.edit(json!({"replicas": most, "image": image, "config": {"a": setting}}));

            prop_assert!(running.iter().all(|(name, pod)| world.observed.pods[name] == *pod));
            let identity = world.identity();
            prop_assert_eq!(identity.broker_count(), most);
            prop_assert!(identity.zones.iter().all(|zone| (zone.brokers * 3 - most).abs() < 3));
            prop_assert_eq!(identity.first_voters, [0, 1000]);
            world.start_all();
        }
    }
}
