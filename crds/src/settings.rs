//! The `config` maps: Kafka settings whose values need no quotes.

use std::collections::BTreeMap;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// The topic settings that belong to whoever is moving replicas.
pub const THROTTLE_SETTINGS: [&str; 2] =
    ["follower.replication.throttled.replicas", "leader.replication.throttled.replicas"];

/// The broker setting that limits the filling of an empty disk.
pub const REFILL_THROTTLE: &str = "replica.refill.throttled.rate";

const SET_BY_OPERATOR: &str = "the operator sets it";
const FOR_SECURITY: &str = "security settings are reserved for the operator";
const FOR_MOVES: &str = "it belongs to replica moves";
const FOLLOWS_FACTOR: &str = "use spec.topicDefaults.replicationFactor";
const FOLLOWS_MIN_ISR: &str = "use spec.topicDefaults.minInSyncReplicas";

/// The one reserved setting that is written as a boolean, which int-or-string does not cover.
const FORMATION: &str = "cluster.formation.enable";

/// Each broker setting that users may not set, and why. Adding one later would refuse resources
/// that were valid, so those of features that Klamm does not have yet are here too.
const RESERVED_FOR_BROKERS: &[(&str, &str)] = &[
    ("advertised.listeners", SET_BY_OPERATOR),
    ("authorizer.class.name", FOR_SECURITY),
    ("broker.id", SET_BY_OPERATOR),
    ("broker.rack", "use spec.rack"),
    (FORMATION, SET_BY_OPERATOR),
    ("cluster.id", SET_BY_OPERATOR),
    ("controller.listener.names", SET_BY_OPERATOR),
    ("controller.quorum.bootstrap.servers", SET_BY_OPERATOR),
    ("controller.quorum.voters", SET_BY_OPERATOR),
    ("default.replication.factor", FOLLOWS_FACTOR),
    ("follower.replication.throttled.rate", FOR_MOVES),
    ("inter.broker.listener.name", SET_BY_OPERATOR),
    ("leader.replication.throttled.rate", FOR_MOVES),
    ("listener.security.protocol.map", SET_BY_OPERATOR),
    ("listeners", SET_BY_OPERATOR),
    ("log.dir", "use spec.storage"),
    ("log.dirs", "use spec.storage"),
    ("metadata.log.dir", "use spec.storage"),
    ("metrics.listener", SET_BY_OPERATOR),
    ("min.insync.replicas", FOLLOWS_MIN_ISR),
    ("node.id", SET_BY_OPERATOR),
    ("offsets.topic.replication.factor", FOLLOWS_FACTOR),
    ("process.roles", SET_BY_OPERATOR),
    (REFILL_THROTTLE, "use spec.rebalance.throttle"),
    ("sasl.enabled.mechanisms", FOR_SECURITY),
    ("sasl.mechanism.controller.protocol", FOR_SECURITY),
    ("sasl.mechanism.inter.broker.protocol", FOR_SECURITY),
    ("security.inter.broker.protocol", SET_BY_OPERATOR),
    ("share.coordinator.state.topic.min.isr", FOLLOWS_MIN_ISR),
    ("share.coordinator.state.topic.replication.factor", FOLLOWS_FACTOR),
    ("ssl.client.auth", FOR_SECURITY),
    ("ssl.key.password", FOR_SECURITY),
    ("ssl.keystore.certificate.chain", FOR_SECURITY),
    ("ssl.keystore.key", FOR_SECURITY),
    ("ssl.keystore.location", FOR_SECURITY),
    ("ssl.keystore.password", FOR_SECURITY),
    ("ssl.keystore.type", FOR_SECURITY),
    ("ssl.truststore.certificates", FOR_SECURITY),
    ("ssl.truststore.location", FOR_SECURITY),
    ("ssl.truststore.password", FOR_SECURITY),
    ("ssl.truststore.type", FOR_SECURITY),
    ("super.users", FOR_SECURITY),
    ("transaction.state.log.min.isr", FOLLOWS_MIN_ISR),
    ("transaction.state.log.replication.factor", FOLLOWS_FACTOR),
];

