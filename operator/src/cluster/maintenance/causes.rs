//! Why a pod has to restart.

use klamm_crds::KafkaCluster;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::member::Member;
use crate::cluster::{child::is_within, names::fingerprint, stateful_set::CONTAINER};

/// On the pod template: a fingerprint of the settings that need a restart.
pub const SETTINGS_ANNOTATION: &str = "klamm.dev/settings";
/// On the pod template: the last restart that was asked for.
pub const RESTARTED_FOR_ANNOTATION: &str = "klamm.dev/restarted-for";

const MAX_REQUEST_BYTES: usize = 256;

/// The value of an annotation that asks for something, at a length that can be stored.
pub fn request(cluster: &KafkaCluster, annotation: &str) -> Option<String> {
    let value = cluster.annotations().get(annotation).filter(|it| !it.is_empty())?;
    Some(if value.len() <= MAX_REQUEST_BYTES { value.clone() } else { fingerprint(value) })
}

fn broker(pod: &Value) -> &Value {
    let mut containers = pod["spec"]["containers"].as_array().into_iter().flatten();
    containers.find(|container| container["name"] == CONTAINER).unwrap_or(&Value::Null)
}

/// Only words: the revision decides. So what an admission webhook changes can do no harm here.
pub(super) fn of(member: &Member) -> String {
    let (wanted, pod) = (&member.intent.manifest["spec"]["template"], json!(member.pod));
    let differs =
        |name| wanted["metadata"]["annotations"][name] != pod["metadata"]["annotations"][name];
    let keeps = |field: &str| is_within(&json!({field: broker(wanted)[field]}), broker(&pod));
    let causes = [
        (!keeps("image"), "the image changed"),
        (!keeps("resources"), "the resources changed"),
        (differs(SETTINGS_ANNOTATION), "a static setting changed"),
        (
            differs(RESTARTED_FOR_ANNOTATION) || member.is_marked_for_restart(),
            "klamm.dev/restart asks for it",
        ),
    ];
    let causes: Vec<_> = causes.into_iter().filter_map(|(holds, it)| holds.then_some(it)).collect();
    if causes.is_empty() { "the pod template changed".into() } else { causes.join(", and ") }
}
