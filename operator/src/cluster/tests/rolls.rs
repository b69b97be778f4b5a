//! Restarts of running brokers.

use klamm_crds::{PAUSED_ANNOTATION, RESTART_ANNOTATION};
use klamm_wire::NodeId;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::world::{
    World, container, deleted, parse, ready, recovering, replaced, running_since_now,
};
use crate::cluster::step::Step;

const NONE: [&str; 0] = [];

fn on(image: &str, replicas: i32) -> Value {
    json!({"replicas": replicas, "image": image})
}

#[test]
fn brokers_restart_one_at_a_time_and_the_controller_last() {
    let mut world = World::with_data(on("old", 6));
    assert_eq!(deleted(&world.edit(on("new", 6))), ["main-b-1000"]);
    let roll = world.roll();
    assert_eq!(
        (&*roll.pods[0], &*roll.reason, roll.pods_left),
        ("main-b-1001", "the image changed", 5)
    );
    world.assert_not_ready("Rolling", "Waiting for main-b-1000 to start and register");
    assert_eq!(world.condition("Available").status, "True");

    let rest = ["main-b-1001", "main-c-2000", "main-c-2001", "main-a-1", "main-a-0"];
    assert_eq!(world.finish_roll(), rest);
    world.assert_at_rest(6);
    assert!(world.events.iter().all(|event| !event.is_warning), "{:?}", world.events);
}

#[test]
fn the_reason_names_what_changed() {
    for (field, value, reason) in [
        ("resources", json!({"limits": {"memory": "1Gi"}}), "the resources changed"),
        ("pod", json!({"labels": {"team": "data"}}), "the pod template changed"),
        ("imagePullPolicy", json!("Never"), "the pod template changed"),
    ] {
        let mut world = World::with_data(json!({"replicas": 3}));
        world.edit(json!({"replicas": 3, field: value}));
        assert_eq!(world.roll().reason, reason);
    }
}

#[test]
fn the_roll_goes_on_and_ends_only_when_a_broker_is_in_sync_and_leads_again() {
    let mut world = World::with_data(on("old", 3));
    world.edit(on("new", 3));
    for (pod, id) in [("main-b-1000", 1000), ("main-c-2000", 2000), ("main-a-0", 0)] {
        world.controller.gate.behind.insert(NodeId(id));
        assert_eq!(deleted(&world.start_all()), NONE);
        world.assert_not_ready("Rolling", &format!("{pod} to be back in sync"));
        assert!(world.roll().blocking_partitions.contains(&"orders-0".to_owned()));

        world.controller.gate.behind.clear();
        world.controller.is_slow = true;
        assert_eq!(deleted(&world.settle()), NONE);
        world.assert_not_ready("Rolling", &format!("{pod} to lead its partitions again"));
        world.controller.is_slow = false;
        world.settle();
    }
    world.assert_at_rest(3);
}

#[test]
fn a_denied_permit_is_explained_and_blocks_nothing_else() {
    let mut world = World::with_data(on("old", 3));
    world.controller.gate.permits.insert(NodeId(2000), "someone".into());
    assert_eq!(deleted(&world.edit(on("new", 3))), NONE);
    world.assert_not_ready("Rolling", "Waiting for the controller's permit: someone holds it");

    world.class_expands = true;
    world.claim("data-main-a-0").status = Some(parse(json!({"phase": "Bound"})));
    let mut spec = on("new", 4);
    spec["storage"] = json!({"size": "20Gi"});
    spec["config"] = json!({"live.key": 1});
    let steps = world.edit(spec);
    assert!(steps.iter().any(|step| matches!(step, Step::GrowClaim { .. })));
    assert_eq!((world.pod_names().len(), world.controller.setting("live.key")), (4, 1));

    world.controller.gate.permits.clear();
    assert_eq!(world.finish_roll().len(), 3);
}

#[test]
fn nothing_restarts_while_the_controller_is_silent() {
    let mut world = World::with_data(on("old", 3));
    world.controller.is_silent = true;
    assert_eq!(deleted(&world.edit(on("new", 3))), NONE);
    assert_eq!(world.roll().waiting_for, "the controller to answer");
}

#[test]
fn a_second_edit_restarts_no_second_broker_meanwhile() {
    let mut world = World::with_data(on("old", 3));
    world.edit(on("new", 3));
    world.set_pod("main-b-1000", recovering());
    assert_eq!(deleted(&world.edit(on("newer", 3))), NONE);
    assert_eq!(world.finish_roll(), ["main-b-1000", "main-c-2000", "main-a-0"]);
}

#[test]
fn a_bad_image_stops_at_the_first_pod_and_reverting_it_heals() {
    let mut world = World::with_data(json!({"replicas": 6}));
    world.edit(on("typo", 6));
    let waiting = json!({"waiting": {"reason": "ImagePullBackOff", "message": "no typo"}});
    world.set_pod("main-b-1000", container(waiting, json!({})));
    assert_eq!(world.settle(), []);
    world.assert_not_ready("ImagePullFailed", "main-b-1000: ImagePullBackOff: no typo");

    assert_eq!(replaced(&world.edit(json!({"replicas": 6}))), ["main-b-1000"]);
    assert_eq!(world.finish_roll(), NONE);
    world.assert_at_rest(6);
}

