//! The CustomResourceDefinitions as YAML: plain for `kubectl`, and templated for the chart.

use std::path::{Path, PathBuf};

use anyhow::Context;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{ConsumerGroup, KafkaCluster, Topic, User};

const NOTICE: &str = "Generated from the types in crds/src by `cargo run -p klamm-crds`.";

/// A generated file.
pub struct Manifest {
    pub path: PathBuf,
    pub text: String,
}

/// The four definitions, as they are installed.
pub fn definitions() -> serde_json::Result<Vec<Value>> {
    let finish = |definition| {
        let mut definition = serde_json::to_value(definition)?;
        tidy(&mut definition);
        // Deleting a definition deletes its resources, so Helm must never do that.
        definition["metadata"]["annotations"] = json!({"helm.sh/resource-policy": "keep"});
        Ok(definition)
    };
    [KafkaCluster::crd(), Topic::crd(), ConsumerGroup::crd(), User::crd()]
        .into_iter()
        .map(finish)
        .collect()
}

/// Every generated file, at its place in the source tree that this crate was built from.
pub fn manifests() -> anyhow::Result<Vec<Manifest>> {
    let crate_directory = Path::new(env!("CARGO_MANIFEST_DIR"));
    let chart_directory = crate_directory.with_file_name("charts/klamm/templates/crds");
    let mut manifests = Vec::new();
    for definition in definitions()? {
        let name = definition["metadata"]["name"].as_str().context("a definition has no name")?;
        let file = format!("{name}.yaml");
        let yaml = serde_yaml::to_string(&definition)?;
        manifests.push(Manifest {
            path: crate_directory.join(&file),
            text: format!("# {NOTICE}\n{yaml}"),
        });
        manifests.push(Manifest {
            path: chart_directory.join(&file),
            text: format!(
                "{{{{- /* {NOTICE} */}}}}\n\
                 {{{{- if include \"klamm.managesCrd\" (list . \"{name}\") }}}}\n\
                 {yaml}{{{{- end }}}}\n"
            ),
        });
    }
    Ok(manifests)
}

fn tidy(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            // Without `nullable`, the API server drops a null, so no rule ever meets one.
            fields.retain(|name, field| name != "nullable" && *field != json!([]));
            if let Some(Value::Array(choices)) = fields.get_mut("enum") {
                choices.retain(|choice| !choice.is_null());
            }
            // `kubectl explain` wraps lines itself.
            if let Some(Value::String(description)) = fields.get_mut("description") {
                *description = description.split_whitespace().collect::<Vec<_>>().join(" ");
            }
            fields.values_mut().for_each(tidy);
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        _ => {}
    }
}
