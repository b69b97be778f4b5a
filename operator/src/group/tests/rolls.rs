use klamm_crds::GroupProtocol::{Classic, Consumer};
use serde_json::json;

use super::world::{PROTOCOLS, World, outsider, pod_spec};
use crate::{group::memory::Memory, report::Problem};

/// Rolls to `image`, with two of the three pods reading throughout.
#[track_caller]
fn roll(world: &mut World, image: &str) {
    world.set_image(image);
    world.until(|world| {
        assert!(world.readers() >= 2, "{:#?}", world.status());
        world.ready().status == "True"
    });
    assert_eq!((world.images(), world.readers()), (vec![image; 3], 3));
}

#[test]
fn a_roll_restarts_one_pod_at_a_time_and_keeps_the_generation() {
    for protocol in PROTOCOLS {
        let mut world = World::running(protocol, "v1");
        let generation = world.coordinator.generation;
        roll(&mut world, "v2");
        assert_eq!(world.restarted, [2, 1, 0]);
        assert_eq!(world.status().generation, Some(generation));
        assert_eq!(world.status().roll, None);
        assert!(world.notices.iter().all(|it| !it.is_warning), "{:?}", world.notices);
        world.assert_at_rest();
    }
}

#[test]
fn a_ready_pod_that_does_not_join_stops_the_roll_and_a_revert_heals_it() {
    for (image, cause) in [("deaf", "has not joined the group"), ("absent", "no such image")] {
        for protocol in PROTOCOLS {
            let mut world = World::running(protocol, "v1");
            world.set_image(image);
            world.run(300);
            assert_eq!(world.images(), ["v1", "v1", image]);
            assert_eq!(world.ready().reason, "RollStalled");
            assert!(world.ready().message.contains(cause), "{}", world.ready().message);
            let stalled = world.status().roll.clone().unwrap();
            assert_eq!((stalled.pod.as_deref(), stalled.pods_left), (Some("billing-2"), 2));

            roll(&mut world, "v1");
            assert_eq!(world.restarted, [2, 2]);
        }
    }
}

#[test]
fn a_template_that_kubernetes_refuses_touches_no_pod_and_still_lets_them_scale() {
    let mut world = World::running(Classic, "v1");
    world.set_image("");
    world.scale(4);
    world.run(60);
    assert_eq!((world.images(), &*world.ready().reason), (vec!["v1"; 4], "InvalidTemplate"));
    assert_eq!(world.restarted, [0; 0]);
}

#[test]
fn no_pod_restarts_while_the_brokers_are_silent() {
    let mut world = World::running(Classic, "v1");
    world.set_image("v2");
    world.until(|world| !world.restarted.is_empty());
    world.outage = Some(Problem::fault("ClusterUnreachable", "no answer"));
    world.run(120);
    assert_eq!(world.images(), ["v1", "v1", "v2"]);
    world.outage = None;
    roll(&mut world, "v2");
}

#[test]
fn a_new_operator_rolls_nothing_and_a_hand_edit_of_the_set_is_undone() {
    let mut world = World::running(Classic, "v1");
    world.memory = Memory::default();
    world.options.operator_image = "operator:next".into();
    world.run(60);
    world.kubernetes.edit(|spec| spec["template"]["spec"]["containers"][0]["image"] = "x".into());
    world.run(60);
    let template = &world.kubernetes.set.as_ref().unwrap()["spec"]["template"];
    assert_eq!(template["spec"]["containers"][0]["image"], "v1");
    assert_eq!((&*world.ready().reason, world.restarted.len()), ("Running", 0));
}

#[test]
fn a_killed_process_is_removed_only_under_the_protocol_that_needs_it() {
    for (protocol, removals) in [(Classic, 0), (Consumer, 1)] {
        let mut world = World::running(protocol, "v1");
        let generation = world.coordinator.generation;
        world.kubernetes.pods.get_mut(&1).unwrap().crash(world.now);
        assert!(world.until(|world| world.readers() == 3) < 10);
        assert_eq!(world.told("DeadMemberRemoved").len(), removals);
        assert_eq!(world.coordinator.generation == generation, removals == 0);
    }
}

#[test]
fn springs_threads_count_as_their_pods_and_a_lookalike_does_not() {
    let mut world = World::running(Classic, "spring");
    let pods: Vec<_> = world.status().members.iter().map(|it| it.pod.clone().unwrap()).collect();
    assert_eq!(pods, [0, 0, 1, 1, 2, 2].map(|ordinal| format!("billing-{ordinal}")));

    let mut world_with_neighbour = World::running(Classic, "v1");
    world_with_neighbour.outsiders = vec![outsider("billing-2-0"), outsider("billing-01")];
    world_with_neighbour.run(20);
    let members = &world_with_neighbour.status().members;
    assert_eq!(members.iter().filter(|it| it.pod.is_none()).count(), 2);

    let generation = world.coordinator.generation;
    world.edit_workload(|it| it.template.spec["containers"][0]["args"] = json!(["x"]));
    world.until_ready();
    assert_eq!((world.restarted.len(), world.coordinator.generation), (3, generation));
}

#[test]
fn an_application_that_ignores_its_instance_id_gets_one_warning_and_still_rolls() {
    for image in ["dynamic", "meshed"] {
        let mut world = World::running(Classic, image);
        world.run(100);
        assert_eq!(world.told("NotStatic").len(), 1, "{image}");
        roll(&mut world, "v2");
    }
}

#[test]
fn a_restart_near_the_session_timeout_gets_a_warning() {
    for protocol in PROTOCOLS {
        let mut world = World::running(protocol, "v1");
        roll(&mut world, "slow");
        let warnings = world.told("SlowRestart");
        assert_eq!(warnings.len(), 3, "{warnings:?}");
        assert!(warnings[0].contains("billing-2") && warnings[0].contains("of 60 s"));
    }
}

#[test]
fn a_pod_on_a_dead_node_holds_the_roll_up_and_is_named() {
    let mut world = World::running(Classic, "v1");
    world.set_image("v2");
    world.until(|world| !world.restarted.is_empty());
    world.kubernetes.pods.get_mut(&2).unwrap().is_lost = true;
    world.run(120);
    assert_eq!((&*world.ready().reason, world.restarted.len()), ("RollStalled", 1));
    assert!(world.ready().message.contains("billing-2 is past its grace period"));
}

#[test]
fn an_application_with_its_own_instance_id_behind_a_mesh_still_rolls() {
    let mut spec = pod_spec("renamed");
    spec["containers"][0]["env"] =
        json!([{"name": "KAFKA_GROUP_INSTANCE_ID", "value": "eu-$(POD)"}]);
    let mut world = World::new(json!({"workload": {"replicas": 3, "template": {"spec": spec}}}));
    world.until_ready();
    world.edit_workload(|it| it.template.spec["containers"][0]["args"] = json!(["x"]));
    world.until_ready();
    assert_eq!((world.restarted.len(), world.told("NotStatic").len()), (3, 0));
}
