//! Larger disks, and new ones.

use klamm_crds::REPLACE_ANNOTATION;
use klamm_wire::NodeId;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::world::{World, crashing, deleted, parse, recovering, running_since_now};
use crate::cluster::{child::Kind, step::Step};

fn sized(size: &str) -> Value {
    json!({"replicas": 3, "storage": {"size": size}})
}

fn bind_all(world: &mut World, size: &str) {
    for claim in &mut world.observed.claims {
        claim.status = Some(parse(json!({"phase": "Bound", "capacity": {"storage": size}})));
    }
}

fn mark(world: &mut World, pod: &str, value: &str) {
    let claim = world.claim(&format!("data-{pod}"));
    claim.annotations_mut().insert(REPLACE_ANNOTATION.into(), value.into());
}

fn is_marked(world: &mut World, pod: &str) -> bool {
    world.claim(&format!("data-{pod}")).annotations().contains_key(REPLACE_ANNOTATION)
}

#[test]
fn growth_patches_the_claims_and_makes_the_sets_again_around_the_running_pods() {
    for steps in [1, 2, usize::MAX] {
        let mut world = World::with_data(sized("1Gi"));
        bind_all(&mut world, "1Gi");
        let pods = world.observed.pods.clone();
        (world.class_expands, world.cluster.spec) = (true, parse(sized("2Gi")));
        for _ in 0..20 {
            world.pass_cut_short(steps);
            world.tick();
            let has_orphans = world.observed.stateful_sets().count() < 3;
            assert!(!has_orphans || !world.evict("main-a-0"));
        }
        world.settle();
        world.assert_at_rest(3);
        assert_eq!(world.observed.pods, pods);
        let claim = &world.child(Kind::StatefulSet, "main-c")["spec"]["volumeClaimTemplates"][0];
        assert_eq!(claim["spec"]["resources"], json!({"requests": {"storage": "2Gi"}}));
        let grown = json!(world.claim("data-main-c-2000"));
        assert_eq!(grown["spec"]["resources"]["requests"]["storage"], "2Gi");
        assert_eq!(world.condition("StorageGrowthPending").reason, "Growing");

        bind_all(&mut world, "2Gi");
        world.settle();
        assert_eq!(world.condition("StorageGrowthPending").status, "False");
    }
}

#[test]
fn a_class_that_cannot_grow_is_reported_and_new_disks_get_the_new_size() {
    let mut world = World::with_data(sized("1Gi"));
    bind_all(&mut world, "1Gi");
    world.edit(sized("2Gi"));
    let growth = world.condition("StorageGrowthPending");
    assert_eq!((world.reason(), &*growth.reason), ("Running", "ExpansionRefused"));
    assert!(growth.message.contains("data-main-a-0") && growth.message.contains("forbids it"));
    assert_eq!(world.warnings("ExpansionRefused").len(), 1);

    mark(&mut world, "main-a-0", "true");
    world.finish_roll();
    assert!(!world.condition("StorageGrowthPending").message.contains("data-main-a-0"));
}

#[test]
fn disks_are_replaced_one_at_a_time_and_the_next_waits_for_the_refill() {
    let mut world = World::with_data(json!({"replicas": 3}));
    mark(&mut world, "main-a-0", "true");
    mark(&mut world, "main-b-1000", "true");
    assert_eq!(deleted(&world.settle()), ["main-a-0"]);
    assert!(!is_marked(&mut world, "main-a-0"));
    world.assert_not_ready("ReplacingDisk", "Waiting for main-a-0 to start");

    world.set_pod("main-a-0", recovering());
    world.controller.gate.behind.insert(NodeId(0));
    world.controller.gate.refilling.insert(NodeId(0));
    assert_eq!(world.settle(), []);
    world.assert_not_ready("Refilling", "main-a-0");

    (world.controller.gate.behind, world.controller.gate.refilling) = Default::default();
    assert_eq!(world.finish_roll(), ["main-b-1000"]);
    world.assert_at_rest(3);
}

