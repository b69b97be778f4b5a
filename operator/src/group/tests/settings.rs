use klamm_crds::GroupProtocol::{Classic, Consumer};
use serde_json::{Value, json};

use super::world::World;

const TIMEOUT: &str = "consumer.session.timeout.ms";
const HEARTBEAT: &str = "consumer.heartbeat.interval.ms";

fn configure(world: &mut World, config: Value) -> Value {
    world.edit(|group| group.spec.config = serde_json::from_value(config).unwrap());
    world.run(3);
    json!(world.coordinator.settings)
}

#[test]
fn settings_are_the_resources_only_once_it_has_a_config() {
    let mut world = World::new(json!({}));
    world.coordinator.settings.insert(TIMEOUT.into(), "50000".into());
    assert_eq!(configure(&mut world, Value::Null), json!({TIMEOUT: "50000"}));
    assert_eq!(configure(&mut world, json!({HEARTBEAT: 6000})), json!({HEARTBEAT: "6000"}));
    assert_eq!(configure(&mut world, Value::Null), json!({}));
    assert_eq!(world.status().managed_settings, [""; 0]);
}

#[test]
fn under_the_consumer_protocol_the_session_timeout_is_the_groups_and_needs_no_restart() {
    let mut world = World::running(Consumer, "v1");
    assert_eq!(world.coordinator.settings[TIMEOUT], "60000");
    world.edit_workload(|it| it.session_timeout = Some("50s".parse().unwrap()));
    assert_eq!(configure(&mut world, Value::Null), json!({TIMEOUT: "50000"}));

    assert_eq!(configure(&mut world, json!({TIMEOUT: 55000})), json!({TIMEOUT: "50000"}));
    assert_eq!((&*world.ready().reason, world.restarted.len()), ("InvalidConfig", 0));

    world.edit_workload(|workload| workload.protocol = Classic);
    assert_eq!(configure(&mut world, Value::Null), json!({}));
}