#[test]
fn reverting_also_heals_a_broker_that_runs_and_never_registers_or_never_catches_up() {
    for (replicas, registers) in [(3, false), (3, true), (2, false)] {
        let mut world = World::with_data(on("old", replicas));
        world.edit(on("bad", replicas));
        world.set_pod("main-b-1000", running_since_now(&world));
        world.controller.is_silent = replicas == 2;
        if registers {
            world.controller.gate.behind.insert(NodeId(1000));
        } else {
            assert_eq!(deleted(&world.edit(on("old", replicas))), NONE);
            world.second += 60;
        }
        assert_eq!(deleted(&world.edit(on("old", replicas))), ["main-b-1000"]);
    }
}

#[test]
fn a_broker_that_is_recovering_is_waited_for_and_never_restarted() {
    let mut world = World::with_data(on("old", 3));
    world.set_pod("main-c-2000", running_since_now(&world));
    world.second += 1_000_000;
    assert_eq!(deleted(&world.edit(on("new", 3))), NONE);
    world.assert_not_ready("Rolling", "main-c-2000 to recover its logs");
    assert!(!world.events.last().unwrap().is_warning);

    let status = world.pod("main-c-2000").status.clone();
    assert_eq!(deleted(&world.set_all_pods(&json!(status))), NONE);
}

#[test]
fn a_permit_that_an_operator_died_with_is_used_or_returned() {
    for (image, restarts) in [("new", 3), ("old", 0)] {
        let mut world = World::with_data(on("old", 3));
        world.cluster.spec = parse(on("new", 3));
        while world.controller.gate.permits.is_empty() {
            world.pass_cut_short(1);
            world.tick();
        }
        world.cluster.spec = parse(on(image, 3));
        assert_eq!(world.finish_roll().len(), restarts);
        world.assert_at_rest(3);
    }
}

#[test]
fn what_can_never_pass_the_gate_is_warned_of_and_holds_nothing_up() {
    let mut world = World::with_data(on("old", 3));
    world.controller.create_topic("solo", 1);
    world.edit(on("new", 3));
    world.finish_roll();
    assert_eq!(world.warnings("TopicsExposed").len(), 3);
    assert!(world.warnings("TopicsExposed")[0].ends_with("min ISR: solo."));
    assert_eq!(world.warnings("QuorumExposed"), NONE);

    for replicas in [1, 2] {
        let mut world = World::with_data(on("old", replicas));
        world.edit(on("new", replicas));
        world.finish_roll();
        assert_eq!(world.warnings("QuorumExposed").len(), replicas as usize);
        world.assert_at_rest(replicas);
    }
}

#[test]
fn a_zone_restarts_at_once_if_the_permit_allows_and_else_one_by_one() {
    let by_zone = |image: &str| json!({"replicas": 6, "image": image, "roll": {"by": "Zone"}});
    let mut world = World::running(by_zone("old"));
    world.controller.voters = [0, 1000, 2000].map(NodeId).into();
    assert_eq!(deleted(&world.edit(by_zone("new"))), ["main-b-1000", "main-b-1001"]);
    assert_eq!(deleted(&world.start_all()), ["main-c-2000", "main-c-2001"]);
    assert_eq!(deleted(&world.start_all()), ["main-a-1", "main-a-0"]);
    world.start_all();

    world.controller.topics.insert("lopsided".into(), vec![[0, 1000, 1001].map(NodeId).into()]);
    assert_eq!(deleted(&world.edit(by_zone("newer"))), ["main-b-1000"]);
    assert_eq!(deleted(&world.start_all()), ["main-b-1001"]);
    assert_eq!(deleted(&world.start_all()), ["main-c-2000", "main-c-2001"]);
}

#[test]
fn each_new_value_of_the_annotation_restarts_every_broker_and_its_removal_none() {
    let mut world = World::with_data(json!({"replicas": 3}));
    let restarted_for = |world: &World| world.cluster.status.clone().unwrap().restarted_for;
    for value in ["first", "second"] {
        world.cluster.annotations_mut().insert(RESTART_ANNOTATION.into(), value.into());
        world.settle();
        assert_eq!(world.roll().reason, "klamm.dev/restart asks for it");
        assert_ne!(restarted_for(&world).as_deref(), Some(value));
        assert_eq!((world.finish_roll().len(), restarted_for(&world)), (2, Some(value.into())));
    }
    world.cluster.annotations_mut().clear();
    assert_eq!(world.settle(), []);

    world.pod("main-a-0").annotations_mut().insert(RESTART_ANNOTATION.into(), String::new());
    assert_eq!(world.finish_roll(), ["main-a-0"]);
    world.assert_at_rest(3);
}

#[test]
fn a_paused_cluster_is_only_reported_on_and_its_roll_resumes() {
    let mut world = World::with_data(on("old", 3));
    world.edit(on("new", 3));
    world.cluster.annotations_mut().insert(PAUSED_ANNOTATION.into(), "true".into());
    world.set_pod("main-b-1000", ready());
    assert_eq!(world.edit(on("new", 4)), []);
    world.assert_not_ready("Paused", PAUSED_ANNOTATION);
    assert_eq!((&*world.condition("Available").status, world.roll().pods_left), ("True", 2));

    world.cluster.annotations_mut().insert(PAUSED_ANNOTATION.into(), "false".into());
    assert_eq!(world.finish_roll().len(), 2);
    world.assert_at_rest(4);
}
