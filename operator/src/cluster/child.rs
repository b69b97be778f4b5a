//! An object that a cluster owns, and whether the live one needs a write.

use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Service},
    networking::v1::NetworkPolicy,
    policy::v1::PodDisruptionBudget,
};
use klamm_crds::{KafkaCluster, Quantity};
use kube::{
    Resource, ResourceExt,
    api::{ApiResource, DynamicObject},
};
use serde_json::{Value, json};

use super::names::{Names, fingerprint};

/// A fingerprint of all that was last applied. It shows when a field has left the intent.
const INTENT_ANNOTATION: &str = "klamm.dev/intent";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    ConfigMap,
    Service,
    PodDisruptionBudget,
    StatefulSet,
    NetworkPolicy,
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        match self {
            Self::ConfigMap => ApiResource::erase::<ConfigMap>(&()),
            Self::Service => ApiResource::erase::<Service>(&()),
            Self::PodDisruptionBudget => ApiResource::erase::<PodDisruptionBudget>(&()),
            Self::StatefulSet => ApiResource::erase::<StatefulSet>(&()),
            Self::NetworkPolicy => ApiResource::erase::<NetworkPolicy>(&()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Child {
    pub kind: Kind,
    pub name: String,
    /// The whole intent, for server-side apply.
    pub manifest: Value,
}

impl Child {
    /// `body` holds the fields beside `metadata`, and any more labels and annotations. Its nulls are left out.
    pub fn new(
        cluster: &KafkaCluster,
        kind: Kind,
        name: String,
        zone: Option<&str>,
        body: Value,
    ) -> Self {
        let mut manifest = body;
        let resource = kind.resource();
        manifest["apiVersion"] = resource.api_version.into();
        manifest["kind"] = resource.kind.into();
        let metadata = &mut manifest["metadata"];
        metadata["name"] = json!(name);
        for (key, value) in Names::of(cluster).labels(zone) {
            metadata["labels"][key] = value.into();
        }
        metadata["ownerReferences"] = json!([{
                "apiVersion": KafkaCluster::api_version(&()),
                "kind": KafkaCluster::kind(&()),
                "name": cluster.name_any(),
                "uid": cluster.uid(),
                "controller": true,
        }]);
        drop_nulls(&mut manifest);
        manifest.sort_all_objects();
        let intent = fingerprint(&manifest.to_string());
        manifest["metadata"]["annotations"][INTENT_ANNOTATION] = intent.into();
        Self { kind, name, manifest }
    }

    /// Whether this very intent is the one that was last applied.
    pub fn was_applied_to(&self, live: &DynamicObject) -> bool {
        let intent = self.manifest["metadata"]["annotations"][INTENT_ANNOTATION].as_str();
        live.annotations().get(INTENT_ANNOTATION).map(String::as_str) == intent
    }

    /// Whether applying would change nothing: the intent is the same, and no one has edited it.
    pub fn is_in_force(&self, live: &DynamicObject) -> bool {
        serde_json::to_value(live).is_ok_and(|live| {
            // A rule or a peer that someone adds to a policy lets more in.
            let rules = |policy: &Value| policy["spec"]["ingress"].as_array().map(Vec::len);
            let has_no_more = || {
                rules(&live) == rules(&self.manifest)
                    && is_within(&live["spec"], &self.manifest["spec"])
            };
            is_within(&self.manifest, &live) && (self.kind != Kind::NetworkPolicy || has_no_more())
        })
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// The API server adds defaults, omits what is empty, and respells quantities.
pub fn is_within(wanted: &Value, live: &Value) -> bool {
    compare(wanted, live, false)
}

fn compare(wanted: &Value, live: &Value, is_quantity: bool) -> bool {
    match (wanted, live) {
        (Value::Object(fields), _) => fields.iter().all(|(name, field)| {
            compare(field, &live[name], is_quantity || name == "resources" || name == "divisor")
        }),
        (Value::Array(items), _) => {
            let live = live.as_array().map_or(&[][..], Vec::as_slice);
            items.iter().all(|item| live.iter().any(|live| compare(item, live, is_quantity)))
        }
        (Value::String(wanted), Value::String(live)) if is_quantity => {
            Quantity::from(wanted.as_str()).thousandths()
                == Quantity::from(live.as_str()).thousandths()
        }
        (Value::String(wanted), Value::Null) => wanted.is_empty(),
        _ => wanted == live,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_api_server_adds_or_respells_is_no_drift() {
        for (wanted, live, within) in [
            (json!({"a": [{"b": 1}]}), json!({"a": [{"b": 1, "default": 2}], "c": 3}), true),
            (json!({"a": [], "b": {}, "c": ""}), json!({}), true),
            (json!({"resources": {"m": "1024Mi"}}), json!({"resources": {"m": "1Gi"}}), true),
            (json!({"resources": {"m": "1024Mi"}}), json!({"resources": {"m": "1G"}}), false),
            (json!({"data": {"m": "1024Mi"}}), json!({"data": {"m": "1Gi"}}), false),
            (json!({"a": [{"b": 1}]}), json!({"a": [{"b": 2}]}), false),
            (json!({"a": {"b": 1}}), json!({}), false),
        ] {
            assert_eq!(is_within(&wanted, &live), within, "{wanted} in {live}");
        }
    }
}
