//! The topic defaults, and the offsets topic that follows them.

use serde_json::json;

use super::world::{World, ready};
use crate::{cluster::scaling::defaults::OFFSETS_TOPIC, moves::MIN_ISR};

/// The default factor, the fewest copies of the offsets, and min ISR.
fn replication(world: &World) -> [i32; 3] {
    let controller = &world.controller;
    let factor = controller.setting("default.replication.factor");
    assert_eq!(controller.setting("offsets.topic.replication.factor"), factor);
    [factor, controller.copies(OFFSETS_TOPIC).unwrap().fewest, controller.setting(MIN_ISR)]
}

#[test]
fn a_small_cluster_gains_brokers_then_copies_then_min_isr_with_no_restart() {
    let mut world = World::with_data(json!({"replicas": 1}));
    let template = world.template("main-a");
    world.controller.create_topic("__transaction_state", 1);
    world.edit(json!({"replicas": 3}));
    world.set_pod("main-b-1000", ready());
    world.settle();
    assert_eq!(replication(&world), [1, 1, 1]);

    world.controller.is_slow = true;
    world.start_all();
    assert_eq!(replication(&world), [3, 1, 1]);
    world.assert_not_ready("Rebalancing", "min ISR 2");

    world.controller.is_slow = false;
    world.settle();
    world.assert_at_rest(3);
    assert_eq!((replication(&world), world.controller.starts), ([3, 3, 2], 1));
    assert_eq!(world.controller.copies("__transaction_state").unwrap().fewest, 3);
    assert_eq!((world.template("main-a"), world.setting(MIN_ISR)), (template, Some("2")));
}

#[test]
fn scale_in_lowers_no_default_until_the_spec_says_so() {
    let mut world = World::running(json!({"replicas": 3}));
    world.controller.create_topic(OFFSETS_TOPIC, 3);
    assert_eq!(world.edit(json!({"replicas": 1})), []);
    world.assert_not_ready("ScaleInBlocked", "set spec.topicDefaults.replicationFactor to 1");

    world.controller.is_slow = true;
    world.edit(json!({"replicas": 1, "topicDefaults": {"replicationFactor": 1}}));
    assert_eq!(replication(&world), [1, 3, 1]);
    world.controller.is_slow = false;
    world.settle();
    world.assert_at_rest(1);
    assert_eq!(replication(&world), [1, 1, 1]);
}

#[test]
fn the_offsets_lose_copies_only_for_a_scale_in_that_can_happen() {
    let fewer = |replicas| json!({"replicas": replicas, "topicDefaults": {"replicationFactor": 2}});
    let mut world = World::with_data(json!({"replicas": 3}));
    world.edit(fewer(3));
    assert_eq!((world.reason(), replication(&world)), ("Running", [2, 3, 1]));
    world.edit(fewer(2));
    world.assert_not_ready("ScaleInBlocked", "Topic 'orders'");
    assert_eq!(replication(&world), [2, 3, 1]);
}

#[test]
fn offsets_that_were_given_more_copies_by_hand_keep_them_and_say_what_to_set() {
    let mut world = World::running(json!({"replicas": 5}));
    world.controller.create_topic(OFFSETS_TOPIC, 5);
    assert_eq!(world.settle(), []);
    assert_eq!(world.edit(json!({"replicas": 4})), []);
    world.assert_not_ready("ScaleInBlocked", "__consumer_offsets has a replication factor of 5");
}

#[test]
fn without_auto_the_offsets_and_min_isr_wait() {
    let mut world = World::with_data(json!({"replicas": 1}));
    world.edit(json!({"replicas": 3, "rebalance": {"auto": false}}));
    world.start_all();
    world.assert_not_ready("RebalanceNotAutomatic", "__consumer_offsets");
    assert_eq!(replication(&world), [3, 1, 1]);
}

#[test]
fn a_default_that_was_changed_in_kafka_is_set_back() {
    let mut world = World::with_data(json!({"replicas": 3}));
    world.controller.settings.insert(MIN_ISR.into(), "1".into());
    world.settle();
    assert_eq!(replication(&world), [3, 3, 2]);
}
