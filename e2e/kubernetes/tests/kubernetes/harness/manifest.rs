//! The objects that scenarios apply.

use serde_json::{Value, json};

use super::image;

/// The name of a scenario's `KafkaCluster`, as in the examples.
pub const CLUSTER: &str = "main";

/// Marks the pods of the client image.
pub const CLIENT_LABEL: &str = "klamm.dev/e2e-client";

/// The broker image under test, with a suffix to its tag. With `-next` it acts as a later release.
pub fn broker_image(suffix: &str) -> String {
    let (repository, tag) = image("broker");
    format!("{repository}:{tag}{suffix}")
}

fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "klamm.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn cluster(spec: Value) -> Value {
    resource("KafkaCluster", CLUSTER, spec)
}

pub fn topic(name: &str, mut spec: Value) -> Value {
    spec["clusterRef"] = json!({"name": CLUSTER});
    resource("Topic", name, spec)
}

pub fn user(name: &str, mut spec: Value) -> Value {
    spec["clusterRef"] = json!({"name": CLUSTER});
    resource("User", name, spec)
}

pub fn consumer_group(name: &str, topic: &str) -> Value {
    resource("ConsumerGroup", name, json!({"clusterRef": {"name": CLUSTER}, "topics": [topic]}))
}

/// A pod of the client image that waits for `kubectl exec`. It meets the `restricted` level.
pub fn idle_pod(name: &str) -> Value {
    let (repository, tag) = image("load");
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {CLIENT_LABEL: "true"}},
        "spec": {
            "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": 0,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": name,
                "image": format!("{repository}:{tag}"),
                "command": ["sleep", "86400"],
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        },
    })
}
