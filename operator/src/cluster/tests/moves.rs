//! Scale-out, scale-in and changes of zones, with data that has to follow.

use klamm_crds::RebalanceState;
use klamm_wire::{
    NodeId,
    messages::rebalance::{AlterRebalanceRequest, action},
};
use serde_json::{Value, json};

use super::{
    controller::PARTITION_BYTES,
    world::{World, container, crashing, parse, ready},
};
use crate::cluster::{child::Kind, step::Step};

fn size(replicas: i32) -> Value {
    json!({"replicas": replicas})
}

fn in_zones(replicas: i32, zones: &[&str]) -> Value {
    json!({"replicas": replicas, "rack": {"zones": zones}})
}

fn by_hand(replicas: i32) -> Value {
    json!({"replicas": replicas, "rebalance": {"auto": false}})
}

fn drain_by_hand(world: &mut World, ids: &[i32]) {
    let drain = Some(ids.iter().copied().map(NodeId).collect());
    let request = AlterRebalanceRequest {
        action: action::START,
        drain,
        throttle: 7000,
        ..Default::default()
    };
    world.controller.alter(&request).unwrap();
}

fn draining(world: &World) -> Vec<i32> {
    world.controller.draining.iter().map(|id| id.0).collect()
}

/// Six brokers on their way to five, at the moment that the removal of 2001 is recorded.
fn removal_recorded() -> World {
    let mut world = World::with_data(size(6));
    world.cluster.spec.replicas = 5;
    while world.identity().progress.removing.is_none() {
        world.tick();
        world.pass_cut_short(if world.controller.draining.is_empty() { usize::MAX } else { 1 });
    }
    world
}

#[test]
fn data_spreads_once_all_new_brokers_have_registered_and_only_once() {
    let mut world = World::with_data(size(3));
    world.edit(size(6));
    for pod in ["main-a-1", "main-b-1001"] {
        world.set_pod(pod, ready());
        world.settle();
        assert_eq!(world.controller.starts, 0);
    }
    world.controller.is_slow = true;
    world.start_all();
    world.assert_not_ready("Rebalancing", "Spreading");
    assert_eq!(world.controller.rebalance.as_ref().unwrap().throttle, 50 << 20);

    world.controller.is_slow = false;
    world.settle();
    world.assert_at_rest(6);
    assert_eq!((world.controller.starts, world.controller.replicas_on(NodeId(2001))), (1, 6));
}

#[test]
fn scale_in_drains_and_then_removes_one_broker_at_a_time() {
    let mut world = World::with_data(size(6));
    world.controller.is_slow = true;
    world.edit(size(3));
    assert_eq!((draining(&world), world.pod_names().len()), (vec![1, 1001, 2001], 6));
    world.assert_not_ready("ScalingIn", "1, 1001, 2001");

    world.controller.is_slow = false;
    world.pods_linger = true;
    world.settle();
    assert_eq!((world.identity().broker_count(), world.controller.registered.len()), (5, 6));
    world.assert_not_ready("ScalingIn", "dead node");

    world.pods_linger = false;
    world.settle();
    world.assert_at_rest(3);
    assert_eq!((world.controller.starts, world.observed.claims.len()), (1, 6));

    world.edit(size(6));
    world.start_all();
    world.assert_at_rest(6);
}

#[test]
fn an_empty_broker_stays_until_it_has_lost_its_vote() {
    let mut world = World::running(size(4));
    world.controller.voters = [0, 1, 1000].map(NodeId).into();
    world.controller.is_slow = true;
    world.edit(size(3));
    assert_eq!((draining(&world), world.pod_names().len()), (vec![1], 4));
    world.controller.is_slow = false;
    world.settle();
    world.assert_at_rest(3);
}

#[test]
fn a_topic_that_forbids_scale_in_is_named_and_nothing_is_removed() {
    let mut world = World::with_data(size(5));
    world.controller.create_topic("wide", 4);
    world.edit(size(3));
    world.assert_not_ready("ScaleInBlocked", "Topic 'wide'");
    assert_eq!((draining(&world), world.pod_names().len()), (vec![], 5));

    world.controller.topics.remove("wide");
    world.settle();
    world.assert_at_rest(3);
}