const RESERVED_FOR_TOPICS: &[(&str, &str)] = &[
    (THROTTLE_SETTINGS[0], FOR_MOVES),
    (THROTTLE_SETTINGS[1], FOR_MOVES),
    ("min.insync.replicas", "use spec.minInSyncReplicas"),
];

/// Kafka settings by name. The schema cannot type the values, so any JSON may arrive here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Settings(pub BTreeMap<String, Value>);

/// An entry of a `config` map that cannot be a Kafka setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("spec.config[{name:?}] {fault}")]
pub struct BadSetting {
    pub name: String,
    pub fault: &'static str,
}

impl Settings {
    /// The settings as Kafka spells them: `86400000` and `"86400000"` come out the same, and a
    /// list is joined with commas.
    pub fn to_text(&self) -> Result<BTreeMap<String, String>, BadSetting> {
        let entry = |(name, value): (&String, &Value)| {
            let bad = |fault| BadSetting { name: name.clone(), fault };
            let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
            if name.is_empty() || name.len() > 255 || !name.chars().all(allowed) {
                return Err(bad("is not the name of a setting"));
            }
            let text = match value {
                Value::Array(items) => {
                    items.iter().map(scalar).collect::<Option<Vec<_>>>().map(|all| all.join(","))
                }
                other => scalar(other),
            };
            let text = text.ok_or_else(|| bad("must be a string, number, boolean or list"))?;
            Ok((name.clone(), text))
        };
        self.0.iter().map(entry).collect()
    }
}

impl<N: Into<String>, V: Into<Value>> FromIterator<(N, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(flag.to_string()),
        // Rust prints 8.64e7 as 86400000, which an integer setting accepts.
        Value::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

pub(crate) fn broker_schema(_: &mut SchemaGenerator) -> Schema {
    schema(RESERVED_FOR_BROKERS)
}

pub(crate) fn topic_schema(_: &mut SchemaGenerator) -> Schema {
    schema(RESERVED_FOR_TOPICS)
}

pub(crate) fn group_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "maxProperties": 256,
        "x-kubernetes-preserve-unknown-fields": true,
    })
}

/// CEL cannot see into an untyped map, so each reserved name is a property that is never valid.
fn schema(reserved: &[(&str, &str)]) -> Schema {
    let property = |&(name, advice): &(&str, &str)| {
        let mut property = json!({
            "description": format!("Not allowed here: {advice}."),
            "x-kubernetes-validations": [{
                "rule": "false",
                "reason": "FieldValueForbidden",
                "message": format!("{name} cannot be set in spec.config: {advice}"),
            }],
        });
        if name == FORMATION {
            property["type"] = "boolean".into();
        } else {
            property["x-kubernetes-int-or-string"] = true.into();
        }
        (name.to_owned(), property)
    };
    json_schema!({
        "type": "object",
        "maxProperties": 256,
        "x-kubernetes-preserve-unknown-fields": true,
        "properties": reserved.iter().map(property).collect::<Map<_, _>>(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_of(name: &str, value: Value) -> Result<String, String> {
        let settings = Settings::from_iter([(name, value)]);
        settings.to_text().map(|all| all[name].clone()).map_err(|error| error.to_string())
    }

    #[test]
    fn values_mean_the_same_with_or_without_quotes() {
        for (value, text) in [
            (json!(86_400_000), "86400000"),
            (json!("86400000"), "86400000"),
            (json!(8.64e7), "86400000"),
            (json!(i64::MAX), "9223372036854775807"),
            (json!(-1), "-1"),
            (json!(0.5), "0.5"),
            (json!(true), "true"),
            (json!(["compact", "delete"]), "compact,delete"),
        ] {
            assert_eq!(text_of("a.b", value).as_deref(), Ok(text));
        }
    }

    #[test]
    fn what_cannot_be_a_setting_is_named() {
        for value in [json!(null), json!({"ms": 1}), json!([[1]])] {
            let error = text_of("retention", value).unwrap_err();
            assert_eq!(
                error,
                r#"spec.config["retention"] must be a string, number, boolean or list"#
            );
        }
        for name in ["", "listeners ", "a=b", "a\nnode.id"] {
            assert!(text_of(name, json!(1)).unwrap_err().ends_with("is not the name of a setting"));
        }
    }
}
