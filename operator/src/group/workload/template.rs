//! The user's pod template, with what the operator adds to it.
//!
//! The template may hold any JSON. A part of the wrong shape is left for Kubernetes to refuse.

use std::time::Duration;

use klamm_crds::{CONSUMER_GROUP_LABEL, ConsumerGroup, GroupProtocol, Workload, ZONE_ANNOTATION};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Entrance, set::Set};
use crate::{
    Options,
    cluster::fingerprint,
    consumer_properties::{
        BOOTSTRAP_SERVERS, GROUP_ID, INSTANCE_ID, PROPERTIES, PROTOCOL, RACK, SESSION_TIMEOUT,
    },
    report::Problem,
    user,
};

const HELPER: &str = "klamm-properties";
const PROPERTIES_VOLUME: &str = "klamm-consumer";
const PROPERTIES_MOUNT: &str = "/etc/klamm/consumer";
const PROPERTIES_FILE: &str = "/etc/klamm/consumer/consumer.properties";
const USER_VOLUME: &str = "klamm-user";
/// On the pods: the revision of the credentials that they started with.
const CREDENTIALS_ANNOTATION: &str = "klamm.dev/credentials";
const POD_VOLUME: &str = "klamm-pod";
const POD_MOUNT: &str = "/etc/klamm/pod";
const LONGEST_WAIT_FOR_ZONE: Duration = Duration::from_secs(15);
const USER_ID: i64 = 10001;

/// What a set's template was made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stamp {
    /// A digest of the spec's part alone, so that a new operator rolls nothing.
    pub intent: String,
    /// A digest of what Kubernetes made of it, once that has been seen. It shows drift.
    pub stored: Option<String>,
    pub helper_image: String,
    pub helper_pull_policy: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    pub template: Value,
    pub stamp: Stamp,
}

impl Draft {
    /// The template that the workload's set should get, unless it has it.
    pub fn unless_in_force(
        group: &ConsumerGroup,
        entrance: &Entrance,
        set: Option<&Set>,
        options: &Options,
    ) -> Option<Self> {
        let workload = group.spec.workload.as_ref()?;
        let timeout = classic_timeout(workload).map(|timeout| timeout.as_secs_f64());
        let (id, topics) = (group.group_id(), &group.spec.topics);
        let intent =
            digest(&json!([workload.template, workload.protocol, timeout, entrance, id, topics]));
        if set.is_some_and(|set| set.has_template(&intent)) {
            return None;
        }
        let stamp = match set.map(|set| &set.record.template).filter(|it| it.intent == intent) {
            Some(drifted) => Stamp { stored: None, ..drifted.clone() },
            None => Stamp {
                intent,
                stored: None,
                helper_image: options.operator_image.clone(),
                helper_pull_policy: options.operator_image_pull_policy.clone(),
            },
        };
        Some(Self { template: complete(group, workload, entrance, &stamp), stamp })
    }

    /// A pod as the set would make it.
    pub fn pod(&self, name: &str) -> Value {
        let (given, spec) = (&self.template["metadata"], &self.template["spec"]);
        let mut metadata = json!({"name": name, "labels": given["labels"]});
        if !given["annotations"].is_null() {
            metadata["annotations"] = given["annotations"].clone();
        }
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }
}

pub fn digest(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    fingerprint(&value.to_string())
}

/// Why a dry run failed.
pub fn refusal(error: &kube::Error) -> Problem {
    // An apply reports an unknown field or a wrong type as an internal error.
    let is_refusal =
        |code, text: &str| matches!(code, 400 | 403 | 422) || text.contains("typed patch");
    match error {
        kube::Error::Api(status) if is_refusal(status.code, &status.message) => {
            let message = format!("Kubernetes refuses workload.template: {}", status.message);
            Problem::fault("InvalidTemplate", message)
        }
        _ => Problem::fault("ReconcileFailed", format!("Cannot check workload.template: {error}")),
    }
}