#[test]
fn reverting_ends_only_the_operators_own_drains() {
    let mut world = World::with_data(size(7));
    world.controller.is_slow = true;
    drain_by_hand(&mut world, &[1000]);
    assert_eq!(world.settle(), []);
    assert_eq!((world.reason(), &*world.condition("Rebalancing").status), ("Running", "True"));

    world.edit(size(6));
    assert_eq!(draining(&world), [2, 1000]);
    world.edit(size(7));
    assert_eq!(draining(&world), [1000]);
    assert_eq!(world.controller.rebalance.as_ref().unwrap().throttle, 7000);
}

#[test]
fn a_cancelled_drain_is_taken_up_again_but_a_cancelled_spreading_is_not() {
    let mut world = World::with_data(size(3));
    world.controller.is_slow = true;
    world.edit(size(6));
    world.start_all();
    world.controller.rebalance = None;
    world.settle();
    assert_eq!((world.reason(), world.controller.starts), ("Running", 1));

    let mut world = World::with_data(size(6));
    world.controller.is_slow = true;
    world.edit(size(3));
    world.controller.rebalance = None;
    world.controller.is_slow = false;
    world.settle();
    world.assert_at_rest(3);
}

#[test]
fn moves_that_a_person_chose_end_before_the_data_is_spread() {
    let mut world = World::with_data(size(3));
    world.controller.chosen_moves = 1;
    world.edit(size(4));
    world.start_all();
    world.assert_not_ready("Rebalancing", "once the moves under way have ended");
    world.controller.chosen_moves = 0;
    world.settle();
    assert_eq!((world.reason(), world.controller.starts), ("Running", 1));
}

#[test]
fn a_removal_that_was_cut_short_is_finished_or_taken_back() {
    let mut world = removal_recorded();
    world.settle();
    world.assert_at_rest(5);

    for passes in 0..5 {
        let mut world = removal_recorded();
        for _ in 0..passes {
            world.pass();
            world.tick();
        }
        world.edit(size(6));
        world.start_all();
        world.assert_at_rest(6);
    }
}

#[test]
fn a_second_scale_in_names_no_broker_that_has_just_been_unregistered() {
    let mut world = removal_recorded();
    world.pass();
    world.tick();
    world.edit(size(4));
    world.assert_at_rest(4);
}

#[test]
fn a_removal_rests_on_no_earlier_read() {
    let mut world = removal_recorded();
    world.controller.is_silent = true;
    world.settle();
    assert_eq!((world.pod_names().len(), world.identity().broker_count()), (6, 6));

    let mut world = removal_recorded();
    world.controller.draining.clear();
    world.controller.create_topic("late", 3);
    world.pass();
    assert_eq!(world.child(Kind::StatefulSet, "main-c")["spec"]["replicas"], 2);
    world.settle();
    world.assert_at_rest(5);
}

#[test]
fn a_broker_returns_if_no_controller_answers_after_it_has_stopped() {
    let mut world = removal_recorded();
    world.pass();
    world.controller.is_silent = true;
    world.settle();
    assert_eq!(world.pod_names().len(), 5);
    world.second += 60;
    world.settle();
    assert_eq!(world.pod_names().len(), 6);
}

#[test]
fn a_broker_that_never_came_up_is_the_first_to_go() {
    let mut world = World::with_data(size(3));
    world.edit(size(5));
    world.set_pod("main-a-1", crashing("error"));
    world.set_pod("main-b-1001", ready());
    world.edit(size(4));
    assert_eq!(world.pod_names(), ["main-a-0", "main-b-1000", "main-b-1001", "main-c-2000"]);
    world.assert_at_rest(4);
}

#[test]
fn a_broker_that_has_just_started_gets_a_minute_to_register() {
    let mut world = World::with_data(size(3));
    world.edit(size(4));
    let started = json!({"running": {"startedAt": world.now().to_string()}});
    world.set_pod("main-a-1", container(started, json!({})));
    world.edit(size(3));
    assert_eq!(world.pod_names().len(), 4);
    world.second += 60;
    world.settle();
    world.assert_at_rest(3);
}

#[test]
fn a_zone_is_added_and_retired_and_keeps_its_ids() {
    let mut world = World::with_data(size(6));
    world.edit(in_zones(6, &["a", "b", "c", "d"]));
    assert_eq!((draining(&world), world.pod_names().len()), (vec![], 7));
    world.start_all();
    world.assert_at_rest(6);
    let zones = world.cluster.status.clone().unwrap().zones;
    assert_eq!(Vec::from_iter(zones.iter().map(|zone| zone.replicas)), [2, 2, 1, 1]);

    world.edit(in_zones(3, &["b", "d", "e"]));
    world.start_all();
    assert_eq!(world.pod_names(), ["main-b-1000", "main-d-3000", "main-e-4000"]);
    assert_eq!(world.observed.stateful_sets().count(), 3);
    assert_eq!(world.setting("controller.quorum.voters").unwrap().split(',').count(), 1);
    assert_eq!(world.edit(size(3)), []);

    world.edit(in_zones(3, &["a", "d", "e"]));
    world.start_all();
    assert_eq!(world.pod_names(), ["main-a-0", "main-d-3000", "main-e-4000"]);
}

