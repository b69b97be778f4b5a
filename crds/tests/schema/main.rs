//! Checks the generated definitions: their rules, their documentation, and that they are current.

use std::{collections::BTreeMap, fs, path::Path};

use klamm_crds::{ConsumerGroup, KafkaCluster, Topic, User, manifests};
use kube::core::cel::Validator;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: Option<String>,
    old: Option<Value>,
    status: Option<Value>,
    new: Value,
    refused: Option<String>,
}

/// The schema of each kind.
fn schemas() -> BTreeMap<String, Value> {
    let entry = |definition: Value| {
        let spec = &definition["spec"];
        let kind = spec["names"]["kind"].as_str().expect("a kind").to_owned();
        (kind, spec["versions"][0]["schema"]["openAPIV3Schema"].clone())
    };
    manifests::definitions().expect("definitions").into_iter().map(entry).collect()
}

fn refusals(schema: &Value, new: &Value, old: Option<&Value>) -> Vec<String> {
    let errors = Validator::new().validate(schema, new, old).err();
    errors.into_iter().flat_map(|errors| errors.into_vec()).map(|error| error.message).collect()
}

/// Every field below `schema`, with its path.
fn fields<'a>(path: &str, schema: &'a Value) -> Vec<(String, &'a Value)> {
    let elements = ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key));
    let mut found: Vec<_> = elements.flat_map(|element| fields(path, element)).collect();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        found.extend(fields(&path, field));
        found.push((path, field));
    }
    found
}

#[test]
fn the_rules_accept_and_refuse_what_they_should() {
    let cases: BTreeMap<String, Vec<Case>> =
        serde_yaml::from_str(include_str!("cases.yaml")).unwrap();
    for (kind, schema) in schemas() {
        for case in &cases[&kind] {
            let name = case.name.as_deref().unwrap_or("example");
            let object = |spec| {
                let mut object = json!({"metadata": {"name": name}, "spec": spec});
                if let Some(status) = &case.status {
                    object["status"] = status.clone();
                }
                object
            };
            let old = case.old.as_ref().map(object);
            let messages = refusals(&schema, &object(&case.new), old.as_ref());
            let as_expected = match (&case.refused, messages.as_slice()) {
                (None, []) => true,
                (Some(words), [message]) => message.contains(words),
                _ => false,
            };
            assert!(as_expected, "{kind} {case:?} gave {messages:?}");
        }
    }
}

#[test]
fn the_generated_files_are_current() {
    for manifest in manifests::manifests().unwrap() {
        assert!(
            fs::read_to_string(&manifest.path).is_ok_and(|text| text == manifest.text),
            "{} is stale: run `cargo run -p klamm-crds`",
            manifest.path.display()
        );
    }
}

#[test]
fn kubectl_explain_describes_every_field() {
    for (kind, schema) in schemas() {
        let fields = fields(&kind, &schema);
        assert!(fields.len() > 10);
        for (path, field) in fields {
            let description = field["description"].as_str().unwrap_or_default();
            assert!(!description.trim().is_empty(), "{path} has no description");
        }
    }
}

#[test]
fn no_default_is_frozen_into_the_schema_but_that_which_scaling_needs() {
    for (kind, schema) in schemas() {
        for (path, field) in fields(&kind, &schema) {
            let is_scaled = path.ends_with(".spec.workload.replicas");
            assert_eq!(field.get("default").is_some(), is_scaled, "{path}");
        }
    }
}

#[test]
fn definitions_survive_helm_and_fit_client_side_apply() {
    for definition in manifests::definitions().unwrap() {
        assert_eq!(definition["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
        let text = definition.to_string();
        assert!(text.len() < 256 * 1024, "kubectl keeps a copy in an annotation");
        assert!(!text.contains("{{"), "Helm would take this for a template action");
    }
}

/// Whether everything in `part` is also in `whole`. Fields that hold their default may be missing.
fn survives(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, field)| survives(field, &whole[name])),
        Value::Array(items) => items.iter().enumerate().all(|(at, it)| survives(it, &whole[at])),
        _ => part == whole || part == "Retain" || part == "Scram",
    }
}

fn through<K: Serialize + DeserializeOwned>(object: &Value) -> Value {
    let typed: K = serde_json::from_value(object.clone()).expect("the example fits its type");
    serde_json::to_value(typed).expect("JSON")
}

#[test]
fn the_examples_pass_the_rules_and_use_only_known_fields() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("examples");
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        let (file, text) = (path.display(), fs::read_to_string(&path).unwrap());
        let object: Value = serde_yaml::from_str(&text).unwrap();
        let kind = object["kind"].as_str().unwrap();
        assert_eq!(refusals(&schemas()[kind], &object, None), [""; 0], "{file}");
        let understood = match kind {
            "KafkaCluster" => through::<KafkaCluster>(&object),
            "Topic" => through::<Topic>(&object),
            "User" => through::<User>(&object),
            _ => through::<ConsumerGroup>(&object),
        };
        assert!(survives(&object, &understood), "{file} has a field that is ignored");
    }
}