#[test]
fn the_only_copy_of_a_partition_is_given_up_only_when_the_annotation_says_so() {
    for deletes_the_claim in [false, true] {
        let mut world = World::with_data(json!({"replicas": 3}));
        world.controller.create_topic("solo", 1);
        match deletes_the_claim {
            true => world.delete_claim("data-main-b-1000"),
            false => mark(&mut world, "main-b-1000", "true"),
        }
        // Neither a roll nor a drain may take the pod that holds the claim.
        assert_eq!(deleted(&world.edit(json!({"replicas": 3, "image": "new"}))), [""; 0]);
        assert!(!world.evict("main-b-1000"));
        world.assert_not_ready("ReplacingDisk", "solo-1, solo-4. To give up what only that disk");

        mark(&mut world, "main-b-1000", "discard-data");
        assert_eq!(world.finish_roll(), ["main-b-1000", "main-c-2000", "main-a-0"]);
        assert!(world.warnings("DataDiscarded")[0].ends_with("solo-1, solo-4."));
    }
}

#[test]
fn a_pod_on_a_dead_node_is_forced_only_for_the_annotation_and_after_its_grace_period() {
    let is_forced = |steps: Vec<Step>| steps.iter().any(|it| matches!(it, Step::ForcePod(_)));
    let mut world = World::with_data(json!({"replicas": 3}));
    world.pods_linger = true;
    world.set_pod("main-c-2000", recovering());
    world.delete_claim("data-main-c-2000");
    assert_eq!(deleted(&world.settle()), ["main-c-2000"]);
    mark(&mut world, "main-c-2000", "true");
    assert!(!is_forced(world.settle()));

    mark(&mut world, "main-c-2000", "false");
    world.second += 60;
    assert!(!is_forced(world.settle()));
    mark(&mut world, "main-c-2000", "true");
    assert!(is_forced(world.settle()));
    world.finish_roll();
    world.assert_at_rest(3);
}

#[test]
fn a_lost_disk_is_replaced_even_while_another_broker_is_down() {
    let mut world = World::with_data(json!({"replicas": 6}));
    world.set_pod("main-a-1", crashing("error"));
    world.set_pod("main-b-1001", crashing("error"));
    mark(&mut world, "main-b-1001", "true");
    assert_eq!(deleted(&world.settle()), ["main-b-1001"]);
}

#[test]
fn a_disk_is_replaced_while_the_other_brokers_cannot_be_ready_without_it() {
    let mut world = World::with_data(json!({"replicas": 3}));
    world.controller.gate.behind = [0, 1000].map(NodeId).into();
    world.set_all_pods(&running_since_now(&world));
    world.set_pod("main-c-2000", crashing("error"));
    mark(&mut world, "main-c-2000", "discard-data");
    world.second += 20;
    assert_eq!(deleted(&world.settle()), ["main-c-2000"]);
    assert_eq!(world.condition("Available").reason, "NoBrokerReady");
}

#[test]
fn a_replacement_that_waits_for_a_broker_lets_that_broker_be_healed() {
    for heals_by_roll in [false, true] {
        let mut world = World::with_data(json!({"replicas": 3}));
        world.controller.gate.behind.insert(NodeId(2000));
        mark(&mut world, "main-a-0", "true");
        match heals_by_roll {
            true => world.cluster.spec.image = Some("fixed".into()),
            false => mark(&mut world, "main-c-2000", "true"),
        }
        assert_eq!(deleted(&world.settle()), ["main-c-2000"]);
    }
}

#[test]
fn a_broker_that_never_registered_needs_no_permit_for_a_new_disk() {
    let mut world = World::with_data(json!({"replicas": 3}));
    world.edit(json!({"replicas": 4}));
    mark(&mut world, "main-a-1", "true");
    assert_eq!(deleted(&world.settle()), ["main-a-1"]);
}

#[test]
fn a_pod_that_was_made_without_a_claim_is_made_again() {
    let mut world = World::with_data(json!({"replicas": 3}));
    world.observed.claims.retain(|claim| claim.name_any() != "data-main-a-0");
    world.pod("main-a-0").spec.as_mut().unwrap().node_name = None;
    world.set_pod("main-a-0", json!({}));
    world.second += 15;
    world.settle();
    assert_eq!(world.observed.claims.len(), 3);
}

#[test]
fn an_annotation_that_is_not_understood_deletes_nothing() {
    let mut world = World::with_data(json!({"replicas": 3}));
    mark(&mut world, "main-a-0", "yes");
    assert_eq!(world.settle(), []);
    world.assert_not_ready("InvalidAnnotation", "true or discard-data on data-main-a-0");
}
