//! Node drains, by themselves and beside a roll.

use klamm_crds::PAUSED_ANNOTATION;
use klamm_wire::NodeId;
use kube::ResourceExt;
use serde_json::json;

use super::world::{World, deleted};
use crate::cluster::child::Kind;

#[test]
fn the_budget_allows_nothing_unless_the_cluster_is_at_rest() {
    type Trouble = fn(&mut World);
    let troubles: [(Trouble, &str); 3] = [
        (|it| _ = it.controller.gate.behind.insert(NodeId(0)), "main-a-0 to be back in sync"),
        (|it| _ = it.controller.gate.permits.insert(NodeId(0), "someone".into()), "someone"),
        (|it| it.controller.is_silent = true, "the controller to answer"),
    ];
    for (trouble, words) in troubles {
        let mut world = World::with_data(json!({"replicas": 3}));
        let well = world.controller.clone();
        trouble(&mut world);
        world.settle();
        let allowed = world.condition("EvictionAllowed");
        assert!(allowed.status == "False" && allowed.message.contains(words), "{allowed:?}");
        assert!(!world.evict("main-b-1000"));

        world.controller = well;
        world.settle();
        assert!(world.evict("main-b-1000") && !world.evict("main-c-2000"));
    }
}

#[test]
fn an_eviction_at_any_moment_of_a_rolls_start_takes_no_second_broker_down() {
    let mut granted = 0;
    for moment in 0..6 {
        let mut world = World::with_data(json!({"replicas": 3}));
        world.cluster.spec.image = Some("new".into());
        let mut restarted = 0;
        for pass in 0..10 {
            world.eviction_in_mid_pass = (pass == moment).then(|| "main-c-2000".into());
            restarted += deleted(&world.pass()).len();
            world.tick();
        }
        assert_eq!(world.taken_down.len(), 1);
        granted += usize::from(restarted == 0);
        world.finish_roll();
        world.assert_at_rest(3);
    }
    assert!((1..6).contains(&granted), "{granted}");
}

#[test]
fn an_open_budget_allows_one_eviction_at_any_size_even_with_no_operator_to_close_it() {
    for replicas in [1, 2, 3, 4, 6] {
        let mut world = World::with_data(json!({"replicas": replicas}));
        let pods = world.pod_names();
        world.observed.pods.remove(pods.last().unwrap());
        world.run_budget_controller();
        assert!(pods.iter().all(|pod| !world.evict(pod)), "{replicas}");
    }
}

#[test]
fn the_budget_is_not_worked_out_from_a_spec_that_is_not_in_force() {
    let mut world = World::with_data(json!({"replicas": 3}));
    world.edit(json!({"replicas": 1}));
    assert!(world.evict("main-a-0") && !world.evict("main-b-1000"));
}

#[test]
fn a_budget_that_the_operator_can_no_longer_watch_over_is_closed_once() {
    for is_paused in [false, true] {
        let mut world = World::with_data(json!({"replicas": 3}));
        if is_paused {
            world.cluster.annotations_mut().insert(PAUSED_ANNOTATION.into(), "true".into());
        } else {
            let file = world.observed.children.get_mut(&(Kind::ConfigMap, "main-config".into()));
            file.unwrap().data["data"]["accepted.json"] = "damaged".into();
        }
        assert_eq!(world.settle().len(), 1);
        assert!(!world.evict("main-a-0") && world.condition("EvictionAllowed").status == "False");

        world.observed.children.remove(&(Kind::PodDisruptionBudget, "main-brokers".into()));
        assert_eq!(world.settle(), []);
    }
}
