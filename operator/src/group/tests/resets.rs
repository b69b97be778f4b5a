use klamm_crds::{GroupProtocol::Classic, ResetPhase};
use serde_json::json;

use super::{
    coordinator::SESSION,
    world::{PROTOCOLS, World, outsider, pod_spec},
};
use crate::report::Problem;

fn phase(world: &World) -> Option<ResetPhase> {
    world.status().offset_reset.as_ref().map(|reset| reset.phase)
}

#[test]
fn a_reset_stops_the_workload_moves_the_offsets_and_starts_it() {
    for protocol in PROTOCOLS {
        let mut world = World::running(protocol, "v1");
        world.coordinator.committed = 77;
        world.ask_for_reset("first");
        world.run(1);
        assert_eq!(phase(&world), Some(ResetPhase::Stopping));
        assert!(world.until(|world| world.ready().status == "True") < SESSION / 2);
        let done = world.status().offset_reset.clone().unwrap();
        assert_eq!((done.phase, done.previous_offsets[0].offset), (ResetPhase::Done, 77));
        assert_eq!((world.coordinator.committed, world.readers()), (0, 3));
        assert_eq!(world.told("OffsetsReset").len(), 1);
        world.assert_at_rest();
    }
}

#[test]
fn a_reset_survives_the_operators_death_at_every_write() {
    for (second, writes) in (0..10).flat_map(|second| (0..3).map(move |writes| (second, writes))) {
        let mut world = World::running(Classic, "v1");
        world.coordinator.committed = 77;
        world.ask_for_reset("first");
        world.run(second);
        world.tick();
        world.pass_cut_short(writes);
        world.until_ready();
        let done = world.status().offset_reset.clone().unwrap();
        assert_eq!((done.previous_offsets[0].offset, world.readers()), (77, 3));
    }
}

#[test]
fn a_used_id_stops_nothing_even_when_the_status_is_lost() {
    let mut world = World::running(Classic, "v1");
    for id in ["first", "second"] {
        world.ask_for_reset(id);
        world.until_ready();
    }
    let generation = world.coordinator.generation;
    (world.group.status, world.coordinator.committed) = (None, 5);
    world.ask_for_reset("first");
    world.run(30);
    assert_eq!(phase(&world), Some(ResetPhase::Done));
    assert_eq!((world.coordinator.committed, world.coordinator.generation), (5, generation));
}

#[test]
fn a_reset_waits_for_members_that_run_elsewhere_and_leaves_the_workload_up_meanwhile() {
    for (mut world, pods) in [(World::new(json!({})), 0), (World::running(Classic, "v1"), 3)] {
        world.outsiders.push(outsider("laptop"));
        world.ask_for_reset("first");
        world.run(100);
        assert_eq!((phase(&world), world.readers()), (Some(ResetPhase::Waiting), pods));
        assert_eq!(world.ready().reason, "ResetWaiting");
        assert!(world.ready().message.contains("laptop"));
        world.outsiders.clear();
        world.until_ready();
        assert_eq!((phase(&world), world.readers()), (Some(ResetPhase::Done), pods));
    }
}

#[test]
fn a_reset_that_cannot_run_stops_nothing() {
    let mut world = World::running(Classic, "v1");
    let generation = world.coordinator.generation;
    world.bad_reset = Some(Problem::fault("InvalidOffsetReset", "no such partition"));
    world.ask_for_reset("first");
    world.run(30);
    assert_eq!(world.ready().reason, "InvalidOffsetReset");
    assert_eq!(world.coordinator.generation, generation);
}

#[test]
fn a_reset_that_is_withdrawn_starts_the_workload_again() {
    let mut world = World::running(Classic, "v1");
    world.ask_for_reset("first");
    world.run(2);
    world.edit(|group| group.spec.offset_reset = None);
    world.until_ready();
    assert_eq!((phase(&world), world.readers(), world.coordinator.resets.len()), (None, 3, 0));
}

#[test]
fn a_new_workload_neither_starts_before_its_reset_nor_removes_its_namesakes() {
    let mut world = World::new(json!({"workload": {"template": {"spec": pod_spec("v1")}}}));
    world.outsiders.push(outsider("billing-0"));
    world.ask_for_reset("first");
    world.run(100);
    assert_eq!((&*world.ready().reason, world.images().len()), ("ResetWaiting", 0));
    world.outsiders.clear();
    world.until_ready();
    assert_eq!((phase(&world), world.readers()), (Some(ResetPhase::Done), 1));
}

#[test]
fn a_reset_that_the_brokers_refused_is_not_tried_again_with_each_edit() {
    let mut world = World::running(Classic, "v1");
    world.ask_for_reset("first");
    let refusal = Problem::fault("InvalidOffsetReset", "too many ids");
    world.memory.refused_reset = world.group.spec.offset_reset.clone().zip(Some(refusal));
    world.scale(4);
    world.run(30);
    assert_eq!((world.readers(), world.coordinator.resets.len()), (4, 0));
}