/// Under the consumer protocol the brokers have it, and a change restarts nothing.
fn classic_timeout(workload: &Workload) -> Option<Duration> {
    (workload.protocol == GroupProtocol::Classic).then(|| workload.session_timeout())
}

fn complete(
    group: &ConsumerGroup,
    workload: &Workload,
    entrance: &Entrance,
    stamp: &Stamp,
) -> Value {
    let (mut metadata, mut spec) =
        (workload.template.metadata.clone(), workload.template.spec.clone());
    if let Value::Object(labels) = field(&mut metadata, "labels", json!({})) {
        labels.insert(CONSUMER_GROUP_LABEL.into(), group.name_any().into());
    }
    // A Service named "kafka" would put KAFKA_PORT among the variables.
    field(&mut spec, "enableServiceLinks", false.into());

    let variables = variables(group, workload, entrance);
    let helper = helper(workload, &variables, stamp);
    let mut mounts = vec![(PROPERTIES_VOLUME, PROPERTIES_MOUNT)];
    if let Some(credentials) = &entrance.credentials {
        mounts.push((USER_VOLUME, user::MOUNT));
        let volume = json!({"name": USER_VOLUME, "secret": {"secretName": credentials.secret}});
        prepend(&mut spec, "volumes", [volume]);
        if let Value::Object(annotations) = field(&mut metadata, "annotations", json!({})) {
            annotations.insert(CREDENTIALS_ANNOTATION.into(), json!(credentials.revision));
        }
    }
    for kind in ["containers", "initContainers"] {
        let containers = spec.get_mut(kind).and_then(Value::as_array_mut).into_iter().flatten();
        containers.filter_map(Value::as_object_mut).for_each(|it| equip(it, &variables, &mounts));
    }
    prepend(&mut spec, "initContainers", [helper]);
    let annotations = json!({"path": "annotations", "fieldRef": field_ref("metadata.annotations")});
    let volumes = [
        json!({"name": PROPERTIES_VOLUME, "emptyDir": {}}),
        json!({"name": POD_VOLUME, "downwardAPI": {"items": [annotations]}}),
    ];
    prepend(&mut spec, "volumes", volumes);
    json!({"metadata": metadata, "spec": spec})
}

fn variables(group: &ConsumerGroup, workload: &Workload, entrance: &Entrance) -> Vec<Value> {
    // Kubernetes would expand $(NAME) in a value.
    let text = |name: &str, value: &str| json!({"name": name, "value": value.replace('$', "$$")});
    let of_pod =
        |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": field_ref(path)}});
    let protocol = match workload.protocol {
        GroupProtocol::Classic => "classic",
        GroupProtocol::Consumer => "consumer",
    };
    let mut variables = vec![
        text(BOOTSTRAP_SERVERS, &entrance.bootstrap),
        text(GROUP_ID, group.group_id()),
        of_pod(INSTANCE_ID, "metadata.name"),
        text(PROTOCOL, protocol),
        // It is read as each container starts, and so after the helper has waited for it.
        of_pod(RACK, &format!("metadata.annotations['{ZONE_ANNOTATION}']")),
        text("KAFKA_TOPICS", &group.spec.topics.join(",")),
        text("KAFKA_CONSUMER_PROPERTIES", PROPERTIES_FILE),
    ];
    let timeout = classic_timeout(workload).map(|timeout| timeout.as_millis().to_string());
    variables.extend(timeout.map(|millis| text(SESSION_TIMEOUT, &millis)));
    if entrance.credentials.is_some() {
        let file = |name| format!("{}/{name}", user::MOUNT);
        variables.push(text("KAFKA_COMMAND_CONFIG", &file(user::CLIENT_PROPERTIES)));
        variables.push(text("KAFKA_LIBRDKAFKA_CONFIG", &file(user::LIBRDKAFKA_PROPERTIES)));
    }
    variables
}

