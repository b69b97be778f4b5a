use klamm_crds::{
    GroupProtocol::{self, Classic, Consumer},
    KafkaCluster, User,
};
use serde_json::{Value, json};

use super::world::{World, pod_spec};
use crate::group::workload::{Draft, Entrance};

fn completed(protocol: GroupProtocol, spec: Value) -> Value {
    let workload = json!({"protocol": protocol, "template": {"spec": spec}});
    let world = World::new(json!({"groupId": "a$(HOME)", "workload": workload}));
    let draft = Draft::unless_in_force(&world.group, &Entrance::default(), None, &world.options);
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

#[test]
fn a_workload_mounts_only_a_ready_user_of_its_cluster_and_rolls_with_its_credentials() {
    let workload = json!({"user": "app", "template": {"spec": pod_spec("v1")}});
    let mut world = World::new(json!({"workload": workload}));
    let cluster = KafkaCluster::new("main", Default::default());
    let user = |cluster: &str, revision: Option<&str>| -> Option<User> {
        let status =
            json!({"secretName": "other", "secretRevision": revision, "bootstrapServers": "a:1"});
        let spec = json!({"clusterRef": {"name": cluster}});
        serde_json::from_value(json!({"metadata": {"name": "app"}, "spec": spec, "status": status}))
            .unwrap()
    };
    let find = |user: Option<User>| Entrance::find(&world.group, &cluster, user.as_ref());
    for (user, reason) in [
        (None, "UserNotFound"),
        (user("other", Some("1")), "UserNotFound"),
        (user("main", None), "UserNotReady"),
    ] {
        assert_eq!(find(user).unwrap_err().reason, reason);
    }
    let [first, second] = ["1", "2"].map(|revision| {
        let entrance = find(user("main", Some(revision))).unwrap();
        Draft::unless_in_force(&world.group, &entrance, None, &world.options).unwrap()
    });
    let spec = &first.template["spec"];
    assert_eq!(spec["volumes"][2]["secret"]["secretName"], "app-credentials");
    assert_eq!(spec["containers"][0]["volumeMounts"][0]["mountPath"], "/etc/klamm/user");
    assert_eq!(
        values(&spec["containers"][0], "KAFKA_COMMAND_CONFIG"),
        ["/etc/klamm/user/client.properties"]
    );
    assert_eq!(values(&spec["containers"][0], "KAFKA_BOOTSTRAP_SERVERS"), ["a:1"]);
    assert!(first.stamp != second.stamp && first.template != second.template);

    world.group.spec.workload.as_mut().unwrap().user = None;
    assert_eq!(Entrance::find(&world.group, &cluster, None).unwrap_err().reason, "UserNeeded");
}
