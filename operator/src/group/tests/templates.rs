use klamm_crds::GroupProtocol::{self, Classic, Consumer};
use serde_json::{Value, json};

use super::world::{World, pod_spec};
use crate::group::workload::Draft;

fn completed(protocol: GroupProtocol, spec: Value) -> Value {
    let workload = json!({"protocol": protocol, "template": {"spec": spec}});
    let world = World::new(json!({"groupId": "a$(HOME)", "workload": workload}));
    let draft = Draft::unless_in_force(&world.group, "main:9092", None, &world.options);
    draft.unwrap().template["spec"].take()
}

fn values(container: &Value, name: &str) -> Vec<Value> {
    let variables = container["env"].as_array().unwrap().iter();
    variables.filter(|it| it["name"] == name).map(|it| it["value"].clone()).collect()
}

#[test]
fn only_a_classic_consumer_is_given_a_session_timeout() {
    for (protocol, expected) in [(Classic, vec![json!("60000")]), (Consumer, Vec::new())] {
        let spec = completed(protocol, pod_spec("v1"));
        for container in [&spec["containers"][0], &spec["initContainers"][0]] {
            assert_eq!(values(container, "KAFKA_SESSION_TIMEOUT_MS"), expected);
        }
    }
}

#[test]
fn the_users_variable_wins_in_the_container_and_in_the_file() {
    let mut spec = pod_spec("v1");
    spec["containers"][0]["env"] = json!([{"name": "KAFKA_CLIENT_RACK", "value": "own"}]);
    let spec = completed(Classic, spec);
    for container in [&spec["containers"][0], &spec["initContainers"][0]] {
        assert_eq!(values(container, "KAFKA_CLIENT_RACK"), ["own"]);
    }
}

#[test]
fn a_group_id_stays_text() {
    let spec = completed(Classic, pod_spec("v1"));
    assert_eq!(values(&spec["containers"][0], "KAFKA_GROUP_ID"), ["a$$(HOME)"]);
}

#[test]
fn a_part_of_the_wrong_shape_is_left_for_kubernetes_to_refuse() {
    let spec = json!({"containers": [7, {"env": "x", "volumeMounts": {}}], "volumes": true});
    let spec = completed(Classic, spec);
    assert_eq!(spec["containers"], json!([7, {"env": "x", "volumeMounts": {}}]));
    assert_eq!(spec["volumes"], true);
}

#[test]
fn the_file_is_written_with_whatever_the_users_value_refers_to_and_otherwise_without() {
    for (servers, is_needed) in [("$(HOST):9092", true), ("host:9092", false)] {
        let mut spec = pod_spec("v1");
        spec["containers"][0]["envFrom"] = json!([{"secretRef": {"name": "all"}}]);
        spec["containers"][0]["env"] = json!([
            {"name": "HOST", "value": "host"},
            {"name": "KAFKA_BOOTSTRAP_SERVERS", "value": servers},
        ]);
        let helper = &completed(Classic, spec)["initContainers"][0];
        assert_eq!(values(helper, "KAFKA_BOOTSTRAP_SERVERS"), [servers]);
        assert_eq!(values(helper, "HOST").len(), usize::from(is_needed));
        assert_eq!(helper["envFrom"] != json!([]), is_needed);
    }
}