#[test]
fn a_misspelt_zone_moves_nothing_and_can_be_reverted() {
    let mut world = World::with_data(size(6));
    world.edit(in_zones(6, &["a", "b", "typo"]));
    world.assert_not_ready("Starting", "once the brokers that take the data have registered");
    world.edit(size(6));
    world.assert_at_rest(6);
    assert_eq!((world.controller.replicas_on(NodeId(2000)), world.pod_names().len()), (6, 6));
    assert_eq!(world.cluster.status.unwrap().zones.len(), 3);
}

#[test]
fn without_auto_the_plan_is_shown_and_nothing_moves() {
    let mut world = World::with_data(by_hand(3));
    world.edit(by_hand(6));
    world.start_all();
    let plan = world.cluster.status.clone().unwrap().rebalance.unwrap();
    assert_eq!((plan.state, plan.partitions_left), (RebalanceState::Planned, 18));
    assert_eq!((plan.bytes_left, plan.plan.len()), (Some(18 * PARTITION_BYTES), 18));
    assert_eq!((world.reason(), world.controller.starts), ("Running", 0));
    assert_eq!(world.condition("Rebalancing").reason, "PlanOnly");

    // The new brokers are still empty.
    world.edit(by_hand(5));
    assert_eq!((world.pod_names().len(), world.controller.replicas_on(NodeId(1))), (5, 0));
    world.edit(size(5));
    world.assert_at_rest(5);
}

#[test]
fn without_auto_scale_in_waits_for_a_drain_by_hand() {
    let mut world = World::with_data(by_hand(4));
    world.edit(by_hand(3));
    world.assert_not_ready("RebalanceNotAutomatic", "Removing brokers 1 needs data to move");
    assert_eq!((draining(&world), world.controller.starts), (vec![], 0));
    drain_by_hand(&mut world, &[1]);
    world.settle();
    world.assert_at_rest(3);
}

#[test]
fn without_auto_a_drain_by_hand_is_not_ready_while_a_spread_is_still_due() {
    let mut world = World::with_data(size(4));
    world.edit(by_hand(5));
    world.start_all();
    world.edit(by_hand(3));
    world.controller.is_slow = true;
    drain_by_hand(&mut world, &[1, 1001]);
    world.settle();
    assert_eq!(world.reason(), "ScalingIn");
}

#[test]
fn an_edit_of_the_throttle_applies_in_mid_move_and_one_by_hand_stands() {
    let mut world = World::with_data(size(6));
    world.controller.is_slow = true;
    world.edit(size(3));
    world.controller.rebalance.as_mut().unwrap().throttle = 7000;
    assert_eq!(world.settle(), []);
    world.edit(json!({"replicas": 3, "rebalance": {"throttle": "2Mi"}}));
    assert_eq!(world.controller.rebalance.unwrap().throttle, 2 << 20);
}

#[test]
fn figures_are_written_every_ten_seconds_at_most_and_a_hopeless_throttle_is_told() {
    let mut world = World::with_data(size(6));
    world.cluster.spec = parse(size(3));
    let mut times = Vec::new();
    while world.controller.replicas_on(NodeId(2001)) > 0 {
        let steps = world.pass();
        assert!(times.len() < 2 || !steps.iter().any(|step| matches!(step, Step::Ask(_))));
        let figures = world.cluster.status.clone().unwrap().rebalance;
        times.extend(figures.map(|it| it.measured_time.unwrap().0.as_second()));
        times.dedup();
        world.controller.tick();
    }
    assert!(times.len() > 1 && times.windows(2).all(|pair| pair[1] - pair[0] >= 10), "{times:?}");

    let mut world = World::with_data(size(6));
    (world.controller.is_slow, world.controller.is_outpaced) = (true, true);
    world.edit(size(3));
    world.assert_not_ready("ThrottleTooLow", "can never finish");
    assert_eq!(world.condition("Rebalancing").reason, "ThrottleTooLow");
}
