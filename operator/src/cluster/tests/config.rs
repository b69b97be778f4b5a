use serde_json::{Value, json};

use super::world::{World, crashing, deleted, parse, recovering, replaced};
use crate::cluster::child::Kind;

fn with(config: Value) -> Value {
    json!({"replicas": 3, "config": config})
}

#[test]
fn topic_defaults_reach_user_topics_and_the_offsets_topic() {
    for (replicas, defaults, factor, min_isr) in [
        (1, json!({}), "1", "1"),
        (2, json!({}), "2", "1"),
        (5, json!({}), "3", "2"),
        (5, json!({"replicationFactor": 2}), "2", "1"),
        (5, json!({"replicationFactor": 5, "minInSyncReplicas": 3}), "5", "3"),
    ] {
        let world = World::running(json!({"replicas": replicas, "topicDefaults": defaults}));
        assert_eq!(world.setting("default.replication.factor"), Some(factor));
        assert_eq!(world.setting("offsets.topic.replication.factor"), Some(factor));
        assert_eq!(world.setting("min.insync.replicas"), Some(min_isr));
    }
}

#[test]
fn the_first_voters_span_the_zones() {
    let voters = |spec| World::running(spec).identity().first_voters;
    assert_eq!(voters(json!({"replicas": 1})), [0]);
    assert_eq!(voters(json!({"replicas": 6})), [0, 1000, 2000]);
    let five = json!({"replicas": 6, "config": {"controller.quorum.size": 5}});
    assert_eq!(voters(five), [0, 1000, 2000, 1, 1001]);

    let world = World::running(json!({"replicas": 2}));
    assert_eq!(
        world.setting("controller.quorum.voters"),
        Some("0@main-a-0.main-brokers:9093,1000@main-b-1000.main-brokers:9093")
    );
}

#[test]
fn the_user_may_change_the_replica_selector_but_not_the_operators_settings() {
    let selector = "replica.selector.class";
    assert!(World::running(with(json!({}))).setting(selector).unwrap().contains("RackAware"));
    let config = json!({selector: "", "log.dirs": "/", "a": "1\ncluster.formation.enable=true"});
    let world = World::running(with(config));
    assert_eq!(world.setting(selector), Some(""));
    assert_eq!(world.setting("log.dirs"), Some("/var/lib/klamm/data"));
    assert_eq!(world.setting("cluster.formation.enable"), Some("false"));
}

#[test]
fn a_changed_static_setting_is_written_and_restarts_the_brokers() {
    let mut world = World::running(with(json!({"a": 1})));
    assert_eq!(world.edit(with(json!({"a": "1"}))), []);

    assert_eq!(deleted(&world.edit(with(json!({"a": 2})))).len(), 1);
    assert_eq!(
        (world.setting("a"), &*world.roll().reason),
        (Some("2"), "a static setting changed")
    );
    assert_eq!(world.finish_roll().len(), 2);
    world.assert_at_rest(3);
}

#[test]
fn a_dynamic_setting_is_set_changed_and_removed_with_no_restart() {
    let mut world = World::running(with(json!({})));
    world.controller.settings.insert("live.by.hand".into(), "7".into());
    let template = world.template("main-a");
    for value in [Some("1"), Some("2"), None] {
        world.edit(with(
            value.map_or(json!({}), |value| json!({"live.key": value, "idle.key": value})),
        ));
        assert_eq!(world.controller.settings.get("live.key").map(String::as_str), value);
        assert_eq!((world.reason(), world.setting("live.key")), ("Running", None));
    }
    assert_eq!(world.template("main-a"), template);
    assert_eq!(world.controller.setting("live.by.hand"), 7);
    assert!(world.identity().progress.dynamic_settings.is_empty());
}

#[test]
fn a_dynamic_setting_is_not_ready_before_it_is_in_force_and_is_set_back_after_drift() {
    let mut world = World::running(with(json!({})));
    world.cluster.spec = parse(with(json!({"live.key": 1})));
    world.pass();
    world.assert_not_ready("Updating", "dynamic settings");
    world.controller.settings.insert("live.key".into(), "9".into());
    world.settle();
    assert_eq!(world.controller.setting("live.key"), 1);
    world.controller.settings.insert("live.key".into(), "1.0".into());
    assert_eq!(world.settle(), []);
    assert_eq!(world.controller.setting(klamm_crds::REFILL_THROTTLE), 50 << 20);
}

#[test]
fn only_a_restart_removes_a_dynamic_setting_that_the_brokers_started_with() {
    let mut world = World::running(with(json!({"live.key": 1})));
    assert_eq!(deleted(&world.edit(with(json!({"live.key": 2})))), [""; 0]);
    assert_eq!((world.controller.setting("live.key"), world.setting("live.key")), (2, Some("2")));

    assert_eq!(deleted(&world.edit(with(json!({})))).len(), 1);
    assert_eq!(
        (world.controller.settings.get("live.key"), world.setting("live.key")),
        (None, None)
    );
}

#[test]
fn an_invalid_setting_keeps_the_old_file_even_when_every_broker_restarts() {
    let mut world = World::running(with(json!({"a": 1})));
    assert_eq!(world.edit(with(json!({"a": 2, "bad.key": 1}))), []);
    world.assert_not_ready("InvalidConfig", "bad.key");
    assert_eq!(world.condition("Available").status, "True");

    world.observed.pods.clear();
    world.settle();
    world.set_all_pods(&recovering());
    world.set_pod("main-a-0", crashing("unrelated"));
    assert_eq!(world.settle(), []);
    assert_eq!(world.setting("a"), Some("1"));

    world.start_all();
    world.edit(with(json!({"a": 1})));
    assert_eq!(world.reason(), "Running");
}

#[test]
fn a_held_back_setting_blocks_no_scale_out() {
    let mut world = World::running(with(json!({})));
    world.edit(json!({"replicas": 4, "config": {"bad.key": 1}}));
    assert_eq!((world.pod_names().len(), world.setting("bad.key")), (4, None));
}

#[test]
fn a_setting_without_effect_gets_one_warning() {
    let mut world = World::running(with(json!({"idle.key": 1})));
    world.settle();
    let warnings: Vec<_> = world.events.iter().filter(|event| event.is_warning).collect();
    assert!(matches!(warnings[..], [warning] if warning.message.contains("idle.key")));
}

#[test]
fn a_first_start_shows_the_brokers_own_error_and_heals_when_it_is_fixed() {
    let mut world = World::new(with(json!({"bad.key": 1})));
    world.settle();
    world.set_all_pods(&crashing(
        "INFO starting\nerror: unknown setting bad.key;\n  try good.key\n",
    ));
    world.assert_not_ready("BrokerFailed", "2000: error: unknown setting bad.key; try good.key.");

    assert_eq!(replaced(&world.edit(with(json!({"good.key": 1})))).len(), 3);
    world.start_all();
    assert_eq!((world.reason(), world.setting("bad.key")), ("Running", None));
}

#[test]
fn a_checked_setting_that_stops_every_broker_can_still_be_reverted() {
    let mut world = World::running(with(json!({"a": 1})));
    world.set_all_pods(&crashing("error: a"));
    assert_eq!(replaced(&world.edit(with(json!({})))).len(), 3);
    assert_eq!(world.setting("a"), None);
}

#[test]
fn a_value_that_is_no_setting_builds_nothing() {
    let mut world = World::new(with(json!({"log": {"retention.ms": 1}})));
    world.settle();
    world.assert_not_ready("InvalidConfig", "spec.config[\"log\"]");
    assert!(world.observed.child(Kind::ConfigMap, "main-config").is_none());
}
