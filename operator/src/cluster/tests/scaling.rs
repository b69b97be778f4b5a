use serde_json::json;

use super::world::{World, parse, ready, replaced};
use crate::cluster::child::Kind;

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