/// The operator's variables come first, so that the user's can refer to them.
fn equip(container: &mut Map<String, Value>, variables: &[Value], mounts: &[(&str, &str)]) {
    let own: Vec<_> = items(container.get("env")).map(|it| it["name"].clone()).collect();
    prepend(container, "env", variables.iter().filter(|it| !own.contains(&it["name"])).cloned());
    for (volume, path) in mounts {
        if !items(container.get("volumeMounts")).any(|mount| mount["mountPath"] == *path) {
            let mount = json!({"name": volume, "mountPath": path, "readOnly": true});
            prepend(container, "volumeMounts", [mount]);
        }
    }
}

fn containers(workload: &Workload) -> impl Iterator<Item = &Value> {
    items(workload.template.spec.get("containers"))
}

fn sets(container: &Value, variable: &str) -> bool {
    items(container.get("env")).any(|it| it["name"] == variable)
}

pub fn sets_instance_id(workload: &Workload) -> bool {
    containers(workload).any(|container| sets(container, INSTANCE_ID))
}

/// The helper's `env` and `envFrom`. They follow the first container that has its own value for a
/// line of the file.
fn helper_variables(workload: &Workload, variables: &[Value]) -> (Vec<Value>, Vec<Value>) {
    let is_line = |it: &&Value| PROPERTIES.iter().any(|(name, _)| it["name"] == *name);
    let model = containers(workload).find(|it| items(it.get("env")).any(|it| is_line(&it)));
    let model = model.unwrap_or(&Value::Null);
    let ours = variables.iter().filter(|it| it["name"] != RACK);
    let ours = ours.filter(|it| !it["name"].as_str().is_some_and(|name| sets(model, name)));
    let own = || items(model.get("env"));
    // Only a value that refers to other variables needs the rest of them.
    if own().filter(is_line).any(|it| it["value"].as_str().is_some_and(|it| it.contains("$("))) {
        (ours.chain(own()).cloned().collect(), items(model.get("envFrom")).cloned().collect())
    } else {
        (ours.chain(own()).filter(is_line).cloned().collect(), Vec::new())
    }
}

/// The init container that waits for the zone and writes the file.
fn helper(workload: &Workload, variables: &[Value], stamp: &Stamp) -> Value {
    let (env, env_from) = helper_variables(workload, variables);
    let wait = classic_timeout(workload).map_or(Duration::MAX, |timeout| timeout / 3);
    // Equal requests and limits keep a pod's Guaranteed class, and satisfy any quota.
    let resources = json!({"cpu": "100m", "memory": "64Mi"});
    json!({
        "name": HELPER,
        "image": stamp.helper_image,
        "imagePullPolicy": stamp.helper_pull_policy,
        "command": [
            "klamm-operator",
            "consumer-properties",
            format!("--annotations={POD_MOUNT}/annotations"),
            format!("--wait-ms={}", wait.min(LONGEST_WAIT_FOR_ZONE).as_millis()),
            format!("--output={PROPERTIES_FILE}"),
        ],
        "env": env,
        "envFrom": env_from,
        "resources": {"requests": resources, "limits": resources},
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": USER_ID,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [
            {"name": PROPERTIES_VOLUME, "mountPath": PROPERTIES_MOUNT},
            {"name": POD_VOLUME, "mountPath": POD_MOUNT, "readOnly": true},
        ],
    })
}

fn field_ref(path: &str) -> Value {
    json!({"apiVersion": "v1", "fieldPath": path})
}

fn items(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    list.and_then(Value::as_array).into_iter().flatten()
}

/// The field, which becomes `default` if it is missing or null.
fn field<'a>(object: &'a mut Map<String, Value>, name: &str, default: Value) -> &'a mut Value {
    let value = object.entry(name).or_insert(Value::Null);
    if value.is_null() {
        *value = default;
    }
    value
}

fn prepend(object: &mut Map<String, Value>, list: &str, first: impl IntoIterator<Item = Value>) {
    if let Value::Array(items) = field(object, list, json!([])) {
        items.splice(0..0, first);
    }
}
